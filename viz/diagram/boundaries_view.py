"""The places at which one of TVM's own passes stopped, with the nodes that each reason names marked."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries
from passlens.passes.analysis.boundaries.reasons import Boundary
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import BadInput, Prose, StepPath, plain
from passlens.viz.diagram import folding
from passlens.viz.diagram.diagram import Diagram, mark
from passlens.viz.diagram.from_graph import draw
from passlens.viz.diagram.view import ChosenBoundary, DrawnGraph, Pane, View, ViewRequest
from passlens.viz.reports import boundaries, boundary_reasons, captions

MAX_NODES = 12


def chosen_boundary(analysis: TraceAnalysis, chosen: ChosenBoundary) -> tuple[PassReport, SimilarBoundaries, Boundary]:
    pass_report = analysis.pass_reports.chosen(chosen.step)
    if not (
        0 <= chosen.rank < len(pass_report.listed) and 0 <= chosen.site < len(pass_report.listed[chosen.rank].sites)
    ):
        raise BadInput("That boundary is not in this trace.")
    return pass_report, pass_report.listed[chosen.rank], pass_report.listed[chosen.rank].sites[chosen.site]


def boundary_lines(pass_report: PassReport, alike: SimilarBoundaries, boundary: Boundary) -> list[Prose]:
    title = plain(f"{boundaries.edge_title(pass_report, alike)}: {alike.rule.cause}, {boundaries.extent(alike)}")
    return [
        title,
        boundary_reasons.reason(pass_report, boundary),
        *filter(None, [boundaries.own_fix(pass_report, alike)]),
    ]


def mark_boundary(
    analysis: TraceAnalysis, pass_report: PassReport, boundary: Boundary, drawn: DrawnGraph, diagram: Diagram
) -> list[str]:
    """At any step that still has its nodes. Returns the ids along its edge."""
    lasting = analysis.correspondence.lasting_ids(boundary.graph, pass_report.result)
    here = dict(zip(analysis.correspondence.lasting_ids(drawn.graph, drawn.version), drawn.graph.nodes))

    def ids(indices: list[int]) -> list[str]:
        return [here[lasting[each]].id for each in indices if lasting[each] in here]

    ends = ids([boundary.edge_path[0], boundary.edge_path[-1]])
    mark(
        diagram,
        {
            **dict.fromkeys(ids(boundary.named), "named"),
            **dict.fromkeys(ends, "parted" if len(boundary.edge_path) > 1 else "kept"),
        },
    )
    return ids(list(boundary.edge_path))


def boundaries_view(analysis: TraceAnalysis, request: ViewRequest, path: StepPath) -> View:
    """The words for the whole step, and its first place. A figure adds the other `site_views`."""
    pass_report = analysis.pass_reports.of(path)
    caption = [
        plain(boundaries.headline(pass_report)),
        *boundaries.caveats(pass_report),
        *boundaries.splitters(pass_report),
    ]
    view = View(
        path, pass_report.step, request.function or "main", captions.step_heading(path, pass_report.step), caption
    )
    first = next(site_views(analysis, request, path), None)
    view.panes = first.panes if first else [Pane("", Diagram())]
    return view


def site_views(analysis: TraceAnalysis, request: ViewRequest, path: StepPath) -> Iterator[View]:
    """The one that was chosen; or else the first site of each kind."""
    pass_report = analysis.pass_reports.of(path)
    sites = [(each, each.sites[0]) for each in pass_report.listed_in(request.function)]
    names = functools.cache(analysis.naming.names)
    for alike, boundary in [chosen_boundary(analysis, request.boundary)[1:]] if request.boundary else sites:
        drawn = DrawnGraph(boundary.graph, pass_report.result, names(boundary.graph))
        diagram = draw(boundary.graph, drawn.names, request.weights)
        edge_path, index = mark_boundary(analysis, pass_report, boundary, drawn, diagram), diagram.index_of()
        own = {
            index[key]
            for each in (*boundary.edge_path, *boundary.named)
            if (key := boundary.graph.nodes[each].id) in index
        }
        shown = _site(diagram, own)
        shown.cut = edge_path
        yield View(
            path, pass_report.step, alike.function, "", boundary_lines(pass_report, alike, boundary), [Pane("", shown)]
        )


def _site(diagram: Diagram, own: set[int]) -> Diagram:
    """With the paths between its nodes, which are folded if they are long, and with small groups whole."""
    below, above = set(own), set(own)
    for index in range(min(own, default=0), max(own, default=0)):
        below.update([index] * (not below.isdisjoint(diagram.nodes[index].inputs)))
    for index in sorted(below, reverse=True):
        above.update(below.intersection(diagram.nodes[index].inputs) if index in above else ())
    whole = folding.with_small_groups(diagram, above)
    if len(whole) <= MAX_NODES:
        return folding.excerpt(diagram, whole)
    kept = {number for number, index in enumerate(sorted(above)) if index in own}
    return folding.with_ends_only(folding.fold_all_but(folding.excerpt(diagram, above), kept), 2 * MAX_NODES)
