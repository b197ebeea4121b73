"""Composites whose body is not what their pattern describes."""

from __future__ import annotations

from collections.abc import Iterator

from passlens.passes.analysis.lints.snapshot import Keyed
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.graph.op_counts import own_graphs
from passlens.passes.trace import (
    CONSTRAINTS,
    Finding,
    FindingCode,
    NodeKind,
    PartKind,
    PatternPart,
    SnapshotKey,
    Step,
    Trace,
    plain,
)


def bad_composites(trace: Trace, step: Step, snapshot: SnapshotKey) -> Iterator[Keyed]:
    for graph in own_graphs(trace, snapshot):
        for group, members in zip(graph.groups, graph.members):
            patterns = [
                entry.parts for entry in step.table if group.kind is GroupKind.COMPOSITE and entry.name == group.title
            ]
            inside = set(members)
            if patterns and not any(
                _covers(parts, len(parts) - 1, graph, root, inside) for parts in patterns for root in members
            ):
                calls = [graph.nodes[index] for index in members if graph.nodes[index].kind is NodeKind.CALL]
                ops = ", ".join(node.op for node in calls) or "no operator"
                message = (
                    f"A composite named {group.title} holds only {ops}, which is not what its pattern describes. "
                    "Two matches shared a node, or one crossed a dataflow block. Refuse such matches in the check."
                )
                nodes = [node.origin.position for node in calls]
                yield (
                    (group.title, ops),
                    Finding(FindingCode.BAD_COMPOSITE, plain(message), group.origin.function, nodes),
                )


def _covers(parts: list[PatternPart], number: int, graph: Graph, index: int, inside: set[int]) -> bool:
    """Whether all of a pattern's operators are inside the composite. Leaves and constraints match what is outside."""
    part, node = parts[number], graph.nodes[index]

    def covers(child: int, target: int = index) -> bool:
        return _covers(parts, child, graph, target, inside)

    if part.kind is PartKind.OP:
        return node.op == part.text
    if part.kind in (PartKind.ALT, PartKind.AND):
        return (any if part.kind is PartKind.ALT else all)(map(covers, part.children))
    if part.kind in (*CONSTRAINTS, PartKind.DOMINATOR):
        return covers(part.children[2 if part.kind is PartKind.DOMINATOR else 0])
    if part.kind not in (PartKind.CALL, PartKind.FIELD, PartKind.TUPLE) or (
        part.kind is PartKind.TUPLE and index not in inside
    ):
        return True
    if index not in inside:
        return parts[part.children[0]].kind is PartKind.FUNCTION  # a called function is a group of its own here
    operands = part.children[1:] if part.kind is PartKind.CALL else part.children
    if part.kind is PartKind.CALL and not covers(part.children[0]):
        return {node.op, parts[part.children[0]].text} == {"multiply", "divide"}  # TVM reassociates these
    operands = operands[1:] if node.callee else operands
    return any(all(map(covers, operands, inputs)) for inputs in (node.inputs, node.inputs[::-1]))
