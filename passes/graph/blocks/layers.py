"""Cuts each block into layers: a composite, a fused function, one of the model's modules, or an anchor and its tail."""

from __future__ import annotations

from dataclasses import dataclass, field

from passlens.passes.graph.blocks.roles import is_anchor
from passlens.passes.graph.blocks.scopes import Scope
from passlens.passes.graph.graph import NO_GROUP, Graph, GroupKind
from passlens.passes.trace import VARIABLES, NodeKind


@dataclass(eq=False)
class Layer:
    number: int  # a layer uses no value of a later one, except one that only prepares a weight
    block: int
    scope: Scope
    target: str
    group: int = NO_GROUP  # if it is a composite or a fused function
    nodes: list[int] = field(default_factory=list)
    has_anchor: bool = False


def outermost_functions(graph: Graph) -> list[int]:
    """For each node, the composite or fused function that holds it, if any."""
    outermost = {NO_GROUP: NO_GROUP}
    for number, group in enumerate(graph.groups):
        is_function = group.kind in (GroupKind.COMPOSITE, GroupKind.FUSED)
        outermost[number] = number if is_function and outermost[group.parent] == NO_GROUP else outermost[group.parent]
    return [outermost[node.group] for node in graph.nodes]


def layers_of(
    graph: Graph, block_of: list[int], scopes: list[Scope], is_named: list[bool], is_side: list[bool]
) -> list[Layer]:
    """The layer of each node. A node joins only the newest layer among its inputs', so layers form no cycle."""
    functions, layer_of = outermost_functions(graph), dict[int, Layer]()
    targets = {
        group: graph.target_of(index) for group, index in {n.group: i for i, n in enumerate(graph.nodes)}.items()
    }
    of_function: dict[int, Layer] = {}

    def new_layer(index: int) -> Layer:
        return Layer(index, block_of[index], scopes[index], targets[graph.nodes[index].group], functions[index])

    def may_join(index: int, layer: Layer) -> bool:
        node, last = graph.nodes[index], graph.nodes[layer.number]
        is_alone = any(own.kind in VARIABLES or own.kind is NodeKind.OUTPUT for own in (node, last))
        is_alike = (layer.block, layer.target, layer.group) == (block_of[index], targets[node.group], NO_GROUP)
        return is_alike and not is_alone

    def continues(index: int, layer: Layer) -> bool:
        node = graph.nodes[index]
        if node.kind is NodeKind.FIELD:
            return True
        if is_named[block_of[index]] and scopes[index] and layer.scope:
            return scopes[index] == layer.scope
        if scopes[index] and not layer.scope and graph.nodes[layer.number].raw.span:
            return False  # what the model calls outside any module is no part of the next one
        forks = any(len(graph.users[operand]) > 1 for operand in node.inputs if layer_of.get(operand) is layer)
        merges = len({layer_of[operand] for operand in node.inputs if not is_side[operand]}) > 1
        return not (layer.has_anchor and (is_anchor(node) or forks or merges))

    for index, node in enumerate(graph.nodes):
        if functions[index] != NO_GROUP:
            layer = of_function.get(functions[index]) or of_function.setdefault(functions[index], new_layer(index))
        elif is_side[index]:
            continue
        else:
            sources = (layer_of[operand] for operand in node.inputs if operand in layer_of)
            newest = max(sources, key=lambda source: source.number, default=None)
            layer = newest if newest and may_join(index, newest) and continues(index, newest) else new_layer(index)
        if is_anchor(node) and not layer.has_anchor:
            layer.has_anchor, layer.scope = True, scopes[index] or layer.scope
        layer.scope = layer.scope or scopes[index]
        layer_of[index] = layer
    for index in reversed(range(len(graph.nodes))):
        if index not in layer_of:
            users = [*{layer_of[user] for user in graph.users[index]}]
            layer_of[index] = users[0] if len(users) == 1 and may_join(index, users[0]) else new_layer(index)
    for index in range(len(graph.nodes)):
        layer_of[index].nodes.append(index)
    return [layer_of[index] for index in range(len(graph.nodes))]
