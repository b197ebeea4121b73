"""The words for a change and for a finding, with the nodes that they are about."""

from __future__ import annotations

import dataclasses

from passlens.passes.graph.diff.change import Change
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.names import Naming, NodeName
from passlens.passes.trace import (
    CALLS,
    LEAVES,
    Finding,
    FindingCode,
    NodeKind,
    Prose,
    Step,
    plain,
)
from passlens.viz.reports import nodes
from passlens.viz.reports.captions import times
from passlens.viz.reports.titles import finding_title

MAX_NAMED_SITES = 100
SiteNames = tuple[NodeName | None, NodeName | None]


def _node_to_name(graph: Graph, indices: list[int]) -> int | None:
    """A site is named after its last call. A constant has no name, so its user stands in for it."""
    if not indices:
        return None
    last = max(indices, key=lambda index: (graph.nodes[index].kind in CALLS, index))
    return next(iter(graph.users[last]), last) if graph.nodes[last].kind in LEAVES else last


def site_names(naming: Naming, diff: ModuleDiff, change: Change) -> list[SiteNames]:
    """At each site, the node before and the node after."""
    if change.drawn_in is None or not any(left or right for left, right in change.sites[:1]):
        return []
    graphs = diff.graph_diff(change.drawn_in).graphs

    def name_on(side: int, site: tuple[list[int], list[int]]) -> NodeName | None:
        index = _node_to_name(graphs[side], site[side])
        if index is None or graphs[side].nodes[index].kind is NodeKind.OUTPUT:
            return None
        return naming.name(graphs[side], index)

    return [(name_on(0, site), name_on(1, site)) for site in change.sites[:MAX_NAMED_SITES]]


def change_place(naming: Naming, diff: ModuleDiff, change: Change) -> Prose:
    """As in "at %3", with the names after the change; for nodes that are gone, "was %3"."""
    sites = site_names(naming, diff, change)
    after, before = ([node for site in sites if (node := site[side])] for side in (1, 0))
    if listed := nodes.listing(after or before, "main", max(change.count, len(change.sites))):
        return ("at " if after else "was ") + listed
    return plain(f"in @{change.function}" if change.function not in (None, "main") else "")


def change_line(change: Change) -> str:
    return change.message + times(change.count)


def finding_nodes(naming: Naming, step: Step, finding: Finding) -> list[tuple[Graph, int]]:
    """`step` must hold the finding itself, and not be a pass around the step that does."""
    if finding.function not in naming.correspondence.trace.snapshots[step.shown].functions:
        return []
    graph, positions = naming.correspondence.graph(step.shown, finding.function), set(finding.nodes)
    return [
        (graph, index)
        for index, node in enumerate(graph.nodes)
        if node.origin.function == finding.function
        and node.origin.position in positions
        and node.kind is not NodeKind.OUTPUT
    ]


def finding_names(naming: Naming, step: Step, finding: Finding) -> list[NodeName]:
    return [naming.name(*found) for found in finding_nodes(naming, step, finding)]


def finding_words(naming: Naming, step: Step, finding: Finding) -> Prose:
    listed = nodes.listing(finding_names(naming, step, finding), finding.function)
    return finding.message + (" See " + listed + "." if listed else "")


def findings_by_code(naming: Naming, step: Step) -> list[tuple[FindingCode, Prose]]:
    """For each code, the words for its first finding, and how many more findings have that code."""
    by_code: dict[FindingCode, list[tuple[Step, Finding]]] = {}
    for holder, finding in step.findings_with_steps():
        by_code.setdefault(finding.code, []).append((holder, finding))
    return [
        (code, finding_words(naming, *first) + (f" And {len(rest):,} more of this kind." if rest else ""))
        for code, (first, *rest) in by_code.items()
    ]


def judge_of(diff: ModuleDiff) -> str:
    return "by TVM's structural_equal" if diff.judged_by_tvm else "by passlens's reading of the stored modules"


def why_no_change(diff: ModuleDiff, step: Step, is_against_another: bool) -> str:
    failure = "" if step.after else "The pass failed, so its input is shown in place of a result."
    if is_against_another or (step.before and step.after):
        return f"The two modules are equal, {judge_of(diff)}. {failure}".strip()
    return failure or "This is the input, so no step comes before it."


def with_renames_as_one(changes: list[Change]) -> list[Change]:
    """A pass that renames every function would otherwise fill a summary with one row for each."""
    renames = [change for change in changes if change.is_rename]
    if len(renames) < 2:
        return changes
    first, sites = renames[0], [site for change in renames for site in change.sites]
    message = f"function renamed (first @{first.before} → @{first.after})"
    joint = dataclasses.replace(first, message=message, count=sum(change.count for change in renames), sites=sites)
    return [joint if change is first else change for change in changes if change is first or not change.is_rename]


def finding_lines(naming: Naming, step: Step) -> list[Prose]:
    """The first few kinds, for a caption."""
    return [f"{finding_title(code)}: " + words for code, words in findings_by_code(naming, step)[:3]]
