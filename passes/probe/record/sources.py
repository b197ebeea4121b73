"""The three shapes of a recording: one source through a pipeline, a log of dumps, or two sources compared."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any, Generator, Iterator

from ...protocol.boundaries import BuiltIn
from ...protocol.errors import BadInput
from ...protocol.job import Checkpoint, PassChoice, SourceFile, SourcesTask
from ...protocol.kinds import MODEL_FORMATS
from ...protocol.records import CheckpointStale, InputLoaded, Note, PipelineChosen
from ..catalogue import ANNOTATING, build_pass, takes_table, targets_of
from ..error_text import TVM_ERRORS
from .equality import judge
from .loader import Loaded, Loader
from .pipeline import NamedPass, rebased, run_passes
from .recorder import Recorder


def record_sources(recorder: Recorder) -> Iterator[None]:
    """Yields at the job's checkpoint, if it has one. It is resumed in a child, where the recorder has a new job."""
    if recorder.job.checkpoint is Checkpoint.BEFORE_SOURCE:
        yield
    task = _task_of(recorder)
    loader = Loader(recorder.dialect, recorder.snapshots.values, task, recorder.job.scratch)
    results = []
    for position, dumps in enumerate(task.sources):
        if position:
            loader.forget_first_source()
        results.append((yield from _SourceRun(recorder, loader, dumps).result()))
    if len(results) == 2 and None not in results:
        keys = [recorder.snapshot(mod, thorough=True) for mod in results]
        recorder.channel.send(judge(recorder.snapshots, results[0], keys[0], results[1], keys[1], thorough=True))
    recorder.finish()


def _task_of(recorder: Recorder) -> SourcesTask:
    assert isinstance(recorder.job.task, SourcesTask)
    return recorder.job.task


class _SourceRun:
    def __init__(self, recorder: Recorder, loader: Loader, dumps: list[SourceFile]) -> None:
        self.recorder = recorder
        self.dialect = recorder.dialect
        self.loader = loader
        self.task = _task_of(recorder)
        self.dumps = dumps
        self.loaded: Loaded = loader.load(dumps[0])
        self.own_names = [recorder.known.label_of(the_pass.info) for the_pass in self.loaded.passes]
        own: list[PassChoice] = [*range(len(self.own_names))]
        self.choices = own if self.task.passes is None else self.task.passes
        if self.task.own_passes is not None:
            self.choices = rebased(self.choices, self.task.own_passes, self.own_names)

    def result(self) -> Generator[None, None, Any]:
        """Yields at the checkpoint. Returns the last module, or None after a pass that failed."""
        recorder, choices = self.recorder, self.choices
        first = next((at for at, choice in enumerate(choices) if self._depends_on_table(choice)), len(choices))
        waits = recorder.job.checkpoint is Checkpoint.BEFORE_TABLE
        table = [] if waits else self._table()
        earlier, later = self._built(choices[:first], table), [] if waits else self._built(choices[first:], table)
        mod = self._run(self._input(), earlier, choices)
        if mod is not None and waits:
            yield
            self.task = _task_of(recorder)
            table = self._table_after(earlier)
            later = self._built(choices[first:], table)
        if mod is not None:
            mod = self._run(mod, later, choices)
        # A table that no pass took would be ignored in silence, unless the user spelled the whole pipeline out.
        if mod is not None and table and not recorder.saw_pattern_pass and recorder.job.adds_partitioning:
            mod = self._partitioned(mod, table)
        if mod is not None and recorder.job.plan.fuses and not self._has_grouped():
            mod = self._fused(mod)
        if mod is not None:
            recorder.end_of_source(mod)
        return mod

    def _depends_on_table(self, choice: PassChoice) -> bool:
        if isinstance(choice, str):
            return takes_table(choice, self.dialect)
        return any(map(self.recorder.known.offloads, self.loaded.passes[choice : choice + 1]))

    def _table(self) -> list[Any]:
        return self.loader.table(self.task.table) if self.task.table else self.loaded.patterns

    def _table_after(self, earlier: list[NamedPass]) -> list[Any]:
        """A table's file may also register what the earlier passes would have used."""
        known = len(self.loader.registrations)
        table = self._table()
        if earlier and any(not each.is_target_rule for each in self.loader.registrations[known:]):
            self.recorder.channel.send(CheckpointStale())
            os._exit(0)
        return table

    def _built(self, choices: list[PassChoice], table: list[Any]) -> list[NamedPass]:
        own, passes = self.loaded.passes, []
        for choice in choices:
            if isinstance(choice, str):
                passes.append(build_pass(choice, self.dialect, table))
            elif choice < len(own):
                passes.append((self.recorder.known.label_of(own[choice].info), own[choice]))
            else:
                raise BadInput(f"the source has no passes[{choice}] any more.")
        return passes

    def _input(self) -> Any:
        recorder, mod = self.recorder, self.loaded.mod
        recorder.follow_ups.weights_are_bound = self.dumps[0].format in MODEL_FORMATS
        if (self.task.table or self.loaded.patterns) and not self.choices and not self._is_typed(mod):
            with suppress(*TVM_ERRORS):  # the first pass will show the type error
                mod = self.dialect.typed(mod)
        recorder.channel.send(InputLoaded(recorder.snapshot(mod, thorough=True, is_input=True), self.own_names))
        for dump in self.dumps[1:]:
            following = self.loader.load(dump).mod
            recorder.snapshot(following, thorough=True, is_input=True)  # tells its real constants from folded ones
            recorder.begin(dump.title, mod)
            recorder.end(following)
            mod = following
        recorder.saw_pattern_pass = False
        return mod

    def _is_typed(self, mod: Any) -> bool:
        graphs = (each for each in mod.functions.values() if isinstance(each, self.dialect.function_class))
        return all(map(self.dialect.is_typed, graphs))

    def _run(self, mod: Any, passes: list[NamedPass], chosen: list[PassChoice], may_fail: bool = False) -> Any:
        self.recorder.channel.send(PipelineChosen(chosen, may_fail))
        return run_passes(self.recorder, mod, passes, self.task.context)

    def _has_grouped(self) -> bool:
        ran = {run.name for run in self.recorder.follow_ups.built_ins.values()}
        return self.recorder.saw_pattern_pass or bool(ran - {BuiltIn.FOLD_CONSTANT, BuiltIn.CONVERT_LAYOUT})

    def _fused(self, mod: Any) -> Any:
        names: list[PassChoice] = [*self.dialect.fusing]
        added = ", ".join(self.dialect.fusing)
        self.recorder.channel.send(Note(f"No pass fused or formed regions, so these were added: {added}."))
        return self._run(mod, self._built(names, []), [*self.choices, *names])

    def _partitioned(self, mod: Any, table: list[Any]) -> Any:
        dialect = self.dialect
        names: list[PassChoice] = (
            [dialect.pattern_pass] if self.recorder.job.plan.only_matching else [*dialect.partitioning]
        )
        names = names if self._is_typed(mod) else ["InferType", *names]
        mod = self._run(mod, self._built(names, table), [*self.choices, *names])
        if (
            mod is not None
            and self.recorder.job.plan.only_matching
            and any(map(dialect.has_target_rules, targets_of(table)))
        ):
            # Only this tells which of the operators that no entry took are on the host.
            mod = self._run(mod, self._built([ANNOTATING], table), [*self.choices, *names, ANNOTATING], may_fail=True)
        return mod
