"""How many sites survive each stage of a pattern and then of the pass, and the miss that tells why each is lost.

A site is counted at the node of the pattern's first operator. Which sites are taken is the pass's own answer.
"""

from __future__ import annotations

import functools
from typing import Callable, Dict, NamedTuple, Tuple

from ...protocol.ir import NodeId
from ...protocol.kinds import CALLS, Cause
from ...protocol.patterns import FunnelStage
from ...protocol.prose import Prose, plain, say
from .funnel_stages import Link, Stage, links_of
from .matcher import MatcherState
from .miss_finder import MissFinder
from .misses import HALF, MAX_SITES, MissedSite, merged, refused
from .partial_match import PartialMatch
from .partial_matcher import PartialMatcher
from .pass_rules import AnswerAt, Note, Verdict
from .pattern import Part, Pattern, in_post_order
from .reasons import Reason, wanted
from .sites import Site

MAX_PATHS = 16  # ways in which one site may match a link
_PAST_REFUSAL = {
    Cause.SKIPPED: "where the pass looks",
    Cause.CLAIMED: "in no earlier composite",
    Cause.OVERLAP: "that overlap no other match",
    Cause.ESCAPE: "with no inner result used outside",
    Cause.CHECK: "past the check",
}
Places = Dict[MissedSite, Tuple[int, int]]  # the rank of a site's miss, and the site's number in that miss


class Searched(NamedTuple):
    """One function, and what the pass does with the entry's matches in it."""

    finder: MissFinder
    verdicts: list[Verdict]
    answer: AnswerAt
    skip: Note | None = None


class _Path(NamedTuple):
    node: Site
    bindings: MatcherState


class _Loss(NamedTuple):
    at: Stage | Cause
    link: Link | None  # of a stage
    own_miss: Callable[[], MissedSite]  # for a site that none of the entry's misses explains


class Funnel:
    def __init__(self, pattern: Pattern, functions: list[Searched], refusals: tuple[Cause, ...], has_check: bool):
        self.pattern, self.refusals, self.has_check = pattern, refusals, has_check
        self.links = links_of(pattern)
        self.first = self.links[0].part
        self.taken = 0
        self._losses: dict[tuple[str, NodeId], _Loss] = {}
        for searched in functions:
            self._count(searched)

    def _start_of(self, verdict: Verdict) -> Site:
        return verdict.bound.get(self.first, [verdict.root])[0]

    def _count(self, searched: Searched) -> None:
        finder = searched.finder
        judged: dict[NodeId, list[Verdict]] = {}
        for verdict in searched.verdicts:
            judged.setdefault(self._start_of(verdict).id, []).append(verdict)
        for start, verdicts in judged.items():
            composites = sum(verdict.composites for verdict in verdicts)
            self.taken += composites
            if not composites:  # a shorter alternative overlaps the longer one, whose refusal says more
                verdict = min(verdicts, key=lambda verdict: verdict.refusal is Cause.OVERLAP)
                miss = functools.partial(finder.refusal, verdict, searched.answer)
                self._losses[finder.function, start] = _Loss(verdict.refusal or Cause.SKIPPED, None, miss)
        operators = self.first.operators
        for site in finder.matcher.graph.sites:
            if site.kind in CALLS and (not operators or site.op in operators) and site.id not in judged:
                self._losses[finder.function, site.id] = self._follow(site, searched)

    def _follow(self, start: Site, searched: Searched) -> _Loss:
        """Takes a site that the pass did not consider through the stages. Each link keeps the bindings before it."""
        matcher = searched.finder.matcher
        matcher.reset()
        paths = [_Path(start, matcher.state())]
        for link in self.links:
            tries = [_Path(node, path.bindings) for path in paths for node in _after(path.node, link.reach, searched)]
            for stage in link.stages:
                passed = {}
                for number, attempt in enumerate(tries):
                    if matcher.may_match(stage.pattern, attempt.node):
                        matcher.restore(attempt.bindings)
                        if matcher.visit(stage.pattern, attempt.node):
                            passed[number] = _Path(attempt.node, matcher.state())
                if not passed:
                    miss = functools.partial(self._stopped, searched.finder, stage, start, paths[-1], tries)
                    return _Loss(stage, link, miss)
                tries = [tries[number] for number in passed]
            paths = [*passed.values()][:MAX_PATHS]
        return self._passed_over(start, paths[-1], searched)

    def _stopped(self, finder: MissFinder, stage: Stage, start: Site, last: _Path, tries: list[_Path]) -> MissedSite:
        matcher, tested = finder.matcher, stage.pattern
        alike = [path.node for path in tries if not tested.operators or path.node.op in tested.operators]
        partials = ((node, PartialMatcher(matcher, finder.reasons).match(node, tested)) for node in alike)
        root, partial = next(
            ((node, partial) for node, partial in partials if partial.mismatches and start in partial.matched.values()),
            (last.node, None),
        )
        if partial is None:
            reason = finder.reasons.not_followed(stage.added, root, matcher.graph.users.get(root, []))
            partial = PartialMatch({part: sites[0] for part, sites in last.bindings[0].items()}).add(reason)
        partial.missed = max(self.pattern.root.size - partial.weight, partial.missed, 1)
        return MissedSite(finder.function, root, partial)

    def _passed_over(self, start: Site, path: _Path, searched: Searched) -> _Loss:
        """The whole pattern fits from this start, and yet the pass has no such match."""
        finder, bound = searched.finder, path.bindings[0]
        if (skip := searched.skip) is not None:
            return _Loss(Cause.SKIPPED, None, lambda: finder.skipped(path.node, bound, skip))
        if claim := finder.claim(path.node, bound):
            return _Loss(Cause.CLAIMED, None, lambda: claim)
        phrase = finder.reasons.phrase
        template = "The pattern fits from {} to {}, but TVM binds it to other nodes there, and tries no second way."
        message = say(template, phrase(start), phrase(path.node))
        reason = Reason(Cause.OVERLAP, start, message, "one way to match", "several", merge_key="")
        return _Loss(Cause.OVERLAP, None, lambda: refused(finder.function, path.node, bound, reason))

    def stages(self, misses: list[MissedSite]) -> tuple[list[FunnelStage], list[MissedSite]]:
        """Takes the entry's merged misses, and adds further ones for the lost sites that those do not explain."""
        known: dict[tuple[str, NodeId], list[MissedSite]] = {}
        for site in _places(misses):
            known.setdefault((site.function, site.partial.matched.get(self.first, site.root).id), []).append(site)
        under = {link.part: set(in_post_order(link.part)) for link in self.links}
        lost: dict[object, list[MissedSite]] = {}
        own: list[MissedSite] = []
        for start, loss in self._losses.items():
            parts = under[loss.link.part] if loss.link else set()
            telling = [site for site in known.get(start, ()) if _explains(site, loss, parts)]
            if not telling:
                own.append(loss.own_miss())
            lost.setdefault(loss.at, []).append(telling[0] if telling else own[-1])
        further = merged(own)
        places, left = _places([*misses, *further]), self.taken + len(self._losses)
        rows = [FunnelStage(self._opening(), left, [self.first.number])]
        for key, text, numbers, is_notable in self._in_order():
            sites = lost.get(key, [])
            left -= len(sites)
            if sites or is_notable:
                rows.append(FunnelStage(text, left, numbers, sorted(places[site] for site in sites if site in places)))
        return [*rows, FunnelStage(plain("taken"), left)], further

    def _opening(self) -> Prose:
        return wanted(self.first) + " in the model" if self.first.operators else plain("calls in the model")

    def _in_order(self) -> list[tuple[object, Prose, list[int], bool]]:
        stages = (stage for link in self.links for stage in link.stages)
        return [
            *((stage, stage.text, [stage.added.number], stage.is_notable) for stage in stages),
            *(
                (cause, plain(_PAST_REFUSAL[cause]), [], cause is Cause.CHECK and self.has_check)
                for cause in self.refusals
            ),
        ]


def _after(node: Site, reach: int, searched: Searched) -> list[Site]:
    """The node, and those that at most `reach` edges lead to."""
    users, found = searched.finder.matcher.graph.users, {node: None}
    for _ in range(reach):
        found.update({user: None for site in found for user in users.get(site, ())})
    return [*found]


def _places(misses: list[MissedSite]) -> Places:
    return {
        site: (rank, number)
        for rank, miss in enumerate(misses)
        for number, site in enumerate([miss, *miss.similar][:MAX_SITES])
    }


def _explains(site: MissedSite, loss: _Loss, parts: set[Part]) -> bool:
    """Whether a listed miss tells why the site is lost here. It does not if it blames an operator at a later stage."""
    if loss.link is None:
        return site.reason.cause is loss.at
    elsewhere = [reason for reason in site.partial.reasons if reason.part not in parts]
    is_alike = site.partial.holds >= HALF and all(reason.cause not in (Cause.OP, Cause.KIND) for reason in elsewhere)
    return site.reason.part in parts or (is_alike and len(elsewhere) < len(site.partial.reasons))
