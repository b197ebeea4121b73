"""A figure for a review: heading, panes, legend and engine, readable at a comment's width."""

from __future__ import annotations

import itertools
import re
import textwrap

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import PieceKind, Prose, plain
from passlens.viz.diagram.diagram import legend_of
from passlens.viz.diagram.view import ViewRequest
from passlens.viz.export.tiles import GUTTER, Figure, Tile, arranged, width_of
from passlens.viz.render.png import png
from passlens.viz.render.svg import Svg, Window
from passlens.viz.reports import captions
from passlens.viz.theme import ADVANCE, text_width

MIN_WIDTH = 760
MARGIN = 24
MAX_ROWS = 8  # of one paragraph


def _paragraphs(svg: Svg, paragraphs: list[Prose], style: str, left: float, y: float, room: float) -> float:
    """Writes wrapped paragraphs, with code on a tinted background, and returns the y below them."""
    size = svg.styles[style]["size"]
    for paragraph in paragraphs:
        text = re.sub(r"\s", " ", "".join(piece.text for piece in paragraph.pieces))
        ends = itertools.accumulate(len(piece.text) for piece in paragraph.pieces)
        pieces = zip(paragraph.pieces, ends)
        code = [(end - len(piece.text), end) for piece, end in pieces if piece.kind is not PieceKind.TEXT]
        rows = textwrap.wrap(text, int(room / (size * ADVANCE)), break_on_hyphens=False)
        start = 0
        for number, row in enumerate(rows[:MAX_ROWS], 1):
            start, y = text.index(row, start), y + size + 6
            for first, last in code:
                if inside := row[max(first - start, 0) : max(last - start, 0)]:
                    x = left + text_width(row[: max(first - start, 0)], size)
                    svg.rect(x - 1.5, y - size + 0.5, text_width(inside, size) + 3, size + 3, "code")
            svg.text(left, y, f"{row[:-2]} …" if number == MAX_ROWS < len(rows) else row, style)
            start += len(row)
        y += 2
    return y


def _legend(svg: Svg, entries: list[tuple[str, str]], y: float, width: float) -> float:
    x = width
    for style, text in entries:
        needed = 30 + text_width(text, 12)
        if x + needed > width - MARGIN:
            x, y = MARGIN, y + 22
        svg.rect(x, y - 12, 24, 15, style)
        svg.text(x + 30, y, text, "footnote")
        x += needed + 18
    return y


def _row(svg: Svg, row: list[Tile], top: float, room: float) -> float:
    spare = (room - width_of(row)) / len(row)
    lefts = itertools.accumulate((tile.width + spare + GUTTER for tile in row), initial=float(MARGIN))
    placed = list(zip(row, lefts))
    y = max(_paragraphs(svg, tile.lines, "frame", left, top + 2, tile.width + spare) for tile, left in placed)
    graph_top = y + 8 + (20 if any(column.title for tile in row for column in tile.columns) else 0)
    bottom = graph_top + max(tile.height for tile in row) + 8
    for tile, x in placed:
        if x > MARGIN:
            svg.rect(x - GUTTER / 2, top, 1, bottom - top, "rule")
        used = sum(column.width + GUTTER for column in tile.columns) - GUTTER
        for column in tile.columns:
            width = column.width + (tile.width + spare - used) / len(tile.columns)
            fitting = int(width / (11 * ADVANCE))
            title = column.title if len(column.title) <= fitting else f"…{column.title[1 - fitting :]}"
            if title:
                svg.text(x, y + 17, title, "footnote" if tile.lines else "frame")
            corner = x + (width - column.window[2] * column.scale) / 2, graph_top
            svg.layout(column.layout, column.window, corner, column.scale, column.is_excerpt)
            x += width + GUTTER
    svg.rect(MARGIN, bottom, room, 1, "rule")
    return bottom


def _drawn(analysis: TraceAnalysis, figure: Figure, theme: str) -> str:
    view, svg = figure.view, Svg(theme)
    room = max([MIN_WIDTH - 2 * MARGIN, *map(width_of, figure.rows)])
    y = _paragraphs(svg, [plain(view.heading)], "heading", MARGIN, 14, room)
    y = _paragraphs(svg, view.caption, "caption", MARGIN, y + 2, room)
    y = _legend(svg, legend_of(figure.diagrams)[:24], y + 2, room + 2 * MARGIN) + 14
    svg.rect(MARGIN, y, room, 1, "rule")
    for row in figure.rows:
        y = _row(svg, row, y, room)
    credit = f"{captions.source_name(analysis.trace.source)} · {captions.credit_line(analysis.trace)}"
    footnotes = [plain(line) for line in (*dict.fromkeys(view.left_out), credit)]
    return svg.document(room + 2 * MARGIN, _paragraphs(svg, footnotes, "footnote", MARGIN, y + 4, room) + 14)


def figure_svg(
    analysis: TraceAnalysis, request: ViewRequest, theme: str = "light", windows: list[Window] | None = None
) -> str:
    return _drawn(analysis, arranged(analysis, request, windows), theme)


def figure_png(
    analysis: TraceAnalysis, request: ViewRequest, theme: str = "light", windows: list[Window] | None = None
) -> bytes:
    """A figure that was scaled down gets more pixels, so that it can be read at full size."""
    figure = arranged(analysis, request, windows)
    return png(_drawn(analysis, figure, theme), least_zoom=1 / figure.scale)
