"""Tries each variation of an excerpt on TVM, and keeps those with which it no longer raises."""

from __future__ import annotations

from typing import Callable, Iterable, TypeVar

from ...protocol.failures import Diagnosis, Matter, Property
from ..children import Worker
from .trials import Budget
from .variations import Variation

Change = TypeVar("Change")
MAX_TRIED = 6  # valid changes of one variation


def find_matters(
    variations: Iterable[Variation[Change]],
    check: Callable[[Change], object],
    gets_through: Callable[[Change], bool],
    diagnosis: Diagnosis,
    budget: Budget,
) -> None:
    """`check` raises for a change that is not valid. A change that suits several variations counts for the first."""
    listed = sorted(variations, key=lambda variation: [*Property].index(variation.property))

    def valid_changes(number: int) -> list[int]:
        valid: list[int] = []
        for at, (_, change) in enumerate(listed[number].changes):
            try:
                check(change)
            except Exception:  # noqa: BLE001, S112 - TVM's Python wrappers raise anything
                continue
            valid.append(at)
            if len(valid) == MAX_TRIED:
                break
        return valid

    tried: set[str] = set()
    with Worker(valid_changes) as checker:  # a type checker may crash on an odd attribute
        for number, variation in enumerate(listed):
            valid = checker.ask(number, budget.trial_seconds) if variation.changes else []
            for words, change in (variation.changes[at] for at in (valid if isinstance(valid, list) else ())):
                if repr(change) in tried:
                    continue
                tried.add(repr(change))
                is_through = gets_through(change)
                diagnosis.changes_tried += 1
                if is_through:
                    diagnosis.matters.append(Matter(variation.property, variation.fact, words))
                    break
