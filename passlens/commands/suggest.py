"""`suggest`: new entries for the table, each with its match count on TVM."""

from __future__ import annotations

import functools
from typing import TextIO

from passlens.commands.common import Inputs, Outcome, ReportFlags, exit_status
from passlens.passes.analysis.offload.operators import find_calls
from passlens.passes.analysis.suggest.suggestions import costliest
from passlens.passes.engine.live import LiveEngine
from passlens.passes.graph.functions import require_function
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput, NodeKind, plural
from passlens.passes.workflows.runner import Runner
from passlens.passes.workflows.suggest import Suggester
from passlens.viz.reports.json.suggest import SuggestReport, suggest_report
from passlens.viz.reports.suggestions import as_python

MAX_SUGGESTIONS = 8
IN_A_PATTERN = (NodeKind.CALL, NodeKind.TUPLE, NodeKind.FIELD)


def suggest(
    inputs: Inputs, flags: ReportFlags, step: str | None, function: str | None, nodes: str | None, target: str | None
) -> Outcome[SuggestReport]:
    with LiveEngine() as engine, inputs.listening() as listener:
        runner = Runner(inputs.options, Plan(partitions=True, only_matching=True), listener, engine)
        recording = inputs.earlier or inputs.checked(runner.record(inputs.sources))
        if recording.interrupted:  # what is on the host is then not known
            raise KeyboardInterrupt
        analysis = inputs.analysis_of(recording)
        near = analysis.find(step)[0] if step else None
        suggester = Suggester(analysis, near, target)
        require_function(analysis.trace, function, suggester.version.snapshot, suggester.placements.end.snapshot)
        if nodes is None:
            everything = suggester.for_host(function)
            made = everything if flags.shows_all else costliest(everything, MAX_SUGGESTIONS)
        else:
            versions = [*([analysis.correspondence.timeline.after[near]] if near else []), suggester.version]
            found = (find_calls(analysis.naming, name, function, versions, IN_A_PATTERN) for name in _names(nodes))
            everything = made = [suggester.for_nodes([(place, at) for at, calls in found for _, _, place in calls])]
        if made and inputs.sources and inputs.sources[0].format is not SourceFormat.TRACE:
            suggester.count(made, recording.step_numbers, functools.partial(runner.try_entries, inputs.sources[0]))

    def print_text(file: TextIO) -> None:
        nothing = "# No operator is on the host, outside a composite."
        if module := analysis.module_at(suggester.placements.path):
            print(f"# For module {module.module} of {len(analysis.modules)}. --module chooses another.", file=file)
        print(as_python(made, suggester.target, suggester.total_work) if made else nothing, file=file)
        if rest := len(everything) - len(made):
            print(f"\n# --all adds {plural(rest, 'pattern')}, for the rest of the host's operators.", file=file)

    failures = [f"passlens: {failed.name} failed: {failed.error}" for failed in recording.trace.steps if failed.error]
    status, report = (
        exit_status(recording, flags.strict),
        functools.partial(suggest_report, analysis, made, suggester.target, suggester.total_work),
    )
    return Outcome(status, report, print_text, () if flags.as_json else failures, recording=recording)


def _names(listed: str) -> list[str]:
    names = [name.strip() for name in listed.split(",") if name.strip()]
    if not names:
        raise BadInput("--nodes needs the names of nodes, as in --nodes %12,%13 or --nodes lv3,lv4.")
    return names
