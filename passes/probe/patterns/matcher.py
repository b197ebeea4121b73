"""A Python model of TVM's DFPatternMatcher: greedy, in the same order, with the same memo.

TVM only says whether a pattern matches; this model shows where it stops. TVM itself tests leaves and constraints.
"""

from __future__ import annotations

from typing import Dict, Iterable, List, Tuple

from ...protocol.kinds import CALLS, CONSTRAINTS, NodeKind, PartKind
from ...protocol.patterns import NO_PART
from .match_rules import MatchRules
from .pattern import Part, Pattern
from .sites import MATCHED_AS_VARIABLES, Site, SiteGraph

# The kind of node that each structural part, other than a call, matches.
NODE_KINDS = {
    PartKind.TUPLE: NodeKind.TUPLE,
    PartKind.UNORDERED: NodeKind.TUPLE,
    PartKind.FIELD: NodeKind.FIELD,
    PartKind.FUNCTION: NodeKind.FUNCTION,
    PartKind.IF: NodeKind.IF,
    PartKind.LET: NodeKind.SCOPE,
}
MatcherState = Tuple[Dict[Part, List[Site]], List[Part], List[Tuple[Part, Site]]]


class Matcher:
    def __init__(self, pattern: Pattern, graph: SiteGraph, rules: MatchRules) -> None:
        self.pattern = pattern
        self.graph = graph
        self.rules = rules
        self.memo: dict[Part, list[Site]] = {}  # DFPatternMatcher's memo_
        self.matched_parts: list[Part] = []  # the memo's keys in order, for rolling back
        self.off_path: Site | None = None  # where a dominator's path last broke
        self.type_matches: list[tuple[Part, Site]] = []  # the matched type constraints, which may fix symbolic sizes
        self._memoize = True
        self._counterparts = {rules.multiply: rules.divide, rules.divide: rules.multiply}

    def match(self, site: Site) -> dict[Part, list[Site]] | None:
        root = self.pattern.root
        if not self.may_match(root, site):
            return None
        self.reset()
        return self.memo if self.visit(root, site) else None

    def may_match(self, part: Part, site: Site) -> bool:
        """A quick test of the operator alone. A product may match a quotient, and the other way round."""
        operators = part.operators
        return not operators or site.op in operators or self._counterparts.get(site.op) in operators

    def reset(self) -> None:
        self.memo, self.matched_parts, self.type_matches, self._memoize = {}, [], [], True

    def state(self) -> MatcherState:
        return dict(self.memo), list(self.matched_parts), self.type_matches

    def restore(self, state: MatcherState) -> None:
        self.memo, self.matched_parts, self.type_matches = dict(state[0]), list(state[1]), state[2]

    def visit(self, part: Part, site: Site) -> bool:
        if self._memoize and part in self.memo:
            first = self.memo[part][0]
            # An inlined composite has its own copy of each constant, so constants are compared by expression.
            return first is site or (site.kind is NodeKind.CONST and first.expr.same_as(site.expr))
        watermark, type_matches = len(self.matched_parts), self.type_matches
        if self._dispatch(part, site):
            self.memo[part] = [*self.memo.get(part, ()), site]
            self.matched_parts.append(part)
            return True
        self._clear_map(watermark)
        self.type_matches = type_matches  # As in TVM, swapping the operands of an add does not roll this back.
        return False

    def satisfies(self, constraint: Part, site: Site) -> bool:
        if not self.rules.holds(constraint, site):
            return False
        if constraint.kind is not PartKind.TYPE or not self.pattern.literals.declarations:
            return True
        together = [*self.type_matches, (constraint, site)]
        if len(together) > 1 and not self.rules.hold_together(together):
            return False
        self.type_matches = together
        return True

    def _clear_map(self, watermark: int) -> None:
        for part in self.matched_parts[watermark:]:
            self.memo.pop(part, None)
        del self.matched_parts[watermark:]

    def _visit_all(self, pairs: Iterable[tuple[Part, Site]]) -> bool:
        watermark = len(self.matched_parts)
        if all(self.visit(part, site) for part, site in pairs):
            return True
        self._clear_map(watermark)
        return False

    def _dispatch(self, part: Part, site: Site) -> bool:
        kind, children = part.kind, part.children
        if kind is PartKind.WILDCARD:
            return part.redirect is None or self.visit(part.redirect, site)
        if kind is PartKind.OP:
            return site.kind is NodeKind.OP and site.op == part.text
        if kind is PartKind.CALL:
            return site.kind in CALLS and self.may_match(part, site) and self._call(part, site)
        if kind is PartKind.ALT:
            return self.visit(children[0], site) or self.visit(children[1], site)
        if kind is PartKind.AND:
            return self.visit(children[0], site) and self.visit(children[1], site)
        if kind is PartKind.NOT:
            return not self.visit(children[0], site)
        if kind in CONSTRAINTS:
            return self.visit(children[0], site) and self.satisfies(part, site)
        if kind is PartKind.DOMINATOR:
            return self._dominator(part, site)
        if kind is PartKind.UNORDERED:
            fits = site.kind is NodeKind.TUPLE and len(children) == len(site.inputs)
            return fits and self._any_order(children, site.inputs)
        if kind in (PartKind.CONST, PartKind.VAR, PartKind.EXPR, PartKind.LEAF):
            may_hold = site.kind in MATCHED_AS_VARIABLES if kind is PartKind.VAR else True
            return may_hold and self.rules.holds(part, site)
        pairs = structure_pairs(part, site)
        return pairs is not None and self._visit_all(pairs)

    def _call(self, part: Part, site: Site) -> bool:
        callee, *args = part.children
        assert site.callee
        if not self.visit(callee, site.callee):
            return self._reassociated(part, site)
        if part.any_arity:
            return True
        if not self.arity_fits(part, site):
            return False
        if self._visit_all(zip(args, site.inputs)):
            return True
        return self.rules.commutes(part, site) and self._visit_all(self.rules.swapped(args, site.inputs))

    def arity_fits(self, part: Part, site: Site) -> bool:
        extra = len(site.inputs) - len(part.children) + 1
        return part.any_arity or extra == 0 or (extra > 0 and part.open_ended)

    def _reassociated(self, part: Part, site: Site) -> bool:
        """(a * b) / c matches a * (b / c), and the other way round."""
        multiply, divide = self.rules.multiply, self.rules.divide

        def is_call(candidate: Part, op: str) -> bool:
            return candidate.kind is PartKind.CALL and len(candidate.children) == 3 and candidate.children[0].text == op

        def call(like: Part, left: Part, right: Part) -> Part:
            return like.with_children([like.children[0], left, right], number=NO_PART)

        # In Relax the operands are variables, which this test in TVM does not look through.
        operands = [operand.op for operand in site.inputs if operand.kind is NodeKind.CALL and not operand.node.bound]
        if is_call(part, divide) and is_call(part.children[1], multiply) and site.op == multiply and divide in operands:
            product, divisor = part.children[1:]
            factors = product.children[1:]
            return any(self.visit(call(product, factors[1 - i], call(part, factors[i], divisor)), site) for i in (0, 1))
        if is_call(part, multiply) and site.op == divide and multiply in operands:
            for quotient, factor in (part.children[1:], part.children[:0:-1]):
                if is_call(quotient, divide):
                    product = call(part, quotient.children[1], factor)
                    return self.visit(call(quotient, product, quotient.children[2]), site)
        return False

    def _any_order(self, parts: list[Part], sites: list[Site]) -> bool:
        # Like TVM, this keeps the bindings of a failed arrangement.
        return not parts or any(
            self.visit(parts[0], site) and self._any_order(parts[1:], sites[:i] + sites[i + 1 :])
            for i, site in enumerate(sites)
        )

    def _dominator(self, part: Part, site: Site) -> bool:
        parent, path, child = part.children
        self.off_path = None
        if not self.visit(child, site):
            return False
        on_path = self._matches_path(parent, path, site)
        self._memoize = True
        if not on_path:
            return False
        stack = [site]
        while stack:
            for below in self.graph.dominated_by(stack.pop()):
                if self.visit(parent, below):
                    return True
                stack.append(below)
        return False

    def _matches_path(self, parent: Part, path: Part, site: Site) -> bool:
        """Whether every path back from `site` reaches `parent` through nodes that match `path`."""

        def operands(user: Site) -> list[Site]:
            skips_leaves = self.rules.dominator_skips_leaves and user.kind in CALLS
            skipped = (NodeKind.CONST, *MATCHED_AS_VARIABLES) if skips_leaves else ()
            return [operand for operand in reversed(user.flow_inputs()) if operand.kind not in skipped]

        stack, current = operands(site), site
        while True:
            if self.rules.dominator_skips_leaves and not operands(current):
                self.off_path = current
                return False
            while stack:
                current = stack.pop()
                self._memoize = True
                if not self.visit(parent, current):
                    break
            else:
                return True
            self._memoize = False
            if not self.visit(path, current):
                self.off_path = current
                return False
            stack += operands(current)


def structure_pairs(part: Part, site: Site) -> list[tuple[Part, Site]] | None:
    """Pairs the children of a tuple, field, function, if or let pattern with the node's. None if they cannot pair."""
    if site.kind is not NODE_KINDS.get(part.kind) or part.kind is PartKind.UNORDERED:
        return None
    operands = site.inputs
    if part.kind is PartKind.LET:
        operands = [operands[0], *operands[0].inputs, operands[1]]
    elif part.any_arity:
        operands = operands[-1:] if part.kind is PartKind.FUNCTION else []
    elif part.kind is PartKind.FIELD and part.text not in ("-1", site.op[1:]):
        return None
    return list(zip(part.children, operands)) if len(operands) == len(part.children) else None
