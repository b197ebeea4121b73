"""Gives a diagram its geometry: boxes, labels and edges, with style names. The painters only draw these."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from passlens.viz.diagram.diagram import Diagram, DiagramNode, shortened
from passlens.viz.layout import nested
from passlens.viz.layout.boxes import Box, Label, node_boxes, outlet, with_badge
from passlens.viz.theme import TEXT, text_width

TITLE_HEIGHT = 21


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


def moved(layout: Layout, dx: float, dy: float) -> Layout:
    nodes, clusters = (
        [replace(box, x=box.x + dx, y=box.y + dy) for box in boxes] for boxes in (layout.nodes, layout.clusters)
    )
    edges = [replace(edge, points=[(x + dx, y + dy) for x, y in edge.points]) for edge in layout.edges]
    return Layout(layout.width, layout.height, clusters, edges, nodes, layout.shown_as)


def _sized(diagram: Diagram, node: DiagramNode, box: Box) -> nested.Node:
    """A node that reads several ports of one input has an edge from each."""
    values = [
        (source, outlet(producer, port))
        for source in dict.fromkeys(node.inputs)
        for producer in [diagram.nodes[source]]
        for port in dict.fromkeys(node.reads.get(producer.id, [""]))
    ]
    return nested.Node(box.w, box.h, [source for source, _ in values], node.cluster, [x for _, x in values])


def lay_out(diagram: Diagram, row_width: float = math.inf) -> Layout:
    """Boxes that would make a row wider than `row_width` go into rows of their own."""
    boxes = node_boxes(diagram)
    nodes = [_sized(diagram, node, box) for node, box in zip(diagram.nodes, boxes)]
    clusters = [
        nested.Cluster(cluster.parent, round(text_width(cluster.title, TEXT)), TITLE_HEIGHT)
        for cluster in diagram.clusters
    ]
    numbers = {node.id: number for number, node in enumerate(diagram.nodes)} if diagram.stacked else {}
    stacked = [(numbers[a], numbers[b]) for a, b in diagram.stacked if a in numbers and b in numbers]
    drawing = nested.place_nodes(nodes, clusters, stacked, row_width)
    layout = Layout(drawing.width, drawing.height, nodes=boxes, shown_as=diagram.shown_as)
    for box, (x, y) in zip(boxes, drawing.corners):
        box.x, box.y = x, y
    for placed in drawing.clusters:
        cluster = diagram.clusters[placed.number]
        labels = [Label(placed.title_x, 16, cluster.title, "frame")]
        box = Box(cluster.id, placed.x, placed.y, placed.width, placed.height, cluster.style, labels)
        layout.clusters.append(with_badge(box, cluster.badge))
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
    is_in_order = [*dict.fromkeys(source for _, source in arriving)] == list(dict.fromkeys(node.inputs))
    if node.operands and (node.names_operands or not is_in_order):
        for x, source in arriving:
            names = [name for name, operand in zip(node.operands, node.inputs) if operand == source]
            box.labels.append(Label(x - box.x + 5, -4, shortened(",".join(names), 7), "name"))
