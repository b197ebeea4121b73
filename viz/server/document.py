"""One source that is open in the page: its traces so far, and how its run is going."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import Source
from passlens.passes.trace import BadInput, StepPath
from passlens.passes.trace.files import naming_a_full_disk
from passlens.viz.page.messages import DocumentStatus, EditablePipeline

if TYPE_CHECKING:
    from passlens.passes.workflows.runner import Runner

# These passes take a folder to read or write, and the browser may not name paths.
PASSES_WITH_PATHS = ("MetaSchedule",)
KEPT_REVISIONS = 3  # keep this many of the newest, and this many of those that pages last asked about


class ShownRun(NamedTuple):
    """What is remembered of a run whose passes have all ended. The trace itself stays on disk."""

    number: int  # among the document's runs
    step_numbers: dict[StepPath, int]  # as the engine numbers the steps
    has_failed: bool


@dataclass
class Document:
    id: str
    folder: Path
    options: Options
    sources: Callable[[], list[Source]] | None
    step: str | None = None
    function: str | None = None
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
    is_outdated: bool = False  # a source file has been saved since the run began
    runner: Runner | None = None
    pipeline: EditablePipeline | None = None
    tour_key: str = ""  # the same for all the runs and pipelines of one source
    loaded: threading.Event = field(default_factory=threading.Event)
    drawn: threading.Event = field(default_factory=threading.Event)  # a page has been sent a picture
    _asked: list[int] = field(default_factory=list)  # revisions, the most recently asked last
    _stored: set[int] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def status(self) -> dict[str, Any]:
        with self._lock:
            return msgspec.to_builtins(msgspec.convert(self, DocumentStatus, from_attributes=True))

    def trace_path(self, revision: int | None = None) -> Path:
        """The file of a revision. Asking keeps the revision from being deleted, since a page still shows it."""
        with self._lock:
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
        with self._lock:
            self.revision, self.is_partial, self.error = self.revision + is_new, is_partial, ""
            self._stored.add(self.revision)
            self._keep_only({*self._asked, *range(self.revision, self.revision - KEPT_REVISIONS, -1)})

    def discard(self) -> None:
        with self._lock:
            self._keep_only(set())

    def _keep_only(self, revisions: set[int]) -> None:
        for revision in self._stored - revisions:
            self._path(revision).unlink(missing_ok=True)
        self._stored &= revisions
