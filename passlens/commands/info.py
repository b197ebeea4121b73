from __future__ import annotations

from passlens.commands.common import RecordSources, Reporting, exit_status, print_json, record
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import require_function
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.plan import Plan
from passlens.viz.reports.json_reports import info_json


def info(
    source: str,
    options: Options,
    reporting: Reporting,
    step: str | None,
    function: str | None,
    record: RecordSources = record,
) -> int:
    recording = record([source], options, Plan(), None)
    analysis = TraceAnalysis(recording.trace)
    path, chosen = analysis.trace.find(step)
    require_function(analysis.trace, function, chosen.shown)
    if reporting.as_json:
        print_json(info_json(analysis, chosen, function))
    else:
        from passlens.viz.reports.terminal.info import print_info

        print_info(analysis, path, function, reporting.shows_all)
    return exit_status(recording, reporting.strict)
