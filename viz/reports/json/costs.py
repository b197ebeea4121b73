"""The JSON of costs and symbolic sizes, and of the kernels that `explain --op` asks about."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from passlens.passes.analysis.costs import function_cost, origins
from passlens.passes.analysis.costs.origins import Action
from passlens.passes.analysis.offload.amounts import Amount
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.reports.amounts import used_sizes
from passlens.viz.reports.json.common import JsonObject, Node, optional


@dataclass
class SymbolicSize(JsonObject):
    """A symbolic size that a report's figures depend on."""

    name: str  # The symbol's name, or `?` for the sizes that types leave open.
    value: int | None  # The value that was used. Null if there is none, and figures are then formulas.
    bound_of: str | None  # The function whose upper bound the value is. Null if `--size` gave it, or there is none.


@dataclass
class Cost(JsonObject):
    """What one call of each entry function costs. A figure is null where the module does not define it."""

    kernels: int | None  # The kernels that are launched.
    intermediate_bytes: int | None  # The size of the values that kernels make, without the functions' results.
    planned_bytes: int | None  # The size of all storages.
    storages: int  # How many storages are allocated.
    largest_storage_bytes: int | None  # The size of the largest storage.
    intermediate_formula: str | None = optional("intermediate_formula", type(None))  # If a size has no value.
    planned_formula: str | None = optional("planned_formula", type(None))  # If a size has no value.


@dataclass
class ModelOperator(Node):
    """An operator of the module that the passes started from. Without a span, its `layer` is that of its weight."""

    weights: list[str]  # The parameters that it reads as weights.


@dataclass
class KernelCall(JsonObject):
    """One call of a kernel."""

    function: str  # The function that makes the call.
    operators: list[ModelOperator]  # What the call computes. Empty if it cannot be traced to the input.


@dataclass
class KernelPass(JsonObject):
    """A pass that made or changed a kernel."""

    step: str  # The step's full number.
    name: str  # The pass's name.
    action: Action  # What the pass did. [Costs](costs.md#where-a-kernel-came-from) describes each.


@dataclass
class Kernel(JsonObject):
    """A kernel that `--op` names, or that computes the operator or the layer that `--op` names."""

    name: str  # The name of its global function.
    kind: str  # `kernel` once it is compiled, and until then `fused`, `region` or `composite`.
    count: int  # How often it is called in all.
    layers: list[str]  # The layers of `calls`.
    calls: list[KernelCall]  # The calls that were asked about.
    passes: list[KernelPass]  # The passes that made it, in order.


def sizes_of(amounts: Iterable[Amount]) -> list[SymbolicSize]:
    distinct = dict.fromkeys((size.name, size.value, size.bound_of or None) for size in used_sizes(amounts))
    return [SymbolicSize(*size) for size in distinct]


def cost_of(cost: function_cost.Cost) -> Cost:
    return Cost(
        kernels=cost.kernels,
        intermediate_bytes=cost.intermediate.exact if cost.intermediate else None,
        planned_bytes=cost.planned.exact if cost.planned else None,
        storages=cost.storages,
        largest_storage_bytes=cost.largest_storage.exact if cost.largest_storage else None,
        intermediate_formula=cost.intermediate.formula if cost.intermediate else None,
        planned_formula=cost.planned.formula if cost.planned else None,
    )


def _operator(operator: origins.ModelOperator) -> ModelOperator:
    name = operator.name
    return ModelOperator(name.title, name.printed or None, operator.layer or None, name.function, [*operator.weights])


def kernels_of(analysis: TraceAnalysis, asked: origins.KernelAnswers) -> list[Kernel]:
    kernels = []
    for answer in asked.kernels:
        calls = [KernelCall(own.graph.function, [*map(_operator, own.sources.values())]) for own in answer.launches]
        layers = dict.fromkeys(operator.layer for call in calls for operator in call.operators if operator.layer)
        passes = [KernelPass(path, analysis.steps[path].name, action) for path, action in answer.passes]
        kind = answer.launches[0].call.kind or "kernel"
        kernels.append(Kernel(answer.name, str(kind), answer.calls, [*layers], calls, passes))
    return kernels
