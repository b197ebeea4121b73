"""One node through the whole run: where it is at each step, what each pass did to it, and whether it is offloaded."""

from __future__ import annotations

from passlens.passes.analysis.offload.operators import OperatorReports
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.correspondence import FollowResult, StableId
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import CALLS, NodeKind, Place, StepPath
from passlens.viz.page.messages import HistoryEntry, KernelPassRow, NodeAtStep, NodeHistory, OriginCard, PlacementCard
from passlens.viz.page.offload_cards import reason_card
from passlens.viz.reports import costs, nodes, offload

MAX_OPERATORS = 12


def node_history(analysis: TraceAnalysis, stable_id: StableId) -> NodeHistory:
    correspondence, timeline = analysis.correspondence, analysis.correspondence.timeline
    seen = correspondence.parse_id(stable_id)
    first = seen and correspondence.node_at(timeline.versions[seen.version], seen.place)
    if not seen or not first:
        return NodeHistory()
    node = first[0].nodes[first[1]]
    everywhere = correspondence.everywhere(seen.place, timeline.versions[seen.version])
    is_offloadable = analysis.offloads and node.kind is NodeKind.CALL
    ends = dict.fromkeys(map(analysis.end_of_offloading, analysis.steps)) if is_offloadable else {}
    placements = {path: _placement(analysis, path, everywhere) for path in ends}
    return NodeHistory(
        title=node.title,
        steps={path: _at_step(analysis, everywhere[version]) for path, version in timeline.after.items()},
        entries=[
            HistoryEntry(path, analysis.steps[path].name, list(dict.fromkeys(change.message for change in changes)))
            for path, changes in correspondence.history(everywhere)
        ],
        placements={path: placement for path, placement in placements.items() if placement},
        kernels=_kernels(analysis, seen.place, timeline.versions[seen.version]) if node.kind in CALLS else [],
    )


def _kernels(analysis: TraceAnalysis, place: Place, version: ModuleVersion) -> list[OriginCard]:
    """In the last module that was made from this one."""
    ends = (analysis.correspondence.timeline.after[path] for path, _ in reversed(analysis.top_level))
    end = next((end for end in ends if version in end.lineage()), version)
    found = analysis.origins.of_nodes([place], version, end)
    return [
        OriginCard(
            answer.name,
            costs.kernel_words(answer),
            [costs.launch_words(launch, MAX_OPERATORS) for launch in answer.launches],
            [KernelPassRow(path, analysis.steps[path].name, costs.ACTIONS[action]) for path, action in answer.passes],
        )
        for answer in (found.kernels if found else ())
    ]


def _at_step(analysis: TraceAnalysis, followed: FollowResult) -> NodeAtStep:
    function, node = followed.place or (None, None)
    return NodeAtStep(function, node, nodes.lost_words(analysis, followed.lost_at) if followed.lost_at else None)


def _placement(
    analysis: TraceAnalysis, path: StepPath, everywhere: dict[ModuleVersion, FollowResult]
) -> PlacementCard | None:
    """Where the node ends up in the pipeline that ends at `path`. None if it is at no step of that pipeline."""
    placements, before = analysis.decisions(path).placements, analysis.correspondence.timeline.before
    tables = [step_path for step_path, step in placements.deciding.items() if step.explanation]
    explanation = analysis.explanation(tables[-1]) if tables else None
    for version in (*(before[step_path] for step_path in placements.deciding), placements.end):
        place = None if everywhere[version].lost_at else everywhere[version].place
        if place and (found := analysis.correspondence.node_at(version, place)):
            reports = OperatorReports(analysis.decisions(path), analysis.naming, explanation)
            report = reports.report(*found, place, version)
            reason = reason_card(analysis, placements, report.op, report.decision) if report.decision else None
            pass_name = explanation.step.name if explanation else ""
            return PlacementCard(offload.placement_words(analysis, report.placement, pass_name), reason)
    return None
