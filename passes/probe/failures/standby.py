"""A fork that waits while a script's pass runs, and takes the engine's place if the pass crashes it.

Running the script again would repeat whatever else it does.
"""

from __future__ import annotations

import os
import signal
import time
import warnings
from contextlib import contextmanager, suppress
from typing import Callable, Iterator

from ...protocol.records import StandingBy
from ..channel import Channel
from ..children import on_own_thread, silence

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
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of forking while other threads run
            pid = os.fork()
        if pid == 0:
            try:
                self._wait(engine, take_over)
            finally:
                os._exit(0)
        self.channel.send(StandingBy(pid, name))
        self._spent += time.monotonic() - began
        try:
            yield
        finally:
            if os.getpid() == engine:
                self._dismiss(pid)

    def _wait(self, engine: int, take_over: Callable[[], object]) -> None:
        silence()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        while os.getppid() == engine:
            time.sleep(POLL_SECONDS)
        for _ in range(int(PATIENCE / POLL_SECONDS)):
            if self.channel.has_request:
                on_own_thread(take_over)
                return
            time.sleep(POLL_SECONDS)

    def _dismiss(self, pid: int) -> None:
        began = time.monotonic()
        self.channel.send(StandingBy(None))
        with suppress(ChildProcessError, ProcessLookupError):  # the script may reap its children itself
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        self._spent += time.monotonic() - began
