"""Types a function node by node, where TVM cannot type it as a whole."""

from __future__ import annotations

import itertools
from contextlib import suppress
from typing import Any, Collection, Iterator

import tvm
from tvm import relay

from ....protocol.kinds import NodeKind
from ... import compat
from ...dialect import Walked
from ...error_text import TVM_ERRORS
from .diagnostics import diagnostics

MAX_NODES = 5000
_TYPED_ALONE = (NodeKind.CONST, NodeKind.CALL, NodeKind.FIELD, NodeKind.TUPLE)


def typed(mod: Any) -> Any:
    with diagnostics(), tvm.transform.PassContext():
        return relay.transform.InferType()(compat.copy_module(mod))


def rebuilt(kind: NodeKind, expr: Any, operands: list[Any]) -> Any:
    if kind is NodeKind.TUPLE:
        return relay.Tuple(operands, expr.span)
    if kind is NodeKind.FIELD:
        return relay.TupleGetItem(operands[0], expr.index, expr.span)
    callee, *args = operands if kind is NodeKind.APPLY else [expr.op, *operands]
    return relay.Call(callee, args, expr.attrs, None, expr.span)


class NodeTypes:
    """`unknown` are the positions of parameters whose types are to be inferred, or else made up.

    `results` has the shapes and dtypes that lines of the text must then have.
    """

    def __init__(self, walked: Walked, unknown: Collection[int] = (), results: dict[int, Any] | None = None) -> None:
        self._results = results or {}
        self.types: dict[int, Any] = {}
        self.guessed: list[int] = []
        self.refused: tuple[int, BaseException] | None = None  # the first node that fails to type-check
        self._walked = walked
        for position, (node, expr) in enumerate(zip(walked.nodes[:MAX_NODES], walked.exprs)):
            missing = {operand for operand in node.inputs if operand not in self.types}
            if node.kind is NodeKind.PARAM and expr.type_annotation is not None:
                self.types[position] = expr.type_annotation
            elif node.kind is NodeKind.LET and not missing:
                self.types[position] = self.types[node.inputs[0]]
            elif node.kind in _TYPED_ALONE and missing.issubset(unknown):
                try:
                    self.types.update(self._typed_alone(position))
                except TVM_ERRORS as error:
                    if not missing:
                        self.refused = position, error
                        return
                    self._guess(position, missing)

    def _typed_alone(self, position: int, assumed: Any = None) -> dict[int, Any]:
        node, expr = self._walked.nodes[position], self._walked.exprs[position]
        if node.kind is NodeKind.CONST:
            return {position: relay.TensorType(expr.data.shape, expr.data.dtype)}
        operands = [relay.Var(f"operand{at}", self.types.get(arg, assumed)) for at, arg in enumerate(node.inputs)]
        alone = typed(tvm.IRModule({"main": relay.Function(operands, rebuilt(node.kind, expr, operands))}))["main"]
        return dict(zip((*node.inputs, position), (*alone.checked_type.arg_types, alone.ret_type)))

    def _guess(self, position: int, missing: set[int]) -> None:
        known = (self.types.get(operand) for operand in self._walked.nodes[position].inputs)
        other = next((ty for ty in known if isinstance(ty, relay.TensorType)), relay.TensorType([], "float32"))
        span = self._walked.exprs[position].span
        wanted, dtype = self._results.get(span.line if span else 0, (None, other.dtype))
        sizes = _sizes(other.shape)
        for shape in _likely_shapes(sizes) if wanted is None else _shapes_giving(wanted, sizes):
            with suppress(*TVM_ERRORS):
                found = self._typed_alone(position, relay.TensorType(shape, dtype))
                if wanted is None or _sizes(getattr(found[position], "shape", ())) == wanted:
                    self.types.update(found)
                    self.guessed += sorted(missing)
                    return


def _sizes(shape: Any) -> list[int]:
    return [int(size) if isinstance(size, tvm.tir.IntImm) else 1 for size in shape]


def _shapes_giving(result: list[int], other: list[int]) -> Iterator[list[int]]:
    """The result's shape, then that shape with one size of the other operand, as a matrix product needs."""
    yield result
    for axis, size in itertools.product(reversed(range(len(result))), dict.fromkeys(other)):
        yield [*result[:axis], size, *result[axis + 1 :]]
    yield from _likely_shapes(other)


def _likely_shapes(other: list[int]) -> Iterator[list[int]]:
    """Shapes of a bias, a matrix or a kernel that would leave the other operand's shape unchanged."""
    sizes = other or [1]
    last, channels = sizes[-1], sizes[min(1, len(sizes) - 1)]
    yield from [[channels, 1, 1], [channels, channels, 1, 1], [1, 1, last, last]] if len(sizes) == 4 else ()
    yield from ([last], [last, last], [sizes[0], last, last], sizes, [])
