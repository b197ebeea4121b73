from __future__ import annotations

from passlens.commands.common import RecordSources, Reporting, exit_status, print_json, record
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import require_function
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput
from passlens.viz.reports.json_reports import diff_json


def diff(
    sources: list[str],
    options: Options,
    reporting: Reporting,
    step: str | None,
    function: str | None,
    against: str | None,
    record: RecordSources = record,
) -> int:
    recording = record(sources, options, Plan(), step)
    trace, analysis = recording.trace, TraceAnalysis(recording.trace)
    path, chosen = trace.find(step if step and len(sources) == 1 else analysis.first_comparison())
    if against is None and not chosen.before:
        raise BadInput("there is nothing to compare step 0 with. Give a second source, or --passes and a later --step.")
    result = analysis.diff(path, trace.find(against)[0] if against else None)
    require_function(trace, function, result.left, result.right)
    if function:
        result = result.within(function)
    if reporting.as_json:
        print_json(diff_json(analysis, result))
    else:
        from passlens.viz.reports.terminal.console import Terminal
        from passlens.viz.reports.terminal.diff import print_diff

        terminal = Terminal(trace)
        terminal.failures(analysis.naming)
        if against:
            print_diff(terminal, analysis.naming, f"Step {against} and step {path}", result, reporting.shows_all)
        elif chosen.after:
            heading = "The two modules" if chosen.comparison else f"Step {path}, {chosen.name}"
            print_diff(terminal, analysis.naming, heading, result, reporting.shows_all)
    return int(not result.equal) or exit_status(recording, reporting.strict)
