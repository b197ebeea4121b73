"""Pairs the nodes of two graphs, in stages.

1. Anchor: pair nodes whose value, context, weights or span is unique on both sides.
2. Grow: pair the operands and users of paired nodes.
3. Align: pair what is left between anchors, as a text diff would.
"""

from __future__ import annotations

import bisect
import difflib
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.operators import moves_data
from passlens.passes.trace import LEAVES, NodeId, NodeKind

MAX_ALIGNED = 300  # nodes on each side of one alignment; a longer gap is aligned window by window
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
    """The pairings to try: by name, and also by position if parameters were renamed or reordered."""
    old, new = (unique((graph.nodes[index].name, index) for index in graph.parameters) for graph in (left, right))
    by_name = {index: new[name] for name, index in old.items() if name in new}
    taken = set(by_name.values())
    rest = [index for index in right.parameters if index not in taken]
    same_count = len(left.parameters) == len(right.parameters)
    for param in left.parameters:
        ty = left.nodes[param].raw.type
        match = next((other for other in rest[:50] if same_count or right.nodes[other].raw.type == ty), None)
        if param not in by_name and match is not None:
            by_name[param] = match
            rest.remove(match)
    by_position = dict(zip(left.parameters, right.parameters))
    return [by_position, by_name] if same_count and by_position != by_name else [by_name]


def unique(keyed: Iterable[tuple[Hashable, int]]) -> dict[Hashable, int]:
    """The keys that occur exactly once, each with its index."""
    found: dict[Hashable, int] = {}
    for key, index in keyed:
        found[key] = -1 if key in found else index
    return {key: index for key, index in found.items() if index >= 0}


def _behind_moves(graph: Graph, index: int) -> list[int]:
    """A node, followed by its operands back through changes of layout, shape or dtype."""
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
        for position, operand in enumerate(graph.nodes[index].inputs):
            uses[operand].append(hash((hashes[index], position)))
    return hashes


class Pairing:
    def __init__(
        self,
        left: Graph,
        right: Graph,
        parameters: dict[int, int],
        renamed: dict[str, str],
        compiled: Sequence[tuple[list[int], list[int]]],
    ) -> None:
        """Each of `compiled` is a function's nodes and the call that replaces them whole, so none of them is paired."""
        self.left, self.right = left, right
        self.compiled = {  # by side and node
            (side, index): number for number, both in enumerate(compiled) for side in (0, 1) for index in both[side]
        }
        self.forward: dict[int, int] = {}
        self.backward: dict[int, int] = {}
        self._renamed = {f"@{old}": f"@{new}" for old, new in renamed.items()}
        self._fresh: deque[int] = deque()
        for pair in parameters.items():
            self._pair(*pair)
        self._pair(len(left.nodes) - 1, len(right.nodes) - 1)
        self.values = (
            left.value_hashes(
                {param: f"r{parameters[param]}" if param in parameters else f"l{param}" for param in left.parameters}
            ),
            right.value_hashes({param: f"r{param}" for param in right.parameters}),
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
        if left in self.forward or right in self.backward or (0, left) in self.compiled or (1, right) in self.compiled:
            return False
        old, new = self.left.nodes[left], self.right.nodes[right]
        if old.kind in LEAVES or (old.kind is NodeKind.PARAM and "/" not in old.id and old.group < 0):
            return False
        is_same = old.op == new.op or old.kind is NodeKind.FIELD
        return old.kind == new.kind and is_same and self._renamed.get(old.callee, old.callee) == new.callee

    def _own_weights(self, graph: Graph, index: int) -> Hashable:
        """A key for an operator: the constants and parameters after its first operand, in whatever layout."""
        node, values = graph.nodes[index], self.values[graph is self.right]
        weights = [
            graph.nodes[at].raw.elements or values[at]
            for at in (_behind_moves(graph, operand)[-1] for operand in node.inputs[1:])
            if graph.nodes[at].kind in (NodeKind.CONST, NodeKind.PARAM) and not graph.nodes[at].raw.placeholder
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
        same_value = {self.values[1][at]: at for at in reversed(new)}
        candidates = [(at, same_value[self.values[0][at]]) for at in old if self.values[0][at] in same_value]
        in_place = list(zip(old, new)) if len(old) == len(new) else [*zip(old, new), *zip(old[::-1], new[::-1])]
        in_place.sort(key=lambda pair: self.values[0][pair[0]] != self.values[1][pair[1]])
        exact = [pair for pair in in_place if self.values[0][pair[0]] == self.values[1][pair[1]]]
        for pair in [*exact, *candidates, *in_place, *(zip(old, new[::-1]) if len(old) == len(new) == 2 else ())]:
            if self._may_pair(*pair):
                self._pair(*pair)

    def _grow_to_users(self, left: int) -> None:
        right = self.forward[left]
        old = [user for user in self.left.users[left] if user not in self.forward]
        new = [user for user in self.right.users[right] if user not in self.backward]
        if not old or not new or len(old) + len(new) > MAX_USERS:
            return
        for describe in (lambda graph, user: graph.labels[user], lambda graph, user: graph.nodes[user].title):
            theirs = unique(
                ((describe(self.right, user), self.right.nodes[user].inputs.index(right)), user)
                for user in new
                if user not in self.backward
            )
            ours = unique(
                ((describe(self.left, user), self.left.nodes[user].inputs.index(left)), user)
                for user in old
                if user not in self.forward
            )
            for key, user in ours.items():
                if key in theirs and self._may_pair(user, theirs[key]):
                    self._pair(user, theirs[key])

    def _align(self, describe: Callable[[Graph, int], Hashable]) -> None:
        """Pairs the unpaired nodes between each two anchors, in topological order."""
        anchors = sorted(pair for pair in self.forward.items() if self.left.nodes[pair[0]].kind is not NodeKind.PARAM)
        fence = [(-1, -1), *(anchors[at] for at in increasing_run([right for _, right in anchors]))]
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
                    [describe(graph, at) for at in window] for graph, window in zip((self.left, self.right), windows)
                ]
                blocks = difflib.SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_matching_blocks()
                for block in sorted(blocks, key=lambda block: -block.size):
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
    """The operands that are leaves, as (position among the operands, node index)."""
    return [
        (at, operand) for at, operand in enumerate(graph.nodes[index].inputs) if graph.nodes[operand].kind in LEAVES
    ]
