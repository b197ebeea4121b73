"""A fork that waits while a script's pass runs, and takes the engine's place if the pass crashes it.

Running the script again would repeat whatever else it does.
"""

from __future__ import annotations

import os
import signal
import time
from contextlib import contextmanager, suppress
from typing import Callable, Iterator

from ...protocol.records import StandingBy
from ..channel import Channel
from ..children import Child, silence

POLL_SECONDS = 0.05
PATIENCE = 20  # seconds for the app's request to come
FREE_SECONDS, SHARE = 0.5, 0.03  # forks may take this long, and this share of the script's time besides


class Standby:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self._started, self._spent = time.monotonic(), 0.0

    @contextmanager
    def during(self, name: str, take_over: Callable[[], object]) -> Iterator[None]:
        """A script that runs thousands of small passes, as an importer does, has a standby for only some."""
        began, engine = time.monotonic(), os.getpid()
        if self._spent > FREE_SECONDS + SHARE * (began - self._started):
            yield
            return
        child = Child(take_over, prepare=lambda: self._wait(engine), outlives_parent=True)
        self.channel.send(StandingBy(child.pid, name))
        self._spent += time.monotonic() - began
        try:
            yield
        finally:
            if os.getpid() == engine:
                self._dismiss(child)

    def _wait(self, engine: int) -> None:
        """Returns once the engine is gone and the app has a request. If none comes, the process ends."""
        silence()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        while os.getppid() == engine:
            time.sleep(POLL_SECONDS)
        orphaned = time.monotonic()
        while not self.channel.has_request:
            if time.monotonic() - orphaned > PATIENCE:
                os._exit(0)
            time.sleep(POLL_SECONDS)

    def _dismiss(self, child: Child) -> None:
        began = time.monotonic()
        self.channel.send(StandingBy(None))
        with suppress(ChildProcessError, ProcessLookupError):  # the script may reap its children itself
            child.kill()
            child.wait()
        self._spent += time.monotonic() - began
