"""Models of TVM's RegionMerger (MergeCompilerRegions) and CompositeGroupsBuilder (MergeCompositeFunctions)."""

from __future__ import annotations

from dataclasses import dataclass

from passlens.passes.analysis.boundaries.forward_graph import own_bindings
from passlens.passes.graph.regions import HOST, annotated_regions
from passlens.passes.protocol.inlining import BEGIN, END
from passlens.passes.trace import CALLS, Node, NodeKind, SnapshotKey, Trace, TypeKind, unquoted


@dataclass
class MergedGroups:
    """The groups that the pass forms in one function. A group's number is the position of one of its members."""

    groups: dict[int, int]  # by node position
    targets: dict[int, str]  # by group; "" for the host


class _Groups:
    def __init__(self) -> None:
        self.parent: dict[int, int] = {}
        self.restricted: dict[int, set[int]] = {}  # by group: the upstream groups that it must not be merged with

    def root(self, member: int) -> int:
        parent = self.parent
        while parent.setdefault(member, member) != member:
            parent[member] = member = parent[parent[member]]
        return member

    def restricted_roots(self, member: int) -> set[int]:
        group = self.root(member)
        self.restricted[group] = {self.root(other) for other in self.restricted.get(group, ())}
        return self.restricted[group]


def merged_regions(trace: Trace, snapshot: SnapshotKey, name: str) -> MergedGroups:
    """TVM merges the host's regions too, so it can see a cycle of regions that no value follows."""
    function, groups, targets = trace.function(snapshot, name), _Groups(), {}
    nodes, parents = function.nodes, dict[int, list[int]]()
    for region in annotated_regions(trace, function):
        number = min(region.annotations)
        groups.parent.update(dict.fromkeys((*region.members, *region.annotations), number))
        targets[number] = region.targets[0]
        parents[number] = [nodes[at].inputs[0] for at in region.annotations if nodes[at].op == BEGIN]
    done = set()
    for position in (at for at, node in enumerate(nodes) if node.op == END and at in groups.parent):
        if (region_number := groups.root(position)) in done:
            continue
        done.add(region_number)
        direct = {groups.root(parent) for parent in parents[region_number] if parent in groups.parent}
        branches = {branch for parent in parents[region_number] for branch in _in_branches(nodes, parent, groups)}
        restricted = set().union(*map(groups.restricted_roots, direct | branches))
        restricted |= {parent for parent in direct if targets[parent] != targets[region_number]}
        groups.restricted[region_number] = restricted
        groups.parent.update(dict.fromkeys(direct - restricted, region_number))
    roots = {position: groups.root(position) for position in list(groups.parent)}
    return MergedGroups(roots, {number: "" if target == HOST else target for number, target in targets.items()})


def _in_branches(nodes: list[Node], position: int, groups: _Groups) -> list[int]:
    pending = [position] if position not in groups.parent else []
    for at in pending:  # grows
        pending += nodes[at].inputs if nodes[at].kind is NodeKind.IF and at not in groups.parent else ()
    return [groups.root(at) for at in pending if at in groups.parent]


def merged_composites(trace: Trace, snapshot: SnapshotKey, name: str, stops_at_tuples: bool = False) -> MergedGroups:
    nodes, groups, targets = trace.function(snapshot, name).nodes, _Groups(), dict[int, str]()
    bindings, only_indexed = own_bindings(nodes), _only_indexed(nodes)

    def depend(member: int, operands: list[int]) -> None:
        group = groups.root(member)
        for operand in (root for root in map(groups.root, operands) if root != group):
            groups.restricted.setdefault(group, set()).update([operand], groups.restricted_roots(operand))

    for position, node in enumerate(nodes):
        operands = list(node.inputs[1:] if node.kind is NodeKind.APPLY else node.inputs)
        parents = {groups.root(operand) for operand in operands}
        if node.kind is NodeKind.ALIAS:
            groups.parent[position] = groups.root(node.inputs[0])
        elif node.kind in CALLS:
            targets[position] = target = _target_of_call(trace, snapshot, nodes, node) if position in bindings else ""
            restricted = set().union(*map(groups.restricted_roots, parents))
            for group in (parent for parent in parents - restricted if target and targets.get(parent) == target):
                groups.parent[group] = position
                groups.restricted.setdefault(position, set()).update(groups.restricted.get(group, ()))
            inner = [field for operand in operands if not nodes[operand].bound for field in nodes[operand].inputs]
            depend(position, [*operands, *inner])
        elif node.kind in (NodeKind.TUPLE, NodeKind.FIELD) and not stops_at_tuples:
            whole = position if node.kind is NodeKind.TUPLE else node.inputs[0]
            fields = trace.type_of(nodes[whole].type).fields
            if any(inner.kind is TypeKind.TUPLE for inner in fields):  # a nested tuple is not looked into
                continue
            if whole in only_indexed and len(parents) == 1 and targets.get(min(parents)):
                groups.parent[position] = min(parents)
            else:
                depend(position, operands)
    return MergedGroups({position: groups.root(position) for position in range(len(nodes))}, targets)


def _target_of_call(trace: Trace, snapshot: SnapshotKey, nodes: list[Node], call: Node) -> str:
    callee = nodes[call.inputs[0]] if call.kind is NodeKind.APPLY else call
    if callee.kind is not NodeKind.GLOBAL or callee.op not in trace.snapshots[snapshot].functions:
        return ""
    composite = trace.attrs_of(trace.function(snapshot, callee.op).nodes[-1].attrs).get("Composite")
    return unquoted(composite).partition(".")[0] if composite else ""


def _only_indexed(nodes: list[Node]) -> set[int]:
    """The tuples that are never used whole, only through their fields. Aliases are followed."""
    origin, indexed, used_whole = list(range(len(nodes))), set[int](), set[int]()
    for position, node in enumerate(nodes):
        operands = node.inputs[-1:] if node.kind is NodeKind.SCOPE else node.inputs
        if node.kind is NodeKind.ALIAS:
            origin[position] = origin[operands[0]]
        elif node.kind is not NodeKind.BLOCK:
            (indexed if node.kind is NodeKind.FIELD else used_whole).update(origin[operand] for operand in operands)
    return {position for position, first in enumerate(origin) if first in indexed and first not in used_whole}
