"""Compares the values of a model's own framework with TVM's."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from ...protocol.numerics import Difference
from ..arrays import epsilon_of, tensor_of
from .computed import Computed, Execution
from .differences import aligned
from .noise import sample_of
from .storage import Store, Stored
from .tolerance import PLAINLY_WRONG, Given, Measured

SLIGHT = 0.01  # an error
FEW_DECISIONS = 64  # so few integers or booleans may well survive a fault


def is_numeric(value: Any) -> bool:
    """False for a sequence, for strings, and for the dtypes that older releases of onnx keep as raw bits."""
    return isinstance(value, np.ndarray) and value.dtype.kind not in "OSUc" and not value.dtype.names


def tensor_like(array: np.ndarray, theirs: Computed) -> Any:
    """A float of the model's gets the dtype of TVM's if that is one that numpy lacks, and so its rounding step."""
    is_foreign = array.dtype.kind not in "biuf"
    if theirs.is_float and theirs.numbers.dtype.name != theirs.dtype and (is_foreign or array.dtype == np.float32):
        return tensor_of(array.astype(np.float32), theirs.dtype)
    return tensor_of(array, "float32" if is_foreign else array.dtype.name)


def as_computed(array: np.ndarray, theirs: Computed) -> Computed:
    """One number is the same result whether or not it has axes."""
    is_one_number = array.size == math.prod(theirs.shape) == 1
    stored = Stored(tensor_like(array.reshape(theirs.shape) if is_one_number else array, theirs))
    return Computed(stored, hash(stored.digest))


def plain_difference(expected: Computed, found: Computed, store: Store) -> Difference:
    """Allows for the least noise that any computation has, which takes no run to measure."""
    if not (expected.is_float or found.is_float):
        return Given(0, 0).difference(expected, found)
    pair = [replace(value, op="", operands=(), call=None) for value in (expected, found)]
    return Measured(Execution(pair[:1]), Execution(pair[1:]), store).difference(*pair)


def measured_difference(expected: Computed, found: Computed, store: Store) -> Difference:
    """Allows for the noise of the calls that lead to either value from the operands that both have."""
    measured = Measured(Execution([expected]), Execution([found]), store)
    diff = measured.difference(expected, found)
    return (
        measured.difference(expected, found) if 1 < diff.excess < PLAINLY_WRONG and measured.measure_further() else diff
    )


def is_rounding_near_one(expected: Computed, found: Computed, gap: Difference) -> bool:
    """A framework may compute a small result from terms near 1, as in tanh(x) = 2 sigmoid(2x) - 1.

    Their rounding is the same in every run, so no noise shows it.
    """
    epsilon = min(epsilon_of(expected.dtype), epsilon_of("float32"))
    return gap.error < SLIGHT and bool(aligned(expected, found).apart().max() <= 2 * epsilon)


def has_nan(values: Sequence[Any]) -> bool:
    return any(is_numeric(value) and (value != value).any() for value in values)


def says_little(output: Computed) -> bool:
    """Whether the output might well be the same after a fault, as an argmax or a saturated softmax might."""
    sample = sample_of(output.numbers)
    if not output.is_float and sample.size < FEW_DECISIONS:
        return True
    return np.unique(np.round(sample.astype(np.float64), 6)).size <= min(2, sample.size - 1)
