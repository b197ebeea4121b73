"""The steps that are under way on each thread. The records of two threads' steps are never interleaved."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from ...protocol.ir import SnapshotKey
from ...protocol.records import Record
from ..channel import Channel
from ..table import Table


@dataclass
class OpenStep:
    number: int
    name: str
    info: Any
    before: SnapshotKey
    input: Any  # a shallow copy of the module
    order: list[str]  # the order in which TVM visits its functions
    checked: bool  # on the pipeline's main line, not scratch work inside another pass
    caller: FrameType | None
    table: Table | None = None
    shares_table: bool = False  # with a step on another thread, so that their checks' answers are mixed
    started: float = 0.0
    overhead: float = 0.0
    inner_steps: int = 0
    unrecorded: int = 0
    pending: list[Any] = field(default_factory=list)  # a Sequential's passes that have not shown up yet

    def seconds(self) -> float:
        return time.perf_counter() - self.started - self.overhead


@dataclass(eq=False)
class ThreadState:
    open: list[OpenStep] = field(default_factory=list)
    unrecorded_callers: list[FrameType | None] = field(default_factory=list)  # of running passes that get no step
    is_paused: bool = False
    unsent: list[Record] = field(default_factory=list)


class ThreadStates:
    """The home thread's records go at once, so a crash loses none. Another's wait until its outermost step ends."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._local = threading.local()
        self._waiting: list[ThreadState] = []
        self._complete: list[Record] = []
        self.lock = threading.RLock()  # passes run side by side, and the probe's own work one piece at a time
        self.home = self.own

    @property
    def own(self) -> ThreadState:
        if not hasattr(self._local, "thread"):
            self._local.thread = ThreadState()
        return self._local.thread

    @property
    def others(self) -> list[ThreadState]:
        return [thread for thread in (self.home, *self._waiting) if thread.open and thread is not self.own]

    @property
    def is_all_sent(self) -> bool:
        return not self._waiting and not self._complete

    def move_home(self) -> None:
        """Makes this thread the home thread of a fork. The lock is new, because its owner may not have survived."""
        self._local.thread, self.lock = self.home, threading.RLock()

    def send(self, record: Record, thread: ThreadState) -> None:
        if thread is self.home:
            self._channel.send(record)
            return
        if not thread.unsent:
            self._waiting.append(thread)
        thread.unsent.append(record)

    def after_step(self, thread: ThreadState) -> None:
        if thread.unsent and not thread.open:
            self._waiting.remove(thread)
            self._complete, thread.unsent = [*self._complete, *thread.unsent], []
        if not self.home.open:
            complete, self._complete = self._complete, []
            for record in complete:
                self._channel.send(record)
