"""Two modules side by side, with their changes marked."""

from __future__ import annotations

from collections.abc import Iterator

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.change import Change, ChangeKind
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import CALLS, Prose, StepPath, plain, plural
from passlens.viz.diagram.diagram import CLOSED, Diagram, mark, mark_clusters
from passlens.viz.diagram.from_graph import draw
from passlens.viz.diagram.view import DrawnGraph, Mark, MarkKind, Pane, View, ViewRequest, function_to_show
from passlens.viz.reports import captions, partings
from passlens.viz.reports.changes import change_line, change_place, with_renames_as_one

CAPTION_CHANGES = 5
LONG_SITE = 24  # nodes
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
        view.pairs.update(graph_diff.pairing.ids().items())
        partners = view.pairs, {right: left for left, right in view.pairs.items()}
        sites = marked_sites(analysis, diff, name, versions)
        left, right = graph_diff.graphs
        for old, new in (site for change in graph_diff.changes for site in change.sites if all(site)):
            view.replacements[left.nodes[old[-1]].id] = right.nodes[new[-1]].id
        for side, (title, graph, version) in enumerate(zip(titles, graph_diff.graphs, versions)):
            whole = drawn(graph, version)
            diagram = draw(graph, whole.names, request.weights)
            mark_changes(diagram, [] if diff.equal else graph_diff.changes, graph, side, partners[side])
            marks = [Mark(MarkKind.CHANGE, graph.nodes[index].id) for at, index in sites if at == side]
            view.panes.append(Pane(f"{title}: @{graph.function}", diagram, whole, marks))
    else:
        for title, version, style in zip(titles, versions, ("removed", "added")):
            has_function = name in trace.snapshots[version.snapshot].functions
            only = drawn(analysis.graph(version.snapshot, name), version) if has_function else None
            view.panes.append(_all_marked(only, title, style) if only else Pane(f"{title}: no @{name}", Diagram()))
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
    causes = with_renames_as_one(diff.causes)
    total = sum(change.count for change in causes)
    summary = plural(total, "change") if against else captions.what_happened(analysis, path)
    lines = _change_lines(analysis, diff, causes)
    lines = lines if [change_line(change) for change in causes] == [summary] else [plain(summary), *lines]
    runs, parting = analysis.run_comparison, None if against else analysis.parting_at(path)
    return [plain(partings.parting_line(runs, parting)), *lines] if runs and parting else lines


def _change_lines(analysis: TraceAnalysis, diff: ModuleDiff, causes: list[Change]) -> list[Prose]:
    lines = []
    for change in causes[:CAPTION_CHANGES]:
        place = change_place(analysis.naming, diff, change)
        lines.append(plain(change_line(change)) + (", " + place if place else ""))
    rest = sum(change.count for change in causes[CAPTION_CHANGES:])
    return [*lines, plain(f"and {plural(rest, 'more change')}")] if rest else lines


def _all_marked(drawn: DrawnGraph, title: str, style: str) -> Pane:
    diagram = draw(drawn.graph, drawn.names)
    mark(diagram, {node.id: style for node in diagram.nodes})
    return Pane(f"{title}: @{drawn.graph.function}", diagram, drawn)


def sites_of(change: Change) -> list[tuple[int, int]]:
    """The side and the node that stand for each site: its last node after the change, or else before."""
    return [(1, right[-1]) if right else (0, left[-1]) for left, right in change.sites if left or right]


def marked_sites(
    analysis: TraceAnalysis, diff: ModuleDiff, function: str, versions: tuple[ModuleVersion, ModuleVersion]
) -> list[tuple[int, int]]:
    """As `sites_of`, for all of a function's changes. A long site is marked in each block that it runs through."""
    found: list[tuple[int, int]] = []
    for left, right in (site for change in diff.causes if change.drawn_in == function for site in change.sites):
        side, nodes = int(bool(right)), right or left
        if len(nodes) > LONG_SITE:
            graph = diff.graph_diff(function).graphs[side]
            outline = analysis.outlines.of(graph, versions[side])
            calls = [index for index in nodes if graph.nodes[index].kind in CALLS] or nodes[-1:]
            found += ((side, index) for index in {outline.block_at(index): index for index in calls}.values())
        else:
            found += ((side, index) for index in nodes[-1:])
    return found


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
            if index in keep[side] and (key == box or box.startswith(CLOSED)):
                yield indices[1 - side].get(partners[side].get(key, ""))

    return [{index for index in (*keep[side], *partners_of(1 - side)) if index is not None} for side in (0, 1)]
