"""TVM's IndexedForwardGraph, which FuseOps works on: each node's OpPatternKind, and the kind of each edge out of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from passlens.passes.analysis.boundaries.reasons import KindSource, OpPatternKind, op_kind
from passlens.passes.graph.graph import CALLS_TO_TIR
from passlens.passes.protocol.boundaries import PassFacts, Trait
from passlens.passes.trace import (
    CALLS,
    VARIABLES,
    Binding,
    DialectName,
    Node,
    NodeKind,
    SnapshotKey,
    Trace,
    Type,
    TypeKind,
)

_SCALARS = {"int32", "int64", "float32", "float64", "bool"}  # Relay inlines scalar constants of these dtypes


@dataclass(slots=True)
class ForwardNode:
    kind: OpPatternKind = OpPatternKind.OPAQUE
    source: KindSource = KindSource.FORM
    kernel: str = ""
    extern_ref: bool = False  # its value is needed outside any fused group
    outputs: list[tuple[int, OpPatternKind]] = field(default_factory=list)  # each user, with the edge's kind


def forward_graph(trace: Trace, snapshot: SnapshotKey, function: str, facts: PassFacts) -> list[ForwardNode]:
    """One entry for each node of the function, in the same order."""
    nodes = trace.function(snapshot, function).nodes
    if trace.dialect is DialectName.RELAY:
        return _of_relay(trace, nodes, facts)
    return _of_relax(trace, snapshot, nodes, facts)


def kernel_kind(trace: Trace, snapshot: SnapshotKey, kernel: str) -> OpPatternKind | None:
    """None if the TIR function has no `op_pattern`."""
    is_there = kernel in trace.snapshots[snapshot].functions
    pattern = trace.attrs_of(trace.function(snapshot, kernel).nodes[-1].attrs).get("op_pattern") if is_there else None
    return op_kind(pattern[0]) if pattern else None


def _of_relay(trace: Trace, nodes: list[Node], facts: PassFacts) -> list[ForwardNode]:
    graph = [ForwardNode() for _ in nodes]
    types = [trace.type_of(node.type) for node in nodes]
    shapes = [ty.exact_shape if ty.kind is TypeKind.TENSOR else None for ty in types]  # int64(4) is not int32(4)
    for position in _preorder(trace, nodes):
        node, own, ty = nodes[position], graph[position], types[position]
        if node.kind is NodeKind.CONST and ty.shape == () and ty.dtype in _SCALARS:
            own.kind = OpPatternKind.ELEMENTWISE
        elif node.kind is NodeKind.CALL:
            is_dynamic = facts.has(node.op, Trait.SHAPE_FROM_DATA) and any(inner.any_sizes for inner in ty.walk())
            is_dynamic &= node.op != "strided_slice"  # whose bounds are attributes
            own.source = KindSource.DYNAMIC if is_dynamic else KindSource.OPERATOR
            own.kind = OpPatternKind.OPAQUE if is_dynamic else op_kind(facts.kinds.get(node.op))
        elif node.kind is NodeKind.APPLY:
            own.source = KindSource.FUNCTION
        elif node.kind is NodeKind.TUPLE:
            own.kind = OpPatternKind.TUPLE
        elif node.kind is NodeKind.FIELD and _holds_only_tensors(types[node.inputs[0]]):
            own.kind = OpPatternKind.INJECTIVE
        for operand in node.inputs:
            shape = shapes[operand]
            if node.kind in CALLS:
                keeps_shape = own.kind is OpPatternKind.BROADCAST and shape is not None and shape == shapes[position]
                graph[operand].outputs.append((position, OpPatternKind.ELEMENTWISE if keeps_shape else own.kind))
            elif own.kind is OpPatternKind.INJECTIVE or (own.kind is OpPatternKind.TUPLE and shape is not None):
                graph[operand].outputs.append((position, OpPatternKind.INJECTIVE))
            else:
                graph[operand].extern_ref = True
    return graph


def _preorder(trace: Trace, nodes: list[Node]) -> Iterator[int]:
    """Visits nodes in the order in which TVM lists uses, which affects postponed fusing. Skips regions, as TVM does."""
    pending, seen = [len(nodes) - 1], set()
    while pending:
        node = nodes[position := pending.pop()]
        if position not in seen and not (node.kind is NodeKind.FUNCTION and "Compiler" in trace.attrs_of(node.attrs)):
            seen.add(position)
            pending += reversed(node.inputs)
            yield position


def _holds_only_tensors(tuple_type: Type) -> bool:
    return all(inner.kind is TypeKind.TENSOR for inner in tuple_type.fields)


def own_bindings(nodes: list[Node]) -> dict[int, int]:
    """The block of each top-level binding of a Relax function. Branches and inner functions are left out."""
    body = nodes[nodes[-1].inputs[-1]]
    blocks = body.inputs[:-1] if body.kind is NodeKind.SCOPE else ()
    return {binding: block for block in blocks for binding in nodes[block].inputs}


def _of_relax(trace: Trace, snapshot: SnapshotKey, nodes: list[Node], facts: PassFacts) -> list[ForwardNode]:
    graph, bindings = [ForwardNode() for _ in nodes], own_bindings(nodes)
    inputs = trace.attrs_of(nodes[-1].attrs).get("num_input")
    weights = set(nodes[-1].inputs[int(inputs[0]) : -1]) if inputs and inputs[0].isdecimal() else set()
    for position in bindings:
        node, own = nodes[position], graph[position]
        own.extern_ref, operands = node.bound is not Binding.DATAFLOW, list(node.inputs)
        if node.op in CALLS_TO_TIR:
            own.kernel, operands = nodes[node.inputs[0]].op, operands[1:2]
            kind = kernel_kind(trace, snapshot, own.kernel)
            own.kind = OpPatternKind.OPAQUE if kind is None else kind
            own.source = KindSource.NOT_ANNOTATED if kind is None else KindSource.KERNEL
        elif node.kind is NodeKind.CALL:
            own.source = KindSource.NOT_LOWERED if facts.has(node.op, Trait.LEGALISED) else KindSource.NOT_TIR
        elif node.kind is NodeKind.APPLY:
            own.source, operands = KindSource.FUNCTION, operands[1:]
        elif node.kind is NodeKind.FIELD and node.inputs[0] not in weights:
            own.kind = OpPatternKind.INJECTIVE
        elif node.kind is NodeKind.MATCH_CAST:
            operands = []  # TVM adds no edge into a match_cast
        seen = set(operands)
        for operand in operands:  # grows by the unbound expressions inside an operand
            if operand in bindings:
                graph[operand].outputs.append((position, own.kind))
            elif nodes[operand].kind not in VARIABLES:
                fresh = set(nodes[operand].inputs) - seen
                seen |= fresh
                operands += sorted(fresh)
    return graph
