"""Draws the boundaries at which one of TVM's own passes stopped, and marks the nodes that each reason names."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries
from passlens.passes.analysis.boundaries.reasons import Boundary
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import BadInput, Prose, StepPath, plain
from passlens.viz.diagram import excerpts
from passlens.viz.diagram.diagram import Diagram, mark
from passlens.viz.diagram.from_graph import draw
from passlens.viz.diagram.view import ChosenBoundary, DrawnGraph, Pane, View, ViewRequest
from passlens.viz.reports import boundaries, boundary_reasons, captions, titles

MAX_NODES = 12


def chosen_boundary(analysis: TraceAnalysis, chosen: ChosenBoundary) -> tuple[PassReport, SimilarBoundaries, Boundary]:
    report = analysis.pass_reports.chosen(chosen.step)
    listed = report.listed
    if not (0 <= chosen.rank < len(listed) and 0 <= chosen.site < len(listed[chosen.rank].sites)):
        raise BadInput("That boundary is not in this trace.")
    return report, listed[chosen.rank], listed[chosen.rank].sites[chosen.site]


def boundary_lines(report: PassReport, similar: SimilarBoundaries, boundary: Boundary) -> list[Prose]:
    edge, why = boundaries.edge_title(report, similar), titles.boundary_title(similar.rule)
    title = plain(f"{edge}: {why}, {boundaries.extent(similar)}")
    return [title, boundary_reasons.reason(report, boundary), *filter(None, [boundaries.own_fix(report, similar)])]


def mark_boundary(
    analysis: TraceAnalysis, report: PassReport, boundary: Boundary, drawn: DrawnGraph, diagram: Diagram
) -> list[str]:
    """Marks the boundary's nodes, at any step that still has them. Returns the node ids along its edge path."""
    stable_ids = analysis.correspondence.stable_ids(boundary.graph, report.result)
    nodes = dict(zip(analysis.correspondence.stable_ids(drawn.graph, drawn.version), drawn.graph.nodes))

    def ids(indices: list[int]) -> list[str]:
        return [nodes[stable_ids[index]].id for index in indices if stable_ids[index] in nodes]

    ends = ids([boundary.edge_path[0], boundary.edge_path[-1]])
    end_style = "parted" if len(boundary.edge_path) > 1 else "kept"
    mark(diagram, dict.fromkeys(ids(boundary.named), "named") | dict.fromkeys(ends, end_style))
    return ids(list(boundary.edge_path))


def boundaries_view(analysis: TraceAnalysis, request: ViewRequest, path: StepPath) -> View:
    """The caption for the whole step, and a picture of its first boundary. A figure adds the other `site_views`."""
    report = analysis.pass_reports.of(path)
    caption = [plain(boundaries.headline(report)), *boundaries.caveats(report), *boundaries.splitters(report)]
    view = View(path, report.step, request.function or "main", captions.step_heading(path, report.step), caption)
    first = next(site_views(analysis, request, path), None)
    view.panes = first.panes if first else [Pane("", Diagram())]
    return view


def site_views(analysis: TraceAnalysis, request: ViewRequest, path: StepPath) -> Iterator[View]:
    """A view of the requested boundary, or else of the first site of each set of similar boundaries."""
    report = analysis.pass_reports.of(path)
    sites = [(similar, similar.sites[0]) for similar in report.listed_in(request.function)]
    names = functools.cache(analysis.naming.names)
    for similar, boundary in [chosen_boundary(analysis, request.boundary)[1:]] if request.boundary else sites:
        drawn = DrawnGraph(boundary.graph, report.result, names(boundary.graph))
        diagram = draw(boundary.graph, drawn.names, request.weights)
        edge_path, index = mark_boundary(analysis, report, boundary, drawn, diagram), diagram.index_of()
        keys = (boundary.graph.nodes[node].id for node in (*boundary.edge_path, *boundary.named))
        shown = _site(diagram, {index[key] for key in keys if key in index})
        shown.marked_path = edge_path
        caption = boundary_lines(report, similar, boundary)
        yield View(path, report.step, similar.function, "", caption, [Pane("", shown)])


def _site(diagram: Diagram, marked: set[int]) -> Diagram:
    """An excerpt of the marked nodes and the paths between them. Long paths are folded; small groups stay whole."""
    reachable, between = set(marked), set(marked)
    for index in range(min(marked, default=0), max(marked, default=0)):
        if not reachable.isdisjoint(diagram.nodes[index].inputs):
            reachable.add(index)
    for index in sorted(reachable, reverse=True):
        if index in between:
            between.update(reachable.intersection(diagram.nodes[index].inputs))
    whole = excerpts.with_small_groups(diagram, between)
    if len(whole) <= MAX_NODES:
        return excerpts.excerpt(diagram, whole)
    return excerpts.excerpt(diagram, between, excerpts.ends_of(marked, MAX_NODES))
