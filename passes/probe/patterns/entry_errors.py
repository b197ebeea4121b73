"""Why an entry makes the pass raise: in the matcher, at a match, or in what the pass does with the result."""

from __future__ import annotations

from ...protocol.kinds import CALLS, Cause, NodeKind, PartKind
from ...protocol.prose import Prose, code, name, plain, say
from .edits import Edit
from .matcher import Matcher
from .pass_rules import Note, PassRules
from .pattern import Part, in_post_order, wildcard
from .pattern_source import one_line
from .reasons import Reason, Reasons
from .sites import Site

MAX_NEARBY = 200


def raised_at(site: Site, error: str, reasons: Reasons, note: Note | None = None) -> Reason:
    message = say("TVM raised at {}: {}.", reasons.phrase(site), error.rstrip("."))
    reason = Reason(Cause.ERROR, site, message, "an answer", error, at=site.operator)
    if note and note.text:
        reason.message, reason.obstacle = message + " " + note.text, note.obstacle
    return reason


def raised_by_matcher(matcher: Matcher, rules: PassRules, reasons: Reasons, error: str) -> tuple[Site, Reason] | None:
    """Where TVM's matcher raises: the site that the entry is meant for, and the smallest sub-pattern that raises."""
    graph, pattern = matcher.graph, matcher.pattern
    raises = rules.matcher_raises(graph)
    first = next((site for site in rules.visited_in_order(graph) if raises(pattern.root, site)), None)
    if first is None:
        return None
    nearby = _upstream(first)
    smallest = ((part, site) for part in in_post_order(pattern.root) if part.children for site in nearby)
    part, node = next(((part, site) for part, site in smallest if raises(part, site)), (pattern.root, first))
    meant = next((site for site in graph.sites if site.kind in CALLS and matcher.match(site)), None)
    if part.kind is PartKind.CALL and len(part.children) < 3 and {rules.multiply, rules.divide} & {*part.operators}:
        return meant or first, _too_few_operands(part, node, meant or first, error, reasons, rules)
    if node.kind is NodeKind.OP:
        node = meant or next(site for site in graph.sites if site.callee is node)
        advice = (
            "TVM tries a pattern's root on operators as well as calls, and has_dtype, has_shape or has_type at "
            "the root raises there. Test the type in the entry's check function instead."
        )
        reason = raised_at(node, error, reasons)
        reason.message = say("TVM raised: {}. {}", error.rstrip("."), advice)  # at any call, not at this one
        return node, reason
    note = _on_attributes(part, node, reasons) if part.kind is PartKind.ATTR else Prose()
    note = note or say("It was trying {}.", code(one_line(part, rules.dialect)))
    return first, raised_at(node, error, reasons, Note(note))


def _upstream(root: Site) -> list[Site]:
    found = [root]
    for site in found:  # grows, nearest first
        found += [operand for operand in site.inputs if operand not in found and len(found) < MAX_NEARBY]
    return found


def _too_few_operands(part: Part, tried_on: Site, site: Site, error: str, reasons: Reasons, rules: PassRules) -> Reason:
    op = part.operators[0]
    template = (
        "{} makes TVM raise: {}. On meeting another operator, here {}, "
        "the matcher reads both operands of a {} pattern, and this one has {}."
    )
    spelled = code(one_line(part, rules.dialect))
    message = say(template, spelled, error.rstrip("."), reasons.phrase(tried_on), name(op), len(part.children) - 1)

    def with_two(call: Part) -> Part:
        return call.with_children([*call.children, wildcard(), wildcard()][:3], open_ended=False, any_arity=False)

    edit = Edit(part, say("Give {} two operands in the pattern", name(op)), with_two)
    return Reason(Cause.ERROR, site, message, "an answer", error, part, op, [edit])


def _on_attributes(part: Part, site: Site, reasons: Reasons) -> Prose:
    if site.kind not in CALLS:
        return Prose()
    present = reasons.values.pairs(site.expr.attrs)
    if not present:
        return plain("has_attr raises on an operator that has no attributes.")
    asked = reasons.values.pairs(part.obj.attrs)
    unset = [key for key in asked if key in present and getattr(site.expr.attrs, key) is None]
    if not unset:
        return Prose()
    return say("has_attr raises on an attribute that was left unset, as {} is here.", name(unset[0]))
