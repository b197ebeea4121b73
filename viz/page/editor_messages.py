"""The requests of the table's editor, and the server's replies. They are in `assets/messages.d.ts` too."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

from passlens.passes.protocol.table_edits import Mistake, Vocabulary
from passlens.passes.trace import Prose


class EditStatus(Struct):
    """Of a document that was made by editing a table, or by applying a fix."""

    number: int  # how many edits the document has been sent
    shown: int  # the number of the edit whose trace is the newest
    first_revision: int  # of the run that made that trace
    has_coverage: bool  # that trace has all the steps that decide what is offloaded
    counts: dict[str, int] | None  # by name, the matches of the newest edit, which come before its trace
    mistake: Mistake | None  # in the newest edit, which was therefore not run
    applied: Prose | None  # the fix that made the document, until its table is edited
    earlier_id: str  # the document that Undo returns to
    unedited_id: str  # the document from before the first edit
    focus: int  # the position of the entry that was edited


class TableRow(Struct):
    """An entry in the editor."""

    id: Annotated[int, Meta(ge=0)]
    name: Annotated[str, Meta(min_length=1, max_length=200)]
    text: str
    origin: Annotated[int, Meta(ge=0)] | None  # the original entry, whose check function it keeps
    is_on: bool


class TableRequest(Struct):
    step: str | None


class TablePayload(Struct):
    key: str
    step: str | None  # None while no pass has the table
    rows: list[TableRow]  # of the newest edit
    has_left_out: bool  # an edited table has since been changed in its file. What was typed is in the last rows
    originals: list[tuple[str, str]]  # the text of each original entry, and the name of its check function
    shown: list[int]  # the ids of the entries that the newest trace has, in its order
    matches: list[int]  # of those entries
    matches_before: list[int]  # of each original entry, in the run before any edit
    step_before: str | None  # the table's step in that run
    vocabulary: Vocabulary


class EditRequest(Struct):
    key: str
    rows: Annotated[list[TableRow], Meta(max_length=2000)]
    focus: int  # the id of the entry to explain first


class FixRequest(Struct, frozen=True):
    step: str
    entry: int
    miss: int


class PythonRequest(Struct):
    key: str
    entry: int | None = None  # an id; None for the whole table


class PythonReply(Struct):
    python: str
    file_name: str
    warning: str


class ModelOperator(Struct):
    calls: int
    attributes: dict[str, list[str]]  # the values that the model has, the most frequent first


class TableFigures(Struct):
    operators: dict[str, ModelOperator]
    offloaded: int
    total: int
    work: str  # the share that is offloaded
    failure: str
