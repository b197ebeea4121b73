"""The JSON of `explain`, which draws on three questions: patterns, offload and boundaries."""

from __future__ import annotations

from dataclasses import dataclass, field

from passlens.passes.analysis.boundaries.queries import OperatorAnswers
from passlens.passes.analysis.offload.operators import OperatorReport
from passlens.passes.analysis.patterns.explanations import Explanation, ListedMiss
from passlens.passes.analysis.placement import Placements
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.reports.json.boundaries import Answer, answers_of
from passlens.viz.reports.json.common import Report, header, only_with
from passlens.viz.reports.json.offload import Operator, operator_of, operator_without_offloading
from passlens.viz.reports.json.patterns import Pattern, patterns_of


@dataclass
class ExplainReport(Report):
    """`explain --json`, and the result of `passlens.explain`."""

    step: str | None  # The last pattern pass up to `--step`. Null if none ran.
    patterns: list[Pattern]  # That pass's table. With `--op`, each entry keeps only the misses at that operator.
    operators: list[Operator] = field(metadata=only_with("operators"))  # With `--op`: where the calls ended up.
    answers: list[Answer] = field(metadata=only_with("operators"))  # With `--op`: what TVM's own passes did.


def table_report(
    analysis: TraceAnalysis,
    explanation: Explanation | None,
    positions: list[int] | None,
    only: set[ListedMiss] | None = None,
) -> ExplainReport:
    if explanation is None:
        return ExplainReport(*header(analysis), None, [], [], [])
    return ExplainReport(*header(analysis), explanation.path, patterns_of(explanation, positions, only), [], [])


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
