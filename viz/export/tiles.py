"""Arranges a figure so that it fits a comment, with nothing cut off.

A figure is rows of tiles. A tile is a caption above one or more columns, and a column shows one layout.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field

from msgspec.structs import replace

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import Prose, plain, plural
from passlens.viz.diagram import change_views
from passlens.viz.diagram.boundaries_view import site_views
from passlens.viz.diagram.diagram import Diagram
from passlens.viz.diagram.diff_view import CAPTION_CHANGES
from passlens.viz.diagram.levels import SMALL_DIFF, at_level
from passlens.viz.diagram.view import Level, View, ViewKind, ViewRequest
from passlens.viz.diagram.views import build_view, detailed_view
from passlens.viz.layout.alignment import lay_out_panes
from passlens.viz.layout.layout import Layout
from passlens.viz.layout.wrapping import wrapped
from passlens.viz.render.svg import Window
from passlens.viz.reports import captions
from passlens.viz.theme import text_width

WIDTH = 1280  # shown at 900 pixels, an operator's name is still 9 pixels high
MAX_WIDTH = 1600  # allowed in order to keep two panes side by side; anything wider is scaled down
COLUMN_HEIGHT = 1100  # above this, a graph is wrapped into columns
MAX_HEIGHT = 3600
CHANGES_HEIGHT = 1800
GUTTER, BLEED = 24, 10
MIN_TILE_WIDTH = 230  # of a tile with a caption
REASON_TILE_WIDTH = 500
MAX_REASONS = 6
MAX_BOXES = 240
MAX_TILES = 24


@dataclass
class Column:
    title: str
    layout: Layout
    window: Window
    is_excerpt: bool = False  # the layout goes on outside the window
    scale: float = 1

    @property
    def width(self) -> float:
        return max(self.window[2] * self.scale, min(text_width(self.title, 11), 330))

    @property
    def height(self) -> float:
        return self.window[3] * self.scale


@dataclass
class Tile:
    columns: list[Column]
    lines: list[Prose] = field(default_factory=list)
    least_width: float = MIN_TILE_WIDTH

    @property
    def width(self) -> float:
        columns = sum(column.width + GUTTER for column in self.columns) - GUTTER
        return max(columns, self.least_width if self.lines else 0)

    @property
    def height(self) -> float:
        return max(column.height for column in self.columns)


@dataclass
class Figure:
    view: View
    rows: list[list[Tile]]
    diagrams: list[Diagram]  # for the legend

    @property
    def scale(self) -> float:
        return min((column.scale for row in self.rows for tile in row for column in tile.columns), default=1)


def width_of(row: list[Tile]) -> float:
    return sum(tile.width + GUTTER for tile in row) - GUTTER


def _height(rows: list[list[Tile]]) -> float:
    return sum(max(tile.height + 20 * len(tile.lines) for tile in row) + 50 for row in rows)


def _rows(tiles: list[Tile], room: float) -> list[list[Tile]]:
    """Each tile goes into the first row that has room for it."""
    rows: list[list[Tile]] = []
    for tile in tiles:
        gutters = GUTTER * (len(tile.columns) - 1)
        scale = min(1, (MAX_WIDTH - gutters) / max(tile.width - gutters, 1), MAX_HEIGHT * 1.2 / max(tile.height, 1))
        for column in tile.columns:
            column.scale = scale
        if row := next((row for row in rows if width_of([*row, tile]) <= room), None):
            row.append(tile)
        else:
            rows.append([tile])
    return rows


def _packed(tiles: list[Tile]) -> list[list[Tile]]:
    """Packs the tiles into rows in their own order, or tallest first if that saves height."""
    orders = tiles, sorted(tiles, key=lambda tile: -tile.height)
    return min((_rows(order, WIDTH) for order in orders), key=lambda rows: _height(rows) // 200)


def _bounds(layout: Layout) -> Window:
    return -BLEED, -BLEED, (layout.width or 200) + 2 * BLEED, layout.height + 2 * BLEED


def _columns(view: View, layouts: list[Layout]) -> list[Column]:
    return [Column(pane.title, layout, _bounds(layout)) for pane, layout in zip(view.panes, layouts)]


def _of_columns(view: View, columns: list[Column]) -> Figure:
    return Figure(view, _rows([Tile([column]) for column in columns], MAX_WIDTH), [pane.diagram for pane in view.panes])


def _in_view(view: View, windows: list[Window]) -> Figure:
    """A figure of what the page has in view, without the empty space around each layout."""
    columns = _columns(view, lay_out_panes(view))
    for column, (x, y, width, height) in zip(columns, windows):
        left, top, across, down = column.window
        x0, y0, x1, y1 = max(x, left), max(y, top), min(x + width, left + across), min(y + height, top + down)
        column.is_excerpt = x1 - x0 < across - 2 * BLEED or y1 - y0 < down - 2 * BLEED
        column.window = (x0, y0, max(x1 - x0, 1), max(y1 - y0, 1)) if column.is_excerpt else column.window
    if any(column.is_excerpt for column in columns):
        view.left_out.append("Only the part that was in view is drawn.")
    if view.diff:  # side by side as on screen, however small that makes the panes
        return Figure(view, _rows([Tile(columns)], MAX_WIDTH), [pane.diagram for pane in view.panes])
    return _of_columns(view, columns)


def _in_columns(layouts: list[Layout]) -> list[Layout]:
    counts = range(2, min(math.ceil(layouts[0].height / COLUMN_HEIGHT), 6) + 1) if len(layouts) == 1 else ()
    options = (wrapped(layouts, count) for count in counts)
    fitting = itertools.takewhile(lambda option: option[0].width <= WIDTH, options)
    return [layouts, *fitting][-1]


def _fitted(analysis: TraceAnalysis, request: ViewRequest) -> Figure:
    """At the requested level; or else at the most detailed level at which the picture is short enough."""
    is_chosen = request.level or request.around or request.kind is ViewKind.EXPLAIN
    detailed = build_view(analysis, request) if is_chosen else detailed_view(analysis, request)
    for level in [None] if is_chosen else reversed(Level):
        view = at_level(analysis, detailed, replace(request, level=level)) if level else detailed
        if level in (None, Level.MODEL) or max(len(pane.diagram.nodes) for pane in view.panes) <= MAX_BOXES:
            columns = _columns(view, _in_columns(lay_out_panes(view)))
            if max(column.height for column in columns) <= MAX_HEIGHT:
                break
    return _of_columns(view, columns)


def _each_change_once(analysis: TraceAnalysis, request: ViewRequest) -> Figure | None:
    """A tile for each distinct change. None if the diff is short enough to draw whole, or changes no node."""
    view = detailed_view(analysis, request)
    sites = change_views.changes_by_site(view, request)
    if not sites or max(len(pane.diagram.nodes) for pane in view.panes) <= SMALL_DIFF:
        return None
    tiles: list[Tile] = []
    shown: list[View] = []
    for site in change_views.change_views(analysis, view, sites[:MAX_TILES], request.weights):
        tile = Tile(_columns(site, lay_out_panes(site)), site.caption)
        if tiles and _height(_packed([*tiles, tile])) > CHANGES_HEIGHT:
            break
        tiles, shown = [*tiles, tile], [*shown, site]
    diagrams = [pane.diagram for site in shown for pane in site.panes]
    others = change_views.undrawn_lines(view, sites[: len(shown)])
    view.caption = [view.caption[0], *("Not drawn: " + line for line in others[:CAPTION_CHANGES])]
    if len(others) > CAPTION_CHANGES:
        view.caption.append(plain(f"and {plural(len(others) - CAPTION_CHANGES, 'more change')}"))
    view.left_out = [
        "Each change is drawn once, at its first site; × says how many sites it has.",
        *(note for note in view.left_out if note is captions.PLACEHOLDER_NOTE),
    ]
    return Figure(view, _packed(tiles), diagrams)


def _each_boundary_once(analysis: TraceAnalysis, request: ViewRequest) -> Figure:
    view = build_view(analysis, request)
    shown = list(itertools.islice(site_views(analysis, request, view.path), MAX_REASONS))
    diagrams = [site.panes[0].diagram for site in shown]
    tiles = [Tile(_columns(site, lay_out_panes(site)), site.caption, REASON_TILE_WIDTH) for site in shown]
    while len(tiles) > 2 and _height(_rows(tiles, WIDTH)) > CHANGES_HEIGHT:
        del tiles[-1], diagrams[-1]
    rest = len(analysis.pass_reports.of(view.path).listed_in(request.function)) - len(tiles)
    if shown and not request.boundary:
        more = f" Not drawn: {plural(rest, 'other kind')}." if rest else ""
        view.left_out.append(f"Each kind is drawn once, the most bytes first; × says how many places it has.{more}")
    return Figure(view, _rows(tiles, WIDTH), diagrams)


def arranged(analysis: TraceAnalysis, request: ViewRequest, windows: list[Window] | None = None) -> Figure:
    """The figure for a request. With `windows`, it holds what each pane of the page has in view."""
    if request.kind is ViewKind.BOUNDARIES:
        return _each_boundary_once(analysis, request)
    if windows:
        return _in_view(build_view(analysis, request), windows)
    is_of_changes = request.kind is ViewKind.DIFF and not request.whole and not request.around
    return (_each_change_once(analysis, request) if is_of_changes else None) or _fitted(analysis, request)
