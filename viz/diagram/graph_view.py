"""Draws one function at one step."""

from __future__ import annotations

from msgspec.structs import replace

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import entry_names
from passlens.passes.graph.graph import GroupKind
from passlens.passes.trace import StepPath, StepStatus, plain, plural
from passlens.viz.diagram import folding
from passlens.viz.diagram.boundaries_view import boundary_lines, chosen_boundary, mark_boundary
from passlens.viz.diagram.diagram import Diagram, group_id, mark, shortened
from passlens.viz.diagram.from_graph import draw
from passlens.viz.diagram.view import DrawnGraph, Pane, View, ViewRequest, chosen_nodes, collapsed, function_to_show
from passlens.viz.reports import captions, changes

MAX_AT_A_GLANCE = 50  # nodes whose names can be read on one screen; with more, composites are collapsed


def graph_view(analysis: TraceAnalysis, request: ViewRequest, path: StepPath) -> View:
    trace, step = analysis.trace, analysis.steps[path]
    entries = entry_names(trace, step.shown)
    with_findings = [finding.function for finding in step.all_findings() if finding.function in entries]
    name = function_to_show(trace, [step.shown], request.function, with_findings)
    graph, version = analysis.graph(step.shown, name), analysis.correspondence.timeline.after[path]
    drawn = DrawnGraph(graph, version, analysis.naming.names(graph))
    diagram, faulty = draw(graph, drawn.names, request.weights), step.faulty_nodes(trace)
    mark(diagram, {node.id: "failed" for node in graph.nodes if node.origin in faulty})
    if request.misses:
        _mark_misses(analysis, path, drawn, diagram)
    total = sum(node.operators for node in diagram.nodes)
    whole, diagram = diagram, folded_for(collapsed(diagram, request, graph), request)
    if request.glance and not request.around and len(diagram.nodes) > MAX_AT_A_GLANCE:
        kinds = dict.fromkeys((*request.collapsed, GroupKind.COMPOSITE, GroupKind.FUSED))
        diagram = folded_for(collapsed(whole, replace(request, collapsed=tuple(kinds)), graph), request)
    caption = [plain(captions.what_happened(analysis, path))]
    if step.status is not StepStatus.INPUT:
        caption.append(plain(f"Now: {captions.module_line(analysis, step.shown)}"))
    caption += [f"{code}: " + words for code, words in changes.findings_by_code(analysis.naming, step)[:3]]
    view = View(path, step, name, captions.step_heading(path, step), caption, [Pane(f"@{name}", diagram, drawn)])
    if group := next((group for group in graph.groups if group_id(group) == request.around), None):
        count = sum(other.title == group.title and other.kind is group.kind for other in graph.groups)
        view.heading = group.title or view.heading
        which = "The only one" if count == 1 else f"One of {count}"
        view.caption = [plain(f"{which} in @{name}, with its neighbours.")]
    if request.boundary:
        report, similar, boundary = chosen_boundary(analysis, request.boundary)
        view.caption = boundary_lines(report, similar, boundary)
        diagram.marked_path = mark_boundary(analysis, report, boundary, drawn, diagram)
    shown = sum(node.operators for node in diagram.nodes if node.style != "folded")
    if shown < total:
        view.left_out.append(f"{total - shown:,} of {plural(total, 'operator')} are folded or left out.")
    if others := set(entries) - {name}:
        view.left_out.append(f"Not drawn: {plural(len(others), 'other function')}.")
    return view


def _mark_misses(analysis: TraceAnalysis, path: StepPath, drawn: DrawnGraph, diagram: Diagram) -> None:
    """Marks where the misses that matter fail, for the pattern pass that Explain shows from this step."""
    explained = analysis.pattern_step(path)
    if explained is None:
        return
    explanation, correspondence = analysis.explanation(explained), analysis.correspondence
    causes = {
        place: shortened(f"{listed.name}: {listed.miss.cause}", 28)
        for listed in reversed(explanation.headline)
        for place in explanation.failing_places(listed)
        if place
    }
    node_at = {place: node.id for place, node in zip(correspondence.places(drawn.graph), drawn.graph.nodes)}
    followed = (
        (correspondence.follow(place, explanation.input, drawn.version), cause) for place, cause in causes.items()
    )
    marked = {node_at[found.place]: cause for found, cause in followed if found.place in node_at and not found.lost_at}
    mark(diagram, dict.fromkeys(marked, "failed"))
    index = diagram.index_of()
    for number, cause in {index[key]: cause for key, cause in marked.items() if key in index}.items():
        diagram.nodes[number].chips.append((cause, "chip.note"))


def folded_for(diagram: Diagram, request: ViewRequest) -> Diagram:
    if request.around:
        chosen = chosen_nodes(diagram, request.around)
        diagram = folding.excerpt(diagram, folding.surroundings(diagram, chosen))
    is_too_long = request.budget and len(diagram.nodes) > request.budget
    if is_too_long or ((request.repeats or request.glance) and not request.around):
        diagram = folding.fold_repeats(diagram, request.opened)
    return folding.with_ends_only(diagram, request.budget) if request.budget else diagram
