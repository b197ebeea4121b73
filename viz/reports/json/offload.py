"""The JSON of `coverage`, and of an operator that `explain --op` asks about."""

from __future__ import annotations

from dataclasses import dataclass, field

from passlens.passes.analysis.boundaries.queries import OperatorAnswers
from passlens.passes.analysis.boundaries.rules import BoundaryCause
from passlens.passes.analysis.offload import decisions
from passlens.passes.analysis.offload.comparison import OffloadChange
from passlens.passes.analysis.offload.coverage import HOST, Coverage
from passlens.passes.analysis.offload.operators import OperatorReport
from passlens.passes.analysis.patterns.explanations import Explanation
from passlens.passes.analysis.placement import Ending, Placements
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import Cause
from passlens.viz.reports import boundaries, offload
from passlens.viz.reports.json.boundaries import Answer, BoundaryFix
from passlens.viz.reports.json.common import MAX_NODES, JsonObject, Node, node, only_with, optional
from passlens.viz.reports.json.costs import SymbolicSize, sizes_of
from passlens.viz.reports.json.patterns import Check, Miss, check, miss_of
from passlens.viz.reports.json.report import Report, header

# A dataclass lists the fields of its last base first. The private bases here put fields ahead of inherited ones.


@dataclass
class Decision(JsonObject):
    """Why an operator is on the host."""

    step: str | None  # The step that decided it.
    name: str | None  # The name of that step's pass.
    cause: Cause | BoundaryCause  # The kind of reason. Only a `BoundaryDecision` has a `BoundaryCause`.
    message: str  # The reason, as sentences.
    check: Check | None  # The condition, if a check function or a target's rule refused the operator.
    entry: str | None  # The entry of the table that came nearest.


@dataclass
class BoundaryDecision(Decision):
    """Where no pass offloads: the first reason of the last of TVM's own passes that stopped at the operator."""

    fix: BoundaryFix | None  # The best fix for that boundary.


@dataclass
class _Entry:
    position: int  # The entry's position in the table, from 0.
    name: str  # The entry's name.


@dataclass
class OperatorMiss(Miss, _Entry):
    """A miss that would have taken an operator, with the entry that it belongs to."""


@dataclass
class Operator(JsonObject):
    """The calls to the operator that `--op` names, which ended up in one place for one reason."""

    op: str  # The operator.
    function: str  # The function that the calls are in.
    ended_up: str  # Where the calls ended up, as a sentence.
    ending: Ending  # Where they ended up. `rewritten`: a later pass replaced them. `raised`: the pattern pass raised.
    decided_by: Decision | BoundaryDecision | None  # Why the calls are on the host. Null if they are offloaded.
    misses: list[OperatorMiss]  # The misses that would have taken the calls.
    count: int  # How many calls there are.
    first: str  # The first call's type, name and layer.
    nodes: list[Node]  # The calls.
    ir: list[str]  # The lines of TVM's text around the first call.


@dataclass
class Offloaded(JsonObject):
    """A total, and the part of it that is offloaded."""

    total: int  # On the host and on all targets.
    offloaded: int  # On all targets.
    total_formula: str | None = optional("total_formula", type(None))  # If a size has no value; `total` counts it as 1.
    offloaded_formula: str | None = optional("offloaded_formula", type(None))  # The same for `offloaded`.


@dataclass
class TargetShare(JsonObject):
    """What one target runs."""

    operators: int  # How many operator calls the target runs.
    work: int  # The estimated work of those calls.
    work_formula: str | None = optional("work_formula", type(None))  # If a size has no value; `work` counts it as 1.


@dataclass
class Crossing(JsonObject):
    """The values that cross the edges of regions."""

    values: int  # How many values cross.
    bytes: int  # Their total size.
    bytes_formula: str | None = optional("bytes_formula", type(None))  # If a size has no value; `bytes` counts it as 1.


@dataclass
class CoverageCounts(JsonObject):
    """What is offloaded at one step."""

    step: str  # The step whose result is counted.
    operators: Offloaded  # The operator calls.
    work: Offloaded  # The estimated work.
    regions: dict[str, int]  # The regions of each target.
    targets: dict[str, TargetShare]  # What each target runs.
    composites: dict[str, int]  # The call sites of each composite.
    crossing: Crossing  # The values that cross the edges of regions.


@dataclass
class _Calls:
    op: str  # The operator.
    count: int  # How many calls there are.
    work: int  # The estimated work of the calls.


@dataclass
class HostOperator(Decision, _Calls):
    """The calls to one operator that are on the host for one reason."""

    nodes: list[Node]  # The calls, at most 100.
    work_formula: str | None = optional("work_formula", type(None))  # If a size has no value; `work` counts it as 1.


@dataclass
class EntryChange(JsonObject):
    """An entry's matches with each of two sources or tables."""

    name: str  # The entry's name.
    before: int | None  # The matches with the first. Null if that table lacks the entry.
    after: int | None  # The matches with the second. Null if that table lacks the entry.
    is_edited: bool  # Whether both tables have the entry, with different patterns.


@dataclass
class CoverageReport(CoverageCounts, Report):
    """`coverage --json`, and the result of `passlens.coverage`. Of two sources or tables, it counts the second."""

    host: list[HostOperator]  # The operators on the host, the costliest first.
    before: CoverageCounts | None = field(metadata=only_with("before"))  # With two sources or tables: the first.
    entries: list[EntryChange] = field(metadata=only_with("before"))  # The entries of both, changed entries first.
    sizes: list[SymbolicSize] = optional("sizes")  # The symbolic sizes that the figures depend on.
    module: int | None = optional("module", type(None))  # Which of a script's several modules it is about, from 1.
    modules: list[CoverageReport] = optional("modules")  # If several have an answer, all. The rest is about the last.


def _decision(analysis: TraceAnalysis, placements: Placements, op: str, decision: decisions.Decision) -> Decision:
    return Decision(
        step=decision.step,
        name=analysis.steps[decision.step].name if decision.step else None,
        cause=decision.cause,
        message=str(offload.decision_words(analysis, placements, op, decision)),
        check=check(decision.check),
        entry=decision.site.listed.name if decision.site else None,
    )


def operator_of(
    analysis: TraceAnalysis, placements: Placements, explanation: Explanation | None, report: OperatorReport
) -> Operator:
    first = report.names[0]
    return Operator(
        op=report.op,
        function=report.function,
        ended_up=str(offload.placement_words(analysis, report.placement, explanation.step.name if explanation else "")),
        ending=report.placement.ending,
        decided_by=_decision(analysis, placements, report.op, report.decision) if report.decision else None,
        misses=[
            OperatorMiss(miss.position, miss.name, **vars(miss_of(explanation, miss)))
            for miss in report.misses
            if explanation
        ],
        count=len(report.names),
        first=", ".join(filter(None, [report.type, first.printed, first.layer])),
        nodes=[node(name) for name in report.names],
        ir=[line for line, _ in analysis.naming.printed(report.version.snapshot).lines_around(first)],
    )


def operator_without_offloading(analysis: TraceAnalysis, asked: OperatorAnswers, answers: list[Answer]) -> Operator:
    """For a pipeline in which no pass offloads."""
    names = [analysis.naming.name(graph, index) for graph, index, _ in asked.found]
    graph, index, _ = asked.found[0]
    why = next((reason for answer in reversed(answers) for reason in answer.reasons), None)
    first = [graph.trace.type_text(graph.nodes[index].raw.type), names[0].printed, names[0].layer]
    return Operator(
        op=names[0].title,
        function=graph.function,
        ended_up=str(boundaries.other_pass_words(analysis.steps, asked)) or "No pass that offloads was recorded.",
        ending=Ending.HOST,
        decided_by=BoundaryDecision(why.step, why.name, why.cause, why.message, None, None, why.fix) if why else None,
        misses=[],
        count=len(names),
        first=", ".join(filter(None, first)),
        nodes=[node(name) for name in names],
        ir=[line for line, _ in analysis.naming.printed(asked.version.snapshot).lines_around(names[0])],
    )


def _counts(coverage: Coverage) -> CoverageCounts:
    shares, crossing = coverage.shares.items(), coverage.traffic.bytes
    total, offloaded = coverage.total.work, coverage.offloaded.work
    return CoverageCounts(
        step=coverage.placements.path,
        operators=Offloaded(coverage.total.operators, coverage.offloaded.operators),
        work=Offloaded(
            total.estimate, offloaded.estimate, total_formula=total.formula, offloaded_formula=offloaded.formula
        ),
        regions=dict(coverage.regions),
        targets={
            target: TargetShare(share.operators, share.work.estimate, work_formula=share.work.formula)
            for target, share in shares
            if target != HOST
        },
        composites=dict(coverage.composites),
        crossing=Crossing(coverage.traffic.values, crossing.estimate, bytes_formula=crossing.formula),
    )


def coverage_report(
    analysis: TraceAnalysis, coverage: Coverage, change: OffloadChange | None, notes: list[str]
) -> CoverageReport:
    host = [
        HostOperator(
            op=group.op,
            count=len(group.names),
            work=group.work.estimate,
            work_formula=group.work.formula,
            **vars(_decision(analysis, coverage.placements, group.op, group.decision)),
            nodes=[node(name) for name in group.names[:MAX_NODES]],
        )
        for group in coverage.host
    ]
    report = CoverageReport(
        *header(analysis),
        **vars(_counts(coverage)),
        host=host,
        sizes=sizes_of([coverage.total.work, coverage.traffic.bytes]),
        before=_counts(change.before) if change else None,
        entries=[EntryChange(*entry) for entry in change.entries] if change else [],
    )
    report.notes = [*notes, *offload.caveats(coverage)]
    return report
