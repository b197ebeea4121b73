"""The blocks of a graph at any step. They are found once, in the input, and each node is followed back to there."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass

from passlens.passes.graph.blocks.layers import Layer, layers_of, outermost_functions
from passlens.passes.graph.blocks.model_blocks import Block, model_blocks
from passlens.passes.graph.blocks.roles import is_anchor, side_nodes
from passlens.passes.graph.blocks.scopes import Scope, scopes_in
from passlens.passes.graph.blocks.sections import Section, sections_of
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.graph import NO_GROUP, Graph
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import CALLS


class Model:
    """A function as it first appears."""

    def __init__(self, graph: Graph) -> None:
        self.operators = sum(node.kind in CALLS for node in graph.nodes)
        self.blocks = model_blocks(graph) or [Block("block:~1", "block 1", (), [len(graph.nodes) - 1])]
        self.sections = sections_of(graph, self.blocks)
        self.section_of = {block: section for section in self.sections for block in section.blocks}
        self.block_of = {index: number for number, block in enumerate(self.blocks) for index in block.nodes}
        self.scopes = scopes_in(graph)
        spans = [(node.raw.span, index) for index, node in enumerate(graph.nodes) if index in self.block_of]
        blocks_by_span = Counter(span for span, _ in {(span, self.block_of[index]) for span, index in spans})
        self.node_by_span = {span: index for span, index in spans if span and blocks_by_span[span] == 1}


@dataclass
class Outline:
    model: Model
    layer_of: list[Layer]  # by node

    def block_at(self, index: int) -> Block:
        return self.model.blocks[self.layer_of[index].block]

    def section_at(self, index: int) -> Section:
        return self.model.section_of[self.block_at(index)]


class Outlines:
    def __init__(self, correspondence: Correspondence) -> None:
        self.correspondence = correspondence
        self.of = functools.lru_cache(16)(self._outline)
        self._model = functools.cache(Model)

    def _outline(self, graph: Graph, version: ModuleVersion) -> Outline:
        model, origins = self._origins(graph, version)
        is_side = side_nodes(graph)
        wanted = [None if origin is None else model.block_of.get(origin) for origin in origins]
        scopes: list[Scope] = [() if origin is None else model.scopes[origin] or () for origin in origins]
        is_named = [bool(block.scope) for block in model.blocks]
        return Outline(model, layers_of(graph, _in_order(graph, wanted, is_side), scopes, is_named, is_side))

    def _origins(self, graph: Graph, version: ModuleVersion) -> tuple[Model, list[int | None]]:
        """The model that the graph came from, and each node's index in it. A graph that is mostly new is its own."""
        *_, first = version.lineage()
        places = self.correspondence.origins(self.correspondence.places(graph), version)
        functions = Counter(place.function for node, place in zip(graph.nodes, places) if place and node.kind in CALLS)
        for name, _ in functions.most_common(1):
            source = self.correspondence.graph(first.snapshot, name)
            model = self._model(source)
            followed = (source.position.get(at.node) if at and at.function == name else None for at in places)
            origins = [
                model.node_by_span.get(node.raw.span) if index is None else index
                for node, index in zip(graph.nodes, followed)
            ]
            reached = {model.block_of[index] for index in origins if index in model.block_of}
            if graph.function != name or 2 * len(reached) >= len(model.blocks):
                return model, origins
        return self._model(graph), [*range(len(graph.nodes))]


def _in_order(graph: Graph, wanted: list[int | None], is_side: list[bool]) -> list[int]:
    """The block of each node: that which it came from, unless it now uses a later one. A function stays whole."""
    functions, members = outermost_functions(graph), dict[int, list[int]]()
    for index, function in enumerate(functions):
        members.setdefault(-1 - index if function == NO_GROUP else function, []).append(index)
    units = sorted(members.values(), key=lambda nodes: nodes[-1])
    is_side_unit = [all(is_side[index] for index in unit) for unit in units]
    blocks: dict[int, int] = {}

    def own_block(unit: list[int]) -> int | None:
        known = [index for index in unit if wanted[index] is not None]
        anchors = [index for index in known if is_anchor(graph.nodes[index])]
        return wanted[(anchors or known)[-1]] if known else None

    for unit in (unit for unit, is_aside in zip(units, is_side_unit) if not is_aside):
        sources = (blocks.get(operand, 0) for index in unit for operand in graph.nodes[index].inputs)
        blocks.update(dict.fromkeys(unit, max([own_block(unit) or 0, *sources])))
    for unit in (unit for unit, is_aside in zip(units[::-1], is_side_unit[::-1]) if is_aside):
        users = [blocks[user] for index in unit for user in graph.users[index] if user in blocks]
        own = own_block(unit)
        blocks.update(dict.fromkeys(unit, min(users if own is None else [own, *users], default=0)))
    for index in graph.parameters[:1]:  # it goes with its first user, as the other inputs do
        blocks[index] = min((blocks[user] for user in graph.users[index]), default=0)
    return [blocks[index] for index in range(len(graph.nodes))]
