"""Picks the host operators that would save most regions if the target supported them.

The estimate here only chooses what to try. The counts that the user sees come from running TVM.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from passlens.passes.graph.edge_paths import paths_into
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.trace import CALLS, NodeKind

MAX_CANDIDATES = 24
ROUNDS = 3
Ops = frozenset[str]


def _components(edges: list[tuple[int, int]], members: list[int]) -> list[set[int]]:
    import networkx

    graph = networkx.Graph(edges)
    graph.add_nodes_from(members)
    return list(networkx.connected_components(graph))


class _Calls:
    """A function's calls, each with the calls whose values it uses."""

    def __init__(self, graph: Graph, target: str) -> None:
        calls = [index for index, node in enumerate(graph.nodes) if node.kind in CALLS]
        self.operands = {index: [edge_path[0] for edge_path in paths_into(graph, index)] for index in calls}
        self.offloaded = {index for index in calls if graph.target_of(index) == target}
        self.on_host = {
            index: graph.nodes[index].op
            for index in calls
            if graph.nodes[index].kind is NodeKind.CALL
            and not graph.target_of(index)
            and not graph.title_around(index, GroupKind.COMPOSITE)
        }

    def regions_with(self, ops: Ops) -> int:
        """Estimates the regions if the target also took `ops`. A value that leaves the target starts a new stage."""
        offloaded = self.offloaded | {index for index, op in self.on_host.items() if op in ops}
        stage: dict[int, int] = {}
        for index, operands in self.operands.items():
            stage[index] = max((stage[at] + (at in offloaded and index not in offloaded) for at in operands), default=0)
        edges = [(a, b) for b in offloaded for a in self.operands[b] if a in offloaded and stage[a] == stage[b]]
        return len(_components(edges, list(offloaded)))

    def islands(self) -> Iterator[Ops]:
        """The operators of each connected group of host calls."""
        edges = [(a, b) for b in self.on_host for a in self.operands[b] if a in self.on_host]
        return (frozenset(self.on_host[index] for index in island) for island in _components(edges, list(self.on_host)))


def worth_supporting(graphs: list[Graph], target: str) -> list[tuple[str, ...]]:
    """Growing lists of operators: each adds those that save most regions per operator to the list before it."""
    functions = [_Calls(graph, target) for graph in graphs]
    seen = Counter(ops for function in functions for ops in function.islands())
    seen.update(frozenset([op]) for function in functions for op in function.on_host.values())
    candidates = sorted(seen, key=lambda ops: (-seen[ops], sorted(ops)))[:MAX_CANDIDATES]

    def regions(ops: Ops) -> int:
        return sum(function.regions_with(ops) for function in functions)

    chosen: list[tuple[str, ...]] = [()]
    for _ in range(ROUNDS):
        have = frozenset(chosen[-1])
        now = regions(have)
        savings = {ops - have: (now - regions(have | ops)) / len(ops - have) for ops in candidates if ops - have}
        best = max(savings, key=savings.__getitem__, default=None)
        if best is None or savings[best] <= 0:
            break
        chosen.append((*chosen[-1], *sorted(best)))
    return chosen[1:]
