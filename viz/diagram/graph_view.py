"""Draws one function at one step."""

from __future__ import annotations

from collections.abc import Iterator

from passlens.passes.analysis.patterns.explanations import Explanation, ListedMiss
from passlens.passes.analysis.patterns.several_tables import joint_headline
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import dead_names, entry_names
from passlens.passes.graph.op_counts import operators_by_target
from passlens.passes.graph.timeline import is_reached
from passlens.passes.trace import SnapshotKey, StepPath, StepStatus, plain, plural
from passlens.viz.diagram.boundaries_view import boundary_lines, chosen_boundary, mark_boundary
from passlens.viz.diagram.diagram import mark, shortened
from passlens.viz.diagram.diff_view import marked_sites
from passlens.viz.diagram.from_graph import draw
from passlens.viz.diagram.view import DrawnGraph, Mark, MarkKind, Pane, View, ViewRequest, function_to_show
from passlens.viz.reports import captions, changes, failures, titles


def graph_view(analysis: TraceAnalysis, request: ViewRequest, path: StepPath) -> View:
    trace, step = analysis.trace, analysis.steps[path]
    entries = entry_names(trace, step.shown)
    with_findings = [finding.function for finding in step.all_findings() if finding.function in entries]
    raising = [own.site.graph.function for own in analysis.failures_shown_at(path) if own.site]
    name = function_to_show(trace, [step.shown], request.function, raising + with_findings)
    graph, version = analysis.graph(step.shown, name), analysis.correspondence.timeline.after[path]
    drawn = DrawnGraph(graph, version, analysis.naming.names(graph))
    diagram, faulty = draw(graph, drawn.names, request.weights), step.faulty_nodes(trace)
    marks = [Mark(MarkKind.FINDING, node.id) for node in graph.nodes if node.origin in faulty]
    errors = _error_marks(analysis, path, drawn)
    listed = [] if request.misses is False else misses_at(analysis, path, looks_ahead=bool(request.misses))
    misses = _miss_marks(analysis, listed, drawn)
    mark(diagram, {miss.node: "failed" for miss in misses} | {finding.node: "faulty" for finding in marks})
    mark(diagram, {error.node: "raises" for error in errors})
    index = diagram.index_of()
    for key, title in dict.fromkeys((miss.node, miss.title) for miss in misses if miss.node in index):
        diagram.nodes[index[key]].chips.append((shortened(title), "count.miss"))
    caption = [plain(captions.what_happened(analysis, path))]
    if step.after and step.status is not StepStatus.INPUT:
        caption.append(plain(f"Now: {captions.module_line(analysis, step.shown)}"))
    caption += [own for failure in analysis.failures_shown_at(path) for own in failures.caption(failure)]
    caption += changes.finding_lines(analysis.naming, step)
    pane = Pane(f"@{name}", diagram, drawn, [*errors, *misses, *marks, *_changes(analysis, path, drawn)])
    view = View(path, step, name, captions.step_heading(path, step), caption, [pane], misses=listed)
    if request.boundary:
        report, similar, boundary = chosen_boundary(analysis, request.boundary)
        view.caption = boundary_lines(report, similar, boundary)
        diagram.marked_path = mark_boundary(analysis, report, boundary, drawn, diagram)
    view.left_out += _other_functions(analysis, step.shown, name)
    return view


def _error_marks(analysis: TraceAnalysis, path: StepPath, drawn: DrawnGraph) -> list[Mark]:
    """The node at which this step raises, or a later one."""
    places = {place for failure in analysis.failures_shown_at(path) if (place := failure.place_in(drawn.version))}
    nodes = zip(drawn.graph.nodes, analysis.correspondence.places(drawn.graph) if places else ())
    return [Mark(MarkKind.ERROR, node.id) for node, place in nodes if place in places]


def _other_functions(analysis: TraceAnalysis, snapshot: SnapshotKey, drawn: str) -> Iterator[str]:
    """So that a picture accounts for all of the module's operators. Those of the Prelude count nowhere."""
    trace = analysis.trace
    if drawn not in entry_names(trace, snapshot):
        yield f"Only @{drawn} is drawn. Its operators are among those of the function that calls it."
        return
    others = {*entry_names(trace, snapshot)} - {drawn, *trace.snapshots[snapshot].prelude}
    dead = others & dead_names(trace, snapshot)
    for names, which in (others - dead, ""), (dead, " that nothing calls"):
        count = operators_by_target([analysis.graph(snapshot, name) for name in names]).total()
        operators = f", with {plural(count, 'operator')}" if count else ""
        if names:
            yield f"Not drawn: {plural(len(names), 'other function')}{which}{operators}."


def misses_at(analysis: TraceAnalysis, path: StepPath, looks_ahead: bool) -> list[tuple[Explanation, ListedMiss]]:
    """The misses that matter in the pattern passes so far. With `looks_ahead`, or else in the next one."""
    latest = analysis.pattern_step(path)
    if latest is None or not (looks_ahead or is_reached(latest, path)):
        return []
    last = analysis.explanation(latest)
    tables = [analysis.explanation(at) for at, step in last.placements.deciding.items() if step.explanation]
    so_far = [explanation for explanation in tables if is_reached(explanation.path, latest)]
    return joint_headline(so_far) if last in so_far[1:] else [(last, listed) for listed in last.headline]


def _miss_marks(analysis: TraceAnalysis, misses: list[tuple[Explanation, ListedMiss]], drawn: DrawnGraph) -> list[Mark]:
    """A mark for each site, on the node at which the site fails."""
    correspondence, found = analysis.correspondence, []
    index_at = {place: index for index, place in enumerate(correspondence.places(drawn.graph))} if misses else {}
    for explanation, listed in misses:
        for site, place in enumerate(explanation.failing_places(listed)):
            followed = correspondence.follow(place, explanation.input, drawn.version) if place else None
            if followed and followed.place in index_at and not followed.lost_at:
                index = index_at[followed.place]
                title = titles.miss_title(listed.miss, is_rewrite=explanation.step.rewrites)
                where = explanation.path, listed.position, listed.rank, site
                found.append((index, Mark(MarkKind.MISS, drawn.graph.nodes[index].id, title, where)))
    return [miss for _, miss in sorted(found, key=lambda pair: pair[0])]


def _changes(analysis: TraceAnalysis, path: StepPath, drawn: DrawnGraph) -> list[Mark]:
    """A mark for each site of what the step changed. A removed node is marked on the first user that stayed."""
    diff, graph = analysis.diff(path), drawn.graph
    versions = analysis.correspondence.timeline.before[path], drawn.version
    sites = marked_sites(analysis, diff, graph.function, versions)
    if not sites:
        return []
    pairing = diff.graph_diff(graph.function).pairing
    nodes = []
    for side, index in sites:
        while not side and index not in pairing.forward and pairing.left.users[index]:
            index = pairing.left.users[index][0]
        right = index if side else pairing.forward.get(index, len(pairing.right.nodes) - 1)
        nodes.append(graph.position.get(pairing.right.nodes[right].id, len(graph.nodes) - 1))
    return [Mark(MarkKind.CHANGE, graph.nodes[index].id) for index in sorted(nodes)]
