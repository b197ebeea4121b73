"""Prints the values inside a pattern as Python source, exactly enough that TVM matches the rebuilt pattern alike."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np

from ...protocol.ir import TINY_CONSTANT
from ...protocol.kinds import DialectName
from .. import compat
from ..values import data_of, dimensions_of, dtype_of, is_constant
from .python_names import PythonNames


class Literals:
    """Also collects what the source needs: symbols to declare, and objects that cannot be written as source."""

    def __init__(self, dialect: DialectName, names: PythonNames) -> None:
        self.dialect = dialect
        self.names = names
        self.declarations: dict[str, str] = {}
        self.borrowed: dict[str, tuple[Any, str]] = {}  # by variable: the user's own object, and what it is
        self._variables: dict[int, str] = {}
        self._scalars = f"tvm.{compat.TIR}"

    def value(self, value: Any) -> str:
        kind = compat.class_name(value)
        if kind in ("dtype", "DataType"):
            return f"tvm.DataType({json.dumps(str(value))})" if compat.HAS_FFI else json.dumps(str(value))
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or isinstance(value, (bool, int, float)):
            return repr(value)
        if isinstance(value, str):
            return json.dumps(str(value), ensure_ascii=False)
        if kind in ("Array", "list", "tuple"):
            return f"[{', '.join(map(self.value, value))}]"
        if kind in ("IntImm", "FloatImm"):
            return self._number(value)
        if kind == "StringImm":
            return f"{self._scalars}.StringImm({self.value(value.value)})"
        return "relay.Any()" if kind == "Any" else self._borrow(value)

    def _number(self, number: Any) -> str:
        """Without tvm-ffi, TVM turns a Python number into a 32-bit IntImm or FloatImm, so those need no constructor."""
        dtype = str(number.ty.dtype if hasattr(number, "ty") else number.dtype)
        if dtype in ("int32", "float32") and not compat.HAS_FFI:
            return self.value(number.value)
        return f'{self._scalars}.{compat.class_name(number)}("{dtype}", {self.value(number.value)})'

    def attributes(self, attrs: dict[str, Any]) -> str:
        return "{" + ", ".join(f"{self.value(key)}: {self.value(value)}" for key, value in attrs.items()) + "}"

    def shape(self, dimensions: Any, declares_symbols: bool = False) -> str:
        """Relax compares sizes by value, and Relay also by their integer types."""

        def spelled(size: Any) -> str:
            kind = compat.class_name(size)
            if kind == "IntImm" and self.dialect is DialectName.RELAX:
                return str(size.value)
            return self._symbol(size) if declares_symbols and kind in ("Var", "SizeVar") else self.value(size)

        return f"[{', '.join(map(spelled, dimensions))}]"

    def type(self, ty: Any) -> str:
        kind, is_relax = compat.class_name(ty), self.dialect is DialectName.RELAX
        if kind.startswith("Tuple"):
            return f"{self.dialect}.{kind}([{', '.join(map(self.type, ty.fields))}])"
        if not kind.startswith("Tensor") or getattr(ty, "vdevice", None) is not None:
            return self._borrow(ty)
        dimensions, dtype = dimensions_of(ty), self.value(dtype_of(ty) or None)
        if dimensions is None:
            return f"{self.dialect}.{kind}(dtype={dtype}, ndim={ty.ndim})"
        if compat.class_name(dimensions) != "Array":
            return self._borrow(ty)
        # In a Relax type a symbol is the pattern's own, and stands for any one size.
        return f"{self.dialect}.{kind}({self.shape(dimensions, declares_symbols=is_relax)}, {dtype})"

    def expression(self, expr: Any) -> str:
        array = data_of(expr).numpy() if is_constant(expr) and hasattr(data_of(expr), "numpy") else None
        if array is None or not array.size or not np.isfinite(array).all():
            return self._borrow(expr)
        dtype = self.value(str(data_of(expr).dtype))
        if not array.shape:
            return f"{self.dialect}.const({array.item()!r}, {dtype})"
        if len(np.unique(array)) == 1:
            return f"{self.dialect}.const(np.full({array.shape}, {array.flat[0].item()!r}, {dtype}))"
        if array.size > TINY_CONSTANT:
            return self._borrow(expr)
        return f"{self.dialect}.const(np.array({array.tolist()}, {dtype}))"

    def _variable(self, obj: Any, stem: str) -> str:
        if compat.handle(obj) not in self._variables:
            self._variables[compat.handle(obj)] = self.names.fresh(stem)
        return self._variables[compat.handle(obj)]

    def _symbol(self, symbol: Any) -> str:
        variable = self._variable(symbol, str(symbol.name))
        self.declarations[variable] = f'{self._scalars}.Var({self.value(str(symbol.name))}, "int64")'
        return variable

    def _borrow(self, obj: Any) -> str:
        """A variable for an object that cannot be printed: a Var, which matches by identity, or a possible weight."""
        stem = getattr(obj, "name_hint", None) or getattr(obj, "name", None) or "value"
        variable = self._variable(obj, str(stem))
        self.borrowed[variable] = obj, compat.class_name(obj)
        return variable
