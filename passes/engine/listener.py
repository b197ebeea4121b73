"""How a long piece of work keeps its user informed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from passlens.passes.protocol.records import Activity


@dataclass
class Listener:
    progress: Callable[[Activity], object] = lambda activity: None  # what is going on now
    announce: Callable[[str], object] = lambda text: None  # what the user should keep
