"""A pattern table as the page's editor has changed it. Its text is parsed by probe/patterns/pattern_text.py."""

from __future__ import annotations

import ast
import hashlib
from dataclasses import dataclass, field
from typing import Iterable

from .errors import BadInput
from .ir import NO_SNAPSHOT, SnapshotKey

BINDING = "BindMadeUpValues"  # the pass that applies a fix's `parameters`


def table_key(entries: Iterable[tuple[str, str]]) -> str:
    """Identifies a table by its entries' names and sources, wherever in a pipeline it is used."""
    return hashlib.sha256(repr([tuple(entry) for entry in entries]).encode(errors="replace")).hexdigest()[:16]


def without_imports(python: str) -> str:
    lines = python.split("\n")
    for statement in reversed(ast.parse(python).body):
        own = "\n".join(lines[statement.lineno - 1 : statement.end_lineno])
        if isinstance(statement, (ast.Import, ast.ImportFrom)) and ";" not in own:
            del lines[statement.lineno - 1 : statement.end_lineno]
    return "\n".join(lines).strip()


@dataclass(frozen=True)
class EditedEntry:
    id: int  # stays the same when the entry is moved or renamed
    name: str
    text: str | None = None  # None for the pattern of the original entry, untouched
    origin: int | None = None  # the position of the original entry, whose check function this one keeps
    is_on: bool = True

    @property
    def is_in_table(self) -> bool:
        return self.is_on and (self.text is None or bool(self.text.strip()))


@dataclass(frozen=True)
class TableEdit:
    key: str  # of the original table
    original_names: list[str]
    entries: list[EditedEntry]
    passes_first: list[str] = field(default_factory=list)  # directly before the pattern pass, wherever that is
    focus: int = 0  # the position in the edited table of the entry to explain first
    # If the pass gets this input, the app already has the explanations of so many entries from the top.
    explained_input: SnapshotKey = NO_SNAPSHOT
    explained: int = 0

    @property
    def in_table(self) -> list[EditedEntry]:
        return [entry for entry in self.entries if entry.is_in_table]

    @property
    def changes_table(self) -> bool:
        unchanged = [EditedEntry(at, name, origin=at) for at, name in enumerate(self.original_names)]
        return bool(self.passes_first) or self.entries != unchanged


@dataclass
class OriginalEntry:
    name: str
    text: str
    check: str = ""  # the name of its check function
    functions: list[str] = field(default_factory=list)  # Python for the rest of its row; "" where nothing names one


@dataclass
class OriginalTable:
    """The table that a pattern pass was built with, before any edit."""

    entries: list[OriginalEntry] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)  # that the entries' `functions` need
    use: str = ""  # how the pass is built from `patterns`, for a comment

    @property
    def key(self) -> str:
        return table_key((entry.name, entry.text) for entry in self.entries)

    def text_of(self, entry: EditedEntry) -> str:
        return self.entries[entry.origin or 0].text if entry.text is None else entry.text


@dataclass(frozen=True)
class Vocabulary:
    """What a pattern's text may name."""

    module: str = ""  # that has the functions
    functions: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    operators: list[str] = field(default_factory=list)


@dataclass
class Mistake:
    """Offsets count UTF-16 units, as a browser does."""

    entry: int  # its id
    start: int
    end: int
    message: str


class UnreadableEntry(BadInput):
    def __init__(self, mistake: Mistake) -> None:
        super().__init__(mistake.message)
        self.mistake = mistake
