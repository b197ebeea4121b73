"""The cost of the module after each step, and the passes that changed it."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import NamedTuple

from passlens.passes.analysis.costs.function_cost import Cost, function_cost, joined
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.functions import is_opaque, is_outlined, mentioned_names, own_entry_names
from passlens.passes.trace import SnapshotKey, Step, StepPath


class CostRow(NamedTuple):
    path: StepPath
    name: str
    cost: Cost
    before: Cost | None  # None for the module that a run of passes starts from


class Costs:
    def __init__(self, correspondence: Correspondence) -> None:
        self.correspondence = correspondence
        self.trace = correspondence.trace
        self.entries = functools.cache(self._entries)
        self._of_function = functools.cache(functools.partial(function_cost, self.trace))

    def _entries(self, snapshot: SnapshotKey) -> list[str]:
        """The functions that only the user calls. What they call is counted with them."""
        trace, functions = self.trace, self.trace.snapshots[snapshot].functions
        names = [*functions] if len(functions) == 1 else own_entry_names(trace, snapshot)
        names = [name for name in names if not is_opaque(trace, snapshot, name)]
        if len(names) < 2:
            return names
        called = {callee for name in names for callee in mentioned_names(trace, snapshot, name) - {name}}
        own = (name for name in names if not is_outlined(trace, trace.function(snapshot, name).nodes[-1]))
        return [name for name in own if name == "main" or name not in called] or names

    def by_function(self, snapshot: SnapshotKey, function: str | None = None) -> dict[str, Cost]:
        names = self.trace.snapshots[snapshot].functions.keys() & {function} if function else self.entries(snapshot)
        return {name: self._of_function(snapshot, name) for name in names}

    def of(self, snapshot: SnapshotKey, function: str | None = None) -> Cost:
        return joined([*self.by_function(snapshot, function).values()])

    def rows(self, steps: list[tuple[StepPath, Step]], function: str | None = None) -> Iterator[CostRow]:
        """The first module, and each pass that changed a figure."""
        last = None
        for path, step in self.correspondence.timeline.passes(steps):
            before = self.of(step.before or step.shown, function)
            if figures(before) != last:
                yield CostRow(path, f"before {step.name}" if step.before else step.name, before, None)
            last = figures(cost := self.of(step.shown, function))
            if last != figures(before):
                yield CostRow(path, step.name, cost, before)


def figures(cost: Cost) -> list[object]:
    amounts = (cost.intermediate, cost.planned)
    return [cost.kernels, *(amount and (amount.formula or amount.estimate) for amount in amounts)]
