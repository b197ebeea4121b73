"""An engine that stays alive with a source loaded, so that a changed table or a later question costs only the rest."""

from __future__ import annotations

import dataclasses
import os
import pickle
import select
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from passlens.passes.engine.process import ProbeWatch, start_probe, stop
from passlens.passes.protocol.job import OLDEST_PICKLE, Checkpoint, Job, SourcesTask
from passlens.passes.protocol.stamps import stamp_of
from passlens.passes.trace.files import temporary_folder


class _EngineChild:
    """One run of a waiting engine, which writes a line with its process id and later one with its status."""

    def __init__(self, control: socket.socket, job: Job) -> None:
        self._control = control
        self.returncode: int | None = None
        control.sendall(pickle.dumps(job, OLDEST_PICKLE))
        self.pid = self._number()

    def _number(self) -> int:
        line = b""
        while not line.endswith(b"\n"):
            if not (byte := self._control.recv(1)):
                raise ConnectionError
            line += byte
        return int(line)

    def poll(self) -> int | None:
        return self.wait() if select.select([self._control], [], [], 0)[0] else self.returncode

    def wait(self) -> int:
        if self.returncode is None:
            try:
                self.returncode = self._number()
            except ConnectionError:  # the engine itself was killed, and its child with it
                self.returncode = -signal.SIGKILL
        return self.returncode

    def kill(self) -> None:
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


class _Waiting(NamedTuple):
    process: subprocess.Popen[bytes]
    control: socket.socket
    recipe: object  # all that it was told, and that what it has done depends on
    stamps: dict[str, str]  # of the files that it has read
    records: list[bytes]


class LiveEngine:
    """For one caller at a time. With `expects_edits`, the source and the table may change between runs."""

    def __init__(self, expects_edits: bool = False) -> None:
        self.expects_edits = expects_edits
        self._folder = temporary_folder()
        self._starter = ThreadPoolExecutor(1)  # an engine dies with the thread that started it
        self._waiting: _Waiting | None = None
        self._reruns_all = False

    def __enter__(self) -> LiveEngine:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._end_engine()
        self._starter.shutdown()
        self._folder.cleanup()

    def _end_engine(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting:
            stop(waiting.process)
            waiting.control.close()

    def run(self, python: str, job: Job, watch: ProbeWatch, source_files: list[str]) -> None:
        assert isinstance(job.task, SourcesTask)
        # A table inside the source changes with it, so then only TVM's import can be kept.
        is_early = self._reruns_all or (self.expects_edits and not job.task.table)
        task = dataclasses.replace(job.task, sources=[], table=None)
        job = dataclasses.replace(job, checkpoint=Checkpoint.BEFORE_SOURCE if is_early else Checkpoint.BEFORE_TABLE)
        holds_modules = bool(job.plan.verify)
        recipe = python, job.dialect, job.checkpoint, holds_modules, None if is_early else (task, source_files)
        waiting = self._waiting if self._is_current(recipe) else None
        if waiting:
            watch.replay(waiting.records)
        else:
            waiting = self._start(python, job, watch, recipe, [] if is_early else source_files)
        if waiting:
            Path(job.channel).write_bytes(b"")
            try:
                watch.follow(_EngineChild(waiting.control, job), job.channel, self._log)
            except KeyboardInterrupt:  # it may have left an answer unread, which the next run would take for its own
                self._end_engine()
                raise
        if watch.assembler.checkpoint_is_stale:
            self._reruns_all = True
            watch.assembler.reset()
            self.run(python, job, watch, source_files)

    @property
    def _log(self) -> Path:
        return Path(self._folder.name, "log")

    def _is_current(self, recipe: object) -> bool:
        waiting = self._waiting
        if not waiting or waiting.recipe != recipe or waiting.process.poll() is not None:
            return False
        return all(stamp_of(path) == stamp for path, stamp in waiting.stamps.items())

    def _start(self, python: str, job: Job, watch: ProbeWatch, recipe: object, files: list[str]) -> _Waiting | None:
        """None if the run ended before the checkpoint."""
        self._end_engine()
        stamps, channel = {path: stamp_of(path) for path in files}, Path(self._folder.name, "records")
        channel.write_bytes(b"")
        ours, theirs = socket.socketpair()
        with theirs:
            first = dataclasses.replace(job, channel=str(channel), scratch=self._folder.name, control=theirs.fileno())
            process = self._starter.submit(start_probe, python, first, watch.options, self._log).result()
        self._waiting = _Waiting(process, ours, None, stamps, [])
        if not watch.follow(process, first.channel, self._log):
            return None
        read, written = watch.assembler.files_read, watch.assembler.files_written
        stamps.update({path: read[path] for path in read.keys() - written})
        self._waiting = _Waiting(process, ours, recipe, stamps, channel.read_bytes().splitlines(keepends=True))
        return self._waiting
