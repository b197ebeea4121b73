"""Finds the region behind each external call that Relax's RunCodegen has left."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.diff.lowering import compiled_functions
from passlens.passes.graph.functions import own_entry_names
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import NodeKind, Place, SnapshotKey, Trace


class CompiledRegion(NamedTuple):
    """A region in the last module that had it."""

    version: ModuleVersion
    graph: Graph
    members: list[int]

    @property
    def target(self) -> str:
        return self.graph.target_of(self.members[-1])

    @property
    def composites(self) -> list[str]:
        around = {number for at in self.members for number in self.graph.enclosing(self.graph.nodes[at].group)}
        groups = (self.graph.groups[number] for number in sorted(around))
        return [group.title for group in groups if group.kind is GroupKind.COMPOSITE]


def external_functions(trace: Trace, snapshot: SnapshotKey) -> int:
    names = trace.snapshots[snapshot].functions
    return sum(node.kind is NodeKind.EXTERN for name in names for node in trace.function(snapshot, name).nodes)


def compiled_regions(correspondence: Correspondence, end: ModuleVersion) -> dict[tuple[Graph, int], CompiledRegion]:
    """Maps each external call in `end` to the region that it was compiled from."""
    found: dict[tuple[Graph, int], CompiledRegion] = {}
    lineage = [*end.lineage()] if external_functions(correspondence.trace, end.snapshot) else []
    latest = {version.snapshot: version for version in reversed(lineage)}  # a function may come back to a module
    for version in reversed(lineage):
        for place, region in _compiled_into(correspondence, version):
            followed = correspondence.follow(place, latest[version.snapshot], end)
            if followed.place and not followed.lost_at and (call := correspondence.node_at(end, followed.place)):
                found.setdefault(call, region)
    return found


def operators_of(graphs: list[Graph], compiled: dict[tuple[Graph, int], CompiledRegion]) -> Iterator[tuple[Graph, int]]:
    """A compiled region counts as the operators that it had, which are in an earlier module's graph."""
    for graph in graphs:
        for index in range(len(graph.nodes)):
            region = compiled.get((graph, index))
            own, members = (region.graph, region.members) if region else (graph, [index])
            yield from ((own, at) for at in members if own.nodes[at].kind is NodeKind.CALL)


def _compiled_into(correspondence: Correspondence, version: ModuleVersion) -> Iterator[tuple[Place, CompiledRegion]]:
    trace, parent = correspondence.trace, version.parent
    if not parent or external_functions(trace, version.snapshot) <= external_functions(trace, parent.snapshot):
        return
    for name in own_entry_names(trace, version.snapshot):
        if name in trace.snapshots[parent.snapshot].functions:
            before, after = (correspondence.graph(own.snapshot, name) for own in (parent, version))
            for members, (*_, call) in compiled_functions(before, after):
                if (region := CompiledRegion(parent, before, members)).target:
                    yield Place(name, after.nodes[call].id), region
