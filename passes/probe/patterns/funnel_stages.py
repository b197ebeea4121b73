"""Cuts a pattern into the stages of a funnel, from its first operator to its root.

relu(bias_add(conv2d(x, constant), b)) has four: a conv2d, with a constant, followed by bias_add, followed by relu.
"""

from __future__ import annotations

import functools
from collections import Counter
from typing import Iterator, NamedTuple

from ...protocol.kinds import CONSTRAINTS, PartKind
from ...protocol.prose import Prose, code, joined, name, plain, plural, say
from .pattern import Part, Pattern, wildcard
from .pattern_source import one_line
from .reasons import wanted

FEW_OPERANDS = 2  # with more to test, an operand gets a line only if sites are lost at it
_ON_ONE_NODE = CONSTRAINTS | {PartKind.ALT, PartKind.AND}
_OPERANDS = {PartKind.CONST: "a constant", PartKind.VAR: "a variable", PartKind.WILDCARD: "the shared value"}


class Stage(NamedTuple):
    text: Prose
    pattern: Part  # the link's part, with wildcards for the operands that later stages test
    added: Part  # the part that this stage is the first to test
    is_notable: bool = True  # it is shown even if no site is lost at it


class Link(NamedTuple):
    """One part of the chain that leads from the pattern's first operator to its root, with the stages that test it."""

    part: Part
    reach: int  # the most graph edges between the previous link's node and this link's node
    stages: list[Stage]  # the last asks for the whole part


def has_funnel(pattern: Pattern) -> bool:
    """Sites are counted at the first call, so the pattern must begin with a call, and must not be recursive."""
    return not pattern.is_recursive and _is_call(links_of(pattern)[0].part)


def _is_call(part: Part) -> bool:
    """Whether the part's own node is a call, whichever way it matches."""
    if part.kind is PartKind.ALT:
        return all(map(_is_call, part.children))
    return _is_call(part.children[0]) if part.kind in CONSTRAINTS else part.kind is PartKind.CALL


def links_of(pattern: Pattern) -> list[Link]:
    """Every match of a link contains a match of the previous link, so a lost site can never come back."""

    @functools.lru_cache(None)
    def required(part: Part) -> frozenset[Part]:
        """The parts under this one that every match of it binds."""
        under = [required(child) | {child} for child in _data_inputs(part)]
        return under[0] & under[1] if part.kind is PartKind.ALT else frozenset().union(*under)

    uses = Counter(child for part in pattern.parts for child in part.children)
    links, part = [], pattern.root
    while True:
        with_calls = (inner for inner in required(part) if any(map(_is_call, [inner, *required(inner)])))
        inner = max(with_calls, key=lambda inner: (inner.size, inner.number), default=None)
        stages = (
            _call_stages(part, inner, uses, pattern) if part.kind is PartKind.CALL else [_stage(part, inner, pattern)]
        )
        links.append(Link(part, _reach(part, inner) if inner else 0, [*stages]))
        if inner is None:
            return links[::-1]
        part = inner


def _data_inputs(part: Part) -> list[Part]:
    if part.kind in (PartKind.NOT, PartKind.FUNCTION):
        return []
    return part.children[{PartKind.CALL: 1, PartKind.DOMINATOR: 2}.get(part.kind, 0) :]


def _reach(outer: Part, inner: Part) -> int:
    @functools.lru_cache(None)
    def edges(part: Part) -> int:
        """Negative if the inner part is not under this one."""
        below = 0 if part is inner else max(map(edges, _data_inputs(part)), default=-1)
        return below if part is inner or below < 0 or part.kind in _ON_ONE_NODE else below + 1

    return edges(outer)


def _branches(part: Part) -> list[Part]:
    """An alternative's branches, at any depth."""
    inner = part.children if part.kind is PartKind.ALT else []
    return [part, *(branch for child in inner for branch in _branches(child))]


def _stage(part: Part, inner: Part | None, pattern: Pattern) -> Stage:
    """One stage for the whole part."""
    if part.kind in CONSTRAINTS:
        below = Prose() if part.children[0] is inner else _stage(part.children[0], inner, pattern).text + " "
        return Stage(below + "with " + name(f"has_{part.kind}({part.text})"), part, part)
    if inner is None:
        return Stage(plain("with the operands that the pattern asks for"), part, part, is_notable=False)
    if part.kind is PartKind.FIELD:
        return Stage(plain("followed by " + ("a field" if part.text == "-1" else f"field {part.text}")), part, part)
    if part.kind in (PartKind.TUPLE, PartKind.UNORDERED):
        return Stage("followed by " + wanted(part), part, part)
    if part.kind is PartKind.ALT and inner in _branches(part):
        return Stage(plain("with or without its optional part"), part, part, is_notable=False)
    if part.kind is PartKind.ALT:
        stages = (_stage(branch, inner, pattern) for branch in _branches(part) if branch.kind is not PartKind.ALT)
        return Stage(joined(" or ", dict.fromkeys(stage.text for stage in stages)), part, part)
    if part.kind is PartKind.CALL:
        return Stage("followed by " + wanted(part), part, part)
    return Stage(say("where {} holds", code(one_line(part, pattern.dialect))), part, part)


def _call_stages(part: Part, inner: Part | None, uses: Counter[Part], pattern: Pattern) -> Iterator[Stage]:
    callee, *args = part.children
    is_free = [arg is inner or (arg.kind is PartKind.WILDCARD and uses[arg] == 1 and not arg.redirect) for arg in args]
    untested = [position for position, free in enumerate(is_free) if not free]

    def asked(left_out: list[int]) -> Part:
        operands = [wildcard() if position in left_out else arg for position, arg in enumerate(args)]
        return part.with_children([callee, *operands]) if left_out else part

    if inner is not None:
        yield Stage("followed by " + wanted(part), asked(untested), part)
    elif all(own.kind in (PartKind.OP, PartKind.ALT, PartKind.WILDCARD) for own in _branches(callee)):
        yield Stage(plain(f"with {plural(len(args), 'operand')}"), asked(untested), part, is_notable=False)
    else:
        text = say("that call {} with {}", code(one_line(callee, pattern.dialect)), plural(len(args), "operand"))
        yield Stage(text, asked(untested), part, is_notable=False)
    for number, position in enumerate(untested, 1):
        arg = args[position]
        what = (
            wanted(arg)
            if arg.operators and _is_call(arg)
            else _OPERANDS.get(arg.kind) or code(one_line(arg, pattern.dialect))
        )
        commutes = callee.text.rpartition(".")[2] in ("add", "multiply")
        place = plain("an operand" if commutes else f"operand {position}")
        if inner is not None:
            place = say("{} of {}", "the other operand" if commutes else place, wanted(part))
        is_notable = len(untested) <= FEW_OPERANDS and all(own.kind is not PartKind.WILDCARD for own in _branches(arg))
        yield Stage(say("with {} as {}", what, place), asked(untested[number:]), arg, is_notable)
