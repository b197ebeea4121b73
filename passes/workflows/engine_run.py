"""One job in one engine: the requests that follow a recording, the time limits, and what an early end means."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable
from contextlib import suppress

from passlens.passes.analysis.failures.attaching import attach
from passlens.passes.engine.listener import Listener
from passlens.passes.engine.session import EngineEnded, Session
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.protocol.job import Job
from passlens.passes.protocol.kinds import Phase
from passlens.passes.protocol.records import Activity, StandingBy
from passlens.passes.protocol.requests import Explain, ExplainFailure, StartExecuting, TryPatternFixes
from passlens.passes.trace import BadInput, Trace
from passlens.passes.workflows.assembly import Assembler
from passlens.passes.workflows.fixes import try_pass_fixes
from passlens.passes.workflows.recording import StepListener
from passlens.passes.workflows.verify import Verification

KILL = getattr(signal, "SIGKILL", signal.SIGTERM)
LEAST_FOR_LOADING = 20  # seconds; a timeout that suits a pass may be too short for an import


class EngineRun:
    def __init__(
        self,
        job: Job,
        python: str,
        trace: Trace,
        listener: Listener,
        step_listener: StepListener,
        interrupts: list[float],
        is_script: bool,
    ) -> None:
        self.job, self.python, self._is_script = job, python, is_script
        self.assembler = Assembler(trace, listener, step_listener)
        self.recording = self.assembler.recording
        self.session = Session(self.assembler.read, self._while_waiting, interrupts, is_script)
        self.ask = self.session.ask

    def carry_out(self, requests: Callable[[EngineRun], None]) -> None:
        """`requests` connects the session and asks. If the engine ends early, the recording holds what came before."""
        ended = None
        with self.session:
            try:
                requests(self)
            except EngineEnded as error:
                ended = error
        self.recording.interrupted, self.recording.ended_by = bool(self.session.interrupts), self.session.ended_by
        if ended:
            self._note_early_end(ended)
        if standby := self.assembler.standby:
            self._hand_over(standby)

    def _hand_over(self, standby: StandingBy) -> None:
        """The fork that waited beside a script's pass explains its crash."""
        with self.session, suppress(EngineEnded):
            self.session.connect(self.session.last_probe.succeeded_by(standby.pid or 0))
            if self.has_crashed:
                self.explain_failure()

    @property
    def has_crashed(self) -> bool:
        """In a pass, and by itself. A process that was killed has most likely run out of memory."""
        recording = self.recording
        return bool(recording.stopped_in) and recording.death not in (None, -signal.SIGTERM, -KILL)

    def explain_failure(self) -> None:
        if self.job.fix_seconds and any(step.error for step in self.recording.trace.steps):
            attach(self.recording.trace, self.ask(ExplainFailure()))

    def follow_up(self) -> None:
        """Asks for what the plan wants besides the steps. Fixes come last, so that the page can show the rest first."""
        plan, recording, assembler = self.job.plan, self.recording, self.assembler
        # A script that goes on to other passes, and ends well, has dealt with its error.
        if recording.script_status or (recording.trace.steps and recording.trace.steps[-1].error):
            self.explain_failure()
        assembler.offer_all_steps()
        has_pattern_fixes = self.ask(Explain())
        if plan.verify:
            self.ask(StartExecuting(plan.verify))
            verification = Verification(
                Correspondence(recording.trace),
                plan.verify,
                self.ask,
                lambda name: assembler.start(Activity(Phase.EXECUTING, name)),
            )
            if plan.verifies_import and not self.job.is_script:
                verification.check_import(self.job.sources_task)
            verification.check(recording)
        can_fix_passes = self.job.fix_allowance and any(step.facts for step in recording.numbered.values())
        pass_fixes = plan.pass_fixes if can_fix_passes else None
        if has_pattern_fixes or pass_fixes:
            assembler.offer_all_but_fixes()
        if has_pattern_fixes:
            self.ask(TryPatternFixes())
        if pass_fixes:
            assembler.start(Activity(Phase.FIXING))
            try_pass_fixes(recording, pass_fixes, self.job.fix_allowance, self.ask)

    def _while_waiting(self) -> EngineEnded | None:
        allowed = self._seconds_allowed()
        if allowed and time.monotonic() - self.assembler.since > allowed:
            limit = self.job.timeout or allowed
            return EngineEnded(f"did not finish within {allowed:g} s (--timeout {limit:g})", timed_out=True)
        self.assembler.offer_steps()
        return None

    def _seconds_allowed(self) -> float | None:
        """The other phases run in the probe's children, which have their own limits."""
        timeout, phase = self.job.timeout, self.assembler.activity.phase
        if phase is Phase.RUNNING:
            return self.job.plan.pass_timeout or timeout
        if timeout and phase in (Phase.LOADING, Phase.EXPLAINING) and not self._is_script:
            return max(timeout, LEAST_FOR_LOADING)
        return None

    def _note_early_end(self, ended: EngineEnded) -> None:
        assembler, recording = self.assembler, self.recording
        trace, activity = recording.trace, assembler.activity
        if recording.interrupted and (activity.phase is Phase.LOADING or not trace.steps):
            raise KeyboardInterrupt
        if not trace.engine and recording.is_incomplete:
            raise BadInput(trace.notes[-1])
        if not trace.engine:
            raise BadInput(f"starting TVM in {self.python} {ended.how}. Try `passlens doctor`.")
        if activity.phase is Phase.LOADING:
            raise BadInput(f"{activity.subject}: loading it {ended.how}.")
        if assembler.open:
            recording.stopped_in = assembler.open[-1]
            assembler.fail_open_steps(f"{assembler.open[-1].name} {ended.how}.")
        elif (standby := assembler.standby) and ended.status is not None and trace.steps:
            recording.stopped_in = assembler.fail_outside_passes(standby.name, f"{standby.name} {ended.how}.")
        else:
            doing = "The script" if self._is_script and recording.script_status is None else activity
            trace.notes.append(f"{doing} {ended.how}. The trace holds everything up to then.")
        recording.death, recording.timed_out, recording.is_incomplete = ended.status, ended.timed_out, True
