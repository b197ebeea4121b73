"""The figures that would answer a request, from the one that shows most to the one that shows least."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import entry_names
from passlens.passes.trace import NodeId, plain, plural
from passlens.viz.diagram import change_views, excerpts
from passlens.viz.diagram.boundaries_view import site_views
from passlens.viz.diagram.diagram import Diagram
from passlens.viz.diagram.diff_view import CAPTION_CHANGES
from passlens.viz.diagram.levels import OPERATORS, SMALL_DIFF, at_level, ids_that_open
from passlens.viz.diagram.selection import Selection
from passlens.viz.diagram.view import Extent, Level, MarkKind, View, ViewKind, ViewRequest
from passlens.viz.diagram.views import detailed_view
from passlens.viz.export.tiles import Tile, in_rows, of_one_pane, packed, side_by_side
from passlens.viz.layout.boxes import node_boxes
from passlens.viz.reports import captions, changes, offload

CHANGE_TILE_WIDTH, REASON_TILE_WIDTH = 230, 500  # at least, for their captions
MAX_REASONS = 6
MAX_TILES = 24
MAX_FILL = 0.65  # of the paper, that the boxes of a layout can take with the space around them
SPACE_BESIDE, SPACE_BELOW = 50, 24  # a box, in a layout
MAX_AT_FAULT = 4  # boxes, of a pattern or a site that is too large to draw


@dataclass
class Figure:
    view: View  # for the words
    rows: list[list[Tile]]
    title: str = ""  # above what the view itself says


def candidates(analysis: TraceAnalysis, request: ViewRequest, room: float, height: float) -> Iterator[Figure]:
    """`room` and `height` only save work and guide the layout: whoever takes a figure must see that it fits."""
    view = detailed_view(analysis, request)
    if request.kind is ViewKind.BOUNDARIES:
        yield from _each_boundary_once(analysis, view, request, room)
        return
    if view.diff and request.extent in (None, Extent.CHANGES):
        yield from _each_change_once(analysis, view, request, room)
    if request.kind is ViewKind.GRAPH and request.extent in (None, Extent.WHOLE):
        view = _as_summary(analysis, view)
    selection = Selection(analysis, view, request)
    for shown in _explanations(selection.marked(view)) if view.chosen else _levels(analysis, view, request, selection):
        if shown.level is Level.MODEL or _may_fit(shown, MAX_FILL * room * height):
            if len(shown.panes) == 1:
                yield Figure(shown, of_one_pane(shown.panes[0], room, height))
            else:
                yield Figure(shown, [[tile] for tile in side_by_side(shown, room)])


def _may_fit(view: View, area: float) -> bool:
    diagrams = [pane.diagram for pane in view.panes]
    if sum(len(diagram.nodes) for diagram in diagrams) * SPACE_BESIDE * SPACE_BELOW > area:
        return False  # without measuring the text of a huge graph
    return sum((box.w + SPACE_BESIDE) * (box.h + SPACE_BELOW) for own in diagrams for box in node_boxes(own)) <= area


def _as_summary(analysis: TraceAnalysis, view: View) -> View:
    """A whole graph is about where its operators are. Its diff has the changes."""
    (pane,), offloaded = view.panes, offload.offloaded_at(analysis, view.path)
    pane = dataclasses.replace(pane, marks=[mark for mark in pane.marks if mark.kind is not MarkKind.CHANGE])
    caption = [*view.caption[:2], *map(plain, filter(None, [offloaded])), *view.caption[2:]]
    if view.function not in entry_names(analysis.trace, view.step.shown):
        caption = [plain(plural(pane.diagram.operators, "operator")), f"{view.heading}. " + caption[0], *caption[1:]]
        view = dataclasses.replace(view, heading=f"@{view.function}")
    return dataclasses.replace(view, panes=[pane], caption=caption)


def _levels(analysis: TraceAnalysis, detailed: View, request: ViewRequest, selection: Selection) -> Iterator[View]:
    for view in map(selection.marked, _from_level_upwards(analysis, detailed, request, selection)):
        if request.level not in (None, view.level):
            note = f"Drawn at the {view.level} level, because the {request.level} level does not fit."
            view = dataclasses.replace(view, left_out=[note, *view.left_out])
        if request.extent is Extent.SELECTION:
            yield selection.cut(view, has_neighbours=True)
        is_part = request.extent in (Extent.SELECTION, Extent.IN_VIEW)
        yield selection.cut(view, has_neighbours=False) if is_part else view


def _from_level_upwards(
    analysis: TraceAnalysis, detailed: View, request: ViewRequest, selection: Selection
) -> Iterator[View]:
    """The view at the requested level, and at each above it. At the model level, what is open closes step by step."""
    if request.level in (None, Level.OPERATOR):
        yield detailed
    if request.level is not Level.MODEL:
        # Layers would hide the node that differs, and the regions that change. One open block shows them.
        if request.level is Level.BLOCK or not (detailed.diff or detailed.focus):
            yield at_level(analysis, detailed, replace(request, level=Level.BLOCK))
        request = replace(request, level=Level.MODEL, open=_worth_opening(analysis, detailed, selection))
    yield (view := at_level(analysis, detailed, request))
    opened = {*request.open, *view.opened}
    last = [key for key in (*request.open, *view.opened) if key.startswith(OPERATORS)][-1:]  # the first change's
    for fewer in ({*last} or opened, {key.removeprefix(OPERATORS) for key in last or opened}, set[str]()):
        if fewer != opened:
            opened = fewer
            yield at_level(analysis, detailed, replace(request, open=tuple(fewer), opens_marks=False))


def _worth_opening(analysis: TraceAnalysis, view: View, selection: Selection) -> tuple[str, ...]:
    """The block of the selection, or else of the chosen boundary, or else of the first miss or finding."""
    pane = view.panes[-1]
    marks = (mark.node for mark in pane.marks if mark.kind in (MarkKind.ERROR, MarkKind.MISS, MarkKind.FINDING))
    node = selection.first_node or next(itertools.chain(pane.diagram.marked_path, marks), None)
    if not (pane.drawn and node):
        return ()
    outline = analysis.outlines.of(pane.drawn.graph, pane.drawn.version)
    return tuple(ids_that_open(outline, outline.block_at(pane.drawn.graph.position[NodeId(node)])))


def _explanations(view: View) -> Iterator[View]:
    """The pattern and the site whole; and then only what is at fault in one of them, or in both."""
    choices = [(pane, dataclasses.replace(pane, diagram=_at_fault(pane.diagram))) for pane in view.panes]
    largest_first = sorted(range(len(choices)), key=lambda side: -len(view.panes[side].diagram.nodes))
    yield view
    for count in range(1, len(choices) + 1):
        panes = [both[side in largest_first[:count]] for side, both in enumerate(choices)]
        yield dataclasses.replace(
            view, panes=panes, left_out=["Only the part at fault is drawn.", *_placeholder_note(view)]
        )


def _placeholder_note(view: View) -> list[str]:
    """The one footnote that stays true when only a part of the view is drawn."""
    return [note for note in view.left_out if note is captions.PLACEHOLDER_NOTE]


def _at_fault(diagram: Diagram) -> Diagram:
    """The failing nodes with their neighbours. In a match nothing fails, and the root takes their place."""
    failed, held = ([at for at, node in enumerate(diagram.nodes) if node.style == own] for own in ("failed", "held"))
    chosen = failed[:MAX_AT_FAULT] or held[-1:] or [len(diagram.nodes) - 1]
    return excerpts.excerpt(diagram, excerpts.surroundings(diagram, set(chosen)))


def _tiles(site: View, room: float, least_width: float) -> list[Tile]:
    first, *others = side_by_side(site, room)
    return [Tile(first.columns, site.caption, least_width), *others]


def _each_change_once(analysis: TraceAnalysis, view: View, request: ViewRequest, room: float) -> Iterator[Figure]:
    """A tile for each distinct change. There is no such figure of a short diff, or of one that changes no node."""
    causes = changes.with_renames_as_one(view.diff.causes if view.diff else [])
    sites = change_views.changes_by_site(causes, request)
    if max(len(pane.diagram.nodes) for pane in view.panes) <= SMALL_DIFF:
        return
    views = change_views.change_views(analysis, view, sites[:MAX_TILES], request.weights)
    tiles = [_tiles(site, room, CHANGE_TILE_WIDTH) for site in views]
    left_out = ["Each change is drawn once, at its first site; × says how many sites it has.", *_placeholder_note(view)]
    for count in range(len(tiles), 0, -1):
        others = change_views.undrawn_lines(causes, sites[:count])
        caption = [view.caption[0], *("Not drawn: " + line for line in others[:CAPTION_CHANGES])]
        if len(others) > CAPTION_CHANGES:
            caption.append(plain(f"and {plural(len(others) - CAPTION_CHANGES, 'more kind')} of change"))
        whole = [own[0] for own in tiles[:count] if len(own) == 1]
        stacked = [[tile] for own in tiles[:count] if len(own) > 1 for tile in own]
        yield Figure(dataclasses.replace(view, caption=caption, left_out=left_out), [*packed(whole, room), *stacked])


def _each_boundary_once(analysis: TraceAnalysis, view: View, request: ViewRequest, room: float) -> Iterator[Figure]:
    sites = itertools.islice(site_views(analysis, request, view.path), MAX_REASONS)
    tiles = [tile for site in sites for tile in _tiles(site, room, REASON_TILE_WIDTH)]
    kinds = len(analysis.pass_reports.of(view.path).listed_in(request.function))
    for count in range(len(tiles), min(len(tiles), 1) - 1, -1):
        more = f" Not drawn: {plural(kinds - count, 'other kind')}." if kinds > count else ""
        note = f"Each kind is drawn once, the most bytes first; × says how many places it has.{more}"
        left_out = [*view.left_out, note] if count and not request.boundary else view.left_out
        yield Figure(dataclasses.replace(view, left_out=left_out), in_rows(tiles[:count], room))
