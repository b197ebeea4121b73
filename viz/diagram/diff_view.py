"""Two modules side by side: changes marked, and unchanged runs folded."""

from __future__ import annotations

from collections.abc import Iterator

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.change import Change, ChangeKind
from passlens.passes.graph.diff.graphs import GraphDiff
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import Prose, StepPath, plain, plural
from passlens.viz.diagram import folding
from passlens.viz.diagram.diagram import Diagram, mark, mark_clusters
from passlens.viz.diagram.from_graph import draw
from passlens.viz.diagram.view import DrawnGraph, Pane, View, ViewRequest, chosen_nodes, collapsed, function_to_show
from passlens.viz.reports import captions, partings
from passlens.viz.reports.changes import change_line, change_place

SHORT_ENOUGH = 14  # a diff of so few nodes is never folded
CAPTION_CHANGES = 5
_FAILED = " failed; its input"


def diff_view(analysis: TraceAnalysis, request: ViewRequest, path: StepPath) -> View:
    trace, step, timeline = analysis.trace, analysis.steps[path], analysis.correspondence.timeline
    against = trace.find(request.against)[0] if request.against else None
    diff = analysis.diff(path, against)
    versions = timeline.after[against] if against else timeline.before[path], timeline.after[path]
    heading, titles = _headings(analysis, path, against)
    changed_in = [change.drawn_in for change in diff.changes if change.drawn_in]
    name = function_to_show(trace, [diff.right, diff.left], request.function, changed_in)
    view = View(path, step, name, heading, _caption(analysis, path, against, diff), diff=diff, against=against)

    def drawn(graph: Graph, version: ModuleVersion) -> DrawnGraph:
        return DrawnGraph(graph, version, analysis.naming.names(graph))

    if diff.is_on_both_sides(name):
        graph_diff = diff.graph_diff(name)
        sides = [drawn(graph, version) for graph, version in zip(graph_diff.graphs, versions)]
        diagrams = _side_by_side(view, request, graph_diff, [] if diff.equal else graph_diff.changes, sides)
        view.panes = [
            Pane(f"{title}: @{side.graph.function}", diagram, side)
            for title, diagram, side in zip(titles, diagrams, sides)
        ]
    else:
        for title, version, style in zip(titles, versions, ("removed", "added")):
            has_function = name in trace.snapshots[version.snapshot].functions
            whole = drawn(analysis.graph(version.snapshot, name), version) if has_function else None
            view.panes.append(_all_marked(whole, title, style) if whole else Pane(f"{title}: no @{name}", Diagram()))
    if elsewhere := {change.drawn_in for change in diff.causes} - {name, None}:
        view.left_out.append(f"Not drawn: changes in {plural(len(elsewhere), 'other function')}.")
    return view


def _headings(analysis: TraceAnalysis, path: StepPath, against: StepPath | None) -> tuple[str, list[str]]:
    """The heading of the view, and the titles of its two panes."""
    step = analysis.steps[path]
    heading = captions.step_heading(path, step)
    if against:
        sides = ((side, analysis.steps[side]) for side in (against, path))
        titles = [captions.step_heading(side, step) + ("" if step.after else _FAILED) for side, step in sides]
        return f"Step {path} against step {against}", titles
    if not step.before:
        return heading, [step.name] * 2
    if not step.comparison:
        return heading, [f"before {step.name}", f"after {step.name}" if step.after else step.name + _FAILED]
    if step.error:
        return heading, ["left side", "right side"]
    titles = captions.source_names([side.name for side in analysis.trace.steps[:2]])
    parting = analysis.parting_at(path)
    return " against ".join(titles) + (f", {partings.when(parting)}" if parting else ""), titles


def _caption(analysis: TraceAnalysis, path: StepPath, against: StepPath | None, diff: ModuleDiff) -> list[Prose]:
    causes = diff.causes
    total = sum(change.count for change in causes)
    summary = plural(total, "change") if against else captions.what_happened(analysis, path)
    lines = []
    for change in causes[:CAPTION_CHANGES]:
        place = change_place(analysis.naming, diff, change)
        lines.append(plain(change_line(change)) + (", " + place if place else ""))
    if len(causes) > CAPTION_CHANGES:
        lines.append(plain(f"and {len(causes) - CAPTION_CHANGES} more"))
    lines = lines if [change_line(change) for change in causes] == [summary] else [plain(summary), *lines]
    runs, parting = analysis.run_comparison, None if against else analysis.parting_at(path)
    return [plain(partings.parting_line(runs, parting)), *lines] if runs and parting else lines


def _all_marked(drawn: DrawnGraph, title: str, style: str) -> Pane:
    diagram = draw(drawn.graph, drawn.names)
    mark(diagram, {node.id: style for node in diagram.nodes})
    return Pane(f"{title}: @{drawn.graph.function}", diagram, drawn)


def _side_by_side(
    view: View, request: ViewRequest, diff: GraphDiff, changes: list[Change], sides: list[DrawnGraph]
) -> list[Diagram]:
    view.pairs.update(diff.pairing.ids().items())
    partners = view.pairs, {right: left for left, right in view.pairs.items()}
    diagrams, changed = [], []
    for side, (graph, _, names) in enumerate(sides):
        diagram = draw(graph, names, request.weights)
        changed.append(mark_changes(diagram, changes, graph, side, partners[side]))
        diagrams.append(collapsed(diagram, request, graph))
    indices = [diagram.index_of() for diagram in diagrams]
    if request.around:
        side = 0 if request.is_around_left else 1
        chosen = chosen_nodes(diagrams[side], request.around)
        near = folding.surroundings(diagrams[side], chosen)
        keep = with_partners(diagrams, [near if pane == side else set() for pane in (0, 1)], partners)
        view.left_out.append("Only the selection and its neighbours are drawn.")
        excerpts = [folding.excerpt(diagram, kept) for diagram, kept in zip(diagrams, keep)]
        return [folding.with_ends_only(excerpt, request.budget or len(excerpt.nodes)) for excerpt in excerpts]
    is_long = any(changed) and not request.whole and max(len(diagram.nodes) for diagram in diagrams) > SHORT_ENOUGH
    if not (request.budget or is_long):
        return diagrams
    wanted = [
        dict.fromkeys(index[key] for key in keys if key in index) if is_long else range(len(diagram.nodes))
        for diagram, index, keys in zip(diagrams, indices, changed)
    ]
    near_changes = [
        folding.with_neighbours(diagram, set(list(nodes)[: request.budget])) for diagram, nodes in zip(diagrams, wanted)
    ]
    keep = with_partners(diagrams, near_changes, partners)
    hides_changes = any(indices[side].get(key) not in keep[side] for side in (0, 1) for key in changed[side])
    words = "left out" if hides_changes else "unchanged"
    diagrams = [folding.fold_all_but(diagram, kept, request.opened, words) for diagram, kept in zip(diagrams, keep)]
    if folded := sum(node.operators for node in diagrams[1].nodes if node.style == "folded"):
        what = "with further changes among them" if hides_changes else "in which at most the types differ"
        view.left_out.append(f"Folded: {plural(folded, 'operator')}, {what}.")
    return diagrams


def mark_changes(diagram: Diagram, changes: list[Change], graph: Graph, side: int, paired: dict[str, str]) -> list[str]:
    """Marks one side's changes and returns the changed nodes' ids. A node in several takes the strongest style."""
    styles: dict[int, str] = {}
    groups: dict[int, str] = {}
    one_sided = ("removed", "added")[side]
    for change in sorted(changes, key=lambda change: (not change.consequence, not _is_of_group(change))):
        style = "consequence" if change.consequence else "regrouped" if _is_of_group(change) else "changed"
        for index in change.nodes(side):
            styles[index] = style if graph.nodes[index].id in paired or _is_of_group(change) else one_sided
        if (group := change.groups[side]) is not None and not change.consequence:
            groups[group] = one_sided if None in change.groups else "changed"
    # When only a group's attributes differ, the group is marked and its nodes are not.
    kept = {index for change in changes if change.kind is ChangeKind.REGROUPED for index in change.nodes(side)}
    mark(diagram, {graph.nodes[i].id: style for i, style in styles.items() if style != "regrouped" or i in kept})
    mark_clusters(diagram, groups)
    return [graph.nodes[index].id for index in sorted(styles) if styles[index] != "consequence"]


def _is_of_group(change: Change) -> bool:
    return change.kind is ChangeKind.REGROUPED or change.groups != (None, None)


def with_partners(
    diagrams: list[Diagram], keep: list[set[int]], partners: tuple[dict[str, str], ...]
) -> list[set[int]]:
    """Adds to each side's `keep` the partners of what the other side keeps, so that both show the same nodes."""
    indices = [diagram.index_of() for diagram in diagrams]

    def partners_of(side: int) -> Iterator[int | None]:
        for key, index in indices[side].items():
            box = diagrams[side].nodes[index].id
            # Skip a weight that is drawn as a chip: on the other side it may belong to another operator.
            if index in keep[side] and (key == box or box.startswith("group:")):
                yield indices[1 - side].get(partners[side].get(key, ""))

    return [{index for index in (*keep[side], *partners_of(1 - side)) if index is not None} for side in (0, 1)]
