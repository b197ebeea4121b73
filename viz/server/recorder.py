"""Runs the engines behind the page's documents."""

from __future__ import annotations

import functools
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.engine.listener import Listener
from passlens.passes.engine.live import LiveEngine
from passlens.passes.graph.correspondence import StableId
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.errors import OpenShapes
from passlens.passes.protocol.plan import Plan
from passlens.passes.protocol.stamps import stamp_of
from passlens.passes.protocol.table_edits import UnreadableEntry, without_imports
from passlens.passes.trace import BadInput, trace_file
from passlens.passes.workflows.recording import Recording
from passlens.passes.workflows.runner import Runner
from passlens.passes.workflows.suggest import Suggester
from passlens.passes.workflows.table_edits import EarlierRun, with_edit
from passlens.viz.page.messages import SuggestedEntry, SuggestReply, SuggestRequest
from passlens.viz.reports import captions
from passlens.viz.reports.suggestions import as_python
from passlens.viz.server.document import Document
from passlens.viz.server.publisher import Publisher
from passlens.viz.server.watched_files import WatchedFiles


def page_plan(options: Options) -> Plan:
    """The page may be asked anything, and shows the reasons while fixes are still being tried."""
    return Plan(
        explains=True,
        locates_parts=True,
        is_editable=True,
        fixes_come_last=True,
        pass_fixes=FixScope(),
        verify=options.verify_options,
    )


class _WholeRun(NamedTuple):
    run: EarlierRun
    sources: object
    options: Options
    stamps: dict[Path, str]

    def precedes(self, document: Document, options: Options) -> bool:
        """Whether the next run differs only in its newest edit to a table."""
        [*others, newest] = options.edits
        earlier = [edit for edit in self.options.edits if edit.key != newest.key]
        is_alike = replace(self.options, edits=earlier) == replace(options, edits=others)
        is_unsaved = all(stamp_of(path) == stamp for path, stamp in self.stamps.items())
        return is_alike and is_unsaved and self.sources is document.sources


class DocumentRecorder:
    def __init__(
        self, announce: Callable[[str], None], closing: threading.Event, adopt: Callable[[Recording, str], Document]
    ) -> None:
        self.announce = announce
        self._closing = closing
        self._adopt = adopt
        self._last_whole: _WholeRun | None = None
        self._engines = {is_watched: (threading.Lock(), LiveEngine(is_watched)) for is_watched in (False, True)}

    def close(self) -> None:
        for _, engine in self._engines.values():
            engine.close()

    def suggest(self, document: Document, request: SuggestRequest) -> SuggestReply:
        if (run := document.shown_run) is None:
            raise BadInput("There is no trace yet.")
        analysis = TraceAnalysis(trace_file.load(document.trace_path()))
        if analysis.trace.is_unimported:
            raise BadInput("TVM has not imported this model, so it has no operators to match.")
        suggester, correspondence = Suggester(analysis, analysis.trace.find(request.step)[0]), analysis.correspondence
        starts = filter(None, (correspondence.parse_id(StableId(node)) for node in request.nodes))
        chosen = [(seen.place, correspondence.timeline.versions[seen.version]) for seen in starts]
        made = [suggester.for_nodes(chosen)] if request.nodes else suggester.for_host()
        if not made:
            raise BadInput("No operator is on the host, outside a composite.")
        if document.pipeline and document.sources:
            with self._engine_for(document) as engine:
                if document.shown_run and document.shown_run.number != run.number:
                    raise BadInput("The source has been run again since. Ask once more.")
                runner = Runner(run.options, page_plan(run.options), Listener(announce=self.announce), engine)
                suggester.count(made, run.step_numbers, functools.partial(runner.try_entries, document.sources()[0]))
        entries = [
            SuggestedEntry(f"{suggester.target}.{new.name}", without_imports(new.python), new.goes_first)
            for new in made
            if not new.error and (new.matches_after_the_others != 0 or len(made) == 1)
        ]
        step = suggester.path if suggester.step and suggester.step.table else None
        return SuggestReply(as_python(made, suggester.target, suggester.total_work), step, entries)

    @contextmanager
    def _engine_for(self, document: Document, may_wait: bool = True) -> Iterator[LiveEngine | None]:
        """A watched document has an engine of its own. The others share one, which holds the last that ran."""
        lock, engine = self._engines[document.is_watched]
        if not lock.acquire(blocking=may_wait):
            yield None  # and so the run gets an engine for itself alone
            return
        try:
            yield engine
        finally:
            lock.release()

    def _earlier_run(self, document: Document, options: Options) -> EarlierRun | None:
        last = self._last_whole
        return last.run if last and options.edits and last.precedes(document, options) else None

    def record(self, document: Document, options: Options, edit: int, files: WatchedFiles) -> None:
        """`edit` is the number of the page's edit that the options hold, or 0."""
        assert document.sources
        document.progress, failed_run = "Starting", None
        try:
            sources, earlier = document.sources(), self._earlier_run(document, options)
            sent = (
                replace(options, edits=with_edit(options.edits, earlier.skipping_explained(options.edits[-1])))
                if earlier
                else options
            )
            publisher = Publisher(document, len(sources) == 1, options, edit, earlier and (earlier, sent.edits[-1]))
            listener = Listener(publisher.progress, self.announce)
            with self._engine_for(document, may_wait=document.is_watched or bool(edit)) as engine:
                document.runner = runner = Runner(sent, page_plan(options), listener, engine, publisher.listener)
                if document.is_outdated:  # while it waited for the engine
                    return
                recording = publisher.completed(runner.record(sources, document.step))
            if len(sources) == 2:
                document.step = None
            if document.is_outdated:
                return
            if publisher.is_newly_broken(recording):
                document.error, failed_run = (
                    captions.failure_line(TraceAnalysis(recording.trace)),
                    self._adopt(recording, document.tour_key).id,
                )
                return
            publisher.publish(recording, is_editable=len(sources) == 1 and bool(recording.catalogue))
            if recording.tables and not recording.ended_badly:
                run = EarlierRun(recording, options.edits)
                self._last_whole = _WholeRun(run, document.sources, options, runner.files_read)
        except UnreadableEntry as error:
            if document.editing and document.editing.number == edit:
                document.editing.mistake = error.mistake
        except OpenShapes as error:
            document.open_shapes = error.inputs
        except BadInput as error:
            document.error = str(error)
        except KeyboardInterrupt:
            document.was_stopped = True
            document.error = "" if document.is_outdated else "Stopped before the module was loaded."
        except Exception as error:  # noqa: BLE001 - a fault of ours must reach the page, which would wait for ever
            if not self._closing.is_set():  # which takes the engine from under a run
                traceback.print_exc(file=sys.stderr)
            document.error = f"passlens failed: {error!r}"
        finally:
            if document.is_watched and (ended := document.runner):
                has_changed = files.note_run(ended.files_read, ended.files_written)
                document.is_outdated = has_changed or document.is_outdated
            document.failed_run = document.failed_run if document.is_outdated else failed_run
            document.runs += not document.is_outdated
            document.runner, document.counts = None, ""
            document.progress = "Starting" if document.is_outdated else ""
            document.loaded.set()
