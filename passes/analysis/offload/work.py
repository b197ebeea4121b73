"""How much an operator computes, and how large a value is, estimated from types alone."""

from __future__ import annotations

import functools
import math
import re
from typing import NamedTuple

from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.operators import short_name
from passlens.passes.trace import Trace, TypeKey, unquoted

_TENSOR = re.compile(r"(?:([^\s(,]\S*) )?\b(bool|u?int|b?float)(\d*)\w*(?=$|[,)])")
_PRODUCTS = {"dense", "dense_pack", "contrib_dense_pack", "matmul", "batch_matmul", "linear"}


class Tensor(NamedTuple):
    sizes: list[int]  # an unknown one is 1
    bits: int
    is_static: bool

    @property
    def elements(self) -> int:
        return math.prod(self.sizes)


_UNKNOWN = Tensor([], 32, is_static=False)


def tensors_of(trace: Trace, key: TypeKey) -> list[Tensor]:
    """One, or those of a tuple."""
    return _tensors_in(trace.type_text(key))


@functools.lru_cache(maxsize=1024)
def _tensors_in(text: str) -> list[Tensor]:
    tensors = []
    for shape, _, bits in _TENSOR.findall(text):
        sizes = re.split(r"(?<=[\d?])x|x(?=[\d?])", shape) if shape else []
        numbers = [int(size) if size.isdecimal() else 1 for size in sizes]
        tensors.append(Tensor(numbers, int(bits or 8), all(map(str.isdecimal, sizes))))
    return tensors or [_UNKNOWN]


def bytes_of(trace: Trace, key: TypeKey) -> int:
    return sum(math.ceil(tensor.elements * tensor.bits / 8) for tensor in tensors_of(trace, key))


def is_heavy(op: str) -> bool:
    """A convolution or a matrix product, around which a kernel is built."""
    return short_name(op) in _PRODUCTS or "conv" in op or "attention" in op


def work_of(graph: Graph, index: int) -> int:
    """Multiply-accumulates for a product; for the rest, the elements that are read or written, whichever are more."""
    trace, node = graph.trace, graph.nodes[index]
    result = tensors_of(trace, node.raw.type)[0]
    data, weight, *_ = [tensors_of(trace, graph.nodes[each].raw.type)[0] for each in node.inputs[:2]] + [_UNKNOWN] * 2
    attrs, op = {name: unquoted(pair) for name, pair in trace.attrs_of(node.raw.attrs).items()}, short_name(node.op)
    if "conv" in op and "data_layout" in attrs:
        # Each element on one side meets the weights of its own channel.
        side = data if "transpose" in op else result
        layout = attrs["data_layout"] if side is data else attrs.get("out_layout") or attrs["data_layout"]
        channels = math.prod(size for size, axis in zip(side.sizes, re.findall(r"\D", layout)) if axis in "Cc")
        return side.elements * weight.elements // max(channels, 1)
    if op in _PRODUCTS:
        inner = data.sizes[-2:-1] if attrs.get("transpose_a") in ("1", "True") else data.sizes[-1:]
        return result.elements * math.prod(inner)
    if "attention" in op:  # the scores, and then their product with the values
        return (data.elements + result.elements) * math.prod(weight.sizes[1:2])
    if "pool_size" in attrs:
        return result.elements * math.prod(map(int, re.findall(r"\d+", attrs["pool_size"])))
    return result.elements if op in ("take", "gather", "strided_slice") else max(result.elements, data.elements)
