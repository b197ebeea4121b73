"""Runs Relay on the CPU, through as few of TVM's passes as possible."""

from __future__ import annotations

import logging
from typing import Any, Sequence

import tvm
from tvm import relay
from tvm.contrib import graph_executor

from ....protocol.inlining import BEGIN, END
from ....protocol.kinds import NodeKind
from ... import compat
from ...backend import Backend, Kernel, Literal, Symbols, TensorSpec, Unexecutable, ValueSpec
from ...dialect import Walked
from ...values import is_tensor
from .diagnostics import diagnostics
from .node_types import typed

_EFFECTS = (NodeKind.REF, NodeKind.REF_READ, NodeKind.REF_WRITE)
_LOWERED = ("call_lowered", "memory.", "vm.")


def target_text() -> str:
    """Some builds default to another machine's triple."""
    system = tvm.get_global_func("tvm.codegen.llvm.GetProcessTriple", allow_missing=True)
    return f"llvm -mtriple={system()}" if system else "llvm"


def _context() -> Any:
    # SimplifyExpr runs at any level, and may itself change results.
    return tvm.transform.PassContext(opt_level=0, disabled_pass=["SimplifyExpr"])


def _spec(ty: Any) -> ValueSpec:
    if isinstance(ty, relay.TupleType):
        return [_spec(field) for field in ty.fields]
    if not isinstance(ty, relay.TensorType):
        return None
    sizes = (int(size) if isinstance(size, tvm.tir.IntImm) else f"? on axis {at}" for at, size in enumerate(ty.shape))
    return TensorSpec(tuple(sizes), str(ty.dtype))


def _unpacked(result: Any) -> Any:
    if is_tensor(result):
        return result
    if compat.class_name(result) == "ConstructorValue":
        return [_unpacked(field) for field in result.fields]
    if not hasattr(result, "__len__"):
        raise Unexecutable("it returns something other than tensors")
    return [_unpacked(item) for item in result]


def _nested_like(ty: Any, tensors: Any) -> Any:
    return [_nested_like(field, tensors) for field in ty.fields] if isinstance(ty, relay.TupleType) else next(tensors)


class _Unwrapper(relay.ExprMutator):
    """Removes compiler annotations and function attributes, which only an external code generator understands."""

    def visit_call(self, call: Any) -> Any:
        call = super().visit_call(call)
        return call.args[0] if getattr(call.op, "name", "") in (BEGIN, END) else call

    def visit_function(self, function: Any) -> Any:
        return relay.Function(function.params, self.visit(function.body), function.ret_type, function.type_params)


class RelayBackend(Backend):
    identity_ops = frozenset({"on_device", "device_copy", "annotation.stop_fusion", "annotation.cast_hint"})

    def __init__(self) -> None:
        self.target = target_text()
        logging.getLogger("autotvm").setLevel(logging.ERROR)

    def spec_of(self, walked: Walked, position: int) -> ValueSpec:
        expr = (walked.typed_exprs or walked.exprs)[position]
        declared = getattr(expr, "type_annotation", None)
        return _spec(getattr(expr, "_checked_type_", None) if declared is None else declared)

    def as_literal(self, op: str, tensor: Any) -> Any:
        return relay.Constant(tensor) if op.startswith("qnn.") and len(tensor.shape) < 2 else None

    def has_effects(self, walked: Walked) -> bool:
        return len(walked.nodes) > 1 and any(node.kind in _EFFECTS for node in walked.nodes)

    def result_key(self, call: Any, symbols: Symbols) -> object:
        if call.op.name.startswith(_LOWERED):
            raise Unexecutable("it is lowered to calls that only TVM's executors make")
        return None

    def compile(self, call: Any, operands: Sequence[Any], symbols: Symbols) -> Kernel:
        params: list[Any] = []

        def as_expr(operand: Any) -> Any:
            if isinstance(operand, list):
                return relay.Tuple([as_expr(field) for field in operand])
            if isinstance(operand, Literal):
                return operand.expr
            params.append(relay.var(f"operand{len(params)}", shape=operand.sizes, dtype=operand.dtype))
            return params[-1]

        body = relay.Call(call.op, [as_expr(operand) for operand in operands], call.attrs)
        if call.op.name == "nn.dropout":  # it has no kernel, and at inference drops nothing
            body = relay.Tuple([relay.copy(params[0]), relay.ones_like(params[0])])
        mod = typed(tvm.IRModule({"main": relay.Function(params, body)}))
        result = mod["main"].ret_type
        if relay.ty.is_dynamic(result):
            return lambda tensors: self.run_whole(mod, "main", tensors)
        with diagnostics(), _context():
            if call.op.name.startswith("qnn."):
                mod = relay.qnn.transform.CanonicalizeOps()(mod)
            executor = graph_executor.GraphModule(relay.build(mod, self.target)["default"](tvm.cpu()))
        indices = [executor.get_input_index(param.name_hint) for param in params]

        def run(tensors: Sequence[Any]) -> Any:
            for index, tensor in zip(indices, tensors):
                if index >= 0:
                    executor.get_input(index).copyfrom(tensor)
            executor.run()
            return _nested_like(
                result, (executor.get_output(at).copyto(tvm.cpu()) for at in range(executor.get_num_outputs()))
            )

        return run

    def run_whole(self, mod: Any, function: str, arguments: Sequence[Any]) -> Any:
        def packed(value: Any) -> Any:
            return tuple(map(packed, value)) if isinstance(value, list) else value

        plain = {
            var: _Unwrapper().visit(definition) if isinstance(definition, relay.Function) else definition
            for var, definition in mod.functions.items()
        }
        mod = typed(compat.with_functions(mod, plain))
        with diagnostics(), _context():
            mod = relay.qnn.transform.CanonicalizeOps()(mod)
            executor = relay.create_executor("debug", mod, tvm.cpu(), self.target)
            return _unpacked(executor.evaluate(mod.get_global_var(function))(*map(packed, arguments)))


def create() -> Backend:
    return RelayBackend()
