"""Compiles each distinct call once, and runs it once on the same operands. Most of a step is the step before."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from ..arrays import digest_of
from ..backend import Kernel
from ..values import is_tensor
from .computed import Computed


class Held(NamedTuple):
    tensor: Any
    digest: str


def held(result: Any) -> Any:
    if isinstance(result, list):
        return [held(part) for part in result]
    return Held(result, digest_of(result)) if is_tensor(result) else result


class Kernels:
    def __init__(self) -> None:
        self._compiled: dict[object, Kernel] = {}
        self._results: dict[object, Any] = {}
        self._earlier_results: dict[object, Any] = {}

    def run(self, key: object, build: Callable[[], Kernel], operands: list[Computed]) -> Any:
        call = key, *(each.digest for each in operands)
        if call in self._earlier_results:
            self._results[call] = self._earlier_results.pop(call)
        if call not in self._results:
            if key not in self._compiled:
                self._compiled[key] = build()
            self._results[call] = held(self._compiled[key]([each.tensor for each in operands]))
        return self._results[call]

    def forget_unused_results(self) -> None:
        """Keeps those that were asked for since the last time."""
        self._results, self._earlier_results = {}, self._results
