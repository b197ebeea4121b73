"""Turns a flattened graph into a diagram: weights become chips on their users, and groups become clusters."""

from __future__ import annotations

import re

from passlens.passes.analysis.boundaries.forward_graph import kernel_kind
from passlens.passes.graph.graph import Graph, GraphNode, Group, GroupKind
from passlens.passes.graph.names import NodeName
from passlens.passes.trace import CALLS, LEAVES, VARIABLES, Binding, DialectName, NodeKind, TypeKind
from passlens.viz.diagram.diagram import Cluster, ColourKey, Diagram, DiagramNode, group_id, shortened
from passlens.viz.reports.op_kinds import KIND_NAMES
from passlens.viz.theme import colour_of, mark_of

MAX_CHIPS = 4
MAX_NAME = 14
_TAKES_WEIGHTS = re.compile(r"conv|dense|matmul|linear|bias_add|norm|prelu|call_tir|quantize")
_ANY_ORDER = re.compile(r"(relax\.)?(add|multiply|maximum|minimum|logical_and|logical_or)")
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


def _cluster(group: Group) -> Cluster:
    title, name, key = shortened(group.title), group.title, group_id(group)
    if group.is_mismatched:
        return Cluster(key, f"! {title}", "mismatched", group.parent, "! mismatched region")
    if group.kind is GroupKind.COMPOSITE:
        title = f"{mark_of(name)} {title}"
        return Cluster(key, title, f"composite{colour_of(name)}", group.parent, title, ColourKey("composite", name))
    if group.kind is GroupKind.REGION:
        family, title = "region" if group.is_function else "annotated", f"→ {title}"
        style = f"{family}{colour_of(name)}"
        return Cluster(key, title, style, group.parent, f"{title} {family}", ColourKey(family, name))
    if group.kind in (GroupKind.FUSED, GroupKind.DATAFLOW):
        meaning = "fused function" if group.kind is GroupKind.FUSED else ""
        return Cluster(key, group.kind, group.kind, group.parent, meaning)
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
    texts = [shortened(node.callee, 26), *([] if kind is None else [KIND_NAMES[kind].removeprefix("a ")])]
    return [(text, "chip.note") for text in texts if node.kernel]


def _diagram_node(graph: Graph, node: GraphNode, name: NodeName) -> DiagramNode:
    ty = graph.trace.type_of(node.raw.type)
    has_own_title = node.kind in (NodeKind.CALL, NodeKind.FIELD) or node.callee
    title = name.title if has_own_title else _TITLES.get(node.kind, node.title)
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
    box.operators, box.is_tuple = int(node.kind in CALLS), node.kind is NodeKind.TUPLE
    attrs = "" if node.kind is NodeKind.CONST else node.raw.attrs
    box.signature = node.kind, node.op, node.callee, node.raw.type, attrs
    return box


def _operand_names(graph: Graph, node: GraphNode, count: int) -> list[str]:
    if node.kind is NodeKind.IF:
        return ["if", "then", "else"]
    if node.kind is NodeKind.MATCH:
        clauses = graph.trace.attrs_of(node.raw.attrs).get("clauses", ("", ""))[0].split(" | ")
        return ["on", *(clause.partition("(")[0][:5] for clause in clauses), *[""] * count]
    return [str(position) for position in range(count)]


def draw(graph: Graph, names: list[NodeName], shows_weights: bool = False) -> Diagram:
    diagram = Diagram(clusters=[_cluster(group) for group in graph.groups])
    numbers: dict[int, int] = {}
    for index, node in enumerate(graph.nodes):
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
        box.names_operands = node.kind in (NodeKind.IF, NodeKind.MATCH)
        if (len(box.inputs) > 1 and not _ANY_ORDER.fullmatch(node.op)) or box.names_operands:
            labels = _operand_names(graph, node, len(operands))
            box.operands = [label for label, source in zip(labels, operands) if source in numbers]
        numbers[index] = len(diagram.nodes)
        diagram.nodes.append(box)
    return diagram
