"""A long diff for a picture: each distinct change once, at its first site, with its count."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterator

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.change import Change, ChangeKind
from passlens.passes.graph.graph import GroupKind
from passlens.passes.trace import Prose, plain
from passlens.viz.diagram import folding
from passlens.viz.diagram.diagram import Diagram, group_id
from passlens.viz.diagram.diff_view import mark_changes, with_partners
from passlens.viz.diagram.from_graph import draw
from passlens.viz.diagram.view import Pane, View, ViewRequest
from passlens.viz.reports.changes import change_line

MAX_NODES = 8  # of one change, on one side
ROOMY = 3  # changes, up to which a group is drawn with its neighbours
MAX_NEIGHBOURS = 3  # above it, and below


def drawable(view: View, request: ViewRequest) -> list[list[Change]]:
    """Changes that share a site share a picture. One of each kind comes before a second of any."""
    diff, seen = view.diff, Counter[object]()
    ranked = []
    for change in diff.causes if diff else ():
        if change.drawn_in and (change.left or change.right) and request.function in (None, change.drawn_in):
            seen[change.kind, change.op, change.name] += 1
            ranked.append((seen[change.kind, change.op, change.name], change))
    by_site: dict[object, list[Change]] = {}
    for _, change in sorted(ranked, key=lambda each: each[0]):
        site = change.drawn_in, change.groups, tuple(change.left), tuple(change.right)
        by_site.setdefault(site, []).append(change)
    return list(by_site.values())


def undrawn_lines(view: View, sites: list[list[Change]]) -> list[Prose]:
    drawn = {id(change) for changes in sites for change in changes}
    return [plain(change_line(each)) for each in (view.diff.causes if view.diff else ()) if id(each) not in drawn]


def change_views(analysis: TraceAnalysis, view: View, sites: list[list[Change]], weights: bool) -> Iterator[View]:
    diff = view.diff
    assert diff
    whole = functools.cache(lambda graph: draw(graph, analysis.naming.names(graph), weights))
    for changes in sites:
        first, function = changes[0], changes[0].drawn_in or ""
        graph_diff = diff.graph_diff(function)
        pairs: dict[str, str] = dict(graph_diff.pairing.ids().items())
        across = pairs, {right: left for left, right in pairs.items()}
        diagrams, own = [], []
        for side, graph in enumerate(graph_diff.graphs):
            diagram = _copy(whole(graph))
            keys = mark_changes(diagram, changes, graph, side, across[side])
            if len(keys) > MAX_NODES and (group := first.groups[side]) is not None:
                diagram = folding.collapse(diagram, {group_id(each) for each in graph.groups if each.parent == group})
            index = diagram.index_of()
            diagrams.append(diagram)
            own.append({index[key] for key in keys if key in index})
        is_bare = first.kind is ChangeKind.REGROUPED and len(sites) > ROOMY
        keep = own if is_bare else with_partners(diagrams, [*map(_with_some_neighbours, diagrams, own)], across)
        panes = [*map(Pane, ("before", "after"), map(_site, diagrams, own, keep))]
        if first.kind is ChangeKind.REGROUPED:  # the other side has the same nodes
            panes = [dataclasses.replace(panes[first.groups[1] is not None], title="")]
        where = "" if function == "main" else f", in @{function}"
        lines = [plain(change_line(change) + where) for change in changes]
        yield View(view.path, view.step, function, "", lines, panes, pairs if len(panes) > 1 else {}, diff=diff)


def _copy(diagram: Diagram) -> Diagram:
    nodes, clusters = [*map(dataclasses.replace, diagram.nodes)], [*map(dataclasses.replace, diagram.clusters)]
    return Diagram(nodes, clusters, diagram.shown_as)


def _with_some_neighbours(diagram: Diagram, own: set[int]) -> set[int]:
    above = sorted({each for index in own for each in diagram.nodes[index].inputs} - own)
    below = [index for index, node in enumerate(diagram.nodes) if index not in own and own.intersection(node.inputs)]
    return {*own, *above[:MAX_NEIGHBOURS], *below[-MAX_NEIGHBOURS:]}


def _site(diagram: Diagram, own: set[int], keep: set[int]) -> Diagram:
    """Neighbours are faint and outside their own groups, which would read as more of the change."""
    around = {each for index in own for each in diagram.enclosing(diagram.nodes[index].cluster)}
    around |= {number for number, cluster in enumerate(diagram.clusters) if cluster.style == GroupKind.DATAFLOW}
    for node in (diagram.nodes[index] for index in keep - own):
        if own and not keep.issuperset(node.inputs):  # one of its inputs would pass for all of them
            node.inputs, node.operands = [each for each in node.inputs if each in own], []
        node.cluster = next((each for each in diagram.enclosing(node.cluster) if each in around), -1)
        node.style, node.chips, node.layer, node.badge = "neighbour", [], "", None
    return folding.with_ends_only(folding.excerpt(diagram, keep), MAX_NODES + 2)
