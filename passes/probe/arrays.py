"""Digests of arrays, which a trace keeps in place of their values, and random arrays for unknown values."""

from __future__ import annotations

import hashlib
from typing import Any, NamedTuple

import numpy as np

from ..protocol.numerics import RandomArray
from . import compat
from .error_text import TVM_ERRORS

_NUMPY_FLOATS = ("float16", "float32", "float64")
_MANTISSA_BITS = {"float64": 52, "float32": 23, "float16": 10, "bfloat16": 7}
_CHUNK = 1 << 15  # elements; the mixing then stays in the cache
empty_tensor = compat.first_of("tvm.runtime.empty", "tvm.nd.empty")


class Digests(NamedTuple):
    in_order: str
    in_any_order: str


def raw_view(array: Any) -> np.ndarray:
    try:
        return np.from_dlpack(array)
    except (BufferError, *TVM_ERRORS):  # dtypes that numpy cannot view, such as bool and bfloat16
        return array.numpy()


def numbers_in(array: Any) -> np.ndarray:
    """The array's values, in a dtype that numpy can compute with."""
    view, dtype = raw_view(array), str(array.dtype)
    if dtype == "bfloat16" and view.dtype == np.uint16:
        return (view.astype(np.uint32) << np.uint32(16)).view(np.float32)
    return view.astype(np.float32) if "float" in dtype and dtype not in _NUMPY_FLOATS else view


def epsilon_of(dtype: str) -> float:
    """The distance from 1 to the next float, or 0 for an integer. A float of 8 bits or fewer counts as having 2."""
    return 2.0 ** -_MANTISSA_BITS.get(dtype, 2) if "float" in dtype else 0.0


def is_half(dtype: str) -> bool:
    return dtype in ("float16", "bfloat16")


def tensor_of(numbers: np.ndarray, dtype: str) -> Any:
    if dtype == "bfloat16" and not compat.HAS_FFI:
        bits = np.asarray((np.asarray(numbers, np.float32).view(np.uint32) + 0x8000) >> 16, np.uint16)
        return empty_tensor(bits.shape, dtype).copyfrom(bits)
    return compat.tensor(np.asarray(numbers).astype(dtype, order="C", copy=False))


def random_tensor(draw: RandomArray) -> Any:
    sample = getattr(np.random.default_rng(draw.seed), draw.sampler)
    numbers = sample(*draw.arguments, tuple(draw.shape))
    return tensor_of(numbers * draw.factors if draw.factors else numbers, draw.dtype)


def digest_of(array: Any) -> str:
    flat = np.ascontiguousarray(raw_view(array)).reshape(-1)
    return f"{hashlib.sha256(flat.view(np.uint8)).hexdigest()[:16]}{array.dtype}{tuple(array.shape)}"


def digests_of(array: Any) -> Digests:
    flat = np.ascontiguousarray(raw_view(array)).reshape(-1)
    bits = flat.view(f"u{min(flat.itemsize, 8)}")
    total = sum(_mixed_sum(bits[start : start + _CHUNK]) for start in range(0, bits.size, _CHUNK))
    return Digests(hashlib.sha256(flat.view(np.uint8)).hexdigest()[:16], f"{flat.size}:{total % (1 << 64):x}")


def _mixed_sum(bits: Any) -> int:
    """A hash that ignores order. The bits are mixed first, since a plain sum is the same for [1, 4] and [2, 3]."""
    mixed = bits.astype(np.uint64 if bits.itemsize == 8 else np.uint32)
    word = mixed.dtype.type
    for factor in (0x85EBCA6B, 0xC2B2AE35):
        mixed ^= mixed >> word(mixed.itemsize * 4)
        mixed *= word(factor)
    mixed ^= mixed >> word(15)
    return int(mixed.sum(dtype=np.uint64))


def made_up_array(shape: list[int], dtype: str, number: int) -> Any:
    """Stands in for an omitted constant. Never all zeros or ones, which passes would simplify away."""
    random = np.random.default_rng(number)
    if "float" in dtype:
        return compat.tensor(np.asarray(random.random(shape, dtype=np.float32) + np.float32(0.5)).astype(dtype))
    return compat.tensor(np.asarray(random.integers(2, 100, shape)).astype(dtype))
