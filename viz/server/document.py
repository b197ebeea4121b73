"""One source that is open in the page: its traces so far, and how its run is going."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import Source
from passlens.passes.protocol.table_edits import Mistake, OriginalTable, Vocabulary
from passlens.passes.trace import BadInput, Prose, StepPath
from passlens.passes.trace.files import naming_a_full_disk
from passlens.viz.page.messages import DocumentStatus, EditablePipeline

if TYPE_CHECKING:
    from passlens.passes.workflows.runner import Runner

# These passes take a folder to read or write, and the browser may not name paths.
PASSES_WITH_PATHS = ("MetaSchedule",)
KEPT_REVISIONS = 3  # keep this many of the newest, and this many of those that pages last asked about


class ShownTable(NamedTuple):
    step: StepPath | None
    original: OriginalTable
    matches: list[int]


class ShownRun(NamedTuple):
    """What is remembered of a run whose passes have all ended. The trace itself stays on disk."""

    number: int  # among the document's runs
    step_numbers: dict[StepPath, int]  # as the engine numbers the steps
    has_failed: bool
    options: Options
    first_revision: int = 0
    tables: Sequence[ShownTable] = ()  # that can be edited
    vocabulary: Vocabulary = Vocabulary()
    deciding_steps: int = 0  # how many steps decide what is offloaded


@dataclass
class Editing:
    """The state of a document that an edit or a fix has made. `EditStatus` describes the fields that the page gets."""

    earlier: Document  # that this one was made from
    unedited: Document
    passes: list[tuple[str, str]]  # that fixes have added here and in earlier documents, each with its table's key
    applied: Prose | None = None
    number: int = 1
    shown: int = 0
    first_revision: int = 0
    has_coverage: bool = False
    counts: dict[str, int] | None = None
    mistake: Mistake | None = None
    focus: int = 0

    @property
    def earlier_id(self) -> str:
        return self.earlier.id

    @property
    def unedited_id(self) -> str:
        return self.unedited.id


@dataclass
class Document:
    id: str
    folder: Path
    options: Options
    sources: Callable[[], list[Source]] | None
    step: str | None = None
    function: str | None = None
    op: str | None = None
    opening: dict[str, str] | None = None
    is_watched: bool = False
    shows_steps_early: bool = True  # on its first run
    revision: int = 0
    is_partial: bool = False
    runs: int = 0
    error: str = ""
    bad_step: str = ""
    was_stopped: bool = False  # before it had loaded
    failed_run: str | None = None
    progress: str = ""
    counts: str = ""
    open_shapes: dict[str, list[int | str]] = field(default_factory=dict)  # of an upload that needs its shapes
    upload: Path | None = None
    table: str = ""
    offered_table: str = ""
    onnx_file: Source | None = None  # whose own graph is shown while TVM imports it
    shown_run: ShownRun | None = None
    is_running: bool = False
    is_outdated: bool = False  # a source file has been saved, or the table edited, since the run began
    is_set_aside: bool = False  # its run gave way to an edit, and starts again only if a page comes back to it
    runner: Runner | None = None
    editing: Editing | None = None
    pipeline: EditablePipeline | None = None
    tour_key: str = ""  # the same for all the runs and pipelines of one source
    loaded: threading.Event = field(default_factory=threading.Event)
    drawn: threading.Event = field(default_factory=threading.Event)  # a page has been sent a picture
    _asked: list[int] = field(default_factory=list)  # revisions, the most recently asked last
    _stored: set[int] = field(default_factory=set)
    lock: threading.RLock = field(default_factory=threading.RLock)

    def status(self) -> dict[str, Any]:
        with self.lock:
            return msgspec.to_builtins(msgspec.convert(self, DocumentStatus, from_attributes=True))

    def trace_path(self, revision: int | None = None) -> Path:
        """The file of a revision. Asking keeps the revision from being deleted, since a page still shows it."""
        with self.lock:
            revision = revision or self.revision
            if revision not in self._stored:
                is_gone = 0 < revision <= self.revision
                raise BadInput("This run is no longer kept. Reload the page." if is_gone else "There is no trace yet.")
            self._asked = [*(number for number in self._asked if number != revision), revision][-KEPT_REVISIONS:]
        return self._path(revision)

    def _path(self, revision: int) -> Path:
        return self.folder / f"{self.id}-{revision}.passlens"

    def show(self, trace: bytes, is_partial: bool) -> None:
        """Stores a new revision. A trace equal to the last partial one keeps that revision, and its cached answers."""
        is_new = not (self.is_partial and self._path(self.revision).read_bytes() == trace)
        if is_new:
            with naming_a_full_disk():
                self._path(self.revision + 1).write_bytes(trace)
        with self.lock:
            self.revision, self.is_partial, self.error = self.revision + is_new, is_partial, ""
            self._stored.add(self.revision)
            self._keep_only({*self._asked, *range(self.revision, self.revision - KEPT_REVISIONS, -1)})

    def discard(self) -> None:
        with self.lock:
            self._keep_only(set())

    def _keep_only(self, revisions: set[int]) -> None:
        for revision in self._stored - revisions:
            self._path(revision).unlink(missing_ok=True)
        self._stored &= revisions
