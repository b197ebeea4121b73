"""Builds a trace from the probe's records, one at a time, so that it is whole up to wherever the probe stopped."""

from __future__ import annotations

import copy
import dataclasses
import pickle
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from passlens.passes.analysis import lints
from passlens.passes.analysis.patterns import fixes
from passlens.passes.engine.listener import Listener
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.equality import same_module
from passlens.passes.protocol import records
from passlens.passes.protocol.boundaries import FixQuestion
from passlens.passes.protocol.errors import OpenShapes
from passlens.passes.protocol.job import OLDEST_PICKLE, Job
from passlens.passes.protocol.kinds import Phase
from passlens.passes.protocol.numerics import NumbersQuestion
from passlens.passes.protocol.records import Activity, Equality
from passlens.passes.trace import BadInput, Numbers, SnapshotKey, Step, StepStatus, Trace
from passlens.passes.trace.files import write_atomically
from passlens.passes.workflows.fixes import Trying, try_remedies
from passlens.passes.workflows.recording import Recording, StepListener
from passlens.passes.workflows.verify import Asking, Verification


class Assembler:
    def __init__(self, empty: Trace, listener: Listener, step_listener: StepListener, job: Job) -> None:
        self.listener = listener
        self.step_listener = step_listener
        self.job = job
        self._empty = empty
        self.reset()

    def reset(self) -> None:
        self.trace = copy.deepcopy(self._empty)
        self.recording = Recording(self.trace)
        self.refusal: BadInput | None = None
        self.files_read: dict[str, str] = {}  # with their stamps
        self.files_written: set[str] = set()
        self.done = self.is_at_checkpoint = self.checkpoint_is_stale = False
        self.open: list[Step] = []
        self._numbered = self.recording.numbered
        self._has_pipeline = self._last_may_fail = self._only_fixes_remain = False
        self._correspondence = Correspondence(self.trace)
        self._asking: Asking | None = None
        self._answer: Numbers | None = None
        self._trying: Trying | None = None
        self._tried: records.ExperimentTried | None = None
        self._start(Activity(Phase.STARTING))

    def read(self, line: bytes) -> None:
        name, _, fields = line.partition(b" ")
        trace, recording = self.trace, self.recording
        match record := msgspec.json.decode(fields, type=records.RECORDS[name.decode()]):
            case records.TypeStored():
                trace.types[record.key] = record.value
            case records.AttrsStored():
                trace.attrs[record.key] = record.value
            case records.FunctionStored():
                trace.functions[record.key] = record.value
            case records.SnapshotStored():
                trace.snapshots[record.key] = record.value
            case Activity():
                self._start(record)
            case records.EngineStarted():
                trace.engine, recording.catalogue = record.name, record.catalogue
            case records.InputLoaded():
                recording.own_passes = record.own_passes
                self._begin_source(record.snapshot)
                self.offer_steps()
            case records.PipelineChosen():
                if not self._has_pipeline:
                    recording.first_pass_step, self._has_pipeline = len(trace.steps), True
                recording.pipeline, self._last_may_fail = record.passes, record.last_may_fail
                self._start(Activity(Phase.RECORDING))
            case records.StepBegan():
                self._begin_step(record)
            case records.StepEnded():
                self._end_step(record)
            case records.StepSkipped():
                self._skip_step(record)
            case records.FailureDiagnosed():
                recording.raised_at = record.origin
                self._diagnose(record.text)
            case records.PipelineOpened():
                recording.origins, recording.shipped_table = record.passes, record.shipped_table
            case records.CandidateBuilt():
                recording.built = record
            case records.StepExplained():
                self._numbered[record.number].explanation = record.entries
            case records.FixTried():
                self._take_trial(record)
            case records.RulesAsked():
                self._numbered[record.number].rules = record.answers
            case records.ReasonsDone():
                self._only_fixes_remain = True
                self.step_listener.so_far(self.finished)
            case records.EntryTried():
                recording.tried_entries[record.number] = record
            case records.CheckpointReached():
                self.is_at_checkpoint = True
            case records.CheckpointStale():
                self.checkpoint_is_stale = True
            case records.FileRead():
                self.files_read[record.path] = record.stamp
            case records.FileWritten():
                self.files_written.add(record.path)
            case records.CulpritFound():
                self._numbered[record.number].culprit = record.culprit
            case records.QuestionAwaited():
                write_atomically(Path(record.path), pickle.dumps(self._next_question(), OLDEST_PICKLE))
            case records.NumbersCompared():
                self._answer = record.numbers
            case records.PassRead():
                self._numbered[record.number].facts = record.facts
            case records.FixAwaited():
                write_atomically(Path(record.path), pickle.dumps(self._next_fix(), OLDEST_PICKLE))
            case records.ExperimentTried():
                self._tried = record
            case Equality():
                recording.equality = record
            case records.Note():
                self._note(record.text)
            case records.ProbeFault():
                self._report_fault(record)
            case records.ScriptExited():
                recording.script_status = record.status
            case records.Refusal():
                self.refusal = (
                    OpenShapes(record.text, record.open_shapes) if record.open_shapes else BadInput(record.text)
                )
            case records.Done():
                self.done = True

    def offer_steps(self) -> None:
        """Those that have ended well, without the findings, and perhaps without the reasons, that come later."""
        ended = self.trace.steps
        if self.open or (ended and ended[-1].status is StepStatus.FAILED):
            ended = ended[:-1]
        self.step_listener.steps_ended(
            len(ended), lambda: dataclasses.replace(self.trace.with_only(ended, []), steps=ended)
        )

    def fail_open_steps(self, message: str) -> None:
        elapsed = time.monotonic() - self.since
        while self.open:
            self._end_step(records.StepEnded(elapsed if len(self.open) == 1 else 0.0, error=message))

    def _start(self, activity: Activity) -> None:
        self.activity, self.since = activity, time.monotonic()  # --timeout counts from here
        self.listener.progress(activity)

    def _begin_source(self, snapshot: SnapshotKey, checked: bool = True) -> None:
        self.recording.earlier = self.trace.steps
        self.trace.steps = [Step("input", after=snapshot, status=StepStatus.INPUT, checked=checked)]

    def _siblings(self) -> list[Step]:
        return self.open[-1].children if self.open else self.trace.steps

    def _begin_step(self, began: records.StepBegan) -> None:
        if not self.trace.steps:  # a script's input is whatever its first pass is given
            self._begin_source(began.before, began.checked or began.comparison)
        if not self.open:
            self._start(Activity(Phase.RUNNING, began.name))
        step = Step(began.name, began.before, checked=began.checked, comparison=began.comparison, table=began.table)
        step.rewrites, step.targets = began.rewrites, began.targets
        self._numbered[began.number] = step
        self._siblings().append(step)
        self.open.append(step)

    def _skip_step(self, skipped: records.StepSkipped) -> None:
        siblings = self._siblings()
        snapshot = siblings[-1].shown if siblings else self.open[-1].before
        siblings.append(Step(skipped.name, snapshot, snapshot, StepStatus.SKIPPED, note=skipped.note))
        self._numbered[skipped.number] = siblings[-1]

    def _end_step(self, ended: records.StepEnded) -> None:
        step = self.open.pop()
        step.after, step.error, step.unrecorded = ended.after, ended.error, ended.unrecorded
        step.equal, step.mismatch = ended.equality.equal, ended.equality.mismatch
        step.seconds = round(max(ended.seconds, 0.0), 6)
        skipped = [child.note for child in step.children if child.status is StepStatus.SKIPPED]
        if step.error:
            step.status = StepStatus.FAILED
        elif not (same_module(self.trace, step.before, step.after) if step.equal is None else step.equal):
            step.status = StepStatus.CHANGED
        elif skipped:
            step.status = StepStatus.SKIPPED
        step.note = " ".join(skipped)
        if step.table and step.after and not step.rewrites:
            self.step_listener.matched(self.trace, step)
        if not self.open:
            self._start(Activity(Phase.RECORDING))

    def _next_question(self) -> NumbersQuestion | None:
        with suppress(StopIteration):
            if self._asking and self._answer:
                return self._asking.send(self._answer)
            verify_options = self.job.plan.verify
            assert verify_options
            recording = self.recording
            plan = Verification(
                Correspondence(self.trace), verify_options, lambda name: self._start(Activity(Phase.EXECUTING, name))
            )
            self._asking = (
                plan.of_two_sources(recording) if recording.earlier else plan.of_run(recording.first_pass_step)
            )
            return next(self._asking)
        return None

    def _next_fix(self) -> FixQuestion | None:
        assert self.job.plan.pass_fixes
        self._trying = self._trying or try_remedies(self.recording, self.job.plan.pass_fixes, self.job.fix_allowance)
        tried, self._tried = self._tried, None
        with suppress(StopIteration):
            return self._trying.send(tried)
        return None

    def _take_trial(self, trial: records.FixTried) -> None:
        step = self._numbered[trial.number]
        step.explanation[trial.position].misses[trial.rank].fixes[trial.choice] = trial.fix
        if trial.result:
            fixes.settle(self._correspondence, step, trial)
            if self._only_fixes_remain:
                self.step_listener.so_far(self.finished)

    def finished(self) -> Recording:
        """As it stands, with its findings, and without the modules that were needed only to judge fixes."""
        recording, steps = self.recording, self.trace.steps
        if self._last_may_fail and steps[-1].status is StepStatus.FAILED and steps[-1].targets:
            failed = steps.pop()
            self.trace.notes.append(
                f"{failed.name} raises after these steps, so only composites count as offloaded. See `coverage`."
            )
            recording.is_incomplete = recording.interrupted
        self.listener.progress(Activity(Phase.CHECKING))
        lints.lay_findings(self.trace)
        kept = [*recording.earlier, *steps]
        results = [each.result for each in recording.tried_entries.values()]
        return dataclasses.replace(recording, trace=self.trace.with_only(kept, results))

    def _diagnose(self, text: str) -> None:
        steps = self.trace.steps
        while steps and steps[-1].status is StepStatus.FAILED:
            steps[-1].error = text
            steps = steps[-1].children

    def _note(self, text: str) -> None:
        if text not in self.trace.notes:
            self.trace.notes.append(text)

    def _report_fault(self, fault: records.ProbeFault) -> None:
        self.recording.is_incomplete = True
        self.listener.announce(fault.traceback.rstrip())
        self._note(f"passlens failed while {fault.doing}. Please report it. {fault.traceback.splitlines()[-1]}")
