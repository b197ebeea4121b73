"""Paints layouts as SVG. The canvas in assets/canvas/paint.mjs does the same, shape for shape."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from html import escape

from msgspec.structs import replace

from passlens.viz.diagram.diagram import STUB
from passlens.viz.layout.boxes import Box
from passlens.viz.layout.layout import Edge, Layout
from passlens.viz.theme import FONT, styles, text_width

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LIGATURE = re.compile(r"[-=!:.?|/*+<>]{2}")
ARROW = 6
OUTLINE = 4  # how far outside its box a highlight is


def _number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


class Svg:
    def __init__(self, theme: str, parts: Iterable[str] = ()) -> None:
        self.theme, self.styles = theme, styles(theme)
        self.parts = [*parts]

    def _stroke(self, name: str) -> str:
        style = self.styles[name]
        dash = f' stroke-dasharray="{" ".join(map(str, style["dash"]))}"' if style["dash"] else ""
        return f' stroke="{style["stroke"]}" stroke-width="{style["width"]}"{dash}' if style["width"] else ""

    def rect(self, x: float, y: float, width: float, height: float, name: str) -> None:
        style = self.styles[name]
        place = f'x="{_number(x)}" y="{_number(y)}" width="{_number(width)}" height="{_number(height)}"'
        radius = _number(min(style["radius"], height / 2))
        self.parts.append(f'<rect {place} rx="{radius}" fill="{style["fill"] or "none"}"{self._stroke(name)}/>')

    def text(self, x: float, y: float, text: str, name: str) -> None:
        style = self.styles[name]
        anchor, xs, size = style["anchor"], [x], style["size"]
        if _LIGATURE.search(text):  # without a position for each character, the font would draw != as one sign
            left = x - text_width(text, size) / 2 if anchor == "middle" else x
            anchor, xs = "start", [left + text_width(text[:count], size) for count in range(len(text))]
        look = f'fill="{style["fill"]}" font-size="{size}" font-weight="{style["weight"]}" text-anchor="{anchor}"'
        content = escape(_NOT_XML.sub("?", text))
        self.parts.append(f'<text x="{" ".join(map(_number, xs))}" y="{_number(y)}" {look}>{content}</text>')

    @contextmanager
    def group(self, kind: str, key: str = "", opacity: float = 1) -> Iterator[None]:
        """Says what its shapes are, for a program that reads the picture."""
        named = f' data-id="{escape(_NOT_XML.sub("?", key))}"' if key else ""
        faint = f' opacity="{opacity:.2f}"' if opacity < 1 else ""
        self.parts.append(f'<g class="{kind}"{named}{faint}>')
        yield
        self.parts.append("</g>")

    def box(self, box: Box, kind: str, opacity: float = 1) -> None:
        with self.group(STUB if box.style == STUB else kind, box.id, opacity):
            self.rect(box.x, box.y, box.w, box.h, box.style)
            for tag in box.tags:
                self.rect(box.x + tag.x, box.y + tag.y, tag.w, tag.h, tag.style)
            for label in box.labels:
                self.text(box.x + label.x, box.y + label.y, label.text, label.style)

    def outline(self, box: Box, name: str) -> None:
        with self.group(name, box.id):
            self.rect(box.x - OUTLINE, box.y - OUTLINE, box.w + 2 * OUTLINE, box.h + 2 * OUTLINE, name)

    def edge(self, edge: Edge) -> None:
        end_x, end_y = edge.points[-1]
        points = [*edge.points[:-1], (end_x, end_y - ARROW + 1)] if edge.target else edge.points
        path = [f"M{_number(points[0][0])} {_number(points[0][1])}"]
        for (x0, y0), (x1, y1) in zip(points, points[1:]):
            middle = _number((y0 + y1) / 2)
            path.append(
                f"V{_number(y1)}"
                if x0 == x1
                else f"C{_number(x0)} {middle} {_number(x1)} {middle} {_number(x1)} {_number(y1)}"
            )
        self.parts.append(f'<path d="{"".join(path)}" fill="none"{self._stroke(edge.style)}/>')
        if edge.target:
            tip = f"M{_number(end_x)} {_number(end_y)}l-3.5 -{ARROW}h7z"
            self.parts.append(f'<path d="{tip}" fill="{self.styles[edge.style]["stroke"]}"/>')

    def layout(self, layout: Layout, highlights: Mapping[str, str]) -> None:
        """`highlights` has the style of the outline around a box. A selected box's edges stand out too."""
        for box in layout.clusters:
            self.box(box, "frame")
        with self.group("edges"):
            for edge in layout.edges:
                is_selected = edge.style == "edge" and "selected" in map(highlights.get, (edge.source, edge.target))
                self.edge(replace(edge, style="edge.selected") if is_selected else edge)
        for box in (box for box in (*layout.clusters, *layout.nodes) if box.id in highlights):
            self.outline(box, highlights[box.id])
        for box in layout.nodes:
            self.box(box, "node")

    def document(self, width: float, height: float) -> str:
        size = f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}"'
        font = f"font-family=\"'{FONT}', Menlo, 'DejaVu Sans Mono', monospace\" style=\"font-variant-ligatures:none\""
        paper = f'<rect width="100%" height="100%" fill="{self.styles["paper"]["fill"]}"/>'
        return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', paper, *self.parts, "</svg>\n"])
