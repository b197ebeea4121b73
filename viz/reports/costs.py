"""The words for what a module costs, and for where a kernel came from."""

from __future__ import annotations

from collections.abc import Iterable

from passlens.passes.analysis.costs.function_cost import Cost
from passlens.passes.analysis.costs.origins import Action, KernelAnswer, Launch, ModelOperator
from passlens.passes.analysis.costs.steps import CostRow
from passlens.passes.analysis.offload.amounts import Amount
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.correspondence import LostAt
from passlens.passes.graph.graph import GroupKind
from passlens.passes.trace import Prose, joined, name, plain, plural, say
from passlens.viz.reports import nodes
from passlens.viz.reports.amounts import amount, rounded, size_notes

COLUMNS = ("kernels", "intermediate values", "planned memory")
LARGE_PLAN = 10**9  # bytes
ACTIONS = {
    Action.REWROTE: "rewrote its operators",
    Action.LOWERED: "lowered the operators to TIR",
    Action.GROUPED: "grouped the operators",
    Action.OUTLINED: "made a global function of the group",
    Action.COMPILED: "made one kernel of the group",
    Action.CALLED: "changed how it is called",
    Action.TRANSFORMED: "changed the TIR or its attributes",
}
_KINDS = {GroupKind.REGION: "a region", GroupKind.FUSED: "a fused function", GroupKind.COMPOSITE: "a composite"}


def plan_words(cost: Cost) -> str:
    if not cost.planned:
        return ""
    largest = cost.largest_storage if cost.storages > 1 else None
    words = f"{amount(cost.planned, 'B')} in {plural(cost.storages, 'storage')}"
    return words + (f" of up to {amount(largest, 'B')}" if largest else "")


def has_large_plan(cost: Cost) -> bool:
    return cost.planned is not None and cost.planned.estimate >= LARGE_PLAN


def cost_line(cost: Cost) -> str:
    parts = [
        "" if cost.kernels is None else plural(cost.kernels, "kernel"),
        f"{amount(cost.intermediate, 'B')} of intermediate values" if cost.intermediate else "",
        f"a plan of {plan_words(cost)}" if cost.planned else "",
    ]
    return ", ".join(filter(None, parts))


def _bytes_change(after: Amount | None, before: Amount | None) -> str:
    change = (after - before).exact if after and before else None
    return f" ({'+' if change > 0 else '-'}{rounded(abs(change), 'B')})" if change else ""


def cells(row: CostRow) -> list[str]:
    """One for each of COLUMNS, with what the pass added or saved. Empty for a figure that is not defined."""
    cost, before = row.cost, row.before or Cost()
    launched = 0 if cost.kernels is None or before.kernels is None else cost.kernels - before.kernels
    return [
        "" if cost.kernels is None else f"{cost.kernels:,}" + (f" ({launched:+,})" if launched else ""),
        (amount(cost.intermediate, "B") if cost.intermediate else "")
        + _bytes_change(cost.intermediate, before.intermediate),
        plan_words(cost) + _bytes_change(cost.planned, before.planned),
    ]


def caveats(costs: Iterable[Cost]) -> list[str]:
    listed = list(costs)
    branches = ["Every branch is counted, though only one runs."] if any(cost.has_branches for cost in listed) else []
    return branches + size_notes(value for cost in listed for value in cost.amounts)


def kernel_words(answer: KernelAnswer) -> str:
    kind = answer.launches[0].call.kind
    return (
        f"{_KINDS[kind] if kind else 'a kernel'}, called {'once' if answer.calls == 1 else f'{answer.calls:,} times'}"
    )


def operator_words(operator: ModelOperator, within: str) -> Prose:
    """As in "matmul (lv3, layer fc1)"."""
    layer = (
        "layer " + name(operator.name.short_layer or operator.layer)
        if operator.layer
        else joined(", ", map(name, operator.weights))
    )
    details = joined(", ", filter(None, [nodes.printed(operator.name, within), layer]))
    return plain(operator.name.title.removeprefix("relax.")) + (say(" ({})", details) if details else "")


def launch_words(launch: Launch, limit: int | None) -> Prose:
    """What one call computes, named as in the module that the passes started from."""
    function, operators = launch.graph.function, [*launch.sources.values()]
    if not operators:
        return say("In {}, it cannot be traced to an operator of the input.", name(f"@{function}"))
    listed = joined(", ", (operator_words(operator, function) for operator in operators[:limit]))
    more = f" and {len(operators) - limit:,} more" if limit and len(operators) > limit else ""
    return say("In {}: {}{}", name(f"@{function}"), listed, more)


def passes_words(analysis: TraceAnalysis, answer: KernelAnswer) -> Prose:
    """The passes that gave the kernel its operators and its name, in one line."""
    making = [path for path, action in answer.passes if action not in (Action.CALLED, Action.TRANSFORMED)]
    listed = joined(", ", (say("{} (step {})", name(analysis.steps[path].name), path) for path in making))
    return say("Made by {}.", listed) if making else plain("The input already has it.")


def no_kernel_words(analysis: TraceAnalysis, operator: ModelOperator, lost_at: LostAt | None) -> Prose:
    why = " " + nodes.lost_words(analysis, lost_at) if lost_at else ""
    return say("{} is in no kernel that has a name.{}", operator_words(operator, "main"), why)
