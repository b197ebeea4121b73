"""Hides the differences between TVM's releases. docs/engines.md says which release has what.

Each feature is detected on its own, not by version, because they changed at different times.
"""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any

import tvm


def first_of(*paths: str) -> Any:
    """The first of the dotted names that exists. Imports nothing: a tvm_ffi that TVM did not import is not TVM's."""
    for path in paths:
        package, *names = path.split(".")
        found = functools.reduce(lambda owner, name: getattr(owner, name, None), names, sys.modules.get(package))
        if found is not None:
            return found
    return None


Object = first_of("tvm_ffi.Object", "tvm.ffi.Object", "tvm.runtime.Object")
Scalar = first_of("tvm.ir.PrimExpr", "tvm.ir.Expr")
structural_equal = first_of("tvm.ir.structural_equal", "tvm_ffi.structural_equal")
structural_hash = first_of("tvm.ir.structural_hash", "tvm_ffi.structural_hash")
tensor = first_of("tvm.runtime.tensor", "tvm.nd.array")
register_function = first_of("tvm.register_global_func", "tvm.register_func")
global_function_names = first_of(
    "tvm_ffi.registry.list_global_func_names",
    "tvm._ffi.registry.list_global_func_names",
    "tvm.ffi.registry.list_global_func_names",
)
visit_tir = first_of(
    "tvm.tirx.stmt_functor.post_order_visit", "tvm.tir.stmt_functor.post_order_visit", "tvm_ffi.structural_walk"
)
TIR = "tirx" if first_of("tvm.tirx") else "tir"
# With tvm-ffi, Python's numbers and dtypes reach native code as they are, not as IntImm, FloatImm and strings.
HAS_FFI = hasattr(Object, "__chandle__")
_own_mismatch = first_of("tvm.ir.base.get_first_structural_mismatch")
COMPARES_IN_FFI = _own_mismatch is None
_MODULE_PARTS = list(inspect.signature(tvm.IRModule.__init__).parameters)[2:]


def native_libraries() -> list[str]:
    """The files of TVM's native code that this process has loaded."""
    base = first_of("tvm.base", "tvm._ffi.base")
    loaded = [*getattr(base, "_LOADED_LIBS", {}).values(), getattr(base, "_LIB", None)]
    return [library._name for library in loaded if library is not None]


def handle(obj: Any) -> int:
    """An object's identity. Python makes a new wrapper on every read, so `id` and `is` say nothing."""
    return obj.__chandle__() if HAS_FFI else obj.handle.value


def class_name(obj: Any) -> str:
    return type(obj).__name__


_field_names: dict[type, frozenset[str]] = {}


def field_of(obj: Any, name: str, default: Any = None) -> Any:
    """As `getattr`. Older TVM answers a missing field with a C++ backtrace, and a process's first one takes 0.2 s."""
    kind = type(obj)
    if HAS_FFI or kind is Object or not isinstance(obj, Object):  # `Object` stands for any class that Python lacks
        return getattr(obj, name, default)
    if kind not in _field_names:
        _field_names[kind] = frozenset(dir(obj))
    return getattr(obj, name, default) if name in _field_names[kind] else default


def array_identity(array: Any) -> int:
    return handle(array) if HAS_FFI else array.handle.contents.data


def mismatch_path(left: Any, right: Any) -> str:
    mismatch = (_own_mismatch or first_of("tvm_ffi.get_first_structural_mismatch"))(left, right, False)
    return "" if mismatch is None else str(mismatch[0])


def attr_items(attrs: Any) -> list[tuple[str, Any]]:
    """Every field of an attributes object, defaults included."""
    if attrs is None:
        return []
    if isinstance(attrs, tvm.ir.DictAttrs):
        return sorted(((str(name), attrs[name]) for name in attrs.keys()), key=lambda item: item[0])  # noqa: SIM118
    names: list[str] = []
    info = getattr(type(attrs), "__tvm_ffi_type_info__", None)
    if info is None:  # this works also for the attribute classes that have no Python class
        listed = tvm.runtime._ffi_node_api.NodeListAttrNames(attrs)
        names = [str(listed(index)) for index in range(listed(-1))]
    while info:
        names[:0] = [field.name for field in info.fields]
        info = info.parent_type_info
    return [(name, getattr(attrs, name)) for name in names]


def type_key(obj: Any) -> str:
    info = getattr(type(obj), "__tvm_ffi_type_info__", None)
    return str(info.type_key) if info else str(obj).partition("(")[0]


def without_attrs(function: Any) -> Any:
    """The function without its attributes, or None if this TVM cannot remove them."""
    if not hasattr(type(function), "without_attr"):
        return None
    return functools.reduce(lambda bare, item: bare.without_attr(item[0]), attr_items(function.attrs), function)


def module_part(mod: Any, name: str) -> Any:
    """A module's `global_infos` or `type_definitions`; None in a release that has no such field."""
    return getattr(mod, name) if name in _MODULE_PARTS else None


def copy_module(mod: Any) -> Any:
    """A shallow copy, so that a pass that edits its input in place leaves the original as it was."""
    return with_functions(mod, mod.functions) if "type_definitions" in _MODULE_PARTS else mod.clone()


def with_functions(mod: Any, functions: dict[Any, Any]) -> Any:
    """A module with `mod`'s attributes and the given functions."""
    built = tvm.IRModule(functions, **{name: getattr(mod, name) for name in _MODULE_PARTS})
    for key, value in () if "attrs" in _MODULE_PARTS else attr_items(mod.attrs):
        built = built.with_attr(key, value)
    return built


def parse_relay(text: str, name: str, constants: list[Any]) -> Any:
    parse = first_of("tvm.relay.parse", "tvm.parser.parse")
    return parse(text, name, None, {"relay.Constant": constants} if constants else None)


def relax_tensor_type(*args: Any, **kwargs: Any) -> Any:
    return first_of("tvm.relax.TensorStructInfo", "tvm.relax.TensorType")(*args, **kwargs)


def relax_constant(array: Any, ty: Any) -> Any:
    return first_of("tvm.ir.GenericConst", "tvm.relax.Constant")(array, ty)


def functions_of(mod: Any) -> dict[str, Any]:
    """The functions by name, in TVM's own order."""
    return {str(var.name_hint): function for var, function in mod.functions.items()}


def without_preamble(script: str) -> str:
    """TVMScript without the comments that the printer puts around it."""
    lines = script.splitlines()
    return "\n".join(line for line in lines if not line.lstrip().startswith(("# from ", "# Metadata omitted"))).strip()


def info_of(the_pass: Any) -> Any:
    """The PassInfo, also of a pass whose Python class is no Pass, such as Relax's PatternMatchingRewriter."""
    return tvm.transform._ffi_transform_api.Info(the_pass)
