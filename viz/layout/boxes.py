"""Sizes each node's box, and places the labels and tags in it."""

from __future__ import annotations

import re

import msgspec

from passlens.viz.diagram.diagram import STUB, Diagram, DiagramNode, Room, Segment, listed, shortened
from passlens.viz.reports.captions import times
from passlens.viz.theme import ADVANCE, TEXT, TITLE, text_width

PADDING = 10
LINE = 14
CHIP_HEIGHT = 16
CHIP_ROW = 200  # the widest row of chips
NAME_GAP = 6
LAYER_WIDTH = 170  # the least width of a node with a layer name; a longer name loses its start
PORT_WIDTH = 18
BLOCK_WIDTH, NARROW_BLOCK_WIDTH = 580, 290
MAX_ROWS = 4
LEAST_SEGMENT = 7  # so that one cheap operator on the host still shows


class Label(msgspec.Struct, array_like=True, gc=False):
    x: float  # from its box's corner; y is the baseline
    y: float
    text: str
    style: str


class Tag(msgspec.Struct, array_like=True, gc=False):
    x: float
    y: float
    w: float
    h: float
    style: str


class Box(msgspec.Struct, array_like=True, gc=False):
    id: str
    x: float
    y: float
    w: float
    h: float
    style: str
    labels: list[Label]  # the title first
    tags: list[Tag] = []


def node_boxes(diagram: Diagram) -> list[Box]:
    """Short names all get the same width, so that repeated blocks have equal sizes and are laid out once."""
    least = min(max((len(node.name) for node in diagram.nodes), default=0), len("%99999"))
    return [
        _block_box(node, diagram.room)
        if node.bar
        else _stub_box(node)
        if node.style == STUB
        else _node_box(node, text_width(node.name.ljust(least), TEXT) + NAME_GAP if node.name else 0)
        for node in diagram.nodes
    ]


def outlet(node: DiagramNode, port: str) -> float:
    """Where an edge leaves the node, as a share of its width."""
    return (node.ports.index(port) + 1) / (len(node.ports) + 1) if port in node.ports else 0.5


def with_badge(box: Box, badge: tuple[str, str] | None) -> Box:
    if badge:
        box.tags.append(Tag(-7, -7, 16, 16, f"badge.{badge[1]}"))
        box.labels.append(Label(1, 5, badge[0], "badge"))
    return box


def _chips_width(chips: list[tuple[str, str]]) -> float:
    return sum(text_width(text, TEXT) + 14 for text, _ in chips) - 4 if chips else 0


def _add_chips(box: Box, chips: list[tuple[str, str]], x: float, y: float) -> None:
    for text, style in chips:
        width, is_filled = text_width(text, TEXT) + 10, style.startswith("count.") and style != "count.change"
        box.tags.append(Tag(x, y, width, CHIP_HEIGHT, style))
        box.labels.append(Label(x + width / 2, y + 12, text, "badge" if is_filled else "chip"))
        x += width + 4


def _ending(layer: str, room: float) -> str:
    """As much of a name's end as fits, from one of its separators on if that is possible."""
    starts = [found.start() for found in re.finditer(r"[/;]|(?<=[._])[^\d]", layer)] + [*range(len(layer))]
    endings = (layer, *(f"…{layer[start:]}" for start in starts)) if text_width(layer, TEXT) > room else [layer]
    return next(text for text in endings if text_width(text, TEXT) <= room)


def _stub_box(node: DiagramNode) -> Box:
    lines = [text for text in (node.title, node.detail) if text]
    width = round(max(text_width(text, TEXT) for text in lines)) + 6
    labels = [Label(width / 2, 12 + LINE * row, text, "detail") for row, text in enumerate(lines)]
    return Box(node.id, 0, 0, width, 3 + LINE * len(lines), STUB, labels, [])


def _node_box(node: DiagramNode, name_room: float) -> Box:
    rows: list[list[tuple[str, str]]] = []
    for chip in node.chips:
        if not rows or _chips_width([*rows[-1], chip]) > CHIP_ROW:
            rows.append([])
        rows[-1].append(chip)
    title_width, name_width = text_width(node.title, TITLE), text_width(node.name, TEXT) + NAME_GAP if node.name else 0
    least = LAYER_WIDTH if node.layer else 110 if node.names_operands else 30
    widths = [text_width(text, TEXT) for text in (node.detail, *node.lines)] + [*map(_chips_width, rows)]
    width = round(max(name_room + title_width, least, (PORT_WIDTH + 4) * len(node.ports), *widths)) + 2 * PADDING
    box = Box(node.id, 0, 0, width, 25, node.style, [Label((width + name_width) / 2, 18, node.title, "title")], [])
    if node.name:
        box.labels.append(Label((width - name_width - title_width) / 2, 18, node.name, "name"))
    layer = _ending(shortened(node.layer, len(node.layer)), width - PADDING)
    for text, style in (*((line, "chip") for line in node.lines), (node.detail, "detail"), (layer, "detail")):
        if text:
            box.labels.append(Label(width / 2, box.h + 8, text, style))
            box.h += LINE
    for row in rows:
        _add_chips(box, row, (width - _chips_width(row)) / 2, box.h)
        box.h += CHIP_HEIGHT + 3
    box.h += LINE if node.ports else 2
    for port in node.ports:
        x = width * outlet(node, port)
        box.tags.append(Tag(x - PORT_WIDTH / 2, box.h - LINE + 1, PORT_WIDTH, LINE, "port"))
        box.labels.append(Label(x, box.h - 2, port, "chip"))
    return with_badge(box, node.badge)


def _block_box(node: DiagramNode, room: Room) -> Box:
    """The title beside the bar, and below them what is left to the host, beside the chips."""
    width = NARROW_BLOCK_WIDTH if room is Room.NARROW else BLOCK_WIDTH
    box = Box(node.id, 0, 0, width, 0, node.style, [Label(PADDING, 19, node.title, "title.start")], [])
    beside_title = max(220, text_width(node.title, TITLE) + 2 * PADDING)
    bar_left, bar_top = (PADDING, 26.0) if room is Room.NARROW else (beside_title, 6)
    _add_bar(box, node.bar, bar_left, bar_top, width - PADDING - bar_left)
    after_title = text_width(f"{node.title} ", TITLE) + PADDING
    if node.name and after_title + text_width(node.name, TEXT) + 6 < (width if room is Room.NARROW else bar_left):
        box.labels.append(Label(after_title, 19, node.name, "name"))
    y, chips, host = bar_top + CHIP_HEIGHT + 4, _chips_width(node.chips), node.bar[-1]
    has_rows = room is Room.AMPLE and len(node.bar) <= MAX_ROWS and any(segment.target for segment in node.bar)
    lists_host = not has_rows and not host.target
    words = node.detail + (f", {host.operators:,} on the host" if lists_host and len(node.bar) > 1 else "")
    is_crowded = text_width(f"{words}: ", TEXT) + chips > width - 2 * PADDING
    _add_list(box, PADDING, y, words, host.kinds if lists_host else {}, 0 if is_crowded else chips + 6)
    y += CHIP_HEIGHT + 2 if is_crowded else 0
    _add_chips(box, node.chips, width - PADDING - chips, y)
    for segment in node.bar if has_rows else ():
        y += CHIP_HEIGHT + 1
        box.tags.append(Tag(PADDING, y + 3, 10, 10, _bar_style(segment)))
        where = shortened(segment.target.name, 20) if segment.target else "the host"
        _add_list(box, PADDING + 16, y, f"{segment.operators:,} on {where}", segment.kinds, 0)
    box.h = y + CHIP_HEIGHT + 5
    if node.id.startswith("section:"):  # the edges of the blocks behind it
        box.tags += [Tag(8 * depth, box.h + 3 * depth - 0.5, width - 16 * depth, 1.2, "bar") for depth in (1, 2)]
    return box


def _add_list(box: Box, x: float, y: float, words: str, counts: dict[str, int], kept_free: float) -> None:
    """Some words, and after them as many of the operators as fit on the line."""
    items = [title + times(count) for title, count in counts.items()]
    start = x + text_width(f"{words}: ", TEXT)
    width = int((box.w - PADDING - kept_free - start) / (TEXT * ADVANCE))
    rooms = (max(room, 8) for room in (width, width - len(", +999 more")))
    choices = (line for room in rooms for line in listed(items, ", ", 1, room, [*counts.values()]))
    line = next((line for line in choices if text_width(line, TEXT) <= width * TEXT * ADVANCE), "")
    box.labels.append(Label(x, y + 12, f"{words}:" if line else words, "name"))
    if line:
        box.labels.append(Label(start, y + 12, line, "note"))


def _bar_style(segment: Segment) -> str:
    return f"bar{segment.target.hue}" if segment.target else "bar"


def _add_bar(box: Box, segments: list[Segment], x: float, y: float, width: float) -> None:
    least = min(LEAST_SEGMENT, width / len(segments) - 1)
    whole, spare = sum(segment.work for segment in segments), width - (least + 1) * len(segments) + 1
    for segment in segments:
        own = least + spare * segment.work / whole
        box.tags.append(Tag(x, y, own, CHIP_HEIGHT, _bar_style(segment)))
        texts = segment.text, segment.text.split()[0]
        if fitting := next((text for text in texts if text_width(text, TEXT) + 6 < own), ""):
            box.labels.append(Label(x + own / 2, y + 12, fitting, "badge" if segment.target else "chip"))
        x += own + 1
