"""The tables of a pane's nodes, groups and blocks, which are the same at every level."""

from __future__ import annotations

from collections.abc import Iterator

from passlens.passes.analysis.boundaries.forward_graph import kernel_kind
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.blocks.outline import Outline
from passlens.passes.graph.correspondence import StableId
from passlens.passes.graph.diff.groups import describe
from passlens.passes.graph.graph import NO_GROUP, Graph, GraphNode, Group
from passlens.passes.trace import CALLS, FunctionKey, NodeKind
from passlens.viz.diagram.diagram import Diagram, group_id
from passlens.viz.diagram.levels import layer_id, layer_title
from passlens.viz.diagram.view import DrawnGraph, Pane
from passlens.viz.layout.layout import Layout
from passlens.viz.page import messages
from passlens.viz.reports.op_kinds import KIND_NAMES


def pane_tables(analysis: TraceAnalysis, pane: Pane) -> messages.PanePayload:
    """The pane without its layout."""
    if pane.drawn is None:
        return messages.PanePayload(pane.title, Layout())
    graph, version, names = pane.drawn
    stable_ids = analysis.correspondence.stable_ids(graph, version)
    outline = analysis.outlines.of(graph, version)
    holders = {layer: layer_id(graph, layer) for layer in outline.layer_of}
    nodes = {
        node.id: messages.NodeRow(
            stable_id=stable_ids[index],
            title=f"field {node.raw.index}" if node.kind is NodeKind.FIELD else name.title,
            kind=node.kind,
            printed=name.printed,
            printed_in=name.function,
            layer=name.short_layer,
            type=graph.trace.type_of(node.raw.type).pair,
            attrs=node.raw.attrs,
            span=node.raw.span,
            inputs=[graph.nodes[operand].id for operand in node.inputs],
            group=node.group,
            target=target,
            is_placeholder=node.raw.placeholder,
            kernel=_kernel(graph, node),
            full_layer="" if name.layer == name.short_layer else name.layer,
            holder=holders[outline.layer_of[index]],
        )
        for index, (node, name, target) in enumerate(zip(graph.nodes, names, _targets(analysis, pane.drawn)))
    }
    groups = [
        _group(group, stable_ids[members[-1]], graph.nodes[members[-1]].id) if members else _group(group, "", "")
        for group, members in zip(graph.groups, graph.members)
    ]
    blocks = _blocks(graph, outline, stable_ids, groups)
    return messages.PanePayload(pane.title, Layout(), nodes, groups, blocks, pane.marks)


def stable_ids_of(analysis: TraceAnalysis, drawn: DrawnGraph) -> tuple[dict[str, str], dict[str, str]]:
    """The stable id of every node, group, layer, block and section, and the node that stands for each of the latter."""
    tables = pane_tables(analysis, Pane("", Diagram(), drawn))
    holders: dict[str, messages.GroupRow | messages.BlockRow] = {**tables.blocks, **{g.id: g for g in tables.groups}}
    stable = {key: row.stable_id for key, row in tables.nodes.items()}
    return stable | {key: row.stable_id for key, row in holders.items()}, {
        key: row.node for key, row in holders.items()
    }


def _blocks(
    graph: Graph, outline: Outline, stable_ids: list[StableId], groups: list[messages.GroupRow]
) -> dict[str, messages.BlockRow]:
    """A layer goes by its last node, as a group does. A block or a section goes by its first operator."""
    rows: dict[str, messages.BlockRow] = {}
    has_no_call = {layer: all(graph.nodes[at].kind not in CALLS for at in layer.nodes) for layer in {*outline.layer_of}}
    for layer in sorted(has_no_call, key=lambda layer: (layer.block, has_no_call[layer], layer.nodes[-1])):
        last = layer.nodes[-1]
        block, section, node = outline.block_at(last), outline.section_at(last), graph.nodes[last].id
        outer = "" if section.id == block.id else section.id
        if outer and outer not in rows:
            rows[outer] = messages.BlockRow(outer, messages.BlockKind.SECTION, section.title, "", node)
        if block.id not in rows:
            rows[block.id] = messages.BlockRow(block.id, messages.BlockKind.BLOCK, block.title, outer, node)
        stable_id = f"layer {stable_ids[last]}" if layer.group == NO_GROUP else groups[layer.group].stable_id
        rows[layer_id(graph, layer)] = messages.BlockRow(
            stable_id, messages.BlockKind.LAYER, layer_title(outline, layer), block.id, node
        )
    return rows


def _targets(analysis: TraceAnalysis, drawn: DrawnGraph) -> list[str]:
    """The target of each node. An outlined function that is drawn alone takes its targets from its caller."""
    graph, correspondence = drawn.graph, analysis.correspondence
    if not correspondence.caller_of(graph):
        return [graph.target_of(index) for index in range(len(graph.nodes))]
    found = (correspondence.node_at(drawn.version, place) for place in correspondence.places(graph))
    return [node[0].target_of(node[1]) if node else "" for node in found]


def _group(group: Group, last_member: str, node: str) -> messages.GroupRow:
    """A group is the same at another step if it has the same kind and the same last node."""
    stable_id = f"{group.kind} {last_member}" if last_member else group_id(group)
    return messages.GroupRow(
        group_id(group), stable_id, group.kind, describe(group), group.parent, group.attrs, group.function, node
    )


def _kernel(graph: Graph, node: GraphNode) -> str:
    """The content key of the node's TIR function. In a diff, one name may mean two different functions."""
    name = graph.function if node.kind is NodeKind.OPAQUE else node.kernel
    return graph.trace.snapshots[graph.snapshot].functions.get(name, "")


def kernels_in(graph: Graph) -> Iterator[tuple[str, messages.KernelCard]]:
    for key, node in {_kernel(graph, node): node for node in graph.nodes}.items():
        if key:
            kind = kernel_kind(graph.trace, graph.snapshot, node.kernel or graph.function)
            words = "no op_pattern" if kind is None else f"{KIND_NAMES[kind]} (op_pattern {kind.value})"
            text = graph.trace.functions[FunctionKey(key)].text
            yield key, messages.KernelCard(node.kernel or graph.function, words, text)
