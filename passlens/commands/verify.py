"""`verify`: executes each step, and finds the first pass and node that change the results."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from passlens.commands.common import Inputs, Outcome, ReportFlags, exit_status, open_terminal
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import require_function
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import Agreement, Step, Trace
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.reports.json.numerics import VerifyReport, verify_report

_STATUSES = {Agreement.SAME: 0, Agreement.DIFFERS: 1, Agreement.UNCHECKED: 3}


def numbers_status(analysis: TraceAnalysis) -> int:
    return _STATUSES[analysis.verdicts.verdict]


def _with_numbers_of_only(trace: Trace, wanted: list[Step]) -> Trace:
    """A saved trace holds the verdicts of all its steps."""
    identities = set(map(id, wanted))

    def narrowed(step: Step) -> Step:
        return step if id(step) in identities else replace(step, numbers=None, children=[*map(narrowed, step.children)])

    return replace(trace, steps=[*map(narrowed, trace.steps)])


def verify(
    inputs: Inputs, flags: ReportFlags, step: str | None, function: str | None, output: Path | None = None
) -> Outcome[VerifyReport]:
    if output:
        from passlens.viz.export.files import format_of

        format_of(output, (str(source.path) for source in inputs.sources))
    assert inputs.options.verify_options
    recording = inputs.record(Plan(verify=replace(inputs.options.verify_options, step=step, function=function)), step)
    analysis = inputs.analysis_of(recording)
    if (step or analysis.module) and not analysis.sides:
        wanted = [chosen for _, chosen in ([analysis.find(step)] if step else analysis.top_level)]
        analysis = TraceAnalysis(_with_numbers_of_only(recording.trace, wanted))
    require_function(analysis.trace, function, *(recorded.shown for recorded in analysis.trace.steps))

    def print_text(file: TextIO) -> None:
        from passlens.viz.reports.terminal.numerics import print_verdicts

        print_verdicts(open_terminal(analysis, file), analysis, flags.shows_all)

    def write_output(path: Path) -> Iterator[str]:
        """Runs after the report is printed, so that a file that cannot be written does not cost the answer."""
        from passlens.viz.export.files import Export, write

        for written in write(analysis, Export(ViewRequest(ViewKind.NUMBERS, function=function)), path, recording.files):
            yield f"Wrote {written}"

    status = exit_status(recording, flags.strict) or numbers_status(analysis)
    messages = write_output(output) if output else ()
    return Outcome(status, lambda: verify_report(analysis), print_text, messages, recording=recording)
