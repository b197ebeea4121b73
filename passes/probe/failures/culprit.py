"""Finds where a pass raises, by running it on less and less of the module."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable

from ...protocol.ir import Culprit, NodeId
from .. import compat
from ..children import Death, in_child
from ..dialect import Dialect
from ..error_text import TVM_ERRORS, error_text
from ..excerpt import dataflow_positions, excerpt, module_of
from ..names import original_name
from ..snapshots import Snapshots

MAX_SECONDS = 120
MAX_FUNCTIONS = 50


def find_culprit(snapshots: Snapshots, mod: Any, attempt: Callable[[Any], Any]) -> Culprit | None:
    """`attempt` raises on `mod`. Returns None if no single function gives the same error."""

    def search() -> Culprit | None:
        with snapshots.channel.reporting_faults("looking for the place of an error"):
            return _Search(snapshots, mod, attempt).culprit()
        return None

    found = in_child(search, MAX_SECONDS)
    return None if isinstance(found, Death) else found


class _Search:
    def __init__(self, snapshots: Snapshots, mod: Any, attempt: Callable[[Any], Any]) -> None:
        self.dialect: Dialect = snapshots.dialect
        self.values = snapshots.values
        self.mod = mod
        self.attempt = attempt
        self.error = self._error_on(mod)

    def _error_on(self, mod: Any) -> str | None:
        """The error's text without its numbers, because node counts and addresses differ between tries."""
        try:
            with self.dialect.diagnostics():
                self.attempt(compat.copy_module(mod))
        except Exception as error:  # noqa: BLE001 - a user's pass may raise anything
            return re.sub(r"0x\w+|\d+", "", error_text(error))[:160]
        return None

    def _error_in(self, name: str, function: Any) -> str | None:
        return self._error_on(module_of(self.dialect, self.values, self.mod, name, function))

    def culprit(self) -> Culprit | None:
        # Only first lines are compared here, because later ones may list the module's functions.
        on_empty_module = self._error_on(compat.with_functions(self.mod, {})) or ""
        if not self.error or on_empty_module.splitlines()[:1] == self.error.splitlines()[:1]:
            return None
        functions, prelude = compat.functions_of(self.mod), self.dialect.prelude_names(self.mod)
        graphs = [
            name
            for name, function in functions.items()
            if isinstance(function, self.dialect.function_class) and name not in prelude
        ]
        # A caller brings its callees along, so those go first.
        sizes = {
            name: len(module_of(self.dialect, self.values, self.mod, name, functions[name]).functions)
            for name in graphs[:MAX_FUNCTIONS]
        }
        for name in sorted(sizes, key=sizes.__getitem__):
            for called in dict.fromkeys([name, "main"]):  # some passes need a main
                if self._error_in(called, functions[name]) == self.error:
                    return self._within(original_name(name), called, functions[name], is_only=len(graphs) == 1)
        return None

    def _within(self, name: str, called: str, function: Any, is_only: bool) -> Culprit | None:
        """Bisects for the first node with which the pass raises."""
        walked = self.dialect.walk(function, self.values)
        positions = dataflow_positions(walked)

        @functools.lru_cache(None)
        def error_with(count: int) -> str | None:
            try:
                part = excerpt(self.dialect, walked, set((positions or [])[:count]))
            except TVM_ERRORS:  # TVM will not build the excerpt, which says nothing about the pass
                return None
            return self._error_in(called, part)

        without_node = None if is_only else Culprit(name)
        if error_with(0) == self.error:  # the pass raises whatever the module holds
            return None
        if not positions or error_with(len(positions)) != self.error:
            return without_node
        passing, raising = 0, len(positions)
        while raising - passing > 1:
            middle = (passing + raising) // 2
            passing, raising = (passing, middle) if error_with(middle) == self.error else (middle, raising)
        if passing and error_with(passing):  # it raises before this node too, only in other words
            return without_node
        return Culprit(name, NodeId(str(positions[raising - 1])))
