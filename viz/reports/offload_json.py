"""The JSON of `coverage`, `suggest` and `explain --op`. Programs depend on it: add fields, and remove none."""

from __future__ import annotations

from dataclasses import asdict

from passlens.passes.analysis.offload.comparison import OffloadChange
from passlens.passes.analysis.offload.coverage import HOST, Coverage
from passlens.passes.analysis.offload.decisions import Decision
from passlens.passes.analysis.offload.operators import OperatorReport
from passlens.passes.analysis.offload.suggestions import Suggestion
from passlens.passes.analysis.patterns.explanations import Explanation
from passlens.passes.analysis.placement import Placements
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.reports import offload
from passlens.viz.reports.json_reports import Json, header, miss_json, node_json

MAX_NAMED = 100


def _decision(analysis: TraceAnalysis, placements: Placements, op: str, decision: Decision) -> Json:
    return {
        "step": decision.step,
        "name": analysis.steps[decision.step].name if decision.step else None,
        "cause": decision.cause,
        "message": str(offload.decision_words(analysis, placements, op, decision)),
        "check": decision.check and asdict(decision.check),
        "entry": decision.site and decision.site.listed.name,
    }


def operator_json(
    analysis: TraceAnalysis, placements: Placements, explanation: Explanation | None, report: OperatorReport
) -> Json:
    first = report.names[0]
    return {
        "op": report.op,
        "function": report.function,
        "ended_up": str(
            offload.placement_words(analysis, report.placement, explanation.step.name if explanation else "")
        ),
        "ending": report.placement.ending,
        "decided_by": report.decision and _decision(analysis, placements, report.op, report.decision),
        "misses": [
            {"position": each.position, "name": each.name, **miss_json(explanation, each)}
            for each in report.misses
            if explanation
        ],
        "count": len(report.names),
        "first": ", ".join(filter(None, [report.type, first.printed, first.layer])),
        "nodes": [node_json(node) for node in report.names],
        "ir": [line for line, _ in analysis.naming.printed(report.version.snapshot).lines_around(first)],
    }


def _counts(coverage: Coverage) -> Json:
    return {
        "step": coverage.placements.path,
        "operators": {"total": coverage.total.operators, "offloaded": coverage.offloaded.operators},
        "work": {"total": coverage.total.work, "offloaded": coverage.offloaded.work},
        "regions": dict(coverage.regions),
        "targets": {target: asdict(share) for target, share in coverage.shares.items() if target != HOST},
        "composites": dict(coverage.composites),
        "crossing": asdict(coverage.traffic),
    }


def coverage_json(analysis: TraceAnalysis, coverage: Coverage, change: OffloadChange | None) -> Json:
    host = [
        {
            "op": group.op,
            "count": len(group.names),
            "work": group.work,
            **_decision(analysis, coverage.placements, group.op, group.decision),
            "nodes": [node_json(node) for node in group.names[:MAX_NAMED]],
        }
        for group in coverage.host
    ]
    report = {**header(analysis), **_counts(coverage), "host": host}
    if change:
        report.update(before=_counts(change.before), entries=[each._asdict() for each in change.entries])
    return report


def suggest_json(analysis: TraceAnalysis, suggestions: list[Suggestion], target: str) -> Json:
    listed = [
        {
            "name": each.name,
            "python": each.python,
            "matches": each.matches,
            "operators": None if each.matches is None else each.matches * each.size,
            "matches_after_the_others": each.matches_after_the_others,
            "goes_first": each.goes_first,
            "costs": each.costs,
            "takes_its_nodes": each.takes_its_site,
            "error": each.error or None,
        }
        for each in suggestions
    ]
    return {**header(analysis), "target": target, "suggestions": listed}
