"""Checks that a fix makes the sites match that it was proposed for. More matches elsewhere do not count."""

from __future__ import annotations

from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.graph import GroupKind
from passlens.passes.protocol.records import FixTried
from passlens.passes.trace import FixStatus, NodeId, Place, SnapshotKey, Step


def settle(correspondence: Correspondence, step: Step, trial: FixTried) -> None:
    """Sets the status of a fix that gave its entry more matches."""
    result, name = step.explanation[trial.position], step.table[trial.position].name
    function = result.misses[trial.rank].function
    matched = [
        is_one_composite(correspondence, result.snapshot, function, site, trial.result, name) for site in trial.sites
    ]
    trial.fix.sites = sum(matched)
    trial.fix.still_missed = [number for number, matches in enumerate(matched) if not matches]
    trial.fix.status = FixStatus.VERIFIED if matched[0] else FixStatus.FAILED
    result.misses[trial.rank].is_far &= not trial.fix.verified
    some = f"it makes only {sum(matched)} of these {len(matched)} sites match, and not the first"
    trial.fix.obstacle = "" if matched[0] else some if any(matched) else "the new matches are at other sites"


def is_one_composite(
    correspondence: Correspondence,
    before: SnapshotKey,
    function: str,
    site: list[NodeId],
    after: SnapshotKey,
    name: str,
) -> bool:
    """Whether the nodes of a site have become one composite of that name."""
    graph, node_map = correspondence.graph(before, function), correspondence.node_map(before, after)
    places = correspondence.places(graph)
    followed = (node_map.counterpart(places[index], 0) for index in map(graph.find, site) if index is not None)
    composites = {_composite_at(correspondence, after, place, name) for place in followed if place}
    return len(composites) == 1 and None not in composites


def _composite_at(correspondence: Correspondence, snapshot: SnapshotKey, place: Place, name: str) -> int | None:
    graph = correspondence.graph(snapshot, place.function)
    around = graph.enclosing(graph.nodes[graph.position[place.node]].group)
    wanted = GroupKind.COMPOSITE, name
    return next((at for at in around if (graph.groups[at].kind, graph.groups[at].title) == wanted), None)
