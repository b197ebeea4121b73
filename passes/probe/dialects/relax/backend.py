"""Runs Relax on the CPU, through as few of TVM's passes as possible."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import tvm
from tvm import relax

from ....protocol.ir_types import ANY_SIZE, OPERATIONS, OTHER_SIZE, DimKind, Size
from ....protocol.kinds import NodeKind
from ... import compat
from ...backend import (
    Backend,
    Effect,
    Executable,
    Form,
    Kernel,
    Literal,
    NeedsWholeModule,
    Symbols,
    TensorSpec,
    ValueSpec,
    open_size,
)
from ...compat import class_name
from ...dialect import Walked
from ...executable_module import ExecutableModule
from ...values import dimensions_of, dtype_of, is_tensor, size_of
from .walk import name_of, type_arguments, type_of

# Div and Mod may have float operands, which OPERATIONS does not handle.
_ARITHMETIC = {name: operation for name, operation in OPERATIONS.items() if name not in (DimKind.DIV, DimKind.MOD)}
_MEMORY_OPS = ("relax.builtin.alloc", "relax.memory.", "relax.vm.")
_OFFLOAD_ATTRS = ("Codegen", "Composite", "Primitive", "global_symbol")
_TENSOR_TYPES = ("TensorType", "TensorStructInfo")
_SHAPE_TYPES = ("ShapeType", "ShapeStructInfo")
_NUMBER_TYPES = ("PrimType", "PrimStructInfo")
_OBJECT_TYPES = ("AnyType", "ObjectType", "ObjectStructInfo")
# TVM's default pipeline, without the passes that share memory between values: those may be what is wrong.
_LOWERING = (
    "LegalizeOps",
    "ToNonDataflow",
    "RemovePurityChecking",
    "CallTIRRewrite",
    "LowerAllocTensor",
    "KillAfterLastUse",
    "LowerRuntimeBuiltin",
    "ComputePrimValue",
    "VMShapeLower",
    "AttachGlobalSymbol",
)
_shape_tuple = compat.first_of("tvm.runtime.ShapeTuple", "tvm_ffi.Shape")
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


def _sizes(dimensions: Any) -> tuple[Size, ...]:
    sizes = enumerate(map(size_of, dimensions))
    return tuple(open_size(axis) if size in (ANY_SIZE, OTHER_SIZE) else size for axis, size in sizes)


def _spec(ty: Any) -> ValueSpec:
    name = class_name(ty)
    if name.startswith("Tuple"):
        return [_spec(field) for field in ty.fields]
    if name in _OBJECT_TYPES:
        return TensorSpec((), "", Form.OBJECT)
    if name in _NUMBER_TYPES:
        return TensorSpec((), dtype_of(ty), Form.NUMBER)
    if name not in (*_TENSOR_TYPES, *_SHAPE_TYPES) or ty.ndim < 0:
        return None
    dimensions = ty.values if name in _SHAPE_TYPES else dimensions_of(ty)
    sizes = _sizes(dimensions) if class_name(dimensions) == "Array" else (*map(open_size, range(ty.ndim)),)
    return TensorSpec(sizes, "", Form.SHAPE) if name in _SHAPE_TYPES else TensorSpec(sizes, dtype_of(ty))


def _concrete(ty: Any, symbols: Symbols) -> Any:
    if class_name(ty).startswith("Tuple"):
        return type(ty)([_concrete(field, symbols) for field in ty.fields])
    if class_name(ty) in _TENSOR_TYPES and class_name(dimensions_of(ty)) == "Array":
        return compat.relax_tensor_type([_number(dim, symbols) for dim in dimensions_of(ty)], dtype_of(ty))
    return ty


def _shape(sizes: Sequence[int]) -> Literal:
    return Literal(relax.ShapeExpr(list(sizes)), ("shape", *sizes), tuple(sizes))


def _unpacked(result: Any) -> Any:
    if is_tensor(result):
        return result
    if class_name(result) in ("Shape", "ShapeTuple"):
        return _shape([int(size) for size in result])
    if isinstance(result, (int, float)):
        return Literal(_prim_value(result), result, (result,))  # type: ignore[arg-type]
    return [_unpacked(item) for item in result or ()]


def _packed(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_packed, value))
    if isinstance(value, Literal):
        return _shape_tuple(value.numbers) if class_name(value.expr) == "ShapeExpr" else value.numbers[0]
    return value


def _build_vm(mod: Any) -> Any:
    with tvm.transform.PassContext():
        passes = [getattr(relax.transform, name)() for name in _LOWERING if hasattr(relax.transform, name)]
        lowered = tvm.transform.Sequential(
            [relax.backend.DispatchSampling(), relax.backend.DispatchSortScan(), *passes]
        )
        executable = relax.build(mod, "llvm", relax_pipeline=lowered)
    return relax.VirtualMachine(executable, tvm.cpu(), memory_cfg="naive")


class _Built(Executable):
    def __init__(self, mod: Any, function: str) -> None:
        self._function = _build_vm(_for_the_host(mod, function))[function]

    def run(self, arguments: Sequence[Any], symbols: Symbols, seed: int) -> tuple[Any, list[Effect]]:
        return _unpacked(self._function(*map(_packed, arguments))), []


class RelaxBackend(Backend):
    identity_ops = frozenset({"relax.hint_on_device", "relax.to_vdevice", "relax.builtin.stop_lift_params"})

    def spec_of(self, walked: Walked, position: int) -> ValueSpec:
        return _spec(type_of(walked.exprs[position]))

    def has_effects(self, walked: Walked) -> bool:
        """After CallTIRRewrite, kernels write into buffers, and the graph no longer shows who reads what."""
        return any(node.kind is NodeKind.CALL and node.op.startswith(_MEMORY_OPS) for node in walked.nodes)

    def literal(self, expr: Any, symbols: Symbols) -> Literal:
        name = class_name(expr)
        if name == "ShapeExpr":
            return _shape([_number(dim, symbols) for dim in expr.values])
        if name in ("ExternFunc", "StringImm", "DataTypeImm", "GenericConst"):
            return Literal(expr, compat.structural_hash(expr, False))
        number = _number(expr, symbols)
        is_written_out = class_name(getattr(expr, "value", None) if name == "PrimValue" else expr).endswith("Imm")
        return Literal(expr if is_written_out else _prim_value(number), (name, number), (number,))

    def result_key(self, call: Any, symbols: Symbols) -> object:
        return str([_spec(_concrete(ty, symbols)) for ty in type_arguments(call)])

    def compile(self, call: Any, operands: Sequence[Any], symbols: Symbols) -> Kernel:
        builder = relax.BlockBuilder()
        params: list[Any] = []

        def as_expr(operand: Any) -> Any:
            if isinstance(operand, list):
                return relax.Tuple([as_expr(field) for field in operand])
            if isinstance(operand, TensorSpec):
                params.append(
                    relax.Var(f"operand{len(params)}", compat.relax_tensor_type(list(operand.sizes), operand.dtype))
                )
                return params[-1]
            if class_name(operand.expr) == "PrimFunc":
                return builder.add_func(operand.expr.without_attr("global_symbol"), "kernel")
            return operand.expr

        results = [_concrete(ty, symbols) for ty in type_arguments(call)]
        lone_call = relax.Call(call.op, [as_expr(operand) for operand in operands], call.attrs, results)
        with builder.function("main", params, pure=False):
            builder.emit_func_output(builder.emit(lone_call))
        main = _build_vm(builder.get())["main"]
        if "inplace" in call.op.name:  # other calls still need the values of its operands
            return lambda tensors: _unpacked(main(*(tensor.copyto(tvm.cpu()) for tensor in tensors)))
        return lambda tensors: _unpacked(main(*tensors))

    def build(self, module: ExecutableModule, function: str) -> Executable:
        return _Built(module.mod, function)

    def literal_argument(self, spec: TensorSpec, numbers: Sequence[Any]) -> Literal:
        if spec.form is Form.SHAPE:
            return _shape(numbers)
        return Literal(_prim_value(numbers[0]), (spec.dtype, numbers[0]), (*numbers,))

    def upper_bounds(self, walked: Walked) -> Symbols:
        bounds = dict(compat.attr_items(walked.exprs[-1].attrs)).get("tir_var_upper_bound") or {}
        return {str(name): int(bound) for name, bound in bounds.items()}


def _for_the_host(mod: Any, entry: str) -> Any:
    with tvm.transform.PassContext():
        mod = relax.transform.LambdaLift()(compat.copy_module(mod))
    for var, function in list(mod.functions.items()):
        if isinstance(function, relax.Function):
            bare = functools.reduce(lambda bare, name: bare.without_attr(name), _OFFLOAD_ATTRS, function)
            mod[var] = bare.with_attr("global_symbol", entry) if var.name_hint == entry else bare
    return mod


def create() -> Backend:
    return RelaxBackend()
