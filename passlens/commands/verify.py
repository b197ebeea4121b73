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
from passlens.passes.trace import Agreement
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.reports.json.numerics import VerifyReport, verify_report

NOTHING_CHECKED = 3


def numbers_status(analysis: TraceAnalysis) -> int:
    verdicts = analysis.verdicts
    return NOTHING_CHECKED if verdicts.nothing_checked else int(verdicts.verdict is Agreement.DIFFERS)


def verify(
    inputs: Inputs, flags: ReportFlags, step: str | None, function: str | None, output: Path | None = None
) -> Outcome[VerifyReport]:
    if output:
        from passlens.viz.export.files import format_of

        format_of(output, (str(source.path) for source in inputs.sources))
    assert inputs.options.verify_options
    recording = inputs.record(Plan(verify=replace(inputs.options.verify_options, step=step, function=function)), step)
    analysis = TraceAnalysis(recording.trace)
    require_function(analysis.trace, function, *(recorded.shown for recorded in analysis.trace.steps))

    def print_text(file: TextIO) -> None:
        from passlens.viz.reports.terminal.numerics import print_verdicts

        print_verdicts(open_terminal(analysis, file), analysis, flags.shows_all)

    def write_output(path: Path) -> Iterator[str]:
        """Runs after the report is printed, so that a file that cannot be written does not cost the answer."""
        from passlens.viz.export.files import Export, write

        for written in write(analysis, Export(ViewRequest(ViewKind.NUMBERS, function=function)), path, recording.files):
            yield f"Wrote {written}"

    status = numbers_status(analysis) or exit_status(recording, flags.strict)
    messages = write_output(output) if output else ()
    return Outcome(recording, status, lambda: verify_report(analysis), print_text, messages)
