"""The JSON of `explain --boundaries`, and of what TVM's own passes add to `explain --op`."""

from __future__ import annotations

from dataclasses import dataclass, field

from passlens.passes.analysis.boundaries import reasons
from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries, count_for
from passlens.passes.analysis.boundaries.queries import OperatorAnswers
from passlens.passes.analysis.boundaries.reasons import Goal
from passlens.passes.analysis.boundaries.rules import BoundaryCause
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.protocol.boundaries import Fix
from passlens.passes.trace import FixStatus
from passlens.viz.reports import boundaries, boundary_reasons
from passlens.viz.reports.json.common import MAX_NODES, JsonObject, Node, node, only_with, optional
from passlens.viz.reports.json.costs import SymbolicSize, sizes_of
from passlens.viz.reports.json.report import Report, header


@dataclass
class BoundaryFix(JsonObject):
    """Another way to run the pass, which may remove a boundary."""

    text: str  # What to do, and what TVM did when the fix was tried.
    verified: bool  # Whether the boundary was gone with the fix.
    status: FixStatus  # Whether the fix was tried, and worked.
    passes: list[str]  # The passes to run directly before or after the pass.
    instead: str | None  # The pass with other arguments, to run in its place.
    parameters: list[str]  # The parameters to bind before the pass.
    operators: list[str]  # The operators for the target to support.
    opt_level: int | None  # The level at which to run the pass.
    max_depth: int | None  # The value for `FuseOps.max_depth`.
    before: int | None  # The count of kernels, regions or operators without the fix. Null unless TVM ran the fix.
    after: int | None  # The same count with the fix.
    sites: int | None  # How many sites the fix mends.


@dataclass
class BoundarySite(JsonObject):
    """One edge at which a pass stopped."""

    producer: Node  # The node that makes the value.
    consumer: Node  # The node that uses the value.
    bytes: int  # The size of the value.
    named: list[Node]  # The other nodes that the reason names.
    bytes_formula: str | None = optional("bytes_formula", type(None))  # If a size has no value; `bytes` counts it as 1.


@dataclass
class Boundary(JsonObject):
    """The edges at which one of TVM's own passes stopped for one reason, between the same two operators."""

    step: str  # The step that ran the pass.
    name: str  # The pass's name.
    function: str  # The function that the sites are in.
    producer: str  # The operator before the boundary, named as it is drawn, without `relax.`.
    consumer: str | None  # The operator after the boundary. Null for FoldConstant.
    cause: BoundaryCause  # The kind of reason. [Boundaries](boundaries.md) has an example of each.
    count: int  # How many sites there are.
    bytes: int  # The size of the values at all sites.
    message: str  # The reason, as sentences about the first site.
    fix: BoundaryFix | None  # The best fix.
    sites: list[BoundarySite]  # The sites, at most 100.
    bytes_formula: str | None = optional("bytes_formula", type(None))  # If a size has no value; `bytes` counts it as 1.


@dataclass
class SplittingOperator(JsonObject):
    """An operator on the host that splits regions."""

    op: str  # The operator.
    boundaries: int  # How many boundaries it is at.


@dataclass
class Answer(JsonObject):
    """What one of TVM's own passes did with the operator that `--op` names."""

    step: str  # The step that ran the pass.
    name: str  # The pass's name.
    question: Goal  # What the pass is for: fusing, merging regions, folding constants or converting layouts.
    reasons: list[Boundary]  # Where the pass stopped at the operator, and why.
    otherwise: list[str]  # What happened at the other calls, such as `FoldConstant folded 3 of them.`


@dataclass
class BoundariesReport(Report):
    """`explain --boundaries --json`, and the result of `passlens.explain` with `boundaries=True`."""

    step: str | None  # The step that is explained. Null if the pipeline failed before it.
    groups: int = field(metadata=only_with("step"))  # How many kernels, regions or operators the result has.
    disagreements: int = field(metadata=only_with("step"))  # How many operators passlens groups otherwise than TVM.
    boundaries: list[Boundary]  # Where the pass stopped, and why.
    host_operators: list[SplittingOperator] = field(metadata=only_with("step"))  # The operators that split regions.
    support: list[BoundaryFix] = field(metadata=only_with("step"))  # The effect of supporting such operators.
    sizes: list[SymbolicSize] = optional("sizes")  # The symbolic sizes that the figures depend on.
    module: int | None = optional("module", type(None))  # Which of a script's several modules it is about, from 1.
    modules: list[BoundariesReport] = optional("modules")  # If several have an answer, all. The rest is about the last.


def _fix(report: PassReport, fix: Fix, similar: SimilarBoundaries | None = None) -> BoundaryFix:
    experiment, status = fix.experiment, (similar and boundaries.fix_status(similar)) or fix.status
    has_counts = fix.status is not FixStatus.UNTRIED and not fix.error
    return BoundaryFix(
        text=str(boundaries.fix_words(report, fix, similar)),
        verified=status is FixStatus.VERIFIED,
        status=status,
        passes=[*experiment.earlier, *experiment.later],
        instead=experiment.instead or None,
        parameters=[*experiment.parameters],
        operators=[*experiment.operators],
        opt_level=experiment.opt_level or None,
        max_depth=experiment.max_depth or None,
        before=fix.before if has_counts else None,
        after=fix.after if has_counts else None,
        sites=(similar.mended if similar else len(fix.mended)) if has_counts else None,
    )


def _site(report: PassReport, boundary: reasons.Boundary) -> BoundarySite:
    indices = (boundary.edge_path[0], boundary.edge_path[-1], *boundary.named)
    producer, consumer, *named = (node(report.naming.name(boundary.graph, index)) for index in indices)
    return BoundarySite(producer, consumer, boundary.bytes.estimate, named, bytes_formula=boundary.bytes.formula)


def _boundaries(report: PassReport, listed: list[SimilarBoundaries]) -> list[Boundary]:
    by_operators = (part for similar in listed for part in similar.split())
    return [_boundary(report, part) for part in sorted(by_operators, key=lambda part: -part.bytes.estimate)]


def _boundary(report: PassReport, similar: SimilarBoundaries) -> Boundary:
    [(producer, consumer)] = similar.by_operators
    return Boundary(
        step=report.path,
        name=report.step.name,
        function=similar.function,
        producer=producer,
        consumer=None if report.goal is Goal.FOLD else consumer,
        cause=similar.rule.cause,
        count=len(similar.sites),
        bytes=similar.bytes.estimate,
        bytes_formula=similar.bytes.formula,
        message=str(boundary_reasons.reason(report, similar.sites[0])),
        fix=_fix(report, similar.fix, similar) if similar.fix else None,
        sites=[_site(report, site) for site in similar.sites[:MAX_NODES]],
    )


def boundaries_report(
    analysis: TraceAnalysis, report: PassReport | None, listed: list[SimilarBoundaries]
) -> BoundariesReport:
    if report is None:
        return BoundariesReport(*header(analysis), None, 0, 0, [], [], [])
    return BoundariesReport(
        *header(analysis),
        step=report.path,
        groups=count_for(report.goal, report.graphs),
        disagreements=report.disagreements,
        boundaries=_boundaries(report, listed),
        host_operators=[SplittingOperator(op, count) for op, count in report.host_operators],
        support=[_fix(report, fix) for fix in report.step.fixes if fix.experiment.operators],
        sizes=sizes_of(similar.bytes for similar in listed),
    )


def answers_of(asked: OperatorAnswers) -> list[Answer]:
    return [
        Answer(
            step=answer.pass_report.path,
            name=answer.pass_report.step.name,
            question=answer.pass_report.goal,
            reasons=_boundaries(answer.pass_report, answer.similar),
            otherwise=[
                str(boundaries.outcome_words(answer.pass_report, outcome, count, len(asked.found)))
                for outcome, count in answer.outcomes.items()
            ],
        )
        for answer in asked.answers
    ]
