"""`coverage`: what is offloaded, and why the rest is on the host."""

from __future__ import annotations

from typing import TYPE_CHECKING, TextIO

from passlens.commands.common import Inputs, Outcome, ReportFlags, exit_status, open_terminal
from passlens.passes.analysis.offload.comparison import OffloadChange
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import require_function
from passlens.passes.protocol.plan import Plan
from passlens.viz.reports import offload

if TYPE_CHECKING:
    from passlens.viz.reports.json.offload import CoverageReport


def coverage(
    inputs: Inputs, flags: ReportFlags, step: str | None, function: str | None, at_least: float | None
) -> Outcome[CoverageReport]:
    plan = Plan(
        partitions=True,
        records_inner_steps=bool(step) or flags.strict,
        explains=True,
        only_for_host=True,
        tries_fixes=False,
    )
    recording = inputs.record(plan)
    whole = TraceAnalysis(recording.trace)
    runs = whole.sides or [whole]
    counted = [run.coverage(run.trace.find(step)[0] if step else None, function) for run in runs]
    analysis, result = runs[-1], counted[-1]
    require_function(analysis.trace, function, result.placements.end.snapshot)
    change = OffloadChange(*counted) if len(counted) == 2 else None

    def report() -> CoverageReport:
        from passlens.viz.reports.json.offload import coverage_report

        return coverage_report(analysis, result, change, whole.trace.notes)

    def print_text(file: TextIO) -> None:
        from passlens.viz.reports.terminal.offload import print_change, print_coverage

        terminal = open_terminal(whole, file)
        if change:
            print_change(terminal, change, flags.shows_all)
        print_coverage(terminal, analysis, result, flags.shows_all)

    offloaded, total, messages = result.offloaded.operators, result.total.operators, []
    if at_least and (not total or 100 * offloaded < at_least * total):
        share = offload.percent(offloaded, total)
        messages.append(f"passlens: --at-least {at_least:g}: {share} of the operators are offloaded.")
    has_findings = flags.strict and any(run.trace.has_findings() for run in runs)
    status = int(bool(messages) or has_findings) or exit_status(recording)
    return Outcome(recording, status, report, print_text, messages)
