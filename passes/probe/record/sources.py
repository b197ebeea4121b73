"""Records sources: one source through its passes, a log of dumps, or two sources that are then compared."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Callable

from ...protocol.boundaries import ExplainedPass
from ...protocol.errors import BadInput
from ...protocol.job import PartitionFunction, PassChoice, SourceFile, SourcesTask
from ...protocol.kinds import MODEL_FORMATS
from ...protocol.records import InputLoaded, Note, PipelineChosen, VocabularyListed
from ..catalogue import ANNOTATING, build_pass, names_in, takes_table, targets_named
from ..error_text import TVM_ERRORS
from ..models import NotImported
from ..patterns.vocabulary import vocabulary_of
from ..shrinking.stages import FailedPipeline
from .equality import compare_modules
from .flat_pipeline import flat_pipeline, stage_of
from .loader import Loaded, Loader
from .partitioning import as_pass, partition_of
from .pipeline import NamedPass, rebased, run_passes
from .recorder import Recorder


class Sources:
    def __init__(self, recorder: Recorder, report_import: Callable[[NotImported, SourceFile], bool]) -> None:
        self._recorder, self._report_import = recorder, report_import
        self._waiting: _SourceRun | None = None  # for its table
        self._last: _SourceRun | None = None
        self._is_unimported = False

    def _start(self, loader: Loader, dumps: list[SourceFile]) -> _SourceRun | None:
        """None if the only source is a model that TVM cannot import."""
        try:
            self._last = _SourceRun(self._recorder, loader, dumps)
        except NotImported as error:
            if self._recorder.job.sources_task.sources[1:] or not self._report_import(error, dumps[0]):
                raise
            self._is_unimported = True
        return self._last

    def run_until_table(self) -> None:
        [dumps] = self._recorder.job.sources_task.sources
        self._waiting = self._start(Loader(self._recorder), dumps)
        if self._waiting:
            self._waiting.run_until_table()

    def load_table(self) -> bool:
        return not self._waiting or self._waiting.load_table_late()

    def record(self) -> None:
        if self._waiting:
            self._waiting.resume()
        if self._waiting or self._is_unimported:
            return
        recorder, loader, results = self._recorder, Loader(self._recorder), []
        for position, dumps in enumerate(recorder.job.sources_task.sources):
            if position:
                loader.forget_first_source()
            run = self._start(loader, dumps)
            results.append(run and run.run())
        if len(results) == 2 and None not in results:
            keys = [recorder.snapshot(mod, thorough=True) for mod in results]
            recorder.channel.send(
                compare_modules(recorder.snapshots, results[0], keys[0], results[1], keys[1], thorough=True)
            )

    def failure(self) -> FailedPipeline | None:
        """What has raised in the last source."""
        error = self._recorder.last_error
        return self._last.as_failed(origin=error.origin) if self._last and error else None

    def crash(self, passes: list[PassChoice]) -> FailedPipeline:
        """The last source with these passes, none of which is run here."""
        run = _SourceRun(self._recorder, Loader(self._recorder), self._recorder.job.sources_task.sources[-1])
        run.load_for(passes)
        return run.as_failed(has_crashed=True)


class _SourceRun:
    """One source through its passes. A module of None means that a pass has failed."""

    def __init__(self, recorder: Recorder, loader: Loader, dumps: list[SourceFile]) -> None:
        self.recorder = recorder
        self.dialect = recorder.dialect
        self.loader = loader
        self.dumps = dumps
        self.loaded: Loaded = loader.load(dumps[0])
        self.own_names = [recorder.known.label_of(the_pass.info) for the_pass in self.loaded.passes]
        own: list[PassChoice] = [*range(len(self.own_names))]
        self.choices = choices = own if self.task.passes is None else self.task.passes
        if self.task.own_passes is not None:
            self.choices = choices = rebased(choices, self.task.own_passes, self.own_names)
        first = next((at for at, choice in enumerate(choices) if self._depends_on_table(choice)), len(choices))
        self.before_table, self.from_table = choices[:first], choices[first:]
        self.table: list[Any] = []
        self.partitioning: Any = None  # the partitioning function, as a pass
        self.first: Any = None  # the module that the passes start from
        self.mod: Any = None

    @property
    def task(self) -> SourcesTask:
        """A fork has a new task, perhaps with another table."""
        return self.recorder.job.sources_task

    @property
    def partition(self) -> PartitionFunction | None:
        return partition_of(self.task, self.dialect)

    @property
    def targets(self) -> list[str]:
        """Those that the table's entries name. An entry that the page has added or renamed counts too."""
        names = names_in(self.table)
        edit = next((edit for edit in self.task.edits if edit.original_names == names), None)
        return targets_named([entry.name for entry in edit.in_table or edit.entries] if edit else names)

    def run(self) -> Any:
        """Returns the last module. Every pass is built before the first runs, so that a bad name is refused early."""
        self._load_table()
        earlier, later = self._built(self.before_table), self._built(self.from_table)
        return self._run_from_table(self._run(self._input(), earlier, self.choices), later)

    def run_until_table(self) -> None:
        earlier = self._built(self.before_table)
        self.mod = self._run(self._input(), earlier, self.choices)

    def load_for(self, choices: list[PassChoice]) -> None:
        self._load_table()
        self._input()
        self.choices = choices

    def as_failed(self, **how: Any) -> FailedPipeline:
        flat = flat_pipeline(self.recorder, self.loader, self.loaded, self.table, self.choices)
        return FailedPipeline(self.first, [stage_of(own, self.recorder) for own in flat], **how)

    def load_table_late(self) -> bool:
        """False if the table's file, or an edit to a table, might have changed what the passes so far have done."""
        known = len(self.loader.registrations)
        self._load_table()
        if self.task.edits and self.recorder.saw_pattern_pass:
            return False
        return not self.before_table or all(new.is_target_rule for new in self.loader.registrations[known:])

    def resume(self) -> None:
        self._run_from_table(self.mod, self._built(self.from_table))

    def _run_from_table(self, mod: Any, passes: list[NamedPass]) -> Any:
        recorder = self.recorder
        if mod is not None:
            mod = self._run(mod, passes, self.choices)
        if mod is not None:
            mod = self._partitioned(mod)
        if mod is not None and recorder.job.plan.fuses and not self._has_grouped():
            mod = self._fused(mod)
        if mod is not None:
            recorder.before_step(None, mod, None)
        if mod is not None and any(
            edit.key not in recorder.editor.applied for edit in self.task.edits if edit.changes_table
        ):
            recorder.channel.send(Note("The table has changed in its file, so the edits from the page are left out."))
        if recorder.job.plan.is_editable:
            recorder.channel.send(VocabularyListed(vocabulary_of(self.dialect)))
        return mod

    def _depends_on_table(self, choice: PassChoice) -> bool:
        if isinstance(choice, str):
            return self._is_partition(choice) or takes_table(choice, self.dialect)
        return any(map(self.recorder.known.offloads, self.loaded.passes[choice : choice + 1]))

    def _takes_given_table(self, choice: PassChoice) -> bool:
        return isinstance(choice, str) and self._depends_on_table(choice)

    def _is_partition(self, choice: PassChoice) -> bool:
        return self.partition is not None and choice == self.partition.name

    def _load_table(self) -> None:
        self.table = self.loader.table(self.task.table) if self.task.table else self.loaded.patterns
        if partition := self.partition:
            self.partitioning = as_pass(self.recorder, partition.name, self.loader.function(partition))

    def _built(self, choices: list[PassChoice]) -> list[NamedPass]:
        own, passes = self.loaded.passes, []
        for choice in choices:
            if isinstance(choice, str):
                is_partition = self._is_partition(choice)
                passes.append(
                    (choice, self.partitioning)
                    if is_partition
                    else build_pass(choice, self.dialect, self.table, self.targets)
                )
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
        recorder.saw_pattern_pass, recorder.last_error, self.first = False, None, mod
        return mod

    def _is_typed(self, mod: Any) -> bool:
        graphs = (function for function in mod.functions.values() if isinstance(function, self.dialect.function_class))
        return all(map(self.dialect.is_typed, graphs))

    def _run(self, mod: Any, passes: list[NamedPass], chosen: list[PassChoice]) -> Any:
        self.recorder.channel.send(PipelineChosen(chosen, self.partition.name if self.partition else ""))
        return run_passes(self.recorder, mod, passes)

    def _run_added(self, mod: Any, names: list[str], may_fail: bool = False) -> Any:
        self.choices = [*self.choices, *names]
        self.recorder.channel.send(PipelineChosen(self.choices, are_added=True, last_may_fail=may_fail))
        return run_passes(self.recorder, mod, self._built([*names]))

    def _has_grouped(self) -> bool:
        ran = {run.name for run in self.recorder.follow_ups.pass_runs.values()}
        return self.recorder.saw_pattern_pass or bool(ran - {ExplainedPass.FOLD_CONSTANT, ExplainedPass.CONVERT_LAYOUT})

    def _fused(self, mod: Any) -> Any:
        added = ", ".join(self.dialect.fusing)
        self.recorder.channel.send(Note(f"No pass fused or formed regions, so these were added: {added}."))
        return self._run_added(mod, [*self.dialect.fusing])

    def _partitioned(self, mod: Any) -> Any:
        """Runs the partitioning function or the usual passes, unless the pipeline has already done their work."""
        recorder, partition = self.recorder, self.partition
        is_table_unused = self.targets and not recorder.saw_pattern_pass and recorder.job.adds_partitioning
        if is_table_unused and self._has_kernels(mod) and not self._has_kernels(self.loaded.mod):
            advice = "To match its operators, give --passes without the lowering."
            recorder.channel.send(Note(f"The table comes after passes that lower the module to kernels. {advice}"))
        is_given = isinstance(self.task.table, str) or (self.task.table and not self.task.table.objects)
        if is_given and recorder.saw_pattern_pass and not any(map(self._takes_given_table, self.choices)):
            advice = "To use it, give --passes in their place."
            recorder.channel.send(Note(f"The source's own passes have a table, so --patterns is not used. {advice}"))
        if partition is None:
            return self._by_usual_passes(mod) if is_table_unused else mod
        if self.task.partition and self.task.table and not recorder.saw_pattern_pass:
            recorder.channel.send(Note(f"No pass is given the table of --patterns: {partition.name} chooses its own."))
        is_wanted = self.task.own_passes is None if self.task.partition else is_table_unused
        if not is_wanted or partition.name in self.choices:
            return mod
        self.choices, steps = [*self.choices, partition.name], recorder.step_count
        mod = self._run(mod, self._built([partition.name]), self.choices)
        if mod is None and self.task.partition and self.loaded.has_bound_params:
            advice = "If it binds them itself, give them another name in the source."
            recorder.channel.send(Note(f"passlens bound the source's `params` before {partition.name} ran. {advice}"))
        if mod is None and recorder.step_count == steps + 1 and not self.task.partition:
            why = f"TVM's {partition.name} stops before its first pass, so it needs more than this engine has"
            recorder.channel.send(Note(f"{why}, such as its vendor's toolchain. Give --python a TVM that has it."))
        return mod

    def _has_kernels(self, mod: Any) -> bool:
        return not all(isinstance(function, self.dialect.function_class) for function in mod.functions.values())

    def _by_usual_passes(self, mod: Any) -> Any:
        dialect, only_matching = self.dialect, self.recorder.job.plan.only_matching
        names = dialect.partitioning(mod)[: 1 if only_matching else None]
        names = names if self._is_typed(mod) else ["InferType", *names]
        # Only AnnotateTarget tells which of the operators that no entry took are on the host.
        annotates = only_matching and any(map(dialect.has_target_rules, self.targets))
        if isinstance(self.task.table, str) and not self.task.has_rival_table:
            why = f"TVM has no partitioning function for {self.task.table}"
        else:
            why = "No pass takes the table"
        added = ", ".join([*names, ANNOTATING] if annotates else names)
        self.recorder.channel.send(Note(f"{why}, so passlens added {added}."))
        mod = self._run_added(mod, names)
        return self._run_added(mod, [ANNOTATING], may_fail=True) if annotates and mod is not None else mod
