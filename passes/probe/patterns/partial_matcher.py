"""Keeps matching past a mismatch, to find how much of a pattern matches at a site and why the rest does not.

For the pattern relu(conv2d) on relu(cast(conv2d)), both operators match and the reason is that cast stands between.
"""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, Callable, Iterable

from ...protocol.kinds import CALLS, CONSTRAINTS, Cause, NodeKind, PartKind
from .matcher import NODE_KINDS, Matcher, MatcherState, structure_pairs
from .partial_match import Mismatch, PartialMatch
from .pattern import DETAIL, Part
from .reasons import Reason, Reasons, takes_one_tuple
from .sites import Site

MAX_DETOURS = 2  # operators that may differ, be absent or stand in between, on one path
BETWEEN_COST = 0.6  # less than a missing operator: everything that the pattern wants is there
_LEAVES = frozenset({PartKind.CONST, PartKind.VAR, PartKind.EXPR, PartKind.LEAF})
_PASSABLE = CALLS | {NodeKind.FIELD, NodeKind.LET, NodeKind.MATCH_CAST}


def _failure(missed: float, describe: Callable[..., Reason], part: Part, site: Site, *more: Any) -> PartialMatch:
    return PartialMatch({}, missed, [Mismatch(part, site, functools.partial(describe, part, site, *more))], [])


def _reworded(mismatch: Mismatch, change: Callable[[Reason], Reason]) -> Mismatch:
    return Mismatch(mismatch.part, mismatch.site, lambda: change(mismatch.reason()))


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
        if matcher.may_match(part, site) and matcher.visit(part, site):
            added = matcher.matched_parts[watermark:]
            return PartialMatch({inner: matcher.memo[inner][0] for inner in added if inner in matcher.memo}, 0, [], [])
        if part in matcher.memo:
            return _failure(DETAIL, reasons.identity, part, site, matcher.memo[part][0], user)
        kind, children = part.kind, part.children
        if kind is PartKind.CALL:
            return self._call(part, site, detours) if _is_alike(part, site) else self._detour(part, site, user, detours)
        if kind in _LEAVES:
            return _failure(DETAIL, reasons.leaf, part, site, user)
        if part.redirect:
            return self._match(part.redirect, site, user, 0)
        if kind is PartKind.ALT:
            return self._furthest_branch(part, site, user, detours)
        if kind is PartKind.AND:
            return self._match_all([(child, site) for child in children], user, detours)
        if kind is PartKind.NOT:
            return _failure(DETAIL, reasons.rejected, part, site)
        if kind in CONSTRAINTS:
            return self._constrained(part, site, user, detours)
        if kind is PartKind.DOMINATOR:
            return self._dominator(part, site, user)
        if kind is PartKind.OP:
            return _failure(1, reasons.other_node, part, site, user)
        return (
            self._structure(part, site, detours) if _is_alike(part, site) else self._detour(part, site, user, detours)
        )

    def _dominator(self, part: Part, site: Site, user: Site | None) -> PartialMatch:
        off_path = self.matcher.off_path
        partial = self._match(part.children[2], site, user, 0)
        if not partial.mismatches:
            partial.add(self.reasons.dominator(part, site, off_path, self._outside_use(part, site)), part.weight)
            if off_path is not None and off_path.kind is not NodeKind.CALL:
                partial.missed += part.children[0].size  # no parent is anywhere on that path
        return partial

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
        partial = PartialMatch({}, 0, [], [])
        for part, site in pairs:
            partial += self._match(part, site, user, detours)
        return partial

    def _ranked(self, options: Iterable[Option]) -> list[PartialMatch]:
        """Best first. Every option starts from the same bindings, and the best one's are kept."""
        matcher, tried = self.matcher, []
        start = matcher.state()
        for option in options:
            partial = option()
            if partial is not None:
                tried.append((partial, matcher.state()))
            matcher.restore(start)
        if len(tried) > 1:
            tried.sort(key=lambda attempt: (attempt[0].missed - attempt[0].weight, len(attempt[0].mismatches)))
        matcher.restore(tried[0][1])
        return [partial for partial, _ in tried]

    def _furthest_branch(self, part: Part, site: Site, user: Site | None, detours: int) -> PartialMatch:
        before = self.matcher.state()
        partials: dict[Part, PartialMatch] = {}

        def read(branch: Part) -> PartialMatch:
            return partials.setdefault(branch, self._match(branch, site, user, detours))

        best, other = self._ranked(functools.partial(read, branch) for branch in part.children)
        losing = next(branch for branch in part.children if partials[branch] is other)
        best.losing_branches.append(functools.partial(self._why_not, losing, other, before, site, user))
        return best

    def _why_not(
        self, branch: Part, partial: PartialMatch, bindings: MatcherState, site: Site, user: Site | None
    ) -> list[Reason]:
        """For the branch that lost, this reports where TVM stopped, and tries no detours."""
        if partial.missed >= 1:
            self.matcher.restore(bindings)
            partial = self._match(branch, site, user, 0)
        return partial.reasons[:1] + partial.other_branches

    def _constrained(self, part: Part, site: Site, user: Site | None, detours: int) -> PartialMatch:
        inner = part.children[0]

        def with_constraint(reason: Reason) -> Reason:
            """An edit that lets another node in must keep the constraint on the wanted node."""
            edits = [
                replace(edit, part=part) if edit.part is inner and edit.moves_node else edit for edit in reason.edits
            ]
            return replace(reason, edits=edits)

        partial = self._match(inner, site, user, detours)
        partial.mismatches = [_reworded(mismatch, with_constraint) for mismatch in partial.mismatches]
        subject = inner
        while subject.kind in CONSTRAINTS:
            subject = subject.children[0]
        # With something in between, the constraint is about the node that the inner pattern found.
        target = partial.matched.get(subject, site)
        at_target = (mismatch.reason() for mismatch in partial.mismatches if mismatch.site is target)
        if any(reason.cause in (Cause.OP, Cause.KIND, Cause.CONSTANT) for reason in at_target):
            partial.missed += part.weight
        elif self.matcher.satisfies(part, target):
            partial.matched[part] = target
        elif self.matcher.rules.holds(part, target):
            partial += _failure(part.weight, self.reasons.shared_size, part, target, self.matcher.type_matches[-1][1])
        else:
            unmet = PartialMatch(missed=part.weight)
            for reason in self.reasons.constraint(part, target):
                unmet.add(reason)
            partial += unmet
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
        if partial.mismatches:
            partial.mismatches = [_at_call(mismatch, site) for mismatch in partial.mismatches]
        if partial.mismatches and not part.operators and not partial.weight:
            partial.missed += part.weight
        else:
            partial.matched[part] = site
        if not self.matcher.arity_fits(part, site):
            partial += _failure(DETAIL, self.reasons.arity, part, site)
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
        is_reversed = all(matcher.visit(*pair) for pair in zip(args, site.inputs[::-1]))
        matcher.restore(start)
        if not is_reversed:
            return None
        straight = self._match_all(zip(args, site.inputs), site, 0)
        matcher.restore(start)
        if not straight.mismatches:
            return None
        swapped = self._match_all(zip(args, site.inputs[::-1]), site, 0)
        return swapped.add(self.reasons.reversed(part, site, straight.reasons[0]), 2 * DETAIL)

    def _structure(self, part: Part, site: Site, detours: int) -> PartialMatch:
        partial = PartialMatch({part: site})
        pairs = structure_pairs(part, site)
        if pairs is None:
            if part.kind is PartKind.FIELD:
                partial += _failure(DETAIL, self.reasons.index, part, site)
            elif len(part.children) != len(site.inputs):
                partial += _failure(DETAIL, self.reasons.arity, part, site)
            pairs = [] if part.kind is PartKind.FUNCTION else list(zip(part.children, site.inputs))
        partial += self._match_all(pairs, site, detours)
        return partial

    def _detour(self, part: Part, site: Site, user: Site | None, detours: int) -> PartialMatch:
        """The site is the wrong node. Returns the best of three explanations: replaced, in between or absent."""
        if not detours:
            return _failure(part.size, self.reasons.other_node, part, site, user)
        options: list[Option] = [functools.partial(self._replaced, part, site, user, detours)]
        if user is not None and (part.operators or part.kind is not PartKind.CALL):
            for chain, target in _chains_to(part.kind, part.operators, site):
                # A chain through two calls, one of them the pattern's, is the next layer and not an obstacle.
                calls = [node.op for node in chain if node.kind in CALLS]
                if len(calls) < 2 or self.matcher.pattern.operators.isdisjoint(calls):
                    options.append(functools.partial(self._in_between, part, chain, target, user, detours))
        if part.kind in (PartKind.CALL, PartKind.FIELD):
            positions = range(1 if part.kind is PartKind.CALL else 0, len(part.children))
            inner = (
                at for at in positions if part.children[at].size >= 1 and self._may_anchor(part.children[at], site)
            )
            options += [functools.partial(self._absent, part, position, site, user) for position in inner]
        return self._ranked(options)[0] if len(options) > 1 else options[0]() or PartialMatch()

    def _may_anchor(self, part: Part, site: Site) -> bool:
        """False where the site and the part can have nothing in common without a further detour."""
        return bool(part.children or part.redirect) and self.matcher.may_match(part, site)

    def _replaced(self, part: Part, site: Site, user: Site | None, detours: int) -> PartialMatch:
        args = part.children[1:] if part.kind is PartKind.CALL and site.kind is NodeKind.CALL else []
        if any(detours > 1 or self._may_anchor(arg, operand) for arg in args for operand in site.inputs):
            operands = self._operands(part, site, detours - 1)
            if anchors := operands.anchors:
                after = next((operand for operand in site.inputs if operand in anchors), None)
                partial = _failure(part.weight, self.reasons.other_node, part, site, user, after)
                partial += operands
                return partial
        return _failure(part.size, self.reasons.other_node, part, site, user)

    def _in_between(self, part: Part, chain: list[Site], target: Site, user: Site, detours: int) -> PartialMatch:
        cost = sum(BETWEEN_COST if node.kind in CALLS else DETAIL / 2 for node in chain)
        obstacle = next((node for node in chain if node.kind in CALLS), chain[0])
        partial = _failure(cost, self.reasons.in_between, part, obstacle, chain, target, user)
        partial += self._match(part, target, chain[-1], detours - 1)
        return partial

    def _absent(self, part: Part, position: int, site: Site, user: Site | None) -> PartialMatch | None:
        users = self.matcher.graph.users.get(site, [])
        if user is None and any(_is_alike(part, consumer) for consumer in users):
            return None  # a user of the site is the wanted node, and gets its own partial match
        inner = self._match(part.children[position], site, user, 0)
        if site not in inner.anchors:
            return None
        missed = part.size - part.children[position].size + 0.01  # loses a tie to `_replaced`
        partial = _failure(missed, self.reasons.absent, part, site, position, user, users)
        partial += inner
        return partial


def _at_call(mismatch: Mismatch, call: Site) -> Mismatch:
    """An Op is no node of the graph, so a mismatch at an Op is shown at its call."""
    if mismatch.site.kind is not NodeKind.OP:
        return mismatch
    return _reworded(mismatch._replace(site=call), lambda reason: replace(reason, site=call))


def _is_alike(part: Part, site: Site) -> bool:
    return _is_like(part.kind, part.operators, site)


def _is_like(kind: PartKind, operators: tuple[str, ...], site: Site) -> bool:
    if kind is PartKind.CALL:
        return site.op in operators and site.kind is NodeKind.CALL if operators else site.kind in CALLS
    return site.kind is NODE_KINDS.get(kind)


@functools.lru_cache(1 << 14)  # the entries of a table ask for the same operators again and again
def _chains_to(kind: PartKind, operators: tuple[str, ...], site: Site) -> list[tuple[list[Site], Site]]:
    """The shortest chains of nodes from `site` up to a node like such a part."""
    chains = [[site]]
    for _ in range(3):
        chains = [chain for chain in chains if chain[-1].kind in _PASSABLE]
        chains = [chain for chain in chains if sum(node.kind in CALLS for node in chain) <= 2]
        found = [
            (chain, operand)
            for chain in chains
            for operand in chain[-1].inputs[:4]
            if _is_like(kind, operators, operand)
        ]
        if found:
            return found[:2]
        chains = [[*chain, operand] for chain in chains for operand in chain[-1].inputs[:4]]
    return []
