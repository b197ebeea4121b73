"""The pattern for some nodes, as data: equal for blocks that are built alike, whatever the order of their nodes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from passlens.passes.analysis.suggest.free_calls import PLUMBING, callee_stem
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import BadInput, DialectName, Kind, NodeKind, unquoted

MAX_NODES = 200
_COMMUTATIVE = {"add", "multiply", "relax.add", "relax.multiply"}


class Grouping(Kind):
    """Of a convolution's channels. Back ends have other kernels for each."""

    PLAIN = "plain"
    GROUPED = "grouped"
    DEPTHWISE = "depthwise"


class Part(NamedTuple):
    kind: NodeKind  # PARAM stands for any value
    op: str = ""
    operands: tuple[int, ...] = ()  # earlier parts
    callee: str = ""  # "@" and a kernel's name, or a packed function's
    grouping: Grouping | None = None  # none if any will do


Parts = tuple[Part, ...]  # the root is last
Groups = Mapping[int, Collection[int]]  # the values of `groups` that each part with a grouping accepts


def groups_of(graph: Graph, index: int) -> int | None:
    node = graph.nodes[index]
    groups = graph.trace.attrs_of(node.raw.attrs).get("groups") if "conv" in node.op else None
    return int(unquoted(groups)) if groups and unquoted(groups).isdecimal() else None


def grouping_of(graph: Graph, index: int) -> Grouping | None:
    trace, node, groups = graph.trace, graph.nodes[index], groups_of(graph, index)
    if groups in (None, 1):
        return Grouping.PLAIN if groups else None
    layout = re.findall(r"\D", unquoted(trace.attrs_of(node.raw.attrs).get("data_layout", ("", ""))))
    shape = trace.type_of(graph.nodes[node.inputs[0]].raw.type).shape or ()
    return Grouping.DEPTHWISE if dict(zip(layout, shape)).get("C") == groups else Grouping.GROUPED


def with_plumbing(graph: Graph, chosen: Collection[int]) -> list[int]:
    """The chosen nodes, the tuples that they take, and the tuple fields that connect them."""
    nodes, members = graph.nodes, set(chosen)

    def leads_to_member(index: int) -> bool:
        node = nodes[index]
        if node.kind in PLUMBING and any([leads_to_member(operand) for operand in node.inputs]):  # noqa: C419 - all must run
            members.add(index)
        return index in members

    for index in chosen:
        for operand in nodes[index].inputs:
            leads_to_member(operand)
            node = nodes[operand]
            holds_tensors = any(nodes[at].kind is not NodeKind.VALUE for at in node.inputs)
            is_relay = graph.trace.dialect is DialectName.RELAY  # which raises on a composite that takes a tuple
            if node.kind is NodeKind.TUPLE and (is_relay or (holds_tensors and not node.bound)):
                members.add(operand)
    return sorted(members)


def ends_of(graph: Graph, members: list[int]) -> list[int]:
    used = {operand for index in members for operand in graph.nodes[index].inputs}
    return [index for index in members if index not in used]


def parts_of(graph: Graph, members: list[int], tells_groups: bool = False) -> tuple[Parts, list[int]]:
    """The pattern, and the node of each part. A value that is used twice is one part."""
    if len(members) > MAX_NODES:
        raise BadInput(f"a pattern may have at most {MAX_NODES} nodes, and these are {len(members):,}.")
    inside, uses = set(members), Counter(operand for index in members for operand in graph.nodes[index].inputs)
    parts: list[Part] = []
    position: dict[int, int] = {}

    def add(index: int) -> int:
        if index in position:
            return position[index]
        node = graph.nodes[index]
        part = Part(NodeKind.CONST if node.kind is NodeKind.CONST else NodeKind.PARAM)
        if index in inside:
            operands = node.inputs
            if node.op in _COMMUTATIVE and any(operand in inside for operand in operands):
                operands = sorted(operands, key=lambda operand: operand not in inside and uses[operand] == 1)
            callee = f"@{callee_stem(graph, index)}" if node.kernel else node.callee
            grouping = grouping_of(graph, index) if tells_groups else None
            part = Part(node.kind, node.op, tuple(map(add, operands)), callee, grouping)
        position[index] = len(parts)
        parts.append(part)
        return position[index]

    add(members[-1])
    return tuple(parts), list(position)


def calls_matched(parts: Parts, groups: Groups, graph: Graph, root: int) -> list[int]:
    """The calls that the pattern fits at a node, as TVM's matchers would find. Empty if it does not fit."""

    def match(at: int, index: int, bound: dict[int, int]) -> dict[int, int] | None:
        part, node = parts[at], graph.nodes[index]
        if at in bound:
            return bound if bound[at] == index else None
        if part.kind is not NodeKind.PARAM and part.kind is not node.kind:
            return None
        if part.kind in (NodeKind.PARAM, NodeKind.CONST):
            return bound | {at: index}
        # Relax takes a kernel's name for a match if it only contains the wanted name.
        has_callee = part.callee[1:] in node.kernel if node.kernel else part.callee == node.callee
        if part.op != node.op or len(part.operands) != len(node.inputs) or not has_callee:
            return None
        if part.grouping and groups_of(graph, index) not in groups[at]:
            return None
        for operands in (node.inputs, node.inputs[::-1])[: 1 + (node.op in _COMMUTATIVE)]:
            found: dict[int, int] | None = bound | {at: index}
            for wanted, operand in zip(part.operands, operands):
                found = found and match(wanted, operand, found)
            if found:
                return found
        return None

    found = match(len(parts) - 1, root, {}) or {}
    return [index for at, index in found.items() if parts[at].kind is NodeKind.CALL]
