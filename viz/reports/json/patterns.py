"""The JSON of a pattern table's entries, their misses and the fixes."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from passlens.passes import trace as recorded
from passlens.passes.analysis.patterns.explanations import Explanation, ListedMiss
from passlens.passes.trace import Cause, CheckReason, FixKind, FixStatus
from passlens.viz.reports import misses
from passlens.viz.reports.json.common import JsonObject, Node, node, optional_node
from passlens.viz.reports.suggestions import what_is_in_its_place


@dataclass
class Check(JsonObject):
    """The condition that made a check function, or a target's rule, return False."""

    file: str  # The file that holds the condition.
    line: int  # The condition's line in that file.
    condition: str  # The condition's source text.
    outcome: bool | None  # What the condition evaluated to, if that is known.
    function: str  # The Python function that holds the condition.
    values: dict[str, str]  # The values of the expressions in the condition.
    via: list[str]  # The calls that led to the condition.


@dataclass
class Fix(JsonObject):
    """A change that may make an entry match."""

    text: str  # What to do, and what TVM did when the fix was tried.
    verified: bool  # Whether TVM matched with the fix.
    status: FixStatus  # Whether the fix was tried, and worked.
    kind: FixKind  # What the fix changes. `advice` is not exact enough to try.
    python: str | None  # The whole new pattern.
    passes: list[str]  # The passes to run directly before the pattern pass.
    parameters: list[str]  # The parameters to bind before those passes.
    position: int | None  # The position in the table to move the entry to.
    matches: list[int] | None  # Each entry's match count with the fix, if TVM counted them.
    sites: int | None  # How many of the miss's sites match with the fix.


@dataclass
class Miss(JsonObject):
    """The sites at which an entry fails to match for one reason."""

    cause: Cause  # The kind of reason. [Causes](causes.md) has an example of each.
    count: int  # How many sites fail in this way.
    function: str  # The function that the sites are in.
    at: str | None  # The operator at which matching failed.
    expected: str  # What the pattern asks for.
    found: str  # What the graph has.
    message: str  # The reason, as a sentence about the first site.
    holds: float  # The share of the pattern that does match, from 0 to 1.
    also: list[str]  # What else differs at the first site.
    other_branches: list[str]  # Why the pattern's other alternatives fail.
    placeholder: bool  # Whether the reason rests on a made-up constant.
    check: Check | None  # The condition, if a check function refused the match.
    fix: Fix | None  # The best fix.
    other_fixes: list[Fix]  # The other fixes, likeliest first.
    near: bool  # Whether a small change would make the entry match.
    matters: bool  # Whether the miss is near, and its operators are on the host or the entry never matched.
    node: Node | None  # The node at which matching failed.
    sites: list[Node]  # The node at which each site ends, for at most 100 sites.


@dataclass
class Constant(JsonObject):
    """What becomes of a constant that an entry matched."""

    embedded: bool  # Whether the constant is inside the composite. If not, it becomes an argument.
    why: str  # The reason, such as `is_constant() matched it`.


@dataclass
class FunnelStage(JsonObject):
    """One part of a pattern, or one test of the pass, and the sites that survive it."""

    text: str  # What the stage asks for, such as `followed by nn.relu`.
    sites: int  # How many sites survive this stage and all the stages before it.


@dataclass
class Pattern(JsonObject):
    """One entry of a pattern table."""

    position: int  # The entry's position in the table, from 0.
    name: str  # The entry's name.
    matches: int  # How many times TVM matched the entry.
    misses: list[Miss]  # The misses, nearest first. Equal misses are merged and counted.
    pattern: str  # The pattern, as Python.
    in_its_place: str | None  # What the model has in place of an operator that the entry needs and the model lacks.
    constants: list[Constant]  # What becomes of the matched constants.
    funnel: list[FunnelStage]  # From the pattern's first operator to its matches. Empty if they could not be counted.


def check(reason: CheckReason | None) -> Check | None:
    return Check(**asdict(reason)) if reason else None


def _fix(explanation: Explanation, listed: ListedMiss, fix: recorded.Fix) -> Fix:
    return Fix(
        text=str(misses.fix_words(explanation, listed, fix)),
        verified=fix.verified,
        status=fix.status,
        kind=fix.kind,
        python=fix.python or None,
        passes=[*fix.passes],
        parameters=[*fix.parameters],
        position=fix.position,
        matches=[*fix.counts] or None,
        sites=fix.sites if fix.counts else None,
    )


def miss_of(explanation: Explanation, listed: ListedMiss) -> Miss:
    miss = listed.miss
    failed_at = miss.failed[0][1] if miss.failed else miss.sites[0][0]
    return Miss(
        cause=miss.cause,
        count=miss.count,
        function=miss.function,
        at=miss.at,
        expected=miss.expected,
        found=miss.found,
        message=str(misses.named(explanation, listed, miss.message)),
        holds=miss.holds,
        also=[str(misses.named(explanation, listed, text)) for text in miss.also],
        other_branches=[str(misses.named(explanation, listed, text)) for text in miss.other_branches],
        placeholder=miss.placeholder,
        check=check(miss.check),
        fix=_fix(explanation, listed, miss.fix) if miss.fix else None,
        other_fixes=[_fix(explanation, listed, fix) for fix in miss.fixes if fix is not miss.fix],
        near=not miss.is_far,
        matters=explanation.matters(listed),
        node=optional_node(explanation.name_of(listed.position, miss.function, failed_at)),
        sites=[node(name) for name in misses.site_names(explanation, listed)],
    )


def _pattern(explanation: Explanation, position: int, only: set[ListedMiss] | None) -> Pattern:
    entry, result = explanation.step.table[position], explanation.step.explanation[position]
    constants = dict.fromkeys((constant.embedded, constant.why) for site in result.sites for constant in site.constants)
    return Pattern(
        position=position,
        name=entry.name,
        matches=result.matches,
        misses=[miss_of(explanation, miss) for miss in explanation.misses_of(position) if only is None or miss in only],
        pattern=entry.source,
        in_its_place=None if result.matches else str(what_is_in_its_place(explanation, position)) or None,
        constants=[Constant(*constant) for constant in constants],
        funnel=[FunnelStage(str(stage.text), stage.sites) for stage in result.funnel],
    )


def patterns_of(
    explanation: Explanation, positions: list[int] | None, only: set[ListedMiss] | None = None
) -> list[Pattern]:
    """The entries at `positions`, or all entries. With `only`, every other miss is left out."""
    shown = range(len(explanation.step.explanation)) if positions is None else positions
    return [_pattern(explanation, position, only) for position in shown]
