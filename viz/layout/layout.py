"""Gives a diagram its geometry: boxes, labels and edges, with style names. The painters only draw these."""

from __future__ import annotations

from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from passlens.viz.diagram.diagram import Cluster, Diagram, DiagramNode, shortened
from passlens.viz.layout import nested
from passlens.viz.theme import ADVANCE, DETAIL, SMALL, TITLE, text_width

PADDING = 10
CHIP_HEIGHT = 15
CHIP_ROW = 190  # the widest row of chips
NAME_GAP = 6
LAYER_WIDTH = 170  # the least width of a node with a layer name; a longer name loses its start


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
    labels: list[Label]
    tags: list[Tag] = []


class Edge(msgspec.Struct, array_like=True, gc=False):
    """Consecutive points are joined by a curve that leaves and arrives vertically."""

    points: list[tuple[float, float]]
    source: str
    target: str  # the node at which it ends with an arrow; empty if the edge goes on in another piece
    style: str = "edge"
    leaves_node: bool = False


@dataclass
class Layout:
    width: float = 0
    height: float = 0
    clusters: list[Box] = field(default_factory=list)  # outer ones first
    edges: list[Edge] = field(default_factory=list)
    nodes: list[Box] = field(default_factory=list)
    shown_as: dict[str, str] = field(default_factory=dict)  # nodes that are folded into another box
    columns: list[Box] = field(default_factory=list)  # in a wrapped layout, the rule and title above each column


def node_boxes(diagram: Diagram) -> list[Box]:
    """Short names all get the same width, so that repeated blocks have equal sizes and are laid out once."""
    least = min(max((len(node.name) for node in diagram.nodes), default=0), len("%99999"))
    return [
        _node_box(node, text_width(node.name.ljust(least), SMALL) + NAME_GAP if node.name else 0)
        for node in diagram.nodes
    ]


def _node_box(node: DiagramNode, name_room: float) -> Box:
    rows: list[list[tuple[str, str, float]]] = []
    for text, style in node.chips:
        width = text_width(text, SMALL) + 10
        if not rows or sum(used + 4 for _, _, used in rows[-1]) + width > CHIP_ROW:
            rows.append([])
        rows[-1].append((text, style, width))
    row_widths = [sum(used + 4 for _, _, used in row) - 4 for row in rows]
    title_width = text_width(node.title, TITLE)
    least = LAYER_WIDTH if node.layer else 110 if node.names_operands else 30
    width = round(max(name_room + title_width, text_width(node.detail, DETAIL), least, *row_widths)) + 2 * PADDING
    name_width = text_width(node.name, SMALL) + NAME_GAP if node.name else 0
    labels, tags, y = [Label((width + name_width) / 2, 18, node.title, "title")], [], 25.0
    if node.name:
        labels.append(Label((width - name_width - title_width) / 2, 18, node.name, "name"))
    if node.detail:
        labels.append(Label(width / 2, 32, node.detail, "detail"))
        y = 38
    if node.layer:
        room = int((width - PADDING) / (SMALL * ADVANCE))
        layer = shortened(node.layer, len(node.layer))
        labels.append(Label(width / 2, y + 7, layer if len(layer) <= room else f"…{layer[1 - room :]}", "layer"))
        y += 12
    for row, row_width in zip(rows, row_widths):
        x = (width - row_width) / 2
        for text, style, chip_width in row:
            tags.append(Tag(x, y, chip_width, CHIP_HEIGHT, style))
            labels.append(Label(x + chip_width / 2, y + 11, text, "chip"))
            x += chip_width + 4
        y += CHIP_HEIGHT + 3
    return _with_badge(Box(node.id, 0, 0, width, y + 2, node.style, labels, tags), node.badge)


def _with_badge(box: Box, badge: tuple[str, str] | None) -> Box:
    if badge:
        box.tags.append(Tag(-7, -7, 16, 16, f"badge.{badge[1]}"))
        box.labels.append(Label(1, 4.5, badge[0], "badge"))
    return box


def _title_lines(cluster: Cluster) -> list[str]:
    """A long pattern name breaks after its target, which keeps the box narrow."""
    head, dot, tail = cluster.title.partition(".")
    return [head + dot, tail] if tail and len(cluster.title) > 18 else [cluster.title]


def lay_out(diagram: Diagram) -> Layout:
    boxes = node_boxes(diagram)
    titles = [_title_lines(cluster) for cluster in diagram.clusters]
    nodes = [nested.Node(box.w, box.h, node.inputs, node.cluster) for box, node in zip(boxes, diagram.nodes)]
    clusters = [
        nested.Cluster(cluster.parent, round(max(text_width(line, DETAIL) for line in lines)), 8 + 13 * len(lines))
        for cluster, lines in zip(diagram.clusters, titles)
    ]
    drawing = nested.place_nodes(nodes, clusters)
    layout = Layout(drawing.width, drawing.height, nodes=boxes, shown_as=diagram.shown_as)
    for box, (x, y) in zip(boxes, drawing.corners):
        box.x, box.y = x, y
    for placed in drawing.clusters:
        labels = [Label(placed.title_x, 16 + 13 * row, line, "frame") for row, line in enumerate(titles[placed.number])]
        cluster = diagram.clusters[placed.number]
        box = Box(cluster.id, placed.x, placed.y, placed.width, placed.height, cluster.style, labels)
        layout.clusters.append(_with_badge(box, cluster.badge))
    arrivals: dict[int, list[tuple[float, int]]] = {}
    for piece in drawing.edges:
        target = "" if piece.target is None else boxes[piece.target].id
        style = "edge.far" if piece.is_stub else "edge"
        layout.edges.append(Edge(piece.points, boxes[piece.source].id, target, style, piece.leaves_node))
        if piece.target is not None:
            arrivals.setdefault(piece.target, []).append((piece.points[-1][0], piece.source))
    for index, arriving in arrivals.items():
        _name_operands(diagram.nodes[index], boxes[index], sorted(arriving))
    path = [diagram.shown_as.get(key, key) for key in diagram.marked_path]
    for source, target in zip(path, path[1:]):
        layout.edges += _marked([edge for edge in layout.edges if edge.source == source], target)
    return layout


def _marked(pieces: list[Edge], target: str) -> list[Edge]:
    """Highlighted copies of the pieces that lead to `target`. A shared piece is copied only up to the fork."""
    marked = [replace(piece, style="edge.cut") for piece in pieces if piece.target == target]
    for later in marked:  # grows by the pieces that lead up to it
        leading = (_up_to(piece.points, later.points[0]) for piece in pieces if not piece.target)
        marked += [Edge(points, later.source, "", "edge.cut") for points in leading if points]
    return marked


def _up_to(points: list[tuple[float, float]], joint: tuple[float, float]) -> list[tuple[float, float]]:
    """The points from a piece's start to `joint`, or none if the joint is not on it. Edges fork on vertical runs."""
    for at, ((x0, y0), (x1, y1)) in enumerate(zip(points, points[1:]), 1):
        is_on_it = y0 + 1 < joint[1] <= y1 + 1 and (x0 == x1 or joint[1] > y1 - 1)
        if is_on_it and abs(x1 - joint[0]) < 1:
            return [*points[:at], joint]
    return []


def _name_operands(node: DiagramNode, box: Box, arriving: list[tuple[float, int]]) -> None:
    """Labels the incoming edges with their operand names, if avoiding crossings has changed their order."""
    is_in_order = [source for _, source in arriving] == list(dict.fromkeys(node.inputs))
    if node.operands and (node.names_operands or not is_in_order):
        for x, source in arriving:
            names = [name for name, operand in zip(node.operands, node.inputs) if operand == source]
            box.labels.append(Label(x - box.x + 5, -4, ",".join(names), "operand"))
