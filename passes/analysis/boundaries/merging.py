"""Why two operators are not in one region."""

from __future__ import annotations

import functools
import itertools
from collections import deque
from collections.abc import Hashable

from passlens.passes.analysis.boundaries.fusion_graph import own_bindings
from passlens.passes.analysis.boundaries.mergers import Merged, merged_composites, merged_regions
from passlens.passes.analysis.boundaries.reasons import Boundary, NodeRef, Reading, Reason
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.analysis.boundaries.sides import Sides, WrittenEdge
from passlens.passes.graph.edge_paths import EdgePath, all_edge_paths
from passlens.passes.graph.graph import Graph, Group, GroupKind
from passlens.passes.protocol.inlining import BEGIN, is_annotation
from passlens.passes.trace import CALLS, DialectName, Node, NodeKind

_BARRIERS = {
    **dict.fromkeys((NodeKind.LET, NodeKind.SCOPE), Rule.LET),
    **dict.fromkeys((NodeKind.IF, NodeKind.MATCH), Rule.CONTROL_FLOW),
}


def region_of(graph: Graph, index: int) -> Group | None:
    around = (graph.groups[number] for number in reversed(graph.enclosing(graph.nodes[index].group)))
    return next((group for group in around if group.kind is GroupKind.REGION), None)


def read_regions(sides: Sides, has_merged: bool) -> Reading:
    """`sides` has the input of the pass that merges, if one has run."""
    result = sides.result
    regions = [region_of(result, index) for index in range(len(result.nodes))]
    reader = RegionReader(sides)
    edge_paths, doubtful = list(all_edge_paths(result)), set()
    read = {index: reader.group_of(earlier) for index, earlier in sides.calls() if has_merged}
    # By edges, because PartitionGraph parts what only a tuple of results has joined.
    for ends in ({edge_path[0], edge_path[-1]} for edge_path in edge_paths):
        if ends <= read.keys() and len({read[end] for end in ends}) != len({regions[end] for end in ends}):
            doubtful |= ends

    def reason(edge_path: EdgePath) -> Reason:
        targets = tuple(region.title if region else "" for region in (regions[edge_path[0]], regions[edge_path[-1]]))
        if targets[0] != targets[1]:
            return Reason(Rule.OTHER_TARGET, names=targets)
        if regions[edge_path[0]] is regions[edge_path[-1]]:
            between = next(each for each in edge_path if regions[each] is not regions[edge_path[0]])
            return Reason(Rule.EMPTY_REGION, at=NodeRef(between, ""), names=(result.target_of(between),))
        if not has_merged:
            return Reason(Rule.NOT_MERGED, names=targets[:1])
        edge = (
            None
            if edge_path[0] in doubtful or edge_path[-1] in doubtful
            else sides.written(edge_path[0], edge_path[-1])
        )
        return (edge and reader.reason(edge, targets[0])) or Reason(Rule.DISAGREES)

    parted = (
        edge_path
        for edge_path in edge_paths
        if regions[edge_path[0]] is not regions[edge_path[-1]]
        or (not regions[edge_path[0]] and any(regions[each] for each in edge_path))
    )
    return Reading([Boundary(result, edge_path, reason(edge_path)) for edge_path in parted], len(doubtful))


class RegionReader:
    def __init__(self, sides: Sides) -> None:
        self.sides = sides
        self.is_relax = sides.trace.dialect is DialectName.RELAX
        merger = merged_composites if self.is_relax else merged_regions
        self.merged = functools.cache(functools.partial(merger, sides.trace, sides.given.snapshot))
        self._bindings = own_bindings(sides.nodes_of(sides.frame_of(""))) if self.is_relax else {}

    def group_of(self, index: int) -> Hashable:
        """None for the host."""
        given = self.sides.given
        region, steps = region_of(given, index), given.nodes[index].id.split("/")
        if region and region.is_function:
            return region
        for depth, position in enumerate(map(int, steps[:1] if self.is_relax else steps)):
            frame = self.sides.frame_of("".join(f"{each}/" for each in steps[:depth]))
            merged = self.merged(frame.holder)
            if merged.targets.get(group := merged.groups.get(position, -1)) and self._can_be_wrapped(position):
                return frame, group, self._bindings.get(position)
        return None

    def _can_be_wrapped(self, position: int) -> bool:
        if not self.is_relax:
            return True
        nodes = self.sides.nodes_of(self.sides.frame_of(""))
        return self.sides.given.function == "main" and nodes[self._bindings[position]].is_dataflow_block

    def reason(self, edge: WrittenEdge, target: str) -> Reason | None:
        nodes, merged, edge_path = self.sides.nodes_of(edge.frame), self.merged(edge.frame.holder), edge.edge_path

        def target_at(position: int) -> str:
            return merged.targets.get(merged.groups.get(position, -1), "")

        if not target_at(edge_path[0]) or not target_at(edge_path[-1]):
            return Reason(Rule.ALREADY_WRAPPED)
        if self.is_relax and self._bindings.get(edge_path[0]) != self._bindings.get(edge_path[-1]):
            return Reason(Rule.BLOCK_ENDS)
        for position in (
            each for each in edge_path[1:-1] if target_at(each) != target and not is_annotation(nodes[each])
        ):
            rule = _BARRIERS.get(nodes[position].kind, Rule.THROUGH_TUPLE if self.is_relax else Rule.TUPLE_ELSEWHERE)
            return Reason(rule, at=self.sides.spot(edge, position), names=(target, target_at(position)))
        breaks = [(a, b) for a, b in zip(edge_path, edge_path[1:]) if merged.groups.get(a) != merged.groups.get(b)]
        for rule, (start, end) in itertools.product((Rule.CYCLE, Rule.CYCLE_OF_GROUPS), breaks):
            if path := _detour(nodes, merged, start, end, may_leap=rule is Rule.CYCLE_OF_GROUPS):
                return self._cycle(edge, rule, path, target)
        return None

    def _cycle(self, edge: WrittenEdge, rule: Rule, path: list[int], target: str) -> Reason:
        nodes, merged = self.sides.nodes_of(edge.frame), self.merged(edge.frame.holder)
        shown = list(dict.fromkeys(_inside(nodes, each) for each in path))
        shown = [each for each in shown if nodes[each].kind in CALLS] or shown
        targets = (merged.targets.get(merged.groups.get(each, -1), "") for each in path)
        elsewhere = next((each for each in targets if each != target), target)
        return Reason(rule, path=tuple(self.sides.spot(edge, each) for each in shown), names=(target, elsewhere))


def _inside(nodes: list[Node], position: int) -> int:
    """For an annotation, the node in its region that it stands at."""
    if not is_annotation(nodes[position]):
        return position
    users = (at for at in range(position, len(nodes)) if position in nodes[at].inputs)
    return next(users, position) if nodes[position].op == BEGIN else nodes[position].inputs[0]


def _detour(nodes: list[Node], merged: Merged, start: int, end: int, may_leap: bool) -> list[int]:
    """The nodes outside both groups on a way from the one to the other. To leap is to go on from any of a group."""
    first, last = merged.groups.get(start), merged.groups.get(end)
    members: dict[int | None, list[int]] = {}
    for position, number in merged.groups.items():
        if may_leap or number == last:
            members.setdefault(number, []).append(position)
    # From the consumer first, so that the way which is told is the one nearest to it.
    for seeds in ([end], members[last]):
        following: dict[int, int | None] = dict.fromkeys(seeds)
        pending, leapt = deque(seeds), {first, last, None}
        while pending:
            position = pending.popleft()
            own = merged.groups.get(position)
            peers = members[own] if may_leap and own not in leapt else []
            leapt.add(own)
            for operand in (*nodes[position].inputs, *peers):
                group = merged.groups.get(operand)
                if group == first and own != last:
                    return _outside(position, following, merged, last)
                if group != first and operand not in following and nodes[operand].kind is not NodeKind.BLOCK:
                    following[operand] = position
                    pending.append(operand)
    return []


def _outside(position: int | None, following: dict[int, int | None], merged: Merged, last: int | None) -> list[int]:
    path = []
    while position is not None and merged.groups.get(position) != last:
        path.append(position)
        position = following[position]
    return path
