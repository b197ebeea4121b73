"""Why FuseOps left two operators in different groups.

The boundaries come from TVM's real result, and the reasons from our GraphPartitioner, run on the pass's input.
Where the two group an operator differently, the reason is DISAGREES.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable
from dataclasses import replace

from passlens.passes.analysis.boundaries.before_after import STOP_FUSION, BeforeAfter, InputEdge
from passlens.passes.analysis.boundaries.forward_graph import forward_graph, own_bindings
from passlens.passes.analysis.boundaries.graph_partitioner import BlockedEdge, GraphPartitioner
from passlens.passes.analysis.boundaries.reasons import (
    Boundary,
    FunctionReport,
    KindSource,
    NodeWithKind,
    OpPatternKind,
    Reason,
)
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.graph.edge_paths import EdgePath, all_edge_paths
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.kernel_calls import runs_as_one
from passlens.passes.protocol.boundaries import PassFacts
from passlens.passes.trace import Binding, DialectName, Node, NodeKind, TypeKind

_STOPS = (STOP_FUSION, "device_copy", "on_device", "relax.to_vdevice", "relax.hint_on_device")
_BARRIERS = {
    **dict.fromkeys((NodeKind.LET, NodeKind.SCOPE), Rule.LET),
    **dict.fromkeys((NodeKind.IF, NodeKind.MATCH), Rule.CONTROL_FLOW),
    **dict.fromkeys((NodeKind.ALIAS, NodeKind.MATCH_CAST), Rule.REBOUND),
}
_MISSING = {KindSource.NOT_LOWERED: Rule.NOT_LOWERED, KindSource.NOT_ANNOTATED: Rule.NOT_ANNOTATED}


def kernel_of(graph: Graph, index: int) -> Hashable:
    """Equal for operators that run as one."""
    around = graph.enclosing(graph.nodes[index].group)
    found = (graph.groups[number] for number in reversed(around))
    return next((group for group in found if runs_as_one(graph.trace, group.kind) and group.is_function), index)


def explain_fusion(sides: BeforeAfter, facts: PassFacts | None) -> FunctionReport:
    kernels = [kernel_of(sides.after, index) for index in range(len(sides.after.nodes))]
    paths = [path for path in all_edge_paths(sides.after) if kernels[path[0]] != kernels[path[-1]]]
    if facts is None:
        return FunctionReport([Boundary(sides.after, path, Reason(Rule.NOT_RECORDED)) for path in paths])
    explainer = _Explainer(sides, facts)
    disputed = sides.disputed_calls(kernels.__getitem__, explainer.group_of)

    def reason(path: EdgePath) -> Reason:
        edge = None if path[0] in disputed or path[-1] in disputed else sides.input_edge(path[0], path[-1])
        return (edge and explainer.reason(edge)) or Reason(Rule.DISAGREES)

    return FunctionReport([Boundary(sides.after, path, reason(path)) for path in paths], len(disputed))


class _Explainer:
    def __init__(self, sides: BeforeAfter, facts: PassFacts) -> None:
        self.sides, self.facts, self.trace = sides, facts, sides.trace
        self.is_relax = self.trace.dialect is DialectName.RELAX
        self.partitioner = functools.cache(self._partition)
        self._bindings = functools.cache(lambda function: own_bindings(self.partitioner(function).nodes))

    def _partition(self, function: str) -> GraphPartitioner:
        snapshot = self.sides.before.snapshot
        facts = replace(self.facts, level=0) if self._skip_attribute(function) else self.facts
        graph = forward_graph(self.trace, snapshot, function, facts)
        return GraphPartitioner(self.trace, self.trace.function(snapshot, function).nodes, graph, facts)

    def _skip_attribute(self, function: str) -> str:
        """The attribute that makes the pass skip a function, or "" if it has none."""
        attrs = self.trace.attrs_of(self.trace.function(self.sides.before.snapshot, function).nodes[-1].attrs)
        keys = ("Primitive", "Codegen") if self.is_relax else ("Primitive", "Compiler", "SkipOptimization")
        return next((key for key in keys if attrs.get(key, ("0",))[0] not in ("0", "False")), "")

    def group_of(self, index: int) -> Hashable:
        before = self.sides.before
        if (kernel := kernel_of(before, index)) != index:
            return kernel
        node = before.nodes[index]
        return node.id.rpartition("/")[0], self.partitioner(node.origin.function).root(node.origin.position)

    def reason(self, edge: InputEdge) -> Reason | None:
        partitioner = self.partitioner(edge.frame.function)
        if skipped := self._skip_attribute(edge.frame.function):
            return Reason(Rule.SKIPPED_FUNCTION, names=(edge.frame.function, skipped))
        if not self.facts.level:
            return Reason(Rule.LEVEL)
        if reason := self._missing_pass(edge) or self._barrier(edge):
            return reason
        breaks = [
            pair for pair in zip(edge.path, edge.path[1:]) if partitioner.root(pair[0]) != partitioner.root(pair[1])
        ]
        reasons = [self._reason_between(edge, *pair) for pair in breaks]
        # Fields join a tuple only after the tuple has joined its user, so prefer the reason at the tuple's user.
        others = [reason for reason in reasons if not reason or reason.rule is not Rule.INTO_TUPLE]
        return next(iter(others or reasons), None)

    def _missing_pass(self, edge: InputEdge) -> Reason | None:
        """Blames a missing LegalizeOps or AnnotateTIROpPattern, unless an end would be opaque after them too."""
        ends = self._with_kind(edge, edge.path[0]), self._with_kind(edge, edge.path[-1])
        missing = [_MISSING.get(end.source) for end in ends if end.kind is OpPatternKind.OPAQUE]
        if not missing or None in missing:
            return None
        return Reason(Rule.NOT_LOWERED if Rule.NOT_LOWERED in missing else Rule.NOT_ANNOTATED, ends)

    def _barrier(self, edge: InputEdge) -> Reason | None:
        nodes = self.sides.nodes_of(edge.frame)
        for position in edge.path:
            is_let_in_relax = self.is_relax and nodes[position].kind is NodeKind.SCOPE
            if (rule := _barrier_rule(nodes[position])) and not is_let_in_relax:
                return Reason(rule, at=self.sides.node_ref(edge, position))
        if not self.is_relax:
            return None
        bindings = self._bindings(edge.frame.function)
        if edge.path[0] not in bindings or edge.path[-1] not in bindings:
            return Reason(Rule.CONTROL_FLOW)
        if not all(nodes[bindings[end]].is_dataflow_block for end in (edge.path[0], edge.path[-1])):
            return Reason(Rule.NO_DATAFLOW)
        return Reason(Rule.BLOCK_ENDS) if bindings[edge.path[0]] != bindings[edge.path[-1]] else None

    def _reason_between(self, edge: InputEdge, source: int, user: int) -> Reason | None:
        partitioner, ref = self.partitioner(edge.frame.function), functools.partial(self.sides.node_ref, edge)
        graph, nodes = partitioner.graph, partitioner.nodes
        if self.is_relax and user not in self._bindings(edge.frame.function):  # a tuple with no binding of its own
            user = next(position for position in edge.path[edge.path.index(user) :] if nodes[position].bound)
        if OpPatternKind.OPAQUE in (graph[source].kind, graph[user].kind):
            return Reason(Rule.OPAQUE, self._kinds_along(edge, {source: source, user: user}))
        if excess := partitioner.over_limit.get(source):
            return Reason(excess.rule, numbers=(excess.limit, excess.wanted))
        refusal = partitioner.refusals.get(source)
        if refusal is None:
            return None
        if direct := refusal.direct.get(user):
            return self._blocked(
                edge, source, direct, self._kinds_along(edge, {source: direct.source_anchor, user: direct.user_anchor})
            )
        if graph[source].extern_ref:
            return self._extern_ref(edge, source, user)
        blocked, others = refusal.blocked, [position for position, _ in graph[source].outputs if position != user]
        if not others:
            return None
        if blocked is None or refusal.post_dominator is None:
            return Reason(Rule.PATHS_NEVER_MEET, at=ref(others[0]))
        kinds = (
            self._with_kind(edge, source, blocked.source_anchor),
            self._with_kind(edge, blocked.user, blocked.user_anchor),
        )
        other = blocked.first_user if blocked.first_user != user else others[0]
        shapes = self._blocked(edge, source, blocked, ()).names
        return Reason(Rule.BLOCKED_PATH, kinds, at=ref(other), post_dominator=ref(refusal.post_dominator), names=shapes)

    def _blocked(self, edge: InputEdge, source: int, blocked: BlockedEdge, kinds: tuple[NodeWithKind, ...]) -> Reason:
        if blocked.rule is not Rule.BROADCASTS:
            return Reason(blocked.rule, kinds)
        nodes = self.sides.nodes_of(edge.frame)
        used, user = (self.trace.type_of(nodes[position].type) for position in (blocked.used, blocked.user))
        shapes = tuple(ty.shape_text if ty.kind is TypeKind.TENSOR else ty.text for ty in (used, user))
        if shapes[0] != shapes[1]:
            return Reason(Rule.BROADCASTS, kinds, names=shapes)
        if self.is_relax:  # Relax looks only at the TIR function's op_pattern
            return Reason(Rule.AFTER_ANCHOR, kinds)
        exact = (used.exact_shape, user.exact_shape)
        return Reason(Rule.BROADCASTS, kinds, names=exact, only_widths_differ=exact[0] != exact[1])

    def _extern_ref(self, edge: InputEdge, source: int, user: int) -> Reason | None:
        """Why `source` is an extern_ref: some other user needs its value in memory."""
        nodes = self.sides.nodes_of(edge.frame)
        if self.is_relax:
            return Reason(Rule.BLOCK_ENDS) if nodes[source].bound is Binding.PLAIN else None
        barrier = next(
            (at for at in range(source, len(nodes)) if source in nodes[at].inputs and _barrier_rule(nodes[at])), None
        )
        if barrier is None:
            return Reason(Rule.THROUGH_TUPLE, at=self.sides.node_ref(edge, user))
        return Reason(_BARRIERS.get(nodes[barrier].kind, Rule.STOPPED), at=self.sides.node_ref(edge, barrier))

    def _kinds_along(self, edge: InputEdge, anchors: dict[int, int]) -> tuple[NodeWithKind, ...]:
        """The kinds of the edge's two ends, and of the nodes between them that are keys of `anchors`."""
        shown = (position for position in edge.path if position in anchors or position in (edge.path[0], edge.path[-1]))
        return tuple(self._with_kind(edge, position, anchors.get(position)) for position in shown)

    def _with_kind(self, edge: InputEdge, position: int, anchor: int | None = None) -> NodeWithKind:
        graph = self.partitioner(edge.frame.function).graph
        node = graph[position]
        is_inherited = anchor is not None and graph[anchor].kind > max(node.kind, OpPatternKind.BROADCAST)
        inherited = self._with_kind(edge, anchor) if anchor is not None and is_inherited else None
        return NodeWithKind(self.sides.node_ref(edge, position), node.kind, node.source, node.kernel, inherited)


def _barrier_rule(node: Node) -> Rule | None:
    return Rule.STOPPED if node.op in _STOPS else _BARRIERS.get(node.kind)
