from __future__ import annotations

import functools

from passlens.commands.common import Reporting, exit_status, listening, print_json
from passlens.commands.streams import tell
from passlens.passes.analysis.offload.operators import find_calls
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.engine.live import LiveEngine
from passlens.passes.graph.functions import require_function
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import open_source
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput, NodeKind, plural
from passlens.passes.workflows.runner import Runner
from passlens.passes.workflows.suggest import Suggester
from passlens.viz.reports.offload_json import suggest_json
from passlens.viz.reports.suggestions import as_python

SUGGESTED = 8
IN_A_PATTERN = (NodeKind.CALL, NodeKind.TUPLE, NodeKind.FIELD)


def suggest(
    source: str,
    options: Options,
    reporting: Reporting,
    step: str | None,
    function: str | None,
    nodes: str | None,
    target: str | None,
) -> int:
    opened = open_source(source)
    with LiveEngine() as engine, listening() as listener:
        runner = Runner(options, Plan(partitions=True, only_matching=True), listener, engine)
        recording = runner.record([opened])
        if recording.interrupted:  # what is on the host is then not known
            raise KeyboardInterrupt
        analysis = TraceAnalysis(recording.trace)
        near = analysis.trace.find(step)[0] if step else None
        suggester = Suggester(analysis, near, target)
        require_function(analysis.trace, function, suggester.version.snapshot, suggester.placements.end.snapshot)
        if nodes is None:
            everything = suggester.for_host(function)
            costliest = sorted(everything, key=lambda each: -each.size * len(each.sites))[:SUGGESTED]
            made = [each for each in everything if reporting.shows_all or each in costliest]
        else:
            versions = [*([analysis.correspondence.timeline.after[near]] if near else []), suggester.version]
            found = (find_calls(analysis.naming, name, function, versions, IN_A_PATTERN) for name in _names(nodes))
            everything = made = [suggester.for_nodes([(place, at) for at, calls in found for _, _, place in calls])]
        if made and opened.format is not SourceFormat.TRACE:
            suggester.count(made, recording.step_numbers, functools.partial(runner.try_entries, opened))
    if reporting.as_json:
        print_json(suggest_json(analysis, made, suggester.target))
    else:
        print(as_python(made, suggester.target) if made else "# No operator is on the host, outside a composite.")
        for failed in (each for each in recording.trace.steps if each.error):
            tell(f"passlens: {failed.name} failed: {failed.error}")
        if rest := len(everything) - len(made):
            print(f"\n# --all adds {plural(rest, 'pattern')}, for the rest of the host's operators.")
    return exit_status(recording, reporting.strict)


def _names(listed: str) -> list[str]:
    names = [name.strip() for name in listed.split(",") if name.strip()]
    if not names:
        raise BadInput("--nodes needs the names of nodes, as in --nodes %12,%13 or --nodes lv3,lv4.")
    return names
