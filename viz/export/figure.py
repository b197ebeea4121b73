"""Composes every picture: a title, a legend, the graphs and the footnotes, within limits that fit a review."""

from __future__ import annotations

import dataclasses
import itertools
import math
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import BadInput, PieceKind, Prose, StepStatus, plain, plural
from passlens.viz.diagram.diagram import Diagram, legend_of
from passlens.viz.diagram.view import Extent, MarkKind, View, ViewKind, ViewRequest
from passlens.viz.export.candidates import Figure, candidates
from passlens.viz.export.tiles import BLEED, GUTTER, Column, Tile, width_of
from passlens.viz.layout.layout import Edge, moved
from passlens.viz.render.png import png
from passlens.viz.render.svg import Svg
from passlens.viz.reports import captions, changes
from passlens.viz.theme import ADVANCE, TEXT, text_width

SHOWN_WIDTH, LEAST_TEXT = 900, 9  # pixels: in a comment, no text of a picture is smaller than this
MIN_WIDTH, MAX_WIDTH = 760, SHOWN_WIDTH * TEXT // LEAST_TEXT
MAX_HEIGHT = 3600
SUMMARY_HEIGHT = 1800  # of a picture whose level and extent nobody chose
PNG_WIDTH, MAX_ZOOM = 1600, 2
MARGIN = 24
ROOM = MAX_WIDTH - 2 * MARGIN
MAX_ROWS = 8  # of one paragraph
MAX_TITLE = 160  # characters


@dataclass
class Sheet:
    """A figure with everything in its place. The graphs are not painted yet, so that an animation can move them."""

    figure: Figure
    words: Svg
    columns: list[Column]
    width: float
    height: float

    def svg(self, height: float | None = None) -> str:
        svg = Svg(self.words.theme, self.words.parts)
        for column in self.columns:
            with svg.group("graph"):
                svg.layout(column.layout, column.diagram.highlights)
        return svg.document(self.width, height or self.height)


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
        if style.startswith("edge"):
            svg.edge(Edge([(x, y - 4), (x + 24, y - 4)], "", "", style))
        else:
            svg.rect(x, y - 12, 24, 15, style)
        svg.text(x + 30, y, text, "footnote")
        x += needed + 18
    return y


def _row(svg: Svg, row: list[Tile], top: float, room: float, padding: float) -> tuple[list[Column], float]:
    """Writes the row's words. Returns its columns, moved into their places, and the y below them."""
    spare = (room - width_of(row)) / len(row)
    lefts = itertools.accumulate((tile.width + spare + GUTTER for tile in row), initial=float(MARGIN))
    placed, columns = list(zip(row, lefts)), []
    y = max(_paragraphs(svg, tile.lines, "frame", left, top + 2, tile.width + spare) for tile, left in placed)
    graph_top = y + 8 + (20 if any(column.title for tile in row for column in tile.columns) else 0)
    bottom = graph_top + max(tile.height for tile in row) + 8 + padding
    for tile, x in placed:
        if x > MARGIN:
            svg.rect(x - GUTTER / 2, top, 1, bottom - top, "rule")
        used = sum(column.width + GUTTER for column in tile.columns) - GUTTER
        for column in tile.columns:
            width = column.width + (tile.width + spare - used) / len(tile.columns)
            style = "name" if tile.lines else "frame"
            fitting = int(width / (TEXT * ADVANCE) + 0.01)
            title = column.title if len(column.title) <= fitting else f"…{column.title[1 - fitting :]}"
            if title:
                svg.text(x, y + 17, title, style)
            layout = moved(column.layout, x + (width - column.layout.width) / 2, graph_top + BLEED)
            columns.append(dataclasses.replace(column, layout=layout))
            x += width + GUTTER
    svg.rect(MARGIN, bottom, room, 1, "rule")
    return columns, bottom


def _title_and_caption(figure: Figure, source: str) -> tuple[Prose, list[Prose]]:
    """The title says what happened. An explanation's heading does so by itself. Nothing is said twice."""
    view = figure.view
    if view.chosen or not view.caption:
        return plain(view.heading), view.caption
    what, caption = str(view.caption[0]).removesuffix("."), view.caption[1:]
    if len(what) > MAX_TITLE - len(view.heading) and view.step.error and not view.diff:
        what, caption = "failed", [plain(captions.error_line(view.step.error)), *caption]
    elif len(what) > MAX_TITLE - len(view.heading):
        changed = plural(sum(change.count for change in view.diff.causes), "change") if view.diff else ""
        what, caption = changed or textwrap.shorten(what, MAX_TITLE // 2, placeholder=" …"), view.caption
    kept = [line for line in caption if not what.startswith(str(line))]
    if any(kept and str(kept[0]).startswith(str(line)) for row in figure.rows for tile in row for line in tile.lines):
        del kept[0]
    is_input = view.heading == view.step.name and view.step.status is StepStatus.INPUT
    return plain(f"{f'{source}, ' if is_input else ''}{view.heading} — {what}"), kept


def _how_changes_count(analysis: TraceAnalysis, view: View, diagrams: list[Diagram]) -> list[str]:
    """A note, if the counts on the boxes add up to more than the title's."""
    if not any(style == "count.change" for own in diagrams for node in own.nodes for _, style in node.chips):
        return []
    marks = sum(mark.kind is MarkKind.CHANGE for pane in view.panes for mark in pane.marks)
    sites = sum(change.count for change in analysis.diff(view.path, view.against).causes)
    return ["A change that runs through several blocks is counted in each."] if marks > sites else []


def sheet_of(
    analysis: TraceAnalysis, figure: Figure, theme: str, least_width: float = MIN_WIDTH, padding: float = 0
) -> Sheet:
    """`padding` is added below the last row."""
    view, svg, source = figure.view, Svg(theme), captions.source_name(analysis.trace.source)
    room = max([least_width - 2 * MARGIN, *map(width_of, figure.rows)])
    title, caption = _title_and_caption(figure, source)
    if view.diff and not view.against:  # its title counts them; the page lists them beside the graph
        caption = [*caption, *changes.finding_lines(analysis.naming, view.step)]
    if figure.title:
        title, caption = plain(textwrap.shorten(figure.title, MAX_TITLE, placeholder=" …")), [title, *caption]
    with svg.group("title"):
        y = _paragraphs(svg, [title], "heading", MARGIN, 14, room)
    with svg.group("caption"):
        y = _paragraphs(svg, caption, "caption", MARGIN, y + 2, room)
    with svg.group("legend"):
        diagrams = [column.diagram for row in figure.rows for tile in row for column in tile.columns]
        y = _legend(svg, legend_of(diagrams), y + 2, room + 2 * MARGIN) + 14
    svg.rect(MARGIN, y, room, 1, "rule")
    columns = []
    for row in figure.rows:
        placed, y = _row(svg, row, y, room, padding if row is figure.rows[-1] else 0)
        columns += placed
    credit = f"{source} · {captions.credit_line(analysis.trace)}"
    with svg.group("footnotes"):
        footnotes = [
            *map(plain, (*dict.fromkeys(view.left_out), *_how_changes_count(analysis, view, diagrams), credit))
        ]
        y = _paragraphs(svg, footnotes, "footnote", MARGIN, y + 4, room)
    return Sheet(figure, svg, columns, math.ceil(room + 2 * MARGIN), math.ceil(y + 14))


def first_that_fits(sheets: Iterable[Sheet], height: float) -> Sheet:
    """The one place at which the limits are enforced. If no sheet is within `height`, the lowest will do."""
    narrow = []
    for sheet in (sheet for sheet in sheets if sheet.width <= MAX_WIDTH and sheet.height <= MAX_HEIGHT):
        if sheet.height <= height:
            return sheet
        narrow.append(sheet)
    if not narrow:
        raise BadInput("this view does not fit in a picture, even at the model level. Export it as .html.")
    return min(narrow, key=lambda sheet: sheet.height)


def composed(analysis: TraceAnalysis, request: ViewRequest, theme: str, title: str = "") -> Sheet:
    is_whole_diff = request.kind is ViewKind.DIFF and request.extent is Extent.WHOLE
    is_chosen = request.level or is_whole_diff or request.extent is Extent.SELECTION or request.kind is ViewKind.EXPLAIN
    height = MAX_HEIGHT if is_chosen else SUMMARY_HEIGHT
    figures = (dataclasses.replace(figure, title=title) for figure in candidates(analysis, request, ROOM, height))
    return first_that_fits((sheet_of(analysis, figure, theme) for figure in figures), height)


def figure_svg(analysis: TraceAnalysis, request: ViewRequest, theme: str = "light") -> str:
    return composed(analysis, request, theme).svg()


def figure_png(analysis: TraceAnalysis, request: ViewRequest, theme: str = "light", title: str = "") -> bytes:
    """It has more pixels than the SVG has points, for a fine screen."""
    sheet = composed(analysis, request, theme, title)
    return png(sheet.svg(), min(MAX_ZOOM, PNG_WIDTH / sheet.width, MAX_HEIGHT / sheet.height))
