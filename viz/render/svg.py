"""Paints layouts as SVG. The canvas in assets/canvas/paint.mjs does the same, shape for shape."""

from __future__ import annotations

import re
from html import escape

from passlens.viz.layout.boxes import Box
from passlens.viz.layout.layout import Edge, Layout
from passlens.viz.theme import FONT, styles, text_width

Window = tuple[float, float, float, float]  # x, y, width, height
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LIGATURE = re.compile(r"[-=!:.?|/*+<>]{2}")
ARROW = 6


def _number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


class Svg:
    def __init__(self, theme: str) -> None:
        self.styles = styles(theme)
        self.parts: list[str] = []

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

    def _box(self, box: Box) -> None:
        self.rect(box.x, box.y, box.w, box.h, box.style)
        for tag in box.tags:
            self.rect(box.x + tag.x, box.y + tag.y, tag.w, tag.h, tag.style)
        for label in box.labels:
            self.text(box.x + label.x, box.y + label.y, label.text, label.style)

    def _edge(self, edge: Edge) -> None:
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

    def layout(self, layout: Layout, window: Window, corner: tuple[float, float], scale: float, clips: bool) -> None:
        """Paints the part of a layout inside `window`. Clipping doubles the time for a PNG, so it is optional."""
        left, top, width, height = window
        shift = f"translate({_number(corner[0] - left * scale)} {_number(corner[1] - top * scale)})"
        scaling = "" if scale == 1 else f" scale({scale:.4g})"
        clip = f' clip-path="url(#pane{len(self.parts)})"' if clips else ""
        if clips:
            area = f'x="{_number(left)}" y="{_number(top)}" width="{_number(width)}" height="{_number(height)}"'
            self.parts.append(f'<clipPath id="pane{len(self.parts)}"><rect {area}/></clipPath>')
        self.parts.append(f'<g transform="{shift}{scaling}"{clip}>')

        def paint(boxes: list[Box]) -> None:
            for box in boxes:
                if box.y < top + height and box.y + box.h > top and box.x < left + width and box.x + box.w > left:
                    self._box(box)

        paint([*layout.columns, *layout.clusters])
        for edge in layout.edges:
            if edge.points[0][1] < top + height and edge.points[-1][1] > top:
                self._edge(edge)
        paint(layout.nodes)
        self.parts.append("</g>")

    def document(self, width: float, height: float) -> str:
        size = f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}"'
        font = f"font-family=\"'{FONT}', Menlo, 'DejaVu Sans Mono', monospace\" style=\"font-variant-ligatures:none\""
        paper = f'<rect width="100%" height="100%" fill="{self.styles["paper"]["fill"]}"/>'
        return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', paper, *self.parts, "</svg>\n"])
