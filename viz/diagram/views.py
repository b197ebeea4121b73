"""Builds the view that a request asks for."""

from __future__ import annotations

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import StepPath, StepStatus
from passlens.viz.diagram.boundaries_view import boundaries_view
from passlens.viz.diagram.diff_view import diff_view
from passlens.viz.diagram.explain_view import explain_view
from passlens.viz.diagram.graph_view import graph_view
from passlens.viz.diagram.levels import at_level
from passlens.viz.diagram.numerics_view import numbers_view, step_to_show
from passlens.viz.diagram.view import View, ViewKind, ViewRequest
from passlens.viz.reports import captions

_BUILDERS = {
    ViewKind.GRAPH: graph_view,
    ViewKind.DIFF: diff_view,
    ViewKind.EXPLAIN: explain_view,
    ViewKind.NUMBERS: numbers_view,
    ViewKind.BOUNDARIES: boundaries_view,
}


def step_of(analysis: TraceAnalysis, request: ViewRequest) -> StepPath:
    """The requested step. The default is the first comparison, or else the last step (for a diff, last changed)."""
    if request.kind is ViewKind.EXPLAIN:
        return (analysis.chosen_explanation(request.step) if request.step else analysis.main_explanation()).path
    if request.kind is ViewKind.BOUNDARIES:
        return analysis.pass_reports.chosen(request.boundary.step if request.boundary else request.step).path
    if request.kind is ViewKind.NUMBERS and not request.step:
        return step_to_show(analysis)
    steps = analysis.top_level
    changed = [path for path, step in steps if step.status is StepStatus.CHANGED and request.kind is ViewKind.DIFF]
    return analysis.find(request.step or analysis.first_comparison() or next(reversed(changed), None))[0]


def detailed_view(analysis: TraceAnalysis, request: ViewRequest) -> View:
    """The view with every operator in it, whatever level the request asks for."""
    view = _BUILDERS[request.kind](analysis, request, step_of(analysis, request))
    if analysis.trace.has_placeholders(view.step.shown):
        view.left_out.append(captions.PLACEHOLDER_NOTE)
    return view


def build_view(analysis: TraceAnalysis, request: ViewRequest) -> View:
    return at_level(analysis, detailed_view(analysis, request), request)
