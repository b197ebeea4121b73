"""Estimates from types alone how much an operator computes, and how large a value is."""

from __future__ import annotations

import re
from typing import NamedTuple
from weakref import WeakKeyDictionary

from passlens.passes.analysis.offload.amounts import Amount, product, total
from passlens.passes.analysis.offload.sizes import Sizes
from passlens.passes.graph.graph import NO_GROUP, Graph
from passlens.passes.protocol.ir_types import UNTYPED, Type, TypeKind
from passlens.passes.protocol.operators import short_name
from passlens.passes.trace import DialectName, TypeKey, unquoted

USUAL_BITS = 32  # for an unknown dtype
_PRODUCTS = {"dense", "dense_pack", "contrib_dense_pack", "matmul", "batch_matmul", "linear"}
_READ_LITTLE = {"take", "gather", "strided_slice", "shape_of"}
_SIZES_BY_GROUP: WeakKeyDictionary[Graph, dict[int, Sizes]] = WeakKeyDictionary()
_TENSORS: WeakKeyDictionary[Sizes, dict[TypeKey, list[Tensor]]] = WeakKeyDictionary()


class Tensor(NamedTuple):
    sizes: tuple[Amount, ...]
    elements: Amount
    bytes: Amount
    is_static: bool


_SCALAR = Tensor((), Amount(1), Amount(), is_static=True)


def tensors_in(sizes: Sizes, key: TypeKey) -> list[Tensor]:
    """One tensor, or the tensors of a tuple."""
    known = _TENSORS.setdefault(sizes, {})
    if key not in known:
        whole = sizes.trace.type_of(key)
        is_object = whole.kind is TypeKind.UNKNOWN and key and sizes.trace.dialect is DialectName.RELAX
        # A KV cache's handle, a shape or a number counts as a scalar.
        is_scalar = is_object or whole.kind in (TypeKind.OTHER, TypeKind.PRIM)
        tensors = [_tensor(sizes, ty) for ty in whole.tensors()]
        known[key] = tensors or [_SCALAR if is_scalar else _tensor(sizes, UNTYPED)]
    return known[key]


def _tensor(sizes: Sizes, ty: Type) -> Tensor:
    shape = sizes.shape_of(ty)
    elements = product(shape)
    return Tensor((*shape,), elements, elements.in_bytes(ty.bits or USUAL_BITS), ty.is_static)


def _sizes_by_group(graph: Graph) -> dict[int, Sizes]:
    trace = graph.trace
    found = {NO_GROUP: Sizes.in_function(trace, graph.snapshot, graph.function)}
    holders = {NO_GROUP: graph.function}
    for number, group in enumerate(graph.groups):
        found[number], holders[number] = found[group.parent], group.origin.function
        if group.function:
            caller = trace.function(graph.snapshot, holders[group.parent]).nodes
            callee = trace.function(graph.snapshot, group.function).nodes
            arguments = caller[int(group.id.rpartition("/")[2])].inputs[1:]
            found[number] = found[number].in_callee(
                (callee[at] for at in callee[-1].inputs[:-1]), (caller[at] for at in arguments)
            )
    return found


def tensors_of(graph: Graph, index: int) -> list[Tensor]:
    if graph not in _SIZES_BY_GROUP:
        _SIZES_BY_GROUP[graph] = _sizes_by_group(graph)
    node = graph.nodes[index]
    return tensors_in(_SIZES_BY_GROUP[graph][node.group], node.raw.type)


def bytes_of(graph: Graph, index: int) -> Amount:
    return total(tensor.bytes for tensor in tensors_of(graph, index))


def is_heavy(op: str) -> bool:
    """A convolution or a matrix product, around which a kernel is built."""
    return short_name(op) in _PRODUCTS or "conv" in op or "attention" in op


def work_of(graph: Graph, index: int) -> Amount:
    """Multiply-accumulates for a product; for the rest, the elements that are read or written, whichever are more."""
    trace, node = graph.trace, graph.nodes[index]
    result = tensors_of(graph, index)[0]
    operands = [tensors_of(graph, at)[0] for at in node.inputs[:2] if trace.type_of(graph.nodes[at].raw.type).tensors()]
    data, weight, *_ = [*operands, _SCALAR, _SCALAR]
    attrs, op = {name: unquoted(pair) for name, pair in trace.attrs_of(node.raw.attrs).items()}, short_name(node.op)
    if "conv" in op and "data_layout" in attrs:
        # Each element on one side meets the weights of its own channel.
        side = data if "transpose" in op else result
        layout = attrs["data_layout"] if side is data else attrs.get("out_layout") or attrs["data_layout"]
        channels = {axis for axis, letter in enumerate(re.findall(r"\D", layout)) if letter in "Cc"}
        return product(size for axis, size in enumerate(side.sizes) if axis not in channels) * weight.elements
    if op in _PRODUCTS:
        inner = data.sizes[-2:-1] if attrs.get("transpose_a") in ("1", "True") else data.sizes[-1:]
        return result.elements * product(inner)
    if "attention" in op:  # the scores, and then their product with the values
        return (data.elements + result.elements) * product(weight.sizes[1:2])
    if "pool_size" in attrs:
        return result.elements * product(Amount(int(size)) for size in re.findall(r"\d+", attrs["pool_size"]))
    return result.elements if op in _READ_LITTLE else _larger(result.elements, data.elements)


def _larger(a: Amount, b: Amount) -> Amount:
    """Of formulas, the one that grows faster with the sizes."""
    larger = max(a, b, key=lambda amount: (max(map(len, amount.terms), default=0), amount.estimate))
    return Amount(max(a.estimate, b.estimate), larger.terms, a.sizes | b.sizes)
