"""What the page's editor asks of a document: its table, an edit to that, a fix applied, and the table as Python."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import split_name
from passlens.passes.protocol.table_edits import EditedEntry, OriginalTable, TableEdit
from passlens.passes.trace import BadInput, Prose, StepPath, depth_of, numbers_of, trace_file
from passlens.passes.workflows.table_edits import edit_of, passes_of, with_edit, with_fix
from passlens.viz.page.editor_messages import (
    EditRequest,
    FixRequest,
    PythonReply,
    PythonRequest,
    TablePayload,
    TableRow,
)
from passlens.viz.page.messages import EditablePipeline
from passlens.viz.reports.fixes import applied_sentence
from passlens.viz.reports.table_python import UNNAMED, TableWriter
from passlens.viz.server.document import Document, ShownRun, ShownTable

_NO_TABLE = ShownTable(None, OriginalTable(), [])


class AppliedFix(NamedTuple):
    options: Options
    passes: list[tuple[str, str]]  # each with the key of its table
    sentence: Prose


def _run_of(document: Document) -> tuple[ShownRun, EditablePipeline]:
    """Until an edited document has a run of its own, the page shows that of the document before it."""
    shown = document.editing.earlier if document.editing and not document.shown_run else document
    if not (shown.shown_run and shown.pipeline):
        raise BadInput("this trace has no source that could be run again.")
    return shown.shown_run, shown.pipeline


def _table_with(run: ShownRun, key: str) -> ShownTable:
    for table in run.tables or [_NO_TABLE]:
        if table.original.key == key:
            return table
    raise BadInput("The table has changed in its file. Reload the page to edit it.")


def table_payload(document: Document, step: str | None) -> TablePayload | None:
    """None for a step whose patterns cannot be edited. With no step, it is the table that was edited last."""
    run, pipeline = _run_of(document)
    keys = [edit.key for edit in document.options.edits[-1:]]
    tables = [table for table in run.tables if table.step == step or not step] or [_NO_TABLE]
    table = next((table for table in tables if table.original.key in keys), tables[-1])
    if table is _NO_TABLE and (step or pipeline.partition):
        return None
    original, unedited = table.original, document.editing.unedited if document.editing else None
    earlier = unedited.shown_run.tables if unedited and unedited.shown_run else []
    before = next((own for own in earlier if own.original.key == original.key), _NO_TABLE)
    return TablePayload(
        key=original.key,
        step=table.step,
        rows=[
            TableRow(entry.id, entry.name, original.text_of(entry), entry.origin, entry.is_on)
            for entry in [*edit_of(original, document.options.edits).entries, *_left_out(document, run, original)]
        ],
        has_left_out=any(edit.changes_table for edit in _outdated_edits(document, run)),
        originals=[(entry.text, entry.check) for entry in original.entries],
        shown=[entry.id for entry in edit_of(original, run.options.edits).in_table],
        matches=table.matches,
        matches_before=before.matches,
        step_before=before.step,
        vocabulary=run.vocabulary,
    )


def _outdated_edits(document: Document, run: ShownRun) -> list[TableEdit]:
    """The edits to a table that has since been changed in its file."""
    keys = [table.original.key for table in run.tables or [_NO_TABLE]]
    return [edit for edit in document.options.edits if edit.key not in keys and not run.has_failed]


def _left_out(document: Document, run: ShownRun, original: OriginalTable) -> list[EditedEntry]:
    """The typed entries of outdated edits. They stay in the editor, switched off."""
    typed = (entry for edit in _outdated_edits(document, run) for entry in edit.entries if entry.text)
    first = max([len(original.entries), *(own.id + 1 for own in edit_of(original, document.options.edits).entries)])
    return [EditedEntry(number, entry.name, entry.text, is_on=False) for number, entry in enumerate(typed, first)]


def edited_options(document: Document, request: EditRequest) -> Options:
    run = _run_of(document)[0]
    original = _table_with(run, request.key).original

    def entry_of(row: TableRow) -> EditedEntry:
        if row.origin is not None and row.origin >= len(original.entries):
            raise BadInput("The table has no such entry.")
        is_untouched = row.origin is not None and row.text == original.entries[row.origin].text
        return EditedEntry(row.id, row.name, None if is_untouched else row.text, row.origin, row.is_on)

    edit = dataclasses.replace(edit_of(original, document.options.edits), entries=[*map(entry_of, request.rows)])
    focus = next((at for at, entry in enumerate(edit.in_table) if entry.id == request.focus), 0)
    in_force = [own for own in document.options.edits if own not in _outdated_edits(document, run)]
    options = dataclasses.replace(document.options, edits=in_force)
    return _with(options, dataclasses.replace(edit, focus=focus))


def _with(options: Options, edit: TableEdit) -> Options:
    return dataclasses.replace(options, edits=with_edit(options.edits, edit))


def applied_fix(document: Document, revision: int, request: FixRequest) -> AppliedFix:
    """The browser only points at the fix. What it changes is read from the trace."""
    run, pipeline = _run_of(document)
    table = next((table for table in run.tables if table.step == request.step), None)
    if revision < run.first_revision or table is None:
        raise BadInput("The source has been run again since. Apply the fix once more.")
    path, step = trace_file.load(document.trace_path(revision)).find(request.step)
    misses = dict(enumerate(result.misses for result in step.explanation)).get(request.entry, [])
    miss = dict(enumerate(misses)).get(request.miss)
    if not (miss and miss.fix and miss.fix.verified):
        raise BadInput("That miss has no verified fix.")
    options, passes = run.options, passes_of(miss, miss.fix)
    edit = with_fix(edit_of(table.original, options.edits), request.entry, miss.fix)
    at = numbers_of(path)[0] - pipeline.first_step
    if passes and _is_before_top_level(path, pipeline, at):  # a live engine then keeps their result
        chosen = [*pipeline.passes[:at], *passes, *pipeline.passes[at:]]
        options = dataclasses.replace(options, passes=chosen, own_passes=pipeline.own)
    else:
        edit = dataclasses.replace(edit, passes_first=[*edit.passes_first, *passes])
    return AppliedFix(
        _with(options, edit), [(edit.key, text) for text in passes], applied_sentence(step, request.entry, miss.fix)
    )


def _is_before_top_level(path: StepPath, pipeline: EditablePipeline, at: int) -> bool:
    """A fix's passes go directly before the pattern pass, or before the partitioning function that runs it."""
    return not depth_of(path) or pipeline.passes[at] == pipeline.partition


def _added_passes(document: Document, run: ShownRun, edit: TableEdit) -> list[str]:
    """The passes that fixes have put before this table, unless the user has since removed them."""
    running = [*(run.options.passes or ()), *edit.passes_first]
    others = {table.original.key for table in run.tables} - {edit.key}
    added = document.editing.passes if document.editing else []
    return [text for key, text in added if key not in others and text in running]


def as_python(document: Document, request: PythonRequest) -> PythonReply:
    """Writes the table of the last run, and not of a newer edit, so that it gives the counts on the screen."""
    run, pipeline = _run_of(document)
    step, original, _ = _table_with(run, request.key)
    edit, writer = edit_of(original, run.options.edits), TableWriter(pipeline.dialect, run.vocabulary, original)
    entries = edit.entries if request.entry is None else [own for own in edit.in_table if own.id == request.entry]
    if request.entry is None:
        python = writer.table(entries, _added_passes(document, run, edit), run.options.level)
    elif entries:
        python = writer.entry(entries[0])
    else:
        raise BadInput("This entry is not in the table: it is empty, or switched off.")
    unnamed = ", ".join(writer.unnamed_checks(entries))
    warning = unnamed and f"No name leads to the check function of {unnamed}. Put it in place of {UNNAMED}."
    stem = split_name(run.options.patterns or "table")[0].stem.replace("-", "_")
    which = f"_step_{step}".replace(".", "_") if len(run.tables) > 1 else ""
    return PythonReply(python, f"{stem}_edited{which}.py", warning)
