"""How much of a pattern matches at a site, and why the rest does not. partial_matcher.py finds these."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Callable, NamedTuple

from ...protocol.kinds import PartKind
from .pattern import Part
from .reasons import Reason
from .sites import Site

_STRUCTURAL = frozenset({PartKind.TUPLE, PartKind.FIELD, PartKind.IF, PartKind.LET})


class Mismatch(NamedTuple):
    """The search drops nearly every mismatch that it meets, so a mismatch is put into words only on demand."""

    part: Part | None
    site: Site
    reason: Callable[[], Reason]


@dataclass
class PartialMatch:
    matched: dict[Part, Site] = field(default_factory=dict)
    missed: float = 0.0  # the weight of the parts that do not match
    mismatches: list[Mismatch] = field(default_factory=list)
    losing_branches: list[Callable[[], list[Reason]]] = field(default_factory=list)  # of the alternatives

    def add(self, reason: Reason, missed: float = 0.0) -> PartialMatch:
        self.mismatches.append(Mismatch(reason.part, reason.site, lambda: reason))
        self.missed += missed
        vars(self).pop("reasons", None)
        return self

    def __iadd__(self, other: PartialMatch) -> PartialMatch:
        self.matched.update(other.matched)
        self.missed += other.missed
        if other.mismatches:
            known = [mismatch[:2] for mismatch in self.mismatches]
            self.mismatches += [mismatch for mismatch in other.mismatches if mismatch[:2] not in known]
            self.losing_branches += other.losing_branches
        return self

    @functools.cached_property
    def reasons(self) -> list[Reason]:
        return [mismatch.reason() for mismatch in self.mismatches]

    @property
    def other_branches(self) -> list[Reason]:
        known = {reason.message for reason in self.reasons}
        return [reason for branch in self.losing_branches for reason in branch() if reason.message not in known]

    @property
    def weight(self) -> float:
        return sum([part.weight for part in self.matched])

    @property
    def holds(self) -> float:
        """The fraction of the pattern that matches, by weight."""
        weight = self.weight
        return weight / ((weight + self.missed) or 1)

    @property
    def rank(self) -> tuple[float, float, int]:
        """The nearest to a match sorts first."""
        return -round(self.holds, 6), -self.weight, len(self.mismatches)

    @property
    def anchors(self) -> set[Site]:
        """The nodes that the site has in common with the pattern."""
        calls = {site for part, site in self.matched.items() if part.kind is PartKind.CALL}
        return calls or {site for part, site in self.matched.items() if part.kind in _STRUCTURAL}
