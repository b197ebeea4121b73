"""The page's cards for the boundaries at which one of TVM's own passes stopped."""

from __future__ import annotations

from collections.abc import Sequence

from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries
from passlens.passes.analysis.boundaries.reasons import Goal
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import FixStatus, Prose, name, say
from passlens.viz.page.messages import BoundaryCard, BoundarySite, PassReportPayload
from passlens.viz.reports import boundaries, boundary_reasons, titles


def pass_report_payload(analysis: TraceAnalysis, step: str | None) -> PassReportPayload:
    report = analysis.pass_reports.chosen(step)
    depends = say("{} keeps it, because it depends on an input that is known only at run time.", name(report.step.name))
    return PassReportPayload(
        step=report.path,
        name=report.step.name,
        question=boundaries.QUESTIONS[report.goal],
        headline=boundaries.headline(report),
        notes=[*boundaries.caveats(report), *boundaries.splitters(report)],
        cards=[_card(report, similar) for similar in report.listed],
        otherwise=depends if report.goal is Goal.FOLD else Prose(),
    )


def _card(report: PassReport, similar: SimilarBoundaries) -> BoundaryCard:
    stable_ids = report.correspondence.stable_ids(similar.sites[0].graph, report.result)

    def ids(indices: Sequence[int]) -> list[str]:
        return [stable_ids[index] for index in indices]

    sites = [
        BoundarySite(ids(site.edge_path), ids(site.named), boundary_reasons.reason(report, site))
        for site in similar.sites
    ]
    return BoundaryCard(
        title=boundaries.edge_title(report, similar),
        why=titles.boundary_title(similar.rule),
        extent=boundaries.extent(similar),
        function=similar.function,
        fix=boundaries.own_fix(report, similar),
        is_verified=boundaries.fix_status(similar) is FixStatus.VERIFIED,
        sites=sites,
    )
