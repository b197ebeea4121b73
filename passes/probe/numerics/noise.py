"""Measures the rounding noise of each element, by running calls again with their values moved by a rounding step.

Only what the pass touched is moved. A value that both modules compute bit for bit adds nothing to their difference.
"""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any, Callable, NamedTuple

import numpy as np

from ..arrays import is_half, numbers_in, tensor_of
from ..backend import RunFailed, Unexecutable
from ..error_text import TVM_ERRORS
from ..nesting import leaves_of
from ..values import is_tensor
from .computed import Call, Computed, Execution, upstream_of
from .quantised import rounds_with_bias
from .storage import Store, Stored

FLIPPED = 0.25  # the share of a quantised value's elements that are moved by a step
STEP_EPSILON = 2.0**-7
_SAMPLE = 1 << 14
Replace = Callable[[Computed, Any], Any]


def replay(values: list[Computed], operand: Callable[[Computed], Any], result: Replace) -> None:
    """Runs the calls of `values` again, in order, and holds each result only until its last use.

    `operand` gives the tensor for an operand that is not among `values`. `result` hears each new result, and returns
    the tensor to go on with.
    """
    calls: dict[Call, list[Computed]] = {}
    for value in values:
        if value.call:
            calls.setdefault(value.call, []).append(value)
    uses = Counter(argument for call in calls for argument in call.arguments)
    live: dict[Computed, Any] = {}
    for call, results in calls.items():
        tensors = _results_of(call, [live[arg] if arg in live else operand(arg) for arg in call.arguments])
        for argument in call.arguments:
            uses[argument] -= 1
            if not uses[argument]:
                live.pop(argument, None)
        for value in results:
            tensor: Any = tensors[value.part] if value.part < len(tensors) else None
            fits = is_tensor(tensor) and tuple(tensor.shape) == value.shape  # a shape may depend on values
            tensor = result(value, tensor if fits else value.tensor)
            if uses[value]:
                live[value] = tensor


def _results_of(call: Call, arguments: list[Any]) -> list[Any]:
    try:
        return leaves_of(call.kernel(arguments))
    except (Unexecutable, RunFailed, *TVM_ERRORS):
        return []


def sample_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1)[:: array.size // _SAMPLE | 1]


@functools.lru_cache(None)
def _uniform() -> np.ndarray:
    """Tiling these is much faster than drawing a number for each element. Their count is a prime."""
    return np.random.default_rng(0).uniform(-1, 1, 65_521).astype(np.float32)


class Precision(NamedTuple):
    """Of the arithmetic that the pass touched on the way to a value."""

    epsilon: float = 0.0  # of the coarsest dtype
    is_biased: bool = False


def _is_fixed(value: Computed) -> bool:
    """Such a constant is exact, however coarse its dtype."""
    return value.is_constant and not value.call and not value.rounding


class Noise:
    """The noise of one execution's `touched` values. Those that `flips` selects move by whole steps."""

    def __init__(self, touched: list[Computed], store: Store, flips: Callable[[Computed], bool]) -> None:
        self._store, self._flips, self._random = store, flips, np.random.default_rng(0)
        self.touched = touched
        self._spreads: dict[Computed, Stored] = {}
        self._precisions: dict[Computed, Precision] = {}
        self.runs = 0
        for value in self.touched:
            inherited = [self.precision_of(operand) for operand in value.operands if not _is_fixed(operand)]
            own_epsilon = STEP_EPSILON if flips(value) else max(value.epsilon, value.inner_epsilon)
            self._precisions[value] = Precision(
                max([own_epsilon, *(precision.epsilon for precision in inherited)]),
                rounds_with_bias(value) or any(precision.is_biased for precision in inherited),
            )

    def precision_of(self, value: Computed) -> Precision:
        return self._precisions.get(value) or Precision(value.epsilon)

    def spread_of(self, value: Computed) -> np.ndarray | None:
        """How far each element has moved at most, through its operands. None for a value that was not touched."""
        spread = self._spreads.get(value)
        return spread and np.left_shift(numbers_in(spread.tensor), 16, dtype=np.uint32).view(np.float32)

    def measure(self, runs: int) -> None:
        coarsest = {arg: value.inner_epsilon for value in self.touched for arg in value.operands}

        def operand(value: Computed) -> Any:
            return value.tensor if _is_fixed(value) else self._shaken(value, value.tensor, coarsest.get(value, 0))

        while self.runs < runs:
            self.runs += 1
            with np.errstate(all="ignore"):
                replay(self.touched, operand, self._note_result)

    def _note_result(self, value: Computed, tensor: Any) -> Any:
        self._note_spread(value, numbers_in(tensor))
        return self._flipped(value, tensor) if self._flips(value) else self._shaken(value, tensor)

    def _note_spread(self, value: Computed, moved: np.ndarray) -> None:
        exact = value.numbers
        spread = np.atleast_1d(np.subtract(moved, exact, dtype=wide_dtype(exact, moved))).astype(np.float32, copy=False)
        np.abs(spread, out=spread)
        # The upper half of each float is exact enough, sorts alike, and halves what a large model writes to disk.
        bits = finite(spread).view(np.uint32)
        upper = np.right_shift(bits, 16, out=bits).astype(np.uint16)
        if earlier := self._spreads.get(value):
            np.maximum(upper, numbers_in(earlier.tensor), out=upper)
        self._spreads[value] = self._store.keep(tensor_of(upper, "uint16"), digest="")

    def _draws(self, shape: tuple[int, ...]) -> np.ndarray:
        table = np.roll(_uniform(), self._random.integers(_uniform().size))
        return np.resize(table, shape)

    def _shaken(self, value: Computed, tensor: Any, epsilon: float = 0) -> Any:
        numbers = numbers_in(tensor)
        if not value.is_float or not numbers.size or (_is_whole(numbers, value.dtype) and not value.rounding):
            return tensor
        moved = self._draws(numbers.shape).astype(wide_dtype(numbers), copy=False)
        moved *= max(value.epsilon, epsilon)
        moved *= numbers
        moved += numbers
        moved = np.asarray(moved).astype(numbers.dtype, copy=False)
        np.copyto(moved, numbers, where=~np.isfinite(moved))
        return tensor_of(moved, value.dtype)

    def _flipped(self, value: Computed, tensor: Any) -> Any:
        numbers, draws = numbers_in(tensor), self._draws(value.shape)
        if not numbers.size:
            return tensor
        steps = np.sign(draws) * (np.abs(draws) < FLIPPED)
        if self.precision_of(value).is_biased:
            steps = np.where(draws < 0, 0, 1 if self.runs % 2 else -1)
        low, high = numbers.min(), numbers.max()
        is_clipped = (numbers == low) | (numbers == high)  # rounding does not move what a relu has cut off
        return tensor_of(np.where(is_clipped, numbers, numbers + steps.astype(np.float64)), value.dtype)


def touched_values(own: Execution, other: Execution) -> list[Computed]:
    """The results of calls in `own` that `other` does not have bit for bit, each after its operands."""
    shared = {value.digest for value in upstream_of([*other.outputs, *other.values.values()])}
    equal = {mine for mine, theirs in zip(own.outputs, other.outputs) if mine.digest == theirs.digest}
    shared -= {output.digest for output in own.outputs if output not in equal}
    return [
        value
        for value in upstream_of([*own.values.values(), *own.outputs])
        if value.call and value.digest not in shared
    ]


def finite(magnitudes: np.ndarray) -> np.ndarray:
    """Puts zero in place of NaN and infinity."""
    if not np.isfinite(magnitudes.max(initial=0)):
        magnitudes[~np.isfinite(magnitudes)] = 0
    return magnitudes


def wide_dtype(*arrays: np.ndarray) -> Any:
    """A float dtype in which to subtract the arrays."""
    is_narrow = all(array.itemsize <= (4 if array.dtype.kind == "f" else 2) for array in arrays)
    return np.float32 if is_narrow else np.float64


def _is_whole(numbers: np.ndarray, dtype: str) -> bool:
    """Floats that hold small whole numbers, such as positions or a mask, are exact."""
    sample, largest = sample_of(numbers), 256 if is_half(dtype) else 1 << 16  # larger ones may be whole by chance
    return bool(((sample == np.rint(sample)) & (np.abs(sample) <= largest)).all())
