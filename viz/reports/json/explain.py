"""The JSON of `explain`, which draws on three questions: patterns, offload and boundaries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from passlens.passes.analysis.boundaries.queries import OperatorAnswers
from passlens.passes.analysis.offload.operators import OperatorReport
from passlens.passes.analysis.patterns.explanations import Explanation, ListedMiss
from passlens.passes.analysis.patterns.several_tables import by_importance
from passlens.passes.analysis.placement import Placements
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.reports.json.boundaries import Answer, answers_of
from passlens.viz.reports.json.common import JsonObject, only_with, optional
from passlens.viz.reports.json.costs import Kernel
from passlens.viz.reports.json.offload import Operator, operator_of, operator_without_offloading
from passlens.viz.reports.json.patterns import Pattern, patterns_of
from passlens.viz.reports.json.report import Report, header


@dataclass
class PatternPass(JsonObject):
    """One of several pattern passes in a pipeline."""

    step: str  # The step's full number.
    name: str  # The pass's name.
    patterns: list[Pattern]  # Its table.


@dataclass
class ExplainReport(Report):
    """`explain --json`, and the result of `passlens.explain`."""

    step: str | None  # The last pattern pass up to `--step`. Null if none ran.
    patterns: list[Pattern]  # That pass's table. With `--op`, each entry keeps only the misses at that operator.
    operators: list[Operator] = field(metadata=only_with("operators"))  # With `--op`: where the calls ended up.
    answers: list[Answer] = field(metadata=only_with("operators"))  # With `--op`: what TVM's own passes did.
    near_misses: int = 0  # The sites that the page and a comment count: one miss for each place that stays on the host.
    kernels: list[Kernel] = optional("kernels")  # With `--op`: that kernel, or the kernels that compute the operator.
    passes: list[PatternPass] = optional("passes")  # If there are several, all, by how much their misses matter.
    module: int | None = optional("module", type(None))  # Which of a script's several modules it is about, from 1.
    modules: list[ExplainReport] = optional("modules")  # If several have an answer, all. The rest is about the last.


def passes_of(explanations: Sequence[Explanation]) -> list[PatternPass]:
    listed = by_importance(explanations) if len(explanations) > 1 else []
    return [PatternPass(found.path, found.step.name, patterns_of(found, None, None)) for found in listed]


def table_report(
    analysis: TraceAnalysis,
    explanation: Explanation | None,
    positions: list[int] | None,
    only: set[ListedMiss] | None = None,
) -> ExplainReport:
    if explanation is None:
        return ExplainReport(*header(analysis), None, [], [], [])
    patterns = patterns_of(explanation, positions, only)
    return ExplainReport(*header(analysis), explanation.path, patterns, [], [], explanation.near_misses)


def operator_report(
    analysis: TraceAnalysis,
    explanation: Explanation | None,
    positions: list[int] | None,
    placements: Placements,
    operators: list[OperatorReport],
    asked: OperatorAnswers | None,
) -> ExplainReport:
    report = table_report(
        analysis, explanation, positions, {miss for operator in operators for miss in operator.misses}
    )
    report.answers = answers_of(asked) if asked else []
    if asked and not operators:
        report.operators = [operator_without_offloading(analysis, asked, report.answers)]
    else:
        report.operators = [operator_of(analysis, placements, explanation, operator) for operator in operators]
    return report
