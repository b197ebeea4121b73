"""Keeps a module that came as data from calling code outside TVM.

Such a module may name any function of libc or of TVM's registry, and may import C or LLVM. passlens draws and
transforms it like any other, but these calls never run. TVM must compile code to run it, so the guard wraps TVM's code
generators. Relax's virtual machine also calls packed functions, so `verify` puts a stand-in in place of each,
and asks the guard before it executes.
"""

from __future__ import annotations

import functools
import re
from typing import Any, Iterator, NamedTuple

import tvm

from ..protocol.errors import BadInput
from . import compat
from .compat import class_name
from .hooks import wrap

ANY_NAME = "a function whose name is computed"
STAND_IN = "passlens.stand_in."  # how the names of the stand-ins begin
_EXTERN = "a packed function"
# Operators that call a function by name. Relax's packed calls take an ExternFunc, which is detected separately.
_CALLS_BY_NAME = re.compile(r"^tirx?\..*(extern|packed|call_llvm|call_ffi|func_call)|call_py_func")
_IMPORTS = ("pragma_import_", "c_source", "external_mods")
# TVM's harmless built-ins. The excluded ones read files, or call another function by name.
_OWN = re.compile(r"(vm\.builtin|relax\.run)\.(?!.*(py_func|debug_func|cache\.load|from_cache))[\w.]+")
_HOLDS_NO_CODE = ("Op", "Span", "SequentialSpan", "SourceMap", "Target", "NDArray", "Tensor", "Module", "String")
# In TVM's JSON: a reference to a packed function other than those with which TVM infers types.
_ENV_FUNC = re.compile(r'EnvFunc"(?!,\s*"(repr_str|data)":\s*"tvm\.rela[xy]\.[\w.]+"\s*\})')


class OutsideCall(NamedTuple):
    function: str  # the caller; empty for the module's own attributes
    callee: str
    how: str  # the operator or attribute through which it is called
    gets_stand_in: bool = False

    def __str__(self) -> str:
        holder = f"@{self.function}" if self.function else "the module"
        what = f"imports code ({self.callee})" if self.how == self.callee else f"calls {self.callee} ({self.how})"
        return f"{holder} {what}, and a module that came as data runs no outside code"


class OutsideCallStopped(BadInput):
    def __init__(self, call: OutsideCall) -> None:
        self.reason = str(call)
        super().__init__(f"passlens stopped this pass: {call}. If you trust the module, load it from a .py file.")


def _fields(root: Any) -> Iterator[tuple[str, Any]]:
    """Every value inside an object, with its field's name or its key. Types and attributes can hold calls too."""
    seen: set[int] = set()
    pending = [("", root)]
    while pending:
        name, value = pending.pop()
        yield name, value
        kind = class_name(value)
        if kind in ("Array", "List"):
            pending += ((name, item) for item in value)
        elif kind in ("Map", "Dict"):
            for key, item in value.items():
                pending += ((name, key), (key if isinstance(key, str) else name, item))
        elif isinstance(value, compat.Object) and kind not in _HOLDS_NO_CODE and compat.handle(value) not in seen:
            seen.add(compat.handle(value))
            fields = compat.attr_items(value)
            pending += (field for field in fields if (kind, field[0]) != ("ExternFunc", "global_symbol"))


def _literal(argument: Any) -> str:
    value = getattr(argument, "value", None) if class_name(argument) in ("StringImm", "IntImm") else None
    return ANY_NAME if value is None else str(value)


def _callees(root: Any, defined: set[str]) -> Iterator[tuple[str, str]]:
    """Each name that `root` calls, and how. Calls to the functions in `defined` are allowed."""
    for name, value in _fields(root):
        kind = class_name(value)
        if (key := str(value) if name == "attr_key" else name).startswith(_IMPORTS):
            yield key, key
        elif kind == "ExternFunc":
            yield str(value.global_symbol), _EXTERN
        elif kind == "GlobalVar" and value.name_hint not in defined:  # TVM then looks for that name elsewhere
            yield str(value.name_hint), "a global name"
        elif name == "global_symbol" and isinstance(value, str) and tvm.get_global_func(value, allow_missing=True):
            yield str(value), "a packed function's name"
        elif kind == "Call" and class_name(value.op) == "Op" and _CALLS_BY_NAME.search(op := str(value.op.name)):
            position = 2 if "anylist" in op else 0
            yield _literal(value.args[position] if position < len(value.args) else None), op.rpartition(".")[2]


def outside_calls(mod: Any) -> list[OutsideCall]:
    functions = compat.functions_of(mod)
    defined = {name for name in functions if not tvm.get_global_func(name, allow_missing=True)}
    return [
        OutsideCall(name, callee, how, gets_stand_in=how == _EXTERN and class_name(holder) != "PrimFunc")
        for name, holder in sorted({**functions, "": mod.attrs}.items())
        # A kernel is compiled by itself, so even the module's other functions are outside it.
        for callee, how in _callees(holder, set() if class_name(holder) == "PrimFunc" else defined)
        if not _OWN.fullmatch(callee)
    ]


def refuse_function_references(text: str, shown: str) -> None:
    """Rejects JSON that holds an EnvFunc, before TVM loads it: TVM would call that function as it infers types."""
    unescaped = re.sub(r"\\u00([4-7][0-9a-fA-F])", lambda escape: chr(int(escape[1], 16)), text)
    if _ENV_FUNC.search(unescaped):
        raise BadInput(
            f"{shown}: it holds an EnvFunc, a packed function that TVM would call while it reads the module."
        )


class _BuildGuard:
    """Stops builds that contain outside calls. It is global, like TVM's registry, and idle until `distrust`."""

    def __init__(self) -> None:
        self._modules: dict[str, Any] = {}
        self._calls: list[OutsideCall] | None = None  # computed on first use
        self._stopped: OutsideCall | None = None
        self._depth = 0  # of passes

    def distrust(self, source: str, mod: Any) -> None:
        """Guards against this module's calls. It replaces the source's earlier module, as passes run on the last."""
        if not self._modules:
            wrap(tvm.transform.Pass, "__call__", self._run_pass)
            for name in (name for name in compat.global_function_names() if name.startswith("target.build.")):
                compat.register_function(name, functools.partial(self._build, tvm.get_global_func(name)), override=True)
        self._modules[source], self._calls = compat.copy_module(mod), None

    @property
    def is_on(self) -> bool:
        return bool(self._modules)

    @property
    def calls(self) -> list[OutsideCall]:
        if self._calls is None:
            self._calls = [call for mod in self._modules.values() for call in outside_calls(mod)]
        return self._calls

    def first_in(self, mod: Any) -> OutsideCall | None:
        """The first outside call that no stand-in replaces. A pass such as RunCodegen may have added it."""
        return next((call for call in outside_calls(mod) if not call.gets_stand_in), None) if self.is_on else None

    def first_without_stand_in(self, mod: Any) -> OutsideCall | None:
        """The first packed function that is left in a Relax function after the stand-ins have been put in."""
        functions = compat.functions_of(mod).items() if self.is_on else ()
        return next(
            (
                OutsideCall(name, callee, how)
                for name, function in functions
                if class_name(function) != "PrimFunc"
                for callee, how in _callees(function, set())
                if how == _EXTERN and not (_OWN.fullmatch(callee) or callee.startswith(STAND_IN))
            ),
            None,
        )

    def raise_if_stopped(self) -> None:
        """Raises again for a stopped build, because Relax's FoldConstant swallows a build's error and goes on."""
        if self._stopped:
            raise OutsideCallStopped(self._stopped)

    def _build(self, original: Any, lowered: Any, *rest: Any) -> Any:
        """Lowering adds TVM's own outside calls, such as to libm, so only the calls that the source named count."""
        named = {ANY_NAME, *(call.callee for call in outside_calls(lowered))} if self.calls else set()
        self._stopped = self._stopped or next((call for call in self.calls if call.callee in named), None)
        self.raise_if_stopped()
        return original(lowered, *rest)

    def _run_pass(self, original: Any, the_pass: Any, mod: Any) -> Any:
        self._depth += 1
        try:
            return original(the_pass, mod)
        finally:
            self._depth -= 1
            stopped = self._stopped
            if not self._depth:
                self._stopped = None
            if stopped:
                raise OutsideCallStopped(stopped)


guard = _BuildGuard()
