"""The type of a value, as a structure. These fields are part of the trace format: see docs/trace-format.md.

`R.Tensor((n * 2, 4), "float32")` is a TENSOR with the shape `(Dim(MUL, operands=(Dim(SYMBOL, "n"), 2)), 4)`.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Callable, Iterator, Union

from .kinds import Kind

MAX_DEPTH = 32  # of types in a type, and of operands in a dimension. Anything deeper is stored as OTHER
MAX_SIZE = (1 << 63) - 1


class DimKind(Kind):
    """An operation has the name of its class in TVM."""

    SYMBOL = "symbol"
    ANY = "any"  # printed as `?`
    OTHER = "other"  # an expression that passlens cannot evaluate, such as a Select
    ADD = "Add"
    SUB = "Sub"
    MUL = "Mul"
    DIV = "Div"
    MOD = "Mod"
    FLOOR_DIV = "FloorDiv"
    FLOOR_MOD = "FloorMod"
    MIN = "Min"
    MAX = "Max"


def _truncated_div(a: int, b: int) -> int:
    return a // b if a * b >= 0 else -(-a // b)


OPERATIONS: dict[str, Callable[[int, int], int]] = {
    DimKind.ADD: operator.add,
    DimKind.SUB: operator.sub,
    DimKind.MUL: operator.mul,
    DimKind.DIV: _truncated_div,
    DimKind.MOD: lambda a, b: a - b * _truncated_div(a, b),
    DimKind.FLOOR_DIV: operator.floordiv,
    DimKind.FLOOR_MOD: operator.mod,
    DimKind.MIN: min,
    DimKind.MAX: max,
}


@dataclass(frozen=True)
class Dim:
    """A dimension that is not a plain number."""

    kind: DimKind
    name: str = ""  # of a symbol
    operands: tuple[Size, ...] = ()  # two, of an operation


Size = Union[int, Dim]
ANY_SIZE, OTHER_SIZE = Dim(DimKind.ANY), Dim(DimKind.OTHER)


def evaluate(size: Size, value_of: Callable[[str], int | None]) -> int | None:
    """`value_of` gives a symbol's value. None if a value is missing, a divisor is zero, or the result overflows."""
    if isinstance(size, int):
        return size
    if size.kind not in OPERATIONS:
        return value_of(size.name) if size.kind is DimKind.SYMBOL else None
    a, b = (evaluate(operand, value_of) for operand in size.operands)
    try:
        result = None if a is None or b is None else OPERATIONS[size.kind](a, b)
    except ZeroDivisionError:
        return None
    return result if result is not None and abs(result) <= MAX_SIZE else None


class TypeKind(Kind):
    TENSOR = "tensor"
    PRIM = "prim"  # a number that is not in a tensor
    TUPLE = "tuple"
    FUNCTION = "function"
    REFERENCE = "reference"
    DATA = "data"  # a Relay data type with its arguments, such as List[float32]
    UNKNOWN = "unknown"  # R.Any, R.Object, or a type that Relay has not inferred
    OTHER = "other"


@dataclass(frozen=True)
class Type:
    """The texts are for showing and for testing equality. Every other question is answered by the structure."""

    kind: TypeKind
    text: str = ""  # as people read it: "nx4 float32"
    exact: str = ""  # with all that TVM counts: "symbol0xint64(4) float32"
    shape: tuple[Size, ...] | None = None  # None if the rank is unknown, or the type has no shape
    shape_text: str = ""  # "nx4"
    exact_shape: str = ""  # "symbol0xint64(4)". A size of Relay's usual int32 is a bare number
    dtype: str = ""
    bits: int = 0  # that one element takes in memory, with all its lanes. 0 if unknown
    fields: tuple[Type, ...] = ()  # a tuple's fields, a function's result, a reference's value, a data type's arguments

    @property
    def pair(self) -> tuple[str, str]:
        return self.text, self.exact

    @property
    def is_static(self) -> bool:
        return self.shape is not None and all(isinstance(size, int) and size >= 0 for size in self.shape)

    @property
    def any_sizes(self) -> int:
        """How many of its own dimensions are `?`."""
        return (self.shape or ()).count(ANY_SIZE)

    def walk(self) -> Iterator[Type]:
        """The type itself, and every type inside it."""
        yield self
        for field in self.fields:
            yield from field.walk()

    def tensors(self) -> list[Type]:
        """The tensors and numbers that a value of this type consists of."""
        if self.kind is TypeKind.TUPLE:
            return [tensor for field in self.fields for tensor in field.tensors()]
        return [self] if self.kind in (TypeKind.TENSOR, TypeKind.PRIM) else []


UNTYPED = Type(TypeKind.UNKNOWN)
