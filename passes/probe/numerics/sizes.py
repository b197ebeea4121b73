"""The values that symbolic sizes take."""

from __future__ import annotations

import itertools
import math
from typing import Iterator, NamedTuple

from ...protocol.ir_types import Size, evaluate
from ..backend import Symbols, Unexecutable, symbol_of

_SMALLEST = 3
_LONG = (9, 16, 67, 259)  # past the common tile sizes, and a multiple of the small ones
_MAX_ELEMENTS = 1 << 25  # that one run may compute for the sake of a longer size
_MAX_SYMBOLS = 4  # that are made long


class Sizing(NamedTuple):
    """By default, the symbols are 3, 4 and so on."""

    every: int | None = None
    long: tuple[str, int] | None = None  # one symbol and its value


FIRST_SIZINGS = (Sizing(), Sizing(32), Sizing(1))  # the first that the earlier module can run with is used


def further_sizings(first: Sizing, chosen: Symbols, elements: int) -> Iterator[Sizing]:
    """Each symbol at 1, then longer, and all at once. `elements` is how many values a run with `chosen` computes."""
    for value in (1, *_LONG):
        for symbol, usual in itertools.islice(chosen.items(), _MAX_SYMBOLS):
            if value != usual and (value <= _LONG[0] or elements * value <= _MAX_ELEMENTS * usual):
                yield Sizing(first.every, (symbol, value))
        growth = math.prod(value / max(usual, 1) for usual in chosen.values())
        if len(chosen) > 1 and elements * growth <= _MAX_ELEMENTS:
            yield Sizing(value)


class Sizes:
    """Chooses each symbol's value when it is first needed."""

    def __init__(self, sizing: Sizing, upper_bounds: Symbols, given: Symbols) -> None:
        self._sizing, self._upper_bounds, self._given = sizing, upper_bounds, given
        self.values: Symbols = {}
        self.chosen: Symbols = {}  # those that nothing fixed

    def require(self, size: Size, value: int) -> bool:
        """False if the size already has another value."""
        if symbol := symbol_of(size):
            return self.values.setdefault(symbol, value) == value
        return evaluate(size, self.values.get) in (value, None)

    def pair(self, before: Size, after: Size) -> None:
        """A symbol that the pass has bound, or renamed, takes the value of what replaces it."""
        for own, other in ((before, after), (after, before)):
            is_given = symbol_of(own) in self._given and not isinstance(other, int)
            if own != other and (symbol := symbol_of(own)) and symbol not in self.values and not is_given:
                self.require(own, self.value_of(other))

    def value_of(self, size: Size) -> int:
        value = evaluate(size, self._symbol)
        if value is None or value < 0:
            raise Unexecutable("the size of a parameter cannot be worked out")
        return value

    def _symbol(self, symbol: str) -> int:
        given = self._given.get("?" if symbol.startswith("?") else symbol)
        if given is not None:
            self.values.setdefault(symbol, given)
        elif symbol not in self.values:
            every, long = self._sizing
            value = long[1] if long and long[0] == symbol else every or _SMALLEST + len(self.chosen)
            self.values[symbol] = self.chosen[symbol] = min(value, self._upper_bounds.get(symbol, value))
        return self.values[symbol]
