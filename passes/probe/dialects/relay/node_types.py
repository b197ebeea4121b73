"""Types a function node by node, where TVM cannot type it as a whole."""

from __future__ import annotations

from typing import Any, Sequence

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
    def __init__(self, walked: Walked) -> None:
        self.types: dict[int, Any] = {}
        self.refused: tuple[int, BaseException] | None = None  # the first node that fails to type-check
        self.walked = walked
        for position, (node, expr) in enumerate(zip(walked.nodes[:MAX_NODES], walked.exprs)):
            missing = [operand for operand in dict.fromkeys(node.inputs) if operand not in self.types]
            if node.kind is NodeKind.PARAM and expr.type_annotation is not None:
                self.types[position] = expr.type_annotation
            elif node.kind is NodeKind.LET and not missing:
                self.types[position] = self.types[node.inputs[0]]
            elif node.kind in _TYPED_ALONE and missing:
                self.meet_untyped(position, missing)
            elif node.kind in _TYPED_ALONE:
                try:
                    self.types.update(self.typed_alone(position, {}))
                except TVM_ERRORS as error:
                    self.refused = position, error
                    return

    def meet_untyped(self, position: int, missing: Sequence[int]) -> None:
        """A node with operands of unknown type stays untyped."""

    def typed_alone(self, position: int, assumed: dict[int, Any]) -> dict[int, Any]:
        """The types of the node and of its operands. TVM infers an operand's type where the operator allows it."""
        node, expr = self.walked.nodes[position], self.walked.exprs[position]
        if node.kind is NodeKind.CONST:
            return {position: relay.TensorType(expr.data.shape, expr.data.dtype)}
        types = [self.types.get(operand, assumed.get(operand)) for operand in node.inputs]
        operands = [relay.Var(f"operand{at}", ty) for at, ty in enumerate(types)]
        alone = typed(tvm.IRModule({"main": relay.Function(operands, rebuilt(node.kind, expr, operands))}))["main"]
        return dict(zip((*node.inputs, position), (*alone.checked_type.arg_types, alone.ret_type)))
