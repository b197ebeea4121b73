"""One difference between two modules, and helpers that word and merge such differences."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from passlens.passes.graph.graph import GroupKind
from passlens.passes.protocol.ir import Counted
from passlens.passes.trace import Attrs, Kind, Node, Pair, Trace

ABSENT = "(absent)"


class ChangeKind(Kind):
    """In the order in which changes are listed. docs/changes.md has an example of each."""

    FUNCTION_ATTR = "function_attr"
    SIGNATURE = "signature"
    ATTR = "attr"
    CONSTANT = "constant"
    REPLACED = "replaced"
    ADDED = "added"
    REMOVED = "removed"
    REWIRED = "rewired"
    SHARING = "sharing"
    TYPE = "type"
    REGROUPED = "regrouped"


class GroupEvent(Enum):
    FORMED = auto()
    DISSOLVED = auto()
    PARTITIONED = auto()  # a region became a function


class Regrouping(NamedTuple):
    kind: GroupKind
    event: GroupEvent


@dataclass
class Change:
    kind: ChangeKind
    function: str | None
    message: str
    _: KW_ONLY
    op: str | None = None
    name: str | None = None
    before: str | None = None
    after: str | None = None
    consequence: bool = False
    placeholder: bool = False  # it depends on the value of a placeholder constant
    regrouping: Regrouping | None = None
    left: list[int] = field(default_factory=list)  # node indices in the two graphs of `drawn_in`
    right: list[int] = field(default_factory=list)
    groups: tuple[int | None, int | None] = None, None  # group numbers in those graphs, for a change to a group
    beside: tuple[list[int], list[int]] = field(default_factory=lambda: ([], []))  # where it is, if it has no node
    origin: Hashable = None  # equal for copies of one edit in a function that is called from several places
    drawn_in: str | None = None  # the function in whose picture it shows
    text_diff: list[str] = field(default_factory=list)  # of a TIR function
    count: int = 1
    sites: list[tuple[list[int], list[int]]] = field(default_factory=list)

    @property
    def is_rename(self) -> bool:
        return self.kind is ChangeKind.REGROUPED and self.before is not None

    def nodes(self, side: int) -> list[int]:
        return self.right if side else self.left


def merged(changes: Iterable[Change]) -> list[Change]:
    """Counts equal changes as one. Causes come before consequences."""
    first: dict[Hashable, Change] = {}
    origins: set[Hashable] = set()
    for change in changes:
        key = (change.kind, change.function, change.message, change.consequence)
        is_copy = change.origin is not None and (key, change.origin) in origins
        origins.add((key, change.origin))
        if key in first:
            first[key].count += not is_copy
        if first.setdefault(key, change).drawn_in == change.drawn_in:
            first[key].sites.append((change.left, change.right) if change.left or change.right else change.beside)
    order = list(ChangeKind)
    return sorted(first.values(), key=lambda change: (change.consequence, order.index(change.kind)))


def distinct_texts(before: Pair, after: Pair) -> tuple[str, str]:
    """The readable texts of two values, or their exact texts if the readable ones are equal."""
    return (before[1], after[1]) if before[0] == after[0] else (before[0], after[0])


def attribute_differences(before: Attrs, after: Attrs) -> Iterator[tuple[str, str, str]]:
    for name in {**before, **after}:
        old, new = before.get(name, (ABSENT, ABSENT)), after.get(name, (ABSENT, ABSENT))
        if old[1] != new[1]:
            yield name, *distinct_texts(old, new)


def attribute_sentence(owner: str, name: str, before: str, after: str) -> str:
    if name == Counted.OWN_TYPE:
        return f"{owner}: the value's own type {before} → {after}".replace(ABSENT, "as declared")
    if ABSENT in (before, after):
        return f"{owner} {'gains' if before == ABSENT else 'loses'} {name}={after if before == ABSENT else before}"
    return f"{owner}: {name} {before} → {after}"


def values_compared(trace: Trace, old: Node, new: Node) -> str:
    """Words for how two constants' values relate; "" if the values are unknown or the dtypes differ."""
    dtypes = {trace.type_of(node.type).dtype for node in (old, new)}
    if not old.elements or not new.elements or len(dtypes) > 1:
        return ""
    if trace.attrs_of(old.attrs)["digest"] == trace.attrs_of(new.attrs)["digest"]:
        return "" if old.type == new.type else "the same values in the same order"
    return "the same values, only rearranged" if old.elements == new.elements else "other values"
