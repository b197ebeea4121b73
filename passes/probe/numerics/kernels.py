"""Caches compiled kernels and their results, since a pass leaves most of a module's calls as they were."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from ..arrays import digest_of
from ..backend import Kernel
from ..values import is_tensor
from .computed import Computed


class HashedTensor(NamedTuple):
    tensor: Any
    digest: str


def with_digests(result: Any) -> Any:
    if isinstance(result, list):
        return [with_digests(part) for part in result]
    return HashedTensor(result, digest_of(result)) if is_tensor(result) else result


class Kernels:
    def __init__(self) -> None:
        self._compiled: dict[object, Kernel] = {}
        self._results: dict[object, Any] = {}
        self._earlier_results: dict[object, Any] = {}

    def run(self, key: object, build: Callable[[], Kernel], operands: list[Computed]) -> Any:
        call = key, *(operand.digest for operand in operands)
        if call in self._earlier_results:
            self._results[call] = self._earlier_results.pop(call)
        if call not in self._results:
            if key not in self._compiled:
                self._compiled[key] = build()
            self._results[call] = with_digests(self._compiled[key]([operand.tensor for operand in operands]))
        return self._results[call]

    def forget_unused_results(self) -> None:
        """Drops the results that have not been used since the last call of this method."""
        self._results, self._earlier_results = {}, self._results
