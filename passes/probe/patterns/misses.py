"""The sites at which an entry does not match. Sites that fail for the same reasons are merged into one miss."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...protocol.ir import NodeId
from ...protocol.kinds import Cause, NodeKind, PartKind
from ...protocol.patterns import NO_PART, Fix, Miss, Variant
from .partial_match import PartialMatch
from .pattern import Part
from .reasons import Reason
from .sites import Site

# Breaks ties between equally near misses: a root cause ranks before its consequences.
_CAUSE_ORDER = (Cause.UNEXPLAINED, Cause.ERROR, Cause.CHECK, Cause.ESCAPE, Cause.SKIPPED, Cause.CLAIMED, Cause.OVERLAP)
MAX_SITES = 2000
HALF, NEARLY_ALL = 0.5, 0.75
MANY_OPERATORS = 3  # that match; beside these, one other operator is a detail
_OTHER_NODES = (Cause.OP, Cause.KIND)
_WHOLE_PATTERN = Part(PartKind.CALL, [Part(PartKind.WILDCARD)])


@dataclass(eq=False)
class MissedSite:
    function: str
    root: Site
    partial: PartialMatch
    covered: bool = False  # all of its matching nodes are inside other composites
    is_one_of_several: bool = False  # part of a PatternContext in which some patterns match
    similar: list[MissedSite] = field(default_factory=list)  # the other sites that fail alike

    @property
    def reason(self) -> Reason:
        return self.partial.reasons[0]

    @property
    def merge_key(self) -> tuple[Any, ...]:
        """Sites merge if all their reasons are equal. Where under half matches, only the first reason counts."""
        is_weak = self.partial.holds < HALF
        reasons = self.partial.reasons[:1] if is_weak else self.partial.reasons
        return self.function, self.covered, is_weak, *(reason.signature for reason in reasons)

    @property
    def rank(self) -> tuple[Any, ...]:
        cause, (holds, *detail) = self.reason.cause, self.partial.rank
        order = _CAUSE_ORDER.index(cause) if cause in _CAUSE_ORDER else len(_CAUSE_ORDER)
        return holds, order, *detail, -len(self.similar)

    @property
    def nodes(self) -> list[Site]:
        inner = [site for part, site in self.partial.matched.items() if part.children and site.kind is not NodeKind.OP]
        failing = [site for reason in self.partial.reasons for site in (reason.site, *reason.involved)]
        return list(dict.fromkeys([*self.taken, *inner, *failing]))

    @property
    def taken(self) -> list[Site]:
        """The nodes that would be inside the composite if the site matched."""
        calls = [site for part, site in self.partial.matched.items() if part.kind is PartKind.CALL]
        stand_ins = [reason.site for reason in self.partial.reasons if reason.stands_in]
        return list(dict.fromkeys([self.root, *calls, *stand_ins]))

    def as_miss(self, fixes: list[Fix]) -> Miss:
        reason, partial = self.reason, self.partial
        group = [self, *self.similar]
        own, *variants = _variants(group[:MAX_SITES])
        nodes_read = [*self.nodes, *(operand for site in self.nodes for operand in site.inputs)]
        return Miss(
            cause=reason.cause,
            count=len(group),
            function=self.function,
            at=reason.at,
            expected=str(reason.expected),
            found=str(reason.found),
            message=reason.message,
            holds=round(partial.holds, 3),
            size=len(partial.anchors),
            sites=[[site.id for site in missed.nodes] for missed in group[:MAX_SITES]],
            is_obstructed=reason.stands_between,
            taken=[len(missed.taken) for missed in group[:MAX_SITES]],
            held=own.held,
            failed=own.failed,
            covered=self.covered,
            also=own.also,
            other_branches=list(dict.fromkeys(branch.message for branch in partial.other_branches))[:8],
            check=reason.check,
            fixes=fixes,
            variants=variants,
            is_far=not self._is_near(fixes),
            placeholder=reason.cause in (Cause.VALUE, Cause.CHECK)
            and any(site.node.placeholder for site in nodes_read),
        )

    def _is_near(self, fixes: list[Fix]) -> bool:
        """True if the whole structure matches, or half does and there is a fix or only one small mismatch."""
        partial = self.partial
        # A short pattern whose last operator is another one is a different kernel, not a near miss.
        is_enough = partial.holds > NEARLY_ALL if self.reason.stands_in else partial.holds >= NEARLY_ALL
        is_enough = is_enough or (len(partial.anchors) >= MANY_OPERATORS and not self.reason.stands_in)
        is_one_detail = len(partial.reasons) == 1 and (is_enough or self.reason.cause not in _OTHER_NODES)
        # With an obstacle and another operator as well, common operators such as add fit almost anywhere.
        is_other = [reason.stands_between for reason in partial.reasons if reason.cause in _OTHER_NODES]
        is_by_chance = any(is_other) and not all(is_other)
        is_close = partial.holds >= HALF and ((bool(fixes) and not is_by_chance) or is_one_detail)
        return not partial.missed or self.is_one_of_several or is_close


def _variants(group: list[MissedSite]) -> list[Variant]:
    """Groups the sites of a miss. Two sites share a variant if they differ only in their node ids."""
    found: dict[Any, Variant] = {}
    for number, missed in enumerate(group):
        reasons, held = missed.partial.reasons, numbered(missed.partial.matched)
        failed = [(reason.part.number if reason.part else NO_PART, reason.site.id) for reason in reasons]
        order = {site.id: place for place, site in enumerate(missed.nodes)}
        marks = [(part, order.get(node)) for part, node in (*held, *failed)]
        key = len(order), *marks, *(str(reason.message) for reason in reasons)
        if key not in found:
            message, *also = dict.fromkeys(reason.message for reason in reasons)
            found[key] = Variant([], message, also, missed.reason.check, held, failed)
        found[key].sites.append(number)
    return list(found.values())


def numbered(held: dict[Part, Site]) -> list[tuple[int, NodeId]]:
    return [(part.number, site.id) for part, site in held.items() if part.number != NO_PART]


def merged(misses: list[MissedSite]) -> list[MissedSite]:
    first: dict[Any, MissedSite] = {}
    for miss in sorted(misses, key=lambda miss: miss.rank):
        if miss.merge_key in first:
            first[miss.merge_key].similar.append(miss)
        else:
            first[miss.merge_key] = miss
    return sorted(first.values(), key=lambda miss: miss.rank)


def refused(function: str, root: Site, bound: dict[Part, list[Site]], reason: Reason) -> MissedSite:
    """A site whose structure matches, but which the pass does not turn into a composite."""
    held = {part: sites[0] for part, sites in bound.items()} or {_WHOLE_PATTERN: root}
    return MissedSite(function, root, PartialMatch(held).add(reason))
