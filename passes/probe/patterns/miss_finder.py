"""Finds one entry's misses in one function: refusals, claims and near misses."""

from __future__ import annotations

from typing import Callable, Iterator

from ...protocol.kinds import CALLS, Cause, NodeKind, PartKind
from ...protocol.prose import name, plain, say
from ..table import CheckAnswer
from .check_words import condition_words, place_of, refusal_words
from .matcher import Matcher
from .misses import MissedSite, refused
from .partial_match import PartialMatcher
from .pass_rules import AnswerAt, Remark, Verdict
from .pattern import Part
from .reasons import Reason, Reasons
from .sites import Site

CHECK_FUNCTION = ("The check function", "said no")
_MAY_END_A_PATTERN = CALLS | {NodeKind.FIELD, NodeKind.TUPLE}


def check_refusal(answer: CheckAnswer, site: Site, refuser: tuple[str, str] = CHECK_FUNCTION) -> Reason:
    check, message = answer.reason, refusal_words(answer, *refuser)
    if answer.error:
        return Reason(Cause.ERROR, site, message, "an answer", answer.error, likeness=place_of(check), check=check)
    if not check:
        return Reason(Cause.CHECK, site, message, "True", "False")
    found, likeness = condition_words(check), place_of(check) + check.condition
    return Reason(Cause.CHECK, site, message, "the check to accept", found, likeness=likeness, check=check)


class MissFinder:
    """`matcher` sees through the composites made so far, which the pass does not."""

    def __init__(
        self, matcher: Matcher, reasons: Reasons, claimant: Callable[[str], str], refuser: tuple[str, str]
    ) -> None:
        self.function = matcher.graph.function
        self.matcher = matcher
        self.reasons = reasons
        self.claimant = claimant
        self.refuser = refuser

    def refusals(self, verdicts: list[Verdict], answer: AnswerAt) -> Iterator[MissedSite]:
        asked = [verdict for verdict in verdicts if verdict.refusal in (None, Cause.CHECK)]
        larger = {site: verdict for verdict in asked for site in verdict.members if site is not verdict.root}
        # A shorter alternative inside a match is part of that match.
        inside = {
            verdict.root: larger[verdict.root].root
            for verdict in verdicts
            if verdict.refusal is Cause.OVERLAP
            and verdict.root in larger
            and set(verdict.members) <= set(larger[verdict.root].members)
        }
        for verdict in (each for each in verdicts if each.refusal and each.root not in inside):
            miss = refused(self.function, verdict.root, verdict.bound, self._refusal(verdict, answer))
            if verdict.refusal is Cause.CHECK and verdict.root in inside.values():
                text = "TVM does not fall back to a shorter alternative: it gives out the nodes before it asks."
                miss.partial.reasons.append(Reason(Cause.OVERLAP, verdict.root, plain(text)))
            yield miss

    def _refusal(self, verdict: Verdict, answer: AnswerAt) -> Reason:
        culprit, other, phrase = verdict.culprit or verdict.root, verdict.other, self.reasons.phrase
        if verdict.refusal is Cause.CHECK:
            return check_refusal(answer(verdict.root), verdict.root, self.refuser)
        if other is None:
            return _skip(culprit, "a place that the pass visits", verdict.remark)
        if verdict.refusal is Cause.ESCAPE:
            user = plain("the function's result") if other.kind is NodeKind.FUNCTION else phrase(other)
            template = "The result of {} is also used by {}, outside the match. A match has one result."
            expected = "no outside use of " + phrase(culprit)
            return Reason(Cause.ESCAPE, culprit, say(template, phrase(culprit), user), expected, user, involved=[other])
        template = "{} already belongs to another match of this pattern, which ends at {}. {}"
        message = say(template, phrase(culprit).capitalised(), phrase(other), verdict.remark.text)
        if not answer(other).accepted:
            message += " The check function rejected that one, but TVM gives out the nodes before it asks."
        found = "the match that ends at " + phrase(other)
        expected = plain("nodes that no other match has")
        return Reason(Cause.OVERLAP, culprit, message, expected, found, involved=[other], likeness=str(message))

    def in_skipped_function(self, remark: Remark) -> Iterator[MissedSite]:
        for site in self.matcher.graph.sites:
            bound = self.matcher.match(site) if site.kind in _MAY_END_A_PATTERN and not site.owner else None
            if bound is not None:
                yield refused(self.function, site, bound, _skip(site, "a function that the pass visits", remark))

    def near_misses(self, verdicts: list[Verdict]) -> list[MissedSite]:
        matched = {site.id for verdict in verdicts if not verdict.refusal for site in verdict.members}
        settled = matched | {verdict.root.id for verdict in verdicts}
        misses, failing = [], []
        for site in self.matcher.graph.sites:
            if site.id not in settled and site.kind in (*_MAY_END_A_PATTERN, NodeKind.IF, NodeKind.SCOPE):
                bound = self.matcher.match(site)
                if bound is None:
                    failing.append(site)
                elif claim := self._claim(site, bound):
                    misses.append(claim)
        spoken_for = {site.id for verdict in verdicts for site in verdict.members}
        spoken_for.update(site.id for claim in misses for site in claim.nodes)
        candidates = self._partial_matches([site for site in failing if not site.owner])
        found = [candidate for candidate in candidates if not candidate.covered]
        if not (verdicts or misses or found):  # what other composites hold is of interest only now
            found = candidates + self._partial_matches([site for site in failing if site.owner])
        for miss in sorted(found, key=lambda each: each.rank):
            common = {site.id for site in miss.partial.anchors}
            if not common <= spoken_for and not common & matched:
                spoken_for |= common
                misses.append(miss)
        return misses

    def _partial_matches(self, sites: list[Site]) -> list[MissedSite]:
        pattern, partial_matcher, misses = self.matcher.pattern, PartialMatcher(self.matcher, self.reasons), []
        takes_any = pattern.calls_anything or not pattern.operators
        for site in sites:
            if not takes_any and not any(near.op in pattern.operators for near in _around(site)):
                continue
            partial = partial_matcher.match(site)
            anchors = partial.anchors
            if partial.reasons and any(each.kind is NodeKind.CALL or not pattern.operators for each in anchors):
                taken = sorted((each for each in anchors if each.owner), key=lambda each: each.id)
                partial.reasons += [self._claimed(each) for each in taken[:1]]
                covered = len(taken) == len(anchors)
                misses.append(MissedSite(self.function, site, partial, covered))
        return misses

    def _claim(self, site: Site, bound: dict[Part, list[Site]]) -> MissedSite | None:
        inner = [
            sites[0]
            for part, sites in bound.items()
            if part.kind in (PartKind.CALL, PartKind.FIELD) and sites[0].kind is not NodeKind.OP
        ]
        taken = [each for each in inner if each.owner]
        if not taken:
            return None
        miss = refused(self.function, site, bound, self._claimed(taken[0]))
        miss.covered = len(taken) == len(inner) and len({each.owner for each in taken}) == 1
        return miss

    def _claimed(self, site: Site) -> Reason:
        assert site.owner
        owner, what = site.owner.name, self.reasons.phrase(site).capitalised()
        message = say("{} was already taken by {}, {}.", what, name(owner), self.claimant(owner))
        return Reason(Cause.CLAIMED, site, message, "nodes outside any composite", owner)


def _skip(site: Site, expected: str, remark: Remark) -> Reason:
    return Reason(Cause.SKIPPED, site, remark.text, expected, remark.text, obstacle=remark.obstacle)


def _around(site: Site) -> list[Site]:
    """A site has something in common with a pattern only if one of these does."""
    wrappers = (NodeKind.FIELD, NodeKind.LET)
    return [site, *site.inputs, *(operand.inputs[0] for operand in site.inputs if operand.kind in wrappers)]
