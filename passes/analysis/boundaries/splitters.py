"""Which few host operators split the regions most. This chooses what to try; the counts that are told are TVM's."""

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


class _Chains:
    """A function's calls, with the calls that each takes values from."""

    def __init__(self, graph: Graph, target: str) -> None:
        calls = [index for index, node in enumerate(graph.nodes) if node.kind in CALLS]
        self.operands = {index: [edge_path[0] for edge_path in paths_into(graph, index)] for index in calls}
        self.taken = {index for index in calls if graph.target_of(index) == target}
        loose = (
            each for each in calls if not graph.target_of(each) and not graph.title_around(each, GroupKind.COMPOSITE)
        )
        self.loose = {each: graph.nodes[each].op for each in loose if graph.nodes[each].kind is NodeKind.CALL}

    def regions_with(self, ops: Ops) -> int:
        """A value that leaves the target and comes back begins a later stage, and no region spans two."""
        taken = self.taken | {index for index, op in self.loose.items() if op in ops}
        stage: dict[int, int] = {}
        for index, operands in self.operands.items():
            stage[index] = max((stage[each] + (each in taken and index not in taken) for each in operands), default=0)
        edges = [(a, b) for b in taken for a in self.operands[b] if a in taken and stage[a] == stage[b]]
        return len(_components(edges, list(taken)))

    def islands(self) -> Iterator[Ops]:
        """The operators of each connected stretch on the host."""
        edges = [(a, b) for b in self.loose for a in self.operands[b] if a in self.loose]
        return (frozenset(self.loose[each] for each in island) for island in _components(edges, list(self.loose)))


def worth_supporting(graphs: list[Graph], target: str) -> list[tuple[str, ...]]:
    """Each holds the one before, and the operators that then save most regions each."""
    chains = [_Chains(graph, target) for graph in graphs]
    seen = Counter(ops for each in chains for ops in each.islands())
    seen.update(frozenset([op]) for each in chains for op in each.loose.values())
    candidates = sorted(seen, key=lambda ops: (-seen[ops], sorted(ops)))[:MAX_CANDIDATES]

    def regions(ops: Ops) -> int:
        return sum(each.regions_with(ops) for each in chains)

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
