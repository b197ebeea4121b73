"""The printed text of a TIR function, in a form that does not depend on the release that printed it."""

from __future__ import annotations

import ast
import hashlib
import re

_RENAMED = {"block": "sblock", "block_attr": "sblock_attr", "sblock_alloc_buffer": "alloc_buffer"}
_DECLARES_A_SYMBOL = re.compile(r"u?int\d+")


def read_kernel(printed: str) -> tuple[str, str]:
    """The text, and a digest of it in which names do not count. The function's attributes are left out of both."""
    try:
        function = next(node for node in ast.parse(printed).body if isinstance(node, ast.FunctionDef))
        _respell(function)
        text = ast.unparse(function)
        _forget_names(function)
        counted = ast.unparse(function)
    except (SyntaxError, ValueError, RecursionError, StopIteration):  # cut off, or an extern function
        text = counted = printed
    return text, hashlib.sha256(counted.encode(errors="replace")).hexdigest()[:12]


def _callee(node: ast.AST | None) -> str:
    return getattr(node.func, "attr", "") if isinstance(node, ast.Call) else ""


def _declares_symbols(value: ast.AST | None) -> bool:
    parts = value.elts if isinstance(value, ast.Tuple) else [value]
    return all(isinstance(p, ast.Call) and _DECLARES_A_SYMBOL.fullmatch(_callee(p)) and not p.args for p in parts)


def _respell(function: ast.FunctionDef) -> None:
    """Earlier releases declare symbols in the body, and take a buffer of symbolic shape as a handle."""
    parameters, body = {parameter.arg: parameter for parameter in function.args.args}, []
    for statement in function.body:
        value, target = getattr(statement, "value", None), getattr(statement, "targets", [None])[0]
        handle = value.args[0] if isinstance(value, ast.Call) and value.args else None
        parameter = parameters.get(getattr(handle, "id", "")) if _callee(value) == "match_buffer" else None
        if parameter and isinstance(value, ast.Call) and isinstance(target, ast.Name):
            shape_and_dtype = [*value.args[1:], ast.Constant("float32")][:2]
            buffer = ast.Attribute(ast.Name("T"), "Buffer")
            parameter.arg, parameter.annotation = target.id, ast.Call(buffer, shape_and_dtype, value.keywords)
        elif _callee(value) != "func_attr" and not _declares_symbols(value):
            body.append(statement)
    function.body, function.decorator_list = body, []
    for node in ast.walk(function):
        if isinstance(node, ast.Attribute):
            node.attr = _RENAMED.get(node.attr, node.attr)


def _forget_names(function: ast.FunctionDef) -> None:
    names = {"T": "T", "range": "range"}
    function.name = "kernel"
    for node in ast.walk(function):
        if isinstance(node, ast.Name):
            node.id = names.setdefault(node.id, f"v{len(names)}")
        elif isinstance(node, ast.arg):
            node.arg = names.setdefault(node.arg, f"v{len(names)}")
        elif isinstance(node, ast.Call) and _callee(node) == "sblock":
            node.args = []
