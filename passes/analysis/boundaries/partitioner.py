"""Our reading of TVM's GraphPartitioner. It forms the same groups, and notes why each node went no further."""

from __future__ import annotations

from typing import NamedTuple

from passlens.passes.analysis.boundaries.fusion_graph import FusionNode
from passlens.passes.analysis.boundaries.reasons import OpKind
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.protocol.boundaries import PassFacts
from passlens.passes.trace import VARIABLES, Node, NodeKind, Trace

_ELEMENTWISE, _BROADCAST, _INJECTIVE, _REDUCTION, _ANCHOR, _TUPLE, _OPAQUE = OpKind


class Blockage(NamedTuple):
    """A use that could not be fused along, with the kinds that the two groups had then."""

    rule: Rule
    used: int
    user: int
    first_user: int  # of the source, on the way there
    source_giver: int  # the nodes whose kinds those were
    user_giver: int


class Stopping(NamedTuple):
    """Why a node was not fused with the node at which all its uses meet."""

    post_dominator: int | None
    blockage: Blockage | None
    direct: dict[int, Blockage]  # by user: what would block it even as the only one


class Excess(NamedTuple):
    rule: Rule
    limit: int
    wanted: int


class Partitioner:
    def __init__(self, trace: Trace, nodes: list[Node], graph: list[FusionNode], facts: PassFacts) -> None:
        self.nodes, self.graph, self.facts = nodes, graph, facts
        self.stoppings: dict[int, Stopping] = {}
        self.excesses: dict[int, Excess] = {}  # of nodes that only a limit stopped
        # TVM keeps these for each node, and reads sometimes a node's own and sometimes its root's.
        self._parent = list(range(len(graph)))
        self._kind = [each.kind for each in graph]
        self._anchor = [position if each.kind is _ANCHOR else None for position, each in enumerate(graph)]
        self._size = [1] * len(graph)
        self._counts = _ArgumentCounts(trace, self) if facts.max_arguments else None
        self._postponed: dict[int, list[int]] = {}
        self._post_dominators = self._find_post_dominators()
        movable = [position for position, each in enumerate(graph) if each.kind is not _OPAQUE]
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
            if node.is_extern or not node.uses:
                continue
            post_dominator: int | None = node.uses[0][0]
            for user, _ in node.uses[1:]:
                other: int | None = user
                while post_dominator is not None and other is not None and post_dominator != other:
                    post_dominator, other = (
                        (post_dominators[post_dominator], other)
                        if post_dominator < other
                        else (post_dominator, post_dominators[other])
                    )
                post_dominator = None if other is None else post_dominator
            post_dominators[position] = post_dominator
        return post_dominators

    def _visit(self, source: int, phase: int) -> None:
        if source in self._postponed:
            self._fuse_postponed(source)
        kind, sink = self._kind[source], self._post_dominators[source]
        if kind is _OPAQUE or not self._is_its_turn(source, sink, phase):
            return
        if sink is not None and phase < 2 and self.root(source) == self.root(sink):
            return
        blockage = None if sink is None else self._blockage(source, sink, phase, self.graph[source].uses)
        if sink is None or blockage:
            self.stoppings[source] = Stopping(sink, blockage, self._direct_blockages(source, sink, phase))
        elif excess := self._excess(source, sink):
            self.excesses.setdefault(source, excess)
        elif self._counts and self._counts.waiting_for is not None:
            self._postponed.setdefault(self._counts.waiting_for, []).append(source)
            self.excesses.setdefault(source, Excess(Rule.POSTPONED, self.facts.max_arguments, 0))
        else:
            self._fuse(source, sink)

    def _is_its_turn(self, source: int, sink: int | None, phase: int) -> bool:
        """Anchors go first, so that no injective operator takes their followers. Tuples' fields go last."""
        kind = self._kind[source]
        if phase == 2:
            return sink is not None and kind <= _INJECTIVE and self._kind[sink] is _TUPLE
        return kind <= _BROADCAST or phase == (kind in (_INJECTIVE, _TUPLE))

    def _direct_blockages(self, source: int, sink: int | None, phase: int) -> dict[int, Blockage]:
        found = {}
        for user, kind in self.graph[source].uses:
            may_wait = self._kind[user] is _TUPLE and self._kind[source] <= _INJECTIVE and user != sink
            if not may_wait and (
                blockage := self._blockage(source, user, phase if user == sink else 0, [(user, kind)])
            ):
                found[user] = blockage
        return found

    def _blockage(self, source: int, sink: int, phase: int, uses: list[tuple[int, OpKind]]) -> Blockage | None:
        kind = self._kind[source]
        pending, seen = [(source, user, use, user) for user, use in reversed(uses)], set()
        while pending:
            used, user, use, first = pending.pop()
            if rule := self._rule(kind, use, user, user == sink, phase):
                return Blockage(rule, used, user, first, self._giver(source), self._giver(self.root(user)))
            if user != sink and user not in seen:
                seen.add(user)
                pending += [(user, later, its_use, first) for later, its_use in reversed(self.graph[user].uses)]
        return None

    def _rule(self, source: OpKind, use: OpKind, user: int, is_sink: bool, phase: int) -> Rule | None:
        """The rule that forbids going along one use."""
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

    def _giver(self, position: int) -> int:
        anchor = self._anchor[position]
        return position if anchor is None else anchor

    def _between(self, source: int, sink: int) -> list[int]:
        """With the source and without the sink, in the order in which TVM merges them."""
        found: dict[int, None] = {}
        pending = [source]
        while pending:
            if (position := pending.pop()) != sink and position not in found:
                found[position] = None
                pending += [user for user, _ in reversed(self.graph[position].uses)]
        return list(found)

    def _excess(self, source: int, sink: int) -> Excess | None:
        size = self._size[self.root(sink)] + sum(self._size[each] for each in self._between(source, sink))
        if size > self.facts.max_depth:
            return Excess(Rule.DEPTH, self.facts.max_depth, size)
        return self._counts.excess(source) if self._counts else None

    def _fuse_postponed(self, position: int) -> None:
        assert self._counts
        for source in reversed(self._postponed.pop(position)):
            sink = self._post_dominators[source]
            fits = self._counts.wanted(position, may_wait=False) <= self._counts.room(position)
            if fits and sink is not None and self._anchor[sink] is None:
                self._fuse(source, sink)

    def _fuse(self, source: int, sink: int) -> None:
        for member in self._between(source, sink):
            child, parent = self.root(member), self.root(sink)
            if child == parent:
                continue
            self._parent[child] = parent
            self._size[parent] += self._size[child]
            if self._counts:
                self._counts.held[parent] += self._counts.held[child]
            if self._anchor[child] is not None:
                self._anchor[parent], self._kind[parent] = self._anchor[child], max(_ANCHOR, self._kind[parent])


class _ArgumentCounts:
    """TVM's estimate of a kernel's arguments, for a target that limits them. An unknown size is one more."""

    def __init__(self, trace: Trace, partitioner: Partitioner) -> None:
        self.partitioner, self.nodes = partitioner, partitioner.nodes
        texts = (trace.type_text(node.type) for node in self.nodes)
        self._sizes = [[] if text.startswith("(") else text.rpartition(" ")[0].split("x") for text in texts]
        self.held = [self._at_first(position) for position in range(len(self.nodes))]
        self.waiting_for: int | None = None  # a user with an operand whose arguments are not known yet

    def _operands(self, position: int) -> tuple[int, ...]:
        node = self.nodes[position]
        has_some = node.kind in (NodeKind.CALL, NodeKind.APPLY, NodeKind.TUPLE)
        return node.inputs[node.kind is NodeKind.APPLY :] if has_some else ()

    def _at_first(self, position: int) -> int:
        own = [position] if self.nodes[position].kind in VARIABLES else self._operands(position)
        given = (self._sizes[each] for each in own if self.nodes[each].kind in (*VARIABLES, NodeKind.FIELD))
        return sum(1 + sizes.count("?") + len(sizes) * ("?" in sizes) for sizes in given)

    def room(self, position: int) -> int:
        users = [user for user, _ in self.partitioner.graph[position].uses]
        calls = (user for user in users if self.nodes[user].kind in (NodeKind.CALL, NodeKind.APPLY))
        results = len(users) + sum(self._sizes[user].count("?") for user in calls)
        return max(self.partitioner.facts.max_arguments - results, 0)

    def wanted(self, position: int, may_wait: bool = True) -> int:
        root = self.partitioner.root
        total, seen = self.held[position], {root(position)}
        for operand in self._operands(position):
            if self.nodes[operand].kind in VARIABLES or root(operand) in seen:
                continue
            seen.add(root(operand))
            if self.held[root(operand)]:
                total += self.held[root(operand)]
            elif may_wait:
                self.waiting_for = position
            else:
                total += self.wanted(operand, may_wait)
        return total

    def excess(self, source: int) -> Excess | None:
        self.waiting_for, room, limit = None, self.room(source), self.partitioner.facts.max_arguments
        wanted = max(self.wanted(user) for user, _ in self.partitioner.graph[source].uses) if room else 0
        return Excess(Rule.ARGUMENTS, limit, wanted + limit - room) if wanted > room else None
