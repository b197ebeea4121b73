"""All that the text of a pattern may call. Each of these only builds an object."""

from __future__ import annotations

import functools
import math
import re
from typing import Any, Callable

import numpy as np
import tvm

from ...protocol.table_edits import Vocabulary
from .. import compat
from ..dialect import Dialect

MAX_ELEMENTS = 1 << 24  # of an array
_FUNCTION = re.compile(r"(is|has)_\w+|(?!DF)\w+Pattern|wildcard|dominates|deny|make_\w+_pattern")
_METHOD = re.compile(r"has_\w+|optional|dominates|dup|redirect_to")
_TYPES = ("TensorType", "TupleType", "TensorStructInfo", "TupleStructInfo")


@functools.lru_cache(None)
def functions_of(dialect: Dialect) -> dict[str, Callable[..., Any]]:
    members = {name: getattr(dialect.dpl, name) for name in dir(dialect.dpl) if _FUNCTION.fullmatch(name)}
    return {name: member for name, member in members.items() if member.__module__.startswith(dialect.dpl.__name__)}


@functools.lru_cache(None)
def methods_of(dialect: Dialect) -> list[str]:
    return sorted(filter(_METHOD.fullmatch, dir(dialect.dpl.WildcardPattern)))


def _full(shape: Any, value: float, dtype: str) -> np.ndarray:
    if math.prod(np.atleast_1d(shape).tolist()) > MAX_ELEMENTS:
        raise ValueError(f"an array may have at most {MAX_ELEMENTS:,} elements")
    return np.full(shape, value, _number_type(dtype))


def _array(values: Any, dtype: str) -> np.ndarray:
    return np.array(values, _number_type(dtype))


def _number_type(dtype: str) -> np.dtype:
    if not re.fullmatch(r"bool|(u?int|b?float)\d+", dtype):
        raise ValueError(f"{dtype} is no type of numbers")
    return np.dtype(dtype)


@functools.lru_cache(None)
def value_makers(dialect: Dialect) -> dict[str, Callable[..., Any]]:
    """For the values inside a pattern, spelled as literals.py prints them."""
    scalars = (f"tvm.{compat.TIR}.{name}" for name in ("IntImm", "FloatImm", "StringImm", "Var"))
    of_tvm = {name: compat.first_of(name) for name in ("tvm.DataType", *scalars)}
    own = {
        f"{dialect.name}.{name}": compat.first_of(f"tvm.{dialect.name}.{name}") for name in ("const", "Any", *_TYPES)
    }
    makers = {"float": float, "np.full": _full, "np.array": _array, **of_tvm, **own}
    return {name: maker for name, maker in makers.items() if maker is not None}


@functools.lru_cache(None)
def vocabulary_of(dialect: Dialect) -> Vocabulary:
    """Ask only once the user's files are loaded, since they may register operators."""
    operators = sorted(filter(dialect.owns_operator, map(str, tvm.ir.Op.list_op_names())))
    return Vocabulary(dialect.dpl.__name__, [*functions_of(dialect)], methods_of(dialect), operators)
