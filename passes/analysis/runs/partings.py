"""Where two runs of one pipeline begin to differ, and where they are equal again."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from passlens.passes.analysis.runs.alignment import Row, RunStep, aligned
from passlens.passes.graph.equality import same_module
from passlens.passes.trace import Kind, SnapshotKey, Step, StepPath, StepStatus, Trace

MAX_DRAWN = 10


class PartingCause(Kind):
    INPUT = "input"  # the modules differed before the step
    PASS = "pass"  # equal modules gave different results
    REPLACED = "replaced"  # the runs have different passes here
    ADDED = "added"  # only the second run has the pass
    REMOVED = "removed"
    SKIPPED = "skipped"  # in one run
    FAILED = "failed"


@dataclass
class Parting:
    cause: PartingCause
    at: Row
    modules: tuple[SnapshotKey, SnapshotKey]  # the first that differ
    meets_at: Row | None = None

    @property
    def name(self) -> str:
        return name_of(self.at)


def name_of(row: Row) -> str:
    return next(own.step.name for own in reversed(row) if own)


class RunComparison:
    def __init__(self, trace: Trace) -> None:
        self._is_same = functools.cache(lambda left, right: left == right or same_module(trace, left, right))
        first, second = trace.runs
        self.rows = aligned(first, second, self._is_same)
        self.partings: list[Parting] = []
        modules = first[0].after, second[0].after
        for row in self.rows:
            modules = self._follow(row, modules)
            if any(own and not own.step.after for own in row) and not all(run[-1].after for run in trace.runs):
                return
        # A function that runs passes may also edit the module after the last of them.
        last = RunStep(StepPath(str(len(first) - 1)), first[-1]), RunStep(StepPath(str(len(second) - 1)), second[-1])
        if not (first[-1].comparison or second[-1].comparison):
            self._note(PartingCause.PASS, last, (first[-1].shown, second[-1].shown))

    @property
    def lasting(self) -> Parting | None:
        """The parting from which the runs differ to their ends."""
        return next((parting for parting in self.partings[-1:] if not parting.meets_at), None)

    def _follow(self, row: Row, modules: tuple[SnapshotKey, SnapshotKey]) -> tuple[SnapshotKey, SnapshotKey]:
        """Returns each run's module after the row."""
        left, right = (own and own.step for own in row)
        if not (left and right) and not any(own.has_effect for own in row if own):
            return modules
        if left and right and not self.lasting:
            self._note(PartingCause.INPUT, row, (left.before or left.after, right.before or right.after))
        modules = left.shown if left else modules[0], right.shown if right else modules[1]
        self._note(_cause(row), row, modules)
        return modules

    def _note(self, cause: PartingCause, row: Row, modules: tuple[SnapshotKey, SnapshotKey]) -> None:
        are_equal = cause is not PartingCause.FAILED and self._is_same(*modules)
        if are_equal and self.lasting:
            self.lasting.meets_at = row
        elif not are_equal and not self.lasting:
            self.partings.append(Parting(cause, row, modules))

    def as_steps(self) -> list[Step]:
        """A comparison for each of the first partings, which the page and the pictures show like any other."""
        steps = []
        for parting in self.partings[:MAX_DRAWN]:
            status = StepStatus.UNCHANGED if self._is_same(*parting.modules) else StepStatus.CHANGED
            steps.append(Step(f"parting at {parting.name}", *parting.modules, status, comparison=True))
        return steps


def compared_runs(trace: Trace) -> RunComparison | None:
    """None unless the trace is of two sources, and both have run passes."""
    return RunComparison(trace) if trace.runs and all(len(run) > 1 for run in trace.runs) else None


def _cause(row: Row) -> PartingCause:
    left, right = row
    if sum(not own.step.after for own in row if own) == 1:
        return PartingCause.FAILED
    if not (left and right):
        return PartingCause.REMOVED if left else PartingCause.ADDED
    if left.name != right.name:
        return PartingCause.REPLACED
    is_skipped = StepStatus.SKIPPED in (left.step.status, right.step.status)
    return PartingCause.SKIPPED if is_skipped else PartingCause.PASS
