"""How MergeComposite treats a match: structure first, then overlap and escape, then the check."""

from __future__ import annotations

import functools
from typing import Any, Callable

import tvm
from tvm import relay
from tvm.relay import dataflow_pattern

from ....protocol.kinds import CALLS, Cause, NodeKind, PartKind
from ....protocol.prose import name, plain, say
from ... import compat
from ...patterns.matcher import Matcher
from ...patterns.pass_rules import AnswerAt, ConstantUse, Note, Obstacle, PassRules, SiteCheck, Verdict
from ...patterns.pattern import Part
from ...patterns.sites import Site, SiteGraph, text_attribute
from ...table import Entry, PassOptions
from ...values import is_constant
from .dialect import Relay

_SHARED_FREELY = (NodeKind.OP, NodeKind.FUNCTION, NodeKind.CONST)
_LEAF_NAMES = {PartKind.CONST: "is_constant()", PartKind.EXPR: "is_expr()", PartKind.WILDCARD: "wildcard()"}


class RelayRules(PassRules):
    add, multiply, divide = "add", "multiply", "divide"
    refusals = (Cause.SKIPPED, Cause.CLAIMED, Cause.OVERLAP, Cause.ESCAPE, Cause.CHECK)
    accepts_are_matches = True

    @functools.cached_property
    def dominator_skips_leaves(self) -> bool:  # type: ignore[override]
        """Later releases let a variable or a constant feed a dominator's path. So this release is tested."""
        dpl, x = dataflow_pattern, relay.var("x")
        pattern = dpl.dominates(dpl.is_op("exp")(dpl.wildcard()), dpl.is_op("abs")(None), dpl.is_op("add")(None))
        return bool(pattern.match(relay.exp(x) + x))

    def type_of(self, site: Site) -> Any:
        ty = None if site.typed_expr is None else site.typed_expr._checked_type_
        return site.expr.type_annotation if ty is None and site.kind is NodeKind.PARAM else ty

    def ask(self, part: Part, site: Site, attribute: str | None) -> bool:
        # TVM indexes everything upstream of the node to match, so we pass a stand-in without inputs.
        subject = site.expr
        if part.kind in (PartKind.CONST, PartKind.VAR):
            return compat.class_name(subject) in ("Constant", "Var") and bool(part.obj.match(subject))
        if part.kind is PartKind.EXPR:
            return bool(compat.structural_equal(part.obj.expr, subject))
        if part.kind is PartKind.ATTR:
            if site.kind in CALLS:
                subject = relay.Call(tvm.ir.Op.get("add"), [], subject.attrs)
            return bool(self.on_wildcard(part, attribute).match(subject))
        ty = self.type_of(site)
        return ty is not None and bool(self.on_wildcard(part).match(relay.Var("value", ty)))

    def commutes(self, part: Part, site: Site) -> bool:
        return part.children[0].kind is PartKind.OP and part.children[0].text in (self.add, self.multiply)

    def swapped(self, parts: list[Part], sites: list[Site]) -> list[tuple[Part, Site]]:
        return list(zip(reversed(parts), sites))

    def is_hidden_default(self, site: Site, attribute: str) -> bool:
        printed = relay.Call(site.expr.op, [], site.expr.attrs).astext(show_meta_data=False)
        return f"{attribute}=" not in printed and "meta[" not in printed

    def keeps_call_sites(self, options: PassOptions) -> bool:
        return not options.is_partition_call

    def why_skipped(self, function: str, expr: Any, options: PassOptions) -> Note | None:
        attrs = {} if options.is_partition_call else dict(compat.attr_items(expr.attrs))
        for key in ("Compiler", "Extern", "SkipOptimization"):
            if key in attrs and (key == "Compiler" or int(attrs[key])):
                template = "MergeComposite does not look into {}, because it has the attribute {}."
                text = say(template, name(f"@{function}"), name(f"{key}={attrs[key]}"))
                return Note(text, Obstacle.FUNCTION_ATTRIBUTE)
        return None

    def apply(self, mod: Any, entry: Entry, check: SiteCheck, options: PassOptions, order: list[str]) -> Any:
        """What MergeComposite does for one entry, without its type check of the whole module after every function."""
        functions, rewritten, needs_types = compat.functions_of(mod), {}, False
        for key in order:
            function = functions.get(key)
            if isinstance(function, relay.Function) and not self.why_skipped(key, function, options):
                result = entry.pattern.partition(function, {"Composite": entry.name}, lambda root: check(root, root))
                needs_types = needs_types or not self.dialect.is_typed(function)
                if not result.same_as(function):
                    rewritten[key] = result
        if not rewritten and not needs_types:
            return mod
        table = {var: rewritten.get(str(var.name_hint), function) for var, function in mod.functions.items()}
        result = compat.with_functions(mod, table)
        return result if options.is_partition_call else self.dialect.typed(result)

    def verdicts(self, matcher: Matcher, answer: AnswerAt, options: PassOptions) -> list[Verdict]:
        verdicts: list[Verdict] = []
        claimed_by: dict[Site, Site] = {}
        in_composites: set[Site] = set()
        for site in reversed(matcher.graph.sites):
            if site.kind is NodeKind.FUNCTION and self.composite_name(site.expr) is not None:
                in_composites.update(_upstream(site, set()) if site not in claimed_by else ())
            bound = None if site in in_composites else matcher.match(site)
            if bound is None:
                continue
            inputs, constants = _inputs(matcher, bound)
            members = _upstream(site, inputs)
            verdict = Verdict(site, bound, [member for member in members if member.kind not in _SHARED_FREELY])
            verdicts.append(verdict)
            if matcher.pattern.root.kind is PartKind.FUNCTION:
                text = "TVM does not partition with a pattern whose root is a function, rather than a call to one."
                verdict.refuse(Cause.SKIPPED, Note(plain(text)))
            else:
                _refuse_if_shared(verdict, matcher.graph, set(members), claimed_by)
            verdict.reaches_check = not verdict.refusal and site in members
            if verdict.reaches_check:
                claimed_by.update(dict.fromkeys(members, site))
                verdict.composites = int(answer(site).accepted)
                verdict.refusal = None if verdict.composites else Cause.CHECK
                verdict.constants = [ConstantUse(leaf, part, leaf not in inputs, why) for leaf, part, why in constants]
            elif not verdict.refusal:
                text = "The pattern's root is one of its inputs, so there is nothing to outline."
                verdict.refuse(Cause.SKIPPED, Note(plain(text)))
        return verdicts[::-1]

    def composite_name(self, function: Any) -> str | None:
        """A function that has `Composite` alone is matched into like any other."""
        made_from = text_attribute(function, "PartitionedFromPattern")
        return None if made_from is None else text_attribute(function, "Composite") or made_from

    def matches(self, graph: SiteGraph) -> Callable[[Any, Site], bool]:
        return lambda pattern, site: bool(pattern.match(site.expr))

    def visited_in_order(self, graph: SiteGraph) -> list[Site]:
        operators = [site.callee for site in graph.sites if site.kind is NodeKind.CALL and site.callee]
        return [*operators[:1], *reversed(graph.sites)]


def create() -> PassRules:
    return RelayRules(Relay())


def _upstream(root: Site, stops: set[Site]) -> list[Site]:
    found, stack = {}, [root]
    while stack:
        site = stack.pop()
        if site not in stops and site not in found:
            found[site] = True
            operands = [] if site.kind in (NodeKind.LET, NodeKind.UNPACKED) else site.inputs
            stack += [*operands, *([site.callee] if site.kind is NodeKind.APPLY and site.callee else [])]
            stack += site.inputs[0].inputs if site.kind is NodeKind.SCOPE else []
    return list(found)


def _inputs(matcher: Matcher, bound: dict[Part, list[Site]]) -> tuple[set[Site], list[tuple[Site, Part, str]]]:
    """The nodes that become the composite's arguments, and for each constant the leaf that decides."""
    interior: set[Site] = set()
    for part in matcher.pattern.parts:
        if part.kind is PartKind.DOMINATOR:
            interior.update(bound.get(part.children[0], ()), bound.get(part.children[1], ()))
        elif part.kind is PartKind.FUNCTION:
            interior.update(inner for site in bound.get(part, ()) for inner in _upstream(site.inputs[-1], set()))
    inputs: set[Site] = set()
    constants: dict[Site, tuple[Site, Part, str]] = {}
    for part in matcher.pattern.parts:
        sites = bound.get(part, [])
        if part.any_arity and part.kind is not PartKind.FUNCTION:
            sites = [operand for site in sites for operand in site.inputs]
        elif part.children or part.redirect:
            continue
        embeds = part.kind is PartKind.CONST or (part.kind is PartKind.EXPR and is_constant(part.obj.expr))
        for site in sites:
            if site in interior or site.kind in (NodeKind.OP, NodeKind.FUNCTION):
                continue
            if site.kind is NodeKind.CONST and site not in inputs:
                leaf = _LEAF_NAMES.get(part.kind, "None for the arguments")
                constants[site] = (site, part, f"{leaf} matched it")
            if not (embeds and site.kind is NodeKind.CONST):
                inputs.add(site)
    return inputs, list(constants.values())


def _refuse_if_shared(verdict: Verdict, graph: SiteGraph, members: set[Site], claimed_by: dict[Site, Site]) -> None:
    taken = next((site for site in [verdict.root, *verdict.members] if site in claimed_by), None)
    if taken:
        verdict.refuse(Cause.OVERLAP, Note(plain("TVM matches from the output backwards.")), taken, claimed_by[taken])
        return
    for member in verdict.members:
        for user in graph.users.get(member, ()) if member is not verdict.root else ():
            if user not in members and not graph.post_dominates(verdict.root, user):
                verdict.refuse(Cause.ESCAPE, culprit=member, other=user)
                return
