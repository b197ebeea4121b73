"""What the page is told about the places at which one of TVM's own passes stopped."""

from __future__ import annotations

from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries
from passlens.passes.analysis.boundaries.reasons import Goal
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import FixStatus, Prose, name, say
from passlens.viz.page.messages import BoundaryCard, BoundarySite, PassReportPayload
from passlens.viz.reports import boundaries, boundary_reasons


def pass_report_payload(analysis: TraceAnalysis, step: str | None) -> PassReportPayload:
    pass_report = analysis.pass_reports.chosen(step)
    depends = say(
        "{} keeps it, because it depends on an input that is known only at run time.", name(pass_report.step.name)
    )
    return PassReportPayload(
        step=pass_report.path,
        name=pass_report.step.name,
        question=boundaries.QUESTIONS[pass_report.goal],
        headline=boundaries.headline(pass_report),
        notes=[*boundaries.caveats(pass_report), *boundaries.splitters(pass_report)],
        cards=[_card(pass_report, alike) for alike in pass_report.listed],
        otherwise=depends if pass_report.goal is Goal.FOLD else Prose(),
    )


def _card(pass_report: PassReport, alike: SimilarBoundaries) -> BoundaryCard:
    lasting = pass_report.correspondence.lasting_ids(alike.sites[0].graph, pass_report.result)
    sites = [
        BoundarySite(
            [lasting[each] for each in site.edge_path],
            [lasting[each] for each in site.named],
            boundary_reasons.reason(pass_report, site),
        )
        for site in alike.sites
    ]
    return BoundaryCard(
        title=boundaries.edge_title(pass_report, alike),
        cause=alike.rule.cause,
        extent=boundaries.extent(alike),
        function=alike.function,
        fix=boundaries.own_fix(pass_report, alike),
        is_verified=boundaries.fix_status(alike) is FixStatus.VERIFIED,
        sites=sites,
    )
