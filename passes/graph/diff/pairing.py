"""Which node on the left is which on the right: anchor on what is unique, grow from there, align the rest."""

from __future__ import annotations

import bisect
import difflib
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.operators import moves_data
from passlens.passes.trace import LEAVES, NodeId, NodeKind

MAX_ALIGNED = 300  # nodes a side in one alignment; a longer gap is aligned window by window
MAX_USERS = 64
MAX_MOVES = 3


def increasing_run(values: Sequence[int]) -> list[int]:
    """The positions of a longest strictly increasing subsequence."""
    tails: list[int] = []
    ends: list[int] = []
    previous = []
    for position, value in enumerate(values):
        length = bisect.bisect_left(tails, value)
        previous.append(ends[length - 1] if length else -1)
        tails[length : length + 1], ends[length : length + 1] = [value], [position]
    run, position = [], ends[-1] if ends else -1
    while position >= 0:
        run.append(position)
        position = previous[position]
    return run[::-1]


def parameter_pairings(left: Graph, right: Graph) -> list[dict[int, int]]:
    """By name and by position. If parameters were renamed or reordered the two differ, and both are tried."""
    names = unique((right.nodes[each].name, each) for each in right.parameters)
    by_name = {
        each: names[name]
        for name, each in unique((left.nodes[each].name, each) for each in left.parameters).items()
        if name in names
    }
    taken = set(by_name.values())
    rest = [each for each in right.parameters if each not in taken]
    same_count = len(left.parameters) == len(right.parameters)
    for each in left.parameters:
        twin = next(
            (other for other in rest[:50] if same_count or right.nodes[other].raw.type == left.nodes[each].raw.type),
            None,
        )
        if each not in by_name and twin is not None:
            by_name[each] = twin
            rest.remove(twin)
    by_position = dict(zip(left.parameters, right.parameters))
    return [by_position, by_name] if same_count and by_position != by_name else [by_name]


def unique(keyed: Iterable[tuple[Hashable, int]]) -> dict[Hashable, int]:
    found: dict[Hashable, int] = {}
    for key, index in keyed:
        found[key] = -1 if key in found else index
    return {key: index for key, index in found.items() if index >= 0}


def _behind_moves(graph: Graph, index: int) -> list[int]:
    """A node, and what it is but for a change of layout, shape or dtype."""
    chain = [index]
    while len(chain) <= MAX_MOVES and graph.nodes[chain[-1]].inputs and moves_data(graph.nodes[chain[-1]].op):
        chain.append(graph.nodes[chain[-1]].inputs[0])
    return chain


def _context_hashes(graph: Graph) -> list[int]:
    """Equal for nodes that are used in the same way, all the way to the output."""
    uses: list[list[int]] = [[] for _ in graph.nodes]
    hashes = [0] * len(graph.nodes)
    for index in reversed(range(len(graph.nodes))):
        hashes[index] = hash((graph.labels[index], *sorted(uses[index])))
        for position, each in enumerate(graph.nodes[index].inputs):
            uses[each].append(hash((hashes[index], position)))
    return hashes


class Pairing:
    def __init__(self, left: Graph, right: Graph, parameters: dict[int, int], renamed: dict[str, str]) -> None:
        self.left, self.right = left, right
        self.forward: dict[int, int] = {}
        self.backward: dict[int, int] = {}
        self._renamed = {f"@{old}": f"@{new}" for old, new in renamed.items()}
        self._fresh: deque[int] = deque()
        for pair in parameters.items():
            self._pair(*pair)
        self._pair(len(left.nodes) - 1, len(right.nodes) - 1)
        self.values = (
            left.value_hashes(
                {each: f"r{parameters[each]}" if each in parameters else f"l{each}" for each in left.parameters}
            ),
            right.value_hashes({each: f"r{each}" for each in right.parameters}),
        )
        self._anchor(*self.values)
        if len(self.forward) < max(len(left.nodes), len(right.nodes)):
            self._anchor(_context_hashes(left), _context_hashes(right))
            self._anchor(
                *([self._own_weights(graph, index) for index in range(len(graph.nodes))] for graph in (left, right))
            )
            self._anchor(
                *([node.raw.span and (node.op, node.raw.span) for node in graph.nodes] for graph in (left, right))
            )
            self._grow()
            self._grow_past_moves()
            self._align(lambda graph, index: (graph.labels[index], graph.nodes[index].raw.type))
            self._align(lambda graph, index: (graph.nodes[index].title, graph.nodes[index].raw.type))
        self._pair_leaves()

    def ids(self) -> dict[NodeId, NodeId]:
        return {self.left.nodes[left].id: self.right.nodes[right].id for left, right in self.forward.items()}

    def _pair(self, left: int, right: int) -> None:
        self.forward[left], self.backward[right] = right, left
        self._fresh.append(left)

    def _may_pair(self, left: int, right: int) -> bool:
        if left in self.forward or right in self.backward:
            return False
        old, new = self.left.nodes[left], self.right.nodes[right]
        if old.kind in LEAVES or (old.kind is NodeKind.PARAM and "/" not in old.id and old.group < 0):
            return False
        is_same = old.op == new.op or old.kind is NodeKind.FIELD
        return old.kind == new.kind and is_same and self._renamed.get(old.callee, old.callee) == new.callee

    def _own_weights(self, graph: Graph, index: int) -> Hashable:
        """An operator is known by the constants and parameters that it alone takes, however they are laid out."""
        node, values = graph.nodes[index], self.values[graph is self.right]
        weights = [
            graph.nodes[each].raw.elements or values[each]
            for each in (_behind_moves(graph, operand)[-1] for operand in node.inputs[1:])
            if graph.nodes[each].kind in (NodeKind.CONST, NodeKind.PARAM) and not graph.nodes[each].raw.placeholder
        ]
        return (node.op, *weights) if weights else None

    def _anchor(self, left_keys: Sequence[Hashable], right_keys: Sequence[Hashable]) -> None:
        theirs = unique((key, index) for index, key in enumerate(right_keys) if key)
        for key, index in unique((key, index) for index, key in enumerate(left_keys) if key).items():
            if key in theirs and self._may_pair(index, theirs[key]):
                self._pair(index, theirs[key])

    def _grow(self) -> None:
        """Towards the inputs first: a node has one operand in each position, but may have many users."""
        upward: deque[int] = deque()
        while self._fresh or upward:
            if self._fresh:
                upward.append(self._fresh.popleft())
                self._grow_to_inputs(upward[-1])
            else:
                self._grow_to_users(upward.popleft())

    def _grow_past_moves(self) -> None:
        """Layout and precision passes put a transform on many edges, and growth would stop at each."""
        for left in reversed(range(len(self.left.nodes))):
            for pair in self._operands_past_moves(left) if left in self.forward else ():
                if self._may_pair(*pair):
                    self._pair(*pair)
                    self._grow()

    def _operands_past_moves(self, left: int) -> Iterator[tuple[int, int]]:
        for old, new in zip(self.left.nodes[left].inputs, self.right.nodes[self.forward[left]].inputs):
            if self.forward.get(old) != new:
                yield _behind_moves(self.left, old)[-1], _behind_moves(self.right, new)[-1]

    def _grow_to_inputs(self, left: int) -> None:
        old, new = self.left.nodes[left].inputs, self.right.nodes[self.forward[left]].inputs
        same_value = {self.values[1][each]: each for each in reversed(new)}
        candidates = [(each, same_value[self.values[0][each]]) for each in old if self.values[0][each] in same_value]
        in_place = list(zip(old, new)) if len(old) == len(new) else [*zip(old, new), *zip(old[::-1], new[::-1])]
        in_place.sort(key=lambda pair: self.values[0][pair[0]] != self.values[1][pair[1]])
        exact = [pair for pair in in_place if self.values[0][pair[0]] == self.values[1][pair[1]]]
        for pair in [*exact, *candidates, *in_place, *(zip(old, new[::-1]) if len(old) == len(new) == 2 else ())]:
            if self._may_pair(*pair):
                self._pair(*pair)

    def _grow_to_users(self, left: int) -> None:
        right = self.forward[left]
        old = [each for each in self.left.users[left] if each not in self.forward]
        new = [each for each in self.right.users[right] if each not in self.backward]
        if not old or not new or len(old) + len(new) > MAX_USERS:
            return
        for describe in (lambda graph, each: graph.labels[each], lambda graph, each: graph.nodes[each].title):
            theirs = unique(
                ((describe(self.right, each), self.right.nodes[each].inputs.index(right)), each)
                for each in new
                if each not in self.backward
            )
            ours = unique(
                ((describe(self.left, each), self.left.nodes[each].inputs.index(left)), each)
                for each in old
                if each not in self.forward
            )
            for key, each in ours.items():
                if key in theirs and self._may_pair(each, theirs[key]):
                    self._pair(each, theirs[key])

    def _align(self, describe: Callable[[Graph, int], Hashable]) -> None:
        """What is left between two anchors, in topological order."""
        anchors = sorted(pair for pair in self.forward.items() if self.left.nodes[pair[0]].kind is not NodeKind.PARAM)
        fence = [(-1, -1), *(anchors[each] for each in increasing_run([right for _, right in anchors]))]
        for (left_from, right_from), (left_to, right_to) in zip(fence, fence[1:]):
            if left_to - left_from < 2 or right_to - right_from < 2:
                continue
            old = [i for i in range(left_from + 1, left_to) if i not in self.forward and self.left.nodes[i].inputs]
            new = [i for i in range(right_from + 1, right_to) if i not in self.backward and self.right.nodes[i].inputs]
            for start in range(0, min(len(old), len(new)), MAX_ALIGNED):
                windows = [
                    [i for i in side[start : start + MAX_ALIGNED] if i not in done]
                    for side, done in ((old, self.forward), (new, self.backward))
                ]
                keys = [
                    [describe(graph, each) for each in window]
                    for graph, window in zip((self.left, self.right), windows)
                ]
                blocks = difflib.SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_matching_blocks()
                for block in sorted(blocks, key=lambda each: -each.size):
                    for pair in zip(windows[0][block.a : block.a + block.size], windows[1][block.b :]):
                        if self._may_pair(*pair):
                            self._pair(*pair)
                    self._grow()

    def _pair_leaves(self) -> None:
        for left, right in list(self.forward.items()):
            old = _leaves_of(self.left, left)
            new = _leaves_of(self.right, right) if old else []
            equal = [(a, b) for a in old for b in new if self.left.labels[a[1]] == self.right.labels[b[1]]]
            in_place = [(a, b) for a in old for b in new if a[0] == b[0]]
            for (_, ours), (_, theirs) in [*(pair for pair in equal if pair in in_place), *equal, *in_place]:
                self._pair_leaf(ours, theirs)
            for ours, theirs in self._operands_past_moves(left):
                if self.left.labels[ours] == self.right.labels[theirs]:
                    self._pair_leaf(ours, theirs)

    def _pair_leaf(self, left: int, right: int) -> None:
        kind = self.left.nodes[left].kind
        is_free = left not in self.forward and right not in self.backward
        if is_free and kind in LEAVES and kind is self.right.nodes[right].kind:
            self._pair(left, right)


def _leaves_of(graph: Graph, index: int) -> list[tuple[int, int]]:
    """With their places among the operands."""
    return [(at, each) for at, each in enumerate(graph.nodes[index].inputs) if graph.nodes[each].kind in LEAVES]
