from __future__ import annotations

from passlens.commands.common import Reporting, exit_status, print_json, record
from passlens.commands.streams import tell
from passlens.passes.analysis.offload.comparison import OffloadChange
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import require_function
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.plan import Plan
from passlens.viz.reports import offload
from passlens.viz.reports.offload_json import coverage_json


def coverage(
    sources: list[str],
    options: Options,
    reporting: Reporting,
    step: str | None,
    function: str | None,
    at_least: float | None,
) -> int:
    plan = Plan(
        partitions=True,
        records_inner_steps=bool(step) or reporting.strict,
        explains=True,
        only_for_host=True,
        tries_fixes=False,
    )
    recording = record(sources, options, plan)
    whole = TraceAnalysis(recording.trace)
    *before, analysis = runs = whole.sides or [whole]
    found = [run.coverage(run.trace.find(step)[0] if step else None, function) for run in runs]
    require_function(analysis.trace, function, found[-1].placements.end.snapshot)
    result, change = found[-1], OffloadChange(*found) if before else None
    if reporting.as_json:
        print_json({**coverage_json(analysis, result, change), "notes": [*whole.trace.notes, *offload.caveats(result)]})
    else:
        from passlens.viz.reports.terminal.console import Terminal
        from passlens.viz.reports.terminal.coverage import print_change, print_coverage

        terminal = Terminal(whole.trace)
        terminal.failures(whole.naming)
        if change:
            print_change(terminal, change, reporting.shows_all)
        print_coverage(terminal, analysis, result, reporting.shows_all)
    offloaded, total = result.offloaded.operators, result.total.operators
    is_short = at_least is not None and (100 * offloaded < at_least * total or (not total and at_least > 0))
    if is_short:
        tell(f"passlens: --at-least {at_least:g}: {offload.percent(offloaded, total)} of the operators are offloaded.")
    has_findings = reporting.strict and any(run.trace.has_findings() for run in runs)
    return int(is_short or has_findings) or exit_status(recording)
