"""Builds a pattern from text that came from a browser. The text is parsed and interpreted, and never run as Python.

It may hold assignments, the dialect's pattern functions and their methods, the operators on patterns, and literals:

    conv = is_op("nn.conv2d")(wildcard(), is_constant())
    pattern = conv.optional(lambda x: is_op("nn.relu")(x))
"""

from __future__ import annotations

import ast
import operator
import re
from dataclasses import dataclass
from typing import Any, Callable, Dict

from ...protocol.errors import near_name
from .. import compat
from ..dialect import Dialect
from ..error_text import last_line
from .vocabulary import functions_of, methods_of, value_makers, vocabulary_of

MAX_CHARACTERS = 50_000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.Invert: operator.invert,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_ONLY = "Only assignments, pattern functions and their methods, `|` and literals can be used here."
Scope = Dict[str, Any]


class TextError(Exception):
    def __init__(self, message: str, start: int, end: int) -> None:
        super().__init__(message)
        self.start, self.end = start, end


@dataclass
class ParsedPattern:
    text: str
    pattern: Any
    annotations: dict[str, Any]
    spans: list[tuple[int, int, Any]]  # each piece of the text that stands for a pattern object
    variables: dict[int, str]  # by the handle of a pattern object


def parse_pattern(text: str, dialect: Dialect, borrowed: Scope) -> ParsedPattern:
    """The result is the variable `pattern`, or else the last line's value. `borrowed` are variables to start with."""
    return _Interpreter(text, dialect).run({**borrowed})


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _dotted(node: ast.expr) -> str:
    """`tvm.tir.IntImm` for that expression, and "" for one that is no dotted name."""
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := _dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


class _Interpreter:
    def __init__(self, text: str, dialect: Dialect) -> None:
        self.text, self.dialect = text, dialect
        self.lines = re.findall(r".*\n|.+", text) + [""]
        self.functions = {**functions_of(dialect), **value_makers(dialect)}
        self.spans: list[tuple[int, int, Any]] = []

    def run(self, scope: Scope) -> ParsedPattern:
        try:
            statements = self._statements()
            values = [self._statement(statement, scope) for statement in statements]
        except (RecursionError, MemoryError):
            raise TextError("This is nested too deeply.", 0, _units(self.text)) from None
        pattern, annotations = scope.get("pattern", next(reversed(values), None)), scope.get("annotations", {})
        if not self._is_pattern(pattern):
            message = "The last line must be a pattern, or a line must assign one to `pattern`."
            raise self._error(statements[-1], message) if statements else TextError(message, 0, 0)
        self._require_call(statements[-1], pattern)
        if not (isinstance(annotations, dict) and all(map(self._is_pattern, annotations.values()))):
            raise self._error(statements[-1], "`annotations` must map names to patterns.")
        variables = {compat.handle(value): name for name, value in scope.items() if self._is_pattern(value)}
        return ParsedPattern(self.text, pattern, annotations, self.spans, variables)

    def _statements(self) -> list[ast.stmt]:
        if len(self.text) > MAX_CHARACTERS:
            raise TextError(f"An entry may have at most {MAX_CHARACTERS:,} characters.", 0, 0)
        if not {"\r", "\0"}.isdisjoint(self.text):
            raise TextError("The text holds a control character.", 0, 0)
        try:
            return ast.parse(self.text).body
        except SyntaxError as error:
            line = min(error.lineno or 1, len(self.lines)) - 1
            start = _units("".join(self.lines[:line]) + self.lines[line][: max((error.offset or 1) - 1, 0)])
            start = max(min(start, _units(self.text.rstrip()) - 1), 0)
            raise TextError(f"{error.msg[:1].upper()}{error.msg[1:].rstrip('.?')}.", start, start + 1) from None

    def _offset(self, line: int, column: int) -> int:
        """Python counts a column in bytes."""
        return _units("".join(self.lines[: line - 1]) + self.lines[line - 1].encode()[:column].decode())

    def _span(self, node: Any) -> tuple[int, int]:
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def _error(self, node: ast.AST, message: str) -> TextError:
        return TextError(message, *self._span(node))

    def _is_pattern(self, value: Any) -> bool:
        return isinstance(value, self.dialect.dpl.DFPattern)

    def _statement(self, statement: ast.stmt, scope: Scope) -> Any:
        if isinstance(statement, (ast.Import, ast.ImportFrom)) and self._is_usual_import(statement):
            return None
        if not isinstance(statement, (ast.Assign, ast.Expr)):
            advice = " Paste the function's body, and assign its result to `pattern`."
            raise self._error(
                statement, _ONLY + (advice if isinstance(statement, (ast.FunctionDef, ast.Return)) else "")
            )
        value = self._value(statement.value, scope)
        for target in getattr(statement, "targets", ()):
            self._assign(target, value, scope)
        return value

    def _is_usual_import(self, statement: ast.Import | ast.ImportFrom) -> bool:
        """Pasted text may begin with the imports of what is known here anyway."""
        names = {(alias.name, alias.asname) for alias in statement.names}
        if isinstance(statement, ast.Import):
            return names <= {("tvm", None), ("numpy", "np")}
        if statement.module == "tvm":
            return names == {(self.dialect.name.value, None)}
        is_of_patterns = (statement.module or "").startswith(self.dialect.dpl.__name__)
        return is_of_patterns and all(alias is None for _, alias in names)

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            if target.id in {name.partition(".")[0] for name in self.functions}:
                raise self._error(target, f"`{target.id}` is the name of a function or a module. Choose another.")
            scope[target.id] = self._noted(target, value)
        elif isinstance(target, ast.Tuple) and isinstance(value, (tuple, list)) and len(value) == len(target.elts):
            for element, item in zip(target.elts, value):
                self._assign(element, item, scope)
        else:
            raise self._error(target, "Assign to one name, or to as many names as there are values.")

    def _noted(self, node: ast.expr, value: Any) -> Any:
        if self._is_pattern(value):
            self.spans.append((*self._span(node), value))
        return value

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        if isinstance(node, ast.Constant) and (node.value is None or isinstance(node.value, (int, float, str))):
            return node.value
        if isinstance(node, ast.Name):
            return self._noted(node, self._variable(node, scope))
        if isinstance(node, (ast.List, ast.Tuple)):
            return (list if isinstance(node, ast.List) else tuple)(self._value(item, scope) for item in node.elts)
        if isinstance(node, ast.Dict) and None not in node.keys:
            return {self._key(key, scope): self._value(item, scope) for key, item in zip(node.keys, node.values) if key}
        if isinstance(node, (ast.BinOp, ast.UnaryOp)):
            return self._noted(node, self._operation(node, scope))
        if isinstance(node, ast.Call):
            return self._noted(node, self._call(node, scope))
        raise self._error(node, 'Give each name a value, as in `{"axis": 1}`.' if isinstance(node, ast.Set) else _ONLY)

    def _key(self, node: ast.expr, scope: Scope) -> str:
        if not isinstance(key := self._value(node, scope), str):
            raise self._error(node, "A key must be a string.")
        return key

    def _variable(self, node: ast.Name, scope: Scope) -> Any:
        if node.id in scope:
            return scope[node.id]
        if node.id in self.functions:
            raise self._error(node, f"`{node.id}` is a function. Call it, as in `{node.id}(...)`.")
        raise self._error(node, f"`{node.id}` is not defined.{near_name(node.id, [*scope, *self.functions])}")

    def _operation(self, node: ast.BinOp | ast.UnaryOp, scope: Scope) -> Any:
        sides = [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]
        operands = [self._value(side, scope) for side in sides]
        if isinstance(node.op, ast.USub) and isinstance(operands[0], (int, float)):
            return -operands[0]
        if type(node.op) not in _OPERATORS or not all(map(self._is_pattern, operands)):
            raise self._error(node, "An operator can only join patterns, as in `a | b`.")
        return self._made(node, _OPERATORS[type(node.op)], operands, {})

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        callee = self._callee(node.func, scope)
        if any(keyword.arg is None for keyword in node.keywords):
            raise self._error(node, _ONLY)
        is_optional = isinstance(node.func, ast.Attribute) and node.func.attr == "optional"
        args = [self._option(arg, scope) if is_optional else self._value(arg, scope) for arg in node.args]
        if self._is_pattern(callee) and args != [None]:
            for arg in (arg for arg, value in zip(node.args, args) if not self._is_pattern(value)):
                raise self._error(arg, "An operand must be a pattern, such as `wildcard()`.")
            for arg, value in zip(node.args, args):
                self._require_call(arg, value)
        if _dotted(node.func) == "is_op" and args and isinstance(args[0], str):
            self._require_operator(node.args[0], args[0])
        keywords = {str(keyword.arg): self._value(keyword.value, scope) for keyword in node.keywords}
        return self._made(node, callee, args, keywords)

    def _callee(self, node: ast.expr, scope: Scope) -> Any:
        name = _dotted(node)
        if name in self.functions:
            return self.functions[name]
        if name and name.partition(".")[0] not in scope:
            known = f"`{name}` is no pattern function of {self.dialect.name.title()}."
            raise self._error(node, known + near_name(name, self.functions))
        owner = self._value(node.value if isinstance(node, ast.Attribute) else node, scope)
        if not self._is_pattern(owner):
            raise self._error(node, "Only a pattern, or a pattern function, can be called.")
        if not isinstance(node, ast.Attribute):
            return owner
        methods = [method for method in methods_of(self.dialect) if hasattr(type(owner), method)]
        if node.attr not in methods:
            end = self._span(node)[1]
            message = f"This pattern has no method `{node.attr}` that can be used here.{near_name(node.attr, methods)}"
            raise TextError(message, end - _units(node.attr), end)
        return getattr(owner, node.attr)

    def _option(self, node: ast.expr, scope: Scope) -> Any:
        """The argument of `optional`, which may be a lambda of one parameter."""
        if not isinstance(node, ast.Lambda):
            return self._value(node, scope)
        names = [child.arg for child in ast.walk(node.args) if isinstance(child, ast.arg)]
        if len(node.args.args) != 1 or len(names) != 1 or node.args.defaults or names[0] in self.functions:
            raise self._error(node, "Write it as `lambda x: ...`.")

        def option(pattern: Any) -> Any:
            if not self._is_pattern(value := self._value(node.body, {**scope, names[0]: pattern})):
                raise self._error(node.body, "This must be a pattern.")
            return value

        return option

    def _require_call(self, node: ast.AST, pattern: Any) -> None:
        if compat.class_name(pattern) == "ExprPattern" and compat.class_name(pattern.expr) == "Op":
            spelled = f'is_op("{pattern.expr.name}")'
            raise self._error(node, f"This is only the operator. Give it operands, as in `{spelled}(wildcard())`.")

    def _require_operator(self, node: ast.expr, name: str) -> None:
        if name not in (known := vocabulary_of(self.dialect).operators):
            longer = [op for op in known if op.endswith(f".{name}")]
            near = f" Did you mean {min(longer, key=len)}?" if longer else near_name(name, known)
            raise self._error(node, f"{self.dialect.name.title()} has no operator named {name!r}.{near}")

    def _made(self, node: ast.expr, function: Callable[..., Any], args: list[Any], keywords: Scope) -> Any:
        try:
            return function(*args, **keywords)
        except TextError:
            raise
        except Exception as error:  # TVM's Python wrappers raise anything on an odd argument
            raise self._error(node, f"TVM refuses this. {last_line(error)}.") from error
