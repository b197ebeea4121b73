"""The Python for a pattern that matches given nodes."""

from __future__ import annotations

import builtins
import itertools
import json
import keyword
import re
from collections import Counter
from collections.abc import Collection

from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.operators import short_name
from passlens.passes.trace import BadInput, DialectName, NodeKind

MAX_NODES = 200
_MODULES = {DialectName.RELAY: "tvm.relay.dataflow_pattern", DialectName.RELAX: "tvm.relax.dpl"}
_CONSTANT = {DialectName.RELAY: "is_constant", DialectName.RELAX: "is_const"}
_PLUMBING = (NodeKind.TUPLE, NodeKind.FIELD)
_TAKEN_NAMES = {"pattern", "patterns", "wildcard", *keyword.kwlist, *dir(builtins)}


def with_plumbing(graph: Graph, chosen: Collection[int]) -> list[int]:
    """The chosen nodes, the tuples that they take, and the tuple fields that connect them."""
    members = set(chosen)

    def leads_to_member(index: int) -> bool:
        node = graph.nodes[index]
        if node.kind in _PLUMBING and any([leads_to_member(operand) for operand in node.inputs]):  # noqa: C419 - all must run
            members.add(index)
        return index in members

    for index in chosen:
        for operand in graph.nodes[index].inputs:
            leads_to_member(operand)
            if graph.nodes[operand].kind is NodeKind.TUPLE:  # Relay raises on a composite that takes a tuple
                members.add(operand)
    return sorted(members)


def ends_of(graph: Graph, members: list[int]) -> list[int]:
    used = {operand for index in members for operand in graph.nodes[index].inputs}
    return [index for index in members if index not in used]


def pattern_text(graph: Graph, members: list[int]) -> str:
    """Python that defines `pattern`. A value that is used twice is one object, and a bound weight is a constant."""
    if len(members) > MAX_NODES:
        raise BadInput(f"a pattern may have at most {MAX_NODES} nodes, and these are {len(members):,}.")
    dialect, taken = graph.trace.dialect, set(_TAKEN_NAMES)
    uses = Counter(operand for index in members for operand in graph.nodes[index].inputs)
    spelled: dict[int, str] = {}
    lines = []

    def define(index: int, stem: str, text: str) -> None:
        stem = re.sub(r"\W|^(?=\d)", "_", stem, flags=re.A)
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        spelled[index] = "pattern" if index == members[-1] else next(name for name in names if name not in taken)
        taken.add(spelled[index])
        lines.append(f"{spelled[index]} = {text}")

    for index in members:
        node = graph.nodes[index]
        for operand in (at for at in node.inputs if at not in spelled):
            leaf = f"{_CONSTANT[dialect]}()" if graph.nodes[operand].kind is NodeKind.CONST else "wildcard()"
            spelled[operand] = leaf
            if uses[operand] > 1:
                define(operand, "x", leaf)
        operands = ", ".join(spelled[at] for at in node.inputs)
        if node.kind is NodeKind.TUPLE:
            define(index, "fields", f"is_tuple([{operands}])")
        elif node.kind is NodeKind.FIELD:
            define(index, "field", f"is_tuple_get_item({operands}, {node.raw.index})")
        else:
            callee = ["wildcard()"] if node.callee else []  # of a call_tir, which the graph shows as one node
            arguments = ", ".join([*callee, *filter(None, [operands])])
            define(index, short_name(node.op), f"is_op({json.dumps(node.op)})({arguments})")
    functions = sorted(set(re.findall(r"\b(is_[a-z_]+|wildcard)\(", "\n".join(lines))))
    return "\n".join([f"from {_MODULES[dialect]} import {', '.join(functions)}", *lines])
