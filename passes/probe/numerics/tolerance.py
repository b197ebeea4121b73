"""How close is close: within the measured rounding noise, within the user's limits, or within a quantisation step."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...protocol.numerics import Difference
from ..arrays import epsilon_of
from . import quantised
from .computed import Computed, Execution
from .differences import Aligned, aligned, described, difference_of_forms, in_sorted_order, transposed
from .noise import Noise, finite, sample_of, touched_values
from .storage import Store

FIRST_RUNS, MOST_RUNS = 3, 12
PLAINLY_WRONG = 30  # times the limit. More runs would not raise the noise so far
MOST_ROUNDING = 0.01  # of the largest magnitude. In float32, a larger error is never put down to rounding


class Limits(NamedTuple):
    """Multiples of the noise."""

    element: float
    mean: float  # for the root mean square over a large tensor
    inner: float = 2  # times either limit. Among so many inner values, one may pass the limit itself by chance
    # A rewrite may be this many times less stable than the original, in the same dtype, and still count as rounding.
    less_stable: float = 32


# Single precision leaves room for approximations such as FastMath's. Half precision has no such room.
FINE, COARSE = Limits(256, 16), Limits(8, 2)
# When half precision runs in float32, the noise comes from constants, and is close to a bound.
WIDENED = Limits(8, 1.25, inner=1, less_stable=math.inf)


class Tolerance(ABC):
    def __init__(self) -> None:
        self._found: dict[tuple[Computed, Computed], Difference] = {}

    @abstractmethod
    def _judge(self, before: Computed, after: Computed, pair: Aligned) -> Difference: ...

    def difference(self, before: Computed, after: Computed) -> Difference:
        if before.digest == after.digest:
            return Difference()
        if before.shape != after.shape:
            return difference_of_forms(before, after)
        if (before, after) not in self._found:
            is_empty = not math.prod(before.shape)
            self._found[before, after] = (
                Difference() if is_empty else self._judge(before, after, aligned(before, after))
            )
        return self._found[before, after]

    def is_clearly_wrong(self, diff: Difference) -> bool:
        """Whether an inner value is wrong enough to count although the outputs agree."""
        return diff.excess > 1

    def inner_difference(self, before: Computed, after: Computed) -> Difference:
        """Allows for another layout."""
        diff = self.difference(before, after)
        if not diff.beyond or not 0 < math.prod(before.shape) == math.prod(after.shape):
            return diff
        pair = transposed(before, after)
        is_as_it_was = before.shape == after.shape and pair.new.strides == np.atleast_1d(after.numbers).strides
        other = diff if is_as_it_was else self._judge(before, after, pair)
        if other.beyond and len(before.shape) != len(after.shape):
            in_order = self._judge(before, after, in_sorted_order(before, after))
            other = other if in_order.beyond else in_order
        return replace(other, is_rearranged=True) if diff.is_of_forms or not other.beyond else diff


class Given(Tolerance):
    """As in `numpy.isclose(after, before, rtol, atol)`."""

    def __init__(self, rtol: float, atol: float) -> None:
        super().__init__()
        self.rtol, self.atol = rtol, atol

    def _judge(self, before: Computed, after: Computed, pair: Aligned) -> Difference:
        apart = pair.apart()
        allowed = self.atol + self.rtol * _magnitudes(pair.old, apart.dtype)
        return described(before, pair, apart, apart > allowed, float(_ratios(apart, allowed).max()))


class Measured(Tolerance):
    """Measures the noise of the two executions when a difference first needs it."""

    def __init__(
        self, before: Execution, after: Execution, store: Store, touches_all: bool = False, coarse: Limits = COARSE
    ) -> None:
        super().__init__()
        self._coarse = coarse
        sides = (before, Execution() if touches_all else after), (after, Execution() if touches_all else before)
        changed = [value for side in sides for value in changed_values(*side)]
        # A pass that changed only integer arithmetic must keep every bit.
        self.may_round = not (before.values and after.values) or any(map(_involves_rounding, changed))
        earlier, later = (touched_values(*side) for side in sides)
        # One that rounds in another way may move each quantised value by a step.
        flips = self.may_round and any(map(quantised.is_rounded, earlier))
        self._noises = (
            Noise(earlier, store, lambda _: False),
            Noise(later, store, lambda value: flips and quantised.is_rounded(value)),
        )
        self._runs = FIRST_RUNS

    def difference_with_noise_of(self, noisy: tuple[Computed, Computed], pair: tuple[Computed, Computed]) -> Difference:
        """For two results of built modules, whose noise is that of the same results of the interpreter."""
        if len({value.shape for value in (*noisy, *pair)}) > 1 or not math.prod(pair[0].shape):
            return self.difference(*pair)
        return self._judge(*noisy, aligned(*pair))

    def measure_further(self) -> bool:
        """A few runs may miss an element's noise. False if no more runs are to be made."""
        if self._runs == MOST_RUNS:
            return False
        self._runs, self._found = MOST_RUNS, {}
        return True

    def is_clearly_wrong(self, diff: Difference) -> bool:
        return diff.excess > (1 if diff.steps else self._coarse.inner)  # the limits in steps allow for chance

    def epsilon(self, before: Computed, after: Computed) -> float:
        return max(noise.precision_of(value).epsilon for noise, value in zip(self._noises, (before, after)))

    def _judge(self, before: Computed, after: Computed, pair: Aligned) -> Difference:
        if np.array_equal(pair.old, pair.new):
            return Difference()
        limits = self._coarse if self.epsilon(before, after) > epsilon_of("float32") else FINE
        step = quantised.step_between(before, after)
        noise = self._noise(before, after, pair, has_floor=not step)
        apart = pair.apart()
        if step and np.isfinite(apart.max()):
            return self._in_steps(before, after, pair, step, noise / step)
        if limits is FINE and before.is_float:
            noise = _capped(noise, pair.old, limits.element)
        ratios = _ratios(apart, noise)
        del noise
        worst = float(ratios.max()) / limits.element
        mean = math.sqrt(np.mean(np.square(np.minimum(sample_of(ratios), 1e15), dtype=np.float64)))
        # The mean of a few elements is as uncertain as one element is.
        mean /= limits.mean + (limits.element - limits.mean) / math.sqrt(ratios.size)
        wrong = ratios > (limits.element if worst > max(1, mean / 4) else limits.mean)
        return described(before, pair, apart, wrong if wrong.any() else ratios > limits.mean, max(worst, mean))

    def _in_steps(self, before: Computed, after: Computed, pair: Aligned, step: float, noise: np.ndarray) -> Difference:
        error = np.subtract(pair.new, pair.old, dtype=np.float64) / step
        steps = quantised.steps_between(pair.old, error)
        is_biased = self._noises[1].precision_of(after).is_biased
        excess = quantised.excess_of(steps, error, noise, COARSE.element, is_biased) if self.may_round else math.inf
        apart = pair.apart()
        wrong = apart > step / 2 if steps.count else apart > 0
        return replace(described(before, pair, apart, wrong, excess), steps=steps)

    def _noise(self, before: Computed, after: Computed, pair: Aligned, has_floor: bool) -> np.ndarray:
        """The noise of both sides together."""
        spreads = []
        for noise, value, numbers, arrange in zip(self._noises, (before, after), pair[:2], pair.arrange):
            noise.measure(self._runs)
            spread = noise.spread_of(value)
            spread = np.zeros(numbers.shape, np.float32) if spread is None else arrange(spread.reshape(value.shape))
            is_real = has_floor and value.is_float
            spreads.append(_with_floor(spread, numbers, value.epsilon) if is_real else _with_typical(spread))
        earlier, later = spreads
        if has_floor and before.is_float:
            old, new = (noise.precision_of(value).epsilon for noise, value in zip(self._noises, (before, after)))
            expected, found = self._coarse.less_stable * max(new / old, 1) * _typical(earlier), _typical(later)
            if found > expected > 0:
                later = later * (expected / found)
        return np.maximum(earlier, later)


def _with_floor(spread: np.ndarray, numbers: np.ndarray, epsilon: float) -> np.ndarray:
    """Raises an element's noise to the tensor's usual noise, both relative and absolute.

    The absolute floor is at most that of a value of 1, so that large elements do not hide the others.
    """
    floor = _magnitudes(numbers, np.float32)
    sizes, spreads = sample_of(floor), sample_of(spread)
    relative = max(epsilon / 2, _typical(spreads[sizes > 0] / sizes[sizes > 0], 0.5))
    floor *= np.float32(min(relative, 0.1))
    np.maximum(floor, spread, out=floor)
    return np.maximum(floor, np.float32(min(_typical(floor), max(relative, epsilon))), out=floor)


def _capped(noise: np.ndarray, numbers: np.ndarray, limit: float) -> np.ndarray:
    """Adding and taking away a large number is as noisy as the result is large, and may be meant to round it."""
    most = MOST_ROUNDING * float(_magnitudes(numbers, np.float32).max(initial=1))
    allowed = _typical(noise) * limit
    return noise * (most / allowed) if allowed > most else noise


def _with_typical(spread: np.ndarray) -> np.ndarray:
    """For integers. Unless most elements move, as in a deep quantised network, only those that moved have noise."""
    is_noisy = np.count_nonzero(sample_of(spread)) > sample_of(spread).size / 2
    return np.maximum(spread, _typical(spread, 0.25)) if is_noisy else spread


def _typical(array: np.ndarray, quantile: float = 0.75) -> float:
    sample = sample_of(array)
    sample = sample[(sample > 0) & np.isfinite(sample)]
    return float(np.quantile(sample, quantile)) if sample.size else 0.0


def _magnitudes(numbers: np.ndarray, dtype: np.typing.DTypeLike) -> np.ndarray:
    with np.errstate(over="ignore"):
        magnitudes = numbers.astype(dtype)
    return finite(np.abs(magnitudes, out=magnitudes))


def _ratios(apart: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        ratios = np.divide(apart, allowed, dtype=apart.dtype)
    if np.isnan(ratios.max()):
        ratios[apart == 0] = 0
    return ratios


def _involves_rounding(value: Computed) -> bool:
    return value.short_op == "fixed_point_multiply" or any(tensor.is_float for tensor in (value, *value.operands))


def changed_values(own: Execution, other: Execution) -> list[Computed]:
    """The values in `own` whose computation the pass changed, not those that only get changed operands."""
    theirs = other.values.values()
    kernels, hashes = {value.kernel for value in theirs}, {value.expr_hash for value in theirs}
    leaves = {operand.expr_hash for value in theirs for operand in value.operands}
    return [
        value
        for value in own.values.values()
        if value.expr_hash not in hashes
        and (
            value.kernel not in kernels
            or all(not arg.op or arg.expr_hash in hashes for arg in value.operands)
            or any(not arg.op and arg.expr_hash not in leaves for arg in value.operands)
        )
    ]
