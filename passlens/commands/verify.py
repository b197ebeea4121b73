from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from passlens.commands.common import RecordSources, Reporting, exit_status, print_json, record
from passlens.commands.streams import tell
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import require_function
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import Agreement
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.reports.numerics import verify_json

NOTHING_CHECKED = 3


def numbers_status(analysis: TraceAnalysis) -> int:
    verdicts = analysis.verdicts
    return NOTHING_CHECKED if verdicts.nothing_checked else int(verdicts.verdict is Agreement.DIFFERS)


def verify(
    sources: list[str],
    options: Options,
    reporting: Reporting,
    step: str | None,
    function: str | None,
    output: Path | None,
    record: RecordSources = record,
) -> int:
    if output:
        from passlens.viz.export.files import format_of

        format_of(output, sources)
    assert options.verify_options
    plan = Plan(verify=replace(options.verify_options, step=step, function=function))
    recording = record(sources, options, plan, step)
    analysis = TraceAnalysis(recording.trace)
    require_function(analysis.trace, function, *(each.shown for each in analysis.trace.steps))
    if reporting.as_json:
        print_json(verify_json(analysis))
    else:
        from passlens.viz.reports.terminal.console import Terminal
        from passlens.viz.reports.terminal.verify import print_verdicts

        terminal = Terminal(analysis.trace)
        terminal.failures(analysis.naming)
        print_verdicts(terminal, analysis, reporting.shows_all)
    if output:
        from passlens.viz.export.files import Export, write

        for path in write(analysis, Export(ViewRequest(ViewKind.NUMBERS, function=function)), output, recording.files):
            tell(f"Wrote {path}")
    return numbers_status(analysis) or exit_status(recording, reporting.strict)
