"""Quantised values, and their differences in steps: how many elements, by how many steps, and with what bias."""

from __future__ import annotations

import math

import numpy as np

from ...protocol.numerics import Steps
from .computed import Computed

NARROW_INTEGERS = ("int8", "uint8", "int16", "uint16")
MAX_BIAS = 0.05  # steps
SIGMAS = 4  # a bias must be this far from what chance gives
LONG_SLICE = 16  # elements. If nearly all of such a channel or row are a step off, that is no chance
_ROUNDING = ("quantize", "requantize", "round", "fixed_point_multiply")
# TVM's integer versions of these round each operand, or truncate a mean, and are up to half a step off on average.
_BIASED = ("qnn.add", "qnn.subtract", "nn.avg_pool2d", "nn.global_avg_pool2d", "nn.adaptive_avg_pool1d", "mean")


def is_rounded(value: Computed) -> bool:
    """Whether an operator rounded the value to whole steps of 1."""
    is_cast = value.is_cast and not value.is_float and value.operands[0].is_float
    return bool(value.call) and (value.dtype in NARROW_INTEGERS or value.short_op in _ROUNDING or is_cast)


def rounds_with_bias(value: Computed) -> bool:
    return value.op in _BIASED and not value.is_float


def step_between(old: Computed, new: Computed) -> float | None:
    """The size of one step, if the two values are quantised."""
    if old.short_op == new.short_op == "dequantize":
        return float(np.abs(old.operands[1].numbers).max()) or None
    return 1.0 if is_rounded(old) and (is_rounded(new) or not new.is_float) else None


def steps_between(old: np.ndarray, error: np.ndarray) -> Steps:
    """`error` is in steps."""
    off = np.abs(error) > 0.5
    outward = error * np.sign(old - np.median(old))  # truncation, like a wrong scale, pulls both signs inward
    return Steps(int(off.sum()), round(float(np.abs(error).max())), float(error.mean()), float(outward.mean()))


def excess_of(steps: Steps, error: np.ndarray, noise: np.ndarray, limit: float, may_be_biased: bool) -> float:
    """The error, as a multiple of what rounding explains. `noise` is what earlier rounding passes on, in steps."""
    inherited = float(noise.mean())
    chance = SIGMAS * math.sqrt(float(np.mean(np.square(error))) / error.size)
    allowed_bias = MAX_BIAS + chance + inherited * (1 if may_be_biased else 0.25) + (0.5 if may_be_biased else 0)
    largest = float(np.max(np.abs(error) / (1.001 + limit * noise)))
    excess = max(largest if largest > 1 else 0, abs(steps.bias) / allowed_bias, abs(steps.outward) / allowed_bias)
    if may_be_biased or inherited > MAX_BIAS:
        return max(excess, math.sqrt(float(np.mean(np.square(error / (1 + noise))))) / 1.5)
    off = (np.abs(error) > 0.5) & (noise == 0)
    return max(excess, float(off.sum()) / (off.size / 2 + math.sqrt(off.size)), 4.0 if _has_wrong_slice(off) else 0)


def _has_wrong_slice(off: np.ndarray) -> bool:
    axes = range(off.ndim)
    long_axes = (axis for axis in axes if off.size >= LONG_SLICE * off.shape[axis])
    return any(off.mean(axis=tuple(set(axes) - {axis})).max() > 0.9 for axis in long_axes)
