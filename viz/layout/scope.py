"""Lays out the direct contents of one group: blocks and inner groups, as boxes in rows, and the wires between them."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

from passlens.viz.layout.slices import LANE, place

ROW_GAP = 22
MARGIN = 10
MAX_LANES = 30  # on average in a row; past that, the longest edges are drawn as stubs
PORT = -1  # in a link: the group's own boundary
Point = tuple[float, float]


class Connection(NamedTuple):
    value: int  # numbered within the scope
    tail: int
    head: int
    tail_x: float  # from the box's left side
    head_x: float | None  # None where the box is a block, which takes an edge anywhere along its top


class Cell(NamedTuple):
    width: float
    height: float
    axis: float  # where most of its wires attach; rows are aligned on this


class Route(NamedTuple):
    link: int
    points: list[Point]
    starts: bool  # at the link's tail
    ends: bool  # at the link's head
    is_stub: bool = False


@dataclass
class Scope:
    width: float
    height: float
    corners: list[Point]
    routes: list[Route]
    entries: dict[int, float]  # by value
    exits: dict[int, float]
    title_x: float


def _levels(count: int, links: tuple[Connection, ...]) -> list[int]:
    """As late as possible, so that an input sits just above its first user. Row 0 is for the entries."""
    inner = sorted({(link.tail, link.head) for link in links if PORT not in (link.tail, link.head)})
    levels = [1] * count
    for tail, head in inner:
        levels[head] = max(levels[head], levels[tail] + 1)
    latest: dict[int, int] = {}
    for tail, head in reversed(inner):
        latest[tail] = min(latest.get(tail, levels[head] - 1), levels[head] - 1)
        levels[tail] = latest[tail]
    return levels


class _Rows:
    """Cells, ports and lanes as boxes whose edges join neighbouring rows only. A value's users share one lane."""

    def __init__(self, cells: tuple[Cell, ...], links: tuple[Connection, ...]) -> None:
        self.level = _levels(len(cells), links)
        self.last = max(self.level) + 1
        self.widths = [2 * max(cell.axis, cell.width - cell.axis) for cell in cells]
        self.above: list[list[int]] = [[] for _ in cells]
        self.entries = {link.value: -1 for link in links if link.tail == PORT}
        self.exits = {link.value: -1 for link in links if link.head == PORT}
        for ports, level in ((self.entries, 0), (self.exits, self.last)):
            ports.update({value: self._add(level) for value in ports})
        self.ends = [
            (
                self.entries[link.value] if link.tail == PORT else link.tail,
                self.exits[link.value] if link.head == PORT else link.head,
            )
            for link in links
        ]
        self.reach = self._longest_affordable(links)
        self.lanes: dict[int, list[int]] = {}
        for link, (tail, head) in zip(links, self.ends):
            span = self.level[head] - self.level[tail]
            if span <= self.reach:
                lane = self.lanes.setdefault(link.value, [tail])
                while len(lane) < span:
                    lane.append(self._add(self.level[tail] + len(lane)))
                    self.above[lane[-1]].append(lane[-2])
                if lane[span - 1] not in self.above[head]:
                    self.above[head].append(lane[span - 1])
        self.rows: list[list[int]] = [[] for _ in range(self.last + 1)]
        for box, level in enumerate(self.level):
            self.rows[level].append(box)

    def _add(self, level: int) -> int:
        self.level.append(level)
        self.widths.append(LANE)
        self.above.append([])
        return len(self.level) - 1

    def _longest_affordable(self, links: tuple[Connection, ...]) -> int:
        spans: dict[int, int] = {}
        for link, (tail, head) in zip(links, self.ends):
            spans[link.value] = max(spans.get(link.value, 0), self.level[head] - self.level[tail])
        reach = self.last
        while reach > 2 and sum(min(span, reach) - 1 for span in spans.values()) > MAX_LANES * self.last + 2000:
            reach //= 2
        return reach


def lay_out_scope(cells: tuple[Cell, ...], links: tuple[Connection, ...], title: tuple[float, float]) -> Scope:
    """Cells come after the cells that feed them. `title` is the width and height that the group's title needs."""
    return (lay_out_small if len(cells) < 200 else _lay_out)(cells, links, title)


def _lay_out(cells: tuple[Cell, ...], links: tuple[Connection, ...], title: tuple[float, float]) -> Scope:
    grid = _Rows(cells, links)
    centres = place(grid.rows, grid.widths, grid.above)
    lefts = [centre - cell.axis for centre, cell in zip(centres, cells)]
    left = min(lefts + [x - LANE for x in centres[len(cells) :]]) - MARGIN
    right = max([x + cell.width for x, cell in zip(lefts, cells)] + [x + LANE for x in centres[len(cells) :]]) + MARGIN
    title_x, left, right = _room_for_title(sorted(centres[box] for box in grid.entries.values()), title[0], left, right)
    centres, lefts = [round(x - left, 1) for x in centres], [round(x - left, 1) for x in lefts]
    tops, bottoms = [0.0], [title[1]]
    for level, row in enumerate(grid.rows[1:], 1):
        sway = max((abs(centres[box] - centres[each]) for box in row for each in grid.above[box]), default=0)
        is_at_border = level in (1, grid.last)
        gap = (MARGIN if sway < 4 else ROW_GAP) if is_at_border else ROW_GAP
        tops.append(round(bottoms[-1] + gap + min(sway / 12, 40)))
        bottoms.append(tops[-1] + max((cells[box].height for box in row if box < len(cells)), default=0))
    routes = _routes(grid, cells, links, centres, lefts, tops, bottoms)
    entries, exits = ({value: centres[box] for value, box in ports.items()} for ports in (grid.entries, grid.exits))
    corners = [(x, tops[level]) for x, level in zip(lefts, grid.level)]
    return Scope(right - left, bottoms[-1], corners, routes, entries, exits, title_x - left)


lay_out_small = functools.lru_cache(maxsize=4096)(_lay_out)


def _room_for_title(entries: list[float], width: float, left: float, right: float) -> tuple[float, float, float]:
    """The title goes where no wire comes in. If there is no such gap, the group grows on the side that costs less."""
    needed = width + 2 * MARGIN - 4
    for start, end in zip([left, *entries], [*entries, right]):
        if end - start >= needed:
            return start + MARGIN, left, right
    if not entries or right - entries[-1] > entries[0] - left + 20:
        start = entries[-1] if entries else left
        return start + MARGIN, left, start + needed + 4
    return entries[0] - needed + MARGIN, entries[0] - needed, right


def _routes(
    grid: _Rows,
    cells: tuple[Cell, ...],
    links: tuple[Connection, ...],
    centres: list[float],
    lefts: list[float],
    tops: list[float],
    bottoms: list[float],
) -> list[Route]:
    """A wire runs straight through rows and bends only in the gaps between them, so it crosses no box."""
    routes, trunks = [], set()
    departures: list[list[Point]] = []
    arriving: dict[int, list[int]] = {}
    for number, (link, (tail, head)) in enumerate(zip(links, grid.ends)):
        level, span = grid.level[tail], grid.level[head] - grid.level[tail]
        x = centres[tail] if link.tail == PORT else lefts[tail] + link.tail_x
        start = [(x, tops[level] + (0 if link.tail == PORT else cells[tail].height)), (x, bottoms[level])]
        lane = grid.lanes.get(link.value, [tail])
        if span > grid.reach:
            routes.append(Route(number, [*start, (x, bottoms[level] + MARGIN - 1)], True, False, True))
            departures.append([])
        elif span == 1:
            departures.append(start)
        else:
            departures.append([(centres[lane[span - 1]], bottoms[level + span - 1])])
            if link.value not in trunks:
                trunks.add(link.value)
                passing = [
                    (centres[box], y) for box in lane[1:] for y in (tops[grid.level[box]], bottoms[grid.level[box]])
                ]
                routes.append(Route(number, _without_straights(start + passing), True, False))
        arriving.setdefault(head, []).append(number)
    for head, numbers in arriving.items():
        numbers.sort(key=lambda each: departures[each][-1][0] if departures[each] else 0)
        for position, number in enumerate(numbers):
            link, top = links[number], tops[grid.level[head]]
            if link.head == PORT:
                x = centres[head]
            elif link.head_x is None:
                x = round(
                    centres[head] + (position - (len(numbers) - 1) / 2) * min(36, cells[head].width / len(numbers)), 1
                )
            else:
                x = lefts[head] + link.head_x
            points = departures[number] or [(x, top - MARGIN + 1)]
            routes.append(
                Route(number, _without_straights([*points, (x, top)]), len(points) == 2, True, not departures[number])
            )
    return routes


def _without_straights(points: list[Point]) -> list[Point]:
    inner = [b for a, b, c in zip(points, points[1:], points[2:]) if not a[0] == b[0] == c[0]]
    return [points[0], *inner, points[-1]]
