"""A module as text with its constants beside it, the form in which a reduced case stores it."""

from __future__ import annotations

import base64
import io
from dataclasses import replace
from typing import Any

import numpy as np

from ..protocol.candidate import Constant, ModuleText
from .arrays import numbers_in, random_tensor, tensor_of
from .dialect import Dialect

LONGEST_LIST = 64


def as_text(mod: Any, dialect: Dialect) -> tuple[ModuleText, list[Any]]:
    text, arrays = dialect.written_out(mod)
    return ModuleText(text, [*map(_described, arrays)]), arrays


def _described(array: Any) -> Constant:
    numbers = numbers_in(array)
    shape, dtype = [*map(int, array.shape)], str(array.dtype)
    return Constant(shape, dtype, is_positive=bool((numbers > 0).all()), is_zero=not numbers.any())


def arrays_of(written: ModuleText, originals: list[Any]) -> list[Any]:
    def array(constant: Constant, original: Any) -> Any:
        if constant.draw:
            return random_tensor(constant.draw)
        return tensor_of(numbers_in(original)[tuple(map(slice, constant.shape))], constant.dtype)

    return [*map(array, written.constants, originals)]


def with_values(written: ModuleText, arrays: list[Any]) -> ModuleText:
    def saved(constant: Constant, array: Any) -> Constant:
        numbers, file = numbers_in(array), io.BytesIO()
        if constant.draw:
            return constant
        if numbers.size <= LONGEST_LIST and np.isfinite(numbers).all():
            shortest = numbers.astype(str).astype(float) if np.issubdtype(numbers.dtype, np.floating) else numbers
            return replace(constant, saved=repr(shortest.tolist()), is_list=True)
        np.save(file, numbers)
        return replace(constant, saved=base64.b64encode(file.getvalue()).decode())

    return ModuleText(written.text, [*map(saved, written.constants, arrays)])
