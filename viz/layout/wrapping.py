"""Cuts a tall layout into columns that stand side by side, as a newspaper does."""

from __future__ import annotations

import bisect
import itertools

from msgspec.structs import replace

from passlens.viz.layout.boxes import Box, Label
from passlens.viz.layout.layout import Edge, Layout

GUTTER = 40
HEADROOM = 30  # for a column's title
REACH = 260  # how far a cut may move from an even split


def _cuts(layouts: list[Layout], count: int) -> list[float]:
    """The heights at which to cut: about evenly spaced, through no node, and through as few clusters as possible."""
    height = max(layout.height for layout in layouts)
    nodes, clusters = ([box for layout in layouts for box in getattr(layout, kind)] for kind in ("nodes", "clusters"))
    tops = sorted({box.y - 12 for box in (*nodes, *clusters)})
    extents = [(sorted(box.y for box in boxes), sorted(box.y + box.h for box in boxes)) for boxes in (nodes, clusters)]

    def cost(y: float) -> float:
        cut_nodes, cut_clusters = (bisect.bisect_left(begins, y) - bisect.bisect(ends, y) for begins, ends in extents)
        return cut_nodes * 1e6 + cut_clusters * 150

    cuts = {0.0, height}
    for ideal in (height * number / count for number in range(1, count)):
        near = tops[bisect.bisect(tops, max(ideal - REACH, 0)) : bisect.bisect(tops, ideal + REACH)]
        cuts.add(min(((cost(y) + abs(y - ideal), y) for y in near), default=(0, ideal))[1])
    return sorted(cuts)


def _column_of(cuts: list[float], y: float) -> int:
    return min(max(bisect.bisect(cuts, y) - 1, 0), len(cuts) - 2)


def _split(layout: Layout, cuts: list[float]) -> list[Layout]:
    """The part of the layout in each column, still at the original coordinates."""
    parts = [Layout() for _ in cuts[1:]]
    for box in layout.nodes:
        parts[_column_of(cuts, box.y)].nodes.append(box)
    for box in layout.clusters:
        first, last = _column_of(cuts, box.y), _column_of(cuts, box.y + box.h - 1)
        for number in range(first, last + 1):
            top, bottom = max(box.y, cuts[number]), min(box.y + box.h, cuts[number + 1])
            piece = replace(box, y=top, h=bottom - top)
            parts[number].clusters.append(piece if number == first else replace(piece, labels=[], tags=[]))
    for edge in layout.edges:
        number, points = _column_of(cuts, edge.points[0][1]), edge.points[:1]
        for x, y in edge.points[1:]:
            while number < _column_of(cuts, y):
                parts[number].edges.append(Edge([*points, (x, cuts[number + 1])], edge.source, "", edge.style))
                number, points = number + 1, [(x, cuts[number + 1])]
            points.append((x, y))
        parts[number].edges.append(replace(edge, points=points))
    return parts


def _extent(part: Layout) -> tuple[float, float]:
    xs = [x for box in (*part.nodes, *part.clusters) for x in (box.x, box.x + box.w)]
    xs += [x for edge in part.edges for x, _ in edge.points]
    return min(xs, default=0), max(xs, default=0)


def wrapped(layouts: list[Layout], count: int) -> list[Layout]:
    """Wraps the layouts into `count` columns. All are cut at the same heights, so aligned nodes stay aligned."""
    cuts = _cuts(layouts, count) if count > 1 else []
    if len(cuts) < 3:
        return layouts
    parts = [_split(layout, cuts) for layout in layouts]
    extents = [[_extent(part) for part in columns] for columns in parts]
    widths = [max(right - left for left, right in column) for column in zip(*extents)]
    starts = [0, *itertools.accumulate(width + GUTTER for width in widths)]
    height = HEADROOM + max(bottom - top for top, bottom in itertools.pairwise(cuts))
    results = [Layout(starts[-1] - GUTTER, height, shown_as=layout.shown_as) for layout in layouts]
    for result, columns, spans in zip(results, parts, extents):
        for number, (part, (left, right)) in enumerate(zip(columns, spans)):
            dx, dy = starts[number] + (widths[number] - left - right) / 2, HEADROOM - cuts[number]
            result.nodes += [replace(box, x=box.x + dx, y=box.y + dy) for box in part.nodes]
            result.clusters += [replace(box, x=box.x + dx, y=box.y + dy) for box in part.clusters]
            result.edges += [replace(edge, points=[(x + dx, y + dy) for x, y in edge.points]) for edge in part.edges]
            title = Label(0, -5, f"part {number + 1} of {len(widths)}", "name")
            result.columns.append(Box(f"column:{number}", starts[number], 16, widths[number], 1, "rule", [title]))
    return results
