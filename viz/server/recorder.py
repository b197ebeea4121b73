"""Runs the engines behind the page's documents, and publishes what they record."""

from __future__ import annotations

import functools
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.engine.listener import Listener
from passlens.passes.engine.live import LiveEngine
from passlens.passes.graph.correspondence import StableId
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.errors import OpenShapes
from passlens.passes.protocol.kinds import Phase
from passlens.passes.protocol.plan import Plan
from passlens.passes.protocol.records import Activity
from passlens.passes.trace import BadInput, Step, Trace, trace_file
from passlens.passes.workflows.recording import Recording, StepListener
from passlens.passes.workflows.runner import Runner
from passlens.passes.workflows.suggest import Suggester
from passlens.viz.page.messages import EditablePipeline, SuggestReply, SuggestRequest
from passlens.viz.reports import captions
from passlens.viz.reports.suggestions import as_python
from passlens.viz.server.document import PASSES_WITH_PATHS, Document, ShownRun
from passlens.viz.server.watched_files import WatchedFiles

PUBLISHING_SECONDS = 1.0  # at least, between two traces of one run


def page_plan(options: Options) -> Plan:
    """The page may be asked anything, and shows the reasons while fixes are still being tried."""
    return Plan(explains=True, fixes_come_last=True, pass_fixes=FixScope(), verify=options.verify_options)


def _is_newly_broken(document: Document, recording: Recording) -> bool:
    """A typo in a check function makes the pass raise. That must not take the last good result off the screen."""
    was_whole = document.shown_run is not None and not document.shown_run.has_failed
    return document.is_watched and was_whole and _has_failed(recording)


def _has_failed(recording: Recording) -> bool:
    return any(step.error for step in recording.trace.steps)


def publish(document: Document, recording: Recording, is_editable: bool = False) -> None:
    if (document.step or document.options.module) and not document.shown_run:
        try:
            document.step = TraceAnalysis(recording.trace).of_module(document.options.module).find(document.step)[0]
        except BadInput as error:
            document.step, document.bad_step = None, str(error)
    if is_editable:
        document.pipeline = EditablePipeline(
            passes=recording.pipeline,
            own=recording.own_passes,
            partition=recording.partition,
            catalogue=[sys.intern(name) for name in recording.catalogue if not name.startswith(PASSES_WITH_PATHS)],
            opt_level=document.options.level,
            dialect=recording.trace.dialect,
            first_step=recording.first_pass_step,
        )
    document.shown_run, document.counts = ShownRun(document.runs, recording.step_numbers, _has_failed(recording)), ""
    document.show(trace_file.encode(recording.trace, level=1), is_partial=False)


class _Updates:
    """What a document shows of a run that is under way."""

    def __init__(self, document: Document, has_one_source: bool) -> None:
        self.document = document
        self.has_one_source = has_one_source
        self.steps_shown = 0
        self.next_steps = self.next_fixes = 0.0

    def progress(self, activity: Activity) -> None:
        self.document.progress = str(activity)
        if activity.phase is Phase.RUNNING:
            self.document.loaded.set()

    def matched(self, trace: Trace, step: Step) -> None:
        self.document.counts = captions.counts_line(trace, step)

    def steps_ended(self, count: int, trace: Callable[[], Trace]) -> None:
        document = self.document
        is_wanted = self.has_one_source and document.shows_steps_early and not document.shown_run
        if is_wanted and count > self.steps_shown and time.monotonic() >= self.next_steps:
            document.show(trace_file.encode(trace(), level=1), is_partial=True)
            self.steps_shown, self.next_steps = count, time.monotonic() + PUBLISHING_SECONDS

    def so_far(self, recording: Callable[[], Recording]) -> None:
        if self.has_one_source and time.monotonic() >= self.next_fixes:
            if not _is_newly_broken(self.document, lacking_fixes := recording()):
                publish(self.document, lacking_fixes, is_editable=True)
            self.document.progress, self.next_fixes = str(Phase.FIXING), time.monotonic() + PUBLISHING_SECONDS


class DocumentRecorder:
    def __init__(
        self, announce: Callable[[str], None], closing: threading.Event, adopt: Callable[[Recording, str], Document]
    ) -> None:
        self.announce = announce
        self._closing = closing
        self._adopt = adopt
        self._engines = {is_watched: (threading.Lock(), LiveEngine(is_watched)) for is_watched in (False, True)}

    def close(self) -> None:
        for _, engine in self._engines.values():
            engine.close()

    def suggest(self, document: Document, request: SuggestRequest) -> SuggestReply:
        if (run := document.shown_run) is None:
            raise BadInput("There is no trace yet.")
        analysis = TraceAnalysis(trace_file.load(document.trace_path()))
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
                runner = Runner(document.options, page_plan(document.options), Listener(announce=self.announce), engine)
                suggester.count(made, run.step_numbers, functools.partial(runner.try_entries, document.sources()[0]))
        return SuggestReply(as_python(made, suggester.target, suggester.total_work))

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

    def record(self, document: Document, files: WatchedFiles) -> None:
        assert document.sources
        document.progress, failed_run = "Starting", None
        try:
            sources = document.sources()
            updates = _Updates(document, len(sources) == 1)
            listener = Listener(updates.progress, self.announce)
            step_listener = StepListener(updates.matched, updates.so_far, updates.steps_ended)
            with self._engine_for(document, may_wait=document.is_watched) as engine:
                document.runner = Runner(document.options, page_plan(document.options), listener, engine, step_listener)
                if document.is_outdated:  # while it waited for the engine
                    return
                recording = document.runner.record(sources, document.step)
            if len(sources) == 2:
                document.step = None
            if document.is_outdated:
                return
            if _is_newly_broken(document, recording):
                document.error, failed_run = (
                    captions.failure_line(TraceAnalysis(recording.trace)),
                    self._adopt(recording, document.tour_key).id,
                )
            else:
                publish(document, recording, is_editable=len(sources) == 1 and bool(recording.catalogue))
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
            if document.is_watched and (runner := document.runner):
                has_changed = files.note_run(runner.files_read, runner.files_written)
                document.is_outdated = has_changed or document.is_outdated
            document.failed_run = document.failed_run if document.is_outdated else failed_run
            document.runs += not document.is_outdated
            document.runner, document.counts = None, ""
            document.progress = "Starting" if document.is_outdated else ""
            document.loaded.set()
