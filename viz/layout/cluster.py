"""Lays out the direct members of one cluster, as a layered drawing.

The stages are: assign ranks, give long edges virtual nodes, choose x coordinates, and route the edges.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from passlens.viz.layout.coordinates import GAP, VIRTUAL_WIDTH, in_one_column, place

RANK_GAP = 22
MARGIN = 10
MAX_VIRTUAL_NODES = 30  # per rank, on average; beyond that, the longest edges are drawn as stubs
PORT = -1  # as a link's tail or head: the cluster's own border
Point = tuple[float, float]
Order = tuple[tuple[int, int], ...]  # pairs of cells, of which the second goes below the first although no edge says so


class Link(NamedTuple):
    value: int  # which value it carries, numbered within the cluster
    tail: int
    head: int
    tail_x: float  # from the box's left side
    head_x: float | None  # None for a node, which takes an edge anywhere along its top


class Cell(NamedTuple):
    """A member of the cluster: a node, or an inner cluster that has been laid out."""

    width: float
    height: float
    axis: float  # the x at which most of its edges attach; cells are aligned on it


class Route(NamedTuple):
    link: int
    points: list[Point]
    starts: bool  # at the link's tail
    ends: bool  # at the link's head
    is_stub: bool = False


@dataclass
class ClusterLayout:
    width: float
    height: float
    corners: list[Point]
    routes: list[Route]
    entries: dict[int, float]  # the x of each entry port, by value
    exits: dict[int, float]
    title_x: float


def _ranks(count: int, inner: list[tuple[int, int]]) -> list[int]:
    """Ranks each cell as late as possible, so that an input sits just above its first user. Rank 0 is for ports."""
    ranks = [1] * count
    for tail, head in inner:
        ranks[head] = max(ranks[head], ranks[tail] + 1)
    latest: dict[int, int] = {}
    for tail, head in reversed(inner):
        latest[tail] = min(latest.get(tail, ranks[head] - 1), ranks[head] - 1)
        ranks[tail] = latest[tail]
    return ranks


def _in_narrow_rows(ranks: list[int], widths: list[float], inner: list[tuple[int, int]], row_width: float) -> list[int]:
    """From the bottom up, a cell moves up until its row has room. Cells that are near in order stay near."""
    heads: list[list[int]] = [[] for _ in ranks]
    for tail, head in inner:
        heads[tail].append(head)
    moved, used = [*ranks], defaultdict[int, float](float)
    for cell in reversed(range(len(ranks))):
        rank = min([ranks[cell], *(moved[head] - 1 for head in heads[cell])])
        while used[rank] and used[rank] + widths[cell] > row_width:
            rank -= 1
        moved[cell] = rank
        used[rank] += widths[cell] + GAP
    top = min(moved)
    return [rank - top + 1 for rank in moved]


class _LayeredGraph:
    """Cells, ports and virtual nodes, with edges between adjacent ranks only. A value's users share one chain."""

    def __init__(self, cells: tuple[Cell, ...], links: tuple[Link, ...], order: Order, row_width: float) -> None:
        self.widths = [2 * max(cell.axis, cell.width - cell.axis) for cell in cells]
        inner = sorted({(link.tail, link.head) for link in links if PORT not in (link.tail, link.head)} | {*order})
        self.rank = _ranks(len(cells), inner)
        if sum(self.widths) + GAP * len(cells) > row_width:
            self.rank = _in_narrow_rows(self.rank, self.widths, inner, row_width)
        self.last = max(self.rank) + 1
        self.above: list[list[int]] = [[] for _ in cells]
        self.entries = {link.value: -1 for link in links if link.tail == PORT}
        self.exits = {link.value: -1 for link in links if link.head == PORT}
        for ports, rank in ((self.entries, 0), (self.exits, self.last)):
            ports.update({value: self._add(rank) for value in ports})
        self.ends = [
            (
                self.entries[link.value] if link.tail == PORT else link.tail,
                self.exits[link.value] if link.head == PORT else link.head,
            )
            for link in links
        ]
        self.max_span = self._max_span(links)
        self.chains: dict[int, list[int]] = {}
        for link, (tail, head) in zip(links, self.ends):
            span = self.rank[head] - self.rank[tail]
            if span <= self.max_span:
                chain = self.chains.setdefault(link.value, [tail])
                while len(chain) < span:
                    chain.append(self._add(self.rank[tail] + len(chain)))
                    self.above[chain[-1]].append(chain[-2])
                if chain[span - 1] not in self.above[head]:
                    self.above[head].append(chain[span - 1])
        for upper, lower in order:
            if self.rank[lower] == self.rank[upper] + 1 and upper not in self.above[lower]:
                self.above[lower].append(upper)
        self.rows: list[list[int]] = [[] for _ in range(self.last + 1)]
        for box, rank in enumerate(self.rank):
            self.rows[rank].append(box)

    def _add(self, rank: int) -> int:
        self.rank.append(rank)
        self.widths.append(VIRTUAL_WIDTH)
        self.above.append([])
        return len(self.rank) - 1

    def _max_span(self, links: tuple[Link, ...]) -> int:
        spans: dict[int, int] = {}
        for link, (tail, head) in zip(links, self.ends):
            spans[link.value] = max(spans.get(link.value, 0), self.rank[head] - self.rank[tail])
        max_span, budget = self.last, MAX_VIRTUAL_NODES * self.last + 2000
        while max_span > 2 and sum(min(span, max_span) - 1 for span in spans.values()) > budget:
            max_span //= 2
        return max_span


def lay_out_cluster(
    cells: tuple[Cell, ...], links: tuple[Link, ...], order: Order, title: tuple[float, float], row_width: float
) -> ClusterLayout:
    """`cells` are in topological order. `title` is the width and height that the cluster's title needs."""
    return (lay_out_small if len(cells) < 200 else _lay_out)(cells, links, order, title, row_width)


def _lay_out(
    cells: tuple[Cell, ...], links: tuple[Link, ...], order: Order, title: tuple[float, float], row_width: float
) -> ClusterLayout:
    graph = _LayeredGraph(cells, links, order, row_width)
    centres = place(graph.rows, graph.widths, graph.above)
    if order:
        in_one_column(graph.rows, graph.widths, centres, {lower for _, lower in order})
    lefts = [centre - cell.axis for centre, cell in zip(centres, cells)]
    virtual = centres[len(cells) :]
    left = min(lefts + [x - VIRTUAL_WIDTH for x in virtual]) - MARGIN
    right = max([x + cell.width for x, cell in zip(lefts, cells)] + [x + VIRTUAL_WIDTH for x in virtual]) + MARGIN
    entry_xs = sorted(centres[box] for box in graph.entries.values())
    title_x, left, right = _room_for_title(entry_xs, title[0], left, right)
    centres, lefts = [round(x - left, 1) for x in centres], [round(x - left, 1) for x in lefts]
    tops, bottoms = [0.0], [title[1]]
    for rank, row in enumerate(graph.rows[1:], 1):
        offset = max((abs(centres[box] - centres[source]) for box in row for source in graph.above[box]), default=0)
        is_at_border = rank in (1, graph.last)
        gap = (MARGIN if offset < 4 else RANK_GAP) if is_at_border else RANK_GAP
        tops.append(round(bottoms[-1] + gap + min(offset / 12, 40)))
        bottoms.append(tops[-1] + max((cells[box].height for box in row if box < len(cells)), default=0))
    routes = _routes(graph, cells, links, centres, lefts, tops, bottoms)
    entries, exits = ({value: centres[box] for value, box in ports.items()} for ports in (graph.entries, graph.exits))
    corners = [(x, tops[rank]) for x, rank in zip(lefts, graph.rank)]
    return ClusterLayout(right - left, bottoms[-1], corners, routes, entries, exits, title_x - left)


lay_out_small = functools.lru_cache(maxsize=4096)(_lay_out)


def _room_for_title(entries: list[float], width: float, left: float, right: float) -> tuple[float, float, float]:
    """Finds a gap between the entry ports for the title, or widens the cluster. Returns title x, left and right."""
    needed = width + 2 * MARGIN - 4
    for start, end in zip([left, *entries], [*entries, right]):
        if end - start >= needed:
            return start + MARGIN, left, right
    if not entries or right - entries[-1] > entries[0] - left + 20:
        start = entries[-1] if entries else left
        return start + MARGIN, left, start + needed + 4
    return entries[0] - needed + MARGIN, entries[0] - needed, right


def _routes(
    graph: _LayeredGraph,
    cells: tuple[Cell, ...],
    links: tuple[Link, ...],
    centres: list[float],
    lefts: list[float],
    tops: list[float],
    bottoms: list[float],
) -> list[Route]:
    """An edge runs straight through ranks and bends only in the gaps between them, so it crosses no box."""
    routes, trunks = [], set()
    departures: list[list[Point]] = []
    arriving: dict[int, list[int]] = {}
    for number, (link, (tail, head)) in enumerate(zip(links, graph.ends)):
        rank, span = graph.rank[tail], graph.rank[head] - graph.rank[tail]
        x = centres[tail] if link.tail == PORT else lefts[tail] + link.tail_x
        start = [(x, tops[rank] + (0 if link.tail == PORT else cells[tail].height)), (x, bottoms[rank])]
        chain = graph.chains.get(link.value, [tail])
        if span > graph.max_span:
            routes.append(Route(number, [*start, (x, bottoms[rank] + MARGIN - 1)], True, False, True))
            departures.append([])
        elif span == 1:
            departures.append(start)
        else:
            departures.append([(centres[chain[span - 1]], bottoms[rank + span - 1])])
            if link.value not in trunks:
                trunks.add(link.value)
                ranks = ((box, graph.rank[box]) for box in chain[1:])
                passing = [(centres[box], y) for box, at in ranks for y in (tops[at], bottoms[at])]
                routes.append(Route(number, _without_collinear(start + passing), True, False))
        arriving.setdefault(head, []).append(number)
    for head, numbers in arriving.items():
        numbers.sort(key=lambda number: departures[number][-1][0] if departures[number] else 0)
        for position, number in enumerate(numbers):
            link, top = links[number], tops[graph.rank[head]]
            if link.head == PORT:
                x = centres[head]
            elif link.head_x is None:
                spacing = min(36, cells[head].width / len(numbers))
                x = round(centres[head] + (position - (len(numbers) - 1) / 2) * spacing, 1)
            else:
                x = lefts[head] + link.head_x
            points = departures[number] or [(x, top - MARGIN + 1)]
            path = _without_collinear([*points, (x, top)])
            routes.append(Route(number, path, len(points) == 2, True, not departures[number]))
    return routes


def _without_collinear(points: list[Point]) -> list[Point]:
    inner = [b for a, b, c in zip(points, points[1:], points[2:]) if not a[0] == b[0] == c[0]]
    return [points[0], *inner, points[-1]]
