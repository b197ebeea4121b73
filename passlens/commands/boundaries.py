from __future__ import annotations

from contextlib import suppress

from passlens.commands.common import RecordSources, Reporting, exit_status, print_json
from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import require_function
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput
from passlens.viz.reports.boundaries_json import boundaries_json


def explain_boundaries(
    source: str,
    options: Options,
    reporting: Reporting,
    step: str | None,
    function: str | None,
    op: str | None,
    record: RecordSources,
) -> int:
    plan = Plan(partitions=True, fuses=step is None, pass_fixes=FixScope(step, function, only_boundaries=True))
    recording = record([source], options, plan, None)
    analysis, status = TraceAnalysis(recording.trace), exit_status(recording, reporting.strict)
    has_failed_first = exit_status(recording) and not _has_pass_report(analysis, step)
    pass_report = None if has_failed_first else analysis.pass_reports.chosen(step)
    listed = _listed(analysis, pass_report, function, op) if pass_report else []
    if reporting.as_json:
        print_json(boundaries_json(analysis, pass_report, listed))
        return status
    from passlens.viz.reports.terminal.boundaries import print_pass_report
    from passlens.viz.reports.terminal.console import Terminal

    terminal = Terminal(analysis.trace)
    terminal.failures(analysis.naming)
    if pass_report:
        print_pass_report(terminal, pass_report, listed, reporting.shows_all)
    return status


def _has_pass_report(analysis: TraceAnalysis, step: str | None) -> bool:
    with suppress(BadInput):  # the step may be one that was never reached
        return analysis.pass_reports.default(analysis.trace.find(step)[0] if step else None) is not None
    return False


def _listed(
    analysis: TraceAnalysis, pass_report: PassReport, function: str | None, op: str | None
) -> list[SimilarBoundaries]:
    require_function(analysis.trace, function, pass_report.step.after)
    if op and (asked := analysis.pass_reports.about(op, pass_report.path, function)):
        return asked.answers[0].alike
    return pass_report.listed_in(function)
