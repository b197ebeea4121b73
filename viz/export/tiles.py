"""Fits views into the width of a picture. Nothing is scaled: rows get fewer boxes, and a long graph gets columns.

A tile is a caption above one or more columns, and a column shows one layout.
"""

from __future__ import annotations

import bisect
import math
from dataclasses import dataclass, field

from passlens.passes.trace import Prose
from passlens.viz.diagram.diagram import STUB, Diagram
from passlens.viz.diagram.excerpts import connected_parts, excerpt
from passlens.viz.diagram.view import DrawnGraph, Pane, View
from passlens.viz.layout.alignment import lay_out_panes
from passlens.viz.layout.layout import Layout, lay_out
from passlens.viz.theme import TEXT, text_width

GUTTER = 24
BLEED = 10  # around a layout, for badges and highlights
MAX_TITLE_WIDTH = 330
COLUMN_HEIGHT = 900  # aimed at; a graph is cut into columns only if it is 1.5 times as tall
MIN_COLUMN_WIDTH = 220
REACH = 220  # how far a cut may move from an even split
ROW_SHARES = (math.inf, 0.9, 0.6, 0)  # of the room, to which the rows of boxes are limited in turn


@dataclass
class Column:
    title: str
    diagram: Diagram
    layout: Layout
    drawn: DrawnGraph | None = None
    pane: int = 0  # in an animation, a box glides only within its pane; a diff's right side has the same as a graph

    @property
    def width(self) -> float:
        return max(self.layout.width + 2 * BLEED, min(text_width(self.title, TEXT), MAX_TITLE_WIDTH))

    @property
    def height(self) -> float:
        return self.layout.height + 2 * BLEED


@dataclass
class Tile:
    columns: list[Column]
    lines: list[Prose] = field(default_factory=list)
    least_width: float = 0

    @property
    def width(self) -> float:
        columns = sum(column.width + GUTTER for column in self.columns) - GUTTER
        return max(columns, self.least_width)

    @property
    def height(self) -> float:
        return max(column.height for column in self.columns)


def width_of(row: list[Tile]) -> float:
    return sum(tile.width + GUTTER for tile in row) - GUTTER


def in_rows(tiles: list[Tile], room: float) -> list[list[Tile]]:
    """Each tile goes into the first row that has room for it."""
    rows: list[list[Tile]] = []
    for tile in tiles:
        if row := next((row for row in rows if width_of([*row, tile]) <= room), None):
            row.append(tile)
        else:
            rows.append([tile])
    return rows


def packed(tiles: list[Tile], room: float) -> list[list[Tile]]:
    """In their own order, or tallest first if that saves height."""

    def height(rows: list[list[Tile]]) -> float:
        return sum(max(tile.height + 20 * len(tile.lines) for tile in row) + 50 for row in rows) // 200

    return min((in_rows(order, room) for order in (tiles, sorted(tiles, key=lambda tile: -tile.height))), key=height)


def side_by_side(view: View, room: float) -> list[Tile]:
    """One tile with all the panes; or if they are too wide for that, a tile for each. These may still be too wide."""
    for share in ROW_SHARES[: None if len(view.panes) == 1 else -1]:
        layouts = lay_out_panes(view, share * room / len(view.panes))
        sides = zip(view.panes, layouts, reversed(range(len(layouts))))
        tile = Tile([Column(pane.title, pane.diagram, layout, pane.drawn, side) for pane, layout, side in sides])
        if tile.width <= room:
            return [tile]
    return [Tile([narrowed(pane, room)]) for pane in view.panes]


def narrowed(pane: Pane, room: float) -> Column:
    for share in ROW_SHARES:
        column = Column(pane.title, pane.diagram, lay_out(pane.diagram, share * room), pane.drawn)
        if column.width <= room:
            break
    return column


def of_one_pane(pane: Pane, room: float, height: float) -> list[list[Tile]]:
    """Parts that do not hang together, and are too wide together, each get a tile."""
    if lay_out(pane.diagram).width + 2 * BLEED > room and len(parts := connected_parts(pane.diagram)) > 1:
        return in_rows([Tile([narrowed(part, room)]) for part in _cut(pane, parts)], room)
    return [[_in_columns(pane, room, height)]]


def _in_columns(pane: Pane, room: float, height: float) -> Tile:
    """A long graph in columns that stand side by side, as a newspaper's do. `height` is what a column may have."""
    whole = narrowed(pane, room)
    tiles = [Tile([whole])]
    if whole.height <= min(height, 1.5 * COLUMN_HEIGHT):
        return tiles[0]
    most = min(math.ceil(whole.height / min(height, COLUMN_HEIGHT)), int(room / MIN_COLUMN_WIDTH))
    for count in range(max(2, math.ceil(whole.height / height)), most + 1):
        parts = _cut(pane, _by_height(whole.layout, count))
        tile = Tile([narrowed(part, room) for part in parts])
        if tile.width > room:
            tile = Tile([narrowed(part, (room + GUTTER) / count - GUTTER) for part in parts])
        if tile.width <= room:
            tiles.append(tile)
    return min(tiles, key=lambda tile: tile.height)


def _cut(pane: Pane, parts: list[set[int]]) -> list[Pane]:
    places = {index: f"in part {number}" for number, part in enumerate(parts, 1) for index in part}
    return [
        Pane(f"{pane.title}, part {number} of {len(parts)}", excerpt(pane.diagram, part, places=places), pane.drawn)
        for number, part in enumerate(parts, 1)
    ]


def _by_height(layout: Layout, count: int) -> list[set[int]]:
    cuts = _cuts(layout, count)
    parts: list[set[int]] = [set() for _ in range(count)]
    for index, box in enumerate(layout.nodes):
        if box.style != STUB:
            parts[bisect.bisect(cuts, box.y)].add(index)
    return [*filter(None, parts)]


def _cuts(layout: Layout, count: int) -> list[float]:
    """The heights at which to cut: about evenly spaced, and through as few frames and wires as possible."""
    tops = sorted({box.y - 1 for box in (*layout.nodes, *layout.clusters)})

    def cost(y: float) -> float:
        frames = sum(box.y < y < box.y + box.h for box in layout.clusters)
        wires = {edge.source for edge in layout.edges if edge.points[0][1] <= y < edge.points[-1][1]}
        return 150 * frames + 60 * len(wires)

    ideals = (layout.height * number / count for number in range(1, count))
    return sorted(
        min((y for y in tops if abs(y - ideal) <= REACH), key=lambda y: cost(y) + abs(y - ideal), default=ideal)
        for ideal in ideals
    )
