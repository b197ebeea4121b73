"""What an animation shows: each step that changes something, before and after; or each stop of a tour."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.change import Change
from passlens.passes.trace import CALLS, BadInput, Bookmark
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
MAX_WHOLE, MAX_PART, MOST_OF_A_SITE = 24, 14, 3  # nodes
BEFORE_MS, AFTER_MS, MS_PER_CHARACTER = 1300, 2200, 45


class Stop(NamedTuple):
    sheet: Sheet
    milliseconds: int


def _require_few(count: int, noun: str) -> None:
    if count > MAX_STOPS:
        raise BadInput(f"an animation plays at most {MAX_STOPS} {noun}, and there are {count}. Choose one with --step.")


def _sheets(analysis: TraceAnalysis, request: ViewRequest, theme: str, title: str = "") -> Iterator[Sheet]:
    for figure in candidates(analysis, request, ROOM, GRAPH_HEIGHT):
        yield sheet_of(analysis, dataclasses.replace(figure, title=title), theme, WIDTH)


def _closer(analysis: TraceAnalysis, request: ViewRequest, theme: str, title: str) -> Iterator[Sheet]:
    """A bookmark was made at its level for a reason. So fewer boxes are drawn, before a higher level is."""
    for reach in range(MAX_PART, 0, -1) if request.extent is Extent.IN_VIEW else ():
        middles = (
            next((at for at, key in enumerate(boxes) if key in selected), len(boxes) // 2)
            for boxes, selected in zip(request.in_view, request.selected)
        )
        in_view = tuple(own[max(at - reach, 0) : at + reach + 1] for own, at in zip(request.in_view, middles))
        first = next(_sheets(analysis, replace(request, in_view=in_view), theme, title))
        if first.figure.view.level is request.level:
            yield first
    yield from _sheets(analysis, request, theme, title)


def of_tour(analysis: TraceAnalysis, tour: list[Bookmark], theme: str) -> Iterator[Stop]:
    _require_few(len(tour), "stops")
    for number, stop in enumerate(tour, 1):
        title, request = f"{number}/{len(tour)}  {stop.text}", picture_of(analysis, stop.state)
        sheet = first_that_fits(_closer(analysis, request, theme, title), HEIGHT)
        yield Stop(sheet, AFTER_MS + MS_PER_CHARACTER * min(len(stop.text), 120))


def of_steps(analysis: TraceAnalysis, request: ViewRequest, theme: str) -> Iterator[Stop]:
    """It ends on the whole of the result. With a step in the request, only that step and those inside it are played."""
    within = f"{analysis.find(request.step)[0]}." if request.step else ""
    paths = [path for path in changing_steps(analysis) if f"{path}.".startswith(within)]
    _require_few(len(paths), "steps")
    diffs = {
        path: _StepDiff(analysis, replace(request, kind=ViewKind.DIFF, step=path))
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
            yield Stop(_whole(analysis, request, path, theme), AFTER_MS)
    if not paths or paths[-1] in diffs:
        yield Stop(_whole(analysis, request, paths[-1] if paths else request.step, theme), 2 * AFTER_MS)


def _whole(analysis: TraceAnalysis, request: ViewRequest, path: str | None, theme: str) -> Sheet:
    graph = ViewRequest(step=path, function=request.function, weights=request.weights, misses=request.misses)
    return first_that_fits(_sheets(analysis, graph, theme), HEIGHT)


class _StepDiff:
    """One step's diff. Its nodes go by their stable ids, so that both sides are one graph."""

    def __init__(self, analysis: TraceAnalysis, request: ViewRequest) -> None:
        self.analysis, self.request = analysis, request
        self.view = detailed_view(analysis, request)
        self.ids: list[dict[str, str]] = []  # for each side: a node's own id, by its stable id
        self.links: dict[str, list[str]] = {}
        for pane in self.view.panes:
            stable = self._stable_ids(pane)
            self.ids.append({stable[node.id]: node.id for node in pane.diagram.nodes})
            for node in pane.diagram.nodes:
                inputs = [stable[pane.diagram.nodes[source].id] for source in node.inputs]
                self.links.setdefault(stable[node.id], []).extend(inputs)
                for source in inputs:
                    self.links[source].append(stable[node.id])
        causes = self.view.diff.causes if self.view.diff else []
        by_change = [self._sites(change) for change in causes if change.drawn_in == self.view.function]
        self.sites = max(by_change, key=len, default=[])  # of the most frequent change
        self.changed = {key for sites in by_change for site in sites for key in site}

    def _stable_ids(self, pane: Pane) -> dict[str, str]:
        if not pane.drawn:
            return {}
        graph, version, _ = pane.drawn
        return dict(zip((node.id for node in graph.nodes), self.analysis.correspondence.stable_ids(graph, version)))

    def _sites(self, change: Change) -> list[list[str]]:
        """The calls of each site that has any."""
        sides = [
            (pane.drawn.graph.nodes, self._stable_ids(pane)) if pane.drawn else ([], {}) for pane in self.view.panes
        ]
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
        nodes, part = self._around(
            min(site, key=lambda key: kept.index(key) if key in kept else len(kept)), site, height
        )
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
        for count in range(len(near), 0, -1):
            in_view = tuple(tuple(ids[key] for key in near[:count] if key in ids) for ids in self.ids)
            request = replace(self.request, extent=Extent.IN_VIEW, in_view=in_view)
            part = Selection(self.analysis, self.view, request).cut(self.view, has_neighbours=False)
            if all(_fits([Tile([narrowed(pane, PART_WIDTH)])], PART_WIDTH, height) for pane in part.panes):
                break
        return near[:count], part


def _fits(row: list[Tile], room: float, height: float) -> bool:
    return width_of(row) <= room and max(tile.height for tile in row) <= height
