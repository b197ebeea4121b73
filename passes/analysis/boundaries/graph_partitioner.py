"""A model of TVM's GraphPartitioner. It forms the same groups, and also records why each fusion was refused.

As in TVM, a `source` node is fused into its `sink`, which is its immediate post-dominator, in one of three phases.
"""

from __future__ import annotations

from typing import NamedTuple

from passlens.passes.analysis.boundaries.forward_graph import ForwardNode
from passlens.passes.analysis.boundaries.reasons import OpPatternKind
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.protocol.boundaries import PassFacts
from passlens.passes.trace import VARIABLES, Node, NodeKind, Trace

_ELEMENTWISE, _BROADCAST, _INJECTIVE, _REDUCTION, _ANCHOR, _TUPLE, _OPAQUE = OpPatternKind


class BlockedEdge(NamedTuple):
    """An edge, from `used` to `user`, that a rule forbids fusing along."""

    rule: Rule
    used: int
    user: int
    first_user: int  # the source's direct user on the path to this edge
    source_anchor: int  # the nodes that gave the two groups their kinds
    user_anchor: int


class Refusal(NamedTuple):
    """Why a node was not fused into its post-dominator."""

    post_dominator: int | None
    blocked: BlockedEdge | None
    direct: dict[int, BlockedEdge]  # by user: what would block the fusion even if there were no other user


class OverLimit(NamedTuple):
    """A fusion that would exceed the limit on depth or on arguments."""

    rule: Rule
    limit: int
    wanted: int


class GraphPartitioner:
    def __init__(self, trace: Trace, nodes: list[Node], graph: list[ForwardNode], facts: PassFacts) -> None:
        self.nodes, self.graph, self.facts = nodes, graph, facts
        self.refusals: dict[int, Refusal] = {}
        self.over_limit: dict[int, OverLimit] = {}  # for nodes that only a limit stopped
        # The fields of TVM's Group. TVM sometimes reads a node's own field and sometimes its root's, and so do we.
        self._parent = list(range(len(graph)))
        self._kind = [node.kind for node in graph]
        self._anchor = [position if node.kind is _ANCHOR else None for position, node in enumerate(graph)]
        self._size = [1] * len(graph)
        self._counts = _ArgumentCounts(trace, self) if facts.max_arguments else None
        self._postponed: dict[int, list[int]] = {}
        self._post_dominators = self._find_post_dominators()
        movable = [position for position, node in enumerate(graph) if node.kind is not _OPAQUE]
        for phase in range(3 if facts.level else 0):
            for position in range(len(graph)) if self._counts else movable:
                self._visit(position, phase)

    def root(self, position: int) -> int:
        parent = self._parent
        while parent[position] != position:
            parent[position] = position = parent[parent[position]]
        return position

    def _find_post_dominators(self) -> list[int | None]:
        post_dominators: list[int | None] = [None] * len(self.graph)
        for position in reversed(range(len(self.graph))):
            node = self.graph[position]
            if node.extern_ref or not node.outputs:
                continue
            ancestor: int | None = node.outputs[0][0]
            for user, _ in node.outputs[1:]:  # TVM's LeastCommonAncestor
                other: int | None = user
                while ancestor is not None and other is not None and ancestor != other:
                    if ancestor < other:
                        ancestor = post_dominators[ancestor]
                    else:
                        other = post_dominators[other]
                ancestor = None if other is None else ancestor
            post_dominators[position] = ancestor
        return post_dominators

    def _visit(self, source: int, phase: int) -> None:
        if source in self._postponed:
            self._fuse_postponed(source)
        kind, sink = self._kind[source], self._post_dominators[source]
        if kind is _OPAQUE or not self._runs_in_phase(source, sink, phase):
            return
        if sink is not None and phase < 2 and self.root(source) == self.root(sink):
            return
        blocked = None if sink is None else self._check_path(source, sink, phase, self.graph[source].outputs)
        if sink is None or blocked:
            self.refusals[source] = Refusal(sink, blocked, self._blocked_users(source, sink, phase))
        elif excess := self._excess(source, sink):
            self.over_limit.setdefault(source, excess)
        elif self._counts and self._counts.waiting_for is not None:
            self._postponed.setdefault(self._counts.waiting_for, []).append(source)
            self.over_limit.setdefault(source, OverLimit(Rule.POSTPONED, self.facts.max_arguments, 0))
        else:
            self._commit_fuse(source, sink)

    def _runs_in_phase(self, source: int, sink: int | None, phase: int) -> bool:
        """Phase 0 fuses anchors with their followers, phase 1 injective operators, and phase 2 the fields of tuples."""
        kind = self._kind[source]
        if phase == 2:
            return sink is not None and kind <= _INJECTIVE and self._kind[sink] is _TUPLE
        return kind <= _BROADCAST or phase == (1 if kind in (_INJECTIVE, _TUPLE) else 0)

    def _blocked_users(self, source: int, sink: int | None, phase: int) -> dict[int, BlockedEdge]:
        found = {}
        for user, kind in self.graph[source].outputs:
            may_wait = self._kind[user] is _TUPLE and self._kind[source] <= _INJECTIVE and user != sink
            user_phase = phase if user == sink else 0
            if not may_wait and (blocked := self._check_path(source, user, user_phase, [(user, kind)])):
                found[user] = blocked
        return found

    def _check_path(
        self, source: int, sink: int, phase: int, uses: list[tuple[int, OpPatternKind]]
    ) -> BlockedEdge | None:
        """TVM's CheckPath: the first forbidden edge on any path from `source` to `sink`."""
        kind = self._kind[source]
        pending, seen = [(source, user, use, user) for user, use in reversed(uses)], set()
        while pending:
            used, user, use, first = pending.pop()
            if rule := self._rule(kind, use, user, user == sink, phase):
                return BlockedEdge(
                    rule, used, user, first, self._anchor_or_self(source), self._anchor_or_self(self.root(user))
                )
            if user != sink and user not in seen:
                seen.add(user)
                pending += [(user, later, its_use, first) for later, its_use in reversed(self.graph[user].outputs)]
        return None

    def _rule(self, source: OpPatternKind, use: OpPatternKind, user: int, is_sink: bool, phase: int) -> Rule | None:
        """The rule that forbids fusing along one edge, if any does."""
        group = self._kind[self.root(user)]
        if source is _REDUCTION:
            return Rule.REDUCTION
        if group is _OPAQUE:
            return Rule.OPAQUE
        if source is _ANCHOR:
            if self.graph[user].kind is _ANCHOR or (group is _ANCHOR and use is _ELEMENTWISE):
                return Rule.TWO_ANCHORS
            if use is _BROADCAST:
                return Rule.BROADCASTS
            return Rule.AFTER_ANCHOR if use > _BROADCAST or group > _BROADCAST else None
        if group is _TUPLE or (is_sink and phase < 2 and self._kind[user] is _TUPLE):
            return Rule.INTO_TUPLE
        if use is _ANCHOR:
            return Rule.BEFORE_ANCHOR
        if source <= _BROADCAST and phase < 2:
            return None if is_sink or group <= _INJECTIVE else Rule.BLOCKED_PATH
        return None if group <= _INJECTIVE else Rule.INJECTIVE

    def _anchor_or_self(self, position: int) -> int:
        anchor = self._anchor[position]
        return position if anchor is None else anchor

    def _between(self, source: int, sink: int) -> list[int]:
        """The nodes from `source` up to but not including `sink`, in the order in which TVM merges them."""
        found: dict[int, None] = {}
        pending = [source]
        while pending:
            if (position := pending.pop()) != sink and position not in found:
                found[position] = None
                pending += [user for user, _ in reversed(self.graph[position].outputs)]
        return list(found)

    def _excess(self, source: int, sink: int) -> OverLimit | None:
        size = self._size[self.root(sink)] + sum(self._size[member] for member in self._between(source, sink))
        if size > self.facts.max_depth:
            return OverLimit(Rule.DEPTH, self.facts.max_depth, size)
        return self._counts.excess(source) if self._counts else None

    def _fuse_postponed(self, position: int) -> None:
        assert self._counts
        for source in reversed(self._postponed.pop(position)):
            sink = self._post_dominators[source]
            fits = self._counts.wanted(position, may_wait=False) <= self._counts.room(position)
            if fits and sink is not None and self._anchor[sink] is None:
                self._commit_fuse(source, sink)

    def _commit_fuse(self, source: int, sink: int) -> None:
        for member in self._between(source, sink):
            child, parent = self.root(member), self.root(sink)
            if child == parent:
                continue
            self._parent[child] = parent
            self._size[parent] += self._size[child]
            if self._counts:
                self._counts.args_num[parent] += self._counts.args_num[child]
            if self._anchor[child] is not None:
                self._anchor[parent], self._kind[parent] = self._anchor[child], max(_ANCHOR, self._kind[parent])


class _ArgumentCounts:
    """TVM's estimate of a kernel's arguments, for a target that limits them. Each dynamic dimension counts too."""

    def __init__(self, trace: Trace, partitioner: GraphPartitioner) -> None:
        self.partitioner, self.nodes = partitioner, partitioner.nodes
        self._types = [trace.type_of(node.type) for node in self.nodes]
        self.args_num = [self._initial_count(position) for position in range(len(self.nodes))]
        self.waiting_for: int | None = None  # a user with an operand whose arguments are not known yet

    def _operands(self, position: int) -> tuple[int, ...]:
        node = self.nodes[position]
        if node.kind is NodeKind.APPLY:
            return node.inputs[1:]
        return node.inputs if node.kind in (NodeKind.CALL, NodeKind.TUPLE) else ()

    def _initial_count(self, position: int) -> int:
        own = [position] if self.nodes[position].kind in VARIABLES else self._operands(position)
        types = (self._types[at] for at in own if self.nodes[at].kind in (*VARIABLES, NodeKind.FIELD))
        return sum(1 + ty.any_sizes + (len(ty.shape or ()) if ty.any_sizes else 0) for ty in types)

    def room(self, position: int) -> int:
        users = [user for user, _ in self.partitioner.graph[position].outputs]
        calls = (user for user in users if self.nodes[user].kind in (NodeKind.CALL, NodeKind.APPLY))
        results = len(users) + sum(self._types[user].any_sizes for user in calls)
        return max(self.partitioner.facts.max_arguments - results, 0)

    def wanted(self, position: int, may_wait: bool = True) -> int:
        root = self.partitioner.root
        total, seen = self.args_num[position], {root(position)}
        for operand in self._operands(position):
            if self.nodes[operand].kind in VARIABLES or root(operand) in seen:
                continue
            seen.add(root(operand))
            if self.args_num[root(operand)]:
                total += self.args_num[root(operand)]
            elif may_wait:
                self.waiting_for = position
            else:
                total += self.wanted(operand, may_wait)
        return total

    def excess(self, source: int) -> OverLimit | None:
        self.waiting_for, room, limit = None, self.room(source), self.partitioner.facts.max_arguments
        wanted = max(self.wanted(user) for user, _ in self.partitioner.graph[source].outputs) if room else 0
        return OverLimit(Rule.ARGUMENTS, limit, wanted + limit - room) if wanted > room else None
