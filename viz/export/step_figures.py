"""A step before and after, for an animation: the whole model, beside the operators around one change."""

from __future__ import annotations

import dataclasses
from collections import Counter

from msgspec.structs import replace

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.change import Change, GroupEvent, Regrouping
from passlens.passes.graph.graph import GroupKind
from passlens.passes.trace import CALLS
from passlens.viz.diagram.change_views import with_functions_closed
from passlens.viz.diagram.levels import at_level
from passlens.viz.diagram.selection import Selection
from passlens.viz.diagram.view import Extent, Level, Pane, View, ViewRequest
from passlens.viz.diagram.views import detailed_view
from passlens.viz.export.candidates import Figure
from passlens.viz.export.figure import MARGIN
from passlens.viz.export.tiles import GUTTER, Tile, narrowed, of_one_pane, width_of

WIDTH, GRAPH_HEIGHT = 1040, 660
ROOM = WIDTH - 2 * MARGIN
MODEL_WIDTH = 370
PART_WIDTH = ROOM - MODEL_WIDTH - GUTTER
MAX_WHOLE, MAX_PART, MOST_OF_A_SITE = 24, 14, 3  # nodes
_MERGE = {Regrouping(GroupKind.REGION, event) for event in (GroupEvent.DISSOLVED, GroupEvent.FORMED)}


class StepDiff:
    """One step's diff. Its nodes go by their stable ids, so that both sides are one graph."""

    def __init__(self, analysis: TraceAnalysis, request: ViewRequest) -> None:
        self.analysis, self.request = analysis, request
        self.view = detailed_view(analysis, request)
        self.ids: list[dict[str, str]] = []  # for each side: a node's own id, by its stable id
        self.links: dict[str, list[str]] = {}
        self.stable = [*map(self._stable_ids, self.view.panes)]
        for pane, stable in zip(self.view.panes, self.stable):
            self.ids.append({stable[node.id]: node.id for node in pane.diagram.nodes})
            for node in pane.diagram.nodes:
                inputs = [stable[pane.diagram.nodes[source].id] for source in node.inputs]
                self.links.setdefault(stable[node.id], []).extend(inputs)
                for source in inputs:
                    self.links[source].append(stable[node.id])
        causes = self.view.diff.causes if self.view.diff else []
        causes = [change for change in causes if change.drawn_in == self.view.function]
        by_change = [*map(self._sites, causes)]
        self.is_merge = {change.regrouping for change in causes} == _MERGE
        self.sites = max(by_change, key=len, default=[])  # of the most frequent change
        self.changed = {key for sites in by_change for site in sites for key in site}

    def _stable_ids(self, pane: Pane) -> dict[str, str]:
        if not pane.drawn:
            return {}
        graph, version, _ = pane.drawn
        return dict(zip((node.id for node in graph.nodes), self.analysis.correspondence.stable_ids(graph, version)))

    def _sites(self, change: Change) -> list[list[str]]:
        """The calls of each site that has any."""
        sides = [(pane.drawn.graph.nodes if pane.drawn else [], ids) for pane, ids in zip(self.view.panes, self.stable)]
        sites = (
            [ids[nodes[at].id] for (nodes, ids), own in zip(sides, site) for at in own if nodes[at].kind in CALLS]
            for site in change.sites
        )
        return [[*dict.fromkeys(site)] for site in sites if site]

    def figures(self, place: list[str], later: Counter[str]) -> tuple[list[str], list[Figure]]:
        """The nodes that are drawn, and the two sides. It stays at `place` if the most frequent change is there too.

        Otherwise it goes to the site of that change which the `later` steps change most.
        """
        view = dataclasses.replace(self.view, caption=self.view.caption[:1])
        if max(len(pane.diagram.nodes) for pane in view.panes) <= MAX_WHOLE:
            sides = [of_one_pane(pane, ROOM, GRAPH_HEIGHT) for pane in view.panes]
            if all(len(rows) == 1 and _fits(rows[0], ROOM, GRAPH_HEIGHT) for rows in sides):
                return place, [Figure(view, rows) for rows in sides]
        model = at_level(self.analysis, view, replace(self.request, level=Level.MODEL, opens_marks=False))
        height = max(GRAPH_HEIGHT, *(narrowed(pane, MODEL_WIDTH).height for pane in model.panes))
        kept = [key for key in place if key in self.links]
        whole_there = (site for site in self.sites if len({*site}.intersection(kept)) >= min(len(site), MOST_OF_A_SITE))
        best = max(self.sites, key=lambda site: sum(map(later.__getitem__, site)) / len(site), default=None)
        site = next(whole_there, best) or kept or [*self.links][:1]
        anchor = next((key for key in kept if key in site), site[0])
        nodes, part = self._around(anchor, site, height)
        words = dataclasses.replace(part, caption=part.caption[:3], left_out=view.left_out)
        return nodes, [Figure(words, [self._row(*side, nodes)]) for side in zip(model.panes, part.panes, self.ids)]

    def _row(self, model: Pane, part: Pane, ids: dict[str, str], nodes: list[str]) -> list[Tile]:
        index = model.diagram.index_of()
        boxes = [model.diagram.nodes[index[ids[key]]] for key in nodes if key in ids]
        marked = dataclasses.replace(model.diagram, highlights={box.id: "enlarged" for box in boxes if box.bar})
        whole = narrowed(Pane("the whole function", marked, model.drawn), MODEL_WIDTH)
        operators = dataclasses.replace(narrowed(part, PART_WIDTH), pane=1)
        return [Tile([whole], least_width=MODEL_WIDTH), Tile([operators], least_width=PART_WIDTH)]

    def _around(self, anchor: str, site: list[str], height: float) -> tuple[list[str], View]:
        """As many of the nearest nodes as fit on both sides. Those of the site come first, then other changed ones."""
        near: list[str] = []
        waiting, own = [anchor], {*site}
        while waiting and len(near) < MAX_PART:
            near.append(waiting.pop(0))
            waiting += dict.fromkeys(key for key in self.links[near[-1]] if key not in (*near, *waiting))
            waiting.sort(key=lambda key: (key not in own, key not in self.changed))
        view = _with_composites_closed(self.view) if self.is_merge else self.view  # so that several regions fit
        for count in range(len(near), 0, -1):
            in_view = tuple(tuple(ids[key] for key in near[:count] if key in ids) for ids in self.ids)
            request = replace(self.request, extent=Extent.IN_VIEW, in_view=in_view)
            part = Selection(self.analysis, self.view, request).cut(view, has_neighbours=False)
            if all(_fits([Tile([narrowed(pane, PART_WIDTH)])], PART_WIDTH, height) for pane in part.panes):
                break
        return near[:count], part


def _with_composites_closed(view: View) -> View:
    panes = [
        dataclasses.replace(pane, diagram=with_functions_closed(pane.diagram, graph, {*graph.position}, None))
        for pane in view.panes
        if pane.drawn
        for graph in [pane.drawn.graph]
    ]
    return dataclasses.replace(view, panes=panes)


def _fits(row: list[Tile], room: float, height: float) -> bool:
    return width_of(row) <= room and max(tile.height for tile in row) <= height
