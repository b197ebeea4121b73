"""Describes one mismatch: what was expected, what was found, and the pattern edits that would remove it."""

from __future__ import annotations

import dataclasses
import functools
import json
import re
from dataclasses import dataclass, field
from typing import Any, Callable

from ...protocol.ir import Attrs
from ...protocol.kinds import CALLS, CONSTRAINTS, Cause, NodeKind, PartKind
from ...protocol.patterns import CheckReason
from ...protocol.prose import Prose, Words, code, joined, name, plain, plural, say
from .. import compat
from ..error_text import TVM_ERRORS
from ..values import Values, data_of, dimensions_of, dtype_of, is_constant, twice
from .edits import Edit, can_be_left_out, is_interchangeable
from .literals import Literals
from .match_rules import MatchRules
from .pass_rules import Obstacle
from .pattern import Part, call_to, global_name, wanted_type, wildcard
from .python_names import PythonNames
from .sites import MATCHED_AS_VARIABLES, Site, phrase

# What is called is what a pattern is about, so no edit may make it a wildcard.
_CALLEES = (NodeKind.GLOBAL, NodeKind.EXTERN, NodeKind.OP, NodeKind.FUNCTION)
_NOUNS = {
    PartKind.FIELD: "a tuple field",
    PartKind.UNORDERED: "a tuple",
    PartKind.IF: "an if",
    PartKind.LET: "a let expression",
}


@dataclass
class Reason:
    """Why one site is not a match. A site may have several."""

    cause: Cause
    site: Site
    message: Prose
    expected: Words = ""
    found: Words = ""
    part: Part | None = None
    at: str | None = None
    edits: list[Edit] = field(default_factory=list)
    involved: list[Site] = field(default_factory=list)  # further nodes that are in the way
    stands_in: bool = False  # the site is another operator in the wanted one's place, and its operands match
    stands_between: bool = False  # the site is an extra node between two that match
    # Replaces `found` when sites are merged into one miss, where `found` holds a node's own name or size.
    merge_key: str | None = None
    check: CheckReason | None = None
    obstacle: Obstacle | None = None
    is_order: bool = False  # the operands match, but in the other order

    @property
    def signature(self) -> tuple[Any, ...]:
        alike = str(self.found) if self.merge_key is None else self.merge_key
        return self.cause, self.part, self.at, alike, bool(self.involved)


def takes_one_tuple(part: Part, site: Site) -> bool:
    """The pattern lists as arguments what the operator takes as the fields of its one argument."""
    is_call = part.kind is PartKind.CALL and len(part.children) > 2
    return is_call and len(site.inputs) == 1 and site.inputs[0].kind is NodeKind.TUPLE


def _fitted(args: list[Part], count: int) -> list[Part]:
    return (args + [wildcard() for _ in range(count)])[:count]


def _stem(kernel: str) -> str:
    """TVM numbers the kernels of one operator: `matmul`, `matmul1` and so on."""
    return re.sub(r"\d+(?=_|$)", "", kernel)


def wanted(part: Part) -> Prose:
    if part.operators:
        return joined(" or ", map(name, part.operators))
    return plain(_NOUNS.get(part.kind, f"a {part.kind}"))


class Reasons:
    """Builds a Reason for each way in which a part can fail to match a node."""

    def __init__(self, rules: MatchRules, values: Values, literals: Literals) -> None:
        self.rules = rules
        self.literals = literals
        self.values = values
        self.phrase: Callable[[Site], Prose] = functools.lru_cache(None)(functools.partial(phrase, values=values))

    def _place(self, site: Site, user: Site | None) -> Prose:
        if user is None or user is site or site not in user.inputs:
            return Prose()
        position = f"operand {user.inputs.index(site)}" if len(user.inputs) > 1 else "the input"
        if user.inputs.count(site) > 1:
            position = "an operand"
        return say(" as {} of {}", position, self.phrase(user))

    def other_node(self, part: Part, site: Site, user: Site | None, after: Site | None = None) -> Reason:
        found = self.phrase(site)
        place = " after " + self.phrase(after) if after else self._place(site, user)
        message = say("Expected {}{}, found {}.", wanted(part), place, found)
        if part.kind is PartKind.OP and site.kind is NodeKind.CALL:
            template = "The pattern has {}{}, which is the operator itself and matches no call. Give it operands."
            message = say(template, code(f'is_op("{part.text}")'), place)
        reason = Reason(Cause.KIND, site, message, wanted(part), found, part, site.operator, merge_key=site.kind)
        if site.kind is NodeKind.CALL and part.kind is PartKind.CALL:
            reason.cause, reason.merge_key = Cause.OP, None
        reason.stands_in = after is not None
        is_root = user is None and after is not None
        if reason.cause is Cause.OP and is_interchangeable(part.operators, site.op, is_root):
            text = say("Allow {} beside {}", name(site.op), wanted(part))
            reason.edits = [
                Edit(part, text, lambda old: old | call_to(site.op, _fitted(old.children[1:], len(site.inputs))))
            ]
        return reason

    def in_between(self, part: Part, obstacle: Site, chain: list[Site], target: Site, user: Site) -> Reason:
        """`chain` runs from the user's operand up to the node that the pattern wanted there."""
        named = [site for site in chain if site.kind in CALLS] or chain
        found = joined(" and ", map(self.phrase, reversed(named)))
        verb = "stand" if len(named) > 1 else "stands"
        message = say("{} {} between {} and {}.", found.capitalised(), verb, self.phrase(target), self.phrase(user))
        if chain[0].kind is NodeKind.LET:
            message += " The matcher does not look through let bindings."
        cause = Cause.OP if obstacle.kind is NodeKind.CALL else Cause.KIND
        reason = Reason(cause, obstacle, message, wanted(part), found, part, obstacle.operator, involved=chain)
        reason.stands_between = True
        reason.merge_key = " ".join(site.op or site.kind for site in chain)

        def or_through_chain(old: Part) -> Part:
            inner, below = old, target
            for site in reversed(chain):
                if site.kind is NodeKind.FIELD:
                    inner = Part(PartKind.FIELD, [inner], str(site.node.index))
                else:
                    inner = call_to(site.op, [inner if operand is below else wildcard() for operand in site.inputs])
                below = site
            return old | inner

        if all(site.kind in (NodeKind.CALL, NodeKind.FIELD) for site in chain):
            steps = (name(site.operator or f"is_tuple_get_item(..., {site.node.index})") for site in reversed(chain))
            text = say("Allow {} after {}", joined(" then ", steps), wanted(part))
            reason.edits = [Edit(part, text, or_through_chain, moves_node=True)]
        return reason

    def not_followed(self, part: Part, site: Site, users: list[Site]) -> Reason:
        found = self.phrase(site)
        others = [self.phrase(node) for node in users if node.kind in (*CALLS, NodeKind.TUPLE, NodeKind.FIELD)]
        goes_to = "goes to " + joined(" and ", others[:3]) if others else plain("is returned")
        message = say("Expected {} after {}, whose result {}.", wanted(part), found, goes_to)
        cause = Cause.OP if part.kind is PartKind.CALL else Cause.KIND
        return Reason(cause, site, message, wanted(part), found, part, site.operator, merge_key=f"no {found}")

    def absent(self, part: Part, site: Site, position: int, user: Site | None, users: list[Site]) -> Reason:
        reason = self.not_followed(part, site, users)
        if user:
            template = "Expected {} between {} and {}, and there is none."
            reason.message = say(template, wanted(part), self.phrase(site), self.phrase(user))
        if can_be_left_out(part, part.children[position], is_root=user is None):

            def or_without(old: Part) -> Part:
                bare = old
                while bare.kind in CONSTRAINTS:
                    bare = bare.children[0]
                return old | bare.children[position]

            reason.edits = [Edit(part, say("Make {} optional", wanted(part)), or_without, moves_node=True)]
        return reason

    def arity(self, part: Part, site: Site) -> Reason:
        is_call, is_function = part.kind is PartKind.CALL, part.kind is PartKind.FUNCTION
        count = len(site.inputs) - is_function
        expected = len(part.children) - (is_call or is_function)
        counted = plural(count, "argument" if is_call else "parameter" if is_function else "field")
        what = self.phrase(site) if is_call else f"The {site.kind}"
        message = say("{} has {} here; the pattern gives it {}.", what, counted, expected)

        def or_fitted(old: Part) -> Part:
            return old | old.with_children(old.children[:is_call] + _fitted(old.children[is_call:], count))

        keeps_operators = all(child.size < 1 for child in part.children[is_call + count :])
        edits = [Edit(part, plain(f"Allow {counted}"), or_fitted)] if keeps_operators and not is_function else []
        if takes_one_tuple(part, site):
            fields = len(site.inputs[0].inputs)
            message += say(" It takes them as one tuple, of {}, which needs {}.", fields, name("is_tuple([...])"))

            def wrapped(old: Part) -> Part:
                return old.with_children([old.children[0], Part(PartKind.TUPLE, _fitted(old.children[1:], fields))])

            edit = Edit(part, say("Put {} around the arguments", name("is_tuple([...])")), wrapped)
            edits = [edit] if fields >= expected else []
        elif is_call and count > expected:
            message += say(" The next is {}.", self.phrase(site.inputs[expected]))
        return Reason(Cause.ARITY, site, message, expected, count, part, site.operator, edits)

    def reversed(self, part: Part, site: Site, first: Reason) -> Reason:
        """The operands match only when swapped. `first` is the mismatch in the written order."""
        why = plain("only add and multiply commute")
        if site.op in (self.rules.add, self.rules.multiply):
            callee = part.children[0].kind
            other = "an alternative of operators" if callee is PartKind.ALT else "any other pattern for the operator"
            why = say("TVM tries both orders only under a bare {}, not under {}", code(f'is_op("{site.op}")'), other)
        note = say(" The operands of {} are the other way round, and {}.", self.phrase(site), why)
        text = plain("Allow the other operand order")
        edit = Edit(part, text, lambda old: old | old.with_children([old.children[index] for index in (0, 2, 1)]))
        return dataclasses.replace(first, part=part, message=first.message + note, edits=[edit], is_order=True)

    def index(self, part: Part, site: Site) -> Reason:
        found, whole = site.node.index, self.phrase(site.inputs[0])
        message = say("The pattern takes field {} of {}; the graph takes field {}.", part.text, whole, found)
        text = plain(f"Allow index {found}")
        edit = Edit(part, text, lambda old: old | old.with_children(old.children, text=str(found)))
        return Reason(Cause.INDEX, site, message, part.text, found, part, edits=[edit])

    def identity(self, part: Part, site: Site, first: Site, user: Site | None) -> Reason:
        expected, found = self.phrase(first), self.phrase(site)
        message = say(
            "The pattern uses one object in several places, and it already stands for {}. So it cannot be {}{}.",
            expected,
            "another node, also " + found if str(expected) == str(found) else found,
            self._place(site, user),
        )
        at = user.operator if user else site.operator
        return Reason(Cause.IDENTITY, site, message, expected, found, part, at, merge_key="")

    def leaf(self, part: Part, site: Site, user: Site | None) -> Reason:
        place = self._place(site, user)
        loosen = Edit(part, say("Allow {}{}", name("wildcard()"), place), lambda old: old | wildcard())

        def mismatch(cause: Cause, expected: Words, merge_key: str, at: str | None = site.operator) -> Reason:
            message = say("Expected {}{}, found {}.", expected, place, self.phrase(site))
            edits = [] if site.kind in _CALLEES else [loosen]
            return Reason(cause, site, message, expected, self.phrase(site), part, at, edits, merge_key=merge_key)

        wants_value = part.kind is PartKind.EXPR and is_constant(part.obj.expr)
        if wants_value and site.kind is NodeKind.CONST:
            return self._other_value(part, site, place, loosen)
        if wants_value or part.kind is PartKind.CONST:
            return mismatch(Cause.CONSTANT, "a constant", site.op or site.kind)
        if part.kind is PartKind.VAR and site.kind in MATCHED_AS_VARIABLES and part.text not in ("", site.node.name):
            found = site.node.name
            message = say('Expected a variable named "{}"{}; this one is named "{}".', part.text, place, found)
            other = Part(PartKind.VAR, spelled=f"is_var({self.literals.value(found)})")
            edit = Edit(part, "Allow " + name(other.spelled), lambda old: old | other)
            return Reason(Cause.NAME, site, message, part.text, found, part, edits=[edit])
        if part.kind is PartKind.VAR:
            noun = "a dataflow variable" if compat.class_name(part.obj) == "DataflowVarPattern" else "a variable"
            reason = mismatch(Cause.KIND, noun, site.kind)
            if site.node.bound:
                reason.message += " The matcher replaces a bound variable by its value before it compares."
            return reason
        if compat.class_name(part.obj) == "PrimArrPattern":
            return mismatch(Cause.SHAPE if site.kind is NodeKind.VALUE else Cause.VALUE, name(part.text), "", None)
        is_named = part.kind is PartKind.LEAF and site.kind in (NodeKind.GLOBAL, NodeKind.EXTERN)
        reason = mismatch(Cause.NAME if is_named else Cause.VALUE, name(part.text), "", None)
        if is_named and site.kind is NodeKind.GLOBAL and _stem(site.op) == _stem(global_name(part.obj)):
            other = Part(PartKind.LEAF, spelled=f"is_gv({self.literals.value(site.op)})")
            reason.edits = [Edit(part, "Allow " + name(other.spelled), lambda old: old | other)]
        return reason

    def _other_value(self, part: Part, site: Site, place: Prose, loosen: Edit) -> Reason:
        sides = [self.values.pair(constant)[0] for constant in (part.obj.expr, site.expr)]
        dtypes = [str(data_of(constant).dtype) for constant in (part.obj.expr, site.expr)]
        shows_dtype = dtypes[0] != dtypes[1] or sides[0] == sides[1]
        expected, found = (f"{side} ({dtype})" if shows_dtype else side for side, dtype in zip(sides, dtypes))
        message = say("Expected the constant {}{}, found {}.", expected, place, found)
        if expected == found:
            message = say("The constant{} holds other values than the pattern's.", place)
        any_constant = Edit(part, "Allow any constant" + place, lambda _: Part(PartKind.CONST))
        return Reason(Cause.VALUE, site, message, expected, found, part, edits=[any_constant, loosen])

    def rejected(self, part: Part, site: Site) -> Reason:
        inner = part.children[0]
        cause = Cause(inner.kind.value) if inner.kind in CONSTRAINTS else Cause.OP if inner.operators else Cause.KIND
        expected, found = say("anything but {}", inner.text or wanted(inner)), self.phrase(site)
        message = say("Expected {}, found {}, which the pattern excludes with ~.", expected, found)
        return Reason(cause, site, message, expected, found, part, site.operator)

    def dominator(self, part: Part, site: Site, off_path: Site | None, leak: Site | None) -> Reason:
        parent, child = wanted(part.children[0]), self.phrase(site)
        if off_path is None:
            found = "a use by " + self.phrase(leak) if leak else plain("a use that does not")
            message = say("Every use of {} must lead to {}, and there is {}.", parent, child, found)
            expected = say("every use of {} to lead here", parent)
            return Reason(Cause.DOMINATOR, site, message, expected, found, part, involved=[leak] if leak else [])
        found = self.phrase(off_path)
        template = "On the way back from {}, {} matches neither the path pattern nor the parent ({})."
        message, expected = say(template, child, found, parent), "the path pattern or " + parent
        return Reason(Cause.DOMINATOR, off_path, message, expected, found, part, merge_key=off_path.op or off_path.kind)

    def constraint(self, part: Part, site: Site) -> list[Reason]:
        drop = Edit(part, "Drop " + name(f"has_{part.kind}({part.text})"), lambda old: old.children[0])
        if part.kind is PartKind.ATTR:
            keys = [key for key, _ in compat.attr_items(part.obj.attrs)]
            failing = [key for key in keys if not self.rules.holds(part, site, key)] or keys
            return [self._attribute(part, site, key, failing, drop) for key in failing]
        ty, pair, edits = self.rules.type_of(site), self.values.pair, [drop]
        asked, actual = twice(part.text), twice("no type") if ty is None else self.values.type_pair(ty)
        if part.kind is PartKind.TYPE:
            asked = self.values.type_pair(wanted_type(part.obj))
        elif part.kind is PartKind.SHAPE and compat.class_name(getattr(ty, "shape", None)) in ("Array", "ShapeExpr"):
            asked, actual = pair(part.obj.shape), pair(dimensions_of(ty))
            edits[:0] = self._allowing(part, lambda literals: literals.shape(dimensions_of(ty)))
        elif part.kind is PartKind.DTYPE and compat.class_name(ty).startswith("Tensor"):
            actual = twice(dtype_of(ty))
            edits.insert(0, _allow(part, json.dumps(actual[0])))
        prints_alike = asked[0] == actual[0]
        expected, found = asked[prints_alike], actual[prints_alike]
        owner = self.phrase(site).capitalised()
        message = say("{} has {} {}; the pattern asks for {}.", owner, part.kind, name(found), name(expected))
        if prints_alike:
            message += " TVM counts integer widths, which it does not print."
        elif "?" in expected:
            message += " Any is a dimension of its own, not a wildcard."
        return [Reason(Cause(part.kind.value), site, message, expected, found, part, site.operator, edits)]

    def shared_size(self, part: Part, site: Site, earlier: Site) -> Reason:
        asked, found = part.text, self.values.type_pair(self.rules.type_of(site))[0]
        template = (
            "{} has type {}; the pattern asks for {}, with a symbolic size that {}, of type {}, has already fixed."
        )
        fixed_by = name(self.values.type_pair(self.rules.type_of(earlier))[0])
        message = say(
            template, self.phrase(site).capitalised(), name(found), name(asked), self.phrase(earlier), fixed_by
        )
        drop = Edit(part, "Drop " + name(f"has_type({asked})"), lambda old: old.children[0])
        return Reason(Cause.TYPE, site, message, asked, found, part, site.operator, [drop])

    def _attribute(self, part: Part, site: Site, key: str, failing: list[str], drop: Edit) -> Reason:
        asked, present = self.values.pairs(part.obj.attrs), self._attributes_of(site, key)
        owner = self.phrase(site)
        if key not in present:
            expected = f"{key}={asked[key][0]}"
            message = say("{} has no attribute {}; the pattern asks for {}.", owner, name(key), name(expected))
            if site.kind is NodeKind.OP:
                on_call = code("is_op(...)(...).has_attr(...)")
                message += say(" has_attr is on the operator here. A call's attributes need {}.", on_call)
            elif present:
                message += f" It has {', '.join(present)}."
            return Reason(Cause.ATTR, site, message, expected, f"no {key}", part, site.operator, [drop])
        prints_alike = asked[key][0] == present[key][0]
        expected, found = asked[key][prints_alike], present[key][prints_alike]
        message = say("{} has {}; the pattern asks for {}.", owner, name(f"{key}={found}"), name(expected))
        message += self._attribute_note(site, key, asked[key][0], present[key][0])
        values = dict(compat.attr_items(part.obj.attrs))
        actual = dict(compat.attr_items(site.expr.attrs)) if site.kind is not NodeKind.OP else {}
        values.update({failed: actual.get(failed) for failed in failing})
        can_be_asked = all(value is not None for value in values.values())  # has_attr raises on what is unset
        edits = [*self._allowing(part, lambda literals: literals.attributes(values)), drop] if can_be_asked else [drop]
        return Reason(Cause.ATTR, site, message, f"{key}={expected}", f"{key}={found}", part, site.operator, edits)

    def _allowing(self, constraint: Part, spell: Callable[[Literals], str]) -> list[Edit]:
        """No edit if the value holds an object of the module, such as a Var: nobody could paste that."""
        apart = Literals(self.literals.dialect, PythonNames(()))
        spelled = spell(apart)
        return [] if apart.borrowed else [_allow(constraint, spelled)]

    def _attributes_of(self, site: Site, key: str) -> Attrs:
        """The site's attributes. An Op's cannot be listed, so for an Op only `key` is looked up."""
        if site.kind is not NodeKind.OP:
            return self.values.pairs(site.expr.attrs) if site.kind in (*CALLS, NodeKind.FUNCTION) else {}
        try:
            value = site.expr.get_attr(key)
        except TVM_ERRORS:  # no operator at all has it
            return {}
        return {} if value is None else {key: self.values.pair(value)}

    def _attribute_note(self, site: Site, key: str, expected: str, found: str) -> str:
        if expected == found:
            return " TVM counts the difference, though it prints both alike."
        if found == "None":
            return " The attribute was left unset."
        if key == "padding" and expected.count(",") != found.count(","):
            return f" TVM stores padding as {found.count(',') + 1} values, however it was given."
        if expected.replace(".0", "") == found.replace(".0", ""):
            return " An integer does not match a float of the same value."
        if {expected, found} in ({"True", "1"}, {"False", "0"}):
            return " A bool does not match an integer."
        if site.kind is NodeKind.CALL and self.rules.is_hidden_default(site, key):
            return f" {found} is the default, which TVM's printer leaves out."
        return ""


def _allow(constraint: Part, spelled: str) -> Edit:
    text = "Allow " + name(f"has_{constraint.kind}({spelled})")
    return Edit(constraint, text, lambda old: old | old.with_children(old.children, spelled=spelled))
