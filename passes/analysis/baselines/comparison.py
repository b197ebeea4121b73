"""Pairs a model's operators with those of its baseline, and says which were lost and which gained."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable
from functools import cached_property

import msgspec

from passlens.passes.analysis.baselines.baseline import Baseline, PlacedOperator, Stage
from passlens.passes.trace import Agreement

# The surest pairs are made first. The last two keys serve once the model or the pipeline has changed.
_KEYS: tuple[Callable[[PlacedOperator], object], ...] = (
    lambda own: own,
    lambda own: (own.node, own.op, own.is_offloaded),
    lambda own: (own.node, own.op),
    lambda own: (own.node, own.is_offloaded),
    lambda own: own.node,
    lambda own: (own.op, own.is_offloaded),
    lambda own: own.op,
)


def _partners(before: Baseline, after: Baseline) -> dict[int, PlacedOperator]:
    """By the position of an operator in `after`."""
    partners: dict[int, PlacedOperator] = {}
    left = before.operators
    for key in _KEYS:
        waiting: dict[object, deque[PlacedOperator]] = {}
        for old in left:
            waiting.setdefault(key(old), deque()).append(old)
        for position, new in enumerate(after.operators):
            if position not in partners and waiting.get(key(new)):
                partners[position] = waiting[key(new)].popleft()
        left = [old for own in waiting.values() for old in own]
    if before.graph == after.graph and len(after.offloaded) < len(before.offloaded):
        # The same model has less offloaded, so what is new on the host stands for what has gone.
        hosted = (at for at, new in enumerate(after.operators) if at not in partners and not new.is_offloaded)
        partners.update(zip([*hosted], (old for old in left if old.is_offloaded)))
    return partners


class Comparison:
    def __init__(self, before: Baseline, after: Baseline) -> None:
        self.before, self.after = before, after
        self.has_figures = not (before.failed or after.failed)
        partners = sorted(_partners(before, after).items())
        self.pairs = [(position, old, after.operators[position]) for position, old in partners]

    @cached_property
    def lost(self) -> dict[int, PlacedOperator]:
        """What each was before, by its position in `after`."""
        return {position: old for position, old, new in self.pairs if old.is_offloaded and not new.is_offloaded}

    @cached_property
    def gained(self) -> Counter[str]:
        return Counter(new.op for _, old, new in self.pairs if new.is_offloaded and not old.is_offloaded)

    @cached_property
    def new_on_host(self) -> Counter[str]:
        """Those that the baseline does not have at all."""
        paired = {position for position, _, _ in self.pairs}
        unpaired = (new for position, new in enumerate(self.after.operators) if position not in paired)
        return Counter(new.op for new in unpaired if not new.is_offloaded)

    @cached_property
    def moved(self) -> Counter[tuple[str, str]]:
        """Operators that stay offloaded, by the composite or the target that had them, and the one that has them."""
        kept = ((old, new) for _, old, new in self.pairs if old.is_offloaded and new.is_offloaded)
        holders = (
            (old.target, new.target) if old.composite == new.composite else (old.holder, new.holder)
            for old, new in kept
        )
        return Counter(pair for pair in holders if pair[0] != pair[1])

    @property
    def has_other_model(self) -> bool:
        return self.before.graph != self.after.graph

    @property
    def counts_the_same(self) -> bool:
        return not self.has_other_model and self.before.counted == self.after.counted

    @property
    def lost_functions(self) -> list[str]:
        """That the pipeline now drops, with their offloaded operators. A new name for one is no loss."""
        before, after = self.before, self.after
        has_fewer = len(after.functions) < len(before.functions) and len(after.offloaded) < len(before.offloaded)
        return sorted({*before.functions} - {*after.functions}) if self.counts_the_same and has_fewer else []

    @property
    def changes_target(self) -> int:
        return sum(old.is_offloaded and new.is_offloaded and old.target != new.target for _, old, new in self.pairs)

    @property
    def stops_earlier(self) -> bool:
        before, after = self.before.stage, self.after.stage
        return bool(before and after and [*Stage].index(after) < [*Stage].index(before))

    @property
    def offloads_the_same(self) -> bool:
        """Of the model's operators. A pipeline may add others, or fold some away."""
        old, new = (Counter(own.op for own in side.operators) for side in (self.before, self.after))
        is_comparable = self.has_figures and self.before.stage == self.after.stage
        return is_comparable and (old == new or self.counts_the_same) and not (self.lost or self.gained)

    @property
    def has_more_regions(self) -> bool:
        return self.offloads_the_same and self.after.regions > self.before.regions

    @property
    def has_more_crossing(self) -> bool:
        """Another model, or other sizes, may give larger tensors, and a formula cannot be held against a number."""
        is_alike = self.counts_the_same and bool(self.before.crossing_formula) == bool(self.after.crossing_formula)
        return self.offloads_the_same and is_alike and self.after.crossing_bytes > self.before.crossing_bytes

    @property
    def new_findings(self) -> list[str]:
        return [key for key, count in self.after.findings.items() if count > self.before.findings.get(key, 0)]

    @property
    def worse_numbers(self) -> list[str]:
        """The passes that now differ, and those that are now unchecked in a model that was verified before."""
        earlier = self.before.numbers
        return [
            name
            for name, verdict in (self.after.numbers or {}).items()
            if verdict not in (Agreement.SAME, (earlier or {}).get(name))
            and (verdict is Agreement.DIFFERS or earlier is not None)
        ]

    @property
    def is_better(self) -> bool:
        """If it has no loss."""
        before, after = self.before, self.after
        if not self.has_figures:
            return not after.failed
        is_leaner = after.regions < before.regions or after.crossing_bytes < before.crossing_bytes
        is_sounder = sum(after.findings.values()) < sum(before.findings.values()) or any(
            verdict is Agreement.SAME is not (before.numbers or {}).get(name, verdict)
            for name, verdict in (after.numbers or {}).items()
        )
        return bool(self.gained) or is_sounder or (is_leaner and self.counts_the_same)

    @property
    def is_same(self) -> bool:
        return msgspec.structs.replace(self.before, engine=self.after.engine) == self.after
