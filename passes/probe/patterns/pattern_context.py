"""Explains patterns that must match together, as in Relax's PatternContext: which of them fails, and why."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from ...protocol.kinds import CALLS, Cause, NodeKind
from ...protocol.prose import Prose, code, plain, say
from .. import compat
from ..table import CheckAnswer, Entry
from .matcher import Matcher
from .miss_finder import check_refusal
from .misses import MissedSite, refused
from .partial_match import PartialMatch
from .partial_matcher import PartialMatcher
from .pattern import DETAIL, Part
from .reasons import Reason, Reasons, wanted
from .sites import Site, reaches

MAX_TRIES = 20_000
MAX_STARTS = 200
_CONTAINERS = (NodeKind.BLOCK, NodeKind.SCOPE, NodeKind.FUNCTION)


class UseEdge(NamedTuple):
    """A `used_by` or `only_used_by` constraint between two patterns."""

    producer: Part
    consumer: Part
    is_only: bool
    operand: int


class GraphMatcher:
    """Models Relax's `match_graph`. The entry's pattern is a tuple of patterns, each matching one variable."""

    def __init__(self, matcher: Matcher, reasons: Reasons, entry: Entry) -> None:
        self.matcher = matcher
        self.reasons = reasons
        self.graph = matcher.graph
        self.entry = entry
        part_of = matcher.pattern.part_of
        links = [(part_of(link.producer), part_of(link.consumer), link) for link in entry.links or ()]
        self.edges = [UseEdge(a, b, link.is_only, link.operand) for a, b, link in links if a and b]
        self.parts = self._in_order(matcher.pattern.root.children)
        self.variables = [site for site in self.graph.sites if site.node.bound or site.kind is NodeKind.PARAM]
        self._tries = 0

    def _in_order(self, parts: list[Part]) -> list[Part]:
        """The matching order: the largest pattern first, then patterns with an edge to an earlier one."""
        waiting = sorted(dict.fromkeys(parts), key=lambda part: -part.size)
        order: list[Part] = []
        while waiting:
            linked = (part for part in waiting if any(self._edges_between(part, other) for other in order))
            order.append(next(linked, waiting[0]))
            waiting.remove(order[-1])
        return order

    def _edges_between(self, one: Part, other: Part) -> list[UseEdge]:
        return [edge for edge in self.edges if {edge.producer, edge.consumer} == {one, other}]

    def misses(self, answers: dict[int, CheckAnswer], rejected_by: tuple[str, str]) -> list[MissedSite]:
        """`answers` holds one node of each match that TVM found."""
        function = self.graph.function
        handles = {site: compat.handle(site.expr) for site in self.variables}
        found = [(site, answers[handle]) for site, handle in handles.items() if handle in answers]
        if found:
            declined = ((site, answer) for site, answer in found if not answer.accepted)
            return [refused(function, site, {}, check_refusal(answer, site, rejected_by)) for site, answer in declined]
        if not self.parts:
            return []
        starts = [site for site in self.variables if self._fits(self.parts[0], site)][:MAX_STARTS]
        if not starts:
            return list(self._as_miss({}, self._nearest(self.parts[0], self.variables, None)))
        furthest = [self._furthest({self.parts[0]: site}) for site in starts]
        most = max(map(len, furthest))
        distinct = {frozenset(matched.values()): matched for matched in reversed(furthest) if len(matched) == most}
        return [miss for best in reversed(distinct.values()) for miss in self._as_miss(best, self._obstacle(best))]

    def _fits(self, part: Part, site: Site) -> bool:
        self.matcher.reset()
        return self.matcher.visit(part, site)

    def _operands(self, site: Site) -> list[Site]:
        """The variables that a binding reads, also through a tuple that is written in place."""
        nested = ([operand] if operand in self.variables else self._operands(operand) for operand in site.inputs)
        return [variable for variables in nested for variable in variables]

    def _users(self, site: Site) -> list[Site]:
        direct = (user for user in self.graph.users.get(site, ()) if user.kind not in _CONTAINERS)
        nested = ([user] if user.node.bound else self._users(user) for user in direct)
        return list(dict.fromkeys(binding for bindings in nested for binding in bindings))

    def _candidates(self, part: Part, matched: dict[Part, Site]) -> tuple[list[Site], Site | None]:
        """The sites that an edge from a matched pattern allows for `part`, and the site at the edge's other end."""
        for other, site in matched.items():
            for edge in self._edges_between(part, other):
                return (self._users(site) if edge.producer is other else self._operands(site)), site
        return self.variables, None

    def _broken_edge(self, part: Part, site: Site, matched: dict[Part, Site]) -> Reason | None:
        if not self.edges:
            return self._clash(part, site, matched)
        places, phrase = {**matched, part: site}, self.reasons.phrase
        for edge in (edge for other in matched for edge in self._edges_between(part, other)):
            producer, consumer = places[edge.producer], places[edge.consumer]
            operands = self._operands(consumer)
            others = [user for user in self._users(producer) if user is not consumer]
            if producer not in operands:
                message = say("{} must use {}, and does not.", phrase(consumer).capitalised(), phrase(producer))
                return Reason(Cause.IDENTITY, site, message, phrase(producer), "another operand", part, merge_key="")
            if edge.operand >= 0 and operands[edge.operand : edge.operand + 1] != [producer]:
                at = operands.index(producer)
                template = "{} is operand {} of {}; the pattern asks for operand {}. TVM counts only variables here."
                message = say(template, phrase(producer).capitalised(), at, phrase(consumer), edge.operand)
                return Reason(Cause.INDEX, site, message, edge.operand, at, part)
            if edge.is_only and (others := [user for user in others if user.block is consumer.block]):
                template = "The result of {} is also used by {}, and the pattern has {}."
                message = say(template, phrase(producer), phrase(others[0]), code("only_used_by"))
                return Reason(Cause.ESCAPE, producer, message, "one user", phrase(others[0]), part, involved=others[:1])
        return None

    def _clash(self, part: Part, site: Site, matched: dict[Part, Site]) -> Reason | None:
        """For patterns without edges: shared sub-patterns must match one node, and no match may feed another."""
        self.matcher.reset()
        for other, other_site in matched.items():
            self.matcher.visit(other, other_site)
        together = PartialMatcher(self.matcher, self.reasons).continued(part, site)
        if together.reasons:
            return together.reasons[0]
        for first, last in (sorted((site, other), key=self.graph.sites.index) for other in matched.values()):
            if reaches(last, {first}):
                template = "{} is computed from {}, so the two cannot be replaced at once."
                message = say(template, self.reasons.phrase(last).capitalised(), self.reasons.phrase(first))
                return Reason(Cause.OVERLAP, site, message, "independent nodes", "a dependency", part)
        return None

    def _furthest(self, matched: dict[Part, Site]) -> dict[Part, Site]:
        """Extends a match by backtracking, and returns the longest extension."""
        best = matched
        for part in self.parts[len(matched) : len(matched) + 1]:
            for site in self._candidates(part, matched)[0]:
                self._tries += 1
                if len(best) == len(self.parts) or self._tries > MAX_TRIES:
                    break
                fits = site not in matched.values() and self._fits(part, site)
                if fits and not self._broken_edge(part, site, matched):
                    best = max(best, self._furthest({**matched, part: site}), key=len)
        return best

    def _obstacle(self, matched: dict[Part, Site]) -> PartialMatch:
        """Why the next pattern cannot be added to the match."""
        first = matched[self.parts[0]]
        if len(matched) == len(self.parts) or self._tries > MAX_TRIES:
            cause, text = self._why_no_match()
            return PartialMatch().add(Reason(cause, first, text, "a match", "no match"), DETAIL)
        part = self.parts[len(matched)]
        sites, neighbour = self._candidates(part, matched)
        free = [site for site in sites if site not in matched.values()]
        edge_reasons = (self._broken_edge(part, site, matched) for site in free if self._fits(part, site))
        if broken := next(filter(None, edge_reasons), None):
            return PartialMatch().add(broken, DETAIL)
        nearest = self._nearest(part, free, neighbour)
        if nearest.reasons:
            return nearest
        taken = [site for site in sites if site in matched.values() and self._fits(part, site)]
        beside = say(" next to {}", self.reasons.phrase(neighbour)) if neighbour else Prose()
        message = say("Expected {}{}{}, and there is none.", "one more " if taken else "", wanted(part), beside)
        reason = Reason(Cause.OP, neighbour or first, message, wanted(part), "none", part, merge_key="")
        return PartialMatch().add(reason, part.weight)

    def _why_no_match(self) -> tuple[Cause, Prose]:
        if self.entry.compares_shapes and self._tries <= MAX_TRIES:
            template = "Each pattern and each use holds here, but {} asks for shapes that are provably equal."
            return Cause.SHAPE, say(template, code("same_shape_as"))
        return Cause.UNEXPLAINED, plain("TVM finds no match, and our reading finds no reason. TVM is right.")

    def _nearest(self, part: Part, sites: list[Site], neighbour: Site | None) -> PartialMatch:
        """The best partial match among the sites that resemble `part`, or at the neighbour's only candidate."""
        partial_matcher = PartialMatcher(self.matcher, self.reasons)
        partials = [partial_matcher.match(site, part) for site in sites if site.kind in CALLS]
        is_only_candidate = neighbour and len(sites) == 1
        alike = [partial for partial in partials if partial.reasons and (partial.anchors or is_only_candidate)]
        return max(alike, key=lambda partial: partial.holds, default=PartialMatch())

    def _as_miss(self, matched: dict[Part, Site], obstacle: PartialMatch) -> Iterator[MissedSite]:
        partial = PartialMatch(dict(matched), missed=sum(part.weight for part in self.parts[len(matched) + 1 :]))
        partial += obstacle
        if partial.reasons:
            root = max((*partial.anchors, partial.reasons[0].site), key=self.graph.sites.index)
            yield MissedSite(self.graph.function, root, partial, is_one_of_several=bool(matched))
