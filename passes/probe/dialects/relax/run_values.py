"""Converts between Relax's types and values and those of `probe/backend.py`."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import tvm
from tvm import relax

from ....protocol.ir_types import ANY_SIZE, OPERATIONS, OTHER_SIZE, DimKind, Size
from ... import compat
from ...backend import Form, Literal, NeedsWholeModule, Symbols, TensorSpec, Unexecutable, ValueSpec, open_size
from ...compat import class_name
from ...values import dimensions_of, dtype_of, is_tensor, size_of
from .walk import name_of

# Div and Mod may have float operands, which OPERATIONS does not handle.
_ARITHMETIC = {name: operation for name, operation in OPERATIONS.items() if name not in (DimKind.DIV, DimKind.MOD)}
_TENSOR_TYPES = ("TensorType", "TensorStructInfo")
_SHAPE_TYPES = ("ShapeType", "ShapeStructInfo")
_NUMBER_TYPES = ("PrimType", "PrimStructInfo")
_OBJECT_TYPES = ("AnyType", "ObjectType", "ObjectStructInfo")
_FUNCTION_TYPES = ("FuncType", "FuncStructInfo", "PackedFuncType")
shape_tuple = compat.first_of("tvm.runtime.ShapeTuple", "tvm_ffi.Shape")
prim_value = compat.first_of("tvm.relax.prim_value", "tvm.relax.PrimValue")
tuple_type = compat.first_of("tvm.relax.TupleStructInfo", "tvm.relax.TupleType")


def is_function_type(ty: Any) -> bool:
    return class_name(ty) in _FUNCTION_TYPES


def is_shape(value: Any) -> bool:
    return class_name(value) in ("Shape", "ShapeTuple")


def written_number(expr: Any) -> int | float | None:
    """The value of an operand that is a number written out."""
    inner = expr.value if class_name(expr) == "PrimValue" else expr
    return inner.value if class_name(inner) in ("IntImm", "FloatImm") else None


def number_of(expr: Any, symbols: Symbols) -> Any:
    name = class_name(expr)
    if name in ("IntImm", "FloatImm"):
        return expr.value
    if name in ("Cast", "PrimValue"):
        return number_of(expr.value, symbols)
    if name in _ARITHMETIC:
        return _ARITHMETIC[name](number_of(expr.a, symbols), number_of(expr.b, symbols))
    if name in ("Var", "SizeVar") and name_of(expr) in symbols:
        return symbols[name_of(expr)]
    raise NeedsWholeModule


def _sizes(dimensions: Any) -> tuple[Size, ...]:
    sizes = enumerate(map(size_of, dimensions))
    return tuple(open_size(axis) if size in (ANY_SIZE, OTHER_SIZE) else size for axis, size in sizes)


def spec_of_type(ty: Any) -> ValueSpec:
    name = class_name(ty)
    if name.startswith("Tuple"):
        return [spec_of_type(field) for field in ty.fields]
    if name in _FUNCTION_TYPES:
        return []  # a callback takes no made-up value: the built function supplies a stand-in
    if name in _OBJECT_TYPES:
        return TensorSpec((), "", Form.OBJECT)
    if name in _NUMBER_TYPES:
        return TensorSpec((), dtype_of(ty), Form.NUMBER)
    if name not in (*_TENSOR_TYPES, *_SHAPE_TYPES) or ty.ndim < 0:
        return None
    dimensions = ty.values if name in _SHAPE_TYPES else dimensions_of(ty)
    sizes = _sizes(dimensions) if class_name(dimensions) == "Array" else (*map(open_size, range(ty.ndim)),)
    return TensorSpec(sizes, "", Form.SHAPE) if name in _SHAPE_TYPES else TensorSpec(sizes, dtype_of(ty))


def spec_to_fill(ty: Any, dtype: str) -> ValueSpec:
    """For a parameter. A tensor of any rank gets two axes, and one of any dtype gets `dtype`."""
    if class_name(ty).startswith("Tuple"):
        return [spec_to_fill(field, dtype) for field in ty.fields]
    spec = spec_of_type(ty)
    if class_name(ty) not in _TENSOR_TYPES:
        return spec
    sizes = spec.sizes if isinstance(spec, TensorSpec) else (open_size(0), open_size(1))
    return TensorSpec(sizes, dtype_of(ty) or dtype)


def has_open_dtype(ty: Any) -> bool:
    if class_name(ty).startswith("Tuple"):
        return any(map(has_open_dtype, ty.fields))
    return class_name(ty) in _TENSOR_TYPES and not dtype_of(ty)


def symbols_in(spec: ValueSpec) -> set[str]:
    def in_size(size: Size) -> set[str]:
        return set() if isinstance(size, int) else {size.name}.union(*map(in_size, size.operands))

    parts = map(in_size, spec.sizes) if isinstance(spec, TensorSpec) else map(symbols_in, spec or ())
    return set().union(*parts)


def concrete_type(ty: Any, symbols: Symbols) -> Any:
    if class_name(ty).startswith("Tuple"):
        return type(ty)([concrete_type(field, symbols) for field in ty.fields])
    if class_name(ty) in _TENSOR_TYPES and class_name(dimensions_of(ty)) == "Array":
        return compat.relax_tensor_type([number_of(dim, symbols) for dim in dimensions_of(ty)], dtype_of(ty))
    return ty


def is_open(ty: Any) -> bool:
    """Whether the type leaves a tensor's sizes or dtype open. LegalizeOps makes no kernel for such an operand."""
    if class_name(ty).startswith("Tuple"):
        return any(map(is_open, ty.fields))
    return class_name(ty) in _TENSOR_TYPES and (ty.shape is None or not dtype_of(ty))


def narrowed(ty: Any, known: Any) -> Any:
    """The type, with what `known` says where it leaves something open."""
    if not is_open(ty) or class_name(ty) != class_name(known):
        return ty
    if class_name(ty).startswith("Tuple"):
        return tuple_type([narrowed(*pair) for pair in zip(ty.fields, known.fields)])
    shape, dtype = known.shape if ty.shape is None else ty.shape, dtype_of(ty) or dtype_of(known)
    return ty if shape is None or not dtype else compat.relax_tensor_type(shape, dtype, ty.vdevice)


@functools.lru_cache(None)
def _size_on(axis: int) -> Any:
    """Shared by all tensors, as `open_size` is."""
    return getattr(tvm, compat.TIR).Var(f"size{axis}", "int64")


def type_of_value(value: Any, shared: dict[int, int] | None) -> Any:
    """Says nothing of a value that is no tensor. `shared` collects the size that each axis's symbol stands for."""
    if is_tensor(value):
        sizes = [
            _size_on(axis) if shared is not None and shared.setdefault(axis, size) == size else size
            for axis, size in enumerate(value.shape)
        ]
        return compat.relax_tensor_type(sizes, str(value.dtype))
    return tuple_type([type_of_value(part, shared) for part in value] if isinstance(value, list) else [])


def shape_literal(sizes: Sequence[int]) -> Literal:
    return Literal(relax.ShapeExpr(list(sizes)), ("shape", *sizes), tuple(sizes))


def unpacked(result: Any) -> Any:
    """From what the virtual machine returns."""
    if is_tensor(result):
        if min(result.shape, default=0) < 0:  # TVM allocates it all the same, as for a window larger than its image
            raise ValueError("a result has a negative size")
        return result
    if is_shape(result):
        return shape_literal([int(size) for size in result])
    if isinstance(result, (int, float)):
        return Literal(prim_value(result), result, (result,))  # type: ignore[arg-type]
    if isinstance(result, str):
        return Literal(None, result, tuple(result.encode()))
    if result is None or class_name(result) in ("Array", "list", "tuple"):
        return [unpacked(item) for item in result or ()]
    raise Unexecutable("it returns something other than tensors, shapes and numbers")


def packed(value: Any) -> Any:
    """To what the virtual machine takes."""
    if isinstance(value, list):
        return tuple(map(packed, value))
    if isinstance(value, Literal):
        return shape_tuple(value.numbers) if class_name(value.expr) == "ShapeExpr" else value.numbers[0]
    return value
