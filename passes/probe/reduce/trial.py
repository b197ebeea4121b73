"""Builds one candidate of `reduce` and runs it as any source is run, so that the app can look for its fault."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from typing import Any

import tvm

from ...protocol.candidate import Candidate
from ...protocol.errors import BadInput
from ...protocol.job import SourcesTask
from ...protocol.records import CandidateBuilt, InputLoaded, PipelineOpened
from ...protocol.requests import TryCandidate
from .. import compat
from ..error_text import TVM_ERRORS
from ..module_text import arrays_of, as_text, with_values
from ..names import original_name
from ..outside_calls import guard
from ..record.flat_pipeline import FlatPass, flat_pipeline, stage_of
from ..record.loader import Loader
from ..record.pipeline import run_passes, scopes_of
from ..record.recorder import Recorder
from ..shrinking.stages import FailedPipeline
from .cuts import calls_of, cut, entry_of


class Candidates:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._opened: tuple[Any, list[FlatPass]] | None = None  # the module that is cut, and the pipeline
        self._tried: tuple[Any, list[FlatPass]] | None = None

    def open_pipeline(self, prepared: int) -> None:
        recorder, loader = self._recorder, Loader(self._recorder)
        dialect, task = recorder.dialect, recorder.job.sources_task
        loaded = loader.load(task.sources[0][-1])
        table = loader.table(task.table) if task.table else loaded.patterns
        choices = [*range(len(loaded.passes))] if task.passes is None else task.passes
        pipeline = [*flat_pipeline(recorder, loader, loaded, table, [*choices])]
        shipped = dialect.shipped_table_python(task.table) if isinstance(task.table, str) else ""
        recorder.channel.send(PipelineOpened([flat.origin for flat in pipeline], shipped))
        with recorder.paused():
            mod = _prepared(loaded.mod, pipeline[:prepared], task)
        if table and not loaded.passes:
            with suppress(*TVM_ERRORS):  # as for any source with only a table
                mod = dialect.typed(mod)
        self._opened = mod, pipeline

    def try_candidate(self, request: TryCandidate) -> None:
        if self._opened is None:
            self.open_pipeline(request.prepared)
        assert self._opened
        recorder, candidate, (mod, pipeline) = self._recorder, request.candidate, self._opened
        task = recorder.job.sources_task
        with recorder.paused():
            mod = _built(recorder, mod, candidate, task.sources[0][-1].is_code)
        recorder.channel.send(InputLoaded(recorder.snapshot(mod, thorough=True, is_input=True), []))
        chosen = pipeline if candidate.passes is None else [pipeline[position] for position in candidate.passes]
        self._tried = mod, chosen
        run_passes(recorder, mod, [(flat.origin.name, flat.the_pass) for flat in chosen])

    def failure(self) -> FailedPipeline | None:
        if not (self._tried and (error := self._recorder.last_error)):
            return None
        mod, chosen = self._tried
        return FailedPipeline(mod, [stage_of(flat, self._recorder) for flat in chosen], error.origin)


def _prepared(mod: Any, passes: list[FlatPass], task: SourcesTask) -> Any:
    if not passes:
        return mod
    try:
        with scopes_of(task).entered():
            return tvm.transform.Sequential([flat.the_pass for flat in passes])(mod)
    except Exception as error:  # a user's pass may raise anything
        raise BadInput("the passes before the fault do not run again.") from error


def _built(recorder: Recorder, mod: Any, candidate: Candidate, is_code: bool) -> Any:
    dialect, values, written, stored = recorder.dialect, recorder.snapshots.values, None, ""
    try:
        with dialect.diagnostics():
            for edit in candidate.cuts:
                mod = cut(mod, edit, dialect, values)
            mod = dialect.typed(mod) if candidate.cuts else mod
            if candidate.written:
                arrays = arrays_of(candidate.written, as_text(mod, dialect)[1])
                with tempfile.TemporaryDirectory(dir=recorder.job.scratch) as folder:
                    mod = dialect.read_back(candidate.written.text, arrays, os.path.join(folder, "candidate.py"))
                written = with_values(candidate.written, arrays)
            elif candidate.wants_json:
                stored = tvm.ir.save_json(mod)
            elif candidate.wants_text:
                with suppress(*TVM_ERRORS):  # TVM cannot print every broken module
                    written = as_text(mod, dialect)[0] if is_code or dialect.prints_safely(mod) else None
    except Exception as error:  # TVMScript raises anything
        raise BadInput("TVM does not take this candidate.") from error
    entry = entry_of(mod, dialect)
    calls = calls_of(dialect.walk(compat.functions_of(mod)[entry], values)) if entry else []
    outside_call = guard.first_in(mod) if written or stored else None
    recorder.channel.send(CandidateBuilt(original_name(entry), calls, written, stored, str(outside_call or "")))
    return mod
