"""Starts a probe, in an interpreter with TVM or in a fork of this process, and stops it."""

from __future__ import annotations

import os
import pickle
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import psutil

from passlens.passes.engine.channel import Channel
from passlens.passes.engine.own_engines import cache_folder
from passlens.passes.probe.children import CAN_FORK, Child
from passlens.passes.protocol.job import Job
from passlens.passes.protocol.transport import PICKLE_PROTOCOL
from passlens.passes.trace import BadInput

BOOT = Path(__file__).parent.with_name("probe") / "boot.py"


class Process(Protocol):
    @property
    def pid(self) -> int: ...

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...

    def kill(self) -> None: ...


class _Orphan:
    """A fork of an engine that has ended. It is no child of ours, so it has no exit status to read."""

    def __init__(self, pid: int) -> None:
        self.pid = pid

    def poll(self) -> int | None:
        with suppress(psutil.Error):
            if psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE:
                return None
        return 1

    def wait(self) -> int:
        return 1

    def kill(self) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


class Probe(NamedTuple):
    process: Process
    channel: Channel
    log: Path  # its standard error

    def succeeded_by(self, pid: int) -> Probe:
        """The fork that serves this probe's channel, now that the probe has ended."""
        return self._replace(process=_Orphan(pid))

    def stop(self, with_children: bool = True) -> None:
        self.process.kill()
        if with_children and hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def describe_exit(self) -> str:
        """A predicate such as "crashed the engine: Aborted (SIGABRT)", followed by the last lines of the log."""
        with self.log.open("rb") as file:
            if file.seek(max(0, self.log.stat().st_size - 4000)):
                file.readline()  # skip a partial line
            lines = file.read().decode(errors="replace").splitlines()
        last = [line for line in lines if line.strip() and not re.match(r"\s|Traceback|Stack trace|!!!", line)][-3:]
        if (status := self.process.wait()) < 0 and sys.platform != "win32":
            how = f"crashed the engine: {signal.strsignal(-status)} ({signal.Signals(-status).name})"
        else:
            how = f"ended the engine with status {status}"
        return f"{how}. " + "\n".join(last) if last else how


def start_probe(python: str, job: Job, verbose: bool) -> Probe:
    job_file, log, channel = Path(job.scratch, "job"), Path(job.scratch, "log"), Channel(job.channel)
    job_file.write_bytes(pickle.dumps(job, PICKLE_PROTOCOL))
    command = [python, str(BOOT), str(job_file), str(cache_folder() / "bytecode")]
    downloads = cache_folder() if os.access(cache_folder(), os.W_OK) else Path(job.scratch)
    environment = {"TEST_DATA_ROOT_PATH": str(downloads / "test-data"), **os.environ}  # importing Relay makes it
    with log.open("wb") as errors:
        # A script keeps the terminal. A source's prints go to standard error, which leaves standard output to us.
        streams: dict[str, Any] = {}
        if not job.is_script:
            streams.update(
                stdin=subprocess.DEVNULL, stdout=2, stderr=None if verbose else errors, start_new_session=True
            )
        try:
            return Probe(subprocess.Popen(command, env=environment, **streams), channel, log)
        except OSError as error:
            raise BadInput(f"cannot run {python}: {error.strerror}.") from None


def require_fork() -> None:
    if not CAN_FORK:
        raise BadInput("on TVM's objects passlens needs os.fork, which Windows lacks. Give it a file, or use `run`.")


def fork_probe(job: Job, serve: Callable[[dict[str, Any]], None]) -> Probe:
    """A fork has the caller's TVM and objects. `serve` gets the settings of the caller's open PassContext."""
    callers_context: dict[str, Any] = {}

    def prepare() -> None:
        """A notebook's or pytest's streams belong to the parent. As for a command, prints go to standard error."""
        from passlens.passes.probe.scopes import leave_open_context

        os.setsid()
        os.dup2(2, 1)
        os.dup2(errors.fileno(), 2)
        sys.stdout, sys.stderr = (open(stream, "w", buffering=1, closefd=False) for stream in (1, 2))  # noqa: SIM115
        if not job.is_script:
            callers_context.update(leave_open_context())

    require_fork()
    log, channel = Path(job.scratch, "log"), Channel(job.channel)
    with log.open("wb") as errors:
        return Probe(Child(lambda: serve(callers_context), prepare), channel, log)
