"""Finds which call of an excerpt is to blame, by putting a plain operator, or none, in the place of each."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Iterable, NamedTuple

from ...protocol.failures import Property
from ...protocol.kinds import NodeKind
from ..shrinking.parts import Part, Shrinker
from .edits import Edit, edited
from .matters import Variation

MAX_OTHERS = 6  # operators that are tried alone


class Suspects(NamedTuple):
    positions: list[int]  # the likeliest first
    takes_any_operator: bool = False

    def culprit(self, helping: Iterable[Variation[Edit]] = ()) -> int:
        """The first suspect, unless nothing about it matters and an attribute of another suspect does."""
        first, listed = self.positions[0], [*helping]
        with_attribute = {own.calls[0] for own in listed if own.property in (Property.ATTRIBUTE, Property.LAYOUT)}
        if any(first in own.calls for own in listed):
            return first
        return next((position for position in self.positions if position in with_attribute), first)


def find_suspects(shrunk: Shrinker, name: str, part: Part) -> Suspects:
    """Takes each call away in turn, from the last. In order of preference, the suspects are:

    1. the first call without which the pass works;
    2. all calls without which the pass does nothing, since each may only start the rewrite;
    3. a call without which the error is a different one, if possible one that also fails alone.
    """
    needed: list[int] = []
    starting: list[int] = []
    trials, module_with = shrunk.trials, functools.partial(shrunk.module_with, name)
    for call in reversed(part.calls if part.is_plain else []):
        edits = (Edit(neutral=(call, operand)) for operand in dict.fromkeys(part.walked.nodes[call].inputs))
        replaced = [module_with(edited(part, edit, shrunk.dialect)) for edit in edits]
        outcomes = [*map(trials.outcome, replaced)]
        working = [*filter(trials.gets_through, map(module_with, part.bypasses(call)))]
        if not any(map(trials.is_same, outcomes)):
            working += [module for module, raised in zip(replaced, outcomes) if raised is None]
        elif not working:
            continue
        if working and not (part.calls[1:] and all(map(trials.leaves_idle, working))):
            return Suspects([call])
        (starting if working else needed).append(call)
    if starting:
        return Suspects(starting)
    alone = {call: trials.outcome(module_with(replace(part, kept=(call,)))) for call in needed if needed[1:]}
    needed.sort(key=lambda call: not ((raised := alone.get(call)) and raised.stage >= 0))
    is_any = part.is_plain and bool(part.calls) and _raises_on_other_calls(shrunk, name, part, 2 if needed else 0)
    return Suspects(needed[:1] or part.calls[-1:] or [part.kept[-1]], is_any)


def _raises_on_other_calls(shrunk: Shrinker, name: str, part: Part, at_least: int) -> bool:
    """On the function's other operators, each alone. The plain operator proves nothing: the pass may lack it too."""
    nodes, trials, count = part.walked.nodes, shrunk.trials, 0
    own = {nodes[call].op for call in part.calls}
    others = {node.op: at for at, node in enumerate(nodes) if node.kind is NodeKind.CALL and node.op not in own}
    for call in sorted(others.values())[-MAX_OTHERS:]:
        if (raised := trials.outcome(shrunk.module_with(name, replace(part, kept=(call,))))) is None:
            return False
        count += trials.is_same(raised)
    return count >= at_least
