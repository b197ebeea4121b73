"""The documents that editing a table makes.

The first edit makes a new document, so that Back returns to the source as it is. Later edits run that one again.
Each fix makes a new document, so that it can be undone.
"""

from __future__ import annotations

import threading

from passlens.passes.inputs.options import Options
from passlens.viz.page.editor_messages import EditRequest, FixRequest
from passlens.viz.server.document import Document, Editing
from passlens.viz.server.editing import applied_fix, edited_options
from passlens.viz.server.workspace import Workspace


class EditedDocuments:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._applying = threading.Lock()
        self._last_fix: tuple[object, Document | None] = None, None

    def edit(self, document: Document, request: EditRequest) -> Document:
        with self.workspace.lock:
            options = edited_options(document, request)
            if not (editing := document.editing):
                return self.workspace.start(self._new(document, options)[0])
            editing.number, editing.counts, editing.mistake, editing.applied = editing.number + 1, None, None, None
            document.options, document.is_outdated, document.is_set_aside = options, True, False
            document.error, document.progress = "", "Starting"
            if runner := document.runner:  # nobody wants its result any more
                runner.stop()
            return self.workspace.start(document)

    def apply_fix(self, document: Document, revision: int, request: FixRequest) -> Document:
        """The same request again, as from a double click, gets the same document."""
        with self._applying:
            asked, applied = self._last_fix
            if asked == (document.id, revision, request) and applied and applied.editing and applied.editing.applied:
                return self.workspace.follow(self.workspace.document(applied.id))
            fix = applied_fix(document, revision, request)
            with self.workspace.lock:
                applied, editing = self._new(document, fix.options)
            editing.applied, editing.passes = fix.sentence, [*editing.passes, *fix.passes]
            self._last_fix = (document.id, revision, request), applied
            return self.workspace.start(applied)

    def _new(self, document: Document, options: Options) -> tuple[Document, Editing]:
        """The new document needs the live engine, so what still runs in the old one has to wait."""
        if runner := document.runner:
            document.is_outdated = document.is_set_aside = True
            runner.stop()
        derived = self.workspace.derived(document, options)
        derived.editing = derived.editing or Editing(document, document, [])
        return derived, derived.editing
