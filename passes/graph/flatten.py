"""Builds a Graph: inlines composite, fused and partitioned functions, and elides aliases and annotations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from passlens.passes.graph.functions import is_outlined, role_of
from passlens.passes.graph.graph import NO_GROUP, Elided, Graph, GraphNode, Group, GroupKind, Origin
from passlens.passes.graph.regions import HOST, TARGET_SEPARATOR, annotated_regions
from passlens.passes.protocol.inlining import Callee, CallFrame, Inliner, is_annotation, passes_value_on
from passlens.passes.trace import CALLS, LEAVES, BadInput, Binding, Node, NodeId, NodeKind, SnapshotKey, Trace

MAX_NODES = 1_000_000
_CALLED_BY_NAME = (NodeKind.GLOBAL, NodeKind.EXTERN, NodeKind.CONSTRUCTOR)
_ELIDED = {NodeKind.LET: Elided.LET, NodeKind.ALIAS: Elided.ALIAS}


@dataclass(slots=True)
class _Leaf:
    """A constant or another leaf. Each use of it becomes a separate node."""

    id: NodeId
    raw: Node
    group: int
    origin: Origin


@dataclass(slots=True)
class _Grouping:
    """Which group each node of one call belongs to."""

    default: int
    inner: dict[int, int] = field(default_factory=dict)

    def of(self, position: int) -> int:
        return self.inner.get(position, self.default)


_Value = int | _Leaf
_Call = CallFrame[_Value, _Grouping]


class _Flattener(Inliner[_Value, _Grouping]):
    def __init__(self, graph: Graph, also_inline: Collection[str], mark_empty: bool) -> None:
        super().__init__(graph.function)
        self.graph = graph
        self.trace = graph.trace
        self.also_inline = also_inline
        self.mark_empty = mark_empty
        self.results: set[int] = set()  # tuples that only carry a function's several results
        self.fields: dict[tuple[int, str], int] = {}
        self.copies: Counter[NodeId] = Counter()

    def run(self) -> Graph:
        graph = self.graph
        nodes = self.trace.function(graph.snapshot, graph.function).nodes
        frame: _Call = CallFrame(graph.function, nodes, path="", values={}, context=_Grouping(NO_GROUP))
        root = len(nodes) - 1
        if nodes[root].kind is NodeKind.OPAQUE:
            self._emit(frame, root, [])
            return graph
        self._refuse_too_many(nodes)
        *parameters, body = nodes[root].inputs
        self.evaluate(frame, [*parameters, body])
        self._register(frame)
        graph.parameters = [self._use(frame.values[parameter]) for parameter in parameters]
        self._emit(frame, root, [frame.values[body]], NodeKind.OUTPUT)
        self._drop_unused_results()
        return graph

    def _refuse_too_many(self, nodes: list[Node]) -> None:
        """Counts before inlining: twenty functions that each call the previous one twice make a million nodes."""
        if self.least_size(self.graph.function, nodes, len(nodes) - 1, {}) > MAX_NODES:
            raise self._too_many()

    def _too_many(self) -> BadInput:
        return BadInput(f"{self.graph.function} has more than {MAX_NODES:,} nodes once inlined, which is the limit.")

    def nodes_of(self, function: str) -> list[Node] | None:
        key = self.trace.snapshots[self.graph.snapshot].functions.get(function)
        return None if key is None else self.trace.functions[key].nodes

    def opens(self, callee: Callee) -> bool:
        is_asked_for = callee.is_global and callee.holder in self.also_inline
        return is_asked_for or callee.is_written_in_place or is_outlined(self.trace, callee.node)

    def needs_inputs(self, node: Node) -> bool:
        return not is_outlined(self.trace, node)

    def _register(self, frame: _Call) -> None:
        """Maps the id of each elided node to the node that has its value."""
        for position, value in frame.values.items():
            if isinstance(value, int):
                self.graph.position.setdefault(frame.id_of(position), value)

    def _add_group(self, frame: _Call, position: int, kind: GroupKind, title: str = "", mark: str = "") -> Group:
        key, origin = f"{frame.path}{mark}{position}", Origin(frame.holder, position)
        self.graph.groups.append(Group(key, kind, title, frame.context.of(position), origin))
        return self.graph.groups[-1]

    def prepare(self, frame: _Call, positions: list[int]) -> None:
        nodes = frame.nodes

        def fill_last_group(members: Collection[int]) -> None:
            frame.context.inner.update(dict.fromkeys(members, len(self.graph.groups) - 1))

        for position in reversed(positions):
            node = nodes[position]
            if node.kind is NodeKind.FUNCTION and not is_outlined(self.trace, node):
                group = self._add_group(frame, position, GroupKind.CLOSURE, node.name)
                group.attrs, group.parameters = node.attrs, len(node.inputs) - 1
                fill_last_group(_closure_members(nodes, position))
            elif node.is_dataflow_block and not frame.path:
                self._add_group(frame, position, GroupKind.DATAFLOW)
                fill_last_group(_block_members(nodes, position))
        if not any(is_annotation(nodes[position]) for position in positions):
            return
        here = set(positions)
        for region in annotated_regions(self.trace, self.trace.function(self.graph.snapshot, frame.holder)):
            if region.members and region.members[0] in here and region.targets not in ([HOST], []):
                title = TARGET_SEPARATOR.join(region.targets)
                group = self._add_group(frame, region.members[0], GroupKind.REGION, title, "r")
                group.is_mismatched = len(region.targets) > 1
                fill_last_group(region.members)

    def value_of_call(self, frame: _Call, position: int, callee: Callee) -> _Value:
        graph, function = self.graph, callee.node
        group = self._add_group(frame, position, *role_of(self.trace, function))
        group.attrs, group.parameters = function.attrs, len(function.inputs) - 1
        group.origin = Origin(callee.holder, callee.position)
        group.function = callee.holder if callee.is_global else ""
        first = len(graph.nodes)
        inner = self.enter(frame, position, callee, _Grouping(len(graph.groups) - 1))
        self._register(inner)
        result = inner.values[function.inputs[-1]]
        if len(graph.nodes) == first and self.mark_empty:
            return self._emit(inner, callee.position, [result], NodeKind.IDENTITY)
        if len(graph.nodes) == first and isinstance(result, int):
            group.passes_on = result
        if isinstance(result, int) and result >= first:
            node = graph.nodes[result]
            if node.kind is NodeKind.TUPLE:
                self.results.add(result)
            node.bound = frame.nodes[position].bound
            node.returned_by += (Origin(frame.holder, position),)
        return result

    def value_of(self, frame: _Call, position: int) -> _Value:
        node = frame.nodes[position]
        if (node.kind in LEAVES and not node.bound) or node.kind is NodeKind.BLOCK or is_outlined(self.trace, node):
            return _Leaf(frame.id_of(position), node, frame.context.of(position), Origin(frame.holder, position))
        inputs = [frame.values[operand] for operand in node.inputs]
        if node.kind is NodeKind.SCOPE:
            return inputs[-1]
        if passes_value_on(node):
            self._elide(frame, node, inputs[0])
            return inputs[0]
        if node.kind is NodeKind.FIELD and isinstance(inputs[0], int):
            return self._field(frame, position, inputs[0])
        if node.kind is NodeKind.FUNCTION:
            return self._emit(frame, position, inputs[-1:])
        if node.kind in CALLS and inputs and isinstance(inputs[0], _Leaf) and inputs[0].raw.kind in _CALLED_BY_NAME:
            return self._call_by_name(frame, position, inputs[0].raw, inputs[1:])
        return self._emit(frame, position, inputs)

    def _elide(self, frame: _Call, node: Node, value: _Value) -> None:
        if node.kind is NodeKind.LET and isinstance(value, int) and not self.graph.nodes[value].name:
            self.graph.nodes[value].name, self.graph.nodes[value].bound = node.name, Binding.LET
        elif is_annotation(node) or not frame.path:
            self.graph.elided[_ELIDED.get(node.kind, Elided.ANNOTATION)] += 1

    def _call_by_name(self, frame: _Call, position: int, callee: Node, arguments: list[_Value]) -> int:
        index = self._emit(frame, position, arguments)
        call = self.graph.nodes[index]
        call.callee = f"@{callee.op}" if callee.kind is NodeKind.GLOBAL else callee.op
        if call.kind is NodeKind.APPLY and callee.kind is NodeKind.EXTERN:
            call.op = "call_packed"
        return index

    def _field(self, frame: _Call, position: int, source: int) -> int:
        node, parts = frame.nodes[position], self.graph.nodes[source].inputs
        if source in self.results and node.index < len(parts):
            part = parts[node.index]
            if self.graph.nodes[part].kind is NodeKind.TUPLE:
                self.results.add(part)
            return part
        if node.bound or (source, node.op) not in self.fields:  # Relay does not tell equal fields apart
            self.fields[source, node.op] = self._emit(frame, position, [source])
        return self.fields[source, node.op]

    def _append(self, node: GraphNode) -> int:
        nodes = self.graph.nodes
        if len(nodes) >= MAX_NODES:
            raise self._too_many()
        if node.id in self.graph.position:
            self.copies[node.id] += 1
            node.id = NodeId(f"{node.id}+{self.copies[node.id]}")
        self.graph.position[node.id] = len(nodes)
        nodes.append(node)
        return len(nodes) - 1

    def _use(self, value: _Value) -> int:
        if isinstance(value, int):
            return value
        return self._append(GraphNode(value.id, value.raw.kind, value.raw.op, [], value.group, value.raw, value.origin))

    def _emit(self, frame: _Call, position: int, inputs: list[_Value], kind: NodeKind | None = None) -> int:
        raw = frame.nodes[position]
        node = GraphNode(
            id=frame.id_of(position),
            kind=kind or raw.kind,
            op=raw.op,
            inputs=[self._use(value) for value in inputs],
            group=frame.context.of(position),
            raw=raw,
            origin=Origin(frame.holder, position),
            name=raw.name,
            bound=raw.bound,
        )
        return self._append(node)

    def _drop_unused_results(self) -> None:
        graph = self.graph
        if not self.results:
            return
        used: set[int] = set()
        for index in reversed(range(len(graph.nodes))):
            if index in used or index not in self.results:
                used.update([index], graph.nodes[index].inputs)
        renumbered = {old: new for new, old in enumerate(sorted(used))}
        graph.nodes = [graph.nodes[old] for old in renumbered]
        for node in graph.nodes:
            node.inputs = [renumbered[operand] for operand in node.inputs]
        graph.position = {key: renumbered[old] for key, old in graph.position.items() if old in renumbered}
        graph.parameters = [renumbered[parameter] for parameter in graph.parameters]


def _closure_members(nodes: list[Node], function: int) -> set[int]:
    """The nodes that depend on the closure's parameters, and those that nothing outside the closure uses."""
    members = {function, *nodes[function].inputs[:-1]}
    for index in range(min(members), function):
        if nodes[index].bound or nodes[index].kind is NodeKind.BLOCK or not members.isdisjoint(nodes[index].inputs):
            members.add(index)
    used_outside: set[int] = set()
    for index in reversed(range(len(nodes))):
        if index < function and index not in used_outside and not nodes[index].bound:
            members.add(index)
        elif index not in members:
            used_outside.update(nodes[index].inputs)
    return members


def _block_members(nodes: list[Node], block: int) -> list[int]:
    members = list(nodes[block].inputs)
    for index in members:  # grows by the unbound tuples and fields among the operands
        members += [
            at
            for at in nodes[index].inputs
            if nodes[at].kind in (NodeKind.TUPLE, NodeKind.FIELD) and not nodes[at].bound
        ]
    return members


def flatten(
    trace: Trace, snapshot: SnapshotKey, name: str, also_inline: Collection[str] = (), mark_empty: bool = False
) -> Graph:
    """With `mark_empty`, a function that computes nothing gets one node, so that its group can be drawn."""
    return _Flattener(Graph(trace, snapshot, name), also_inline, mark_empty).run()
