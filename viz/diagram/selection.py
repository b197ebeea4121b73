"""Marks the page's selection and search hits in a view, and cuts the view down to them or to what is in view."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from passlens.passes.analysis.offload.operators import find_calls
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.change import Change
from passlens.passes.graph.diff.groups import describe
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.trace import CALLS, BadInput, NodeId, Prose, plain, plural
from passlens.viz.diagram import excerpts
from passlens.viz.diagram.diagram import CLOSED, STUB, Diagram, group_id
from passlens.viz.diagram.diff_view import CAPTION_CHANGES, with_partners
from passlens.viz.diagram.levels import layer_id
from passlens.viz.diagram.view import Extent, Pane, View, ViewKind, ViewRequest
from passlens.viz.diagram.views import detailed_view
from passlens.viz.reports.changes import change_line, with_renames_as_one


def with_selection(analysis: TraceAnalysis, request: ViewRequest, names: Iterable[str]) -> ViewRequest:
    """Selects the calls with these names, as `explain --op` takes them. A diff looks on its right side first."""
    if request.kind in (ViewKind.EXPLAIN, ViewKind.BOUNDARIES):
        raise BadInput(f"--select is for a graph, a diff or numbers. The {request.kind} view chooses its own nodes.")
    view = detailed_view(analysis, request)
    versions = [pane.drawn.version if pane.drawn else None for pane in view.panes]
    selected: list[list[str]] = [[] for _ in versions]
    for name in names:
        version, calls = find_calls(analysis.naming, name, view.function, [*filter(None, reversed(versions))], CALLS)
        side = max(side for side, own in enumerate(versions) if own == version)
        selected[side] += (graph.nodes[index].id for graph, index, _ in calls)
    if view.diff:  # as in the page, a node's partner is selected with it
        left, right = map(set, selected)
        for pair in (pair for pair in view.pairs.items() if pair[0] in left or pair[1] in right):
            for own, key in zip(selected, pair):
                own.append(key)
    return replace(request, selected=tuple(tuple(dict.fromkeys(own)) for own in selected))


class Selection:
    """What a request selects and has in view, as nodes, so that it can be found again at any level."""

    def __init__(self, analysis: TraceAnalysis, detailed: View, request: ViewRequest) -> None:
        self.analysis, self.detailed, self.request = analysis, detailed, request
        self.selected, self.in_view = self._by_pane(request.selected), self._by_pane(request.in_view)
        if request.extent is Extent.SELECTION and not any(self.selected):
            raise BadInput("The selection is not in this picture.")
        if request.extent is Extent.IN_VIEW and not any(self.in_view):
            raise BadInput("Nothing is in view.")

    def _by_pane(self, keys: tuple[tuple[str, ...], ...]) -> list[dict[str, list[str]]]:
        """For each pane, the nodes of each key."""
        found: list[dict[str, list[str]]] = [{} for _ in self.detailed.panes]
        for side, own in enumerate(keys[: len(found)]):
            whole = (key.partition("#")[0] if key.startswith("group:") else key for key in own)
            found[side] = {key: self._members[side][key] for key in whole if key in self._members[side]}
        return found

    @functools.cached_property
    def _members(self) -> list[dict[str, list[str]]]:
        return [_members(self.analysis, pane) for pane in self.detailed.panes]

    @property
    def first_node(self) -> str | None:
        """The first selected node of the last pane, or else the search's first hit."""
        hits = (key for key in self.request.found if key in self._members[-1])
        return next(itertools.chain((nodes[0] for nodes in self.selected[-1].values()), hits), None)

    def marked(self, view: View) -> View:
        hits = [(), self.request.found][-len(view.panes) :]
        mark = functools.partial(_marked, style="lost" if self.request.is_loss else "selected")
        diagrams = map(mark, (pane.diagram for pane in view.panes), self.selected, hits)
        search = (
            f"The search for {self.request.search} finds {plural(len(self.request.found), 'node')} in this function."
        )
        notes = [search] if self.request.search else []
        return _with_diagrams(dataclasses.replace(view, left_out=[*notes, *view.left_out]), diagrams)

    def cut(self, view: View, has_neighbours: bool) -> View:
        diagrams = [pane.diagram for pane in view.panes]
        keep = [_boxes(diagram, own.values()) for diagram, own in zip(diagrams, self.selected)]
        what = "the loss" if self.request.is_loss else "the selection"
        if self.request.extent is Extent.IN_VIEW:
            note = "Only what was in view is drawn"
            for chosen, diagram, own in zip(keep, diagrams, self.in_view):
                chosen |= _boxes(diagram, [*own.values(), diagram.marked_path])
        elif has_neighbours:
            note = f"Only {what} and its neighbours are drawn"
            keep = [*map(_surroundings, diagrams, keep)]
            if len(diagrams) > 1:
                keep = with_partners(diagrams, keep, (view.pairs, {b: a for a, b in view.pairs.items()}))
        else:
            note = f"Only {what} is drawn"
        cut = _with_diagrams(view, map(excerpts.excerpt, diagrams, keep))
        drawn, whole = cut.panes[-1].diagram.operators, diagrams[-1].operators
        if any(len(chosen) < len(diagram.nodes) for chosen, diagram in zip(keep, diagrams)):
            cut.left_out = [f"{note}: {drawn:,} of {plural(whole, 'operator')}.", *view.left_out]
            cut.caption = [view.caption[0], *self._changes_in(cut, view.diff)] if view.diff else view.caption
        if self.request.extent is Extent.SELECTION and not view.diff:
            self._title_by_group(cut)
        return cut

    def _changes_in(self, view: View, diff: ModuleDiff) -> list[Prose]:
        sides = [(pane.drawn.graph, pane.diagram.index_of()) if pane.drawn else None for pane in view.panes]

        def is_drawn(change: Change) -> bool:
            nodes = ((side, at) for site in change.sites for side, own in zip(sides, site) for at in own)
            return any(side and side[0].nodes[at].id in side[1] for side, at in nodes)

        causes = [change for change in diff.causes if change.drawn_in == view.function and is_drawn(change)]
        return [plain(change_line(change)) for change in with_renames_as_one(causes)[:CAPTION_CHANGES]]

    def _title_by_group(self, view: View) -> None:
        groups = drawn.graph.groups if (drawn := view.panes[-1].drawn) else []
        if group := next((group for group in groups if [group_id(group)] == [*self.selected[-1]]), None):
            count = sum(other.title == group.title and other.kind is group.kind for other in groups)
            which = "the only one" if count == 1 else f"one of {count:,}"
            view.caption = [plain(f"{which} in @{view.function}"), f"{view.heading}. " + view.caption[0]]
            view.heading = describe(group)


def _members(analysis: TraceAnalysis, pane: Pane) -> dict[str, list[str]]:
    """The nodes of every box that the pane can have, at any level."""
    members = {key: [key] for key in pane.diagram.index_of()}
    if pane.drawn:
        graph = pane.drawn.graph
        outline = analysis.outlines.of(graph, pane.drawn.version)
        for node in (node for node in pane.diagram.nodes if node.style != STUB):
            index = graph.position[NodeId(node.id)]
            groups = (pane.diagram.clusters[number].id for number in pane.diagram.enclosing(node.cluster))
            layer, block, section = outline.layer_of[index], outline.block_at(index), outline.section_at(index)
            for key in {*groups, layer_id(graph, layer), block.id, section.id}:
                members.setdefault(key, []).append(node.id)
    return members


def _with_diagrams(view: View, diagrams: Iterable[Diagram]) -> View:
    panes = [dataclasses.replace(pane, diagram=diagram) for pane, diagram in zip(view.panes, diagrams)]
    return dataclasses.replace(view, panes=panes)


def _boxes(diagram: Diagram, nodes: Iterable[list[str]]) -> set[int]:
    index = diagram.index_of()
    return {index[node] for own in nodes for node in own if node in index}


def _surroundings(diagram: Diagram, chosen: set[int]) -> set[int]:
    return excerpts.with_small_groups(diagram, chosen) | excerpts.surroundings(diagram, chosen)


def _marked(diagram: Diagram, selected: dict[str, list[str]], hits: tuple[str, ...], style: str) -> Diagram:
    """What has no box or frame of its own at this level is marked on the boxes that hold its nodes."""
    if not (selected or hits):
        return diagram
    index, nodes = diagram.index_of(), [*diagram.nodes]
    frames = {cluster.id: cluster.id.partition("#")[0] for cluster in diagram.drawn_clusters()}
    framed = {key for key, whole in frames.items() if {key, whole} & selected.keys()}
    others = selected.keys() - framed - {frames[key] for key in framed}
    boxes = {key for key in others if key in index and nodes[index[key]].id == key}
    boxes |= {nodes[number].id for number in _boxes(diagram, (selected[key] for key in others - boxes))}
    found = Counter(index[key] for key in hits if key in index)
    for number, count in found.items():
        if nodes[number].id.startswith(CLOSED):
            chips = [*nodes[number].chips, (f"{count:,} found", "count.found")]
            nodes[number] = dataclasses.replace(nodes[number], chips=chips)
    highlights = {nodes[number].id: "found" for number in found} | dict.fromkeys(framed | boxes, style)
    return dataclasses.replace(diagram, nodes=nodes, highlights=highlights)
