"""The JSON of `info`."""

from __future__ import annotations

from dataclasses import dataclass

from passlens.passes import trace as recorded
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph import op_counts
from passlens.passes.graph.diff.modules import changed_functions
from passlens.passes.graph.flatten import flatten
from passlens.passes.graph.graph import GroupKind
from passlens.passes.trace import FindingCode, SnapshotKey, StepPath, StepStatus, Trace, numbers_of
from passlens.viz.reports import changes
from passlens.viz.reports.json.common import JsonObject, Node, node, optional
from passlens.viz.reports.json.costs import Cost, SymbolicSize, cost_of, sizes_of
from passlens.viz.reports.json.report import Report, header


@dataclass
class Finding(JsonObject):
    """A sign that a pass has damaged the module."""

    code: FindingCode  # The check that found it.
    message: str  # What is wrong.
    function: str | None  # The function that it is in.
    nodes: list[Node]  # The nodes that it is about.


@dataclass
class Input(JsonObject):
    """The module before any pass."""

    findings: list[Finding]  # The findings that came with the input.
    cost: Cost  # What the input costs.


@dataclass
class ChangedFunctions(JsonObject):
    """The global functions that a step changed, by name."""

    added: list[str]  # The functions that only the result has.
    removed: list[str]  # The functions that only the input has.
    rewritten: list[str]  # The functions that both have, and that differ.


@dataclass
class Step(JsonObject):
    """One run of one pass."""

    step: int  # The step's number among its siblings, from 1.
    path: str  # The step's full number, such as `4.3`, which `--step` takes.
    name: str  # The pass's name.
    module: int | None  # If a script worked on several modules, the one that this step is for, from 1.
    status: StepStatus  # What the pass did. Only step 0, which is not listed, is `input`.
    seconds: float  # How long the pass ran.
    error: str | None  # What went wrong, if the pass failed.
    note: str | None  # A remark on the step, such as why TVM skipped the pass.
    functions: ChangedFunctions  # The functions that the pass changed.
    findings: list[Finding]  # The step's findings, with those of its children.
    cost: Cost | None  # What the pass's result costs. Null if the pass failed.
    unrecorded: int  # How many calls of passes inside this one got no step of their own.
    children: list[Step]  # The passes that ran inside this one.


@dataclass
class Module(JsonObject):
    """What one module holds."""

    functions: list[str]  # The names of the global functions.
    operators: dict[str, int]  # The distinct calls to each operator, in all functions or in `--function`.
    composites: dict[str, int]  # The call sites of each composite.
    regions: dict[str, int]  # The regions of each target.
    placeholders: bool  # Whether made-up constants stand in for omitted metadata.


@dataclass
class TraceReport(Report):
    """`info --json`, and the result of `passlens.trace`."""

    input: Input  # The module before any pass.
    steps: list[Step]  # One step for each pass, from step 1.
    module: Module  # The module at `--step`, or else the last good snapshot.
    costs: dict[str, Cost]  # What each entry function of that module costs.
    sizes: list[SymbolicSize] = optional("sizes")  # The symbolic sizes that the figures depend on.


def _findings(analysis: TraceAnalysis, step: recorded.Step) -> list[Finding]:
    return [
        Finding(
            code=finding.code,
            message=str(finding.message),
            function=finding.function or None,
            nodes=[node(name) for name in changes.finding_names(analysis.naming, holder, finding)],
        )
        for holder, finding in step.findings_with_steps()
    ]


def _step(analysis: TraceAnalysis, path: StepPath, step: recorded.Step, function: str | None) -> Step:
    functions = changed_functions(analysis.trace, step)
    return Step(
        step=numbers_of(path)[-1],
        path=path,
        name=step.name,
        module=(analysis.module_at(path) or analysis).module,
        status=step.status,
        seconds=step.seconds,
        error=step.error or None,
        note=step.note or None,
        functions=ChangedFunctions(functions.added, functions.removed, functions.rewritten),
        findings=_findings(analysis, step),
        cost=cost_of(analysis.costs.of(step.after, function)) if step.after else None,
        unrecorded=step.unrecorded,
        children=[_step(analysis, *child, function) for child in step.nested(path)],
    )


def module_summary(trace: Trace, snapshot: SnapshotKey, function: str | None = None) -> Module:
    graphs = [flatten(trace, snapshot, function)] if function else op_counts.own_graphs(trace, snapshot)
    return Module(
        functions=list(trace.snapshots[snapshot].functions),
        operators=dict(sorted(op_counts.operator_counts(trace, snapshot, function).items())),
        composites=dict(op_counts.group_counts(graphs, GroupKind.COMPOSITE)),
        regions=dict(op_counts.group_counts(graphs, GroupKind.REGION)),
        placeholders=trace.has_placeholders(snapshot),
    )


def trace_report(analysis: TraceAnalysis, chosen: recorded.Step, function: str | None = None) -> TraceReport:
    trace = analysis.trace
    costs = [analysis.costs.of(step.shown, function) for step in analysis.own_steps.values()]
    return TraceReport(
        *header(analysis),
        input=Input(_findings(analysis, trace.steps[0]), cost_of(analysis.costs.of(trace.steps[0].shown, function))),
        steps=[_step(analysis, path, step, function) for path, step in analysis.top_level if step.before],
        module=module_summary(trace, chosen.shown, function),
        costs={name: cost_of(cost) for name, cost in analysis.costs.by_function(chosen.shown, function).items()},
        sizes=sizes_of(amount for cost in costs for amount in cost.amounts),
    )
