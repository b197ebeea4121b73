"""Runs Relax on the CPU. TVM's default pipeline neither fuses nor folds, so it changes no result."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable, Sequence

import tvm
from tvm import relax

from ....protocol.kinds import NodeKind
from ... import compat
from ...backend import Backend, Kernel, Literal, NeedsWholeModule, Symbols, TensorSpec, ValueSpec
from ...compat import class_name
from ...dialect import Walked
from ...values import dimensions_of, dtype_of, is_tensor
from .walk import name_of, type_arguments, type_of

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
    "Min": min,
    "Max": max,
}
_OF_MEMORY = ("relax.builtin.alloc", "relax.memory.", "relax.vm.")
_WRAPPING = ("Codegen", "Composite", "Primitive", "global_symbol")
_TENSOR_TYPES = ("TensorType", "TensorStructInfo")
_SHAPE_TYPES = ("ShapeType", "ShapeStructInfo")
_prim_value = compat.first_of("tvm.relax.prim_value", "tvm.relax.PrimValue")


def _number(expr: Any, symbols: Symbols) -> Any:
    name = class_name(expr)
    if name in ("IntImm", "FloatImm"):
        return expr.value
    if name in ("Cast", "PrimValue"):
        return _number(expr.value, symbols)
    if name in _ARITHMETIC:
        return _ARITHMETIC[name](_number(expr.a, symbols), _number(expr.b, symbols))
    if name in ("Var", "SizeVar") and name_of(expr) in symbols:
        return symbols[name_of(expr)]
    raise NeedsWholeModule


def _sizes(dimensions: Any) -> tuple[int | str, ...]:
    return tuple(
        int(each.value) if class_name(each) == "IntImm" else name_of(each) if "Var" in class_name(each) else str(each)
        for each in dimensions
    )


def _spec(ty: Any) -> ValueSpec:
    name = class_name(ty)
    if name.startswith("Tuple"):
        return [_spec(each) for each in ty.fields]
    if name in _SHAPE_TYPES and ty.values is not None:
        return TensorSpec(_sizes(ty.values), "")
    if name not in _TENSOR_TYPES or ty.ndim < 0:
        return None
    dimensions = dimensions_of(ty)
    is_known = class_name(dimensions) == "Array"
    return TensorSpec(
        _sizes(dimensions) if is_known else tuple(f"? on axis {at}" for at in range(ty.ndim)), dtype_of(ty)
    )


def _concrete(ty: Any, symbols: Symbols) -> Any:
    if class_name(ty).startswith("Tuple"):
        return type(ty)([_concrete(each, symbols) for each in ty.fields])
    if class_name(ty) in _TENSOR_TYPES and class_name(dimensions_of(ty)) == "Array":
        return compat.relax_tensor_type([_number(each, symbols) for each in dimensions_of(ty)], dtype_of(ty))
    return ty


def _shape(sizes: Sequence[int]) -> Literal:
    return Literal(relax.ShapeExpr(list(sizes)), ("shape", *sizes), tuple(sizes))


def _unpacked(result: Any) -> Any:
    if is_tensor(result):
        return result
    if class_name(result) in ("Shape", "ShapeTuple"):
        return _shape([int(each) for each in result])
    if isinstance(result, (int, float)):
        return Literal(_prim_value(result), result, (result,))  # type: ignore[arg-type]
    return [_unpacked(each) for each in result or ()]


def _machine(mod: Any) -> Any:
    with tvm.transform.PassContext():
        return relax.VirtualMachine(relax.build(mod, "llvm"), tvm.cpu())


class RelaxBackend(Backend):
    identity_ops = frozenset({"relax.hint_on_device", "relax.to_vdevice", "relax.builtin.stop_lift_params"})

    def __init__(self) -> None:
        self._machines: dict[int, Any] = {}  # by the handle of a module, which its snapshot holds

    def spec_of(self, walked: Walked, position: int) -> ValueSpec:
        return _spec(type_of(walked.exprs[position]))

    def has_effects(self, walked: Walked) -> bool:
        """After CallTIRRewrite, kernels write into buffers, and the graph no longer shows who reads what."""
        return any(node.kind is NodeKind.CALL and node.op.startswith(_OF_MEMORY) for node in walked.nodes)

    def literal(self, expr: Any, symbols: Symbols) -> Literal:
        name = class_name(expr)
        if name == "ShapeExpr":
            return _shape([_number(each, symbols) for each in expr.values])
        if name in ("ExternFunc", "StringImm", "DataTypeImm", "GenericConst"):
            return Literal(expr, compat.structural_hash(expr, False))
        number = _number(expr, symbols)
        is_written_out = class_name(getattr(expr, "value", None) if name == "PrimValue" else expr).endswith("Imm")
        return Literal(expr if is_written_out else _prim_value(number), (name, number), (number,))

    def result_key(self, call: Any, symbols: Symbols) -> object:
        return str([_spec(_concrete(each, symbols)) for each in type_arguments(call)])

    def compile(self, call: Any, operands: Sequence[Any], symbols: Symbols) -> Kernel:
        builder = relax.BlockBuilder()
        params: list[Any] = []

        def written(operand: Any) -> Any:
            if isinstance(operand, list):
                return relax.Tuple([written(each) for each in operand])
            if isinstance(operand, TensorSpec):
                params.append(
                    relax.Var(f"operand{len(params)}", compat.relax_tensor_type(list(operand.sizes), operand.dtype))
                )
                return params[-1]
            if class_name(operand.expr) == "PrimFunc":
                return builder.add_func(operand.expr.without_attr("global_symbol"), "kernel")
            return operand.expr

        results = [_concrete(each, symbols) for each in type_arguments(call)]
        alone = relax.Call(call.op, [written(each) for each in operands], call.attrs, results)
        with builder.function("main", params, pure=False):
            builder.emit_func_output(builder.emit(alone))
        main = _machine(builder.get())["main"]
        if "inplace" in call.op.name:  # its operands are others' values
            return lambda tensors: _unpacked(main(*(each.copyto(tvm.cpu()) for each in tensors)))
        return lambda tensors: _unpacked(main(*tensors))

    def run_whole(self, mod: Any, function: str, arguments: Sequence[Any]) -> Any:
        def copied(value: Any) -> Any:
            return tuple(map(copied, value)) if isinstance(value, list) else value.copyto(tvm.cpu())

        key = hash((compat.handle(mod), function))
        if key not in self._machines:
            self._machines[key] = _machine(_for_the_host(mod, function))
        return _unpacked(self._machines[key][function](*map(copied, arguments)))


def _for_the_host(mod: Any, entry: str) -> Any:
    with tvm.transform.PassContext():
        mod = relax.transform.LambdaLift()(compat.copy_module(mod))
    for var, function in list(mod.functions.items()):
        if isinstance(function, relax.Function):
            bare = functools.reduce(lambda each, name: each.without_attr(name), _WRAPPING, function)
            mod[var] = bare.with_attr("global_symbol", entry) if var.name_hint == entry else bare
    return mod


def create() -> Backend:
    return RelaxBackend()
