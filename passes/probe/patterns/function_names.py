"""Finds Python that refers to a table's check functions where they are defined, for a copy of the table."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import Any, Dict, Iterator, NamedTuple

from ...protocol.job import SourceFile
from ..catalogue import names_in
from ..dialect import Dialect
from ..table import Entry

Globals = Dict[str, Any]


class _Rows(NamedTuple):
    home: Globals  # the module to import
    python: str  # with {} for that module
    rows: Any


def name_of(function: Any) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


class FunctionNames:
    def __init__(self, entries: list[Entry], dialect: Dialect, user_files: list[tuple[SourceFile, Globals]]) -> None:
        self.entries, self.dialect, self.user_files = entries, dialect, user_files
        self.imports: list[str] = []
        self._modules: dict[str, str] = {}

    def python_for(self, position: int, field: str) -> str:
        """For one function of an entry: its own name, or else its place in a table that has a name, or else ""."""
        function = getattr(self.entries[position], field)
        if function is None:
            return "None"
        home = getattr(getattr(function, "func", function), "__globals__", None)
        homes = [*filter(None, [home]), *(namespace for _, namespace in self.user_files)]
        for namespace in homes:
            for name in (name for name, value in namespace.items() if value is function):
                return f"{self._module(namespace)}.{name}"
        names = [entry.name for entry in self.entries]
        for table in self._tables(function, homes):
            with suppress(TypeError, IndexError, AttributeError, KeyError):  # it is some other list
                if names_in(table.rows) == names:
                    member = self.dialect.member_of_row(table.rows[position], field)
                    return f"{table.python.format(self._module(table.home))}[{position}]{member}"
        return ""

    def _tables(self, function: Any, homes: list[Globals]) -> Iterator[_Rows]:
        for home in homes:
            lists = ((name, value) for name, value in home.items() if isinstance(value, (list, tuple)))
            yield from (_Rows(home, f"{{}}.{name}", value) for name, value in lists)
        for home in homes[:1]:
            for prefix in dict.fromkeys(entry.name.partition(".")[0] for entry in self.entries):
                if registered := self.dialect.registered_table(prefix):
                    yield _Rows(home, *registered)
        for home in homes:
            for name in (getattr(function, "__qualname__", "").partition(".")[0], "patterns"):
                with suppress(Exception):  # the function that defined the check may not be one that returns a table
                    yield _Rows(home, f"{{}}.{name}()", home[name]())

    def _module(self, namespace: Globals) -> str:
        """The name under which the copy imports a module."""
        name, path = str(namespace.get("__name__")), str(namespace.get("__file__"))
        for source in (source for source, own in self.user_files if own.get("__file__") == path):
            is_copy = os.path.dirname(source.path) != source.folder
            path = os.path.join(source.folder, os.path.basename(source.shown if is_copy else source.path))
            name = os.path.splitext(os.path.basename(path))[0]
        if name not in self._modules:
            self._modules[name] = "original" + (f"_{len(self._modules) + 1}" if self._modules else "")
            if not name.startswith("tvm."):
                depth = name.count(".") + 1 + path.endswith("__init__.py")
                self.imports.append(f"sys.path.append({json.dumps(os.path.normpath(path + '/..' * depth))})")
            self.imports.append(f"{self._modules[name]} = importlib.import_module({json.dumps(name)})")
        return self._modules[name]
