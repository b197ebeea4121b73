"""How a long piece of work keeps its user informed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from passlens.passes.engine.recording import Recording
from passlens.passes.protocol.records import Activity
from passlens.passes.trace import Step, Trace


@dataclass
class Listener:
    progress: Callable[[Activity], object] = lambda activity: None  # what is going on now
    announce: Callable[[str], object] = lambda text: None  # what the user should keep
    matched: Callable[[Trace, Step], object] = lambda trace, step: None  # a pattern pass has just ended
    so_far: Callable[[Callable[[], Recording]], object] = lambda recording: None  # all is there but some fixes
    steps_ended: Callable[[int, Callable[[], Trace]], object] = lambda count, trace: None  # told again and again
