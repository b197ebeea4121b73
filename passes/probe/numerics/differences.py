"""Measures the difference between two values, and chooses the tolerance for it."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Iterator

import numpy as np

from ...protocol.ir import TINY_CONSTANT
from ...protocol.numerics import BOUNDLESS, Difference, VerifyOptions
from .computed import Computed, Execution

LIMITS = {"float64": 1e-10, "float32": 1e-4, "float16": 2e-2, "bfloat16": 1e-1}
SMALL_FLOAT_LIMIT = 0.3  # of floats with 8 bits or fewer
QUANTISATION_LIMIT = 2e-2
MASKED = -1e4  # attention masks write this or less, which must not set the scale of a tensor
_NARROW_INTEGERS = ("int8", "uint8", "int16", "uint16")
_MAX_TRANSPOSED_AXES = 5


@dataclass(frozen=True)
class Tolerance:
    limit: float = LIMITS["float32"]
    absolute: float = 0.0
    allows_one_step: bool = False  # of a quantised value
    is_given: bool = False

    @property
    def is_coarse(self) -> bool:
        return self.limit > LIMITS["float32"]

    def allowed(self, value: Computed, scale: float) -> float:
        relative = self.absolute + self.limit * scale
        if not self.allows_one_step:
            return relative if value.is_float or self.is_given else 0
        if value.short_op == "dequantize":
            return max(relative, float(np.abs(value.operands[1].numbers).max()) * 1.001)
        return max(relative, 1) if value.dtype in _NARROW_INTEGERS else relative


def changed_values(own: Execution, other: Execution) -> list[Computed]:
    """The values in `own` whose computation the pass changed, not those that only get changed operands."""
    theirs = other.values.values()
    kernels, hashes = {value.kernel for value in theirs}, {value.expr_hash for value in theirs}
    return [
        value
        for value in own.values.values()
        if value.expr_hash not in hashes
        and (value.kernel not in kernels or all(not arg.op or arg.expr_hash in hashes for arg in value.operands))
    ]


def tolerance_between(before: Execution, after: Execution, options: VerifyOptions) -> Tolerance:
    """The tolerance that suits the dtypes of the computations that the pass changed."""
    if options.rtol is not None or options.atol is not None:
        return Tolerance(options.rtol or 0.0, options.atol or 0.0, is_given=True)
    gone, made = changed_values(before, after), changed_values(after, before)
    touched = [tensor for value in (*gone, *made) for tensor in (value, *value.operands)]
    if not before.values or not after.values:
        touched += [*before.values.values(), *after.values.values(), *before.outputs, *after.outputs]
    floats = (LIMITS.get(tensor.dtype, SMALL_FLOAT_LIMIT) for tensor in touched if tensor.is_float)
    limit = max(floats, default=LIMITS["float32"])
    if any(map(_is_integer_arithmetic, made)) and any(tensor.is_float for tensor in gone):
        return Tolerance(max(limit, QUANTISATION_LIMIT), allows_one_step=True)
    return Tolerance(limit)


def outputs_by_tolerance(before: Execution, after: Execution, options: VerifyOptions) -> dict[Tolerance, list[int]]:
    """Groups the outputs by tolerance, so that float16 on the way to one output excuses no error in another."""
    overall, outputs = tolerance_between(before, after, options), [*range(len(after.outputs))]
    if len(outputs) < 2 or overall.is_given or not overall.is_coarse or not (before.values and after.values):
        return {overall: outputs}
    groups: dict[Tolerance, list[int]] = {}
    for index in outputs:
        tolerance = tolerance_between(before.upstream_of(index), after.upstream_of(index), options)
        groups.setdefault(tolerance, []).append(index)
    return groups


def _is_integer_arithmetic(value: Computed) -> bool:
    takes_narrow = any(operand.dtype in _NARROW_INTEGERS for operand in value.operands)
    return takes_narrow and not value.is_float and (len(value.operands) > 1 or value.dtype not in _NARROW_INTEGERS)


def difference_between(before: Computed, after: Computed, tolerance: Tolerance, is_inner: bool = False) -> Difference:
    """The difference between two values. An inner value may also have another layout, or another mask value."""
    if before.digest == after.digest:
        return Difference()
    old, new = before.numbers, after.numbers
    diff = _measure(old, new, before, tolerance, is_inner) if old.shape == new.shape else None
    if is_inner and old.size == new.size and (diff is None or diff.beyond):
        other = _measure_rearranged(old, new, before, tolerance)
        diff = other if diff is None or not other.beyond else diff
    forms = [f"{'x'.join(map(str, value.shape))} {value.dtype}".strip() for value in (before, after)]
    return diff or Difference(BOUNDLESS, max(old.size, 1), old.size, values=(forms[0], forms[1]), is_of_forms=True)


def _transpositions(old: np.ndarray, new: np.ndarray) -> Iterator[np.ndarray]:
    if old.ndim == new.ndim <= _MAX_TRANSPOSED_AXES:
        views = (new.transpose(axes) for axes in itertools.permutations(range(new.ndim)))
        yield from (view for view in views if view.shape == old.shape)
    yield new.reshape(old.shape)


def _measure_rearranged(old: np.ndarray, new: np.ndarray, value: Computed, tolerance: Tolerance) -> Difference:
    """The difference, allowing for a layout change. A blocked layout is no transposition, so it is compared sorted."""
    sample = np.unravel_index(np.arange(0, old.size, old.size // 257 + 1), old.shape) if old.ndim and old.size else ()
    with np.errstate(all="ignore"):
        closest = min(_transpositions(old, new), key=lambda view: np.nansum(np.abs(view[sample] * 1.0 - old[sample])))
    diff = _measure(old, closest, value, tolerance)
    if diff.beyond and old.ndim != new.ndim:
        in_order = _measure(np.sort(old, axis=None), np.sort(new, axis=None), value, tolerance)
        diff = diff if in_order.beyond else in_order
    diff.is_rearranged = True
    return diff


def _measure(old: np.ndarray, new: np.ndarray, value: Computed, tolerance: Tolerance, inner: bool = True) -> Difference:
    if not old.size:
        return Difference()
    wide = np.float32 if max(old.itemsize, new.itemsize) <= 4 and value.is_float else np.float64
    left, right = np.atleast_1d(old).astype(wide, copy=False), np.atleast_1d(new).astype(wide, copy=False)
    with np.errstate(all="ignore"):
        apart, magnitudes = np.abs(left - right), np.abs(left)
        if not np.isfinite(apart.max()) or left.min() <= MASKED:
            ignored = _ignored_elements(left, right, np.inf if inner else tolerance.limit)
            apart = np.where(ignored, 0, np.where(np.isfinite(apart), apart, np.inf))
            magnitudes = np.where(ignored | ~np.isfinite(left), 0, magnitudes)
    if not value.is_float and "float" not in new.dtype.name:
        apart = np.maximum(apart, old != new)  # float64 cannot tell large integers apart
    worst, scale = int(apart.argmax()), float(magnitudes.max())
    largest, is_beyond = float(apart.flat[worst]), apart > tolerance.allowed(value, scale)
    error = min(largest / (scale or largest), BOUNDLESS) if 0 < largest < np.inf else BOUNDLESS if largest else 0.0
    diff = Difference(error, int(is_beyond.sum()), int(old.size))
    if diff.beyond:
        diff.index = [int(index) for index in np.unravel_index(worst, old.shape)] if old.ndim else []
        at = tuple(diff.index)
        diff.values = _text(old[at]), _text(new[at])
        diff.is_of_weights = value.is_constant and old.size > TINY_CONSTANT
        box = [(int(indices.min()), int(indices.max())) for indices in np.nonzero(is_beyond)][: old.ndim]
        diff.box = [] if box == [(0, size - 1) for size in old.shape] else box
    return diff


def _ignored_elements(left: np.ndarray, right: np.ndarray, between_masks: float) -> np.ndarray:
    """The elements to leave out: NaN or the same infinity on both sides, or attention-mask values on both."""
    alike = (np.isnan(left) & np.isnan(right)) | (np.isinf(left) & (left == right))
    masked = (left <= MASKED * 0.9) & (right <= MASKED * 0.9)
    rest = np.abs(left[~masked & np.isfinite(left)])
    masked &= np.abs(left - right) <= between_masks * np.abs(left)
    return alike | masked if rest.size and rest.max() < -MASKED / 10 else alike


def _text(number: np.generic) -> str:
    return f"{number:.7g}" if isinstance(number, np.floating) else str(number)
