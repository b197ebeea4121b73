"""Edits to a pattern table: those that apply a fix, and what an edited run can keep of the run before it."""

from __future__ import annotations

import io
import itertools
import json
import tokenize
from dataclasses import replace
from typing import NamedTuple

from passlens.passes.inputs.options import parse_passes
from passlens.passes.protocol.patterns import EntryResult
from passlens.passes.protocol.table_edits import BINDING, EditedEntry, OriginalTable, TableEdit, without_imports
from passlens.passes.trace import Fix, FixKind, Miss, Step
from passlens.passes.workflows.recording import Recording


def edit_of(table: OriginalTable, edits: list[TableEdit]) -> TableEdit:
    """The edit to this table, or else one that changes nothing."""
    entries = [EditedEntry(at, entry.name, origin=at) for at, entry in enumerate(table.entries)]
    unchanged = TableEdit(table.key, [entry.name for entry in table.entries], entries)
    return next((edit for edit in edits if edit.key == table.key), unchanged)


def with_edit(edits: list[TableEdit], edit: TableEdit) -> list[TableEdit]:
    """The newest edit comes last."""
    return [*(other for other in edits if other.key != edit.key), edit]


def _comments_in(python: str) -> str:
    tokens = tokenize.generate_tokens(io.StringIO(python).readline)
    return "".join(f"{token.string}\n" for token in tokens if token.type == tokenize.COMMENT)


def with_fix(edit: TableEdit, position: int, fix: Fix) -> TableEdit:
    """Applies a fix to the pattern or to the order. Any other fix only turns the attention to its entry."""
    entries, entry = [*edit.entries], edit.in_table[position]
    if fix.kind is FixKind.PATTERN:
        entries[entries.index(entry)] = replace(
            entry, text=_comments_in(entry.text or "") + without_imports(fix.python)
        )
    elif fix.position is not None:
        entries.remove(entry)
        entries.insert(entries.index(edit.in_table[fix.position]), entry)
    return replace(edit, entries=entries, focus=position if fix.position is None else fix.position)


def passes_of(miss: Miss, fix: Fix) -> list[str]:
    """The passes that apply a fix, spelled as `parse_passes` spells them, so that they can be found again."""
    binding = f"{BINDING}({json.dumps(miss.function)}, {json.dumps(fix.parameters, ensure_ascii=False)})"
    return parse_passes(", ".join([binding, *fix.passes] if fix.parameters else fix.passes))


class EarlierRun(NamedTuple):
    """A run that ended whole, on the same files and through the same passes as the next."""

    recording: Recording
    edits: list[TableEdit]

    def skipping_explained(self, edit: TableEdit) -> TableEdit:
        """Tells the engine to skip the entries above the first change, whose input and explanation are as before."""
        found = _step_with(self.recording, edit.key)
        if found is None or not found[0].after:  # if the pass raised, any entry may have the error
            return edit
        step, earlier = found[0], edit_of(found[1], self.edits)
        rows = zip(earlier.in_table, edit.in_table, step.explanation)
        same = itertools.takewhile(lambda row: row[0] == row[1] and not row[2].is_pending, rows)
        return replace(edit, explained_input=step.before, explained=len([*same]))

    def completing(self, recording: Recording, edit: TableEdit) -> Recording:
        """Fills in the explanations that `skipping_explained` spared the engine."""
        earlier, trace = _step_with(self.recording, edit.key), recording.trace
        if earlier is None or not edit.explained:
            return recording
        kept = [_counting_only(result, edit.explained) for result in earlier[0].explanation[: edit.explained]]
        for number, table in recording.tables.items():
            step = recording.numbered.get(number)
            if (
                step
                and step.after
                and step.explanation
                and table.key == edit.key
                and step.before == edit.explained_input
            ):
                step.explanation[: edit.explained] = kept
        return replace(recording, trace=trace.with_tables_of(self.recording.trace).with_only(trace.steps))


def _step_with(recording: Recording, key: str) -> tuple[Step, OriginalTable] | None:
    numbers = (number for number, table in recording.tables.items() if table.key == key)
    return next(((recording.numbered[number], recording.tables[number]) for number in numbers), None)


def _counting_only(result: EntryResult, entries: int) -> EntryResult:
    """Drops each fix's counts for the edited entry and those below it, since the edit has outdated them."""

    def cut(fix: Fix) -> Fix:
        return replace(fix, counts=fix.counts[:entries], without=[at for at in fix.without if at < entries])

    return replace(result, misses=[replace(miss, fixes=[*map(cut, miss.fixes)]) for miss in result.misses])
