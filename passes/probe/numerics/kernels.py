"""Caches compiled kernels and their results, since a pass leaves most of a module's calls as they were."""

from __future__ import annotations

from typing import Any, Callable

from ..backend import Kernel
from ..nesting import leaves_of, nested_like
from ..values import is_tensor
from .computed import Call, Computed
from .storage import Store


class Kernels:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._compiled: dict[object, Kernel] = {}
        self._results: dict[object, Any] = {}
        self._earlier_results: dict[object, Any] = {}

    def run(self, key: object, build: Callable[[], Kernel], arguments: list[Computed]) -> tuple[Call, Any]:
        """The call, and its result, in which each tensor is `Stored`."""
        if key not in self._compiled:
            self._compiled[key] = build()
        kernel, run = self._compiled[key], (key, *(argument.digest for argument in arguments))
        if run in self._earlier_results:
            self._results[run] = self._earlier_results.pop(run)
        if run not in self._results:
            result = kernel([argument.tensor for argument in arguments])
            kept = (self._store.keep(leaf) if is_tensor(leaf) else leaf for leaf in leaves_of(result))
            self._results[run] = nested_like(result, kept)
        return Call(kernel, arguments), self._results[run]

    def forget_unused_results(self) -> None:
        """Drops the results that have not been used since the last call of this method."""
        self._results, self._earlier_results = {}, self._results
