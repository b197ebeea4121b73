"""Keeps matching past a mismatch, to find how much of a pattern matches at a site and why the rest does not.

For the pattern relu(conv2d) on relu(cast(conv2d)), both operators match and the reason is that cast stands between.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace
from typing import Callable, Iterable

from ...protocol.kinds import CALLS, CONSTRAINTS, Cause, NodeKind, PartKind
from .matcher import NODE_KINDS, Matcher, structure_pairs
from .pattern import DETAIL, Part
from .reasons import Reason, Reasons, takes_one_tuple
from .sites import Site

MAX_DETOURS = 2  # operators that may differ, be absent or stand in between, on one path
BETWEEN_COST = 0.6  # less than a missing operator: everything that the pattern wants is there


@dataclass
class PartialMatch:
    matched: dict[Part, Site] = field(default_factory=dict)
    missed: float = 0.0  # the weight of the parts that do not match
    reasons: list[Reason] = field(default_factory=list)
    other_branches: list[Reason] = field(default_factory=list)

    def __iadd__(self, other: PartialMatch) -> PartialMatch:
        self.matched.update(other.matched)
        self.missed += other.missed
        known = {(reason.part, reason.site) for reason in self.reasons}
        self.reasons += [reason for reason in other.reasons if (reason.part, reason.site) not in known]
        self.other_branches += other.other_branches
        return self

    @property
    def weight(self) -> float:
        return sum(part.weight for part in self.matched)

    @property
    def holds(self) -> float:
        """The fraction of the pattern that matches, by weight."""
        return self.weight / ((self.weight + self.missed) or 1)

    @property
    def anchors(self) -> set[Site]:
        """The nodes that the site has in common with the pattern."""
        calls = {site for part, site in self.matched.items() if part.kind is PartKind.CALL}
        structural = (PartKind.TUPLE, PartKind.FIELD, PartKind.IF, PartKind.LET)
        return calls or {site for part, site in self.matched.items() if part.kind in structural}


Option = Callable[[], "PartialMatch | None"]


class PartialMatcher:
    def __init__(self, matcher: Matcher, reasons: Reasons) -> None:
        self.matcher = matcher
        self.reasons = reasons

    def match(self, site: Site, part: Part | None = None) -> PartialMatch:
        self.matcher.reset()
        return self._match(part or self.matcher.pattern.root, site, None, MAX_DETOURS)

    def continued(self, part: Part, site: Site) -> PartialMatch:
        """Like `match`, but keeps the matcher's bindings so far."""
        return self._match(part, site, None, 0)

    def _match(self, part: Part, site: Site, user: Site | None, detours: int) -> PartialMatch:
        matcher, reasons = self.matcher, self.reasons
        watermark = len(matcher.matched_parts)
        if matcher.visit(part, site):
            added = matcher.matched_parts[watermark:]
            return PartialMatch({inner: matcher.memo[inner][0] for inner in added if inner in matcher.memo})
        if part in matcher.memo:
            return PartialMatch(missed=DETAIL, reasons=[reasons.identity(part, matcher.memo[part][0], site, user)])
        if part.redirect:
            return self._match(part.redirect, site, user, 0)
        children = part.children
        if part.kind is PartKind.ALT:
            return self._furthest_branch(part, site, user, detours)
        if part.kind is PartKind.AND:
            return self._match_all([(child, site) for child in children], user, detours)
        if part.kind is PartKind.NOT:
            return PartialMatch(missed=DETAIL, reasons=[reasons.rejected(part, site)])
        if part.kind in CONSTRAINTS:
            return self._constrained(part, site, user, detours)
        if part.kind is PartKind.DOMINATOR:
            off_path = matcher.off_path
            partial = self._match(children[2], site, user, 0)
            if not partial.reasons:
                reason = reasons.dominator(part, site, off_path, self._outside_use(part, site))
                partial += PartialMatch(missed=part.weight, reasons=[reason])
                if off_path is not None and off_path.kind is not NodeKind.CALL:
                    partial.missed += children[0].size  # no parent is anywhere on that path
            return partial
        if part.kind is PartKind.OP:
            return PartialMatch(missed=1, reasons=[reasons.other_node(part, site, user)])
        if part.kind in (PartKind.CONST, PartKind.VAR, PartKind.EXPR, PartKind.LEAF):
            return PartialMatch(missed=DETAIL, reasons=[reasons.leaf(part, site, user)])
        if not _is_alike(part, site):
            return self._detour(part, site, user, detours)
        return self._call(part, site, detours) if part.kind is PartKind.CALL else self._structure(part, site, detours)

    def _outside_use(self, dominator: Part, child: Site) -> Site | None:
        """A use that keeps `child` from post-dominating: it takes the parent's or the path's value elsewhere."""
        between, stack = {child: True}, [child]
        while stack and len(between) < 1000:
            site = stack.pop()
            if site is child or site.op not in dominator.children[0].operators:
                fresh = [operand for operand in site.flow_inputs() if operand not in between]
                between.update(dict.fromkeys(fresh, True))
                stack += fresh
        users = self.matcher.graph.users
        inner = (node for node in between if node is not child and node.kind in CALLS)
        return next((user for node in inner for user in users[node] if user not in between), None)

    def _match_all(self, pairs: Iterable[tuple[Part, Site]], user: Site | None, detours: int) -> PartialMatch:
        partial = PartialMatch()
        for part, site in pairs:
            partial += self._match(part, site, user, detours)
        return partial

    def _ranked(self, options: Iterable[Option]) -> list[PartialMatch]:
        """Best first. Every option starts from the same bindings, and the best one's are kept."""
        matcher, tried = self.matcher, []
        start = matcher.state()
        for option in options:
            matcher.restore(start)
            partial = option()
            if partial is not None:
                tried.append((partial, matcher.state()))
        tried.sort(key=lambda attempt: (attempt[0].missed - attempt[0].weight, len(attempt[0].reasons)))
        matcher.restore(tried[0][1])
        return [partial for partial, _ in tried]

    def _furthest_branch(self, part: Part, site: Site, user: Site | None, detours: int) -> PartialMatch:
        before = self.matcher.state()
        partials: dict[Part, PartialMatch] = {}

        def read(branch: Part) -> PartialMatch:
            return partials.setdefault(branch, self._match(branch, site, user, detours))

        best, other = self._ranked(functools.partial(read, branch) for branch in part.children)
        if other.missed >= 1:  # for the losing branch, report where TVM stopped and try no detours
            after = self.matcher.state()
            self.matcher.restore(before)
            other = self._match(next(branch for branch in part.children if partials[branch] is other), site, user, 0)
            self.matcher.restore(after)
        known = {reason.message for reason in best.reasons + best.other_branches}
        losing = other.reasons[:1] + other.other_branches
        best.other_branches += [reason for reason in losing if reason.message not in known]
        return best

    def _constrained(self, part: Part, site: Site, user: Site | None, detours: int) -> PartialMatch:
        inner = part.children[0]
        partial = self._match(inner, site, user, detours)
        for reason in partial.reasons:  # an edit that lets another node in must keep the constraint on the wanted node
            reason.edits = [
                replace(edit, part=part) if edit.part is inner and edit.moves_node else edit for edit in reason.edits
            ]
        subject = inner
        while subject.kind in CONSTRAINTS:
            subject = subject.children[0]
        # With something in between, the constraint is about the node that the inner pattern found.
        target = partial.matched.get(subject, site)
        wrong_node = (Cause.OP, Cause.KIND, Cause.CONSTANT)
        if any(reason.site is target and reason.cause in wrong_node for reason in partial.reasons):
            partial.missed += part.weight
        elif self.matcher.satisfies(part, target):
            partial.matched[part] = target
        elif self.matcher.rules.holds(part, target):
            shared = self.reasons.shared_size(part, target, self.matcher.type_matches[-1][1])
            partial += PartialMatch(missed=part.weight, reasons=[shared])
        else:
            partial += PartialMatch(missed=part.weight, reasons=self.reasons.constraint(part, target))
        return partial

    def _operands(self, part: Part, site: Site, detours: int) -> PartialMatch:
        args, rules = part.children[1:], self.matcher.rules
        orders = [list(zip(args, site.inputs))]
        # If the site has another operator than the pattern's and it commutes, try both orders too.
        is_stand_in = site.op not in part.operators and site.op in (rules.add, rules.multiply)
        if (rules.commutes(part, site) or is_stand_in) and len(args) == len(site.inputs):
            orders.append(rules.swapped(args, site.inputs))
        if len(orders) == 1:
            return self._match_all(orders[0], site, detours)
        return self._ranked(functools.partial(self._match_all, pairs, site, detours) for pairs in orders)[0]

    def _call(self, part: Part, site: Site, detours: int) -> PartialMatch:
        assert site.callee
        partial = self._match(part.children[0], site.callee, site, 0)
        for reason in partial.reasons:
            reason.site = site if reason.site.kind is NodeKind.OP else reason.site
        if partial.reasons and not part.operators and not partial.weight:
            partial.missed += part.weight
        else:
            partial.matched[part] = site
        if not self.matcher.arity_fits(part, site):
            partial += PartialMatch(missed=DETAIL, reasons=[self.reasons.arity(part, site)])
            if takes_one_tuple(part, site):
                partial += self._match_all(zip(part.children[1:], site.inputs[0].inputs), site.inputs[0], detours)
                return partial
        partial += self._reversed(part, site) or self._operands(part, site, detours)
        return partial

    def _reversed(self, part: Part, site: Site) -> PartialMatch | None:
        """The match with the two operands swapped, where TVM does not try that order. None if it does not help."""
        matcher, args = self.matcher, part.children[1:]
        if len(args) != 2 or len(site.inputs) != 2 or matcher.rules.commutes(part, site):
            return None
        start = matcher.state()
        partials = []
        for operands in (site.inputs, site.inputs[::-1]):
            matcher.restore(start)
            partials.append(self._match_all(zip(args, operands), site, 0))
        straight, swapped = partials
        if swapped.reasons or not straight.reasons:
            matcher.restore(start)
            return None
        return PartialMatch(swapped.matched, 2 * DETAIL, [self.reasons.reversed(part, site, straight.reasons[0])])

    def _structure(self, part: Part, site: Site, detours: int) -> PartialMatch:
        partial = PartialMatch({part: site})
        pairs = structure_pairs(part, site)
        if pairs is None:
            if part.kind is PartKind.FIELD:
                partial += PartialMatch(missed=DETAIL, reasons=[self.reasons.index(part, site)])
            elif len(part.children) != len(site.inputs):
                partial += PartialMatch(missed=DETAIL, reasons=[self.reasons.arity(part, site)])
            pairs = [] if part.kind is PartKind.FUNCTION else list(zip(part.children, site.inputs))
        partial += self._match_all(pairs, site, detours)
        return partial

    def _detour(self, part: Part, site: Site, user: Site | None, detours: int) -> PartialMatch:
        """The site is the wrong node. Returns the best of three explanations: replaced, in between or absent."""

        def replaced() -> PartialMatch:
            partial = PartialMatch(missed=part.size, reasons=[self.reasons.other_node(part, site, user)])
            if detours and part.kind is PartKind.CALL and site.kind is NodeKind.CALL:
                operands = self._operands(part, site, detours - 1)
                if operands.anchors:
                    after = next((operand for operand in site.inputs if operand in operands.anchors), None)
                    reason = self.reasons.other_node(part, site, user, after)
                    partial = PartialMatch(missed=part.weight, reasons=[reason])
                    partial += operands
            return partial

        def in_between(chain: list[Site], target: Site) -> PartialMatch:
            assert user
            cost = sum(BETWEEN_COST if node.kind in CALLS else DETAIL / 2 for node in chain)
            partial = PartialMatch(missed=cost, reasons=[self.reasons.in_between(part, chain, target, user)])
            partial += self._match(part, target, chain[-1], detours - 1)
            return partial

        def absent(position: int) -> PartialMatch | None:
            if user is None and any(_is_alike(part, consumer) for consumer in self.matcher.graph.users.get(site, ())):
                return None  # a user of the site is the wanted node, and gets its own partial match
            inner = self._match(part.children[position], site, user, 0)
            if site not in inner.anchors:
                return None
            missed = part.size - part.children[position].size + 0.01  # loses a tie to `replaced`
            reason = self.reasons.absent(part, position, site, user, self.matcher.graph.users.get(site, []))
            partial = PartialMatch(missed=missed, reasons=[reason])
            partial += inner
            return partial

        options: list[Option] = [replaced]
        if detours and user is not None and (part.operators or part.kind is not PartKind.CALL):
            for chain, target in _chains_to(part, site):
                # A chain through two calls, one of them the pattern's, is the next layer and not an obstacle.
                calls = [node.op for node in chain if node.kind in CALLS]
                if len(calls) < 2 or self.matcher.pattern.operators.isdisjoint(calls):
                    options.append(functools.partial(in_between, chain, target))
        if detours and part.kind in (PartKind.CALL, PartKind.FIELD):
            positions = range(1 if part.kind is PartKind.CALL else 0, len(part.children))
            options += [functools.partial(absent, index) for index in positions if part.children[index].size >= 1]
        return self._ranked(options)[0] if len(options) > 1 else replaced()


def _is_alike(part: Part, site: Site) -> bool:
    if part.kind is PartKind.CALL:
        return site.op in part.operators and site.kind is NodeKind.CALL if part.operators else site.kind in CALLS
    return site.kind is NODE_KINDS.get(part.kind)


def _chains_to(part: Part, site: Site) -> list[tuple[list[Site], Site]]:
    """The shortest chains of nodes from `site` up to a node like `part`."""
    chains, passable = [[site]], (*CALLS, NodeKind.FIELD, NodeKind.LET, NodeKind.MATCH_CAST)
    for _ in range(3):
        chains = [chain for chain in chains if chain[-1].kind in passable]
        chains = [chain for chain in chains if sum(node.kind in CALLS for node in chain) <= 2]
        found = [(chain, operand) for chain in chains for operand in chain[-1].inputs[:4] if _is_alike(part, operand)]
        if found:
            return found[:2]
        chains = [[*chain, operand] for chain in chains for operand in chain[-1].inputs[:4]]
    return []
