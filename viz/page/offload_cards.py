"""The page's cards for offloading: the overview's coverage, and the reason why an operator is on the host."""

from __future__ import annotations

from passlens.passes.analysis.offload.decisions import Decision
from passlens.passes.analysis.placement import Placements
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.page.messages import CoveragePayload, HostCard, ReasonCard
from passlens.viz.reports import misses, nodes, offload

MAX_GROUPS = 200


def reason_card(analysis: TraceAnalysis, placements: Placements, op: str, decision: Decision) -> ReasonCard:
    site, step = decision.site, decision.step
    miss = misses.miss_report(analysis.explanation(step), *site) if site and step else None
    return ReasonCard(decision.cause, offload.decision_words(analysis, placements, op, decision), step, miss)


def coverage_payload(analysis: TraceAnalysis, step: str | None) -> CoveragePayload:
    coverage = analysis.coverage(analysis.end_of_offloading(analysis.trace.find(step)[0] if step else None))
    placements, groups = coverage.placements, coverage.host[:MAX_GROUPS]
    starts = analysis.correspondence.first_seen([group.places[0] for group in groups], placements.end)
    has_shares = all(group.work.share_of(groups[0].work) is not None for group in groups)
    host = [
        HostCard(
            op=group.op,
            count=len(group.names),
            extent=offload.group_extent(coverage, group),
            share=float(group.work.share_of(groups[0].work) or 0) if has_shares else None,
            reason=reason_card(analysis, placements, group.op, group.decision),
            places=nodes.listing(group.names, "main"),
            function=group.places[0].function,
            stable_id=seen.stable_id,
        )
        for group, seen in zip(groups, starts)
    ]
    when = f"{'After' if analysis.steps[placements.path].after else 'Before'} step {placements.path}."
    notes = list(filter(None, [when, offload.traffic_line(coverage), *offload.caveats(coverage)]))
    return CoveragePayload(
        placements.path, offload.coverage_line(coverage, has_caveats=True), notes, offload.target_rows(coverage), host
    )
