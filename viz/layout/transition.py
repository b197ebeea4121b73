"""The way from one layout to the next, as assets/canvas/transition.mjs goes it in the page.

What stays glides, what goes fades, what is new grows, and a new frame closes around its members.
"""

from __future__ import annotations

import bisect
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from passlens.viz.layout.boxes import Box
from passlens.viz.layout.layout import Edge

DURATION_MS = 300
LOOSE = 26  # how far outside its members a new frame starts


class Rect(NamedTuple):
    x: float
    y: float
    w: float
    h: float

    def grown(self, by: float) -> Rect:
        return Rect(self.x - by, self.y - by, self.w + 2 * by, self.h + 2 * by)


@dataclass
class Scene:
    """Its keys are the same for the same thing in every scene."""

    frames: dict[Hashable, Box] = field(default_factory=dict)
    nodes: dict[Hashable, Box] = field(default_factory=dict)
    edges: list[tuple[Edge, Hashable, Hashable]] = field(default_factory=list)  # with the keys of their ends
    node_for: dict[Hashable, Hashable] = field(default_factory=dict)  # the node that stands for a closed box
    holders: dict[Hashable, Box] = field(default_factory=dict)  # the box that has a node


class Move(NamedTuple):
    box: Box
    start: Rect
    end: Rect
    opacities: tuple[float, float]
    is_frame: bool


def _rect(box: Box) -> Rect:
    return Rect(box.x, box.y, box.w, box.h)


def _union(rects: Iterable[Rect]) -> Rect:
    lefts, tops, rights, bottoms = zip(*((x, y, x + w, y + h) for x, y, w, h in rects))
    return Rect(min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops))


def _mix(start: float, end: float, t: float) -> float:
    return start + (end - start) * t


class Transition:
    def __init__(self, before: Scene, after: Scene) -> None:
        self.after = after
        old, new = before.frames | before.nodes, after.frames | after.nodes
        self.leaving: list[Move] = []
        self.arriving: dict[Hashable, Move] = {}
        self.shifts: dict[Hashable, tuple[float, float]] = {}  # of the nodes that stay: where each comes from
        for key, box in old.items():
            is_frame, start = key in before.frames, _rect(box)
            if key not in new:
                holder = None if is_frame else after.holders.get(before.node_for.get(key, key))
                end = _rect(holder) if holder else start.grown(LOOSE * is_frame)
                self.leaving.append(Move(box, start, end, (1, -0.6), is_frame))
                continue
            same, is_frame = new[key], is_frame or key in after.frames
            if not is_frame:
                start = Rect(box.x + (box.w - same.w) / 2, box.y, same.w, same.h)
                self.shifts[key] = start.x - same.x, start.y - same.y
            self.arriving[key] = Move(same, start, _rect(same), (1, 1), is_frame)
        for key in (key for key in after.nodes if key not in old):
            box, holder = after.nodes[key], before.holders.get(after.node_for.get(key, key))
            members = [move.start for move in self.leaving if move.end == _rect(box)]
            start = (
                _union(members) if members else _rect(holder) if holder else _rect(box).grown(-min(box.w, box.h) / 2)
            )
            self.arriving[key] = Move(box, start, _rect(box), (0, 1), False)
        for key in (key for key in after.frames if key not in old):
            box, nodes = after.frames[key], (move for move in self.arriving.values() if not move.is_frame)
            members = [m.start for m in nodes if 0 <= m.end.x - box.x < box.w and 0 <= m.end.y - box.y < box.h]
            self.arriving[key] = Move(box, _union(members or [_rect(box)]).grown(LOOSE), _rect(box), (0, 1), True)

    @property
    def is_still(self) -> bool:
        return not self.leaving and all(move.start == move.end for move in self.arriving.values())

    def boxes_at(self, progress: float, are_frames: bool) -> Iterator[tuple[Box, float]]:
        """Each with its opacity. A box that is too small for its content is drawn empty."""
        t = _eased(progress)
        for move in (*self.leaving, *sorted(self.arriving.values(), key=lambda move: -move.end.w * move.end.h)):
            box, opacity = move.box, _mix(*move.opacities, t)
            if move.is_frame is are_frames and opacity > 0:
                x, y, w, h = (_mix(start, end, t) for start, end in zip(move.start, move.end))
                is_bare, inset = w < box.w - 1 or (not are_frames and h < box.h - 1), (w - box.w) / 2
                labels = [] if is_bare else [replace(label, x=label.x + inset) for label in box.labels]
                tags = [] if is_bare else [replace(tag, x=tag.x + inset) for tag in box.tags]
                yield Box(box.id, x, y, w, h, box.style, labels, tags), opacity

    def edges_at(self, progress: float) -> Iterator[tuple[Edge, float]]:
        """An edge between nodes that stay moves with them. Any other fades in late."""
        t = _eased(progress)
        for edge, source, target in self.after.edges:
            stays = source in self.shifts and (not edge.target or target in self.shifts)
            shifts = [self._shift_near(x, y) for x, y in edge.points]
            shifts[0] = self.shifts.get(source, shifts[0]) if edge.leaves_node else shifts[0]
            shifts[-1] = self.shifts.get(target, shifts[-1])
            points = [(x + dx * (1 - t), y + dy * (1 - t)) for (x, y), (dx, dy) in zip(edge.points, shifts)]
            yield replace(edge, points=points), 1 if stays else t**3

    def _shift_near(self, x: float, y: float) -> tuple[float, float]:
        """Between two nodes of its column, a point moves with both."""
        boxes = ((self.after.nodes[key], shift) for key, shift in self.shifts.items())
        rows = sorted((top, shift) for b, shift in boxes if abs(b.x + b.w / 2 - x) < b.w for top in (b.y, b.y + b.h))
        if not rows:
            return 0, 0
        at = bisect.bisect(rows, y, key=lambda row: row[0])
        (y0, above), (y1, below) = rows[max(at - 1, 0)], rows[min(at, len(rows) - 1)]
        share = (y - y0) / (y1 - y0) if y1 != y0 else 0
        return _mix(above[0], below[0], share), _mix(above[1], below[1], share)


def _eased(progress: float) -> float:
    return 4 * progress**3 if progress < 0.5 else 1 - (2 - 2 * progress) ** 3 / 2
