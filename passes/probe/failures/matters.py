"""Tries each variation of an excerpt on TVM, and keeps those with which it no longer raises."""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import Callable, Generic, Iterable, Protocol, TypeVar

from ...protocol.failures import Diagnosis, Matter, Property
from ...protocol.prose import Prose, Words, joined
from ..children import Worker
from ..shrinking.trials import Budget

MAX_TRIED = 6  # valid changes of one variation


class HasParts(Protocol):
    def parts(self) -> frozenset[str]:
        """A key for each operand or attribute that it changes, with the new value."""


Change = TypeVar("Change", bound=HasParts)


class Variation(Generic[Change]):
    """A fact about some `calls`, and changes that would each undo it. The smallest change comes first."""

    def __init__(
        self, kind: Property, fact: Prose, changes: Iterable[tuple[Words, Change]], calls: Iterable[int] = ()
    ) -> None:
        self.property, self.fact, self.calls = kind, fact, [*calls]
        self.changes = [(joined("", [words]), change) for words, change in changes]


def _rank(own: Matter | Variation[Change]) -> int:
    return [*Property].index(own.property)


def find_matters(
    variations: Iterable[Variation[Change]],
    check: Callable[[Change], object],
    gets_through: Callable[[Change], bool],
    diagnosis: Diagnosis,
    budget: Budget,
) -> list[Variation[Change]]:
    """Returns the variations that have helped. `check` raises for a change that is not valid.

    Changes of one part go first. A larger change that holds one which has helped says nothing new.
    """
    listed = sorted(variations, key=_rank)

    def valid_changes(number: int) -> list[int]:
        valid: list[int] = []
        for at, (_, change) in enumerate(listed[number].changes):
            with suppress(Exception):  # TVM's Python wrappers raise anything
                if len(valid) < MAX_TRIED:
                    check(change)
                    valid.append(at)
        return valid

    tried: set[frozenset[str]] = set()
    helping: dict[Variation[Change], frozenset[str]] = {}

    def try_change(variation: Variation[Change], words: Prose, change: Change) -> None:
        parts = change.parts()
        is_said = any(str(own.fact) == str(variation.fact) for own in helping)  # perhaps of another such call
        if is_said or parts in tried or any(own <= parts for own in helping.values()):
            return
        if gets_through(change):
            helping[variation] = parts
            diagnosis.matters = sorted(
                [*diagnosis.matters, Matter(variation.property, variation.fact, words)], key=_rank
            )
        tried.add(parts)
        diagnosis.changes_tried += 1

    with Worker(valid_changes) as checker:  # a type checker may crash on an odd attribute
        valid_in = functools.lru_cache(None)(lambda number: checker.ask(number, budget.trial_seconds))
        for wants_one_part in (True, False):
            for number, variation in enumerate(listed):
                valid = valid_in(number) if variation.changes else []
                for words, change in (variation.changes[at] for at in (valid if isinstance(valid, list) else ())):
                    if (len(change.parts()) == 1) == wants_one_part:
                        try_change(variation, words, change)
    return [*helping]
