"""The sites at which an entry fails, and the merging of those that fail alike."""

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

# Among equally near misses, what decides comes before what follows from it.
_CAUSE_ORDER = (Cause.UNEXPLAINED, Cause.ERROR, Cause.CHECK, Cause.ESCAPE, Cause.SKIPPED, Cause.CLAIMED, Cause.OVERLAP)
MAX_SITES = 2000
HALF, NEARLY_ALL = 0.5, 0.75
_OTHER_NODES = (Cause.OP, Cause.KIND)
_WHOLE_PATTERN = Part(PartKind.CALL, [Part(PartKind.WILDCARD)])


@dataclass
class MissedSite:
    function: str
    root: Site
    partial: PartialMatch
    covered: bool = False  # what it has in common with the pattern is inside other composites anyway
    is_one_of_several: bool = False  # of linked patterns, some of which hold
    twins: list[MissedSite] = field(default_factory=list)  # the other sites that fail alike

    @property
    def reason(self) -> Reason:
        return self.partial.reasons[0]

    @property
    def likeness(self) -> tuple[Any, ...]:
        """Sites are one miss if they fail in all the same ways; where little holds, if they first fail alike."""
        is_faint = self.partial.holds < HALF
        reasons = self.partial.reasons[:1] if is_faint else self.partial.reasons
        return self.function, self.covered, is_faint, *(reason.signature for reason in reasons)

    @property
    def rank(self) -> tuple[Any, ...]:
        cause, partial = self.reason.cause, self.partial
        order = _CAUSE_ORDER.index(cause) if cause in _CAUSE_ORDER else len(_CAUSE_ORDER)
        return -round(partial.holds, 6), order, -partial.weight, len(partial.reasons), -len(self.twins)

    @property
    def nodes(self) -> list[Site]:
        inner = [site for part, site in self.partial.held.items() if part.children and site.kind is not NodeKind.OP]
        failing = [site for reason in self.partial.reasons for site in (reason.site, *reason.involved)]
        return list(dict.fromkeys([*self.taken, *inner, *failing]))

    @property
    def taken(self) -> list[Site]:
        """What a match would take, if the reasons were gone. Not what only feeds it or uses it."""
        held = [site for part, site in self.partial.held.items() if part.kind is PartKind.CALL]
        return list(
            dict.fromkeys([self.root, *held, *(reason.site for reason in self.partial.reasons if reason.stands_in)])
        )

    def as_miss(self, fixes: list[Fix]) -> Miss:
        reason, partial = self.reason, self.partial
        everywhere = [self, *self.twins]
        own, *variants = _variants(everywhere[:MAX_SITES])
        read = [*self.nodes, *(operand for site in self.nodes for operand in site.inputs)]
        return Miss(
            cause=reason.cause,
            count=len(everywhere),
            function=self.function,
            at=reason.at,
            expected=str(reason.expected),
            found=str(reason.found),
            message=reason.message,
            holds=round(partial.holds, 3),
            size=len(partial.anchors),
            sites=[[site.id for site in missed.nodes] for missed in everywhere[:MAX_SITES]],
            is_obstructed=reason.stands_between,
            taken=[len(missed.taken) for missed in everywhere[:MAX_SITES]],
            held=own.held,
            failed=own.failed,
            covered=self.covered,
            also=own.also,
            other_branches=list(dict.fromkeys(each.message for each in partial.other_branches))[:8],
            check=reason.check,
            fixes=fixes,
            variants=variants,
            is_far=not self._is_near(fixes),
            placeholder=reason.cause in (Cause.VALUE, Cause.CHECK) and any(site.node.placeholder for site in read),
        )

    def _is_near(self, fixes: list[Fix]) -> bool:
        """All of the structure holds, or something small can be done, or a long pattern fails in one place."""
        partial = self.partial
        # With an unrelated operator in the place of its last, a short pattern is another kernel.
        is_enough = partial.holds > NEARLY_ALL if self.reason.stands_in else partial.holds >= NEARLY_ALL
        is_one_detail = len(partial.reasons) == 1 and (is_enough or self.reason.cause not in _OTHER_NODES)
        return (
            not partial.missed or self.is_one_of_several or (partial.holds >= HALF and (bool(fixes) or is_one_detail))
        )


def _variants(everywhere: list[MissedSite]) -> list[Variant]:
    """Sites share one if a renaming of their nodes is all that tells them apart."""
    found: dict[Any, Variant] = {}
    for number, missed in enumerate(everywhere):
        reasons, held = missed.partial.reasons, numbered(missed.partial.held)
        failed = [(each.part.number if each.part else NO_PART, each.site.id) for each in reasons]
        order = {site.id: place for place, site in enumerate(missed.nodes)}
        marks = [(part, order.get(node)) for part, node in (*held, *failed)]
        key = len(order), *marks, *(str(each.message) for each in reasons)
        if key not in found:
            message, *also = dict.fromkeys(each.message for each in reasons)
            found[key] = Variant([], message, also, missed.reason.check, held, failed)
        found[key].sites.append(number)
    return list(found.values())


def numbered(held: dict[Part, Site]) -> list[tuple[int, NodeId]]:
    return [(part.number, site.id) for part, site in held.items() if part.number != NO_PART]


def merged(misses: list[MissedSite]) -> list[MissedSite]:
    first: dict[Any, MissedSite] = {}
    for miss in sorted(misses, key=lambda each: each.rank):
        if miss.likeness in first:
            first[miss.likeness].twins.append(miss)
        else:
            first[miss.likeness] = miss
    return sorted(first.values(), key=lambda each: each.rank)


def refused(function: str, root: Site, bound: dict[Part, list[Site]], reason: Reason) -> MissedSite:
    """A site at which all of the structure holds."""
    held = {part: sites[0] for part, sites in bound.items()} or {_WHOLE_PATTERN: root}
    return MissedSite(function, root, PartialMatch(held, reasons=[reason]))
