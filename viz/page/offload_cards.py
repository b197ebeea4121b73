"""The page's cards for offloading: the overview's coverage, and the reason why an operator is on the host."""

from __future__ import annotations

from passlens.passes.analysis.offload.decisions import Decision
from passlens.passes.analysis.placement import Placements
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import Place
from passlens.viz.page.messages import CoveragePayload, HostCard, ReasonCard, Site
from passlens.viz.reports import misses, nodes, offload, titles

MAX_ROWS = 200


def reason_card(analysis: TraceAnalysis, placements: Placements, op: str, decision: Decision) -> ReasonCard:
    site, step = decision.site, decision.step
    miss = misses.miss_report(analysis.explanation(step), *site) if site and step else None
    return ReasonCard(
        titles.host_title(decision), offload.decision_words(analysis, placements, op, decision), step, miss
    )


def _sites(analysis: TraceAnalysis, placements: Placements, places: list[Place]) -> list[Site]:
    starts = analysis.correspondence.first_seen(places, placements.end)
    return [Site(place.function, seen.stable_id) for place, seen in zip(places, starts)]


def coverage_payload(analysis: TraceAnalysis, step: str | None) -> CoveragePayload:
    coverage = analysis.coverage(analysis.end_of_offloading(analysis.trace.find(step)[0] if step else None))
    placements, rows = coverage.placements, coverage.host_rows[:MAX_ROWS]
    has_shares = all(row.work.share_of(rows[0].work) is not None for row in rows)
    host = [
        HostCard(
            title=offload.row_title(row),
            extent=offload.row_extent(coverage, row),
            share=float(row.work.share_of(rows[0].work) or 0) if has_shares else None,
            reason=reason_card(analysis, placements, row.first.op, row.decision),
            places=nodes.listing(row.first.names, "main"),
            sites=_sites(analysis, placements, [place for group in row.groups for place in group.places]),
        )
        for row in rows
    ]
    when = f"{'After' if analysis.steps[placements.path].after else 'Before'} step {placements.path}."
    notes = list(filter(None, [when, offload.traffic_line(coverage), *offload.caveats(coverage)]))
    return CoveragePayload(
        placements.path, offload.coverage_line(coverage, has_caveats=True), notes, offload.target_rows(coverage), host
    )
