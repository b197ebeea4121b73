"""Maps the nodes of one module to those of another, by joining the diff's pairings of all functions."""

from __future__ import annotations

from passlens.passes.graph.diff.change import Change, ChangeKind
from passlens.passes.graph.diff.graphs import GraphDiff
from passlens.passes.graph.diff.lowering import kernel_pairs, lowered_pairs
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.functions import drawn_with, entry_names, is_opaque
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.trace import CALLS, NodeId, Place

MAX_SOURCES = 8  # a larger rewrite does not tell which of its nodes became which
_ENDS_A_NODE = (ChangeKind.REPLACED, ChangeKind.ADDED, ChangeKind.REMOVED, ChangeKind.SHARING, ChangeKind.SIGNATURE)


def place_in(graph: Graph, index: int) -> Place:
    """A node's Place. If the diff inlined a plain global function, its nodes still belong to that function."""
    node = graph.nodes[index]
    if node.origin.function != graph.function:
        for group in (graph.groups[number] for number in graph.enclosing(node.group)):
            if group.kind is GroupKind.FUNCTION and group.function:
                return Place(group.function, NodeId(node.id.removeprefix(f"{group.id}/")))
    return Place(graph.function, node.id)


class NodeMap:
    """Side 0 is the diff's left module and side 1 its right."""

    def __init__(self, diff: ModuleDiff) -> None:
        self._identical: set[str] = set()
        self._pairs: tuple[dict[Place, Place], dict[Place, Place]] = ({}, {})
        self._nodes: tuple[dict[Place, tuple[GraphDiff, int]], dict[Place, tuple[GraphDiff, int]]] = ({}, {})
        self._without_value: set[Place] = set()  # on the left: paired calls, of which one writes to its arguments
        self._compiled_to: dict[Place, Place] = {}  # each call in a function, to the kernel that the function became
        self._compiled_from: dict[Place, list[Place]] = {}
        trace = diff.trace
        before, after = trace.snapshots[diff.left].functions, trace.snapshots[diff.right].functions
        graph_diffs = []
        for name in filter(diff.is_on_both_sides, entry_names(trace, diff.right)):
            drawn = drawn_with(trace, diff.right, name, diff.outlined)
            if all(before.get(function) == after[function] for function in drawn) or is_opaque(trace, diff.right, name):
                self._identical.add(name)
            elif not is_opaque(trace, diff.left, diff.old_name(name)):
                graph_diffs.append(diff.graph_diff(name))
        inlined = [pair for graph_diff in graph_diffs for pair in self._add(graph_diff)]
        for left, right in inlined:  # last, so that a function that still exists wins over its inlined copies
            self._pair(left, right)

    def _add(self, graph_diff: GraphDiff) -> list[tuple[Place, Place]]:
        """Adds the pairs within the diffed function, and returns those in which a node belongs to another function."""
        lefts, rights = places = [[place_in(graph, i) for i in range(len(graph.nodes))] for graph in graph_diff.graphs]
        for nodes, own in zip(self._nodes, places):
            for index, place in enumerate(own):
                nodes.setdefault(place, (graph_diff, index))
        self._add_kernels(graph_diff, lefts, rights)
        functions, inlined = tuple(graph.function for graph in graph_diff.graphs), []
        for left, right in sorted(graph_diff.pairing.forward.items()):
            if (lefts[left].function, rights[right].function) == functions:
                self._pair(lefts[left], rights[right])
            else:
                inlined.append((lefts[left], rights[right]))
        for left, right in [*lowered_pairs(graph_diff.pairing).items(), *graph_diff.moved]:
            self._pair(lefts[left], rights[right])
        return inlined

    def _add_kernels(self, graph_diff: GraphDiff, lefts: list[Place], rights: list[Place]) -> None:
        """A call that writes to its arguments has no users by which the diff could tell it from its like."""
        for old, new in kernel_pairs(*graph_diff.graphs):
            kernel = rights[new.members[0]]
            if old.kind and not new.kind:
                self._compiled_from[kernel] = [lefts[index] for index in old.members]
                self._compiled_to.update(dict.fromkeys(self._compiled_from[kernel], kernel))
            elif not old.kind and not new.kind and new.type is None:
                self._pair(lefts[old.members[0]], kernel)
                self._without_value.add(lefts[old.members[0]])

    def _pair(self, left: Place, right: Place) -> None:
        if self.counterpart(left, 0) is None and self.counterpart(right, 1) is None:
            self._pairs[0][left], self._pairs[1][right] = right, left

    def counterpart(self, place: Place, side: int) -> Place | None:
        """The same node on the other side."""
        return place if place.function in self._identical else self._pairs[side].get(place)

    def all_pairs(self) -> list[tuple[Place, Place]]:
        """The pairs with the same value, in the functions that changed."""
        return [pair for pair in self._pairs[0].items() if pair[0] not in self._without_value]

    def sources(self, place: Place) -> list[Place]:
        """The nodes on the left that a node on the right is, or was made from."""
        if place in self._compiled_from:
            return self._compiled_from[place]
        if counterpart := self.counterpart(place, 1):
            return [counterpart]
        stand_in, change = self.stand_in(place, 1)
        if not stand_in or not change:
            return [stand_in] if stand_in else []
        graph_diff, index = self._nodes[1][place]
        left, span = graph_diff.graphs[0], graph_diff.graphs[1].nodes[index].raw.span
        calls = (at for at in change.nodes(0) if left.nodes[at].kind in CALLS)
        gone = [at for at in calls if not self._is_kept(place_in(left, at))]
        gone = [at for at in gone if span and left.nodes[at].raw.span in span.split(", ")] or gone
        return [place_in(left, at) for at in gone] if len(gone) <= MAX_SOURCES else []

    def origin(self, place: Place, side: int) -> Place | None:
        """The same node on the other side, or the node in its place if the rewrite was small enough to tell."""
        if counterpart := self.counterpart(place, side):
            return counterpart
        sizes = (len(change.nodes(1 - side)) for change in self.changes_at(place, side))
        is_clear = place in self._compiled_from or max(sizes, default=0) <= 4 * MAX_SOURCES
        return self.stand_in(place, side)[0] if is_clear else None

    def _is_kept(self, left: Place) -> bool:
        return left in self._compiled_to or self.counterpart(left, 0) is not None

    def changes_at(self, place: Place, side: int) -> list[Change]:
        if place.function in self._identical or place not in self._nodes[side]:
            return []
        graph_diff, index = self._nodes[side][place]
        return graph_diff.touching.get((side, index), [])

    def stand_in(self, place: Place, side: int) -> tuple[Place | None, Change | None]:
        """For a node with no counterpart: the node in its place on the other side, and the change that replaced it."""
        if place not in self._nodes[side]:
            return None, None
        graph_diff, index = self._nodes[side][place]
        own, other = graph_diff.graphs[side].nodes[index], graph_diff.graphs[1 - side]
        copied_from = (graph_diff.pairing.backward if side else graph_diff.pairing.forward).get(index)
        if copied_from is not None:
            return place_in(other, copied_from), None
        change = next((change for change in self.changes_at(place, side) if change.kind in _ENDS_A_NODE), None)
        if compiled := self._compiled_from.get(place, [None])[-1] if side else self._compiled_to.get(place):
            return compiled, change
        if change is None or not change.nodes(1 - side):
            return None, change

        def similarity(index: int) -> tuple[bool, bool, int]:
            return other.nodes[index].op == own.op, other.nodes[index].kind in CALLS, index

        return place_in(other, max(change.nodes(1 - side), key=similarity)), change
