"""The part of a comment that says where one of TVM's own passes stopped."""

from __future__ import annotations

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.diagram.boundaries_view import chosen_boundary
from passlens.viz.diagram.view import View, ViewRequest
from passlens.viz.reports import boundaries, boundary_reasons
from passlens.viz.reports.markdown import code, table, words
from passlens.viz.reports.titles import boundary_title


def boundary_section(analysis: TraceAnalysis, request: ViewRequest, view: View) -> list[str]:
    report = analysis.pass_reports.chosen(request.boundary.step if request.boundary else view.path)
    sites = [(similar, similar.sites[0]) for similar in report.listed_in(request.function)]
    rows = [
        [
            code(boundaries.edge_title(report, similar)),
            words(boundary_title(similar.rule)),
            words(boundaries.extent(similar)),
            words(boundary_reasons.reason(report, boundary)),
            words(boundaries.own_fix(report, similar)),
        ]
        for similar, boundary in ([chosen_boundary(analysis, request.boundary)[1:]] if request.boundary else sites)
    ]
    notes = [f"- {words(line)}" for line in (*boundaries.caveats(report), *boundaries.splitters(report))]
    heading = f"### {words(report.step.name)}: {words(boundaries.headline(report).removesuffix('.'))}"
    return [heading, *([""] if notes else []), *notes, *table(["at", "cause", "size", "why", "fix"], rows)]
