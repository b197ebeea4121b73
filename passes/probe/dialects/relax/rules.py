"""How FuseOpsByPattern treats a match: structure, then the check, then overlap. There is no escape rule."""

from __future__ import annotations

import dataclasses
from typing import Any, Callable

from tvm import relax

from ....protocol.kinds import CALLS, Cause, NodeKind, PartKind
from ....protocol.prose import code, name, plain, say
from ... import compat
from ...patterns.matcher import Matcher
from ...patterns.pass_rules import AnswerAt, ConstantUse, Note, Obstacle, PassRules, SiteCheck, Verdict
from ...patterns.pattern import Part
from ...patterns.sites import Site, SiteGraph, reaches, text_attribute
from ...table import Entry, PassOptions
from .dialect import Relax, fusion_pattern
from .walk import type_of


class RelaxRules(PassRules):
    add, multiply, divide = "relax.add", "relax.multiply", "relax.divide"
    refusals = (Cause.SKIPPED, Cause.CLAIMED, Cause.CHECK, Cause.OVERLAP)

    def type_of(self, site: Site) -> Any:
        return type_of(site.expr)

    def ask(self, part: Part, site: Site, attribute: str | None) -> bool:
        return bool((self.on_wildcard(part, attribute) if part.children else part.obj).match(site.expr))

    def hold_together(self, constraints: list[tuple[Part, Site]]) -> bool:
        values = relax.Tuple([relax.Var("value", self.type_of(site)) for _, site in constraints])
        return bool(relax.dpl.is_tuple([self.on_wildcard(part) for part, _ in constraints]).match(values))

    def commutes(self, part: Part, site: Site) -> bool:
        return site.kind is NodeKind.CALL and site.op in (self.add, self.multiply)

    def swapped(self, parts: list[Part], sites: list[Site]) -> list[tuple[Part, Site]]:
        return list(zip(parts, reversed(sites)))

    def keeps_call_sites(self, options: PassOptions) -> bool:
        return not options.annotate_codegen  # which wraps equal composites in one shared function

    def why_skipped(self, function: str, expr: Any, options: PassOptions) -> Note | None:
        opening = say("FuseOpsByPattern does not look into {}, because ", name(function))
        entry_functions = [str(entry) for listed in options.later_arguments[:1] for entry in listed]
        if entry_functions and function not in entry_functions:
            return Note(opening + "entry_functions does not list it.")
        attrs = dict(compat.attr_items(expr.attrs))
        for key in ("Codegen", "Composite", "Primitive"):
            if attrs.get(key):
                text = say("it has the attribute {}.", name(f"{key}={attrs[key]}"))
                return Note(opening + text, Obstacle.FUNCTION_ATTRIBUTE)
        return None

    def apply(self, mod: Any, entry: Entry, check: SiteCheck, options: PassOptions, order: list[str]) -> Any:
        accepted = []

        def check_context(context: Any) -> Any:
            accepted.append(check(context.matched_expr, context))
            return accepted[-1]

        patterns = [fusion_pattern(dataclasses.replace(entry, check=check_context))]
        fuse = relax.transform.FuseOpsByPattern(patterns, options.bind_constants, False, *options.later_arguments)
        result = fuse(compat.copy_module(mod))
        return result if any(accepted) else mod

    def verdicts(self, matcher: Matcher, answer: AnswerAt, options: PassOptions) -> list[Verdict]:
        verdicts: list[Verdict] = []
        moved_to: dict[Site, Site] = {}
        accepted: dict[Site, Verdict] = {}
        for site in matcher.graph.sites:
            bound = matcher.match(site) if site.kind in (*CALLS, NodeKind.FIELD, NodeKind.TUPLE) else None
            if bound is None or (site.kind not in CALLS and matcher.pattern.root.size < 1):
                continue
            members = _members(site, bound)
            verdict = Verdict(site, bound, members, reaches_check=site.kind in CALLS)
            verdicts.append(verdict)
            earlier = (accepted[member] for member in members[1:] if member in accepted)
            overlapping = [other.root for other in earlier if not set(other.members) <= set(members)]
            if not verdict.reaches_check:
                text = f"FuseOpsByPattern starts only from calls, and this pattern ends in a {site.kind}."
                verdict.refuse(Cause.SKIPPED, Note(plain(text)))
            elif not answer(site).accepted:
                verdict.refuse(Cause.CHECK)
            elif overlapping:
                note = Note(plain("TVM matches from the inputs forwards."))
                verdict.refuse(Cause.OVERLAP, note, overlapping[0], overlapping[0])
            else:
                accepted[site] = verdict
                moved_to.update(dict.fromkeys(members[1:], site))
        why = f"bind_constants is {options.bind_constants}; in Relax no leaf of the pattern decides"
        for verdict in accepted.values():
            _resolve_overlap(verdict, moved_to)
            leaves = {
                sites[0]: part
                for part, sites in verdict.bound.items()
                if sites[0].kind is NodeKind.CONST and not part.children
            }
            verdict.constants = [ConstantUse(leaf, part, options.bind_constants, why) for leaf, part in leaves.items()]
        return verdicts

    def rewrite_verdicts(self, matcher: Matcher, answer: AnswerAt) -> list[Verdict]:
        verdicts = []
        for site in (site for site in matcher.graph.sites if site.node.bound):
            if (bound := matcher.match(site)) is None:
                continue
            verdict = Verdict(site, bound, _members(site, bound))
            verdicts.append(verdict)
            if any(member.node.bound and member.block is not site.block for member in verdict.members):
                verdict.reaches_check = False
                text = "The match is not inside one block, and a rewriter sees only one block's bindings."
                verdict.refuse(Cause.SKIPPED, Note(plain(text), Obstacle.NO_DATAFLOW_BLOCK))
            elif _is_interrupted(verdict.members, site.block):
                verdict.reaches_check = False
                text = "A side effect, or an if, stands between these bindings, and a rewriter does not cross it."
                verdict.refuse(Cause.SKIPPED, Note(plain(text)))
            elif answer(site).accepted:
                verdict.composites = 1
            else:
                verdict.refuse(Cause.CHECK)
        return verdicts

    def composite_name(self, function: Any) -> str | None:
        return text_attribute(function, "Composite")

    def matches(self, graph: SiteGraph) -> Callable[[Any, Site], bool]:
        bindings = relax.analysis.get_var2val(graph.root.expr)
        return lambda pattern, site: bool(pattern.match(site.expr, bindings))

    def visited_in_order(self, graph: SiteGraph) -> list[Site]:
        return [site for site in graph.sites if site.kind in CALLS and site.node.bound]

    def raising_match(self, matcher: Matcher) -> tuple[Site, Note] | None:
        graph = matcher.graph
        for site in graph.sites:
            members = _members(site, matcher.match(site) or {})
            if len(members) > 1 and any(member.aliased for member in members):
                text = say("An alias ({}) sits inside the match, and TVM leaves it outside.", code("b = a"))
                return site, Note(text, Obstacle.ALIAS)
            between = {user for member in members[1:] for user in graph.users.get(member, ()) if user not in members}
            outside = (operand for member in members for operand in member.inputs if operand not in members)
            if any(reaches(operand, between) for operand in outside):
                return site, Note(plain("A value leaves the match and comes back into it."))
        return None


def create() -> PassRules:
    return RelaxRules(Relax())


def _members(root: Site, bound: dict[Part, list[Site]]) -> list[Site]:
    return list(
        dict.fromkeys(
            [root, *(sites[0] for part, sites in bound.items() if part.kind in (PartKind.CALL, PartKind.FIELD))]
        )
    )


def _is_interrupted(members: list[Site], block: Site | None) -> bool:
    """Whether an `if` or an impure call lies between the members, outside a dataflow block."""
    bindings = [] if block is None or block.node.is_dataflow_block else block.inputs
    places = [at for at, binding in enumerate(bindings) if binding in members]
    between = bindings[min(places) : max(places) + 1] if len(places) > 1 else []
    return any(binding.kind is NodeKind.IF or relax.analysis.contains_impure_call(binding.expr) for binding in between)


def _resolve_overlap(verdict: Verdict, moved_to: dict[Site, Site]) -> None:
    """Refuses an accepted match that loses nodes to a later match, or that is not in one dataflow block."""

    def final_root(site: Site) -> Site:
        while site in moved_to:
            site = moved_to[site]
        return site

    root = verdict.root
    kept = [member for member in verdict.members if final_root(member) is root]
    blocks = {member.block for member in kept}
    verdict.composites = sum(block is not None and block.node.is_dataflow_block for block in blocks)
    lost = next((member for member in verdict.members if member not in kept), None)
    if lost:
        text = "TVM gave the node to the later match" + (", and built a truncated composite here." if kept else ".")
        verdict.refuse(Cause.OVERLAP, Note(plain(text)), lost, final_root(lost))
    elif verdict.composites == 0:
        text = "The pattern fits, but these bindings are in no dataflow block, and FuseOpsByPattern fuses only there."
        verdict.refuse(Cause.SKIPPED, Note(plain(text), Obstacle.NO_DATAFLOW_BLOCK))
    elif len(blocks) > 1:
        text = (
            "The match is not inside one dataflow block. "
            "TVM outlines each block's share alone, under the pattern's name."
        )
        verdict.refuse(Cause.SKIPPED, Note(plain(text), Obstacle.NO_DATAFLOW_BLOCK))
