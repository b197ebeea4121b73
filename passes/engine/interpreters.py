"""Finds the interpreter in which TVM runs: the one that the user names, else this one, else one of our own."""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
from pathlib import Path

from passlens.passes.engine.listener import Listener
from passlens.passes.engine.own_engines import OWN_ENGINES
from passlens.passes.trace import BadInput, DialectName


def is_installed_here(dialect: DialectName) -> bool:
    """Looks without importing TVM, because that takes seconds and may crash."""
    found = importlib.util.find_spec("tvm")
    folders = (found and found.submodule_search_locations) or []
    return any(Path(folder, dialect.value, "__init__.py").exists() for folder in folders)


def can_be_had(dialect: DialectName) -> bool:
    return is_installed_here(dialect) or not OWN_ENGINES[dialect].refusal


def interpreter(dialect: DialectName, users_python: str | None, listener: Listener) -> str:
    if users_python:
        found = shutil.which(os.path.expanduser(users_python))
        if found is None:
            raise BadInput(f"--python: {users_python} is not a program that can be run.")
        return os.path.abspath(found)
    if is_installed_here(dialect):
        return sys.executable
    engine = OWN_ENGINES[dialect]
    if not engine.is_ready:
        engine.set_up(listener)
    return str(engine.python)
