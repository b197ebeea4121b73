"""Builds a trace from the probe's records, one at a time, so that it is valid wherever the probe stops."""

from __future__ import annotations

import dataclasses
import time

from passlens.passes.analysis import lints
from passlens.passes.analysis.patterns import fixes
from passlens.passes.engine.listener import Listener
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.equality import same_module
from passlens.passes.protocol import records
from passlens.passes.protocol.kinds import Phase
from passlens.passes.protocol.records import Activity, Equality
from passlens.passes.trace import SnapshotKey, Step, StepStatus, Trace
from passlens.passes.workflows.recording import Recording, StepListener


class Assembler:
    def __init__(self, trace: Trace, listener: Listener, step_listener: StepListener) -> None:
        self.listener, self.step_listener = listener, step_listener
        self.trace, self.recording = trace, Recording(trace)
        self.open: list[Step] = []
        self.standby: records.StandingBy | None = None
        self._numbered = self.recording.numbered
        self._has_pipeline = self._are_added = self._last_may_fail = self._only_fixes_remain = False
        self._has_new_reasons = self._has_all_steps = False
        self._correspondence = Correspondence(trace)
        self.start(Activity(Phase.STARTING))

    def read(self, record: records.Record) -> None:
        trace, recording = self.trace, self.recording
        match record:
            case records.TypeStored():
                trace.types[record.key] = record.value
            case records.AttrsStored():
                trace.attrs[record.key] = record.value
            case records.FunctionStored():
                trace.functions[record.key] = record.value
            case records.SnapshotStored():
                trace.snapshots[record.key] = record.value
            case Activity():
                self.start(record)
            case records.EngineStarted():
                trace.engine, recording.catalogue = record.name, record.catalogue
            case records.InputLoaded():
                recording.own_passes = record.own_passes
                self._begin_source(record.snapshot)
                self.offer_steps()
            case records.PipelineChosen():
                if not self._has_pipeline:
                    recording.first_pass_step, self._has_pipeline = len(trace.steps), True
                recording.pipeline, recording.partition = record.passes, record.partition or recording.partition
                self._are_added, self._last_may_fail = record.are_added, record.last_may_fail
                self.start(Activity(Phase.RECORDING))
            case records.StepBegan():
                self._begin_step(record)
            case records.StepEnded():
                self._end_step(record)
            case records.StepSkipped():
                self._skip_step(record)
            case records.ErrorDescribed():
                recording.raised_at = record.origin
                self._describe_error(record.text)
            case records.PipelineOpened():
                recording.origins, recording.shipped_table = record.passes, record.shipped_table
            case records.CandidateBuilt():
                recording.built = record
            case records.StepExplained():
                self._numbered[record.number].explanation = record.entries
                self._has_new_reasons = not self._has_all_steps
                self._offer_new_reasons()
            case records.TableRead():
                recording.tables[record.number] = record.table
            case records.VocabularyListed():
                recording.vocabulary = record.vocabulary
            case records.FixTried():
                self._take_trial(record)
            case records.RulesAsked():
                self._numbered[record.number].rules = record.answers
            case records.BuildFailed():
                self.fail_outside_passes(record.name, record.error)
            case records.ImportFailed():
                self._begin_source(record.snapshot, checked=False)
                self.fail_outside_passes(record.name, record.error)
                trace.steps[-1].failed_import = record.facts
            case records.StandingBy():
                self.standby = record if record.pid else None
            case records.PassRead():
                self._numbered[record.number].facts = record.facts
            case Equality():
                recording.equality = record
            case records.Note():
                self._note(record.text)
            case records.ProbeFault():
                self._report_fault(record)
            case records.ScriptExited():
                recording.script_status = record.status

    def _offer_new_reasons(self) -> None:
        if self._has_new_reasons and not self.open:
            self._has_new_reasons = False
            self.step_listener.explained(self.finished, False)

    def offer_all_steps(self) -> None:
        self._has_all_steps = True
        self.step_listener.explained(self.finished, True)

    def offer_all_but_fixes(self) -> None:
        """From now on the listener is offered the recording again after each fix that works."""
        self._only_fixes_remain = True
        self.step_listener.so_far(self.finished)

    def offer_steps(self) -> None:
        """Offers the steps that have ended without an error. They lack findings, and may lack explanations."""
        ended = self.trace.steps
        if self.open or (ended and ended[-1].status is StepStatus.FAILED):
            ended = ended[:-1]
        self.step_listener.steps_ended(
            len(ended), lambda: dataclasses.replace(self.trace.with_only(ended), steps=ended)
        )

    def fail_open_steps(self, message: str) -> None:
        elapsed = time.monotonic() - self.since
        while self.open:
            self._end_step(records.StepEnded(elapsed if len(self.open) == 1 else 0.0, error=message))

    def fail_outside_passes(self, name: str, message: str) -> Step | None:
        """Adds a step for a build or an importer, unless one of its passes already has the error."""
        steps = self.trace.steps
        if not steps or steps[-1].status is StepStatus.FAILED:
            return None
        steps.append(Step(name, steps[-1].shown, status=StepStatus.FAILED, error=message))
        return steps[-1]

    def start(self, activity: Activity) -> None:
        self.activity, self.since = activity, time.monotonic()  # --timeout counts from here
        self.listener.progress(activity)

    def _begin_source(self, snapshot: SnapshotKey, checked: bool = True) -> None:
        self._are_added = False
        self.recording.earlier = self.trace.steps
        self.trace.steps = [Step("input", after=snapshot, status=StepStatus.INPUT, checked=checked)]

    def _siblings(self) -> list[Step]:
        return self.open[-1].children if self.open else self.trace.steps

    def _begin_step(self, began: records.StepBegan) -> None:
        if not self.trace.steps:  # a script's input is whatever its first pass is given
            self._begin_source(began.before, began.checked or began.comparison)
        if not self.open:
            self.start(Activity(Phase.RUNNING, began.name))
        step = Step(began.name, began.before, checked=began.checked, comparison=began.comparison, table=began.table)
        step.rewrites, step.targets, step.is_added = began.rewrites, began.targets, self._are_added and not self.open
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
        step.shared = ended.equality.shared
        step.seconds = round(max(ended.seconds, 0.0), 6)
        skipped = [child.note for child in step.children if child.status is StepStatus.SKIPPED]
        if step.error:
            step.status = StepStatus.FAILED
        elif not (same_module(self.trace, step.before, step.after) if step.equal is None else step.equal):
            step.status = StepStatus.CHANGED
        elif skipped:
            step.status = StepStatus.SKIPPED
        step.note = " ".join(skipped)
        self._has_new_reasons |= bool(step.targets)
        if step.table and step.after and not step.rewrites:
            self.step_listener.matched(self.trace, step)
        if not self.open:
            self.start(Activity(Phase.RECORDING))
            self._offer_new_reasons()

    def _take_trial(self, trial: records.FixTried) -> None:
        step = self._numbered[trial.number]
        step.explanation[trial.position].misses[trial.rank].fixes[trial.choice] = trial.fix
        if trial.result:
            fixes.settle(self._correspondence, step, trial)
            if self._only_fixes_remain:
                self.step_listener.so_far(self.finished)

    def finished(self) -> Recording:
        """The recording so far, with its findings, and without the snapshots that served only to judge fixes."""
        recording, steps = self.recording, self.trace.steps
        if self._last_may_fail and steps[-1].status is StepStatus.FAILED and steps[-1].targets:
            failed = steps.pop()
            self.trace.notes.append(
                f"{failed.name} raises after these steps, so only composites count as offloaded. See `coverage`."
            )
            recording.is_incomplete = recording.interrupted
        self.listener.progress(Activity(Phase.CHECKING))
        lints.lay_findings(self.trace)
        return dataclasses.replace(recording, trace=self.trace.with_only([*recording.earlier, *steps]))

    def _describe_error(self, text: str) -> None:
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
