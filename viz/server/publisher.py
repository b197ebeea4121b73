"""Puts what a run has recorded so far into its document, for the page to fetch."""

from __future__ import annotations

import dataclasses
import sys
import time
from collections.abc import Callable

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.op_counts import composites_made
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.kinds import Phase
from passlens.passes.protocol.records import Activity
from passlens.passes.protocol.table_edits import TableEdit, Vocabulary
from passlens.passes.trace import BadInput, Step, Trace, trace_file
from passlens.passes.workflows.recording import Recording, StepListener
from passlens.passes.workflows.table_edits import EarlierRun
from passlens.viz.page.messages import EditablePipeline
from passlens.viz.page.states import operator_state
from passlens.viz.reports import captions
from passlens.viz.server.document import PASSES_WITH_PATHS, Document, ShownRun, ShownTable

PUBLISHING_SECONDS = 1.0  # at least, between two traces of one run


def _has_failed(recording: Recording) -> bool:
    return any(step.error for step in recording.trace.steps)


class Publisher:
    def __init__(
        self,
        document: Document,
        has_one_source: bool,
        options: Options,
        edit: int,
        kept: tuple[EarlierRun, TableEdit] | None,
    ) -> None:
        self.document, self.has_one_source, self.options, self.edit = document, has_one_source, options, edit
        self.listener = StepListener(self._matched, self._explained, self._so_far, self._steps_ended)
        self._kept = kept
        self._first_revision = document.revision + 1
        self._steps_shown = 0
        self._next_steps = self._next_fixes = 0.0

    def progress(self, activity: Activity) -> None:
        self.document.progress = str(activity)
        if activity.phase is Phase.RUNNING:
            self.document.loaded.set()

    def completed(self, recording: Recording) -> Recording:
        return self._kept[0].completing(recording, self._kept[1]) if self._kept else recording

    def is_newly_broken(self, recording: Recording) -> bool:
        """A typo in a check function makes the pass raise. That must not take the last good result off the screen."""
        run = self.document.shown_run
        follows_a_save = run is not None and run.options == self.options and run.first_revision < self._first_revision
        was_whole = run is not None and not run.has_failed
        return self.document.is_watched and follows_a_save and was_whole and _has_failed(recording)

    def publish(self, recording: Recording, is_editable: bool, has_all_steps: bool = True) -> None:
        document, options = self.document, self.options
        if (document.step or document.op or options.module) and not document.shown_run:
            try:
                analysis = TraceAnalysis(recording.trace).of_module(options.module)
                document.step = near = analysis.find(document.step)[0]
                document.opening = (
                    operator_state(analysis, document.op, near, document.function) if document.op else None
                )
            except BadInput as error:
                document.step, document.bad_step = None, str(error)
        if is_editable:
            document.pipeline = EditablePipeline(
                passes=recording.pipeline,
                own=recording.own_passes,
                partition=recording.partition,
                catalogue=[sys.intern(name) for name in recording.catalogue if not name.startswith(PASSES_WITH_PATHS)],
                opt_level=options.level,
                dialect=recording.trace.dialect,
                first_step=recording.first_pass_step,
                table_steps=[path for path, number in recording.step_numbers.items() if number in recording.tables],
            )
        trace, tables = recording.trace, {table.key for table in recording.tables.values()}
        if any(edit.changes_table and edit.key in tables for edit in options.edits):  # for whoever gets an export
            trace = dataclasses.replace(trace, source=f"{trace.source}, with an edited table")
        encoded, run = trace_file.encode(trace, level=1), self._run_of(recording)
        with document.lock:  # so that a status has the revision and the edit that belong together
            document.shown_run, document.counts = run, ""
            document.show(encoded, is_partial=False)
            if editing := document.editing:
                usual = editing.unedited.shown_run.deciding_steps if editing.unedited.shown_run else 0
                editing.has_coverage = has_all_steps or 0 < usual <= run.deciding_steps
                editing.first_revision = self._first_revision
                editing.shown, editing.focus = self.edit, options.edits[-1].focus

    def _run_of(self, recording: Recording) -> ShownRun:
        document, numbers = self.document, recording.step_numbers
        tables = [
            ShownTable(
                path, recording.tables[number], [result.matches for result in recording.numbered[number].explanation]
            )
            for path, number in numbers.items()
            if number in recording.tables
        ]
        earlier = document.editing.unedited.shown_run if document.editing else None
        vocabulary = recording.vocabulary or (earlier.vocabulary if earlier else Vocabulary())
        deciding = sum(step.decides_targets for step in recording.numbered.values())
        has_failed = _has_failed(recording)
        return ShownRun(
            document.runs, numbers, has_failed, self.options, self._first_revision, tables, vocabulary, deciding
        )

    def _matched(self, trace: Trace, step: Step) -> None:
        made, editing = composites_made(trace, step), self.document.editing
        if not editing:
            self.document.counts = captions.counts_line(step, made)
        elif editing.number == self.edit and editing.counts is None:
            names = [entry.name for entry in self.options.edits[-1].in_table]
            if names == [entry.name for entry in step.table]:
                editing.counts = {name: made[name] for name in names}

    def _steps_ended(self, count: int, trace: Callable[[], Trace]) -> None:
        document = self.document
        is_wanted = self.has_one_source and document.shows_steps_early and not document.shown_run
        if is_wanted and count > self._steps_shown and time.monotonic() >= self._next_steps:
            document.show(trace_file.encode(trace(), level=1), is_partial=True)
            self._steps_shown, self._next_steps = count, time.monotonic() + PUBLISHING_SECONDS

    def _explained(self, recording: Callable[[], Recording], has_all_steps: bool) -> None:
        """Whoever edits a table is waiting for its reasons, and should not have to wait for the later passes."""
        if self.edit and not self.document.is_outdated:
            # The first trace leaves out the reused explanations, so that the page can draw it sooner.
            is_first = self.document.revision < self._first_revision
            so_far = recording() if is_first and not has_all_steps else self.completed(recording())
            if any(table.key == self.options.edits[-1].key for table in so_far.tables.values()):
                self._publish_early(so_far, has_all_steps)

    def _so_far(self, recording: Callable[[], Recording]) -> None:
        if self.has_one_source and time.monotonic() >= self._next_fixes and not self.document.is_outdated:
            self._publish_early(self.completed(recording()), has_all_steps=True)
            self.document.progress, self._next_fixes = str(Phase.FIXING), time.monotonic() + PUBLISHING_SECONDS

    def _publish_early(self, recording: Recording, has_all_steps: bool) -> None:
        if not self.is_newly_broken(recording):
            self.publish(recording, is_editable=True, has_all_steps=has_all_steps)
