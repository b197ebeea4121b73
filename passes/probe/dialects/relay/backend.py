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
from ...backend import (
    Backend,
    Effect,
    Executable,
    Kernel,
    Literal,
    Symbols,
    TensorSpec,
    Unexecutable,
    ValueSpec,
    open_size,
)
from ...dialect import Walked
from ...executable_module import ExecutableModule
from ...values import is_tensor
from .diagnostics import diagnostics
from .node_types import typed

_EFFECTS = (NodeKind.REF, NodeKind.REF_READ, NodeKind.REF_WRITE)
_STRAIGHT = (relay.Function, relay.Var, relay.Constant, relay.Call, relay.Tuple, relay.TupleGetItem, tvm.ir.Op)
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
    sizes = (int(size) if isinstance(size, tvm.tir.IntImm) else open_size(at) for at, size in enumerate(ty.shape))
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
    """Removes annotations and the function attributes that only an external code generator understands."""

    def __init__(self) -> None:
        super().__init__()
        self.is_straight = True  # so that the graph executor can run it

    def visit(self, expr: Any) -> Any:
        self.is_straight &= isinstance(expr, _STRAIGHT)
        return super().visit(expr)

    def visit_call(self, call: Any) -> Any:
        call = super().visit_call(call)
        if isinstance(call.op, relay.Function) and not compat.attr_items(call.op.attrs):
            return relay.bind(call.op.body, dict(zip(call.op.params, call.args)))
        return call.args[0] if getattr(call.op, "name", "") in (BEGIN, END) else call

    def visit_function(self, function: Any) -> Any:
        attrs = dict(compat.attr_items(function.attrs))
        kept = {"Primitive": 1} if attrs.get("Primitive") and not attrs.keys() & {"Compiler", "Composite"} else {}
        attrs = tvm.ir.make_node("DictAttrs", **kept)
        return relay.Function(
            function.params, self.visit(function.body), function.ret_type, function.type_params, attrs
        )


class _Graph(Executable):
    def __init__(self, mod: Any, target: str) -> None:
        main = mod["main"]
        self._names, self._result = [param.name_hint for param in main.params], main.ret_type
        self._factory = relay.build(mod, target)

    def run(self, arguments: Sequence[Any], symbols: Symbols, seed: int) -> tuple[Any, list[Effect]]:
        executor = graph_executor.GraphModule(self._factory["default"](tvm.cpu()))
        for name, tensor in zip(self._names, arguments):
            if (index := executor.get_input_index(name)) >= 0:
                executor.get_input(index).copyfrom(tensor)
        executor.run()
        outputs = (executor.get_output(at).copyto(tvm.cpu()) for at in range(executor.get_num_outputs()))
        return _nested_like(self._result, outputs), []


class _Interpreted(Executable):
    """TVM's own interpreter, which also runs branches, recursion and open shapes. It compiles as it runs."""

    def __init__(self, mod: Any, function: str, target: str) -> None:
        executor = relay.create_executor("debug", mod, tvm.cpu(), target)
        self._function = executor.evaluate(mod.get_global_var(function))

    def run(self, arguments: Sequence[Any], symbols: Symbols, seed: int) -> tuple[Any, list[Effect]]:
        def packed(value: Any) -> Any:
            return tuple(map(packed, value)) if isinstance(value, list) else value

        with diagnostics(), _context():
            return _unpacked(self._function(*map(packed, arguments))), []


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
        built = self._built(tvm.IRModule({"main": relay.Function(params, body)}), "main", is_straight=True)
        return lambda tensors: built.run(tensors, {}, 0)[0]

    def build(self, module: ExecutableModule, function: str) -> Executable:
        unwrapper = _Unwrapper()
        plain = {
            var: unwrapper.visit(definition) if isinstance(definition, relay.Function) else definition
            for var, definition in module.mod.functions.items()
        }
        return self._built(
            compat.with_functions(module.mod, plain), function, unwrapper.is_straight and len(plain) == 1
        )

    def _built(self, mod: Any, function: str, is_straight: bool) -> Executable:
        mod = typed(mod)
        with diagnostics(), _context():
            mod = relay.qnn.transform.CanonicalizeOps()(mod)
            entry = mod[function]
            takes_tensors = all(isinstance(param.checked_type, relay.TensorType) for param in entry.params)
            if not is_straight or not takes_tensors or relay.ty.is_dynamic(entry.checked_type):
                return _Interpreted(mod, function, self.target)
            params = [relay.Var(f"operand{at}", param.checked_type) for at, param in enumerate(entry.params)]
            main = relay.Function(params, relay.bind(entry.body, dict(zip(entry.params, params))))
            return _Graph(typed(tvm.IRModule({"main": main})), self.target)


def create() -> Backend:
    return RelayBackend()
