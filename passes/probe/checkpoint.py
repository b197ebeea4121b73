"""Keeps an engine alive at one point of its work. Each request goes on from there in a forked child."""

from __future__ import annotations

import functools
import os
import pickle
from typing import Any, Callable, NoReturn

from .. import protocol
from ..protocol.job import Job
from ..protocol.records import CheckpointReached
from .channel import Channel
from .children import Child


class JobReader(pickle.Unpickler):
    """A job is the app's own, and names the protocol's types as the app imports them."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(f"{protocol.__name__}.{module.rpartition('.')[2]}", name)


def serve_jobs(job: Job, channel: Channel, resume: Callable[[Job], None]) -> NoReturn:
    """Runs `resume` in a child for each job that the app sends. The app is told the child's id, then its status."""
    assert job.control is not None

    def run(request: Job) -> None:
        channel.switch_to(request.channel)
        resume(request)

    channel.send(CheckpointReached())
    with open(job.control, "rb", closefd=False) as requests:
        while not channel.is_broken and requests.peek(1):
            child = Child(functools.partial(run, JobReader(requests).load()), prepare=os.setpgrp)
            os.write(job.control, b"%d\n" % child.pid)
            os.write(job.control, b"%d\n" % child.wait())
    os._exit(0)
