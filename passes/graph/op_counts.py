"""Counts of the operators and groups in a snapshot."""

from __future__ import annotations

from collections import Counter

from passlens.passes.graph.flatten import flatten
from passlens.passes.graph.functions import own_entry_names
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.trace import CALLS, NodeKind, SnapshotKey, Step, Trace


def own_graphs(trace: Trace, snapshot: SnapshotKey) -> list[Graph]:
    """The graph of each function that is drawn by itself, except those of the Prelude."""
    return [flatten(trace, snapshot, name) for name in own_entry_names(trace, snapshot)]


def operator_counts(trace: Trace, snapshot: SnapshotKey, function: str | None = None) -> Counter[str]:
    """Distinct operator calls in all functions, as TVM holds them."""
    keys = [key for name, key in trace.snapshots[snapshot].functions.items() if function in (None, name)]
    return Counter(node.op for key in keys for node in trace.functions[key].nodes if node.kind is NodeKind.CALL)


def group_counts(graphs: list[Graph], kind: GroupKind) -> Counter[str]:
    return Counter(group.title for graph in graphs for group in graph.groups if group.kind is kind)


def empty_regions(graphs: list[Graph]) -> int:
    """Relay's AnnotateTarget may put a region around nothing but a tuple or a value."""
    return sum(
        group.kind is GroupKind.REGION and all(graph.nodes[member].kind not in CALLS for member in members)
        for graph in graphs
        for group, members in zip(graph.groups, graph.members)
    )


def operators_by_target(graphs: list[Graph]) -> Counter[str]:
    """The host's count is under ""."""
    return Counter(
        graph.target_of(index)
        for graph in graphs
        for index, node in enumerate(graph.nodes)
        if node.kind is NodeKind.CALL
    )


def composites_made(trace: Trace, step: Step) -> Counter[str]:
    """A pattern pass's matches, counted from its input and output, so that no explanation need be waited for."""
    before, after = (own_graphs(trace, snapshot) for snapshot in (step.before, step.after))
    return group_counts(after, GroupKind.COMPOSITE) - group_counts(before, GroupKind.COMPOSITE)
