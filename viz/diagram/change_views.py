"""Fits a long diff into a picture: each distinct change is drawn once, at its first site, with its count."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterator

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.change import Change, ChangeKind
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.trace import Prose, plain
from passlens.viz.diagram import excerpts, folding
from passlens.viz.diagram.closed_boxes import function_box
from passlens.viz.diagram.diagram import Diagram
from passlens.viz.diagram.diff_view import mark_changes, with_partners
from passlens.viz.diagram.from_graph import draw
from passlens.viz.diagram.view import Pane, View, ViewRequest
from passlens.viz.reports.changes import change_line

MAX_NODES = 8  # of one change, on one side
MAX_SITES_WITH_NEIGHBOURS = 3  # with more sites, a regrouping is drawn without its neighbours
MAX_NEIGHBOURS = 2  # above a change, and as many below


def changes_by_site(causes: list[Change], request: ViewRequest) -> list[list[Change]]:
    """The changes that can be drawn, by site. The first of each kind comes before any second, and renames last."""
    seen = Counter[object]()
    ranked = []
    for change in causes:
        if change.drawn_in and (change.left or change.right) and request.function in (None, change.drawn_in):
            seen[change.kind, change.op, change.name] += 1
            ranked.append((seen[change.kind, change.op, change.name], change))
    by_site: dict[object, list[Change]] = {}
    for _, change in sorted(ranked, key=lambda pair: (pair[1].is_rename, pair[0])):
        site = change.drawn_in, change.groups, tuple(change.left), tuple(change.right)
        by_site.setdefault(site, []).append(change)
    return list(by_site.values())


def undrawn_lines(causes: list[Change], sites: list[list[Change]]) -> list[Prose]:
    drawn = {id(change) for changes in sites for change in changes}
    return [plain(change_line(change)) for change in causes if id(change) not in drawn]


def change_views(analysis: TraceAnalysis, view: View, sites: list[list[Change]], weights: bool) -> Iterator[View]:
    diff = view.diff
    assert diff
    whole = functools.cache(lambda graph: draw(graph, analysis.naming.names(graph), weights))
    for changes in sites:
        first, function = changes[0], changes[0].drawn_in or ""
        graph_diff = diff.graph_diff(function)
        pairs: dict[str, str] = dict(graph_diff.pairing.ids().items())
        partners = pairs, {right: left for left, right in pairs.items()}
        diagrams, changed = [], []
        for side, graph in enumerate(graph_diff.graphs):
            diagram = _copy(whole(graph))
            keys = mark_changes(diagram, changes, graph, side, partners[side])
            if len(keys) > MAX_NODES and first.groups != (None, None):
                diagram = with_functions_closed(diagram, graph, {*keys}, first.groups[side])
            index = diagram.index_of()
            diagrams.append(diagram)
            changed.append({index[key] for key in keys if key in index})
        keep = changed
        if first.kind is not ChangeKind.REGROUPED or len(sites) <= MAX_SITES_WITH_NEIGHBOURS:
            keep = with_partners(diagrams, [*map(_with_some_neighbours, diagrams, changed)], partners)
        panes = [*map(Pane, ("before", "after"), map(_site, diagrams, changed, keep))]
        if first.kind is ChangeKind.REGROUPED and not _joins_regions(first, graph_diff.graphs[0]):
            panes = [panes[first.groups[1] is not None]]  # the other side has the same nodes
        where = "" if function == "main" else f", in @{function}"
        lines = [plain(change_line(change) + where) for change in changes]
        yield View(view.path, view.step, function, "", lines, panes, pairs if len(panes) > 1 else {}, diff=diff)


def _joins_regions(change: Change, before: Graph) -> bool:
    around = (group for index in change.left for group in before.enclosing(before.nodes[index].group))
    regions = {group for group in around if before.groups[group].kind is GroupKind.REGION}
    return change.groups[0] is None and len(regions) > 1


def with_functions_closed(diagram: Diagram, graph: Graph, changed: set[str], own: int | None) -> Diagram:
    """Closes the outermost composites and fused functions that lie within a change to the group `own`."""
    index, folds = diagram.index_of(), []
    kept = {*graph.enclosing(own)} if own is not None else set()
    closing = {
        at for at, group in enumerate(graph.groups) if group.kind in (GroupKind.COMPOSITE, GroupKind.FUSED)
    } - kept
    for number in (at for at in sorted(closing) if closing.isdisjoint(graph.enclosing(graph.groups[at].parent))):
        nodes = [graph.nodes[member].id for member in graph.members[number]]
        members = sorted({index[key] for key in nodes if key in index and key not in diagram.shown_as})
        if members and changed.intersection(nodes):
            folds.append((members, function_box(diagram, number, members)))
    return folding.replaced(diagram, folds)


def _copy(diagram: Diagram) -> Diagram:
    nodes, clusters = [*map(dataclasses.replace, diagram.nodes)], [*map(dataclasses.replace, diagram.clusters)]
    return Diagram(nodes, clusters, diagram.shown_as)


def _with_some_neighbours(diagram: Diagram, changed: set[int]) -> set[int]:
    above = sorted({source for index in changed for source in diagram.nodes[index].inputs} - changed)
    below = sorted({index for index, node in enumerate(diagram.nodes) if changed.intersection(node.inputs)} - changed)
    return {*changed, *above[:MAX_NEIGHBOURS], *below[-MAX_NEIGHBOURS:]}


def _site(diagram: Diagram, changed: set[int], keep: set[int]) -> Diagram:
    """An excerpt of `keep`. Neighbours are faint and lose their own clusters, which would look like changes."""
    around = {number for index in changed for number in diagram.enclosing(diagram.nodes[index].cluster)}
    around |= {number for number, cluster in enumerate(diagram.clusters) if cluster.style == GroupKind.DATAFLOW}
    for node in (diagram.nodes[index] for index in keep - changed):
        node.cluster = next((number for number in diagram.enclosing(node.cluster) if number in around), -1)
        node.style, node.chips, node.layer, node.lines, node.badge = "neighbour", [], "", [], None
    return excerpts.excerpt(diagram, keep, excerpts.ends_of(keep, MAX_NODES + 2))
