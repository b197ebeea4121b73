"""Evaluates and prints the values that a check saw, without running any of the user's code a second time."""

from __future__ import annotations

import ast
import builtins
import copy
import functools
import math
import os
import re
import sys
from types import FrameType
from typing import Any, Callable

from ...protocol.ir import TINY_CONSTANT

UNKNOWN: Any = object()
_HERE = "<passlens>"
_PURE_BUILTINS = (len, int, float, str, bool, list, tuple, set, abs, min, max, sum, sorted, isinstance, all, any)
_CONTAINER_METHODS = {"get", "keys", "values", "items", "startswith", "endswith"}
_PURE_METHODS = _CONTAINER_METHODS | {"numpy", "item", "get_int_tuple", "same_as"}
_METADATA_FIELDS = {"shape", "ndim", "size", "dtype", "attrs", "op", "checked_type", "struct_info", "ty"}
_HAS_EFFECTS = (ast.Lambda, ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom, ast.comprehension)
# Code that a check only passes through: TVM's object system, numpy and the standard library.
_LIBRARY_CODE = re.compile(r"[/\\](tvm[/\\](_ffi|runtime|ir|tirx?)|tvm_ffi|numpy)[/\\]|^<frozen|\.pxi$")
_PASSLENS = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class _WouldRunUsersCode(BaseException):
    """Not an Exception, so that no `except Exception` in library code catches it."""


@functools.lru_cache(maxsize=None)
def is_library_code(path: str) -> bool:
    in_library = path.startswith(_STANDARD_LIBRARY) and "-packages" not in path
    return in_library or bool(_LIBRARY_CODE.search(path)) or path == _HERE or path.startswith(_PASSLENS)


def _refuse_users_code(frame: FrameType, event: str, arg: Any) -> None:
    if not is_library_code(frame.f_code.co_filename):
        raise _WouldRunUsersCode


def guarded(work: Callable[[], Any]) -> Any:
    """Calls `work`. Returns UNKNOWN if it raises or reaches the user's code, such as a property or an operator."""
    previous = sys.gettrace()
    sys.settrace(_refuse_users_code)
    try:
        return work()
    except (Exception, _WouldRunUsersCode):  # noqa: BLE001 - the check may never have reached this expression
        return UNKNOWN
    finally:
        sys.settrace(previous)


def evaluate(expr: Any, names: dict[str, Any], returned: Callable[[Any], Any]) -> Any:
    """The value of `expr`, or UNKNOWN. `returned` gives the traced result of a call or a property inside it."""
    scope = {**vars(builtins), **names}
    expr = _with_results(expr, scope, returned)
    if any(isinstance(node, _HAS_EFFECTS) or not _is_pure(node, scope) for node in ast.walk(expr)):
        return UNKNOWN
    compiled = compile(ast.fix_missing_locations(ast.Expression(expr)), _HERE, "eval")
    return guarded(lambda: eval(compiled, scope))


def _with_results(node: Any, scope: dict[str, Any], returned: Callable[[Any], Any]) -> Any:
    """A copy of the AST in which each traced call is replaced by a variable that holds its result."""
    if isinstance(node, list):
        return [_with_results(item, scope, returned) for item in node]
    if not isinstance(node, ast.AST):
        return node
    result = returned(node) if isinstance(node, (ast.Call, ast.Attribute)) else UNKNOWN
    if result is not UNKNOWN:
        variable = f"result {len(scope)}"
        scope[variable] = result
        return ast.copy_location(ast.Name(variable, ast.Load()), node)
    changed = copy.copy(node)
    for field, value in ast.iter_fields(node):
        setattr(changed, field, _with_results(value, scope, returned))
    return changed


def _is_pure(node: Any, scope: dict[str, Any]) -> bool:
    """`guarded` stops only Python code, so this rules out native effects: `list.pop`, or consuming an iterator."""
    if isinstance(node, ast.Name):
        return not hasattr(type(scope.get(node.id)), "__next__")
    if not isinstance(node, ast.Call):
        return True
    if isinstance(node.func, ast.Attribute):
        return node.func.attr in _PURE_METHODS
    return isinstance(node.func, ast.Name) and any(scope.get(node.func.id) is builtin for builtin in _PURE_BUILTINS)


def is_weight(value: Any) -> bool:
    is_array = type(value).__name__ in ("ndarray", "NDArray", "Tensor") and hasattr(value, "shape")
    return is_array and all(isinstance(size, int) for size in value.shape) and math.prod(value.shape) > TINY_CONSTANT


def shown_without_numbers(value: Any, expr: Any) -> str:
    """Like `shown`, but hides numbers, which may come from weights. Types and attributes are still shown."""
    is_metadata = any(getattr(node, "attr", None) in _METADATA_FIELDS for node in ast.walk(expr))
    is_tvm_object = type(value).__module__.startswith("tvm") and type(value).__name__ not in ("IntImm", "FloatImm")
    is_flag = value is None or type(value).__name__.startswith("bool")
    is_safe = is_metadata or is_tvm_object or is_flag or is_weight(value)
    return shown(value) if is_safe else "not shown (the check read weights)"


def shown(value: Any) -> str:
    kind = type(value).__name__
    if is_weight(value):
        return f"an array of {'x'.join(map(str, value.shape))} {value.dtype}"
    if isinstance(value, str):
        return f'"{value}"'
    if kind in ("IntImm", "FloatImm", "StringImm"):
        return shown(value.value)
    if kind in ("list", "tuple", "Array"):
        return f"[{', '.join(map(shown, list(value)[:12]))}{', ...' if len(value) > 12 else ''}]"
    if kind == "Call":
        return f"a call to {getattr(value.op, 'name', 'a function')}"
    if kind in ("Var", "DataflowVar"):
        return f"the variable {getattr(value, 'name_hint', None) or value.name}"
    if kind in ("Constant", "GenericConst", "Function", "Tuple", "TupleGetItem", "Let", "If"):
        return f"a {kind.replace('GenericConst', 'Constant')}"
    if kind == "Op":
        return str(value.name)
    package = type(value).__module__.partition(".")[0]
    is_printable = package in ("builtins", "numpy", "tvm", "tvm_ffi") and kind != "dict"
    return " ".join(str(value).split())[:100] if is_printable else f"a {kind}"
