"""`diff`: the changes between two modules, or between a step's input and its result."""

from __future__ import annotations

from typing import TextIO

from passlens.commands.common import Inputs, Outcome, ReportFlags, exit_status, open_terminal
from passlens.passes.graph.functions import require_function
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput
from passlens.viz.reports.json.diff import DiffReport, diff_report


def diff(
    inputs: Inputs, flags: ReportFlags, step: str | None, function: str | None, against: str | None = None
) -> Outcome[DiffReport]:
    recording = inputs.record(Plan(), step)
    trace, analysis = recording.trace, inputs.analysis_of(recording)
    path, chosen = analysis.find(step if step and len(inputs.sources) < 2 else analysis.first_comparison())
    if against is None and not chosen.before:
        raise BadInput("there is nothing to compare step 0 with. Give a second source, or --passes and a later --step.")
    result = analysis.diff(path, analysis.find(against)[0] if against else None)
    require_function(trace, function, result.left, result.right)
    if function:
        result = result.within(function)
    runs = analysis.run_comparison if step is None and against is None else None

    def print_text(file: TextIO) -> None:
        from passlens.viz.reports.terminal.diff import print_diff, print_partings

        terminal = open_terminal(analysis, file)
        if runs:
            print_partings(terminal, analysis, runs, function, flags.shows_all)
        if against:
            print_diff(terminal, analysis.naming, f"Step {against} and step {path}", result, flags.shows_all)
        elif chosen.after:
            heading = (
                f"The two modules{' at the end' if runs else ''}"
                if chosen.comparison
                else f"Step {path}, {chosen.name}"
            )
            print_diff(terminal, analysis.naming, heading, result, flags.shows_all)

    status = int(not result.equal) or exit_status(recording, flags.strict)
    return Outcome(status, lambda: diff_report(analysis, result, runs, function), print_text, recording=recording)
