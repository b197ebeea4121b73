"""Estimates from types alone how much an operator computes, and how large a value is."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.ir_types import MAX_SIZE, Size, evaluate
from passlens.passes.protocol.operators import short_name
from passlens.passes.trace import Trace, TypeKey, unquoted

USUAL_BITS = 32  # for an unknown dtype
_PRODUCTS = {"dense", "dense_pack", "contrib_dense_pack", "matmul", "batch_matmul", "linear"}


class Tensor(NamedTuple):
    sizes: list[int]  # estimates, unless the shape is static
    bits: int
    is_static: bool

    @property
    def elements(self) -> int:
        return _product(self.sizes)


_UNKNOWN = Tensor([], USUAL_BITS, is_static=False)


def _product(sizes: Iterable[int]) -> int:
    """Stops at the largest size that TVM can hold, so that every figure can be printed and divided."""
    return functools.reduce(lambda product, size: min(product * size, MAX_SIZE), sizes, 1)


def _estimate(size: Size) -> int:
    """A symbol counts as 1, so `n * 4` is 4. Only a tensor that is known to be empty counts as empty."""
    return 0 if size == 0 else max(evaluate(size, lambda symbol: 1) or 1, 1)


def tensors_of(trace: Trace, key: TypeKey) -> list[Tensor]:
    """One tensor, or the tensors of a tuple."""
    return [
        Tensor([_estimate(size) for size in ty.shape or ()], ty.bits or USUAL_BITS, ty.is_static)
        for ty in trace.type_of(key).tensors()
    ] or [_UNKNOWN]


def bytes_of(trace: Trace, key: TypeKey) -> int:
    return sum((tensor.elements * tensor.bits + 7) // 8 for tensor in tensors_of(trace, key))


def has_unknown_sizes(graph: Graph, index: int) -> bool:
    """Whether `work_of` had to guess a size. A sum over `n` elements has a static result, so operands count too."""
    trace, node = graph.trace, graph.nodes[index]
    results = trace.type_of(node.raw.type).tensors()
    operands = [ty for at in node.inputs[:2] for ty in trace.type_of(graph.nodes[at].raw.type).tensors()]
    return not results or not all(ty.is_static for ty in results + operands)


def is_heavy(op: str) -> bool:
    """A convolution or a matrix product, around which a kernel is built."""
    return short_name(op) in _PRODUCTS or "conv" in op or "attention" in op


def work_of(graph: Graph, index: int) -> int:
    """Multiply-accumulates for a product; for the rest, the elements that are read or written, whichever are more."""
    trace, node = graph.trace, graph.nodes[index]
    result = tensors_of(trace, node.raw.type)[0]
    data, weight, *_ = [tensors_of(trace, graph.nodes[at].raw.type)[0] for at in node.inputs[:2]] + [_UNKNOWN] * 2
    attrs, op = {name: unquoted(pair) for name, pair in trace.attrs_of(node.raw.attrs).items()}, short_name(node.op)
    if "conv" in op and "data_layout" in attrs:
        # Each element on one side meets the weights of its own channel.
        side = data if "transpose" in op else result
        layout = attrs["data_layout"] if side is data else attrs.get("out_layout") or attrs["data_layout"]
        channels = _product(size for size, axis in zip(side.sizes, re.findall(r"\D", layout)) if axis in "Cc")
        return side.elements * weight.elements // max(channels, 1)
    if op in _PRODUCTS:
        inner = data.sizes[-2:-1] if attrs.get("transpose_a") in ("1", "True") else data.sizes[-1:]
        return result.elements * math.prod(inner)
    if "attention" in op:  # the scores, and then their product with the values
        return (data.elements + result.elements) * math.prod(weight.sizes[1:2])
    if "pool_size" in attrs:
        return result.elements * math.prod(map(int, re.findall(r"\d+", attrs["pool_size"])))
    return result.elements if op in ("take", "gather", "strided_slice") else max(result.elements, data.elements)
