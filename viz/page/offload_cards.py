"""The page's cards for offloading: the overview's coverage, and the reason why an operator is on the host."""

from __future__ import annotations

from passlens.passes.analysis.offload.decisions import Decision
from passlens.passes.analysis.placement import Placements
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.page.messages import CoveragePayload, HostCard, ReasonCard
from passlens.viz.reports import misses, nodes, offload

MAX_ROWS = 200


def reason_card(analysis: TraceAnalysis, placements: Placements, op: str, decision: Decision) -> ReasonCard:
    site, step = decision.site, decision.step
    miss = misses.miss_report(analysis.explanation(step), *site) if site and step else None
    return ReasonCard(decision.cause, offload.decision_words(analysis, placements, op, decision), step, miss)


def coverage_payload(analysis: TraceAnalysis, step: str | None) -> CoveragePayload:
    coverage = analysis.coverage(analysis.end_of_offloading(analysis.trace.find(step)[0] if step else None))
    placements, rows = coverage.placements, coverage.host_rows[:MAX_ROWS]
    starts = analysis.correspondence.first_seen([row.first.places[0] for row in rows], placements.end)
    has_shares = all(row.work.share_of(rows[0].work) is not None for row in rows)
    host = [
        HostCard(
            title=offload.row_title(row),
            op=row.first.op,
            extent=offload.row_extent(coverage, row),
            share=float(row.work.share_of(rows[0].work) or 0) if has_shares else None,
            reason=reason_card(analysis, placements, row.first.op, row.decision),
            places=nodes.listing(row.first.names, "main"),
            function=row.first.places[0].function,
            stable_id=seen.stable_id,
        )
        for row, seen in zip(rows, starts)
    ]
    when = f"{'After' if analysis.steps[placements.path].after else 'Before'} step {placements.path}."
    notes = list(filter(None, [when, offload.traffic_line(coverage), *offload.caveats(coverage)]))
    return CoveragePayload(
        placements.path, offload.coverage_line(coverage, has_caveats=True), notes, offload.target_rows(coverage), host
    )
