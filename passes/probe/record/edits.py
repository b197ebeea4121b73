"""Puts a table that was edited in the page in the place of the original, wherever a pipeline runs that."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import tvm

from ...protocol.job import SourceFile
from ...protocol.records import Refusal
from ...protocol.table_edits import EditedEntry, Mistake, OriginalEntry, OriginalTable, TableEdit, table_key
from .. import compat
from ..catalogue import build_pass
from ..children import Death, in_child
from ..dialect import Dialect
from ..patterns.function_names import FunctionNames, Globals, name_of
from ..patterns.pattern import Pattern
from ..patterns.pattern_source import borrowed_by, entry_source
from ..patterns.pattern_text import TextError, parse_pattern
from ..table import Entry, Table
from ..values import Values
from .known_passes import KnownPasses

MAX_SECONDS = 10  # to find the names of a table's functions


class TableEditor:
    def __init__(self, dialect: Dialect, values: Values, known: KnownPasses) -> None:
        self.dialect, self.values, self.known = dialect, values, known
        self.user_files: list[tuple[SourceFile, Globals]] = []
        self.applied: set[str] = set()  # the keys of the tables that were found

    def edited(self, the_pass: Any, edits: list[TableEdit]) -> Any:
        passes = self._in_place_of(the_pass, edits) if edits and self.known.holds_table(the_pass) else [the_pass]
        return passes[0] if len(passes) == 1 else tvm.transform.Sequential(passes)

    def _in_place_of(self, the_pass: Any, edits: list[TableEdit]) -> list[Any]:
        info = compat.info_of(the_pass)
        if table := self.known.table_of(info):
            key = table_key((entry.name, self._source(entry)) for entry in table.entries)
            edit = next((edit for edit in edits if edit.key == key and not table.edit), None)
            return self._passes_for(table, edit) if edit else [the_pass]
        if not self.known.holds_table(the_pass):
            return [the_pass]
        inner = [new for child in the_pass.passes for new in self._in_place_of(child, edits)]
        return [tvm.transform.Sequential(inner, info.opt_level, str(info.name), [str(name) for name in info.required])]

    def _source(self, entry: Entry) -> str:
        return entry_source(entry, Pattern(entry.pattern, self.dialect, self.values))

    def _passes_for(self, original: Table, edit: TableEdit) -> list[Any]:
        entries = [self._entry(original, edited) for edited in edit.in_table]
        built = self.dialect.table_pass(entries, original.options)
        table = self.known.table_of(built.info)
        assert table
        table.entries, table.edit, table.original = entries, edit, original
        self.applied.add(edit.key)
        return [*(build_pass(text, self.dialect, [])[1] for text in edit.passes_first), built]

    def _entry(self, original: Table, edited: EditedEntry) -> Entry:
        entry = Entry(edited.name, None) if edited.origin is None else original.entries[edited.origin]
        if edited.text is None:
            return replace(entry, name=edited.name)
        borrowed = {} if edited.origin is None else borrowed_by(Pattern(entry.pattern, self.dialect, self.values))
        try:
            parsed = parse_pattern(edited.text, self.dialect, borrowed)
        except TextError as error:
            self.values.channel.send(
                Refusal(str(error), mistake=Mistake(edited.id, error.start, error.end, str(error)))
            )
            os._exit(0)  # raising would look like a failure of the user's pass that is running
        return replace(entry, name=edited.name, pattern=parsed.pattern, annotations=parsed.annotations, parsed=parsed)

    def original_of(self, table: Table) -> OriginalTable:
        entries = (table.original or table).entries
        described = [OriginalEntry(entry.name, self._source(entry)) for entry in entries]
        if not any(entry.check or entry.attrs_getter for entry in entries):
            return OriginalTable(described, [], self.dialect.table_pass_python(table.options))
        found = in_child(lambda: self._functions_of(entries), MAX_SECONDS)  # it may call the user's code again
        imports, rows = ([], [[""]] * len(entries)) if isinstance(found, Death) else found
        for own, entry, functions in zip(described, entries, rows):
            own.check = name_of(entry.check) if entry.check else ""
            own.functions = functions[: 2 if entry.attrs_getter else 1 if entry.check else 0]
        return OriginalTable(described, imports, self.dialect.table_pass_python(table.options))

    def _functions_of(self, entries: list[Entry]) -> tuple[list[str], list[list[str]]]:
        names = FunctionNames(entries, self.dialect, self.user_files)
        rows = [[names.python_for(at, field) for field in ("check", "attrs_getter")] for at in range(len(entries))]
        return [*dict.fromkeys(names.imports)], rows
