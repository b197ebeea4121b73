"""The JSON of `explain --boundaries`, and what TVM's own passes add to `--op`. Add fields, and remove none."""

from __future__ import annotations

from passlens.passes.analysis.boundaries.answers import Answer, Asked
from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries, count_for
from passlens.passes.analysis.boundaries.reasons import Boundary, Goal
from passlens.passes.analysis.placement import Ending
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.protocol.boundaries import Fix
from passlens.passes.trace import FixStatus
from passlens.viz.reports import boundaries, boundary_reasons
from passlens.viz.reports.json_reports import Json, header, node_json
from passlens.viz.reports.offload_json import MAX_NAMED


def _fix(pass_report: PassReport, fix: Fix, alike: SimilarBoundaries | None = None) -> Json:
    experiment, status = fix.experiment, boundaries.fix_status(alike) if alike else fix.status
    has_counts = fix.status is not FixStatus.UNTRIED and not fix.error
    return {
        "text": str(boundaries.fix_words(pass_report, fix, alike)),
        "verified": status is FixStatus.VERIFIED,
        "status": status,
        "passes": [*experiment.earlier, *experiment.later],
        "instead": experiment.instead or None,
        "parameters": experiment.parameters,
        "operators": experiment.operators,
        "opt_level": experiment.opt_level or None,
        "max_depth": experiment.max_depth or None,
        "before": fix.before if has_counts else None,
        "after": fix.after if has_counts else None,
        "sites": (alike.mended if alike else len(fix.mended)) if has_counts else None,
    }


def _site(pass_report: PassReport, boundary: Boundary) -> Json:
    def node(index: int) -> Json | None:
        return node_json(pass_report.naming.name(boundary.graph, index))

    others = [node(each) for each in boundary.named]
    return {
        "producer": node(boundary.edge_path[0]),
        "consumer": node(boundary.edge_path[-1]),
        "bytes": boundary.bytes,
        "named": others,
    }


def _boundaries(pass_report: PassReport, alike: SimilarBoundaries) -> Json:
    return {
        "step": pass_report.path,
        "name": pass_report.step.name,
        "function": alike.function,
        "producer": alike.producer,
        "consumer": None if pass_report.goal is Goal.FOLD else alike.consumer,
        "cause": alike.rule.cause,
        "count": len(alike.sites),
        "bytes": alike.bytes,
        "message": str(boundary_reasons.reason(pass_report, alike.sites[0])),
        "fix": alike.fix and _fix(pass_report, alike.fix, alike),
        "sites": [_site(pass_report, site) for site in alike.sites[:MAX_NAMED]],
    }


def boundaries_json(analysis: TraceAnalysis, pass_report: PassReport | None, listed: list[SimilarBoundaries]) -> Json:
    if pass_report is None:
        return {**header(analysis), "step": None, "boundaries": []}
    return {
        **header(analysis),
        "step": pass_report.path,
        "groups": count_for(pass_report.goal, pass_report.graphs),
        "disagreements": pass_report.disagreements,
        "boundaries": [_boundaries(pass_report, each) for each in listed],
        "host_operators": [{"op": op, "boundaries": count} for op, count in pass_report.host_operators],
        "support": [_fix(pass_report, each) for each in pass_report.step.fixes if each.experiment.operators],
    }


def answers_json(asked: Asked | None) -> list[Json]:
    return [_answer(each, len(asked.found)) for each in asked.answers] if asked else []


def _answer(answer: Answer, total: int) -> Json:
    pass_report = answer.pass_report
    return {
        "step": pass_report.path,
        "name": pass_report.step.name,
        "question": pass_report.goal,
        "reasons": [_boundaries(pass_report, each) for each in answer.alike],
        "otherwise": [str(boundaries.aside_words(pass_report, *each, total)) for each in answer.asides.items()],
    }


def operator_alone_json(analysis: TraceAnalysis, asked: Asked) -> Json:
    """For a pipeline that offloads nothing, with the fields that one which does has."""
    names = [analysis.naming.name(graph, index) for graph, index, _ in asked.found]
    graph, index, _ = asked.found[0]
    reasons = [reason for answer in reversed(answers_json(asked)) for reason in answer["reasons"]]
    decision = [
        {key: each.get(key) for key in ("step", "name", "cause", "message", "check", "entry", "fix")}
        for each in reasons
    ]
    return {
        "op": names[0].title,
        "function": graph.function,
        "ended_up": str(boundaries.other_pass_words(analysis.steps, asked)) or "No pass that offloads ran.",
        "ending": Ending.HOST,
        "decided_by": next(iter(decision), None),
        "misses": [],
        "count": len(names),
        "first": ", ".join(
            filter(None, [graph.trace.type_text(graph.nodes[index].raw.type), names[0].printed, names[0].layer])
        ),
        "nodes": [node_json(node) for node in names],
        "ir": [line for line, _ in analysis.naming.printed(asked.version.snapshot).lines_around(names[0])],
    }
