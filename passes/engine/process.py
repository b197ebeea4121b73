"""Runs one job in an engine, and turns however it ends into a recording or one clear message."""

from __future__ import annotations

import os
import pickle
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Protocol

import psutil

from passlens.passes.engine.own_engines import cache_folder
from passlens.passes.engine.signals import endings
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.job import OLDEST_PICKLE, Job, ScriptTask
from passlens.passes.protocol.kinds import Phase
from passlens.passes.trace import BadInput
from passlens.passes.workflows.assembly import Assembler

BOOT = Path(__file__).parent.with_name("probe") / "boot.py"
POLL_SECONDS = 0.01
LEAST_FOR_LOADING = 20  # seconds; a timeout that suits a pass may be too short for an import
GRACE_SECONDS = 5  # for an interrupted script to unwind


class Process(Protocol):
    @property
    def pid(self) -> int: ...

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...

    def kill(self) -> None: ...


def start_probe(python: str, job: Job, options: Options, log: Path) -> subprocess.Popen[bytes]:
    job_file = Path(job.scratch, "job")
    job_file.write_bytes(pickle.dumps(job, OLDEST_PICKLE))
    Path(job.channel).touch()
    command = [python, str(BOOT), str(job_file), str(cache_folder() / "bytecode")]
    downloads = cache_folder() if os.access(cache_folder(), os.W_OK) else Path(job.scratch)
    environment = {"TEST_DATA_ROOT_PATH": str(downloads / "test-data"), **os.environ}  # importing Relay makes it
    # A script keeps the terminal. A source's prints go to standard error, which leaves standard output to us.
    streams: dict[str, Any] = {} if job.control is None else {"pass_fds": [job.control]}
    with log.open("wb") as errors:
        if not isinstance(job.task, ScriptTask):
            streams.update(
                stdin=subprocess.DEVNULL, stdout=2, stderr=None if options.verbose else errors, start_new_session=True
            )
        try:
            return subprocess.Popen(command, env=environment, **streams)
        except OSError as error:
            raise BadInput(f"cannot run {python}: {error.strerror}.") from None


def stop(process: Process, with_its_children: bool = True) -> None:
    process.kill()
    if with_its_children and hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@dataclass
class ProbeWatch:
    """Reads a probe's records as they come. Ctrl-C stops it, as does the time of a request in `interrupts`."""

    python: str
    assembler: Assembler
    options: Options
    interrupts: list[float]
    is_script: bool
    _told: list[psutil.Process] = field(default_factory=list)  # of a request to end

    def replay(self, records: list[bytes]) -> None:
        for line in records:
            self.assembler.read(line)

    def follow(self, process: Process, channel_path: str, log: Path) -> bool:
        """True if the process has reached a checkpoint, where it is left alive."""
        assembler = self.assembler
        assembler.is_at_checkpoint = False
        with open(channel_path, "rb") as channel:
            try:
                stopped = self._follow(process, channel)
            finally:
                if not assembler.is_at_checkpoint:
                    stop(process, with_its_children=not self.is_script)
                    _signal_all(self._told, getattr(signal, "SIGKILL", signal.SIGTERM))
            self._drain(channel)
        if not (assembler.done or assembler.is_at_checkpoint or stopped):
            _require_room(channel_path)
        if assembler.refusal:
            raise KeyboardInterrupt if self.interrupts else assembler.refusal
        if not (assembler.done or assembler.is_at_checkpoint or assembler.checkpoint_is_stale):
            assembler.recording.death = None if stopped else process.wait()
            self._account_for_early_end(stopped or _death(process.wait(), log))
        return assembler.is_at_checkpoint

    def _drain(self, channel: IO[bytes]) -> None:
        while (line := channel.readline()).endswith(b"\n"):
            self.assembler.read(line)
        channel.seek(-len(line), os.SEEK_CUR)

    def _follow(self, process: Process, channel: IO[bytes]) -> str:
        """Why we stopped the process, or nothing if it ended by itself."""

        def note(number: int) -> None:
            """The terminal gives Ctrl-C to a script and its children too. Any other request reaches only us."""
            recording = self.assembler.recording
            if number != signal.SIGINT and recording.ended_by:
                return  # `timeout` sends each twice
            self.interrupts.append(time.monotonic())
            if number != signal.SIGINT:
                recording.ended_by, self._told = signal.Signals(number).name, _family(process) * self.is_script
                _signal_all(self._told, signal.SIGINT)

        with _noting_interrupts(note):
            while process.poll() is None:
                self._drain(channel)
                if self._should_stop():
                    break
                allowed = self._seconds_allowed()
                if allowed and time.monotonic() - self.assembler.since > allowed:
                    self.assembler.recording.timed_out = True
                    return f"did not finish within {allowed:g} s (--timeout {self.options.timeout:g})"
                self.assembler.offer_steps()
                time.sleep(POLL_SECONDS)
        recording = self.assembler.recording
        recording.interrupted = bool(self.interrupts)
        return "was interrupted" + f" by {recording.ended_by}" * bool(recording.ended_by) if self.interrupts else ""

    def _should_stop(self) -> bool:
        if not self.is_script:
            return self.assembler.done or self.assembler.is_at_checkpoint or bool(self.interrupts)
        return len(self.interrupts) > 1 or any(time.monotonic() - asked > GRACE_SECONDS for asked in self.interrupts)

    def _seconds_allowed(self) -> float | None:
        timeout, phase = self.options.timeout, self.assembler.activity.phase
        if phase is Phase.RUNNING:
            return self.assembler.job.plan.pass_timeout or timeout
        if timeout and phase in (Phase.LOADING, Phase.EXPLAINING) and not self.is_script:
            return max(timeout, LEAST_FOR_LOADING)
        return None

    def _account_for_early_end(self, how: str) -> None:
        assembler = self.assembler
        trace, recording, activity = assembler.trace, assembler.recording, assembler.activity
        if recording.interrupted and (activity.phase is Phase.LOADING or not trace.steps):
            raise KeyboardInterrupt
        if not trace.engine and recording.is_incomplete:
            raise BadInput(trace.notes[-1])
        if not trace.engine:
            raise BadInput(f"starting TVM in {self.python} {how}. Try `passlens doctor`.")
        if activity.phase is Phase.LOADING:
            raise BadInput(f"{activity.subject}: loading it {how}.")
        if assembler.open:
            recording.stopped_in = assembler.open[-1]
            assembler.fail_open_steps(f"{assembler.open[-1].name} {how}.")
        else:
            doing = "The script" if self.is_script and recording.script_status is None else activity
            trace.notes.append(f"{doing} {how}. The trace holds everything up to then.")
        recording.is_incomplete = True


@contextmanager
def _noting_interrupts(note: Callable[[int], None]) -> Iterator[None]:
    """Notes Ctrl-C and the requests to end instead of raising them, so that no record is left half read."""
    previous = {}
    with suppress(ValueError):  # only the main thread hears signals
        for number in (signal.SIGINT, *endings()):
            previous[number] = signal.signal(number, lambda heard, _: note(heard))
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _require_room(channel_path: str) -> None:
    """An engine that cannot write cannot say so. Raises the OSError that it has met, if that is why it ended."""
    with open(channel_path, "ab") as channel:
        channel.write(bytes(1 << 16))


def _family(process: Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return []


def _signal_all(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error, ValueError):  # it has ended; or this is Windows, which has no such signal
            process.send_signal(number)


def _death(status: int, log: Path) -> str:
    with log.open("rb") as file:
        if file.seek(max(0, log.stat().st_size - 4000)):
            file.readline()  # the rest of one
        lines = file.read().decode(errors="replace").splitlines()
    said = [line for line in lines if line.strip() and not re.match(r"\s|Traceback|Stack trace|!!!", line)][-3:]
    if status < 0 and sys.platform != "win32":
        how = f"crashed the engine: {signal.strsignal(-status)} ({signal.Signals(-status).name})"
    else:
        how = f"ended the engine with status {status}"
    return ". ".join([how, *filter(None, ["\n".join(said)])])
