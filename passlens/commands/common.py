"""What the commands share: recording with progress, and the exit status."""

from __future__ import annotations

import importlib
import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from passlens.commands.streams import tell
from passlens.passes.engine.listener import Listener
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import open_source
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import StepStatus
from passlens.passes.workflows.recording import Recording
from passlens.passes.workflows.runner import Runner
from passlens.viz.reports import sink

RecordSources = Callable[[list[str], Options, Plan, str | None], Recording]


@dataclass(frozen=True)
class Reporting:
    as_json: bool = False
    shows_all: bool = False
    strict: bool = False


def _import_ahead() -> None:
    """These are slow to import, and this process has nothing else to do while TVM starts."""
    importlib.import_module("passlens.viz.reports.terminal.console")
    importlib.import_module("networkx.utils")


@contextmanager
def listening() -> Iterator[Listener]:
    if not sys.stderr.isatty():
        threading.Thread(target=_import_ahead).start()
        yield Listener(announce=tell)
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        yield Listener(lambda activity: status.update(Text(str(activity))), tell)


def record(arguments: list[str], options: Options, plan: Plan, step: str | None = None) -> Recording:
    sources = [open_source(argument) for argument in arguments]
    with listening() as listener:
        return Runner(options, plan, listener).record(sources, step)


def print_json(report: dict[str, Any]) -> None:
    print(json.dumps(report, indent=2), file=sink.current())


def exit_status(recording: Recording, strict: bool = False) -> int:
    has_failed = any(step.status is StepStatus.FAILED for step in recording.trace.steps) or recording.ended_badly
    return int(has_failed or (strict and recording.trace.has_findings()))
