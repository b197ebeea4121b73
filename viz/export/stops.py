"""What an animation shows: each step that changes something, before and after; or each stop of a tour."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import BadInput, Bookmark, NodeId
from passlens.viz.diagram.levels import at_level
from passlens.viz.diagram.selection import Selection
from passlens.viz.diagram.view import Extent, Level, Pane, View, ViewKind, ViewRequest
from passlens.viz.diagram.views import detailed_view
from passlens.viz.export.candidates import Figure, candidates
from passlens.viz.export.figure import MARGIN, Sheet, first_that_fits, sheet_of
from passlens.viz.export.tiles import GUTTER, Tile, narrowed, of_one_pane, width_of
from passlens.viz.page.states import picture_of
from passlens.viz.page.summary import changing_steps

WIDTH, HEIGHT = 1040, 860  # a stop that cannot be made to fit makes the animation larger
ROOM, GRAPH_HEIGHT = WIDTH - 2 * MARGIN, 660
MODEL_WIDTH = 370  # of the whole model, to the left of the operators
PART_WIDTH = ROOM - MODEL_WIDTH - GUTTER
MAX_STOPS = 60
MAX_WHOLE, MAX_PART = 24, 14  # nodes
BEFORE_MS, AFTER_MS, MS_PER_CHARACTER = 1300, 2200, 45
_UNMARKED = ("node", "plumbing", "parameter", "constant", "opaque", "consequence")


class Stop(NamedTuple):
    sheet: Sheet
    milliseconds: int


def _require_few(count: int, noun: str) -> None:
    if count > MAX_STOPS:
        raise BadInput(f"an animation plays at most {MAX_STOPS} {noun}, and there are {count}. Choose one with --step.")


def _fitted(analysis: TraceAnalysis, request: ViewRequest, theme: str, title: str = "") -> Sheet:
    figures = (dataclasses.replace(own, title=title) for own in candidates(analysis, request, ROOM, GRAPH_HEIGHT))
    return first_that_fits((sheet_of(analysis, figure, theme, WIDTH) for figure in figures), HEIGHT)


def of_tour(analysis: TraceAnalysis, tour: list[Bookmark], theme: str) -> Iterator[Stop]:
    _require_few(len(tour), "stops")
    for number, stop in enumerate(tour, 1):
        sheet = _fitted(analysis, picture_of(analysis, stop.state), theme, f"{number}/{len(tour)}  {stop.text}")
        yield Stop(sheet, AFTER_MS + MS_PER_CHARACTER * min(len(stop.text), 120))


def of_steps(analysis: TraceAnalysis, request: ViewRequest, theme: str) -> Iterator[Stop]:
    """It ends on the whole of the result. With a step in the request, only that step and those inside it are played."""
    within = f"{analysis.find(request.step)[0]}." if request.step else ""
    paths = [path for path in changing_steps(analysis) if f"{path}.".startswith(within)]
    _require_few(len(paths), "steps")
    diffs = {
        path: _Change(analysis, replace(request, kind=ViewKind.DIFF, step=path))
        for path in paths
        if analysis.steps[path].before and analysis.steps[path].after
    }
    later, place = Counter(node for diff in diffs.values() for node in diff.changed), list[str]()
    for path in paths:
        if diff := diffs.get(path):
            place, figures = diff.figures(place, later)
            later.subtract(diff.changed)
            for figure, milliseconds in zip(figures, (BEFORE_MS, AFTER_MS)):
                yield Stop(first_that_fits([sheet_of(analysis, figure, theme, WIDTH)], HEIGHT), milliseconds)
        else:
            yield Stop(_fitted(analysis, _whole(request, path), theme), AFTER_MS)
    if not paths or paths[-1] in diffs:
        yield Stop(_fitted(analysis, _whole(request, paths[-1] if paths else request.step), theme), 2 * AFTER_MS)


def _whole(request: ViewRequest, path: str | None) -> ViewRequest:
    return ViewRequest(step=path, function=request.function, weights=request.weights, misses=request.misses)


class _Change:
    """One step's diff. Its nodes go by their stable ids, so that both sides are one graph."""

    def __init__(self, analysis: TraceAnalysis, request: ViewRequest) -> None:
        self.analysis, self.request = analysis, request
        self.view = detailed_view(analysis, request)
        self.ids: list[dict[str, str]] = []  # for each side: a node's own id, by its stable id
        self.links: dict[str, list[str]] = {}
        self.changed: list[str] = []
        for pane in self.view.panes:
            stable = self._stable_ids(pane)
            self.ids.append({key: node.id for key, node in zip(stable, pane.diagram.nodes)})
            for key, node in zip(stable, pane.diagram.nodes):
                self.links.setdefault(key, []).extend(stable[source] for source in node.inputs)
                for source in node.inputs:
                    self.links[stable[source]].append(key)
                frames = (pane.diagram.clusters[number] for number in pane.diagram.enclosing(node.cluster))
                if node.style not in _UNMARKED or any(frame.badge for frame in frames):
                    self.changed.append(key)
        self.changed = [*dict.fromkeys(self.changed)]

    def _stable_ids(self, pane: Pane) -> list[str]:
        if not pane.drawn:
            return []
        stable = self.analysis.correspondence.stable_ids(pane.drawn.graph, pane.drawn.version)
        return [stable[pane.drawn.graph.position[NodeId(node.id)]] for node in pane.diagram.nodes]

    def figures(self, place: list[str], later: Counter[str]) -> tuple[list[str], list[Figure]]:
        """The nodes that are drawn, and the two sides. It stays at `place` if something changes there."""
        view = dataclasses.replace(self.view, caption=self.view.caption[:1])
        if max(len(pane.diagram.nodes) for pane in view.panes) <= MAX_WHOLE:
            sides = [of_one_pane(pane, ROOM, GRAPH_HEIGHT) for pane in view.panes]
            if all(len(rows) == 1 and _fits(rows[0], ROOM, GRAPH_HEIGHT) for rows in sides):
                return place, [Figure(view, rows) for rows in sides]
        model = at_level(self.analysis, view, replace(self.request, level=Level.MODEL, opens_marks=False))
        height = max(GRAPH_HEIGHT, *(narrowed(pane, MODEL_WIDTH).height for pane in model.panes))
        anchor = next((key for key in place if key in self.links), None)
        nodes, part = self._around(anchor, height) if anchor else ([], view)
        if not nodes or (self.changed and not {*self.changed}.intersection(nodes)):
            nodes, part = self._around(max(self.changed or self.links, key=later.__getitem__), height)
        words = dataclasses.replace(part, caption=part.caption[:3], left_out=view.left_out)
        return nodes, [Figure(words, [self._row(*side, nodes)]) for side in zip(model.panes, part.panes, self.ids)]

    def _row(self, model: Pane, part: Pane, ids: dict[str, str], nodes: list[str]) -> list[Tile]:
        index = model.diagram.index_of()
        boxes = [model.diagram.nodes[index[ids[key]]] for key in nodes if key in ids]
        marked = dataclasses.replace(model.diagram, highlights={box.id: "enlarged" for box in boxes if box.bar})
        whole = narrowed(Pane("the whole function", marked, model.drawn), MODEL_WIDTH)
        operators = dataclasses.replace(narrowed(part, PART_WIDTH), pane=1)
        return [Tile([whole], least_width=MODEL_WIDTH), Tile([operators], least_width=PART_WIDTH)]

    def _around(self, anchor: str, height: float) -> tuple[list[str], View]:
        """As many of the nearest nodes as fit on both sides. Changed nodes count as nearer."""
        near, changed = [anchor], {*self.changed}
        for key in near:  # it grows
            if len(near) < MAX_PART:
                near += sorted(
                    dict.fromkeys(own for own in self.links[key] if own not in near), key=lambda own: own not in changed
                )
        for count in range(min(len(near), MAX_PART), 0, -1):
            in_view = tuple(tuple(ids[key] for key in near[:count] if key in ids) for ids in self.ids)
            request = replace(self.request, extent=Extent.IN_VIEW, in_view=in_view)
            part = Selection(self.analysis, self.view, request).cut(self.view, has_neighbours=False)
            if all(_fits([Tile([narrowed(pane, PART_WIDTH)])], PART_WIDTH, height) for pane in part.panes):
                break
        return near[:count], part


def _fits(row: list[Tile], room: float, height: float) -> bool:
    return width_of(row) <= room and max(tile.height for tile in row) <= height
