"""Takes from the user's file just the statements that a pass or a table needs."""

from __future__ import annotations

import ast
import symtable
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from passlens.passes.inputs.sources import Source

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class UserCode:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.statements = ast.parse(source.text).body

    def _value_of(self, name: str) -> ast.expr | None:
        """If one plain assignment gives it all."""
        match [each for each in self.statements if name in self._written[each]]:
            case [ast.Assign(targets=[ast.Name()], value=value) | ast.AnnAssign(value=value)]:
                return value
        return None

    def pass_at(self, listed: list[int]) -> str:
        """An expression for a pass in `passes`, which needs none of the others if they are listed in place."""
        first, *inner = listed
        node: ast.expr = ast.Name("passes")
        if self._sequence_in(self._value_of("passes")) is not None:  # one pass, not a list
            inner = listed[1:]
        else:
            node = self._item(self._value_of("passes"), first) or ast.Subscript(node, ast.Constant(first))
        for at in inner:
            whole = self._value_of(node.id) if isinstance(node, ast.Name) else node
            listing = self._sequence_in(whole)
            node = self._item(listing, at) or ast.Subscript(ast.Attribute(node, "passes"), ast.Constant(at))
        return ast.get_source_segment(self.source.text, node) or ast.unparse(node)

    def _sequence_in(self, node: ast.expr | None) -> ast.expr | None:
        """What a call to Sequential is given."""
        if not isinstance(node, ast.Call):
            return None
        callee = ast.unparse(self._value_of(ast.unparse(node.func)) or node.func)
        given = [*node.args, *(each.value for each in node.keywords if each.arg == "passes")]
        return given[0] if given and callee.rpartition(".")[2] == "Sequential" else None

    def _item(self, listing: ast.expr | None, at: int) -> ast.expr | None:
        listing = self._value_of(listing.id) if isinstance(listing, ast.Name) else listing
        items = listing.elts if isinstance(listing, ast.List | ast.Tuple) else []
        return items[at] if at < len(items) and not any(isinstance(each, ast.Starred) for each in items) else None

    def is_function(self, name: str) -> bool:
        return any(isinstance(each, ast.FunctionDef) and each.name == name for each in self.statements)

    @cached_property
    def _written(self) -> dict[ast.stmt, set[str]]:
        return {each: _written_by(each) for each in self.statements}

    def needed_by(self, expressions: Iterable[str]) -> list[ast.stmt]:
        """With what the file registers with TVM, which no name leads to."""
        needed = {each for each in self.statements if _is_registration(each)}
        names = {name for each in (*expressions, *map(ast.unparse, needed)) for name in _read_by(each)}
        while more := {each for each in self.statements if each not in needed and self._written[each] & {*names, "*"}}:
            needed |= more
            names.update(*(_read_by(ast.unparse(each)) for each in more))
        return [_pruned(each, names) for each in self.statements if each in needed]

    def binds(self, statements: list[ast.stmt]) -> set[str]:
        return {name for each in statements for name in _written_by(each)}

    def text_of(self, statement: ast.stmt) -> str:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            return ast.unparse(statement)
        first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
        shares_a_line = sum(each.lineno <= first <= (each.end_lineno or 0) for each in self.statements) > 1
        lines = self.source.text.split("\n")[first - 1 : statement.end_lineno]
        return ast.unparse(statement) if shares_a_line else "\n".join(lines)

    def neighbours_imported(self, statement: ast.stmt) -> list[Path]:
        nodes = [*ast.walk(statement)]
        modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
        tops = (self.source.path.parent / each.partition(".")[0] for each in modules)
        return [path for each in tops for path in (each, each.with_suffix(".py")) if path.exists()]


def _read_by(text: str) -> set[str]:
    """The file's own names that some code refers to."""
    tables, names = [symtable.symtable(text.replace("from __future__ ", "from future "), "", "exec")], set()
    for table in tables:
        names |= {each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced()}
        tables += table.get_children()
    return names


def _written_by(statement: ast.stmt) -> set[str]:
    """The names that it binds, or whose values it may change, as `table.append(row)` does."""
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
                names.add(name)
    return names


def _is_registration(statement: ast.stmt) -> bool:
    calls = [statement.value] if isinstance(statement, ast.Expr) else getattr(statement, "decorator_list", [])
    return any(
        "register" in ast.unparse(getattr(each, "func", each)) for each in calls if not isinstance(each, ast.Constant)
    )


def _pruned(statement: ast.stmt, names: set[str]) -> ast.stmt:
    if isinstance(statement, ast.ImportFrom) and (
        used := [each for each in statement.names if (each.asname or each.name) in names]
    ):
        return ast.ImportFrom(statement.module, used, statement.level)
    return statement
