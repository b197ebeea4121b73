"""The probe's loop: receive a request, call its handler, send the answer."""

from __future__ import annotations

import os
import sys
from contextlib import nullcontext
from typing import Any, Callable

from ..protocol import requests
from ..protocol.records import Answer, Forked
from .boundaries.experiments import try_experiment
from .children import Child
from .failures.explainer import FailureExplainer
from .file_log import FileLog
from .numerics.executor import Executor
from .offload.entry_trials import try_entries
from .record.recorder import Recorder
from .record.script import run_script
from .record.sources import Sources
from .reduce.trial import Candidates
from .table import Table


class Server:
    def __init__(self, recorder: Recorder, files: FileLog | None = None) -> None:
        self.recorder, self.channel, self.files = recorder, recorder.channel, files
        self._stopped_at: tuple[Any, Table] = None, Table([])  # the input and the table of `RunToStep`'s step
        self._failures = failures = FailureExplainer(recorder)
        self._sources = sources = Sources(recorder, failures.report_import)
        follow_ups, snapshots = recorder.follow_ups, recorder.snapshots
        candidates, executor = Candidates(recorder), Executor(snapshots)
        self._handlers: dict[type, Callable[[Any], object]] = {
            requests.Ping: lambda _: None,
            requests.Fork: self._fork,
            requests.RecordSources: lambda _: sources.record(),
            requests.RunUntilTable: lambda _: sources.run_until_table(),
            requests.LoadTable: lambda _: sources.load_table(),
            requests.RunToStep: self._run_to_step,
            requests.RunScript: self._run_script,
            requests.OpenPipeline: lambda request: candidates.open_pipeline(request.prepared),
            requests.TryCandidate: candidates.try_candidate,
            requests.Explain: lambda _: follow_ups.explain(has_ended=True),
            requests.TryPatternFixes: lambda _: follow_ups.try_fixes(),
            requests.ExplainFailure: lambda _: failures.explain(
                recorder.script.failed or sources.failure() or candidates.failure()
            ),
            requests.ExplainCrash: lambda request: failures.explain(sources.crash(request.passes)),
            requests.StartExecuting: lambda request: executor.start(request.options, recorder.job.scratch),
            requests.CompareNumbers: lambda request: executor.compare(request, recorder.job.timeout),
            requests.CompareWithModel: lambda request: executor.compare_with_model(request, recorder.job.timeout),
            requests.TryExperiment: lambda request: try_experiment(
                request, follow_ups.pass_runs, snapshots, recorder.job.fix_seconds
            ),
            requests.TryEntries: lambda request: try_entries(request, *self._stopped_at, recorder.rules, snapshots),
        }

    def serve(self) -> None:
        """Returns when the app has no more requests, or after reporting an error that a handler raised."""
        with self.channel.reporting_errors():
            while (request := self.channel.receive()) is not None:
                self._serve_one(request)

    def _serve_one(self, request: requests.Request[Any]) -> None:
        with self.recorder.paused() if isinstance(request, requests.Question) else nullcontext():
            value = self._handlers[type(request)](request)
        self._answer(value)

    def _answer(self, value: object) -> None:
        if not self.recorder.job.is_script:
            sys.stdout.flush()  # the app may kill us as soon as it has the answer
        self.channel.send(Answer(value))

    def _fork(self, request: requests.Fork) -> int:
        def serve_job() -> None:
            self.channel.switch_to(request.job.channel)
            self.recorder.resume(request.job)
            if self.files:
                self.files.resume(request.job)
            self.serve()

        child = Child(serve_job, prepare=os.setpgrp)
        self.channel.send(Forked(child.pid))
        if self.channel.is_broken:  # the app will never hear of the child
            child.kill()
        return child.wait()

    def _run_script(self, _: requests.RunScript) -> None:
        def serve_one() -> None:
            with self.channel.reporting_errors():
                self._serve_one(self.channel.receive() or requests.Ping())

        self._failures.stand_by(serve_one)
        run_script(self.recorder)

    def _run_to_step(self, request: requests.RunToStep) -> bool:
        """As at a debugger's breakpoint, further requests are served from inside the running pipeline."""

        def stop(number: int | None, mod: Any, table: Table | None) -> None:
            if number == request.step:
                self._stopped_at = mod, table or Table([])
                self._answer(True)
                self.serve()
                os._exit(0)

        self.recorder.before_step = stop
        self._sources.record()
        return False
