"""Relay and Relax. Each package has a `dialect.py` to record, a `rules.py` to explain and a `backend.py` to run."""

from __future__ import annotations

import importlib

from ...protocol.kinds import DialectName
from ..backend import Backend
from ..patterns.pass_rules import PassRules


def load_rules(name: DialectName) -> PassRules:
    """Imports only that dialect: most engines lack the other."""
    return importlib.import_module(f".{name}.rules", __name__).create()


def load_backend(name: DialectName) -> Backend:
    return importlib.import_module(f".{name}.backend", __name__).create()
