"""`explain --boundaries`: why fused functions and regions end where they do."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from passlens.commands.common import Inputs, Outcome, ReportFlags, exit_status
from passlens.commands.sections import Section, answered, asked_about, outcome_of
from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import require_function
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput
from passlens.viz.reports.json.boundaries import BoundariesReport, boundaries_report

if TYPE_CHECKING:
    from passlens.viz.reports.terminal.console import Terminal


def boundaries(
    inputs: Inputs, flags: ReportFlags, step: str | None, function: str | None, op: str | None
) -> Outcome[BoundariesReport]:
    plan = Plan(partitions=True, fuses=step is None, pass_fixes=FixScope(step, function, only_boundaries=True))
    recording = inputs.record(plan)
    whole = inputs.analysis_of(recording)

    def section(analysis: TraceAnalysis) -> Section[BoundariesReport]:
        has_failed_first = exit_status(recording) and not _has_pass_report(analysis, step)
        pass_report = None if has_failed_first else analysis.pass_reports.chosen(step)
        listed = _listed(analysis, pass_report, function, op) if pass_report else []

        def print_text(terminal: Terminal) -> None:
            from passlens.viz.reports.terminal.boundaries import print_pass_report

            if pass_report:
                print_pass_report(terminal, pass_report, listed, bool(function), flags.shows_all)

        return Section(analysis, lambda: boundaries_report(analysis, pass_report, listed), print_text)

    modules = asked_about(whole, step, lambda module: _has_pass_report(module, None))
    return outcome_of(recording, whole, answered(modules, section), exit_status(recording, flags.strict))


def _has_pass_report(analysis: TraceAnalysis, step: str | None) -> bool:
    with suppress(BadInput):  # the pipeline may have failed before it reached the step
        return analysis.pass_reports.default(analysis.find(step)[0] if step else None) is not None
    return False


def _listed(
    analysis: TraceAnalysis, pass_report: PassReport, function: str | None, op: str | None
) -> list[SimilarBoundaries]:
    require_function(analysis.trace, function, pass_report.step.after)
    if op and (asked := analysis.pass_reports.about(op, pass_report.path, function)):
        return asked.answers[0].similar
    return pass_report.listed_in(function)
