"""Lays out a graph with nested groups. Each group is laid out alone and is one box to its parent,
so it holds its members and nothing else, and equal groups are laid out once."""

from __future__ import annotations

import graphlib
import heapq
from dataclasses import dataclass, field
from typing import NamedTuple

from passlens.viz.layout.scope import PORT, Cell, Connection, Point, Scope, lay_out_scope

TOP = -1


class Block(NamedTuple):
    width: float
    height: float
    inputs: list[int]  # earlier blocks
    group: int


class Enclosure(NamedTuple):
    parent: int  # an earlier one, or TOP
    title_width: float
    title_height: float


class Placed(NamedTuple):
    number: int
    x: float
    y: float
    width: float
    height: float
    title_x: float


class Wire(NamedTuple):
    source: int
    target: int | None  # the block at which this piece ends
    points: list[Point]
    leaves_block: bool
    is_stub: bool


@dataclass
class Arrangement:
    width: float = 0
    height: float = 0
    corners: list[Point] = field(default_factory=list)
    enclosures: list[Placed] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)


@dataclass
class _Nest:
    number: int  # of its enclosure; a group that had to be split shares it with its other pieces
    members: list[int] = field(default_factory=list)  # blocks, and inner groups numbered on from the blocks
    links: dict[tuple[int, int, int], None] = field(default_factory=dict)  # source block, tail member, head member
    values: dict[int, int] = field(default_factory=dict)
    scope: Scope | None = None


def place_blocks(blocks: list[Block], enclosures: list[Enclosure]) -> Arrangement:
    if not blocks:
        return Arrangement()
    split: set[int] = set()
    while True:
        groups = _nest(blocks, enclosures, split)
        tangled = {each for group in groups for each in _sort_members(group, groups, len(blocks))}
        if not tangled:
            break
        split |= tangled
    for group in reversed(groups):
        _lay_out_group(group, groups, blocks, enclosures)
    return _assemble(groups, len(blocks))


def _nest(blocks: list[Block], enclosures: list[Enclosure], split: set[int]) -> list[_Nest]:
    """A group that a value leaves and comes back to is drawn as several boxes, one for each run of its blocks."""
    chains: dict[int, tuple[int, ...]] = {TOP: ()}
    for number, enclosure in enumerate(enclosures):
        chains[number] = (*chains[enclosure.parent], number)
    groups, paths, count = [_Nest(TOP)], [], len(blocks)
    pieces: dict[tuple[int, int], int] = {}
    previous = [0]
    for index, block in enumerate(blocks):
        path = [0]
        for number in chains[block.group]:
            piece = pieces.get((path[-1], number))
            if piece is None or (number in split and piece not in previous):
                piece = pieces[path[-1], number] = len(groups)
                groups.append(_Nest(number))
                groups[path[-1]].members.append(count + piece)
            path.append(piece)
        groups[path[-1]].members.append(index)
        paths.append(path)
        previous = path
        for source in block.inputs:
            start, depth = paths[source], 1
            while depth < min(len(start), len(path)) and start[depth] == path[depth]:
                depth += 1
            tails = [*(count + each for each in start[depth:]), source]
            heads = [*(count + each for each in path[depth:]), index]
            groups[path[depth - 1]].links[source, tails[0], heads[0]] = None
            for group, member in zip(start[depth:], tails[1:]):
                groups[group].links[source, member, PORT] = None
            for group, member in zip(path[depth:], heads[1:]):
                groups[group].links[source, PORT, member] = None
    return groups


def _sort_members(group: _Nest, groups: list[_Nest], count: int) -> list[int]:
    """Puts members after those that feed them. Returns the enclosures that make this impossible."""
    position = {member: place for place, member in enumerate(group.members)}
    edges = {(position[tail], position[head]) for _, tail, head in group.links if PORT not in (tail, head)}
    if all(tail < head for tail, head in edges):
        return []
    sorter = graphlib.TopologicalSorter(dict.fromkeys(range(len(position)), ()))
    for tail, head in edges:
        sorter.add(head, tail)
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return _enclosures_on_cycles(edges, group, groups, count)
    ready: list[int] = []  # the earliest first, which keeps the order that the members came in
    order = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    group.members = [group.members[place] for place in order]
    return []


def _enclosures_on_cycles(edges: set[tuple[int, int]], group: _Nest, groups: list[_Nest], count: int) -> list[int]:
    import networkx

    cycles = (each for each in networkx.strongly_connected_components(networkx.DiGraph(edges)) if len(each) > 1)
    return [
        groups[group.members[place] - count].number
        for cycle in cycles
        for place in cycle
        if group.members[place] >= count
    ]


def _lay_out_group(group: _Nest, groups: list[_Nest], blocks: list[Block], enclosures: list[Enclosure]) -> None:
    count, cells = len(blocks), []
    for member in group.members:
        inner = groups[member - count].scope if member >= count else None
        if inner is None:
            cells.append(Cell(blocks[member].width, blocks[member].height, blocks[member].width / 2))
        else:
            ports = list((inner.exits or inner.entries).values())
            cells.append(Cell(inner.width, inner.height, sum(ports) / len(ports) if ports else inner.width / 2))
    position = {PORT: PORT, **{member: place for place, member in enumerate(group.members)}}

    def port(member: int, source: int, is_exit: bool) -> float | None:
        inner = groups[member - count] if member >= count else None
        if inner is None or inner.scope is None:
            return None
        return (inner.scope.exits if is_exit else inner.scope.entries)[inner.values[source]]

    links = []
    for source, tail, head in group.links:
        value = group.values.setdefault(source, len(group.values))
        tail_x = port(tail, source, True)
        tail_x = blocks[source].width / 2 if tail_x is None else tail_x
        links.append(
            Connection(value, position[tail], position[head], 0 if tail == PORT else tail_x, port(head, source, False))
        )
    title = (0.0, 0.0) if group.number == TOP else enclosures[group.number][1:]
    group.scope = lay_out_scope(tuple(cells), tuple(links), title)


def _assemble(groups: list[_Nest], count: int) -> Arrangement:
    origins: dict[int, Point] = {count: (0, 0)}
    placements = Arrangement()
    for number, group in enumerate(groups):
        scope, (left, top) = group.scope, origins[count + number]
        assert scope
        if number:
            placements.enclosures.append(Placed(group.number, left, top, scope.width, scope.height, scope.title_x))
        else:
            placements.width, placements.height = scope.width, scope.height
        origins.update((member, (left + x, top + y)) for member, (x, y) in zip(group.members, scope.corners))
        links = list(group.links)
        for route in scope.routes:
            source, tail, head = links[route.link]
            target = head if route.ends and 0 <= head < count else None
            points = [(left + x, top + y) for x, y in route.points]
            placements.wires.append(Wire(source, target, points, route.starts and tail == source, route.is_stub))
    placements.corners = [origins[index] for index in range(count)]
    return placements
