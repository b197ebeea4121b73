"""Measures how two values differ, and judges each element against what is allowed for it."""

from __future__ import annotations

import itertools
import math
from typing import Callable, NamedTuple

import numpy as np

from ...protocol.ir import TINY_CONSTANT
from ...protocol.numerics import BOUNDLESS, Difference
from .computed import Computed
from .noise import finite, wide_dtype

Arrange = Callable[[np.ndarray], np.ndarray]
_MAX_TRANSPOSED_AXES = 5
_OUTLIER = 1000  # an element this many times larger than the wrong ones, such as a mask, does not set the scale


class Aligned(NamedTuple):
    """Two values, element by element. `arrange` does to an array of each side what was done to its value."""

    old: np.ndarray
    new: np.ndarray
    arrange: tuple[Arrange, Arrange] = np.atleast_1d, np.atleast_1d

    def apart(self) -> np.ndarray:
        """Zero where both are NaN or the same infinity, and infinite where only one is."""
        with np.errstate(all="ignore"):
            apart = np.subtract(self.new, self.old, dtype=wide_dtype(self.old, self.new))
            np.abs(apart, out=apart)
            if not np.isfinite(apart.max()):
                alike = (self.old == self.new) | ((self.old != self.old) & (self.new != self.new))
                apart = np.where(alike, 0, np.where(np.isfinite(apart), apart, np.inf))
        if "f" not in (self.old.dtype.kind, self.new.dtype.kind):
            np.maximum(apart, self.old != self.new, out=apart)  # float64 cannot tell large integers apart
        return apart


def aligned(before: Computed, after: Computed, arrange: tuple[Arrange, Arrange] | None = None) -> Aligned:
    arrange = arrange or (np.atleast_1d, np.atleast_1d)
    return Aligned(arrange[0](before.numbers), arrange[1](after.numbers), arrange)


def transposed(before: Computed, after: Computed) -> Aligned:
    """With the later value transposed or reshaped, whichever brings it closest."""
    old, new = np.atleast_1d(before.numbers), after.numbers
    arrangements: list[Arrange] = [lambda array: array.reshape(old.shape)]
    if old.ndim == new.ndim <= _MAX_TRANSPOSED_AXES:
        orders = (axes for axes in itertools.permutations(range(new.ndim)) if new.transpose(axes).shape == old.shape)
        arrangements += [_transposition(axes) for axes in orders]
    sample = np.unravel_index(np.arange(0, old.size, old.size // 257 + 1), old.shape)
    with np.errstate(all="ignore"):
        closest = min(arrangements, key=lambda arrange: np.nansum(np.abs(arrange(new)[sample] * 1.0 - old[sample])))
    return aligned(before, after, (np.atleast_1d, closest))


def _transposition(axes: tuple[int, ...]) -> Arrange:
    return lambda array: array.transpose(axes)


def in_sorted_order(before: Computed, after: Computed) -> Aligned:
    """For a blocked layout, which is no transposition."""
    old, new = (np.argsort(value.numbers, axis=None) for value in (before, after))
    return aligned(before, after, (lambda array: array.reshape(-1)[old], lambda array: array.reshape(-1)[new]))


def difference_of_forms(before: Computed, after: Computed) -> Difference:
    old, new = (f"{'x'.join(map(str, value.shape))} {value.dtype}".strip() for value in (before, after))
    size = math.prod(before.shape)
    return Difference(BOUNDLESS, max(size, 1), size, values=(old, new), is_of_forms=True, excess=BOUNDLESS)


def described(value: Computed, pair: Aligned, apart: np.ndarray, wrong: np.ndarray, excess: float) -> Difference:
    """The report of a difference. `wrong` marks the elements at fault, and counts only if `excess` is above 1."""
    magnitudes = finite(np.abs(pair.old, dtype=apart.dtype))
    diff = Difference(size=apart.size, excess=min(excess, BOUNDLESS))
    if excess > 1:
        apart[~wrong] = 0
    worst = int(apart.argmax())
    largest = float(apart.flat[worst])
    reach = _OUTLIER * max(largest, float(magnitudes.max(where=wrong, initial=0))) if excess > 1 else math.inf
    scale = float(magnitudes.max(where=magnitudes <= reach, initial=0))
    diff.error = min(largest / (scale or largest), BOUNDLESS) if 0 < largest < math.inf else min(largest, BOUNDLESS)
    if excess > 1:
        diff.beyond = int(wrong.sum())
        at = np.unravel_index(worst, apart.shape)
        diff.index = [int(index) for index in at] if value.shape else []
        diff.values = _text(pair.old[at]), _text(pair.new[at])
        diff.is_of_weights = value.is_constant and apart.size > TINY_CONSTANT
        diff.box = _box_around(wrong) if value.shape else []
    return diff


def _box_around(wrong: np.ndarray) -> list[tuple[int, int]]:
    axes = set(range(wrong.ndim))
    found = (np.flatnonzero(wrong.any(axis=tuple(axes - {axis}))) for axis in range(wrong.ndim))
    box = [(int(indices[0]), int(indices[-1])) for indices in found]
    return [] if box == [(0, size - 1) for size in wrong.shape] else box


def _text(number: np.generic) -> str:
    return f"{number:.7g}" if isinstance(number, np.floating) else str(number)
