"""What the commands share: their inputs, their outcome and the exit status."""

from __future__ import annotations

import importlib
import io
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, TextIO, TypeVar

from passlens.commands.streams import tell
from passlens.passes.analysis.offload.sizes import with_sizes
from passlens.passes.analysis.patterns.unseen_tables import unseen_tables
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.engine.listener import Listener
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import Source
from passlens.passes.protocol.kinds import Phase
from passlens.passes.protocol.plan import Plan
from passlens.passes.protocol.records import Activity
from passlens.passes.trace import BadInput, StepStatus
from passlens.passes.workflows.recording import Recording
from passlens.passes.workflows.runner import Runner
from passlens.viz.reports import failures
from passlens.viz.reports.json.common import JsonObject

if TYPE_CHECKING:
    from passlens.viz.reports.terminal.console import Terminal

QUIET_SECONDS = 20  # between two lines of progress in a log
ReportT = TypeVar("ReportT", bound=JsonObject, covariant=True)


@dataclass(frozen=True)
class Inputs:
    """What a command runs on."""

    sources: list[Source]
    options: Options
    earlier: Recording | None = None  # of a result that was passed to the Python interface; there are then no sources
    is_from_python: bool = False

    def listening(self) -> AbstractContextManager[Listener]:
        return nullcontext(Listener(announce=tell)) if self.is_from_python else listening()

    def record(self, plan: Plan, step: str | None = None, needs_module: bool = True) -> Recording:
        if self.earlier:
            return replace(self.earlier, trace=with_sizes(self.earlier.trace, self.options.sizes))
        with self.listening() as listener:
            return self.checked(Runner(self.options, plan, listener).record(self.sources, step), needs_module)

    def analysis_of(self, recording: Recording) -> TraceAnalysis:
        analysis = TraceAnalysis(recording.trace)
        return analysis if analysis.sides else analysis.of_module(self.options.module)

    def checked(self, recording: Recording, needs_module: bool = True) -> Recording:
        """Refuses a model that TVM did not import.

        For a Python caller it also passes Ctrl-C on, and notes each pattern pass whose table passlens never saw.
        """
        if recording.trace.is_unimported and (needs_module or self.is_from_python):
            [failure] = TraceAnalysis(recording.trace).failures.values()
            raise BadInput(f"{recording.trace.source}: TVM cannot import it. {failures.as_text(failure)}")
        if self.is_from_python:
            if recording.interrupted:
                raise KeyboardInterrupt
            unseen = unseen_tables(recording.trace)
            if unseen and (self.options.patterns or self.options.table_object is not None):  # matched a second time
                raise BadInput(unseen[0])
            recording.trace.notes += unseen
        return recording


@dataclass(frozen=True)
class ReportFlags:
    as_json: bool = False
    shows_all: bool = False
    strict: bool = False


@dataclass(frozen=True)
class Answer(Generic[ReportT]):
    """What a command found. The report and the text are each worked out only if they are asked for."""

    exit_status: int
    report: Callable[[], ReportT]
    print_text: Callable[[TextIO], object]
    messages: Iterable[str] = ()  # for standard error, after the report or the text


@dataclass(frozen=True, kw_only=True)
class Outcome(Answer[ReportT]):
    """The answer about one recording."""

    recording: Recording


def _import_ahead() -> None:
    """Imports the slow modules while this process waits for TVM to start."""
    importlib.import_module("passlens.viz.reports.terminal.console")
    importlib.import_module("networkx.utils")


@dataclass
class ProgressLog:
    """Explaining and executing may take many minutes, and CI takes a silent job for a hung one."""

    clock: Callable[[], float] = time.monotonic
    last: float | None = None

    def __call__(self, activity: Activity) -> None:
        if activity.phase not in (Phase.EXPLAINING, Phase.FIXING, Phase.EXECUTING):
            return
        if self.last is None:
            self.last = self.clock()
        elif self.clock() - self.last >= QUIET_SECONDS:
            self.last = self.clock()
            tell(f"{activity}.")


@contextmanager
def listening() -> Iterator[Listener]:
    """Shows the engine's progress: in place on a terminal, and now and then in a log."""
    if not sys.stderr.isatty():
        threading.Thread(target=_import_ahead).start()
        yield Listener(ProgressLog(), tell)
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        yield Listener(lambda activity: status.update(Text(str(activity))), tell)


class _HeldOutput(io.StringIO):
    def isatty(self) -> bool:
        return sys.stdout.isatty()


@contextmanager
def writing(what: object) -> Iterator[TextIO]:
    """Yields standard output. A terminal shows that passlens is still at work, and gets the output afterwards."""
    if not sys.stderr.isatty():
        yield sys.stdout
        return
    held = _HeldOutput()
    try:
        with listening() as listener:
            listener.progress(Activity(Phase.WRITING, str(what)))
            yield held
    finally:
        sys.stdout.write(held.getvalue())


def open_terminal(analysis: TraceAnalysis, file: TextIO) -> Terminal:
    """Prints the lines that begin a report: the source, its notes and the steps that failed."""
    from passlens.viz.reports.terminal.console import Terminal

    terminal = Terminal(analysis.trace, file)
    terminal.failures(analysis)
    return terminal


def exit_status(recording: Recording, strict: bool = False) -> int:
    if recording.trace.is_unimported:
        return 2
    has_failed = any(step.status is StepStatus.FAILED for step in recording.trace.steps) or recording.ended_badly
    return int(has_failed or (strict and recording.trace.has_findings()))
