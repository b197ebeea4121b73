"""One node through the whole run: where it is at each step, what each pass did to it, and whether it is offloaded."""

from __future__ import annotations

from passlens.passes.analysis.offload.operators import OperatorReports
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.correspondence import Followed, LastingId
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import NodeKind, StepPath
from passlens.viz.page.messages import Event, PlacementCard, Stop, Trail
from passlens.viz.page.offload_cards import reason_card
from passlens.viz.reports import nodes, offload


def trail(analysis: TraceAnalysis, lasting: LastingId) -> Trail:
    correspondence, timeline = analysis.correspondence, analysis.correspondence.timeline
    birth = correspondence.birth_of(lasting)
    first = birth and correspondence.node_at(timeline.versions[birth.version], birth.place)
    if not birth or not first:
        return Trail()
    node = first[0].nodes[first[1]]
    everywhere = correspondence.everywhere(birth.place, timeline.versions[birth.version])
    ends = (
        dict.fromkeys(map(analysis.end_of_offloading, analysis.steps))
        if analysis.offloads and node.kind is NodeKind.CALL
        else {}
    )
    placements = {path: _placement(analysis, path, everywhere) for path in ends}
    return Trail(
        title=node.title,
        stops={path: _stop(analysis, everywhere[version]) for path, version in timeline.after.items()},
        history=[
            Event(path, analysis.steps[path].name, list(dict.fromkeys(change.message for change in changes)))
            for path, changes in correspondence.history(everywhere)
        ],
        placements={path: placement for path, placement in placements.items() if placement},
    )


def _stop(analysis: TraceAnalysis, followed: Followed) -> Stop:
    function, node = followed.place or (None, None)
    return Stop(function, node, nodes.loss_words(analysis, followed.loss) if followed.loss else None)


def _placement(
    analysis: TraceAnalysis, path: StepPath, everywhere: dict[ModuleVersion, Followed]
) -> PlacementCard | None:
    """None if the node is at no step of that pipeline."""
    placements, before = analysis.decisions(path).placements, analysis.correspondence.timeline.before
    tables = [each for each, step in placements.deciding.items() if step.explanation]
    explanation = analysis.explanation(tables[-1]) if tables else None
    for version in (*(before[each] for each in placements.deciding), placements.end):
        place = None if everywhere[version].loss else everywhere[version].place
        if place and (found := analysis.correspondence.node_at(version, place)):
            report = OperatorReports(analysis.decisions(path), analysis.naming, explanation).report(
                *found, place, version
            )
            reason = reason_card(analysis, placements, report.op, report.decision) if report.decision else None
            return PlacementCard(
                offload.placement_words(analysis, report.placement, explanation.step.name if explanation else ""),
                reason,
            )
    return None
