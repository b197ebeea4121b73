"""A count of bytes or of work: a number, or a formula in the sizes that have no value."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from passlens.passes.protocol.ir_types import MAX_SIZE

ANY = "?"  # stands for every size that a type leaves open, so two of them need not be equal
MAX_TERMS = 64
Terms = dict[tuple[str, ...], int | Fraction]  # each coefficient, by the factors that it multiplies


class UsedSize(NamedTuple):
    """A symbolic size that an amount depends on."""

    name: str
    value: int | None = None
    bound_of: str = ""  # the function whose upper bound the value is. Otherwise the user gave it
    exceeded_bound: int = 0  # the function's upper bound, if the user's value is above it


@dataclass(frozen=True, slots=True, order=True)
class Amount:
    # Exact unless there are terms. It then counts each open size as 1, and serves to sort and as JSON's number.
    estimate: int = 0
    terms: Terms = field(default_factory=dict, compare=False)
    sizes: frozenset[UsedSize] = field(default=frozenset(), compare=False)

    @staticmethod
    def unknown(factor: str, sizes: Iterable[UsedSize], estimate: int = 1) -> Amount:
        return Amount(estimate, {(factor,): 1}, frozenset(sizes))

    @property
    def exact(self) -> int | None:
        return None if self.terms else self.estimate

    @property
    def formula(self) -> str | None:
        """As in `4,096 × n + 16`. None for a plain number."""
        terms = sorted(self.terms.items(), key=lambda term: (-len(term[0]), term[0]))
        text = "".join(
            f" {'+' if times > 0 else '-'} {_term_text(max(times, -times), factors)}" for factors, times in terms
        )
        return text.removeprefix(" + ").strip() or None

    @property
    def _all_terms(self) -> Terms:
        return self.terms or {(): self.estimate}

    def __add__(self, other: Amount) -> Amount:
        return total((self, other))

    def __sub__(self, other: Amount) -> Amount:
        return self + other * Amount(-1)

    def __mul__(self, other: Amount) -> Amount:
        """Stops at the largest size that TVM can hold, so that every figure can be printed and divided."""
        estimate, terms = min(self.estimate * other.estimate, MAX_SIZE), Terms()
        for own, times in self._all_terms.items() if self.terms or other.terms else ():
            for theirs, other_times in other._all_terms.items():
                factors = tuple(sorted(own + theirs))
                terms[factors] = max(min(terms.get(factors, 0) + times * other_times, MAX_SIZE), -MAX_SIZE)
        return _simplified(estimate, terms, self.sizes | other.sizes)

    def in_bytes(self, bits: int) -> Amount:
        """The size of this many elements."""
        terms: Terms = {factors: times * Fraction(bits, 8) for factors, times in self.terms.items()}
        return Amount((self.estimate * bits + 7) // 8, terms, self.sizes)

    def share_of(self, whole: Amount) -> Fraction | None:
        """None if the share depends on a size that has no value."""
        if self.exact == 0 or whole.exact == 0:
            return Fraction(0)
        own, theirs = self._all_terms, whole._all_terms
        if own == theirs:
            return Fraction(1)
        if own.keys() != theirs.keys() or UsedSize(ANY) in whole.sizes:
            return None
        shares = {Fraction(own[factors]) / theirs[factors] for factors in own}
        return shares.pop() if len(shares) == 1 else None


def _term_text(times: int | Fraction, factors: tuple[str, ...]) -> str:
    number = f"{int(times):,}" if times.denominator == 1 else f"{float(times):,}"
    return " × ".join(factors if times == 1 and factors else (number, *factors))


def _simplified(estimate: int, terms: Terms, sizes: frozenset[UsedSize]) -> Amount:
    if not terms:
        return Amount(estimate, terms, sizes)
    terms = {factors: times for factors, times in terms.items() if times}
    if len(terms) > MAX_TERMS:
        return Amount.unknown(ANY, sizes | {UsedSize(ANY)}, estimate)
    return Amount(estimate, terms, sizes) if any(terms) else Amount(int(terms.get((), 0)), {}, sizes)


def total(amounts: Iterable[Amount]) -> Amount:
    estimate, plain, terms, sizes = 0, 0, Terms(), set[UsedSize]()
    for amount in amounts:
        estimate += amount.estimate
        sizes |= amount.sizes
        plain += 0 if amount.terms else amount.estimate
        for factors, times in amount.terms.items():
            terms[factors] = terms.get(factors, 0) + times
    if terms:
        terms[()] = terms.get((), 0) + plain
    return _simplified(estimate, terms, frozenset(sizes))


def product(amounts: Iterable[Amount]) -> Amount:
    return functools.reduce(operator.mul, amounts, Amount(1))
