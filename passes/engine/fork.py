"""A probe in a fork of this process. It has the caller's TVM and objects, and a crash or a hang costs only the fork."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

from passlens.passes.probe.children import CAN_FORK, Child
from passlens.passes.protocol.job import Job, SourcesTask
from passlens.passes.trace import BadInput


def require_fork() -> None:
    if not CAN_FORK:
        raise BadInput("on TVM's objects passlens needs os.fork, which Windows lacks. Give it a file, or use `run`.")


def fork_probe(work: Callable[[], None], job: Job, log: Path) -> Child:
    def prepare() -> None:
        """A notebook's or pytest's streams belong to the parent. As for a command, prints go to standard error."""
        from passlens.passes.probe.compat import leave_open_context

        os.setsid()
        os.dup2(2, 1)
        os.dup2(errors.fileno(), 2)
        sys.stdout, sys.stderr = (open(stream, "w", buffering=1, closefd=False) for stream in (1, 2))  # noqa: SIM115
        if isinstance(job.task, SourcesTask):
            job.task.callers_context = leave_open_context()

    require_fork()
    Path(job.channel).touch()
    with log.open("wb") as errors:
        return Child(work, prepare)
