"""The part of a comment that says where one of TVM's own passes stopped."""

from __future__ import annotations

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.diagram.boundaries_view import chosen_boundary
from passlens.viz.diagram.view import View, ViewRequest
from passlens.viz.export.section import Section
from passlens.viz.reports import boundaries, boundary_reasons
from passlens.viz.reports.markdown import code, top_of_table, words
from passlens.viz.reports.titles import boundary_title


def boundary_section(analysis: TraceAnalysis, request: ViewRequest, view: View) -> Section:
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
    headline = words(boundaries.headline(report).removesuffix("."))
    opening = f"{code(report.step.name)}: {headline}."
    if rows:
        at, cause, *_ = rows[0]
        where, the_pass = f"{at} ({cause[:1].lower()}{cause[1:]})", code(report.step.name)
        is_one = len(rows) == 1
        opening = f"{the_pass} stops at {where}." if is_one else f"The costliest stop of {the_pass} is at {where}."
        notes.insert(0, f"- {headline}.")
    lines = [*([""] if notes else []), *notes, *top_of_table(["at", "cause", "size", "why", "fix"], rows)]
    return Section(opening, lines, pictures={"Where the pass stopped": request})
