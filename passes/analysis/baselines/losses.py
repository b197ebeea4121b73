"""The ways in which a model is worse than its baseline, each with what explains it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from passlens.passes.analysis.baselines.baseline import Baseline
from passlens.passes.analysis.baselines.comparison import Comparison
from passlens.passes.analysis.baselines.measurement import Measurement
from passlens.passes.analysis.offload.coverage import HostRow
from passlens.passes.analysis.offload.decisions import Decision
from passlens.passes.trace import Agreement, Cause, Kind, numbers_of


class LossKind(Kind):
    NOT_RUN = "not_run"
    FAILURE = "failure"
    FUNCTION = "function"
    OPERATORS = "operators"
    UNPARTITIONED = "unpartitioned"
    REGIONS = "regions"
    CROSSING = "crossing"
    FINDING = "finding"
    NUMBERS = "numbers"
    UNCHECKED = "unchecked"


@dataclass
class Loss:
    kind: LossKind
    subject: str = ""  # the operators' entry or target, the pass, the function, the finding, or why it did not run
    rows: list[HostRow] = field(default_factory=list)  # of the operators; the one that says most is first
    has_entry: bool = True  # False if the table no longer has the entry
    were: tuple[str, ...] = ()  # the operators in the baseline, if the pipeline now makes others of them
    origin: tuple[str, ...] = ()  # of a failure: the error's class, the line that raises, and the entry being applied

    @property
    def decision(self) -> Decision | None:
        return self.rows[0].decision if self.rows and self.has_entry else None

    @property
    def is_fault(self) -> bool:
        """Nobody intends it, so `--update` does not accept it in silence."""
        return self.kind in (LossKind.NOT_RUN, LossKind.FAILURE, LossKind.NUMBERS)

    @property
    def ops(self) -> Counter[str]:
        return ops_of(self.rows)

    @property
    def likeness(self) -> tuple[object, ...]:
        """Equal for the losses, in different models, that one edit has most likely caused."""
        decision = self.decision
        check = decision and decision.check
        is_for_any_entry = self.were or (decision and decision.cause is Cause.LATER_PASS)
        subject = (check.file, check.line) if check and check.line else "" if is_for_any_entry else self.subject
        return self.kind, subject, self.origin, decision and decision.cause


def ops_of(rows: list[HostRow]) -> Counter[str]:
    return Counter(group.op for row in rows for group in row.groups for _ in group.names)


def losses_of(measured: Measurement, comparison: Comparison | None) -> list[Loss]:
    """With no baseline, only a failure and wrong numbers count. A failure is not followed by what it has cost."""
    after = measured.baseline
    if failure := measured.failure:
        is_known = comparison and comparison.before.failed == after.failed
        entry = failure.raising_entry[0] if failure.raising_entry else ""
        origin = failure.diagnosis.error_type, failure.diagnosis.raised_from, entry
        return [] if is_known else [Loss(LossKind.FAILURE, after.failed, origin=origin)]
    losses: list[Loss] = []
    if comparison and comparison.has_figures:
        losses += _lost_operators(measured, comparison)
        losses += (Loss(LossKind.FUNCTION, name) for name in comparison.lost_functions)
        losses += [Loss(LossKind.UNPARTITIONED)] * comparison.stops_earlier
        if comparison.has_more_regions or comparison.has_more_crossing:
            losses.append(Loss(LossKind.REGIONS if comparison.has_more_regions else LossKind.CROSSING))
        losses += (Loss(LossKind.FINDING, key) for key in comparison.new_findings)
    return losses + _worse_numbers(measured, comparison or Comparison(Baseline(after.engine, after.graph), after))


def _worse_numbers(measured: Measurement, comparison: Comparison) -> list[Loss]:
    """What keeps one pass from being checked mostly keeps the later ones too, so only the first is listed."""
    worse = sorted(comparison.worse_numbers, key=lambda name: numbers_of(measured.numbers[name].path))
    differing = [name for name in worse if measured.numbers[name].numbers.verdict is Agreement.DIFFERS]
    unchecked = [Loss(LossKind.UNCHECKED, name) for name in worse if name not in differing]
    return [Loss(LossKind.NUMBERS, name) for name in differing] + unchecked[:1]


def _lost_operators(measured: Measurement, comparison: Comparison) -> Iterator[Loss]:
    positions: dict[tuple[str, str], list[int]] = {}
    for position, old in comparison.lost.items():
        positions.setdefault((old.composite, old.holder), []).append(position)
    entries = {entry.name for step in measured.coverage.placements.deciding.values() for entry in step.table}
    for (composite, holder), own in sorted(positions.items()):
        calls = (measured.operators[position][1] for position in own)
        rows = measured.coverage.rows_of(sorted(calls, key=lambda call: (call[0].function, call[1])))
        rows.sort(key=lambda row: not (row.decision.site and row.decision.site.listed.name == composite))
        were = (comparison.lost[at].op for at in own if comparison.lost[at].op != measured.operators[at][0].op)
        has_entry = not (composite and entries) or composite in entries
        yield Loss(LossKind.OPERATORS, holder, rows, has_entry, (*dict.fromkeys(were),))
