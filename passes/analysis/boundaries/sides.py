"""One function of a step's result, beside the same function as the pass that decided was given it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

from passlens.passes.analysis.boundaries.reasons import NodeRef
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.inlining import is_annotation
from passlens.passes.trace import CALLS, Node, NodeId, NodeKind, Place, SnapshotKey

STOP_FUSION = "annotation.stop_fusion"
_UNNAMED = {NodeKind.APPLY: "the call of a function", NodeKind.FIELD: "a field", NodeKind.TUPLE: "a tuple"}


class Frame(NamedTuple):
    """One call of one function: what its nodes' ids begin with, and the global function that holds them."""

    prefix: str
    holder: str


class WrittenEdge(NamedTuple):
    """An edge as the pass saw it. An end that lies in a called function is that call."""

    frame: Frame
    edge_path: list[int]  # positions, from the producer to the consumer
    ends: tuple[int, int]  # the same two in the result


class Sides:
    def __init__(self, correspondence: Correspondence, given: SnapshotKey, result: Graph) -> None:
        self.trace, self.result = correspondence.trace, result
        self.earlier: dict[int, int] = {}  # from the result's indices to the given graph's
        self.given = result
        if given == result.snapshot:
            self.earlier = {index: index for index in range(len(result.nodes))}
        elif result.function in self.trace.snapshots[given].functions:
            self.given, crossing = (
                correspondence.graph(given, result.function),
                correspondence.crossing(given, result.snapshot),
            )
            for index, node in enumerate(result.nodes):
                place = crossing.counterpart(Place(result.function, node.id), 1)
                if place and place.function == result.function and place.node in self.given.position:
                    self.earlier[index] = self.given.position[place.node]
        self.later = {earlier: later for later, earlier in self.earlier.items()}
        self._holders = {f"{group.id}/": group.origin.function for group in self.given.groups if group.is_function}

    def nodes_of(self, frame: Frame) -> list[Node]:
        return self.trace.function(self.given.snapshot, frame.holder).nodes

    def frame_of(self, prefix: str) -> Frame:
        return Frame(prefix, self._holders.get(prefix, self.given.function))

    def written(self, producer: int, consumer: int) -> WrittenEdge | None:
        """None if it is not an edge of the given module too."""
        if producer not in self.earlier or consumer not in self.earlier:
            return None
        first, last = (self.given.nodes[self.earlier[end]].id.split("/") for end in (producer, consumer))
        depth = next((at for at, pair in enumerate(zip(first, last)) if pair[0] != pair[1]), None)
        if depth is None:
            return None
        frame = self.frame_of("".join(f"{each}/" for each in first[:depth]))
        nodes, start, end = self.nodes_of(frame), int(first[depth]), int(last[depth])
        # The second try goes through functions that only return an argument.
        edge_path = _edge_path(nodes, start, end, CALLS) or _edge_path(nodes, start, end, {NodeKind.CALL})
        return WrittenEdge(frame, edge_path, (producer, consumer)) if edge_path else None

    def spot(self, edge: WrittenEdge, position: int) -> NodeRef:
        node = self.nodes_of(edge.frame)[position]
        title = node.op if node.kind is NodeKind.CALL else _UNNAMED.get(node.kind, node.kind.value)
        if position in (edge.edge_path[0], edge.edge_path[-1]):
            return NodeRef(edge.ends[position == edge.edge_path[-1]], title)
        index = self.given.position.get(NodeId(f"{edge.frame.prefix}{position}"))
        is_drawn = index is not None and node.kind in (self.given.nodes[index].kind, NodeKind.APPLY)
        return NodeRef(self.later.get(index) if index is not None and is_drawn else None, title)

    def calls(self) -> list[tuple[int, int]]:
        """Each in the result, and as it was given."""
        return [pair for pair in self.earlier.items() if self.result.nodes[pair[0]].kind in CALLS]

    def disagreeing(self, real: Callable[[int], Hashable], read: Callable[[int], Hashable]) -> set[int]:
        """The result's operators whose group has other members by our reading, which goes by the given graph."""
        groups = {index: (real(index), read(earlier)) for index, earlier in self.calls()}
        both, sizes = Counter(groups.values()), [Counter(pair[side] for pair in groups.values()) for side in (0, 1)]
        return {index for index, pair in groups.items() if not both[pair] == sizes[0][pair[0]] == sizes[1][pair[1]]}


def _edge_path(nodes: list[Node], start: int, end: int, computing: frozenset[NodeKind] | set[NodeKind]) -> list[int]:
    if start in nodes[end].inputs:
        return [start, end]
    reached, pending = {end: end}, [end]
    for position in pending:  # grows
        node = nodes[position]
        if position != end and node.kind in computing and node.op != STOP_FUSION and not is_annotation(node):
            continue
        operands = node.inputs[-1:] if node.kind is NodeKind.SCOPE else node.inputs
        fresh = [each for each in operands if each >= start and each not in reached]
        reached.update(dict.fromkeys(fresh, position))
        pending += fresh
    edge_path = [start] if start in reached else []
    while edge_path and edge_path[-1] != end:
        edge_path.append(reached[edge_path[-1]])
    return edge_path
