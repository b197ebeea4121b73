"""Lays out the panes of a view. In a diff, paired nodes are aligned at the same height."""

from __future__ import annotations

import bisect
import math

from passlens.passes.graph.diff.pairing import increasing_run
from passlens.viz.diagram.diagram import CLOSED
from passlens.viz.diagram.view import View
from passlens.viz.layout.layout import Layout, lay_out


def lay_out_panes(view: View, row_width: float = math.inf) -> list[Layout]:
    layouts = [lay_out(pane.diagram, row_width) for pane in view.panes]
    if view.diff and view.pairs:
        left, right = layouts
        # Align two closed boxes if their nodes are paired. A paired weight does not align its users.
        boxes = ((left.shown_as.get(a, a), right.shown_as.get(b, b)) for a, b in view.pairs.items())
        closed = {a: b for a, b in boxes if a.startswith(CLOSED) and b.startswith(CLOSED)}
        _align(left, right, {**view.replacements, **view.pairs, **closed})
    return layouts


def _align(left: Layout, right: Layout, pairs: dict[str, str]) -> None:
    """Adds vertical space to two layouts until paired nodes are at the same height, where their order allows."""
    tops = [{box.id: box.y for box in layout.nodes} for layout in (left, right)]
    heights = sorted(
        ((tops[0][a], tops[1][b]) for a, b in pairs.items() if a in tops[0] and b in tops[1]),
        key=lambda pair: (pair[0], -pair[1]),
    )
    headroom = [_headroom(layout) for layout in (left, right)]
    cuts: tuple[list[float], list[float]] = ([], [])
    shifts: tuple[list[float], list[float]] = ([0.0], [0.0])
    for position in increasing_run([round(y) for _, y in heights]):
        target = max(y + shifts[side][-1] for side, y in enumerate(heights[position]))
        for side, y in enumerate(heights[position]):
            if target > y + shifts[side][-1]:
                cuts[side].append(y - headroom[side].get(y, 0) - 1)
                shifts[side].append(target - y)
    for layout, at, by in zip((left, right), cuts, shifts):
        _stretch(layout, at, by)
    left.height = right.height = max(left.height, right.height)


def _headroom(layout: Layout) -> dict[float, float]:
    """For each row of nodes, the distance up to the top of the clusters that start there."""
    rows = sorted({box.y for box in layout.nodes})
    room: dict[float, float] = {}
    for cluster in layout.clusters:
        row = rows[bisect.bisect(rows, cluster.y)]
        room[row] = max(room.get(row, 0), row - cluster.y)
    return room


def _stretch(layout: Layout, cuts: list[float], shifts: list[float]) -> None:
    def moved(y: float) -> float:
        return y + shifts[bisect.bisect(cuts, y)]

    if not cuts:
        return
    bottoms = {}
    for box in layout.nodes:
        box.y = moved(box.y)
        bottoms[box.id] = box.y + box.h
    for box in layout.clusters:
        box.y, box.h = moved(box.y), moved(box.y + box.h) - moved(box.y)
    for edge in layout.edges:
        edge.points = [(x, moved(y)) for x, y in edge.points]
        if edge.leaves_node:
            edge.points[0] = (edge.points[0][0], bottoms[edge.source])
    layout.height = moved(layout.height)
