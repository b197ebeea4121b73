"""Finds the condition that made a check function reject a match, from the lines that the check ran.

For `return is_nhwc(conv) and conv.attrs.groups == 1`, that may be `conv.attrs.groups == 1`, where groups is 4.
"""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
from dataclasses import dataclass, field, replace
from types import CodeType
from typing import Any

from ...protocol.patterns import CheckReason
from .check_values import UNKNOWN, evaluate, guarded, shown, shown_without_numbers


@dataclass
class TracedCall:
    """One call of a Python function, as `sys.settrace` saw it."""

    code: CodeType | None
    globals: dict[str, Any] = field(default_factory=dict)
    lines: list[tuple[int, dict[str, Any]]] = field(default_factory=list)  # each with the locals before it ran
    calls: list[tuple[int, TracedCall]] = field(default_factory=list)  # each with the position in `lines` of its call
    result: Any = None
    last_locals: dict[str, Any] = field(default_factory=dict)
    read_weights: bool = False  # the check read weights, in this call or in another


@functools.lru_cache(maxsize=None)
def _parsed(path: str) -> tuple[list[str], ast.AST, dict[ast.AST, ast.AST]]:
    lines = linecache.getlines(path)
    tree = ast.parse("".join(lines))
    return lines, tree, {child: parent for parent in ast.walk(tree) for child in ast.iter_child_nodes(parent)}


@functools.lru_cache(maxsize=None)
def _definition(code: CodeType, path: str) -> Any:
    kinds = {"<lambda>": ast.Lambda, "<genexpr>": ast.GeneratorExp}
    found = [
        node
        for node in ast.walk(_parsed(path)[1])
        if isinstance(node, kinds.get(code.co_name, ast.FunctionDef))
        and getattr(node, "name", code.co_name) == code.co_name
        and code.co_firstlineno in [getattr(part, "lineno", 0) for part in [node, *getattr(node, "decorator_list", ())]]
    ]
    if len(found) > 1:  # several lambdas on a line
        found = [node for node in found if _names_in(node) == {*code.co_names, *code.co_varnames, *code.co_freevars}]
    return found[0] if len(found) == 1 else None


def _names_in(root: Any) -> set[str]:
    fields = (getattr(node, field, None) for node in ast.walk(root) for field in ("id", "attr", "arg"))
    return {name for name in fields if name}


def _spans(node: Any, line: int) -> bool:
    return bool(node.lineno <= line <= node.end_lineno)


def _own_nodes(root: Any) -> list[Any]:
    """The AST nodes of a function, without the bodies of nested functions."""
    nodes, stack = [], list(ast.iter_child_nodes(root))
    while stack:
        nodes.append(stack.pop())
        if not isinstance(nodes[-1], (ast.FunctionDef, ast.Lambda)):
            stack += ast.iter_child_nodes(nodes[-1])
    return nodes


class _DecidingCondition:
    """Searches one traced call. In every method, `end` limits the search to the lines that ran before that index."""

    def __init__(self, traced: TracedCall) -> None:
        assert traced.code
        self.traced = traced
        self.path = traced.code.co_filename
        self.function = traced.code.co_name
        self.source, _, self.parents = _parsed(self.path)
        self.definition = _definition(traced.code, self.path)

    def reason(self) -> CheckReason | None:
        definition, outcome = self.definition, bool(self.traced.result)
        end = len(self.traced.lines)
        if definition is None:
            return None
        if not isinstance(definition, ast.FunctionDef):
            return self._narrow(definition.body if isinstance(definition, ast.Lambda) else definition.elt, outcome, end)
        last = self.traced.lines[-1][0]
        returns = [node for node in _own_nodes(definition) if isinstance(node, ast.Return) and _spans(node, last)]
        if not returns:
            return self._at(last, f"{self.function} ends without a return")
        return self._from_statement(returns[0], outcome, end)

    def reason_for_branch(self) -> CheckReason | None:
        """For a rewrite callback, which returns a node: the condition that chose the `return` that ran."""
        if self.definition is None:
            return None
        last, end = self.traced.lines[-1][0], len(self.traced.lines)
        returns = [node for node in _own_nodes(self.definition) if isinstance(node, ast.Return) and _spans(node, last)]
        value = returns[0].value if returns else self.definition.body
        if isinstance(value, ast.IfExp):
            taken = self._truth(value.test, self.traced.last_locals, end)
            return None if taken is None else self._narrow(value.test, taken, end)
        return self._from_branches(returns[0], False, end) if returns else None

    def _at(
        self, line: int, condition: str, outcome: bool | None = None, values: dict[str, str] | None = None
    ) -> CheckReason:
        return CheckReason(self.path, line, condition, outcome, self.function, values or {})

    def _last_run(self, node: Any, end: int) -> int | None:
        """The index in the executed lines at which the last run of `node` began."""
        lines = self.traced.lines
        position = next((i for i in range(end - 1, -1, -1) if _spans(node, lines[i][0])), None)
        while position and _spans(node, lines[position - 1][0]) and lines[position - 1][0] != lines[position][0]:
            position -= 1
        return position

    def _from_statement(self, statement: Any, outcome: bool, end: int) -> CheckReason | None:
        """For a return or an assignment. If the value is a constant, the `if` that led here decided it."""
        if statement.value is not None and not isinstance(statement.value, ast.Constant):
            return self._narrow(statement.value, outcome, end)
        return self._from_branches(statement, outcome, end)

    def _from_branches(self, statement: Any, outcome: bool, end: int) -> CheckReason | None:
        child, parent = statement, self.parents[statement]
        while parent is not self.definition:
            if isinstance(parent, ast.If):
                return self._narrow(parent.test, child in parent.body, end)
            if isinstance(parent, ast.ExceptHandler):
                return self._at(parent.lineno, "an exception was caught")
            child, parent = parent, self.parents[parent]
        # No enclosing `if`: blame the last `if` that ran and whose body would have given the other answer.
        for line, _ in reversed(self.traced.lines[:end]):
            for node in _own_nodes(self.definition):
                ran_here = isinstance(node, ast.If) and _spans(node.test, line)
                if ran_here and self._would_differ(node, statement, outcome):
                    entered = any(_spans(node.body[0], ran) for ran, _ in self.traced.lines[:end])
                    return self._narrow(node.test, entered and node.body[0].lineno > node.test.end_lineno, end)
        return self._at(statement.lineno, self._text(statement))

    def _would_differ(self, branch: Any, statement: Any, outcome: bool) -> bool:
        return any(
            isinstance(node, type(statement))
            and not (isinstance(node.value, ast.Constant) and bool(node.value.value) == outcome)
            for node in _own_nodes(branch)
        )

    def _narrow(self, expr: Any, outcome: bool, end: int) -> CheckReason | None:
        """The smallest sub-expression that gave `expr` its outcome, through `not`, `and`, `or`, variables and calls."""
        start = self._last_run(expr, end)
        names = self.traced.last_locals if start is None else self.traced.lines[start][1]
        if not isinstance(self.definition, ast.FunctionDef):
            names = self.traced.last_locals
        if isinstance(expr, ast.UnaryOp) and isinstance(expr.op, ast.Not):
            return self._narrow(expr.operand, not outcome, end)
        if isinstance(expr, ast.BoolOp) and isinstance(expr.op, ast.Or) == outcome:
            for operand in expr.values:
                truth = outcome if operand is expr.values[-1] else self._truth(operand, names, end)
                if truth is None:
                    break
                if truth == outcome:
                    return self._narrow(operand, outcome, end)
        if isinstance(expr, ast.IfExp) and self._truth(expr.test, names, end) is not None:
            taken = bool(self._truth(expr.test, names, end))
            branch = expr.body if taken else expr.orelse
            return self._narrow(*((expr.test, taken) if isinstance(branch, ast.Constant) else (branch, outcome)), end)
        deeper = self._through_name(expr, outcome, start or 0) or self._through_call(expr, outcome, names, end)
        return deeper or self._at(expr.lineno, self._text(expr), outcome, self._values(expr, names, end))

    def _through_name(self, expr: Any, outcome: bool, end: int) -> CheckReason | None:
        if not isinstance(expr, ast.Name):
            return None
        runs = [
            (self._last_run(node, end), node)
            for node in _own_nodes(self.definition)
            if isinstance(node, ast.Name) and node.id == expr.id and isinstance(node.ctx, ast.Store)
        ]
        ran = [(position, self.parents[node]) for position, node in runs if position is not None]
        latest = max(ran, key=lambda assignment: assignment[0])[1] if ran else None
        return self._from_statement(latest, outcome, end) if isinstance(latest, ast.Assign) else None

    def _helper(self, expr: Any, names: dict[str, Any], end: int) -> TracedCall | None:
        """The traced call that this expression made, or None if that is ambiguous."""
        if not isinstance(expr, ast.Call):
            return None
        calls, callee = self._calls_from(expr, end), self._evaluate(expr.func, names, end)
        if callee is bool and len(expr.args) == 1:
            return self._helper(expr.args[0], names, end)
        if callee in (all, any) and len(expr.args) == 1 and isinstance(expr.args[0], ast.GeneratorExp):
            steps = (call for call in calls if call.code and call.code.co_name == "<genexpr>")
            yields = [step for step in steps if step.result is not None]
            return yields[-1] if yields and bool(yields[-1].result) == (callee is any) else None
        return self._own_call(expr, names, end)

    def _own_call(self, expr: Any, names: dict[str, Any], end: int) -> TracedCall | None:
        calls, callee = self._calls_from(expr, end), self._evaluate(expr.func, names, end)
        code = getattr(getattr(callee, "func", callee), "__code__", None)
        name = getattr(expr.func, "attr", None)
        same = [call for call in calls if call.code and (call.code is code if code else call.code.co_name == name)]
        # Where a statement calls one function several times, the calls ran in source order.
        statement = self.parents[expr]
        while not isinstance(statement, (ast.stmt, ast.Lambda)):
            statement = self.parents[statement]
        siblings = [
            node
            for node in ast.walk(getattr(statement, "test", statement))
            if isinstance(node, ast.Call) and ast.dump(node.func) == ast.dump(expr.func) and _spans(expr, node.lineno)
        ]
        rank = sum((node.lineno, node.col_offset) < (expr.lineno, expr.col_offset) for node in siblings)
        if len(siblings) == 1 and same:
            return same[-1]
        return same[rank] if rank < len(same) else None

    def _through_call(self, expr: Any, outcome: bool, names: dict[str, Any], end: int) -> CheckReason | None:
        helper = self._helper(expr, names, end)
        reason = _DecidingCondition(helper).reason() if helper and bool(helper.result) == outcome else None
        if not (reason and helper and helper.code):
            return None
        if helper.code.co_name != "<genexpr>":
            return replace(reason, via=[self._text(expr), *reason.via])
        if reason.via:
            return reason
        # For all() and any(), show the iterable as well as the element that failed.
        values = {**reason.values, **self._values(expr.args[0].generators[0].iter, names, end)}
        return self._at(expr.lineno, self._text(expr), outcome, values)

    def _truth(self, expr: Any, names: dict[str, Any], end: int) -> bool | None:
        if isinstance(expr, ast.UnaryOp) and isinstance(expr.op, ast.Not):
            inner = self._truth(expr.operand, names, end)
            return None if inner is None else not inner
        helper = self._helper(expr, names, end)
        value = helper.result if helper else self._evaluate(expr, names, end)
        truth = UNKNOWN if value is UNKNOWN else guarded(lambda: bool(value))
        return None if truth is UNKNOWN else truth

    def _evaluate(self, expr: Any, names: dict[str, Any], end: int) -> Any:
        return evaluate(expr, {**self.traced.globals, **names}, lambda node: self._returned(node, names, end))

    def _returned(self, node: Any, names: dict[str, Any], end: int) -> Any:
        """What a call to the user's function, or a read of their property, returned when the check ran."""
        if isinstance(node, ast.Call):
            call = self._own_call(node, names, end)
        else:
            is_called = getattr(self.parents.get(node), "func", None) is node
            reads = [read for read in self._calls_from(node, end) if read.code and read.code.co_name == node.attr]
            call = reads[0] if len(reads) == 1 and not is_called else None
        return UNKNOWN if call is None else call.result

    def _calls_from(self, expr: Any, end: int) -> list[TracedCall]:
        start, lines = self._last_run(expr, end) or 0, self.traced.lines
        return [call for index, call in self.traced.calls if start <= index < end and _spans(expr, lines[index][0])]

    def _values(self, expr: Any, names: dict[str, Any], end: int) -> dict[str, str]:
        values, stack = {}, [expr]
        while stack:
            node = stack.pop()
            is_inner_call = isinstance(node, ast.Call) and node is not expr
            is_read = is_inner_call or isinstance(node, (ast.Name, ast.Attribute, ast.Subscript))
            value = self._evaluate(node, names, end) if is_read else UNKNOWN
            is_unread = value is UNKNOWN or inspect.isroutine(value) or type(value).__name__ == "ufunc"
            if is_unread or any(self._is_users_call(child, names, end) for child in ast.walk(node)):
                stack += [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)][::-1]
            if not (is_unread or inspect.isclass(value) or inspect.ismodule(value)):
                is_private = self.traced.read_weights
                values[self._text(node)] = shown_without_numbers(value, node) if is_private else shown(value)
        return values

    def _is_users_call(self, node: Any, names: dict[str, Any], end: int) -> bool:
        return isinstance(node, ast.Call) and self._own_call(node, names, end) is not None

    def _text(self, node: Any) -> str:
        lines = [line.encode() for line in self.source[node.lineno - 1 : node.end_lineno]]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        return " ".join(b" ".join(lines).decode().split())


def deciding_condition(traced: TracedCall, returns_a_truth: bool = True) -> CheckReason | None:
    """The condition that decided a traced call. None if there is no Python source to point at."""
    if traced.code is None or not traced.lines:
        return None
    try:
        deciding = _DecidingCondition(traced)
        reason = deciding.reason() if returns_a_truth else deciding.reason_for_branch()
    except (SyntaxError, LookupError):  # source that has changed since it was imported
        reason = None
    path, line = traced.code.co_filename, traced.lines[-1][0]
    return reason or CheckReason(path, line, linecache.getline(path, line).strip())
