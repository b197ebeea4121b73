"""An engine that stays alive after its first request. Each run is a fork of it, and so pays only for the rest."""

from __future__ import annotations

import dataclasses
import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from passlens.passes.engine.channel import Channel
from passlens.passes.engine.process import Probe
from passlens.passes.engine.session import Session
from passlens.passes.protocol.job import Job
from passlens.passes.protocol.records import Answer, Forked
from passlens.passes.protocol.requests import Fork, Request
from passlens.passes.protocol.stamps import stamp_of
from passlens.passes.protocol.transport import pause
from passlens.passes.trace.files import temporary_folder


class _ForkedProcess:
    """A child of the waiting engine, which reports the child's id and exit status."""

    def __init__(self, engine: Probe) -> None:
        self._engine = engine
        self.pid = engine.process.pid
        self.returncode: int | None = None

    def start(self, job: Job) -> None:
        self._engine.channel.send(Fork(job))
        since = time.monotonic()
        while self.poll() is None and self.pid == self._engine.process.pid:
            pause(since)

    def poll(self) -> int | None:
        has_ended = self._engine.process.poll() is not None
        for record in self._engine.channel.new_records():
            if isinstance(record, Forked):
                self.pid = record.pid
            elif isinstance(record, Answer):
                self.returncode = record.value
        if has_ended and self.returncode is None:  # a child is killed when its parent ends
            self.returncode = -signal.SIGKILL
        return self.returncode

    def wait(self) -> int:
        since = time.monotonic()
        while (status := self.poll()) is None:
            pause(since)
        return status

    def kill(self) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


@dataclasses.dataclass
class _WaitingEngine:
    probe: Probe
    stamps: dict[str, str]  # of the files that it has read
    key: object
    last_fork: _ForkedProcess | None = None

    def can_serve(self, key: object) -> bool:
        is_idle = self.probe.process.poll() is None and not (self.last_fork and self.last_fork.returncode is None)
        return self.key == key and is_idle and all(stamp_of(path) == stamp for path, stamp in self.stamps.items())

    def fork(self, job: Job) -> bool:
        """False if the engine has died."""
        self.last_fork = _ForkedProcess(self.probe)
        self.last_fork.start(job)
        return self.last_fork.returncode is None


class LiveEngine:
    """For one caller at a time. With `expects_edits`, the source and the table may change between runs."""

    def __init__(self, expects_edits: bool = False, may_keep_source: bool = True) -> None:
        self.expects_edits = expects_edits
        self.may_keep_source = may_keep_source
        self._starter = ThreadPoolExecutor(1)  # an engine dies with the thread that started it
        self._waiting: _WaitingEngine | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> LiveEngine:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._end_engine()
        self._starter.shutdown()

    def _end_engine(self) -> None:
        self._waiting = None
        self._cleanup.close()

    def connect(
        self,
        session: Session,
        job: Job,
        start: Callable[[Job], Probe],
        setup: Request[None],
        key: object,
        files: list[str],
    ) -> None:
        """Connects the session to a fork that has answered `setup`. The session gets the records of that work too.

        The engine is started afresh if `key` has changed, or one of `files`, or a file that the user's code has read.
        """
        waiting = self._waiting
        if waiting and waiting.can_serve((setup, key)) and waiting.fork(job):
            session.read(Channel(waiting.probe.channel.path).new_records())
        else:
            self._end_engine()
            stamps, folder = {path: stamp_of(path) for path in files}, self._cleanup.enter_context(temporary_folder())
            probe = self._starter.submit(start, dataclasses.replace(job, scratch=folder)).result()
            self._cleanup.callback(probe.stop)
            session.connect(probe)
            session.ask(setup)
            stamps |= {path: stamp for path, stamp in session.files_read.items() if path not in session.files_written}
            waiting = self._waiting = _WaitingEngine(probe, stamps, (setup, key))
            waiting.fork(job)  # if this fails, the next request reports the engine's end
        assert waiting.last_fork
        session.connect(Probe(waiting.last_fork, Channel(job.channel), waiting.probe.log))
