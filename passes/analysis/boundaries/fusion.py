"""Why FuseOps left two operators in different groups."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from dataclasses import replace

from passlens.passes.analysis.boundaries.fusion_graph import exact_shape, fusion_graph, own_bindings
from passlens.passes.analysis.boundaries.partitioner import Blockage, Partitioner
from passlens.passes.analysis.boundaries.reasons import Boundary, KindSource, NodeWithKind, OpKind, Reading, Reason
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.analysis.boundaries.sides import STOP_FUSION, Sides, WrittenEdge
from passlens.passes.graph.edge_paths import EdgePath, all_edge_paths
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.protocol.boundaries import PassFacts
from passlens.passes.trace import Binding, DialectName, Node, NodeKind

_STOPS = (STOP_FUSION, "device_copy", "on_device", "relax.to_vdevice", "relax.hint_on_device")
_BARRIERS = {
    **dict.fromkeys((NodeKind.LET, NodeKind.SCOPE), Rule.LET),
    **dict.fromkeys((NodeKind.IF, NodeKind.MATCH), Rule.CONTROL_FLOW),
    **dict.fromkeys((NodeKind.ALIAS, NodeKind.MATCH_CAST), Rule.REBOUND),
}
_MISSING = {KindSource.NOT_LOWERED: Rule.NOT_LOWERED, KindSource.NOT_ANNOTATED: Rule.NOT_ANNOTATED}


def kernel_of(graph: Graph, index: int) -> Hashable:
    """Equal for operators that run as one. Relay fuses inside a composite that is in no region, and Relax does not."""
    around = graph.enclosing(graph.nodes[index].group)
    wanted = (GroupKind.REGION, GroupKind.FUSED, *[GroupKind.COMPOSITE] * (graph.trace.dialect is DialectName.RELAX))
    found = (graph.groups[number] for number in reversed(around))
    return next((group for group in found if group.kind in wanted and group.is_function), index)


def read_fusion(sides: Sides, facts: PassFacts | None) -> Reading:
    kernels = [kernel_of(sides.result, index) for index in range(len(sides.result.nodes))]
    edge_paths = [
        edge_path for edge_path in all_edge_paths(sides.result) if kernels[edge_path[0]] != kernels[edge_path[-1]]
    ]
    if facts is None:
        return Reading([Boundary(sides.result, edge_path, Reason(Rule.NOT_RECORDED)) for edge_path in edge_paths])
    reader = _FusionReader(sides, facts)
    doubtful = sides.disagreeing(kernels.__getitem__, reader.group_of)

    def reason(edge_path: EdgePath) -> Reason:
        edge = (
            None
            if edge_path[0] in doubtful or edge_path[-1] in doubtful
            else sides.written(edge_path[0], edge_path[-1])
        )
        return (edge and reader.reason(edge)) or Reason(Rule.DISAGREES)

    return Reading([Boundary(sides.result, edge_path, reason(edge_path)) for edge_path in edge_paths], len(doubtful))


class _FusionReader:
    def __init__(self, sides: Sides, facts: PassFacts) -> None:
        self.sides, self.facts, self.trace = sides, facts, sides.trace
        self.is_relax = self.trace.dialect is DialectName.RELAX
        self.partitioner = functools.cache(self._partitioned)
        self._bindings = functools.cache(lambda holder: own_bindings(self.partitioner(holder).nodes))

    def _partitioned(self, holder: str) -> Partitioner:
        snapshot = self.sides.given.snapshot
        facts = replace(self.facts, level=0) if self._is_skipped(holder) else self.facts
        nodes, graph = self.trace.function(snapshot, holder).nodes, fusion_graph(self.trace, snapshot, holder, facts)
        return Partitioner(self.trace, nodes, graph, facts)

    def _is_skipped(self, holder: str) -> str:
        """The attribute for which the pass leaves a function alone."""
        attrs = self.trace.attrs_of(self.trace.function(self.sides.given.snapshot, holder).nodes[-1].attrs)
        keys = ("Primitive", "Codegen") if self.is_relax else ("Primitive", "Compiler", "SkipOptimization")
        return next((key for key in keys if attrs.get(key, ("0",))[0] not in ("0", "False")), "")

    def group_of(self, index: int) -> Hashable:
        given = self.sides.given
        if (kernel := kernel_of(given, index)) != index:
            return kernel
        node = given.nodes[index]
        return node.id.rpartition("/")[0], self.partitioner(node.origin.function).root(node.origin.position)

    def reason(self, edge: WrittenEdge) -> Reason | None:
        partitioner = self.partitioner(edge.frame.holder)
        if skipped := self._is_skipped(edge.frame.holder):
            return Reason(Rule.SKIPPED_FUNCTION, names=(edge.frame.holder, skipped))
        if not self.facts.level:
            return Reason(Rule.LEVEL)
        if reason := self._unprepared(edge) or self._barrier(edge):
            return reason
        breaks = [
            pair
            for pair in zip(edge.edge_path, edge.edge_path[1:])
            if partitioner.root(pair[0]) != partitioner.root(pair[1])
        ]
        reasons = [self._at_break(edge, *pair) for pair in breaks]
        # Fields join a tuple only after it has joined its user, so what kept that apart is the reason.
        return next(
            (each for each in reasons if not each or each.rule is not Rule.INTO_TUPLE), next(iter(reasons), None)
        )

    def _unprepared(self, edge: WrittenEdge) -> Reason | None:
        """Unless one of the two would be opaque whatever ran before."""
        ends = self._kinded(edge, edge.edge_path[0]), self._kinded(edge, edge.edge_path[-1])
        missing = [_MISSING.get(each.source) for each in ends if each.kind is OpKind.OPAQUE]
        if not missing or None in missing:
            return None
        return Reason(Rule.NOT_LOWERED if Rule.NOT_LOWERED in missing else Rule.NOT_ANNOTATED, ends)

    def _barrier(self, edge: WrittenEdge) -> Reason | None:
        nodes = self.sides.nodes_of(edge.frame)
        for position in edge.edge_path:
            is_let_in_relax = self.is_relax and nodes[position].kind is NodeKind.SCOPE
            if (rule := _barrier_rule(nodes[position])) and not is_let_in_relax:
                return Reason(rule, at=self.sides.spot(edge, position))
        if not self.is_relax:
            return None
        bindings = self._bindings(edge.frame.holder)
        if edge.edge_path[0] not in bindings or edge.edge_path[-1] not in bindings:
            return Reason(Rule.CONTROL_FLOW)
        if not all(nodes[bindings[end]].is_dataflow_block for end in (edge.edge_path[0], edge.edge_path[-1])):
            return Reason(Rule.NO_DATAFLOW)
        return Reason(Rule.BLOCK_ENDS) if bindings[edge.edge_path[0]] != bindings[edge.edge_path[-1]] else None

    def _at_break(self, edge: WrittenEdge, source: int, user: int) -> Reason | None:
        partitioner, spot = self.partitioner(edge.frame.holder), functools.partial(self.sides.spot, edge)
        graph, nodes = partitioner.graph, partitioner.nodes
        if self.is_relax and user not in self._bindings(edge.frame.holder):  # a tuple that is written in its user
            user = next(each for each in edge.edge_path[edge.edge_path.index(user) :] if nodes[each].bound)
        if OpKind.OPAQUE in (graph[source].kind, graph[user].kind):
            return Reason(Rule.OPAQUE, self._along(edge, {source: source, user: user}))
        if excess := partitioner.excesses.get(source):
            return Reason(excess.rule, numbers=(excess.limit, excess.wanted))
        stopping = partitioner.stoppings.get(source)
        if stopping is None:
            return None
        if direct := stopping.direct.get(user):
            return self._blocked(
                edge, source, direct, self._along(edge, {source: direct.source_giver, user: direct.user_giver})
            )
        if graph[source].is_extern:
            return self._also_held(edge, source, user)
        blockage, others = stopping.blockage, [each for each, _ in graph[source].uses if each != user]
        if not others:
            return None
        if blockage is None or stopping.post_dominator is None:
            return Reason(Rule.PATHS_NEVER_MEET, at=spot(others[0]))
        kinded = (
            self._kinded(edge, source, blockage.source_giver),
            self._kinded(edge, blockage.user, blockage.user_giver),
        )
        other = blockage.first_user if blockage.first_user != user else others[0]
        shapes = self._blocked(edge, source, blockage, ()).names
        return Reason(
            Rule.BLOCKED_PATH, kinded, at=spot(other), post_dominator=spot(stopping.post_dominator), names=shapes
        )

    def _blocked(self, edge: WrittenEdge, source: int, blockage: Blockage, kinded: tuple[NodeWithKind, ...]) -> Reason:
        if blockage.rule is not Rule.BROADCASTS:
            return Reason(blockage.rule, kinded)
        pair = [self.sides.nodes_of(edge.frame)[each] for each in (blockage.used, blockage.user)]
        shapes = [self.trace.type_text(node.type).rpartition(" ")[0] for node in pair]
        if shapes[0] == shapes[1] and self.is_relax:  # which goes by the function's kind alone
            return Reason(Rule.AFTER_ANCHOR, kinded)
        exact = [exact_shape(self.trace, node) or "" for node in pair]
        return Reason(Rule.BROADCASTS, kinded, names=tuple(exact if shapes[0] == shapes[1] else shapes))

    def _also_held(self, edge: WrittenEdge, source: int, user: int) -> Reason | None:
        """By something that needs its value in memory."""
        nodes = self.sides.nodes_of(edge.frame)
        if self.is_relax:
            return Reason(Rule.BLOCK_ENDS) if nodes[source].bound is Binding.PLAIN else None
        holder = next(
            (at for at in range(source, len(nodes)) if source in nodes[at].inputs and _barrier_rule(nodes[at])), None
        )
        if holder is None:
            return Reason(Rule.THROUGH_TUPLE, at=self.sides.spot(edge, user))
        return Reason(_BARRIERS.get(nodes[holder].kind, Rule.STOPPED), at=self.sides.spot(edge, holder))

    def _along(self, edge: WrittenEdge, givers: dict[int, int]) -> tuple[NodeWithKind, ...]:
        """The edge's two operators, and what lies between them if the rule is about that."""
        told = (each for each in edge.edge_path if each in givers or each in (edge.edge_path[0], edge.edge_path[-1]))
        return tuple(self._kinded(edge, each, givers.get(each)) for each in told)

    def _kinded(self, edge: WrittenEdge, position: int, giver: int | None = None) -> NodeWithKind:
        graph = self.partitioner(edge.frame.holder).graph
        node = graph[position]
        is_lent = giver is not None and graph[giver].kind > max(node.kind, OpKind.BROADCAST)
        lender = self._kinded(edge, giver) if giver is not None and is_lent else None
        return NodeWithKind(self.sides.spot(edge, position), node.kind, node.source, node.kernel, lender)


def _barrier_rule(node: Node) -> Rule | None:
    return Rule.STOPPED if node.op in _STOPS else _BARRIERS.get(node.kind)
