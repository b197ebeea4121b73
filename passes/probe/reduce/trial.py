"""Builds one candidate of `reduce` and runs it as any source is run, so that the app can look for its fault."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from typing import Any, Iterator, NamedTuple

import tvm

from ...protocol.candidate import Candidate, PassOrigin
from ...protocol.errors import BadInput
from ...protocol.job import PassChoice, SourcesTask
from ...protocol.records import CandidateBuilt, InputLoaded, PipelineOpened
from ...protocol.requests import TryCandidate
from .. import compat
from ..catalogue import build_pass, python_of, takes_table
from ..error_text import TVM_ERRORS
from ..names import original_name
from ..outside_calls import guard
from ..record.loader import Loaded, Loader
from ..record.partitioning import arguments_for, as_pass, partition_of
from ..record.pipeline import run_passes, scopes_of
from ..record.recorder import Recorder
from .cuts import calls_of, cut, entry_of
from .module_text import arrays_of, as_text, with_values


class FlatPass(NamedTuple):
    origin: PassOrigin
    the_pass: Any


class Candidates:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._opened: tuple[Any, list[FlatPass]] | None = None  # the module that is cut, and the pipeline

    def open_pipeline(self, prepared: int) -> None:
        recorder, loader = self._recorder, Loader(self._recorder)
        dialect, task = recorder.dialect, recorder.job.sources_task
        loaded = loader.load(task.sources[0][-1])
        table = loader.table(task.table) if task.table else loaded.patterns
        pipeline = [*_pipeline(recorder, loader, loaded, table)]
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
        run_passes(recorder, mod, [(flat.origin.name, flat.the_pass) for flat in chosen])


def _pipeline(recorder: Recorder, loader: Loader, loaded: Loaded, table: list[Any]) -> Iterator[FlatPass]:
    dialect, known, task = recorder.dialect, recorder.known, recorder.job.sources_task
    partition, level = partition_of(task, dialect), task.context["opt_level"]

    def opened(the_pass: Any, listed: list[int]) -> Iterator[FlatPass]:
        known.learn(the_pass)
        info = compat.info_of(the_pass)
        inner = known.inner_passes(info) if known.is_pipeline(info) and info.opt_level <= level else []
        if inner and all(isinstance(child, tvm.transform.Pass) for child in inner):
            for at, child in enumerate(inner):
                yield from opened(child, [*listed, at])
        else:
            yield FlatPass(PassOrigin(known.label_of(info), listed=listed), the_pass)

    def chosen(choice: PassChoice) -> Iterator[FlatPass]:
        if isinstance(choice, int):
            yield from opened(loaded.passes[choice], [choice])
            return
        if partition and choice == partition.name:
            function = loader.function(partition)
            more = "".join(f", {name}={value}" for name, value in arguments_for(function).items())
            origin = PassOrigin(choice, f"{choice}(module{more})", partition=partition)
            yield FlatPass(origin, as_pass(recorder, choice, function))
            return
        name, built = build_pass(choice, dialect, table)
        uses_table = name == dialect.pattern_pass and takes_table(choice, dialect)
        yield FlatPass(PassOrigin(name, python_of(choice, dialect, table), takes_table=uses_table), built)

    choices: list[PassChoice] = [*range(len(loaded.passes))] if task.passes is None else task.passes
    own = [flat for choice in choices for flat in chosen(choice)]
    yield from own
    is_table_unused = table and recorder.job.adds_partitioning and not any(known.holds_table(f.the_pass) for f in own)
    if partition:
        yield from (
            chosen(partition.name) if (task.partition or is_table_unused) and partition.name not in choices else ()
        )
    elif is_table_unused:
        typing = ["InferType"] if own and hasattr(dialect.transform, "InferType") else []
        yield from (flat for name in (*typing, *dialect.partitioning(loaded.mod)) for flat in chosen(name))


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
