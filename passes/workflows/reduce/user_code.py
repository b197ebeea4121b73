"""Takes from the user's file just the statements that a pass or a table needs."""

from __future__ import annotations

import ast
import symtable
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from passlens.passes.inputs.sources import Source

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_OF_TVM = {"tvm", "relay", "relax"}  # a call such as `relay.build(mod)` does not change its module


class UserCode:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.statements = ast.parse(source.text).body

    def _value_of(self, name: str) -> ast.expr | None:
        """The expression assigned to `name`, if a single plain assignment is all that writes it."""
        match [stmt for stmt in self.statements if name in self._written[stmt]]:
            case [ast.Assign(targets=[ast.Name()], value=value) | ast.AnnAssign(value=value)]:
                return value
        return None

    def pass_at(self, listed: list[int]) -> str:
        """An expression for one pass of `passes`. If the list is a literal, it does not involve the other passes."""
        first, *inner = listed
        node: ast.expr = ast.Name("passes")
        if self._sequence_in(self._value_of("passes")) is not None:  # one pass, not a list
            inner = listed[1:]
        else:
            node = self._item(self._value_of("passes"), first) or ast.Subscript(node, ast.Constant(first))
        for index in inner:
            whole = self._value_of(node.id) if isinstance(node, ast.Name) else node
            listing = self._sequence_in(whole)
            node = self._item(listing, index) or ast.Subscript(ast.Attribute(node, "passes"), ast.Constant(index))
        return ast.get_source_segment(self.source.text, node) or ast.unparse(node)

    def _sequence_in(self, node: ast.expr | None) -> ast.expr | None:
        """The list argument, if the node is a call to Sequential."""
        if not isinstance(node, ast.Call):
            return None
        callee = ast.unparse(self._value_of(ast.unparse(node.func)) or node.func)
        args = [*node.args, *(keyword.value for keyword in node.keywords if keyword.arg == "passes")]
        return args[0] if args and callee.rpartition(".")[2] == "Sequential" else None

    def _item(self, listing: ast.expr | None, index: int) -> ast.expr | None:
        listing = self._value_of(listing.id) if isinstance(listing, ast.Name) else listing
        items = listing.elts if isinstance(listing, ast.List | ast.Tuple) else []
        return items[index] if index < len(items) and not any(isinstance(item, ast.Starred) for item in items) else None

    def is_function(self, name: str) -> bool:
        return any(isinstance(stmt, ast.FunctionDef) and stmt.name == name for stmt in self.statements)

    @cached_property
    def _written(self) -> dict[ast.stmt, set[str]]:
        return {stmt: _written_by(stmt) for stmt in self.statements}

    def needed_by(self, expressions: Iterable[str]) -> list[ast.stmt]:
        """The statements that the expressions depend on, and those that register something with TVM."""
        needed = {stmt for stmt in self.statements if _is_registration(stmt)}
        names = {name for code in (*expressions, *map(ast.unparse, needed)) for name in _read_by(code)}
        while more := {stmt for stmt in self.statements if stmt not in needed and self._written[stmt] & {*names, "*"}}:
            needed |= more
            names.update(*(_read_by(ast.unparse(stmt)) for stmt in more))
        return [_pruned(stmt, names) for stmt in self.statements if stmt in needed]

    def binds(self, statements: list[ast.stmt]) -> set[str]:
        return {name for stmt in statements for name in _written_by(stmt)}

    def text_of(self, statement: ast.stmt) -> str:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            return ast.unparse(statement)
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        shares_a_line = sum(other.lineno <= first <= (other.end_lineno or 0) for other in self.statements) > 1
        lines = self.source.text.split("\n")[first - 1 : statement.end_lineno]
        return ast.unparse(statement) if shares_a_line else "\n".join(lines)

    def neighbours_imported(self, statement: ast.stmt) -> list[Path]:
        nodes = [*ast.walk(statement)]
        modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
        tops = (self.source.path.parent / module.partition(".")[0] for module in modules)
        return [path for top in tops for path in (top, top.with_suffix(".py")) if path.exists()]


def _read_by(text: str) -> set[str]:
    """The global names that some code reads."""
    tables, names = [symtable.symtable(text.replace("from __future__ ", "from future "), "", "exec")], set()
    for table in tables:
        names |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()}
        tables += table.get_children()
    return names


def _written_by(statement: ast.stmt) -> set[str]:
    """The names that a statement binds or may mutate, as `table.append(row)` does."""
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    if isinstance(statement, ast.If) and "__name__" in _read_by(ast.unparse(statement.test)):
        return set()
    names = set()
    for node in ast.walk(statement):
        match node:
            case ast.Name(ctx=ast.Store()):
                names.add(node.id)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.ImportFrom(module="__future__"):
                names.add("*")
            case ast.FunctionDef() | ast.ClassDef():
                names.add(node.name)
            case (
                ast.Attribute(value=ast.Name(id=name), ctx=ast.Store())
                | ast.Subscript(value=ast.Name(id=name), ctx=ast.Store())
            ):
                names.add(name)
            case ast.Expr(ast.Call(ast.Attribute(value=ast.Name(id=name)))):
                names |= {name} - _OF_TVM
    return names


def _is_registration(statement: ast.stmt) -> bool:
    calls = [statement.value] if isinstance(statement, ast.Expr) else getattr(statement, "decorator_list", [])
    callees = (getattr(call, "func", call) for call in calls if not isinstance(call, ast.Constant))
    return any("register" in ast.unparse(callee) for callee in callees)


def _pruned(statement: ast.stmt, names: set[str]) -> ast.stmt:
    if not isinstance(statement, ast.ImportFrom):
        return statement
    used = [alias for alias in statement.names if (alias.asname or alias.name) in names]
    return ast.ImportFrom(statement.module, used, statement.level) if used else statement
