"""What an animation shows: each step that changes something, before and after; or each stop of a tour."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.timeline import is_within
from passlens.passes.trace import BadInput, Bookmark
from passlens.viz.diagram.view import Extent, ViewKind, ViewRequest
from passlens.viz.export.candidates import candidates
from passlens.viz.export.figure import Sheet, first_that_fits, sheet_of
from passlens.viz.export.step_figures import GRAPH_HEIGHT, MAX_PART, ROOM, WIDTH, StepDiff
from passlens.viz.page.states import picture_of
from passlens.viz.page.summary import changing_steps

HEIGHT = 860  # a stop that cannot be made to fit makes the animation taller
MAX_STOPS = 60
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


def _bookmark_sheets(analysis: TraceAnalysis, request: ViewRequest, theme: str, title: str) -> Iterator[Sheet]:
    """Tries ever fewer boxes at the bookmark's own level, and only then the higher levels."""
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
        sheet = first_that_fits(_bookmark_sheets(analysis, request, theme, title), HEIGHT)
        yield Stop(sheet, AFTER_MS + MS_PER_CHARACTER * min(len(stop.text), 120))


def of_steps(analysis: TraceAnalysis, request: ViewRequest, theme: str) -> Iterator[Stop]:
    """It ends on the whole of the result. With a step in the request, only that step and those inside it are played."""
    outer = analysis.find(request.step)[0] if request.step else None
    paths = [path for path in changing_steps(analysis) if outer is None or is_within(path, outer)]
    _require_few(len(paths), "steps")
    diffs = {
        path: StepDiff(analysis, replace(request, kind=ViewKind.DIFF, step=path))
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
