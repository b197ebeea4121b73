"""Whether an error was raised because a call returned False. Decided from the two stacks and the source around them."""

from __future__ import annotations

import ast
import linecache
import traceback
from types import FrameType
from typing import Callable, List, Tuple

Stack = List[Tuple[FrameType, int]]  # each frame with its line at the time, innermost first
_EXPRESSIONS = ("<lambda>", "<genexpr>", "<listcomp>")  # frames that hand their value on


def stack_from(frame: FrameType) -> Stack:
    return list(traceback.walk_stack(frame))


def fails_on_result(call: Stack, error: BaseException) -> bool:
    """The result must reach the failing statement: within it, through a variable, or returned by helpers."""
    raised_at = dict(traceback.walk_tb(error.__traceback__))
    is_source: Callable[[ast.AST], bool] = _calls("structural_equal", call[0])
    for frame, line in call:
        if frame.f_code.co_name in _EXPRESSIONS:
            is_source = _calls("", (frame, line)) if frame.f_code.co_name == "<lambda>" else is_source
            continue
        statements = _statements(frame)
        own = _around(statements, line)
        if not own:
            return False
        if frame in raised_at:
            failing = _around(statements, raised_at[frame])
            return any(_carries(test, is_source, own[-1]) is wanted for test, wanted in _demands(failing))
        returned = (node.value for node in statements if isinstance(node, ast.Return) and node.value)
        if not any(_carries(value, is_source, own[-1]) for value in returned):
            return False
        is_source = _calls(frame.f_code.co_name, (frame, line))
    return False


def _calls(name: str, place: tuple[FrameType, int]) -> Callable[[ast.AST], bool]:
    """A test for calls of the function `name`, also under another name. With "", any call passes."""
    known = {**place[0].f_globals, **place[0].f_locals}

    def is_call(node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            return False
        written = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        return name in ("", written, getattr(known.get(written), "__name__", ""))

    return is_call


def _statements(frame: FrameType) -> list[ast.stmt]:
    """The statements of the frame's function, outer ones first."""
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals)))
    except SyntaxError:  # the file was edited after its import
        return []
    functions = (node for node in ast.walk(tree) if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)))
    code = frame.f_code
    own = (node for node in functions if node.name == code.co_name and node.lineno >= code.co_firstlineno)
    scope = min(own, key=lambda node: node.lineno, default=tree)
    return [node for node in ast.walk(scope) if isinstance(node, ast.stmt)]


def _around(statements: list[ast.stmt], line: int) -> list[ast.stmt]:
    return [node for node in statements if node.lineno <= line <= (node.end_lineno or node.lineno)]


def _demands(failing: list[ast.stmt]) -> list[tuple[ast.expr, bool]]:
    """The conditions that the last of the nested statements fails on, each with the value that would have passed."""
    if not failing:
        return []
    last = failing[-1]
    if isinstance(last, ast.Assert) and not isinstance(last.test, ast.Constant):
        return [(last.test, True)]
    call = last.value if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) else None
    method = getattr(call.func, "attr", "") if call else ""
    if call and method in ("assertTrue", "assert_"):
        return [(test, True) for test in call.args[:1]]
    guard = failing[-2] if len(failing) > 1 else None
    if isinstance(guard, ast.If) and (isinstance(last, (ast.Raise, ast.Assert)) or method == "fail"):
        return [(guard.test, last in guard.orelse)]
    return []


def _carries(node: ast.AST, is_source: Callable[[ast.AST], bool], statement: ast.stmt) -> bool | None:
    """True if `node` is false when the call in `statement` is, False if it is then true, None if it does not say."""
    assigned = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    if isinstance(node, ast.Name) and any(getattr(target, "id", None) == node.id for target in assigned):
        value = getattr(statement, "value", ast.Pass())
        return _carries(value, is_source, ast.Pass(lineno=statement.lineno, end_lineno=statement.end_lineno))
    parts: list[ast.expr] = []
    is_negated = False
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        parts, is_negated = [node.operand], True
    elif isinstance(node, ast.Compare) and isinstance(node.comparators[0], ast.Constant):
        is_equality = isinstance(node.ops[0], (ast.Is, ast.Eq))
        parts, is_negated = [node.left], is_equality != bool(node.comparators[0].value)
    elif isinstance(node, ast.BoolOp):
        parts = node.values
    elif isinstance(node, (ast.GeneratorExp, ast.ListComp)):
        parts = [node.elt]
    elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("all", "any", "bool"):
        parts = node.args
    elif is_source(node) and _around([statement], getattr(node, "lineno", 0)):
        return True
    found = [carried for part in parts if (carried := _carries(part, is_source, statement)) is not None]
    return found[-1] != is_negated if found else None
