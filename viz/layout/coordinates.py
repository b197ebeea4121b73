"""Chooses the x coordinates in a layered drawing.

dot is slow on a long graph, so it gets one slice of rows at a time, and equal slices share one run.
"""

from __future__ import annotations

import functools

GAP = 22
SLICE_NODES = (12, 90)  # the least and the most nodes of a slice
MAX_FOR_DOT = 400  # a slice with more boxes than this is placed under its inputs instead
MAX_DRIFT = 8  # how far a slice may stand off the axis to meet the one above
VIRTUAL_WIDTH = 2.0  # of a virtual node, by which an edge passes through a row

Row = list[int]


def place(rows: list[Row], widths: list[float], above: list[list[int]]) -> list[float]:
    """The x of each box's centre. `above` lists each box's inputs, which are all in the previous row."""
    centres = [0.0] * len(widths)
    for start, end in _slices(rows, widths):
        top = sorted(rows[start - 1], key=centres.__getitem__) if start else []
        boxes = top + [box for row in rows[start:end] for box in row]
        if len(top) <= 1 and all(len(row) <= 1 for row in rows[start:end]):  # a chain
            for box in boxes[len(top) :]:
                centres[box] = centres[boxes[0]]
            continue
        if len(boxes) > MAX_FOR_DOT:
            _under_inputs(rows[start:end], widths, above, centres)
            continue
        number = {box: position for position, box in enumerate(boxes)}
        edges = tuple((number[source], number[box]) for box in boxes[len(top) :] for source in above[box])
        found = run_dot(tuple(widths[box] for box in boxes), edges, len(top))
        middle = (min(found) + max(found)) / 2
        shift = sum(centres[box] - x for box, x in zip(top, found)) / len(top) if top else -middle
        shift = min(max(shift, -middle - MAX_DRIFT), -middle + MAX_DRIFT)
        for box, x in zip(boxes[len(top) :], found[len(top) :]):
            centres[box] = x + shift
        for row in rows[start:end]:
            _separate(row, widths, centres)
    return centres


def in_one_column(rows: list[Row], widths: list[float], centres: list[float], column: set[int]) -> None:
    """Moves the boxes of `column` onto one axis. The others keep their order, close beside them."""
    for row in rows:
        ordered, edge = sorted(row, key=centres.__getitem__), 0.0
        for box in ordered:
            centres[box] = edge + widths[box] / 2
            edge += widths[box] + (GAP if widths[box] > VIRTUAL_WIDTH else GAP / 2)
        axis = next((centres[box] for box in row if box in column), (edge - GAP) / 2)
        for box in row:
            centres[box] -= axis


def _slices(rows: list[Row], widths: list[float]) -> list[tuple[int, int]]:
    """The (start, end) rows of each slice. A slice ends at the row with the fewest boxes within SLICE_NODES."""
    sizes = [sum(widths[box] > VIRTUAL_WIDTH for box in row) for row in rows]
    slices, start = [], 0
    while start < len(rows):
        end, count, best = start, 0, None
        while end < len(rows) and (count < SLICE_NODES[1] or best is None):
            count += sizes[end]
            end += 1
            if count >= SLICE_NODES[0] and (best is None or len(rows[end - 1]) < len(rows[best - 1])):
                best = end
            if best is not None and len(rows[best - 1]) == 1:
                break
        slices.append((start, end if best is None else best))
        start = slices[-1][1]
    return slices


@functools.lru_cache(maxsize=8192)
def run_dot(widths: tuple[float, ...], edges: tuple[tuple[int, int], ...], top: int) -> tuple[float, ...]:
    """The x of each box, from dot. The first `top` boxes are the previous slice's last row, and keep their order."""
    import pygraphviz

    lines = [f'digraph{{nodesep={GAP / 72:.3f};splines=none;node[shape=box,fixedsize=true,label="",height=.3];']
    lines += [f"{number}[width={width / 72:.3f}];" for number, width in enumerate(widths)]
    if top > 1:
        lines.append(f"{{rank=same;{'->'.join(map(str, range(top)))}[weight=0]}}")
    for tail, head in edges:
        virtual_ends = (widths[tail] <= VIRTUAL_WIDTH) + (widths[head] <= VIRTUAL_WIDTH)
        lines.append(f"{tail}->{head}[weight={(3, 2, 12)[virtual_ends]}];")
    graph = pygraphviz.AGraph(string="".join(lines) + "}")
    plain = graph.draw(format="plain", prog="dot").decode()
    graph.close()
    found = {
        int(words[1]): float(words[2]) * 72 for words in map(str.split, plain.splitlines()) if words[:1] == ["node"]
    }
    return tuple(round(found[number]) for number in range(len(widths)))


def _under_inputs(rows: list[Row], widths: list[float], above: list[list[int]], centres: list[float]) -> None:
    for row in rows:
        for box in row:
            centres[box] = sum(centres[source] for source in above[box]) / max(len(above[box]), 1)
        wanted = sum(centres[box] for box in row)
        _separate(row, widths, centres)
        drift = (sum(centres[box] for box in row) - wanted) / max(len(row), 1)
        for box in row:
            centres[box] -= drift


def _separate(row: Row, widths: list[float], centres: list[float]) -> None:
    """Pushes overlapping boxes apart. dot can leave overlaps, because it ranks unconnected parts separately."""
    edge = float("-inf")
    for box in sorted(row, key=centres.__getitem__):
        centres[box] = max(centres[box], edge + widths[box] / 2)
        edge = centres[box] + widths[box] / 2 + GAP - 2
