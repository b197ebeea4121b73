"""One function before and after a pass, with maps between the nodes of the two graphs."""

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
    """One inlined call: the prefix of its nodes' ids, and the global function in which those nodes are written."""

    prefix: str
    function: str


class InputEdge(NamedTuple):
    """An edge in the pass's input. If an end lies inside a called function, the call stands for that end."""

    frame: Frame
    path: list[int]  # positions, from the producer to the consumer
    ends: tuple[int, int]  # the producer and the consumer in the graph after the pass


class BeforeAfter:
    def __init__(self, correspondence: Correspondence, before: SnapshotKey, after: Graph) -> None:
        self.trace, self.after = correspondence.trace, after
        self.to_before: dict[int, int] = {}  # by index in the graph after the pass
        self.before = after
        if before == after.snapshot:
            self.to_before = {index: index for index in range(len(after.nodes))}
        elif after.function in self.trace.snapshots[before].functions:
            self.before = correspondence.graph(before, after.function)
            node_map = correspondence.node_map(before, after.snapshot)
            for index, node in enumerate(after.nodes):
                place = node_map.counterpart(Place(after.function, node.id), 1)
                if place and place.function == after.function and place.node in self.before.position:
                    self.to_before[index] = self.before.position[place.node]
        self.to_after = {old: new for new, old in self.to_before.items()}
        self._functions = {f"{group.id}/": group.origin.function for group in self.before.groups if group.is_function}

    def nodes_of(self, frame: Frame) -> list[Node]:
        return self.trace.function(self.before.snapshot, frame.function).nodes

    def frame_of(self, prefix: str) -> Frame:
        return Frame(prefix, self._functions.get(prefix, self.before.function))

    def input_edge(self, producer: int, consumer: int) -> InputEdge | None:
        """The edge of the pass's input that became this edge of its result, if there is one."""
        if producer not in self.to_before or consumer not in self.to_before:
            return None
        first, last = (self.before.nodes[self.to_before[end]].id.split("/") for end in (producer, consumer))
        depth = next((at for at, pair in enumerate(zip(first, last)) if pair[0] != pair[1]), None)
        if depth is None:
            return None
        frame = self.frame_of("".join(f"{step}/" for step in first[:depth]))
        nodes, start, end = self.nodes_of(frame), int(first[depth]), int(last[depth])
        # The second try goes through functions that only return an argument.
        edge_path = _edge_path(nodes, start, end, CALLS) or _edge_path(nodes, start, end, {NodeKind.CALL})
        return InputEdge(frame, edge_path, (producer, consumer)) if edge_path else None

    def node_ref(self, edge: InputEdge, position: int) -> NodeRef:
        node = self.nodes_of(edge.frame)[position]
        title = node.op if node.kind is NodeKind.CALL else _UNNAMED.get(node.kind, node.kind.value)
        if position == edge.path[-1]:
            return NodeRef(edge.ends[1], title)
        if position == edge.path[0]:
            return NodeRef(edge.ends[0], title)
        index = self.before.position.get(NodeId(f"{edge.frame.prefix}{position}"))
        is_drawn = index is not None and node.kind in (self.before.nodes[index].kind, NodeKind.APPLY)
        return NodeRef(self.to_after.get(index) if index is not None and is_drawn else None, title)

    def calls(self) -> list[tuple[int, int]]:
        """The index of each call after the pass, and before it."""
        return [pair for pair in self.to_before.items() if self.after.nodes[pair[0]].kind in CALLS]

    def disputed_calls(self, real: Callable[[int], Hashable], modelled: Callable[[int], Hashable]) -> set[int]:
        """The calls that TVM (`real`, by index after) and our model (`modelled`, by index before) group differently."""
        groups = {index: (real(index), modelled(old)) for index, old in self.calls()}
        both, sizes = Counter(groups.values()), [Counter(pair[side] for pair in groups.values()) for side in (0, 1)]
        return {index for index, pair in groups.items() if not both[pair] == sizes[0][pair[0]] == sizes[1][pair[1]]}


def _edge_path(nodes: list[Node], start: int, end: int, computing: frozenset[NodeKind] | set[NodeKind]) -> list[int]:
    """The path from `start` to `end` that passes through no node of a `computing` kind; empty if there is none."""
    if start in nodes[end].inputs:
        return [start, end]
    reached, pending = {end: end}, [end]
    for position in pending:  # grows
        node = nodes[position]
        if position != end and node.kind in computing and node.op != STOP_FUSION and not is_annotation(node):
            continue
        operands = node.inputs[-1:] if node.kind is NodeKind.SCOPE else node.inputs
        fresh = [operand for operand in operands if operand >= start and operand not in reached]
        reached.update(dict.fromkeys(fresh, position))
        pending += fresh
    path = [start] if start in reached else []
    while path and path[-1] != end:
        path.append(reached[path[-1]])
    return path
