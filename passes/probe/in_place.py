"""Records in the caller's own process, and then leaves TVM as it was."""

from __future__ import annotations

from contextlib import ExitStack

import tvm

from ..protocol.job import Job
from ..protocol.records import EngineStarted
from .channel import Channel
from .dialects import load_rules
from .hooks import undone_by
from .record.listening import listen_everywhere
from .record.recorder import Recorder
from .server import Server


def start(job: Job, stack: ExitStack) -> Recorder:
    """The recorder listens until the stack closes."""
    channel = Channel(job.channel)
    stack.callback(channel.close)
    channel.send(EngineStarted(f"TVM {tvm.__version__}", []))
    with undone_by(stack):
        recorder = Recorder(load_rules(job.dialect), channel, job)
    listen_everywhere(recorder, stack)
    stack.callback(recorder.stop_listening)
    return recorder


def serve(recorder: Recorder) -> None:
    """Runs in a fork, because explanations and fixes run the user's code again."""
    recorder.threads.move_home()
    Server(recorder).serve()
