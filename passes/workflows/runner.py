"""Records sources or a script, and returns the trace.

Runner(options, Plan(explains=True)).record([open_source("model.py")]).trace
"""

from __future__ import annotations

import dataclasses
import functools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from passlens.passes.analysis.failures.attaching import attach
from passlens.passes.analysis.offload.sizes import with_sizes
from passlens.passes.analysis.runs.partings import compared_runs
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.engine.interpreters import interpreter
from passlens.passes.engine.listener import Listener
from passlens.passes.engine.live import LiveEngine
from passlens.passes.engine.model_cache import model_cache
from passlens.passes.engine.own_engines import cache_folder
from passlens.passes.engine.process import fork_probe, start_probe
from passlens.passes.graph.equality import same_module
from passlens.passes.inputs import examples
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import Source, choose_dialect
from passlens.passes.inputs.tasks import named_files, script_task, sources_task
from passlens.passes.probe import main as probe
from passlens.passes.probe.children import CAN_FORK
from passlens.passes.protocol.candidate import Candidate
from passlens.passes.protocol.job import Job, ScriptTask, SourcesTask
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.protocol.plan import Plan
from passlens.passes.protocol.records import Equality
from passlens.passes.protocol.requests import (
    EntryMatches,
    ExplainCrash,
    LoadTable,
    OpenPipeline,
    Ping,
    RecordSources,
    Request,
    RunScript,
    RunToStep,
    RunUntilTable,
    TryCandidate,
    TryEntries,
)
from passlens.passes.protocol.stamps import stamp_of
from passlens.passes.trace import BadInput, DialectName, Step, StepStatus, Trace, trace_file
from passlens.passes.trace.files import naming_a_full_disk, temporary_folder
from passlens.passes.trace.releases import in_one_spelling
from passlens.passes.trace.sharing import Redactor
from passlens.passes.trace.trace_file import limit_to_version_1
from passlens.passes.workflows.engine_run import EngineRun
from passlens.passes.workflows.recording import Recording, StepListener
from passlens.passes.workflows.verify import mark_unreached

_OF_TWO_VERSIONS = (
    "One side was recorded by an earlier passlens, which stored less of function types, shape types, data types and "
    "type arguments. Only what both sides hold is compared."
)
_OF_TWO_RELEASES = (
    "The first side ran on {}, and the second on {}. How they spell types, attributes and TIR does not count."
)
_IS_SAVED = "A saved trace holds no weights, so its modules cannot be executed."
_ENDED_EARLY = "The engine ended before these modules were executed."


class _TableAffectsEarlierPasses(Exception):
    """The run must start again, with the table loaded before any pass."""


class Runner:
    def __init__(
        self,
        options: Options,
        plan: Plan | None = None,
        listener: Listener | None = None,
        engine: LiveEngine | None = None,
        step_listener: StepListener | None = None,
    ) -> None:
        self.options = options
        self.plan = plan or Plan()
        if self.plan.verify:
            verify = dataclasses.replace(self.plan.verify, sizes=(*options.sizes.items(),))
            self.plan = dataclasses.replace(self.plan, verify=verify)
        self.step_listener = step_listener or StepListener()
        self.listener = listener or Listener()
        self.engine = engine if CAN_FORK else None
        self._interrupts: list[float] = []
        # These cover all runs so far, including those that failed.
        self.files_read: dict[Path, str] = {}  # each with its stamp at that time
        self.files_written: set[Path] = set()

    def stop(self) -> None:
        """Stops the run from another thread, as Ctrl-C would."""
        self._interrupts.append(time.monotonic())

    def record(self, sources: list[Source], step: str | None = None) -> Recording:
        """Two sources give a trace of two steps: each source's module at `step`."""
        is_saved = any(source.format is SourceFormat.TRACE for source in sources)
        self.files_read |= {path: stamp_of(path) for path in named_files(sources, self.options)}
        return self._completed(self._recorded(sources, step), _IS_SAVED if is_saved else _ENDED_EARLY)

    def _completed(self, recording: Recording, why_unchecked: str) -> Recording:
        if self.plan.verify and recording.trace.steps:
            mark_unreached(recording.trace, self.plan.verify, why_unchecked)
        if recording.trace.steps:
            recording.trace = with_sizes(recording.trace, self.options.sizes)
        recording.files = set(self.files_read)
        return recording

    def _recorded(self, sources: list[Source], step: str | None) -> Recording:
        base = self.options.base_patterns
        if base and self.plan.verify:
            raise BadInput("--base-patterns runs the source twice, and --verify needs one run. Leave one out.")
        if base and len(sources) == 2:
            raise BadInput("--base-patterns compares two tables on one source. Give two sources, or that.")
        if len(sources) == 1 and not base:
            return self._single(sources[0])
        names = [source.shown + (f":{source.name}" if source.name else "") for source in sources]
        if base:
            if self.options.partition:
                raise BadInput("--partition chooses its own table, so --base-patterns cannot replace it.")
            swapped = dataclasses.replace(
                self.options, patterns=base, base_patterns=self.options.patterns or str(sources[0].path)
            )
            with_base = Runner(swapped, self.plan, self.listener)
            before = with_base._single(sources[0])
            self.files_read |= with_base.files_read
            names = [f"{names[0]} with {table}" for table in (base, self.options.patterns or "its own table")]
            return _as_comparison(_joined(before, self._single(sources[0])), names, step)
        if any(source.format is SourceFormat.TRACE for source in sources):
            recordings = [self._single(source) for source in sources]
            choose_dialect([dataclasses.replace(s, dialect=r.trace.dialect) for s, r in zip(sources, recordings)], None)
            for recording in recordings:  # a saved trace has lost the folders in its attributes
                recording.trace.attrs = Redactor().from_attrs(recording.trace.attrs)
            return _as_comparison(_joined(*map(self._of_module, recordings)), names, step)
        return _as_comparison(self._record_sources(sources), names, step)

    def _of_module(self, recording: Recording) -> Recording:
        """For one of two compared runs: only the steps of the module that --module chose, if it has several."""
        analysis = TraceAnalysis(recording.trace)
        if self.options.module and analysis.modules:
            steps = [step for _, step in analysis.of_module(self.options.module).top_level]
            recording.trace.steps = [Step("input", after=steps[0].before, status=StepStatus.INPUT), *steps]
        return recording

    def try_entries(
        self, source: Source, step: int | None, request: TryEntries
    ) -> tuple[Recording, list[EntryMatches]]:
        """Runs the source again as far as `step`. The list is empty if the engine did not get there."""
        answers: list[EntryMatches] = []

        def requests(run: EngineRun) -> None:
            if run.ask(RunToStep(step)):
                answers.extend(run.ask(request))

        plan = dataclasses.replace(self.plan, explains=False)
        return self._run_sources([source], plan, RunUntilTable(), requests).recording, answers

    def try_candidate(self, source: Source, candidate: Candidate, prepared: int) -> Recording:
        def requests(run: EngineRun) -> None:
            run.ask(TryCandidate(prepared, candidate))
            run.follow_up()

        return self._run_sources([source], self.plan, OpenPipeline(prepared), requests).assembler.finished()

    def record_script(self, command: list[str]) -> Recording:
        def requests(run: EngineRun) -> None:
            self._start(run)
            run.ask(RunScript())
            run.follow_up()
            run.session.wait_for_exit()

        with _scratch_folder() as scratch:
            dialect, task = script_task(command, self.options)
            run = self._run(task, self.plan, Trace(dialect, "", " ".join(command)), scratch, requests)
        return self._completed(run.assembler.finished(), _ENDED_EARLY)

    def engine_name(self, dialect: DialectName) -> str:
        def requests(run: EngineRun) -> None:
            self._start(run)
            run.ask(Ping())

        with _scratch_folder() as scratch:
            return self._run(SourcesTask(), self.plan, Trace(dialect, "", ""), scratch, requests).recording.trace.engine

    def _single(self, source: Source) -> Recording:
        if source.format is not SourceFormat.TRACE:
            return self._record_sources([source])
        if self.options.passes is not None or self.options.patterns or self.options.partition:
            options = "--passes, --patterns and --partition"
            raise BadInput(f"{source.shown} is a saved trace. It holds no weights, so {options} cannot run on it.")
        return Recording(trace_file.load(source.path, source.shown))

    def _record_sources(self, sources: list[Source]) -> Recording:
        def requests(run: EngineRun) -> None:
            run.ask(RecordSources())
            run.follow_up()

        run = self._run_sources(sources, self.plan, RunUntilTable(), requests)
        if run.has_crashed and self.options.fix_seconds and len(sources) == 1:
            self._explain_crash(sources, run.recording)
        return run.assembler.finished()

    def _explain_crash(self, sources: list[Source], crashed: Recording) -> None:
        """A new engine loads the source again, and runs its passes only in children."""

        def requests(run: EngineRun) -> None:
            attach(crashed.trace, run.ask(ExplainCrash(crashed.pipeline)))

        with suppress(BadInput):
            runner = Runner(self.options, self.plan, self.listener)
            runner._interrupts = self._interrupts
            runner._run_sources(sources, self.plan, Ping(), requests)

    def _run_sources(
        self, sources: list[Source], plan: Plan, setup: Request[None], requests: Callable[[EngineRun], None]
    ) -> EngineRun:
        """`setup` is the part of the work that a live engine does once and keeps. Any other engine is not asked it."""

        def connect_and_ask(run: EngineRun) -> None:
            if self.engine and len(sources) == 1 and not task.holds_objects:
                self._fork_live_engine(self.engine, run, setup, str(sources[0].path))
            else:
                self._start(run)
            requests(run)

        paths = [source.path for source in sources]
        stories = [example.story for example in examples.catalogue().values() if [example.path] == paths]
        with suppress(_TableAffectsEarlierPasses), _scratch_folder() as scratch:
            dialect, task = sources_task(sources, self.options, model_cache(), scratch)
            return self._run(task, plan, Trace(dialect, "", sources[-1].shown, notes=stories), scratch, connect_and_ask)
        return self._run_sources(sources, plan, setup, requests)

    def _run(
        self,
        task: SourcesTask | ScriptTask,
        plan: Plan,
        trace: Trace,
        scratch: Path,
        requests: Callable[[EngineRun], None],
    ) -> EngineRun:
        options = self.options
        trace.sizes = options.sizes  # for the page, which shows the steps so far
        own_folders = [str(scratch), *(str(cache_folder() / name) for name in ("models", "bytecode"))]
        job = Job(task, trace.dialect, plan, options.fix_seconds, options.timeout, str(scratch), own_folders)
        python = sys.executable if task.holds_objects else interpreter(trace.dialect, options.python, self.listener)
        run = EngineRun(job, python, trace, self.listener, self.step_listener, self._interrupts, job.is_script)
        try:
            run.carry_out(requests)
        finally:
            self.files_read |= {Path(path): stamp for path, stamp in run.session.files_read.items()}
            self.files_written.update(map(Path, run.session.files_written))
        return run

    def _start(self, run: EngineRun) -> None:
        job = run.job

        def serve(callers_context: dict[str, Any]) -> None:
            task = dataclasses.replace(job.sources_task, callers_context=callers_context)
            probe.serve(dataclasses.replace(job, task=task))

        if job.task.holds_objects:
            run.session.connect(fork_probe(job, serve))
        else:
            run.session.connect(start_probe(run.python, job, self.options.verbose))

    def _fork_live_engine(self, engine: LiveEngine, run: EngineRun, setup: Request[None], source_file: str) -> None:
        job, task = run.job, run.job.sources_task
        start = functools.partial(start_probe, run.python, verbose=self.options.verbose)
        key = run.python, job.dialect, bool(job.plan.verify)  # an engine holds its modules only for `verify`
        # A table inside the source changes with the source, so then only the import of TVM can be kept.
        if not engine.may_keep_source or (engine.expects_edits and not (task.table or task.partition or task.edits)):
            engine.connect(run.session, job, start, Ping(), key, [])
            return
        source_key = key, dataclasses.replace(task, sources=[], table=None, partition=None, edits=[]), source_file
        engine.connect(run.session, job, start, setup, source_key, [source_file])
        if isinstance(setup, RunUntilTable) and not run.ask(LoadTable()):
            engine.may_keep_source = False
            raise _TableAffectsEarlierPasses


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    with naming_a_full_disk(), temporary_folder() as folder:
        yield Path(folder)


def _joined(first: Recording, second: Recording) -> Recording:
    second.earlier, engines = first.trace.steps, (first.trace.engine, second.trace.engine)
    if engines[0] == engines[1]:
        second.trace = second.trace.with_tables_of(first.trace)
    else:
        second.trace, one_sided = in_one_spelling(first.trace, second.trace)
        left_out = f" Nor do the attributes that only one has: {', '.join(one_sided)}." if one_sided else ""
        second.trace.notes.append(_OF_TWO_RELEASES.format(*engines) + left_out)
    if (first.trace.first_version == 1) != (second.trace.first_version == 1):
        limit_to_version_1(second.trace)
        second.trace.notes.append(_OF_TWO_VERSIONS)
    return second


def _as_comparison(recording: Recording, names: list[str], choice: str | None) -> Recording:
    trace, sides = recording.trace, []
    if not recording.earlier:
        raise BadInput(f"{names[0]}: {trace.steps[-1].error or ' '.join(trace.notes)}")
    trace.runs = [recording.earlier, trace.steps]
    for name, steps in zip(names, trace.runs):
        trace.steps = steps
        step = trace.find(choice)[1]
        if not step.after:
            trace.notes.append(f"{name}: {step.name} failed, so the module before it is compared. {step.error}")
            recording.is_incomplete = True
        sides.append(step.shown)
    equality = recording.equality if choice is None else Equality()
    equal = same_module(trace, *sides) if equality.equal is None else equality.equal
    status = StepStatus.UNCHANGED if equal else StepStatus.CHANGED
    trace.source = " and ".join(names)
    trace.steps = [
        Step(names[0], after=sides[0], status=StepStatus.INPUT),
        Step(names[1], sides[0], sides[1], status, equal=equality.equal, mismatch=equality.mismatch, comparison=True),
    ]
    trace.steps[1].numbers, trace.steps[1].shared = recording.numbers, equality.shared
    if choice is None and (runs := compared_runs(trace)):
        trace.steps[1].children = runs.as_steps()
    return recording
