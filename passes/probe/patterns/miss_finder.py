"""Finds one entry's misses in one function: matches that the pass refused, nodes already taken, and near misses."""

from __future__ import annotations

from typing import Callable, Iterator

from ...protocol.kinds import CALLS, Cause, NodeKind, PartKind
from ...protocol.prose import name, plain, say
from ..table import CheckAnswer
from .check_messages import describe_condition, place_of, rejection_message
from .kernels import unlowered
from .matcher import Matcher
from .misses import MissedSite, refused
from .partial_matcher import PartialMatcher
from .pass_rules import AnswerAt, Note, Verdict
from .pattern import Part
from .reasons import Reason, Reasons
from .sites import Site

CHECK_FUNCTION = ("The check function", "said no")
_MAY_END_A_PATTERN = CALLS | {NodeKind.FIELD, NodeKind.TUPLE}


def check_refusal(answer: CheckAnswer, site: Site, rejected_by: tuple[str, str] = CHECK_FUNCTION) -> Reason:
    check, message = answer.reason, rejection_message(answer, *rejected_by)
    if answer.error:
        return Reason(Cause.ERROR, site, message, "an answer", answer.error, merge_key=place_of(check), check=check)
    if not check:
        return Reason(Cause.CHECK, site, message, "True", "False")
    found, merge_key = describe_condition(check), place_of(check) + check.condition
    return Reason(Cause.CHECK, site, message, "the check to accept", found, merge_key=merge_key, check=check)


class MissFinder:
    """`matcher` works on a graph with the earlier composites inlined, so it also sees nodes that the pass cannot."""

    def __init__(
        self, matcher: Matcher, reasons: Reasons, describe_owner: Callable[[str], str], rejected_by: tuple[str, str]
    ) -> None:
        self.function = matcher.graph.function
        self.matcher = matcher
        self.reasons = reasons
        self.describe_owner = describe_owner
        self.rejected_by = rejected_by

    def refusals(self, verdicts: list[Verdict], answer: AnswerAt) -> Iterator[MissedSite]:
        checked = [verdict for verdict in verdicts if verdict.refusal in (None, Cause.CHECK)]
        larger = {site: verdict for verdict in checked for site in verdict.members if site is not verdict.root}
        # A shorter alternative inside a match is part of that match.
        inside = {
            verdict.root: larger[verdict.root].root
            for verdict in verdicts
            if verdict.refusal is Cause.OVERLAP
            and verdict.root in larger
            and set(verdict.members) <= set(larger[verdict.root].members)
        }
        for verdict in verdicts:
            if not verdict.refusal or verdict.root in inside:
                continue
            miss = self.refusal(verdict, answer)
            if verdict.refusal is Cause.CHECK and verdict.root in inside.values():
                text = "TVM does not fall back to a shorter alternative: it gives out the nodes before it asks."
                miss.partial.add(Reason(Cause.OVERLAP, verdict.root, plain(text)))
            yield miss

    def refusal(self, verdict: Verdict, answer: AnswerAt) -> MissedSite:
        return refused(self.function, verdict.root, verdict.bound, self._why_refused(verdict, answer))

    def _why_refused(self, verdict: Verdict, answer: AnswerAt) -> Reason:
        culprit, other, phrase = verdict.culprit or verdict.root, verdict.other, self.reasons.phrase
        if verdict.refusal is Cause.CHECK:
            return check_refusal(answer(verdict.root), verdict.root, self.rejected_by)
        if other is None:
            return _skip(culprit, "a place that the pass visits", verdict.note)
        if verdict.refusal is Cause.ESCAPE:
            user = plain("the function's result") if other.kind is NodeKind.FUNCTION else phrase(other)
            template = "The result of {} is also used by {}, outside the match. A match has one result."
            expected = "no outside use of " + phrase(culprit)
            return Reason(Cause.ESCAPE, culprit, say(template, phrase(culprit), user), expected, user, involved=[other])
        template = "{} already belongs to another match of this pattern, which ends at {}. {}"
        message = say(template, phrase(culprit).capitalised(), phrase(other), verdict.note.text)
        if not answer(other).accepted:
            message += " The check function rejected that one, but TVM gives out the nodes before it asks."
        found = "the match that ends at " + phrase(other)
        expected = plain("nodes that no other match has")
        return Reason(Cause.OVERLAP, culprit, message, expected, found, involved=[other], merge_key=str(message))

    def in_skipped_function(self, note: Note) -> Iterator[MissedSite]:
        for site in self.matcher.graph.sites:
            bound = self.matcher.match(site) if site.kind in _MAY_END_A_PATTERN and not site.owner else None
            if bound is not None:
                yield self.skipped(site, bound, note)

    def skipped(self, site: Site, bound: dict[Part, list[Site]], note: Note) -> MissedSite:
        return refused(self.function, site, bound, _skip(site, "a function that the pass visits", note))

    def near_misses(self, verdicts: list[Verdict]) -> list[MissedSite]:
        matched = {site.id for verdict in verdicts if not verdict.refusal for site in verdict.members}
        settled = matched | {verdict.root.id for verdict in verdicts}
        misses, failing = [], []
        for site in self.matcher.graph.sites:
            if site.id not in settled and site.kind in (*_MAY_END_A_PATTERN, NodeKind.IF, NodeKind.SCOPE):
                bound = self.matcher.match(site)
                if bound is None:
                    failing.append(site)
                elif claim := self.claim(site, bound):
                    misses.append(claim)
        # With an optional part, a taken site also matches without that part. It is still one site.
        larger = {site: claim.partial.anchors for claim in misses for site in claim.partial.anchors - {claim.root}}
        misses = [claim for claim in misses if not claim.partial.anchors < larger.get(claim.root, set())]
        reported = {site.id for verdict in verdicts for site in verdict.members}
        reported.update(site.id for claim in misses for site in claim.nodes)
        candidates = self._partial_matches([site for site in failing if not site.owner])
        found = [candidate for candidate in candidates if not candidate.covered]
        if not (verdicts or misses or found):  # look inside other composites only if nothing else was found
            found = candidates + self._partial_matches([site for site in failing if site.owner])
        for miss in sorted(found, key=lambda miss: miss.partial.rank):
            common = {site.id for site in miss.partial.anchors}
            if not common <= reported and not common & matched:
                reported |= common
                misses.append(miss)
        return [*misses, *unlowered(self.matcher.pattern.root, self.matcher.graph, self.reasons)]

    def _partial_matches(self, sites: list[Site]) -> list[MissedSite]:
        pattern, partial_matcher, misses = self.matcher.pattern, PartialMatcher(self.matcher, self.reasons), []
        takes_any = pattern.calls_anything or not pattern.operators
        for site in sites:
            if not takes_any and not any(near.op in pattern.operators for near in _around(site)):
                continue
            partial = partial_matcher.match(site)
            anchors = partial.anchors
            if partial.mismatches and any(anchor.kind is NodeKind.CALL or not pattern.operators for anchor in anchors):
                taken = sorted((anchor for anchor in anchors if anchor.owner), key=lambda anchor: anchor.id)
                for anchor in taken[:1]:
                    partial.add(self._claimed(anchor))
                covered = len(taken) == len(anchors)
                misses.append(MissedSite(self.function, site, partial, covered))
        return misses

    def claim(self, site: Site, bound: dict[Part, list[Site]]) -> MissedSite | None:
        nodes = (sites[0] for part, sites in bound.items() if part.kind in (PartKind.CALL, PartKind.FIELD))
        inner = [node for node in nodes if node.kind is not NodeKind.OP]
        taken = [node for node in inner if node.owner]
        if not taken:
            return None
        miss = refused(self.function, site, bound, self._claimed(taken[0]))
        miss.covered = len(taken) == len(inner) and len({node.owner for node in taken}) == 1
        return miss

    def _claimed(self, site: Site) -> Reason:
        assert site.owner
        owner, what = site.owner.name, self.reasons.phrase(site).capitalised()
        message = say("{} was already taken by {}, {}.", what, name(owner), self.describe_owner(owner))
        return Reason(Cause.CLAIMED, site, message, "nodes outside any composite", owner)


def _skip(site: Site, expected: str, note: Note) -> Reason:
    return Reason(Cause.SKIPPED, site, note.text, expected, note.text, obstacle=note.obstacle)


def _around(site: Site) -> list[Site]:
    """The site and its operands. A partial match needs one of them to be an operator of the pattern."""
    wrappers = (NodeKind.FIELD, NodeKind.LET)
    return [site, *site.inputs, *(operand.inputs[0] for operand in site.inputs if operand.kind in wrappers)]
