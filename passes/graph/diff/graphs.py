"""The diff of one function, including the functions that are inlined into its graph."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from passlens.passes.graph.diff.change import Change, ChangeKind
from passlens.passes.graph.diff.form import form_changes
from passlens.passes.graph.diff.groups import GroupChanges
from passlens.passes.graph.diff.lowering import compiled_functions
from passlens.passes.graph.diff.nodes import NodeChanges
from passlens.passes.graph.diff.pairing import Pairing, parameter_pairings
from passlens.passes.graph.diff.patches import Patches
from passlens.passes.graph.diff.storage import storage_changes
from passlens.passes.graph.flatten import flatten
from passlens.passes.graph.functions import called_names
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import SnapshotKey, Trace


@dataclass
class GraphDiff:
    pairing: Pairing
    changes: list[Change]
    moved: list[tuple[int, int]]  # nodes that are not paired, since their values differ, and are followed as one

    @property
    def graphs(self) -> tuple[Graph, Graph]:
        return self.pairing.left, self.pairing.right

    @cached_property
    def touching(self) -> dict[tuple[int, int], list[Change]]:
        """The changes at each node, by side and node."""
        found: dict[tuple[int, int], list[Change]] = {}
        for change in self.changes:
            for side in (0, 1):
                for index in change.nodes(side):
                    found.setdefault((side, index), []).append(change)
        return found


def diff_graphs(
    trace: Trace, left: SnapshotKey, right: SnapshotKey, old_name: str, name: str, renamed: dict[str, str]
) -> GraphDiff:
    before, after = trace.snapshots[left].functions, trace.snapshots[right].functions
    calls = called_names(trace, left, old_name) - set(renamed), called_names(trace, right, name) - set(renamed.values())
    # A function that only one side has, or that only one side calls, was outlined or inlined. Look inside it.
    inline = [set(before) - set(after) - set(renamed), set(after) - set(before) - set(renamed.values())]
    for side in (0, 1):
        if not calls[1 - side] - calls[side] - inline[1 - side]:
            inline[side] |= calls[side] - calls[1 - side]
    graphs = flatten(trace, left, old_name, inline[0]), flatten(trace, right, name, inline[1])
    tried, compiled = [], compiled_functions(*graphs)
    for parameters in parameter_pairings(*graphs):
        tried.append(_diff_by(Pairing(*graphs, parameters, renamed, compiled)))
        if not tried[-1].changes:
            break
    return min(tried, key=lambda diff: sum(not change.consequence for change in diff.changes))


def _diff_by(pairing: Pairing) -> GraphDiff:
    patches = Patches(pairing)
    regrouping = list(GroupChanges(patches).all())
    is_regrouped = any(change.kind is ChangeKind.REGROUPED for change in regrouping)
    form = form_changes(pairing, is_regrouped, is_patched=bool(patches.found or patches.moves.found))
    nodes = [*patches.changes(), *storage_changes(pairing), *NodeChanges(patches).all()]
    return GraphDiff(pairing, [*nodes, *regrouping, *form], [*patches.moves.remade])
