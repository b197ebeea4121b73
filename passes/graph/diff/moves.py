"""Operators that a pass has moved across others: what came before an operator now comes after it, or the reverse."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from passlens.passes.graph.diff.change import Change, ChangeKind, attribute_differences, attribute_sentence
from passlens.passes.graph.diff.pairing import Pairing
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import CALLS, LEAVES, NodeKind

MAX_NEAR = 24  # nodes that are searched on one side of an operator


class Move(NamedTuple):
    left: int
    right: int
    crossed: dict[int, int]  # from the left graph to the right, nearest first
    is_forwards: bool  # towards the result


def _near(graph: Graph, start: int, is_forwards: bool) -> dict[int, int]:
    """The nearest nodes that use `start`, or that it uses, each with its distance."""
    found, queue = {start: 0}, [start]
    for index in queue:
        for other in graph.users[index] if is_forwards else graph.nodes[index].inputs:
            if other not in found and len(found) <= MAX_NEAR and graph.nodes[other].inputs:
                found[other] = found[index] + 1
                queue.append(other)
    del found[start]
    return found


class Moves:
    def __init__(self, pairing: Pairing, left_over: tuple[set[int], set[int]]) -> None:
        """`left_over` are the nodes of each side that have neither a pair nor an equal."""
        self.pairing, self._left_over = pairing, left_over
        self.left, self.right = pairing.left, pairing.right
        self.found: list[Move] = []
        self.remade: dict[tuple[int, int], None] = {}  # the pairs in a move that the pairing did not find
        self.involved: tuple[set[int], set[int]] = (set(), set())  # of each side, with the leaves of remade nodes
        self._new_titles = {self.right.nodes[index].title for index in left_over[1]}
        candidates = [move for index in range(len(self.left.nodes)) for move in self._moves_of(index)]
        # Of two operators that trade places, either could be said to move. Name the one that changed more.
        moved: set[int] = set()
        for move in sorted(candidates, key=self._prominence, reverse=True):
            if moved.isdisjoint(move.crossed):
                moved.add(move.left)
                self._add(move)

    def _prominence(self, move: Move) -> tuple[int, ...]:
        is_altered = self.left.labels[move.left] != self.right.labels[move.right]
        is_retyped = self.left.nodes[move.left].raw.type != self.right.nodes[move.right].raw.type
        return is_altered, move.left not in self.pairing.forward, len(move.crossed), is_retyped, move.is_forwards

    def _add(self, move: Move) -> None:
        self.found.append(move)
        for pair in [(move.left, move.right), *move.crossed.items()]:
            is_remade = pair[0] not in self.pairing.forward
            if is_remade:
                self.remade[pair] = None
            for graph, index, involved in zip((self.left, self.right), pair, self.involved):
                leaves = (at for at in graph.nodes[index].inputs if is_remade and graph.nodes[at].kind in LEAVES)
                involved.update([index], leaves)

    def _moves_of(self, index: int) -> Iterator[Move]:
        node, forward = self.left.nodes[index], self.pairing.forward
        if node.kind not in CALLS or self.left.is_impure(index):
            return
        if index in forward:
            if self._has_same_operands(index) and all(map(self._has_same_operands, self.left.users[index])):
                return
        elif index not in self._left_over[0] or node.title not in self._new_titles:
            return
        for is_forwards in (True, False):
            yield from self._moves_towards(index, is_forwards)

    def _has_same_operands(self, index: int) -> bool:
        forward = self.pairing.forward
        expected = [forward.get(at) for at in self.left.nodes[index].inputs]
        return index in forward and expected == self.right.nodes[forward[index]].inputs

    def _moves_towards(self, index: int, is_forwards: bool) -> Iterator[Move]:
        crossed_by: dict[int, dict[int, int]] = {}  # by the node that `index` may have become
        distances: dict[int, int] = {}
        for other, distance in _near(self.left, index, is_forwards).items():
            if distance > 1 and not crossed_by:  # a move crosses a neighbour first
                return
            twin = self._counterpart(other, index if is_forwards and distance == 1 else None)
            if twin is None or self.left.nodes[other].title == self.left.nodes[index].title:
                continue
            for new, beyond in _near(self.right, twin, is_forwards).items():
                if new in crossed_by or (distance == 1 and self._may_be(index, new)):
                    crossed_by.setdefault(new, {})[other] = twin
                    distances.setdefault(new, beyond)
        for new, crossed in crossed_by.items():
            has_call = any(self.left.nodes[other].kind in CALLS for other in crossed)
            if has_call and distances[new] == min(distances.values()):
                yield Move(index, new, crossed, is_forwards)

    def _counterpart(self, index: int, follows: int | None) -> int | None:
        """Its pair; or else the node that is like it, and takes the operand that its operand `follows` took."""
        forward = self.pairing.forward
        if index in forward or follows is None or index not in self._left_over[0]:
            return forward.get(index)
        sources = (forward[at] for at in self.left.nodes[follows].inputs if at in forward)
        return next((user for at in sources for user in self.right.users[at] if self._may_be(index, user)), None)

    def _may_be(self, left: int, right: int) -> bool:
        """Two left-over calls are one operator if they differ only in attributes and in one computed operand."""
        forward, old, new = self.pairing.forward, self.left.nodes[left], self.right.nodes[right]
        if left in forward or right not in self._left_over[1]:
            return forward.get(left) == right
        if old.title != new.title or len(old.inputs) != len(new.inputs):
            return False
        differing = 0
        for a, b in zip(old.inputs, new.inputs):
            kinds = {self.left.nodes[a].kind, self.right.nodes[b].kind}
            is_same_leaf = kinds <= LEAVES and self.left.labels[a] == self.right.labels[b]
            differing += not (forward.get(a) == b or is_same_leaf or kinds == {NodeKind.VALUE})
        return differing <= 1

    def changes(self) -> Iterator[Change]:
        for move in self.found:
            title = self.right.nodes[move.right].title
            titles = dict.fromkeys(node.title for at in move.crossed if (node := self.left.nodes[at]).kind in CALLS)
            was, now = ("before", "after") if move.is_forwards else ("after", "before")
            message = f"{title} moved from {was} {', '.join(titles)} to {now} {'it' if len(titles) == 1 else 'them'}"
            yield self._change(ChangeKind.REWIRED, move.left, move.right, message)
        trace = self.left.trace
        for left, right in self.remade:
            old, new = self.left.nodes[left], self.right.nodes[right]
            operands = ((self.left.nodes[a], self.right.nodes[b]) for a, b in zip(old.inputs, new.inputs))
            for sides in [(old, new), *(pair for pair in operands if pair[0].kind is pair[1].kind is NodeKind.VALUE)]:
                for name, before, after in attribute_differences(*(trace.attrs_of(node.raw.attrs) for node in sides)):
                    message = attribute_sentence(new.title, name, before, after)
                    change = self._change(ChangeKind.ATTR, left, right, message)
                    change.name, change.before, change.after = name, before, after
                    yield change

    def _change(self, kind: ChangeKind, left: int, right: int, message: str) -> Change:
        old, new = self.left.nodes[left], self.right.nodes[right]
        origin = old.origin, new.origin
        return Change(kind, new.origin.function, message, op=new.title, left=[left], right=[right], origin=origin)
