"""Patterns that must match together, as in Relax's PatternContext: how far they get, and which of them fails."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from ...protocol.kinds import CALLS, Cause, NodeKind
from ...protocol.prose import Prose, code, plain, say
from .. import compat
from ..table import CheckAnswer, Entry
from .matcher import Matcher
from .miss_finder import check_refusal
from .misses import MissedSite, refused
from .partial_match import PartialMatch, PartialMatcher
from .pattern import DETAIL, Part
from .reasons import Reason, Reasons, wanted
from .sites import Site, reaches

MAX_TRIES = 20_000
MAX_STARTS = 200
_ONLY_ORDER = (NodeKind.BLOCK, NodeKind.SCOPE, NodeKind.FUNCTION)


class Demand(NamedTuple):
    producer: Part
    consumer: Part
    is_only: bool
    operand: int


class LinkedMatcher:
    """The entry's pattern is a tuple of all the patterns, which each stand for a variable of one block."""

    def __init__(self, matcher: Matcher, reasons: Reasons, entry: Entry) -> None:
        self.matcher = matcher
        self.reasons = reasons
        self.graph = matcher.graph
        self.entry = entry
        links = [
            (matcher.pattern.part_of(each.producer), matcher.pattern.part_of(each.consumer), each)
            for each in entry.links or ()
        ]
        self.edges = [Demand(a, b, link.is_only, link.operand) for a, b, link in links if a and b]
        self.parts = self._in_order(matcher.pattern.root.children)
        self.variables = [site for site in self.graph.sites if site.node.bound or site.kind is NodeKind.PARAM]
        self._tries = 0

    def _in_order(self, parts: list[Part]) -> list[Part]:
        """The one that asks most comes first, and each other one as soon as an edge leads to it."""
        waiting = sorted(dict.fromkeys(parts), key=lambda part: -part.size)
        order: list[Part] = []
        while waiting:
            linked = (each for each in waiting if any(self._edges_between(each, other) for other in order))
            order.append(next(linked, waiting[0]))
            waiting.remove(order[-1])
        return order

    def _edges_between(self, one: Part, other: Part) -> list[Demand]:
        return [edge for edge in self.edges if {edge.producer, edge.consumer} == {one, other}]

    def misses(self, answers: dict[int, CheckAnswer], refuser: tuple[str, str]) -> list[MissedSite]:
        """`answers` has a node of each match that TVM finds."""
        function = self.graph.function
        found = [
            (site, answers[compat.handle(site.expr)]) for site in self.variables if compat.handle(site.expr) in answers
        ]
        if found:
            declined = (each for each in found if not each[1].accepted)
            return [refused(function, site, {}, check_refusal(answer, site, refuser)) for site, answer in declined]
        if not self.parts:
            return []
        starts = [site for site in self.variables if self._fits(self.parts[0], site)][:MAX_STARTS]
        if not starts:
            return list(self._as_miss({}, self._nearest(self.parts[0], self.variables, None)))
        furthest = [self._furthest({self.parts[0]: site}) for site in starts]
        most = max(map(len, furthest))
        distinct = {frozenset(held.values()): held for held in reversed(furthest) if len(held) == most}
        return [miss for held in reversed(distinct.values()) for miss in self._as_miss(held, self._obstacle(held))]

    def _fits(self, part: Part, site: Site) -> bool:
        self.matcher.reset()
        return self.matcher.visit(part, site)

    def _operands(self, site: Site) -> list[Site]:
        """The variables that a binding reads, also through a tuple that is written in place."""
        nested = ([each] if each in self.variables else self._operands(each) for each in site.inputs)
        return [variable for each in nested for variable in each]

    def _users(self, site: Site) -> list[Site]:
        direct = (user for user in self.graph.users.get(site, ()) if user.kind not in _ONLY_ORDER)
        return list(
            dict.fromkeys(each for user in direct for each in ([user] if user.node.bound else self._users(user)))
        )

    def _beside(self, part: Part, held: dict[Part, Site]) -> tuple[list[Site], Site | None]:
        """Where the edges let it be, and the neighbour that they lead from."""
        for other, site in held.items():
            for edge in self._edges_between(part, other):
                return (self._users(site) if edge.producer is other else self._operands(site)), site
        return self.variables, None

    def _broken_edge(self, part: Part, site: Site, held: dict[Part, Site]) -> Reason | None:
        if not self.edges:
            return self._clash(part, site, held)
        places, phrase = {**held, part: site}, self.reasons.phrase
        for edge in (each for other in held for each in self._edges_between(part, other)):
            producer, consumer = places[edge.producer], places[edge.consumer]
            operands, others = (
                self._operands(consumer),
                [each for each in self._users(producer) if each is not consumer],
            )
            if producer not in operands:
                message = say("{} must use {}, and does not.", phrase(consumer).capitalised(), phrase(producer))
                return Reason(Cause.IDENTITY, site, message, phrase(producer), "another operand", part, likeness="")
            if edge.operand >= 0 and operands[edge.operand : edge.operand + 1] != [producer]:
                at = operands.index(producer)
                template = "{} is operand {} of {}; the pattern asks for operand {}. TVM counts only variables here."
                message = say(template, phrase(producer).capitalised(), at, phrase(consumer), edge.operand)
                return Reason(Cause.INDEX, site, message, edge.operand, at, part)
            if edge.is_only and (others := [each for each in others if each.block is consumer.block]):
                template = "The result of {} is also used by {}, and the pattern has {}."
                message = say(template, phrase(producer), phrase(others[0]), code("only_used_by"))
                return Reason(Cause.ESCAPE, producer, message, "one user", phrase(others[0]), part, involved=others[:1])
        return None

    def _clash(self, part: Part, site: Site, held: dict[Part, Site]) -> Reason | None:
        """The patterns of a tuple have no links. They share their parts, and none may feed another."""
        self.matcher.reset()
        for other, other_site in held.items():
            self.matcher.visit(other, other_site)
        together = PartialMatcher(self.matcher, self.reasons).continued(part, site)
        if together.reasons:
            return together.reasons[0]
        for first, last in (sorted((site, other), key=self.graph.sites.index) for other in held.values()):
            if reaches(last, {first}):
                template = "{} is computed from {}, so the two cannot be replaced at once."
                message = say(template, self.reasons.phrase(last).capitalised(), self.reasons.phrase(first))
                return Reason(Cause.OVERLAP, site, message, "independent nodes", "a dependency", part)
        return None

    def _furthest(self, held: dict[Part, Site]) -> dict[Part, Site]:
        best = held
        for part in self.parts[len(held) : len(held) + 1]:
            for site in self._beside(part, held)[0]:
                self._tries += 1
                if len(best) == len(self.parts) or self._tries > MAX_TRIES:
                    break
                if site not in held.values() and self._fits(part, site) and not self._broken_edge(part, site, held):
                    best = max(best, self._furthest({**held, part: site}), key=len)
        return best

    def _obstacle(self, held: dict[Part, Site]) -> PartialMatch:
        first = held[self.parts[0]]
        if len(held) == len(self.parts) or self._tries > MAX_TRIES:
            cause, text = self._beyond_the_edges()
            return PartialMatch(missed=DETAIL, reasons=[Reason(cause, first, text, "a match", "no match")])
        part = self.parts[len(held)]
        sites, neighbour = self._beside(part, held)
        free = [site for site in sites if site not in held.values()]
        broken = next(
            filter(None, (self._broken_edge(part, site, held) for site in free if self._fits(part, site))), None
        )
        if broken:
            return PartialMatch(missed=DETAIL, reasons=[broken])
        nearest = self._nearest(part, free, neighbour)
        if nearest.reasons:
            return nearest
        taken = [site for site in sites if site in held.values() and self._fits(part, site)]
        beside = say(" next to {}", self.reasons.phrase(neighbour)) if neighbour else Prose()
        message = say("Expected {}{}{}, and there is none.", "one more " if taken else "", wanted(part), beside)
        return PartialMatch(
            missed=part.weight,
            reasons=[Reason(Cause.OP, neighbour or first, message, wanted(part), "none", part, likeness="")],
        )

    def _beyond_the_edges(self) -> tuple[Cause, Prose]:
        if self.entry.compares_shapes and self._tries <= MAX_TRIES:
            text = say(
                "Each pattern and each use holds here, but {} asks for shapes that are provably equal.",
                code("same_shape_as"),
            )
            return Cause.SHAPE, text
        return Cause.UNEXPLAINED, plain("TVM finds no match, and our reading finds no reason. TVM is right.")

    def _nearest(self, part: Part, sites: list[Site], neighbour: Site | None) -> PartialMatch:
        """Among the nodes that have something in common with the part, or else the one user that there is."""
        partial_matcher = PartialMatcher(self.matcher, self.reasons)
        partials = [partial_matcher.match(site, part) for site in sites if site.kind in CALLS]
        alike = [each for each in partials if each.reasons and (each.anchors or (neighbour and len(sites) == 1))]
        return max(alike, key=lambda each: each.holds, default=PartialMatch())

    def _as_miss(self, held: dict[Part, Site], obstacle: PartialMatch) -> Iterator[MissedSite]:
        partial = PartialMatch(dict(held), missed=sum(part.weight for part in self.parts[len(held) + 1 :]))
        partial += obstacle
        if partial.reasons:
            root = max((*partial.anchors, partial.reasons[0].site), key=self.graph.sites.index)
            yield MissedSite(self.graph.function, root, partial, is_one_of_several=bool(held))
