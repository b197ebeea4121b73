"""`info`: the steps, what each changed, and the findings."""

from __future__ import annotations

from typing import TextIO

from passlens.commands.common import Inputs, Outcome, ReportFlags, exit_status
from passlens.passes.graph.functions import require_function
from passlens.passes.protocol.plan import Plan
from passlens.viz.reports.json.steps import TraceReport, trace_report


def info(
    inputs: Inputs, flags: ReportFlags, step: str | None = None, function: str | None = None
) -> Outcome[TraceReport]:
    recording = inputs.record(Plan(), needs_module=False)
    analysis = inputs.analysis_of(recording)
    path, chosen = analysis.find(step)
    require_function(analysis.trace, function, chosen.shown)

    def print_text(file: TextIO) -> None:
        from passlens.viz.reports.terminal.console import Terminal
        from passlens.viz.reports.terminal.steps import print_info

        print_info(Terminal(analysis.trace, file), analysis, path, function, flags.shows_all)

    status = exit_status(recording, flags.strict)
    return Outcome(status, lambda: trace_report(analysis, chosen, function), print_text, recording=recording)
