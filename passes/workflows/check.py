"""Runs a back end's models side by side, and holds each against its baseline."""

from __future__ import annotations

import dataclasses
import os
import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from passlens.passes.analysis.baselines.baseline import Baseline
from passlens.passes.analysis.baselines.losses import Loss, LossKind
from passlens.passes.analysis.baselines.measurement import Measurement
from passlens.passes.analysis.baselines.outcomes import ModelOutcome, Outcomes
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.engine.listener import Listener
from passlens.passes.engine.live import LiveEngine
from passlens.passes.inputs import examples
from passlens.passes.inputs.check_file import CheckFile, Model
from passlens.passes.inputs.sources import find_source, open_source
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput, BadOption
from passlens.passes.trace.sharing import Redactor, for_sharing
from passlens.passes.workflows.runner import Runner

_COUNTING = Plan(partitions=True, records_inner_steps=False, tries_fixes=False, counts_funnels=False, only_excerpt=True)
_EXPLAINING = dataclasses.replace(_COUNTING, explains=True, only_for_host=True)
_NOTHING_RUNS = (
    "there is nothing to check, because no pass runs on it. Give `patterns`, `partition` or `passes`. "
    "The passes that a source runs by itself are not recorded."
)


class _Unfinished(Exception):
    """The run took too long, or its engine ended outside any pass."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _plan_for(losses: list[Loss]) -> Plan:
    """Fixes are tried for the entry that has lost most."""
    worst = max(losses, key=lambda loss: loss.ops.total())
    return dataclasses.replace(_EXPLAINING, tries_fixes=bool(worst.decision), fixes_for_entry=worst.subject)


class Check:
    """Each thread has an engine of its own, which imports TVM once and is forked for each model."""

    def __init__(self, file: CheckFile, baselines: dict[str, Baseline], listener: Listener) -> None:
        self.file, self.baselines, self.listener = file, baselines, listener
        self._unlisted = sorted(baselines.keys() - file.models.keys())
        self.files_read: set[Path] = set()
        self._idle = queue.SimpleQueue[LiveEngine]()
        self._runners: list[Runner] = []
        self._is_stopped = False

    def run(self, jobs: int, on_done: Callable[[ModelOutcome], object]) -> Outcomes:
        models = self.file.models.values()
        done, jobs = [], min(jobs, len(models))
        with ExitStack() as engines, ThreadPoolExecutor(jobs) as pool:
            for _ in range(jobs):
                self._idle.put(engines.enter_context(LiveEngine(may_keep_source=False)))
            largest_first = sorted(models, key=lambda model: -find_source(model.source)[0].stat().st_size)
            try:
                for future in as_completed([pool.submit(self._outcome, model) for model in largest_first]):
                    done.append(future.result())
                    on_done(done[-1])
            finally:
                self._is_stopped = True
                for runner in self._runners:
                    runner.stop()
                pool.shutdown(cancel_futures=True)
        removed = {*self._unlisted} - {model.earlier_name for model in done}
        return Outcomes(done + [ModelOutcome(name, self.baselines[name]) for name in removed])

    def _outcome(self, model: Model) -> ModelOutcome:
        before, engine = self.baselines.get(model.name), self._idle.get()
        try:
            return self._compared(model, engine)
        except (BadInput, _Unfinished) as error:
            if isinstance(error, BadOption) and error.option in model.places:
                raise self.file.mistake(model.places[error.option], error) from None
            why = Redactor([model.source]).from_message(str(error))
            return ModelOutcome.not_run(model.name, before, why, is_refused=isinstance(error, BadInput))
        finally:
            self._idle.put(engine)

    def _compared(self, model: Model, engine: LiveEngine) -> ModelOutcome:
        """Reasons take time, so only a model with a loss that needs them is run again. Verifying takes far more."""
        verifies = model.options.verify_options
        measured = self._measure(model, _EXPLAINING if verifies else _COUNTING, engine)
        alike = (name for name in self._unlisted if self.baselines[name].graph == measured.baseline.graph)
        earlier_name = "" if model.name in self.baselines else next(alike, "")
        before = self.baselines.get(earlier_name or model.name)
        if not (
            verifies
            or measured.analysis.trace.steps[1:]
            or measured.baseline.offloaded
            or (before and before.offloaded)
        ):
            raise BadInput(_NOTHING_RUNS)
        outcome = ModelOutcome.of(model.name, before, measured)
        if not verifies and any(loss.kind in (LossKind.OPERATORS, LossKind.FAILURE) for loss in outcome.losses):
            outcome = ModelOutcome.of(model.name, before, self._measure(model, _plan_for(outcome.losses), engine))
        return dataclasses.replace(outcome, earlier_name=earlier_name)

    def _measure(self, model: Model, plan: Plan, engine: LiveEngine) -> Measurement:
        plan = dataclasses.replace(plan, verify=model.options.verify_options, records_inner_steps=bool(model.step))
        runner = Runner(model.options, plan, self.listener, engine)
        self._runners.append(runner)
        if self._is_stopped:
            raise KeyboardInterrupt
        recording = runner.record([open_source(model.source)])
        self.files_read |= recording.files
        trace = recording.trace
        if recording.timed_out or (recording.is_incomplete and not recording.stopped_in):
            raise _Unfinished(recording.stopped_in.error if recording.stopped_in else trace.notes[-1])
        stories = {example.story for example in examples.catalogue().values()}  # they speak of other commands
        trace.notes = [note for note in trace.notes if note not in stories]
        analysis = TraceAnalysis(for_sharing(trace)).of_module(model.options.module)
        return Measurement(analysis, model.step, model.function)
