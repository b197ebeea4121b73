"""Parses printed TVMScript. A text that came as data is checked first, and TVM is given exactly the checked text."""

from __future__ import annotations

import ast
import importlib
import inspect
import re
from contextlib import suppress
from typing import Any, TypeVar

import tvm
import tvm.script

from ....protocol.job import SourceFile
from ... import compat
from ...outside_calls import refuse_function_references
from .script_check import Refused, check

_NAMESPACES = {"ir": "I", "relax": "R", "tir": "T", "tirx": "T"}
_ALIAS = re.compile(rf"^# from tvm\.script import ({'|'.join(_NAMESPACES)}) as (\w+)$", re.M)
_CONTAINERS = ("Array", "List", "Map", "Dict")


def definitions_in(text: str, source: SourceFile, metadata: Any) -> dict[str, Any]:
    """The script's modules and functions by name. `metadata` is used if the text defines none."""
    statements = ast.parse(text).body
    stored = [statement for statement in statements if _stored_json(statement) is not None]
    namespaces = {"I": "I", "R": "R", "T": "T", "Axis": "Axis"}
    namespaces.update((alias, _NAMESPACES[name]) for name, alias in _ALIAS.findall(text))
    names = {**_objects_of(namespaces), "metadata": _metadata(stored[-1], source) if stored else metadata}
    definitions = [statement for statement in statements if isinstance(statement, (ast.ClassDef, ast.FunctionDef))]
    lines, operators = text.split("\n"), _operators()
    parsed: dict[str, Any] = {}
    for definition in definitions:  # TVM's parser takes one at a time
        own = _without(lines, [*stored, *(other for other in definitions if other is not definition)])
        functions = {name: value for name, value in parsed.items() if not isinstance(value, tvm.IRModule)}
        hidden = set() if source.is_code else check(own, namespaces, operators, functions)
        parsed[definition.name] = _parse(own, {**dict.fromkeys(hidden), **functions, **names})
    return parsed


def _parse(text: str, names: dict[str, Any]) -> Any:
    """An ill-formed module is worth drawing, and our own check reports it."""
    is_optional = "check_well_formed" in inspect.signature(tvm.script.from_source).parameters
    return tvm.script.from_source(text, names, **({"check_well_formed": False} if is_optional else {}))


def _without(lines: list[str], statements: list[Any]) -> str:
    """The text with these statements blanked, so that every line keeps its number."""
    kept = list(lines)
    for statement in statements:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        kept[first - 1 : statement.end_lineno] = [""] * (statement.end_lineno - first + 1)
    return "\n".join(kept)


def _objects_of(namespaces: dict[str, str]) -> dict[str, Any]:
    modules = {"I": "ir", "R": "relax", "T": compat.TIR}
    objects = {name: getattr(__import__("tvm.script", fromlist=[module]), module) for name, module in modules.items()}
    with suppress(ImportError, AttributeError):
        objects["Axis"] = importlib.import_module(f"tvm.{compat.TIR}.layout").Axis
    aliased = {alias: objects[name] for alias, name in namespaces.items() if name in objects}
    return {**aliased, "tvm": tvm, "TypeVar": TypeVar}


def _operators() -> set[str]:
    """The printer's name for each operator that this TVM has registered, a vendor's included."""
    paths = set()
    for name in map(str, tvm.ir.Op.list_op_names()):
        namespace, _, rest = name.partition(".")
        if namespace == "relax":
            paths.add(f"R.{rest}")
        elif namespace in (compat.TIR, "prim"):
            paths.add(f"T.{tvm.ir.Op.get(name).get_attr('TScriptPrinterName') or name}")
    return paths


def _stored_json(statement: Any) -> str | None:
    """The JSON in `metadata = tvm.ir.load_json("...")`; None for any other statement."""
    if not (isinstance(statement, ast.Assign) and getattr(statement.targets[0], "id", "") == "metadata"):
        return None
    call = statement.value
    if not (isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "load_json" and call.args):
        return None
    return str(call.args[0].value) if isinstance(call.args[0], ast.Constant) else None


def _metadata(statement: Any, source: SourceFile) -> dict[str, list[Any]]:
    text = _stored_json(statement) or ""
    if not source.is_code:
        refuse_function_references(text, source.at(statement.lineno))
    tables = {str(kind): list(objects) for kind, objects in tvm.ir.load_json(text).items()}
    for value in (value for objects in tables.values() for value in objects):
        if isinstance(value, str) or compat.class_name(value) in _CONTAINERS:  # it could become a size in quotes
            raise Refused(statement, "the metadata holds a string or a list, which a printer writes in place")
    return tables
