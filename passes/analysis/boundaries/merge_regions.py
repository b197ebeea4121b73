"""Why two neighbouring operators are not in one region.

The boundaries come from TVM's real result, and the reasons from our model of the merging pass, run on its input.
"""

from __future__ import annotations

import functools
import itertools
from collections import deque
from collections.abc import Hashable

from passlens.passes.analysis.boundaries.before_after import BeforeAfter, InputEdge
from passlens.passes.analysis.boundaries.forward_graph import own_bindings
from passlens.passes.analysis.boundaries.reasons import Boundary, FunctionReport, NodeRef, Reason
from passlens.passes.analysis.boundaries.region_merger import MergedGroups, merged_composites, merged_regions
from passlens.passes.analysis.boundaries.rules import Rule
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


def explain_regions(sides: BeforeAfter, has_merged: bool) -> FunctionReport:
    """If a merging pass has run, `sides.before` is that pass's input."""
    result = sides.after
    regions = [region_of(result, index) for index in range(len(result.nodes))]
    explainer = RegionExplainer(sides)
    paths, disputed = list(all_edge_paths(result)), set()
    modelled = {index: explainer.group_of(earlier) for index, earlier in sides.calls() if has_merged}
    # Compare edge by edge, because PartitionGraph splits a region that only a tuple of results holds together.
    for ends in ({path[0], path[-1]} for path in paths):
        if ends <= modelled.keys() and len({modelled[end] for end in ends}) != len({regions[end] for end in ends}):
            disputed |= ends

    def reason(path: EdgePath) -> Reason:
        targets = tuple(region.title if region else "" for region in (regions[path[0]], regions[path[-1]]))
        if targets[0] != targets[1]:
            return Reason(Rule.OTHER_TARGET, names=targets)
        if regions[path[0]] is regions[path[-1]]:
            between = next(index for index in path if regions[index] is not regions[path[0]])
            return Reason(Rule.EMPTY_REGION, at=NodeRef(between, ""), names=(result.target_of(between),))
        if not has_merged:
            return Reason(Rule.NOT_MERGED, names=targets[:1])
        ends = path[0], path[-1]
        edge = sides.input_edge(*ends) if disputed.isdisjoint(ends) else None
        return (edge and explainer.reason(edge, targets[0])) or Reason(Rule.DISAGREES)

    cut = (
        path
        for path in paths
        if regions[path[0]] is not regions[path[-1]] or (not regions[path[0]] and any(regions[index] for index in path))
    )
    return FunctionReport([Boundary(result, path, reason(path)) for path in cut], len(disputed))


class RegionExplainer:
    def __init__(self, sides: BeforeAfter) -> None:
        self.sides = sides
        self.is_relax = sides.trace.dialect is DialectName.RELAX
        stops = any(step.facts.stops_at_tuples for _, step in sides.trace.walk() if step.facts)
        merger = functools.partial(merged_composites, stops_at_tuples=stops) if self.is_relax else merged_regions
        self.merged = functools.cache(functools.partial(merger, sides.trace, sides.before.snapshot))
        self._bindings = own_bindings(sides.nodes_of(sides.frame_of(""))) if self.is_relax else {}

    def group_of(self, index: int) -> Hashable:
        """The group that our model puts a node of the pass's input in; None for the host."""
        before = self.sides.before
        region, steps = region_of(before, index), before.nodes[index].id.split("/")
        if region and region.is_function:
            return region
        for depth, position in enumerate(map(int, steps[:1] if self.is_relax else steps)):
            frame = self.sides.frame_of("".join(f"{step}/" for step in steps[:depth]))
            merged = self.merged(frame.function)
            if merged.targets.get(group := merged.groups.get(position, -1)) and self._can_be_wrapped(position):
                return frame, group, self._bindings.get(position)
        return None

    def _can_be_wrapped(self, position: int) -> bool:
        if not self.is_relax:
            return True
        nodes = self.sides.nodes_of(self.sides.frame_of(""))
        return self.sides.before.function == "main" and nodes[self._bindings[position]].is_dataflow_block

    def reason(self, edge: InputEdge, target: str) -> Reason | None:
        nodes, merged, edge_path = self.sides.nodes_of(edge.frame), self.merged(edge.frame.function), edge.path

        def target_at(position: int) -> str:
            return merged.targets.get(merged.groups.get(position, -1), "")

        if not target_at(edge_path[0]) or not target_at(edge_path[-1]):
            return Reason(Rule.ALREADY_WRAPPED)
        if self.is_relax and self._bindings.get(edge_path[0]) != self._bindings.get(edge_path[-1]):
            return Reason(Rule.BLOCK_ENDS)
        for position in edge_path[1:-1]:
            if target_at(position) != target and not is_annotation(nodes[position]):
                default = Rule.THROUGH_TUPLE if self.is_relax else Rule.TUPLE_ELSEWHERE
                rule = _BARRIERS.get(nodes[position].kind, default)
                return Reason(rule, at=self.sides.node_ref(edge, position), names=(target, target_at(position)))
        breaks = [(a, b) for a, b in zip(edge_path, edge_path[1:]) if merged.groups.get(a) != merged.groups.get(b)]
        for rule, (start, end) in itertools.product((Rule.CYCLE, Rule.CYCLE_OF_GROUPS), breaks):
            if path := _detour(nodes, merged, start, end, through_groups=rule is Rule.CYCLE_OF_GROUPS):
                return self._cycle(edge, rule, path, target)
        return None

    def _cycle(self, edge: InputEdge, rule: Rule, path: list[int], target: str) -> Reason:
        nodes, merged = self.sides.nodes_of(edge.frame), self.merged(edge.frame.function)
        shown = list(dict.fromkeys(_inside(nodes, position) for position in path))
        shown = [position for position in shown if nodes[position].kind in CALLS] or shown
        targets = (merged.targets.get(merged.groups.get(position, -1), "") for position in path)
        elsewhere = next((other for other in targets if other != target), target)
        return Reason(
            rule, path=tuple(self.sides.node_ref(edge, position) for position in shown), names=(target, elsewhere)
        )


def _inside(nodes: list[Node], position: int) -> int:
    """For an annotation, the node next to it inside its region. Any other node is returned as it is."""
    if not is_annotation(nodes[position]):
        return position
    users = (at for at in range(position, len(nodes)) if position in nodes[at].inputs)
    return next(users, position) if nodes[position].op == BEGIN else nodes[position].inputs[0]


def _detour(nodes: list[Node], merged: MergedGroups, start: int, end: int, through_groups: bool) -> list[int]:
    """The nodes on a path that leaves the group of `start` and enters the group of `end`, which would make a cycle.

    With `through_groups`, the path may enter a third group at one member and leave it from another.
    """
    first, last = merged.groups.get(start), merged.groups.get(end)
    members: dict[int | None, list[int]] = {}
    for position, number in merged.groups.items():
        if through_groups or number == last:
            members.setdefault(number, []).append(position)
    # Search from the consumer first, so that the path nearest to it is the one reported.
    for seeds in ([end], members[last]):
        following: dict[int, int | None] = dict.fromkeys(seeds)
        pending, entered = deque(seeds), {first, last, None}
        while pending:
            position = pending.popleft()
            own = merged.groups.get(position)
            peers = members[own] if through_groups and own not in entered else []
            entered.add(own)
            for operand in (*nodes[position].inputs, *peers):
                group = merged.groups.get(operand)
                if group == first and own != last:
                    return _outside(position, following, merged, last)
                if group != first and operand not in following and nodes[operand].kind is not NodeKind.BLOCK:
                    following[operand] = position
                    pending.append(operand)
    return []


def _outside(
    position: int | None, following: dict[int, int | None], merged: MergedGroups, last: int | None
) -> list[int]:
    path = []
    while position is not None and merged.groups.get(position) != last:
        path.append(position)
        position = following[position]
    return path
