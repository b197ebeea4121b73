"""Lays out a graph with nested clusters, from the innermost outwards.

Each cluster is laid out alone and is one box to its parent, so it holds its members and nothing else.
An edge that crosses a cluster's border is cut there into pieces, which meet at a port.
"""

from __future__ import annotations

import graphlib
import heapq
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from passlens.viz.layout.cluster import PORT, Cell, ClusterLayout, Link, Point, lay_out_cluster

TOP = -1
MIDDLE = 0.5
Value = tuple[int, float]  # a node, and where an edge leaves it, as a share of its width
Stacked = Sequence[tuple[int, int]]


class Node(NamedTuple):
    width: float
    height: float
    inputs: list[int]  # indices of earlier nodes
    cluster: int
    outlets: Sequence[float] = ()  # where each input's edge leaves that input; by default, in the middle


class Cluster(NamedTuple):
    parent: int  # an earlier cluster, or TOP
    title_width: float
    title_height: float


class PlacedCluster(NamedTuple):
    number: int
    x: float
    y: float
    width: float
    height: float
    title_x: float


class EdgePiece(NamedTuple):
    source: int
    target: int | None  # the node at which this piece ends, if it is the last piece
    points: list[Point]
    leaves_node: bool
    is_stub: bool


@dataclass
class Drawing:
    width: float = 0
    height: float = 0
    corners: list[Point] = field(default_factory=list)
    clusters: list[PlacedCluster] = field(default_factory=list)
    edges: list[EdgePiece] = field(default_factory=list)


@dataclass
class _Subgraph:
    number: int  # of its cluster; a cluster that had to be split has several subgraphs
    members: list[int] = field(default_factory=list)  # node indices; inner subgraph n is len(nodes) + n
    links: dict[tuple[Value, int, int], None] = field(default_factory=dict)  # with its tail and head, in order
    order: list[tuple[int, int]] = field(default_factory=list)  # pairs of members, the upper one first
    values: dict[Value, int] = field(default_factory=dict)
    layout: ClusterLayout | None = None


def place_nodes(
    nodes: list[Node], clusters: list[Cluster], stacked: Stacked = (), row_width: float = math.inf
) -> Drawing:
    """The second node of a `stacked` pair goes below the first, with the clusters that are around only one of them."""
    if not nodes:
        return Drawing()
    split: set[int] = set()
    while True:
        subgraphs = _subgraphs(nodes, clusters, split, stacked)
        cyclic = {number for subgraph in subgraphs for number in _sort_members(subgraph, subgraphs, len(nodes))}
        if not cyclic:
            break
        split |= cyclic
    for subgraph in reversed(subgraphs):
        _lay_out_subgraph(subgraph, subgraphs, nodes, clusters, row_width)
    return _assemble(subgraphs, len(nodes))


def _subgraphs(nodes: list[Node], clusters: list[Cluster], split: set[int], stacked: Stacked) -> list[_Subgraph]:
    """One subgraph for the top level and one for each cluster. A cluster in `split` gets one per run of nodes."""
    chains: dict[int, tuple[int, ...]] = {TOP: ()}
    for number, cluster in enumerate(clusters):
        chains[number] = (*chains[cluster.parent], number)
    subgraphs, paths, count = [_Subgraph(TOP)], [], len(nodes)
    pieces: dict[tuple[int, int], int] = {}
    previous = [0]
    for index, node in enumerate(nodes):
        path = [0]
        for number in chains[node.cluster]:
            piece = pieces.get((path[-1], number))
            if piece is None or (number in split and piece not in previous):
                piece = pieces[path[-1], number] = len(subgraphs)
                subgraphs.append(_Subgraph(number))
                subgraphs[path[-1]].members.append(count + piece)
            path.append(piece)
        subgraphs[path[-1]].members.append(index)
        paths.append(path)
        previous = path
        for value in zip(node.inputs, node.outlets or itertools.repeat(MIDDLE)):
            start = paths[value[0]]
            depth = _shared_depth(start, path)
            tails = [*(count + inner for inner in start[depth:]), value[0]]
            heads = [*(count + inner for inner in path[depth:]), index]
            subgraphs[path[depth - 1]].links[value, tails[0], heads[0]] = None
            for subgraph, member in zip(start[depth:], tails[1:]):
                subgraphs[subgraph].links[value, member, PORT] = None
            for subgraph, member in zip(path[depth:], heads[1:]):
                subgraphs[subgraph].links[value, PORT, member] = None
    for pair in stacked:
        depth = _shared_depth(paths[pair[0]], paths[pair[1]])
        upper, lower = (count + paths[index][depth] if paths[index][depth:] else index for index in pair)
        subgraphs[paths[pair[0]][depth - 1]].order.append((upper, lower))
    return subgraphs


def _shared_depth(first: list[int], second: list[int]) -> int:
    depth = 1
    while depth < min(len(first), len(second)) and first[depth] == second[depth]:
        depth += 1
    return depth


def _sort_members(subgraph: _Subgraph, subgraphs: list[_Subgraph], count: int) -> list[int]:
    """Sorts the members topologically. If there are cycles, returns the clusters on them instead."""
    position = {member: place for place, member in enumerate(subgraph.members)}
    edges = {(position[tail], position[head]) for _, tail, head in subgraph.links if PORT not in (tail, head)}
    edges |= {(position[upper], position[lower]) for upper, lower in subgraph.order}
    if all(tail < head for tail, head in edges):
        return []
    sorter = graphlib.TopologicalSorter(dict.fromkeys(range(len(position)), ()))
    for tail, head in edges:
        sorter.add(head, tail)
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return _clusters_on_cycles(edges, subgraph, subgraphs, count)
    ready: list[int] = []  # the earliest first, which keeps the order that the members came in
    order = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    subgraph.members = [subgraph.members[place] for place in order]
    return []


def _clusters_on_cycles(
    edges: set[tuple[int, int]], subgraph: _Subgraph, subgraphs: list[_Subgraph], count: int
) -> list[int]:
    import networkx

    components = networkx.strongly_connected_components(networkx.DiGraph(edges))
    cycles = (component for component in components if len(component) > 1)
    return [
        subgraphs[subgraph.members[place] - count].number
        for cycle in cycles
        for place in cycle
        if subgraph.members[place] >= count
    ]


def _lay_out_subgraph(
    subgraph: _Subgraph, subgraphs: list[_Subgraph], nodes: list[Node], clusters: list[Cluster], row_width: float
) -> None:
    count, cells = len(nodes), []
    for member in subgraph.members:
        inner = subgraphs[member - count].layout if member >= count else None
        if inner is None:
            cells.append(Cell(nodes[member].width, nodes[member].height, nodes[member].width / 2))
        else:
            ports = list((inner.exits or inner.entries).values())
            cells.append(Cell(inner.width, inner.height, sum(ports) / len(ports) if ports else inner.width / 2))
    position = {PORT: PORT, **{member: place for place, member in enumerate(subgraph.members)}}

    def port(member: int, source: Value, is_exit: bool) -> float | None:
        inner = subgraphs[member - count] if member >= count else None
        if inner is None or inner.layout is None:
            return None
        return (inner.layout.exits if is_exit else inner.layout.entries)[inner.values[source]]

    links = []
    for source, tail, head in subgraph.links:
        value = subgraph.values.setdefault(source, len(subgraph.values))
        tail_x = port(tail, source, True)
        tail_x = nodes[source[0]].width * source[1] if tail_x is None else tail_x
        head_x = port(head, source, False)
        links.append(Link(value, position[tail], position[head], 0 if tail == PORT else tail_x, head_x))
    title = (0.0, 0.0) if subgraph.number == TOP else clusters[subgraph.number][1:]
    order = tuple((position[upper], position[lower]) for upper, lower in subgraph.order)
    subgraph.layout = lay_out_cluster(tuple(cells), tuple(links), order, title, row_width)


def _assemble(subgraphs: list[_Subgraph], count: int) -> Drawing:
    origins: dict[int, Point] = {count: (0, 0)}
    drawing = Drawing()
    for number, subgraph in enumerate(subgraphs):
        layout, (left, top) = subgraph.layout, origins[count + number]
        assert layout
        if number:
            placed = PlacedCluster(subgraph.number, left, top, layout.width, layout.height, layout.title_x)
            drawing.clusters.append(placed)
        else:
            drawing.width, drawing.height = layout.width, layout.height
        origins.update((member, (left + x, top + y)) for member, (x, y) in zip(subgraph.members, layout.corners))
        links = list(subgraph.links)
        for route in layout.routes:
            (source, _), tail, head = links[route.link]
            target = head if route.ends and 0 <= head < count else None
            points = [(left + x, top + y) for x, y in route.points]
            drawing.edges.append(EdgePiece(source, target, points, route.starts and tail == source, route.is_stub))
    drawing.corners = [origins[index] for index in range(count)]
    return drawing
