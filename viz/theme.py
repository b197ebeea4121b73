"""Every colour, stroke and type size. The canvas and the SVG writer both paint from these styles."""

from __future__ import annotations

import functools
import unicodedata
from importlib import resources
from pathlib import Path
from typing import Any

FONT = "JetBrains Mono"
ADVANCE = 0.6  # of the font size, for every character
TITLE, TEXT = 13, 11
# The hues of targets, from Okabe and Ito's, darkened so that text can be read on them. The signals' hues come last.
PALETTE = ("#0072b2", "#a8508a", "#00828f", "#5a55c4", "#b36b00", "#00805e", "#7a7400")
SHADES = (0.17, 0.3, 0.08, 0.23, 0.36)  # of a target's composites; neighbours in this order differ most
Style = dict[str, Any]

_BASE = {
    "light": {"paper": "#ffffff", "ink": "#1b2430", "soft": "#566273", "line": "#6b788a", "faint": "#c3cad4"},
    "dark": {"paper": "#14181f", "ink": "#e8ecf2", "soft": "#a3aebe", "line": "#8793a5", "faint": "#414b5a"},
}
_SIGNALS = {
    "light": {"good": "#007a55", "bad": "#c4320a", "edit": "#9a6700", "move": "#0b62c4"},
    "dark": {"good": "#3fd0a0", "bad": "#ff8261", "edit": "#f0bd4f", "move": "#6db3ff"},
}


def font_file() -> Path:
    return Path(str(resources.files("fontpkg_jetbrains_mono") / "files" / "JetBrainsMono[wght].ttf"))


def text_width(text: str, size: float) -> float:
    cells = len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)
    return cells * size * ADVANCE


def _mix(colour: str, other: str, share: float) -> str:
    parts = (int(colour[i : i + 2], 16) * share + int(other[i : i + 2], 16) * (1 - share) for i in (1, 3, 5))
    return "#" + "".join(f"{round(part):02x}" for part in parts)


@functools.cache
def styles(theme: str) -> dict[str, Style]:
    paper, ink, soft, line, faint = _BASE[theme].values()
    good, bad, edit, move = _SIGNALS[theme].values()

    def box(stroke: str, tint: float = 0, width: float = 1.2, radius: float = 6, dash: tuple[int, ...] = ()) -> Style:
        return {"fill": _mix(stroke, paper, tint), "stroke": stroke, "width": width, "radius": radius, "dash": dash}

    def text(fill: str, size: int, anchor: str = "middle", weight: int = 400) -> Style:
        return {"fill": fill, "size": size, "anchor": anchor, "weight": weight}

    table: dict[str, Style] = {
        "paper": {"fill": paper},
        "edge": {"stroke": line, "width": 1.3, "dash": ()},
        "edge.far": {"stroke": line, "width": 1.3, "dash": (3, 3)},
        "edge.selected": {"stroke": move, "width": 2.4, "dash": ()},
        "edge.cut": {"stroke": bad, "width": 3, "dash": ()},
        "rule": box(faint, 1, 0, 0),
        "node": box(line),
        "parameter": box(line, 0, radius=16, dash=(4, 3)),
        "constant": box(line, 0.22, radius=1),
        "plumbing": box(line, 0.07, 1, 12),
        "opaque": box(ink, 0.13, 2, 0),
        "folded": box(line, 0.07, dash=(2, 3)),
        "block": box(line, 0.04, 1.2, 8),
        "block.open": box(faint, 0.16, 1.2, 12),
        "port": box(line, 0.16, 1, 7),
        "bar": box(line, 0.32 if theme == "light" else 0.5, 0, 3),
        "count.match": box(good, 1, 0, 8),
        "count.miss": box(bad, 1, 0, 8),
        "count.error": box(bad, 1, 0, 8),
        "count.finding": box(bad, 1, 0, 8),
        "count.differs": box(bad, 1, 0, 8),
        "count.change": box(edit, 0.18, 1, 8),
        "count.found": box(edit, 1, 0, 8),
        "selected": {**box(move, 0, 3, 9), "fill": None},
        "lost": {**box(bad, 0, 3, 9), "fill": None},
        "enlarged": {**box(move, 0, 2.4, 11), "fill": None},
        "found": {**box(edit, 0, 3, 9), "fill": None},
        "stub": {**box(paper, 0, 0, 3), "fill": None},
        "fused": box(line, 0.14, 2, 3, (1, 3)),
        "function": box(line, 0.04, 1.2, 10),
        "dataflow": {**box(faint, 0, 1.2, 12, (8, 4)), "fill": None},
        "mismatched": box(bad, 0.08, 2.5, 12, (7, 4)),
        "added": box(good, 0.16, 2.2),
        "removed": box(bad, 0.14, 2.2, dash=(5, 2)),
        "changed": box(edit, 0.18, 2.2),
        "regrouped": box(ink, 0, 2.2),  # uncoloured: any colour could be taken for a group's
        "neighbour": box(faint, 0.1),
        "consequence": box(_mix(edit, paper, 0.6), 0.08, dash=(2, 2)),
        "held": box(good, 0.16, 2),
        "failed": box(bad, 0.16, 2.8),
        "raises": box(bad, 0.26, 3.2),
        "faulty": box(bad, 0.16, 2.8),
        "unreached": box(faint, 0.2),
        "first": box(bad, 0.42, 3.6),
        "far": box(bad, 0.26, 1.4),
        "off": box(bad, 0.09, 1.4),
        "apart": box(edit, 0.18, 1.4, dash=(5, 2)),
        "drift": box(move, 0.1),
        "uncompared": box(faint, 0.2),
        "parted": box(ink, 0.08, 2.4),
        "kept": box(ink, 0.08, 2.4),
        "named": box(edit, 0.18, 2.2),
        "chip.constant": box(line, 0.22, 0, 1),
        "chip.parameter": box(line, 0, 1, 7, (3, 2)),
        "chip.note": box(paper, 0, 0, 3),
        "title": text(ink, TITLE, weight=600),
        "title.start": text(ink, TITLE, "start", 600),
        "detail": text(soft, TEXT),
        "name": text(soft, TEXT, "start"),
        "code": box(line, 0.16, 0, 3),
        "chip": text(ink, TEXT),
        "note": text(ink, TEXT, "start"),
        "frame": text(ink, TEXT, "start", 600),
        "heading": text(ink, 18, "start", 700),
        "caption": text(ink, 13, "start"),
        "footnote": text(soft, 12, "start"),
        "badge": text(paper, TEXT, weight=700),
    }
    for name, colour in (
        ("added", good),
        ("removed", bad),
        ("changed", edit),
        ("held", good),
        *((name, bad) for name in ("failed", "faulty", "raises", "first", "far", "off")),
        ("regrouped", ink),
    ):
        table[f"badge.{name}"] = box(colour, 1, 0, 8)
    for number, hue in enumerate(PALETTE):
        colour = hue if theme == "light" else _mix(hue, "#ffffff", 0.68)
        table[f"bar{number}"] = box(colour, 1, 0, 3)
        table[f"layer{number}"] = box(colour, 0.07, 1.6)
        table[f"region{number}"] = box(colour, 0.05, 2.6, 14)
        table[f"annotated{number}"] = box(colour, 0.05, 2, 14, (7, 4))
        for shade, tint in enumerate(SHADES):
            table[f"composite{number}.{shade}"] = box(colour, tint if theme == "light" else 0.8 * tint, 1.6, 8)
    return table
