"""Runs `reduce`: finds the fault, and has each candidate tried in a child of one live engine."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from passlens.passes.engine.listener import Listener
from passlens.passes.engine.live import LiveEngine
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import Source
from passlens.passes.inputs.tasks import named_files
from passlens.passes.protocol.candidate import Candidate
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput
from passlens.passes.workflows.recording import Recording
from passlens.passes.workflows.reduce.faults import Fault, FaultKind, faults_in
from passlens.passes.workflows.reduce.search import FaultyCase, Search
from passlens.passes.workflows.runner import Runner

# A candidate may hang where the original does not. It gets a multiple of the original's time, or these seconds.
PATIENCE, LEAST_FOR_A_PASS, LEAST_FOR_THE_REST = 10, 3, 30
SMALL_ENOUGH = 4  # operators


class _Stopped(Exception):
    pass


@dataclass
class Reduced:
    original: FaultyCase
    case: FaultyCase
    tried: int
    is_stopped: bool


class Reduction:
    def __init__(
        self,
        source: Source,
        options: Options,
        listener: Listener,
        engine: LiveEngine,
        progress: Callable[[FaultyCase, int], object],
    ) -> None:
        if source.format is SourceFormat.TRACE:
            raise BadInput(
                f"{source.shown} is a saved trace. It holds no weights and no passes, so it cannot be reduced."
            )
        self.source = source
        self.options = options
        self.listener = listener
        self.engine = engine
        self.progress = progress
        self.tried = 0
        self.deadline: float | None = None
        self.files_read = named_files([source], options)
        self._original_seconds = 0.0

    def _plan_for(self, kind: FaultKind, is_original: bool) -> Plan:
        verify = replace(
            self.options.verify_options or VerifyOptions(), wants_draws=True, is_for_a_part=not is_original
        )
        return Plan(
            explains=kind is FaultKind.MISS,
            asks_targets=False,
            tries_fixes=False,
            only_excerpt=True,
            records_inner_steps=kind is not FaultKind.FAILURE,
            verify=verify if kind is FaultKind.NUMBERS else None,
            verifies_import=False,
        )

    def original(self, kinds: list[FaultKind], entry: str | None, step: str | None) -> FaultyCase:
        """The uncut source with its first fault. The kinds are tried in order."""
        for kind in kinds:
            runner = Runner(self.options, self._plan_for(kind, is_original=True), self.listener, self.engine)
            started = time.monotonic()
            recording = runner.try_candidate(self.source, Candidate(), 0)
            self._original_seconds = time.monotonic() - started
            self.files_read.update(runner.files_read)
            if recording.interrupted:
                raise KeyboardInterrupt
            wanted = step and recording.trace.find(step)[1]
            for fault in faults_in(recording, kind):
                if (not wanted or fault.step is wanted) and entry in (None, fault.subject):
                    return FaultyCase(0, Candidate(), recording, fault)
        looked_for = {
            FaultKind.FAILURE: "no pass fails",
            FaultKind.NUMBERS: "no pass is seen to change the results",
            FaultKind.FINDING: "there is no finding",
            FaultKind.MISS: f"{entry or 'no pattern'} has {'no' if entry else 'a'} near miss",
        }
        raise BadInput(f"{self.source.shown} shows no fault to keep: {', '.join(map(looked_for.__getitem__, kinds))}.")

    def _run(self, runner: Runner, prepared: int, candidate: Candidate) -> Recording | None:
        left = None if self.deadline is None else self.deadline - time.monotonic()
        if left is not None and left <= 0:
            raise _Stopped
        timer = threading.Timer(min(left or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), runner.stop)
        timer.daemon = True  # Ctrl-C may come while it starts
        try:
            timer.start()
            recording = runner.try_candidate(self.source, candidate, prepared)
        except BadInput:  # TVM does not take the module
            return None
        finally:
            timer.cancel()
            self.files_read.update(runner.files_read)
        if recording.interrupted:
            raise _Stopped
        return recording

    def reduced(self, original: FaultyCase, seconds: float) -> Reduced:
        fault = original.fault
        options, plan = replace(self.options, fix_seconds=0), self._plan_for(fault.kind, is_original=False)
        if not original.recording.timed_out:  # or else the user's limit is what defines the fault
            slowest = max(step.seconds for step in original.recording.trace.steps)
            plan = replace(plan, pass_timeout=max(LEAST_FOR_A_PASS, PATIENCE * slowest))
            timeout = options.timeout or max(LEAST_FOR_THE_REST, PATIENCE * self._original_seconds)
            options = replace(options, timeout=timeout)
        searches: list[Search] = []

        def best() -> Search:
            return min(reversed(searches), key=lambda search: (search.case.fault.has_other_matches, search.case.size))

        def attempt(prepared: int, candidate: Candidate) -> FaultyCase | None:
            self.tried += 1
            self.progress(best().case, self.tried)
            recording = self._run(Runner(options, plan, Listener(), self.engine), prepared, candidate)
            found = _same_fault(recording, fault) if recording and recording.built else None
            return FaultyCase(prepared, candidate, recording, found) if recording and found else None

        def build_only_if_needed(whole: Plan) -> None:
            """Most wrong numbers also show call by call, which is several times quicker."""
            nonlocal plan
            if whole.verify and fault.operators:
                plan = replace(whole, verify=replace(whole.verify, builds=False))
                if not attempt(fault.number - 1, Candidate([fault.number - 1])):
                    plan = whole

        def shrink() -> None:
            build_only_if_needed(plan)
            # The faulty pass's own input needs no other pass, but it may be fused or bound so that it cannot be cut.
            if (
                fault.number > 1
                and _has_sound_input(original)
                and (start := attempt(fault.number - 1, Candidate([fault.number - 1])))
            ):
                searches.append(Search(start, attempt))
                searches[-1].shrink()
            if best() is searches[0] or best().case.operators > SMALL_ENOUGH:
                searches[0].shrink()

        searches.append(Search(original, attempt))
        self.deadline = time.monotonic() + seconds
        is_stopped = not _is_completed(shrink)
        if is_stopped:
            self.listener.announce("Stopping. The best case so far is being written and checked.")
        deadline, self.deadline, chosen = self.deadline, None, best()
        searches[:] = [chosen]
        if not _is_completed(chosen.write_out):  # nothing can be written without it
            is_stopped = True
            chosen.write_out()
        self.deadline = deadline
        is_stopped = is_stopped or not _is_completed(chosen.simplify_text)
        return Reduced(original, chosen.case, self.tried, is_stopped)


def _has_sound_input(case: FaultyCase) -> bool:
    """If an earlier pass has damaged what a failing pass is given, that module can be neither cut nor printed."""
    fault, earlier = case.fault, case.recording.trace.steps[1 : case.fault.number]
    is_stale = bool(fault.step.diagnosis and fault.step.diagnosis.stale)
    return fault.kind is not FaultKind.FAILURE or not (is_stale or any(step.all_findings() for step in earlier))


def _same_fault(recording: Recording, fault: Fault) -> Fault | None:
    return next(filter(fault.is_kept_by, faults_in(recording, fault.kind)), None)


def _is_completed(work: Callable[[], None]) -> bool:
    with suppress(_Stopped, KeyboardInterrupt):
        work()
        return True
    return False
