"""The traces that a server has open. An upload or an edited pipeline is a new document, so tabs stay apart."""

from __future__ import annotations

import dataclasses
import functools
import gc
import re
import secrets
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

import msgspec

from passlens.passes.inputs import examples
from passlens.passes.inputs.onnx_graph import onnx_trace
from passlens.passes.inputs.options import Options, parse_passes
from passlens.passes.inputs.sources import Source, identify, open_source
from passlens.passes.inputs.tasks import named_files
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.passes.trace import BadInput, trace_file
from passlens.passes.trace.files import naming_a_full_disk, temporary_folder
from passlens.passes.workflows.recording import Recording
from passlens.viz.page.messages import PipelineRequest, Question, ShapesRequest, Topic, TourRequest
from passlens.viz.server import tours
from passlens.viz.server.document import PASSES_WITH_PATHS, Document, Editing, ShownRun
from passlens.viz.server.offered_table import OfferedTable
from passlens.viz.server.watched_files import WatchedFiles
from passlens.viz.server.workers import Workers

if TYPE_CHECKING:
    from passlens.viz.server.recorder import DocumentRecorder

MAX_UPLOAD = 2 << 30
MAX_PASSES = 500
MAX_DOCUMENTS = 32
HEAD_START_SECONDS = 1.5  # at most, of a model file's own graph over the engine, which would take the processor from it


def _only_onnx_file(sources: list[Source]) -> Source | None:
    return sources[0] if [source.format for source in sources] == [SourceFormat.ONNX] else None


class Workspace:
    def __init__(self, options: Options, announce: Callable[[str], None]) -> None:
        self.options = options
        self.announce = announce
        self._temporary = temporary_folder()
        self.folder = Path(self._temporary.name)
        self.documents: dict[str, Document] = {}  # the longest unused first
        self._table: OfferedTable | None = None
        self._files = WatchedFiles()
        self.lock = threading.RLock()  # for `documents`, and for starting and ending their runs
        self.followed: Document | None = None  # by the page that asked last
        self.workers = Workers()
        self._cached = functools.lru_cache(maxsize=32)(
            lambda path, question: self.workers.ask(path, msgspec.json.decode(question, type=Question))
        )
        self._recorder: DocumentRecorder | None = None
        self._making_recorder = threading.Lock()
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Workspace:
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.set()
        self.stop_recordings()
        for document in self._all():
            document.drawn.set()  # for those that wait for it
        for thread in self._threads:
            thread.join(2)
        if self._recorder:
            self._recorder.close()
        self.workers.close()
        self._temporary.cleanup()

    @property
    def recorder(self) -> DocumentRecorder:
        """It is slow to import, and a model file's own graph does not wait for that."""
        from passlens.viz.server.recorder import DocumentRecorder

        with self._making_recorder:
            self._recorder = self._recorder or DocumentRecorder(self.announce, self._closing, self.adopt)
        return self._recorder

    def _all(self) -> list[Document]:
        with self.lock:
            return list(self.documents.values())

    def document(self, key: str) -> Document:
        with self.lock:
            if key not in self.documents:
                raise BadInput(
                    f"This address is from an earlier run of passlens, or from before the last {MAX_DOCUMENTS} "
                    "sources and pipelines that you opened. Open the address that passlens printed."
                )
            self.documents[key] = self.documents.pop(key)
            return self.documents[key]

    def follow(self, document: Document) -> Document:
        """A watched document that no page follows runs again only when a page comes back to it."""
        self.followed, document.is_set_aside = document, False
        return self.start(document) if document.is_outdated else document

    def answer(self, document: Document, revision: int | None, question: Question) -> bytes:
        if revision is None:
            document.loaded.wait()
        path, place = document.trace_path(revision), question.earlier
        if question.topic not in (Topic.SUMMARY, Topic.VIEW):
            earlier = self.document(place.document).trace_path(place.revision) if place else None
            return self.workers.ask(path, question, earlier)
        answer = self._cached(path, msgspec.json.encode(question))
        if question.topic is Topic.VIEW:
            document.drawn.set()
        return answer

    def tour(self, document: Document, revision: int | None, request: TourRequest) -> bytes:
        """Keeps the given stops, if any, and returns those that are kept, with the steps and nodes of this revision."""
        path = document.trace_path(revision)
        if request.stops is not None:
            tours.keep(document.tour_key, request.stops, path)
            return msgspec.json.encode(request.stops)
        stops, recorded_in = tours.kept(document.tour_key)
        return self.workers.ask(path, Question(Topic.TOUR, tour=stops), recorded_in) if recorded_in else b"null"

    def stop_recordings(self) -> bool:
        running = [runner for document in self._all() if (runner := document.runner)]
        for runner in running:
            runner.stop()
        return bool(running)

    def _add(
        self, options: Options, sources: Callable[[], list[Source]] | None, tour_key: str, upload: Path | None = None
    ) -> Document:
        with self.lock:
            key = secrets.token_hex(4) if self.documents else "main"
            added = Document(key, self.folder, options, sources, upload=upload, tour_key=tour_key)
            added.progress = "Starting" if sources else ""
            added.offered_table = self._table.name if self._table else ""
            self.documents[key] = added
            idle = [document for document in self._all()[:-1] if document.id != "main" and not document.is_running]
            for document in idle[: max(0, len(self.documents) - MAX_DOCUMENTS)]:
                self._discard(document)
        return added

    def _discard(self, document: Document) -> None:
        self.documents.pop(document.id).discard()
        if document.upload and all(other.upload != document.upload for other in self._all()):
            document.upload.unlink(missing_ok=True)

    def _in_background(self, work: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, daemon=True)
        with self.lock:
            thread.start()
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def start(self, document: Document) -> Document:
        with self.lock:
            if not document.is_running:
                document.is_running, document.progress = True, "Starting"
                self._in_background(lambda: self._run(document))
        return document

    def _run(self, document: Document) -> None:
        """Again and again, for as long as a save or an edit outdates the run that is under way."""
        self.workers.warm_up()
        if document.onnx_file and not document.revision:
            self._show_model_file(document, document.onnx_file)
        while not self._closing.is_set():
            with self.lock:
                document.is_outdated = False
                options, edit = document.options, document.editing.number if document.editing else 0
            self.recorder.record(document, options, edit, self._files)
            with self.lock:
                if document.is_set_aside or not document.is_outdated:
                    document.is_running = False
                    break
        gc.collect()  # a run's objects form cycles, and the collector is set to run rarely

    def _show_model_file(self, document: Document, source: Source) -> None:
        """Shows an ONNX file's own graph, until TVM has imported it. If that fails, TVM will say what is wrong."""
        with suppress(BadInput):
            document.show(trace_file.encode(onnx_trace(source.path, source.shown), level=1), is_partial=True)
            document.drawn.wait(HEAD_START_SECONDS)

    def _watch(self, first: Document) -> None:
        """One watcher serves the source and all its edited pipelines."""
        for _ in self._files.saves(self._closing, lambda: bool((self.followed or first).error)):
            with self.lock:
                for document in (document for document in self._all() if document.is_watched):
                    document.is_outdated = True
                    if document.editing:  # its figures were for the files as they were
                        document.editing.applied = None
                    if runner := document.runner:  # nobody wants its result any more
                        runner.stop()
                if (shown := self.followed or first).is_watched:
                    self.start(shown)

    def open(
        self, arguments: list[str], step: str | None, function: str | None, watch: bool, op: str | None = None
    ) -> Document:
        sources = [open_source(argument) for argument in arguments]  # a missing file is a usage error, before any page
        self._table = OfferedTable.of(sources, self.options)
        document = self._add(
            self.options, lambda: [open_source(argument) for argument in arguments], tours.key_of(sources)
        )
        document.step, document.function, document.is_watched = step, function, watch
        document.op, document.shows_steps_early = op, not op  # only the whole run tells where to open
        document.onnx_file = None if op else _only_onnx_file(sources)
        if not watch:
            return self.start(document)
        self._files.add(named_files(sources, self.options))
        self._in_background(lambda: self._watch(document))
        return document

    def adopt(self, recording: Recording, tour_key: str = "") -> Document:
        document = self._add(self.options, None, tour_key or tours.key_of_script(recording.trace.source))
        document.shown_run = ShownRun(0, recording.step_numbers, False, self.options)
        document.show(trace_file.encode(recording.trace, level=1), is_partial=False)
        document.loaded.set()
        return document

    def _plain_options(self) -> Options:
        return Options(python=self.options.python, timeout=self.options.timeout)

    def open_example(self, name: str) -> Document:
        if name not in examples.catalogue():
            raise BadInput("there is no such example.")
        source = identify(examples.catalogue()[name].path, name)
        return self.start(
            self._add(dataclasses.replace(self._plain_options(), python=None), lambda: [source], tours.key_of([source]))
        )

    def open_upload(self, name: str, content: IO[bytes], wants_table: bool) -> Document:
        path = self.folder / f"upload-{secrets.token_hex(8)}"
        try:
            with naming_a_full_disk(), path.open("wb") as file:
                shutil.copyfileobj(content, file)
            source = identify(path, name, is_upload=True)
        except BadInput:
            path.unlink(missing_ok=True)
            raise
        options, table = dataclasses.replace(self._plain_options(), asks_for_shapes=True), ""
        if self._table:
            options, table = self._table.given_to(source, options, wants_table)
        document = self._add(options, lambda: [source], tours.key_of([source], by_content=True), path)
        document.table = table
        document.onnx_file = _only_onnx_file([source])
        return self.start(document)

    def open_with_shapes(self, request: ShapesRequest) -> Document:
        upload = self.document(request.upload)
        if not upload.open_shapes:
            raise BadInput("That source has no open shapes.")
        options = dataclasses.replace(upload.options, shapes=request.shapes, asks_for_shapes=False)
        document = self._add(options, upload.sources, upload.tour_key, upload.upload)
        document.onnx_file, document.table = upload.onnx_file, upload.table
        return self.start(document)

    def run_again(self, document: Document, request: PipelineRequest) -> Document:
        passes, opt_level = request.passes, request.opt_level
        if not document.pipeline:
            raise BadInput("this trace has no source that could be run again.")
        if not re.fullmatch(r"[0-9]{1,2}", opt_level.strip()):
            raise BadInput("opt_level must be a whole number from 0 to 99.")
        if len(passes) > MAX_PASSES:
            raise BadInput(f"A pipeline may have at most {MAX_PASSES} passes.")
        chosen: list[str | int] = []
        for choice in passes:
            chosen += parse_passes(choice) if isinstance(choice, str) else [max(choice, 0)]
        for choice in chosen:
            if isinstance(choice, str) and choice.startswith(PASSES_WITH_PATHS):
                raise BadInput(f"{choice.partition('(')[0]} takes a path, so it can be given on the command line only.")
        options = dataclasses.replace(
            document.options,
            passes=chosen,
            own_passes=document.pipeline.own,
            opt_level=document.options.opt_level if int(opt_level) == document.options.level else int(opt_level),
            verify_options=document.options.verify_options or (VerifyOptions() if request.verifies else None),
        )
        return self.start(self.derived(document, options))

    def derived(self, document: Document, options: Options) -> Document:
        """A document for the same source with other options. It has not been started."""
        derived = self._add(options, document.sources, document.tour_key, document.upload)
        derived.is_watched, derived.table = document.is_watched, document.table
        derived.shows_steps_early = False  # the page is to keep its place, in a step that may come last
        if before := document.editing:
            derived.editing = Editing(document, before.unedited, before.passes)
        return derived
