"""Turns a flattened graph into a diagram: weights become chips, tuple fields ports, and groups clusters."""

from __future__ import annotations

import itertools
import re

from passlens.passes.analysis.boundaries.forward_graph import kernel_kind
from passlens.passes.graph.defaults import non_default_attrs
from passlens.passes.graph.graph import NO_GROUP, Graph, GraphNode, Group, GroupKind
from passlens.passes.graph.names import NodeName
from passlens.passes.trace import CALLS, LEAVES, VARIABLES, Binding, DialectName, NodeKind, TypeKind
from passlens.viz.diagram.colours import Colours
from passlens.viz.diagram.diagram import Cluster, Diagram, DiagramNode, group_id, listed, shortened
from passlens.viz.reports.op_kinds import KIND_NAMES
from passlens.viz.reports.targets import target_label

MAX_CHIPS = 4
MAX_NAME = 14
_TAKES_WEIGHTS = re.compile(r"conv|dense|matmul|linear|bias_add|norm|prelu|call_tir|quantize")
_ANY_ORDER = re.compile(r"(relax\.)?(add|multiply|maximum|minimum|logical_and|logical_or)")
_LONG_FLOAT = re.compile(r"\d+\.\d{12,}(e-?\d+)?")
_STYLES = {
    **dict.fromkeys((NodeKind.PARAM, NodeKind.FREE, NodeKind.UNPACKED, NodeKind.RECURSION), "parameter"),
    **dict.fromkeys((NodeKind.TUPLE, NodeKind.FIELD, NodeKind.OUTPUT, NodeKind.IDENTITY), "plumbing"),
    **dict.fromkeys((NodeKind.VALUE, NodeKind.GLOBAL, NodeKind.EXTERN, NodeKind.FUNCTION), "plumbing"),
    NodeKind.CONST: "constant",
    NodeKind.OPAQUE: "opaque",
}
_CHIP_STYLES = {NodeKind.PARAM: "chip.parameter", NodeKind.CONST: "chip.constant"}
_TITLES = {
    NodeKind.OUTPUT: "return",
    NodeKind.IDENTITY: "(no operator)",
    NodeKind.FUNCTION: "fn",
    NodeKind.APPLY: "call",
    NodeKind.REF: "ref",
    NodeKind.REF_READ: "ref read",
    NodeKind.REF_WRITE: "ref write",
}


def _cluster(group: Group, colours: Colours) -> Cluster:
    title, name, key = shortened(group.title), group.title, group_id(group)
    if group.is_mismatched:
        return Cluster(key, f"! {shortened(target_label(name), 50)}", "mismatched", group.parent)
    if group.kind is GroupKind.COMPOSITE:
        target, shade = colours.of_composite(name)
        return Cluster(key, title, f"composite{target.hue}.{shade}", group.parent, target)
    if group.kind is GroupKind.REGION:
        target = colours.of_target(name)
        family, title = ("region", f"→ {title}") if group.is_function else ("annotated", f"→ {title}, annotated")
        return Cluster(key, title, f"{family}{target.hue}", group.parent, target)
    if group.kind in (GroupKind.FUSED, GroupKind.DATAFLOW):
        return Cluster(key, group.kind, group.kind, group.parent)
    title = f"@{group.function}" if group.function else f"fn {name}".strip()
    return Cluster(key, shortened(title, 24), "function", group.parent)


def _is_weight(graph: Graph, index: int) -> bool:
    node, users = graph.nodes[index], [graph.nodes[user] for user in graph.users[index]]
    if node.kind in LEAVES:
        return bool(users) and users[0].kind is not NodeKind.OUTPUT
    if node.kind is not NodeKind.PARAM or node.group >= 0 or index in graph.parameters[:1]:
        return False

    def takes_as_weight(user: GraphNode) -> bool:
        if user.kind not in (NodeKind.CALL, NodeKind.TUPLE) or user.inputs[0] == index:
            return False
        has_other_type = user.kind is NodeKind.CALL and user.raw.type != node.raw.type
        return bool(_TAKES_WEIGHTS.search(user.op)) or has_other_type or _is_argument_list(graph, user)

    return all(map(takes_as_weight, users)) and (bool(users) or len(graph.parameters) > 8)


def _is_argument_list(graph: Graph, node: GraphNode) -> bool:
    """Relax writes the operands of call_tir and the like as a tuple inside the call."""
    if node.kind is not NodeKind.TUPLE or node.bound or graph.trace.dialect is not DialectName.RELAX:
        return False
    users = graph.users[graph.position[node.id]]
    return len(users) == 1 and graph.nodes[users[0]].kind in CALLS


def _value_text(graph: Graph, node: GraphNode) -> str:
    value = graph.trace.attrs_of(node.raw.attrs).get("value")
    if node.kind is NodeKind.CONST:
        shape = graph.trace.type_of(node.raw.type).shape_text or "scalar"
        return f"? {shape}" if node.raw.placeholder else value[0] if value and len(value[0]) <= 14 else shape
    return value[0] if value else f"@{node.title}" if node.kind is NodeKind.GLOBAL else node.title


def _kernel_chips(graph: Graph, node: GraphNode) -> list[tuple[str, str]]:
    kind = kernel_kind(graph.trace, graph.snapshot, node.kernel)
    texts = [shortened(node.callee, 26), *([] if kind is None else [KIND_NAMES[kind]])]
    return [(text, "chip.note") for text in texts if node.kernel]


def _attribute_text(key: str, text: str) -> str:
    """A float32 that TVM has widened, such as 9.999999747378752e-05, reads as it was written."""
    return f"{key}={_LONG_FLOAT.sub(lambda number: f'{float(number[0]):.7g}', text)}".replace(" ", "")


def _diagram_node(graph: Graph, node: GraphNode, name: NodeName) -> DiagramNode:
    ty = graph.trace.type_of(node.raw.type)
    title = name.title if node.kind is NodeKind.CALL or node.callee else _TITLES.get(node.kind, node.title)
    style = _STYLES.get(node.kind, "node")
    box = DiagramNode(node.id, title.removeprefix("relax."), ty.text, style, cluster=node.group)
    if node.kind is NodeKind.CONST:
        value = graph.trace.attrs_of(node.raw.attrs).get("value")
        box.title = "placeholder" if node.raw.placeholder else value[0] if value and len(value[0]) <= 18 else "constant"
    elif node.kind in LEAVES:
        box.title = _value_text(graph, node)
    elif node.kind in (NodeKind.OUTPUT, NodeKind.IDENTITY):
        box.detail = ""
    elif node.kind is NodeKind.OPAQUE:
        box.title, box.detail = f"@{graph.function}", node.op
    elif node.callee and node.op:
        box.style = "opaque"
        box.chips += _kernel_chips(graph, node)
    elif node.kind is NodeKind.FIELD:
        box.title = f"field {node.raw.index}"
    elif node.kind is NodeKind.RECURSION:
        box.detail = "recursive use"
    if node.bound is Binding.LET:
        box.chips.append((shortened(f"let {node.name}", 24), "chip.note"))
    elif node.kind not in VARIABLES:
        box.name = shortened(name.printed, MAX_NAME)
    box.layer = name.short_layer if node.kind in CALLS else ""
    if ty.kind is TypeKind.TUPLE and ty.fields and len(box.detail) > 34:
        box.detail = f"({ty.fields[0].text}, …)"
    box.title, box.detail = shortened(box.title), shortened(box.detail, 34)
    if node.kind is NodeKind.CALL:
        attrs = non_default_attrs(node.op, graph.trace.attrs_of(node.raw.attrs))
        box.operators, box.lines = 1, listed([*itertools.starmap(_attribute_text, attrs.items())], " ", 3)
    return box


def _operand_names(graph: Graph, node: GraphNode, count: int) -> list[str]:
    if node.kind is NodeKind.IF:
        return ["if", "then", "else"]
    if node.kind is NodeKind.MATCH:
        clauses = graph.trace.attrs_of(node.raw.attrs).get("clauses", ("", ""))[0].split(" | ")
        return ["on", *(clause.partition("(")[0][:5] for clause in clauses), *[""] * count]
    return [str(position) for position in range(count)]


def _is_port(graph: Graph, node: GraphNode) -> bool:
    """A field keeps a box if a let names it, or if it is inside a group that its tuple is not in."""
    source = graph.nodes[node.inputs[0]] if node.kind is NodeKind.FIELD else None
    if source is None or source.kind is NodeKind.FIELD or node.bound is Binding.LET:
        return False
    return node.group in (NO_GROUP, *graph.enclosing(source.group))


def draw(graph: Graph, names: list[NodeName], shows_weights: bool = False, has_ports: bool = True) -> Diagram:
    colours = Colours(graph.trace)
    diagram = Diagram(clusters=[_cluster(group, colours) for group in graph.groups])
    numbers: dict[int, int] = {}
    ports: dict[int, str] = {}
    for index, node in enumerate(graph.nodes):
        if has_ports and _is_port(graph, node) and node.inputs[0] in numbers:
            numbers[index], ports[index] = numbers[node.inputs[0]], str(node.raw.index)
            producer = diagram.nodes[numbers[index]]
            producer.ports = sorted({*producer.ports, ports[index]}, key=int)
            diagram.shown_as[node.id] = producer.id
            continue
        is_folded = _is_weight(graph, index) and (
            not shows_weights or (node.kind in LEAVES and node.kind is not NodeKind.CONST)
        )
        if is_folded or _is_argument_list(graph, node):
            continue
        box, operands = _diagram_node(graph, node, names[index]), []
        for source in node.inputs:
            is_list = source not in numbers and graph.nodes[source].kind is NodeKind.TUPLE
            operands += graph.nodes[source].inputs if is_list else [source]
            if is_list:
                diagram.shown_as[graph.nodes[source].id] = node.id
        weights = [graph.nodes[source] for source in operands if source not in numbers]
        for weight in weights:
            diagram.shown_as.setdefault(weight.id, node.id)
        for weight in weights if len(weights) <= MAX_CHIPS else weights[: MAX_CHIPS - 1]:
            text = weight.name if weight.kind is NodeKind.PARAM else _value_text(graph, weight)
            box.chips.append((shortened(text, 22), _CHIP_STYLES.get(weight.kind, "chip.note")))
        if len(weights) > MAX_CHIPS:
            box.chips.append((f"+{len(weights) - MAX_CHIPS + 1}", "chip.note"))
        box.inputs = [numbers[source] for source in operands if source in numbers]
        for source in (source for source in operands if source in numbers) if ports else ():
            box.reads.setdefault(diagram.nodes[numbers[source]].id, []).append(ports.get(source, ""))
        box.names_operands = node.kind in (NodeKind.IF, NodeKind.MATCH)
        if (len(box.inputs) > 1 and not _ANY_ORDER.fullmatch(node.op)) or box.names_operands:
            labels = _operand_names(graph, node, len(operands))
            box.operands = [label for label, source in zip(labels, operands) if source in numbers]
        numbers[index] = len(diagram.nodes)
        diagram.nodes.append(box)
    return diagram
