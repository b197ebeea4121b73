"""Our reading of MergeCompilerRegions and of MergeCompositeFunctions. Each gives the groups that its pass forms."""

from __future__ import annotations

from dataclasses import dataclass

from passlens.passes.analysis.boundaries.fusion_graph import own_bindings
from passlens.passes.graph.regions import HOST, annotated_regions
from passlens.passes.protocol.inlining import BEGIN, END
from passlens.passes.trace import CALLS, Node, NodeKind, SnapshotKey, Trace, unquoted


@dataclass
class Merged:
    """By position in a function. A group's number is one of its members' positions."""

    groups: dict[int, int]
    targets: dict[int, str]  # by group; nothing for the host


class _Groups:
    def __init__(self) -> None:
        self.parent: dict[int, int] = {}
        self.behind: dict[int, set[int]] = {}  # groups that one must not be merged with, by any of their members

    def root(self, member: int) -> int:
        parent = self.parent
        while parent.setdefault(member, member) != member:
            parent[member] = member = parent[parent[member]]
        return member

    def roots_behind(self, member: int) -> set[int]:
        group = self.root(member)
        self.behind[group] = {self.root(each) for each in self.behind.get(group, ())}
        return self.behind[group]


def merged_regions(trace: Trace, snapshot: SnapshotKey, name: str) -> Merged:
    """The host's regions are merged too, which is why TVM sometimes sees a cycle that no value takes."""
    function, groups, targets = trace.function(snapshot, name), _Groups(), {}
    nodes, parents = function.nodes, dict[int, list[int]]()
    for region in annotated_regions(trace, function):
        number = min(region.annotations)
        groups.parent.update(dict.fromkeys((*region.members, *region.annotations), number))
        targets[number] = region.targets[0]
        parents[number] = [nodes[each].inputs[0] for each in region.annotations if nodes[each].op == BEGIN]
    done = set()
    for position in (at for at, node in enumerate(nodes) if node.op == END and at in groups.parent):
        if (region_number := groups.root(position)) in done:
            continue
        done.add(region_number)
        direct = {groups.root(each) for each in parents[region_number] if each in groups.parent}
        branches = {each for parent in parents[region_number] for each in _in_branches(nodes, parent, groups)}
        behind = set().union(*map(groups.roots_behind, direct | branches))
        behind |= {each for each in direct if targets[each] != targets[region_number]}
        groups.behind[region_number] = behind
        groups.parent.update(dict.fromkeys(direct - behind, region_number))
    roots = {position: groups.root(position) for position in list(groups.parent)}
    return Merged(roots, {number: "" if target == HOST else target for number, target in targets.items()})


def _in_branches(nodes: list[Node], position: int, groups: _Groups) -> list[int]:
    pending = [position] if position not in groups.parent else []
    for each in pending:  # grows
        pending += nodes[each].inputs if nodes[each].kind is NodeKind.IF and each not in groups.parent else ()
    return [groups.root(each) for each in pending if each in groups.parent]


def merged_composites(trace: Trace, snapshot: SnapshotKey, name: str) -> Merged:
    nodes, groups, targets = trace.function(snapshot, name).nodes, _Groups(), dict[int, str]()
    bindings, only_indexed = own_bindings(nodes), _only_indexed(nodes)

    def depend(member: int, operands: list[int]) -> None:
        group = groups.root(member)
        for operand in (each for each in map(groups.root, operands) if each != group):
            groups.behind.setdefault(group, set()).update([operand], groups.roots_behind(operand))

    for position, node in enumerate(nodes):
        operands = list(node.inputs[node.kind is NodeKind.APPLY :])
        around = {groups.root(each) for each in operands}
        if node.kind is NodeKind.ALIAS:
            groups.parent[position] = groups.root(node.inputs[0])
        elif node.kind in CALLS:
            targets[position] = target = _target_of_call(trace, snapshot, nodes, node) if position in bindings else ""
            behind = set().union(*map(groups.roots_behind, around))
            for group in (each for each in around - behind if target and targets.get(each) == target):
                groups.parent[group] = position
                groups.behind.setdefault(position, set()).update(groups.behind.get(group, ()))
            inner = [each for operand in operands if not nodes[operand].bound for each in nodes[operand].inputs]
            depend(position, [*operands, *inner])
        elif node.kind in (NodeKind.TUPLE, NodeKind.FIELD):
            whole = position if node.kind is NodeKind.TUPLE else node.inputs[0]
            if "(" in trace.type_text(nodes[whole].type)[1:]:  # a nested tuple is not looked into
                continue
            if whole in only_indexed and len(around) == 1 and targets.get(min(around)):
                groups.parent[position] = min(around)
            else:
                depend(position, operands)
    return Merged({position: groups.root(position) for position in range(len(nodes))}, targets)


def _target_of_call(trace: Trace, snapshot: SnapshotKey, nodes: list[Node], call: Node) -> str:
    callee = nodes[call.inputs[0]] if call.kind is NodeKind.APPLY else call
    if callee.kind is not NodeKind.GLOBAL or callee.op not in trace.snapshots[snapshot].functions:
        return ""
    composite = trace.attrs_of(trace.function(snapshot, callee.op).nodes[-1].attrs).get("Composite")
    return unquoted(composite).partition(".")[0] if composite else ""


def _only_indexed(nodes: list[Node]) -> set[int]:
    """The tuples of which only fields are taken, under whatever names."""
    origin, indexed, used_whole = list(range(len(nodes))), set[int](), set[int]()
    for position, node in enumerate(nodes):
        operands = node.inputs[-1:] if node.kind is NodeKind.SCOPE else node.inputs
        if node.kind is NodeKind.ALIAS:
            origin[position] = origin[operands[0]]
        elif node.kind is not NodeKind.BLOCK:
            (indexed if node.kind is NodeKind.FIELD else used_whole).update(origin[each] for each in operands)
    return {position for position, first in enumerate(origin) if first in indexed and first not in used_whole}
