"""Cuts the model's input graph into blocks: by name where it can, and by structure in between."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from passlens.passes.graph.blocks.repeats import blocks_by_structure
from passlens.passes.graph.blocks.roles import is_anchor, side_nodes
from passlens.passes.graph.blocks.scopes import Scope, block_scopes, scopes_in, text_of
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.names import layer_in
from passlens.passes.trace import CALLS, VARIABLES


@dataclass(eq=False)
class Block:
    id: str  # the same at every step, and for a named block also in every run
    title: str
    scope: Scope  # empty unless the model's names make it a block
    nodes: list[int]  # of the input graph; without those that only prepare a weight


def model_blocks(graph: Graph) -> list[Block]:
    """Each block comes after those whose values it uses."""
    scopes, is_side = scopes_in(graph), side_nodes(graph)
    keys, parameters = _keys(graph, scopes, is_side), set(graph.parameters)
    blocks: list[Block] = []
    seen = Counter[str]()
    for nodes in _without_cycles(graph, keys):
        scope = key if isinstance(key := keys[nodes[0]], tuple) else ()
        main = [index for index in nodes if not is_side[index]] or nodes
        for members in [nodes] if scope else blocks_by_structure(graph, main):
            # A comma would split the id in the page's URL, and `#` begins the number of a piece.
            name = re.sub(r"[,#\s]", "_", "".join(scope))
            seen[name] += 1
            suffix = f"~{seen[name]}" if seen[name] > 1 or not name else ""
            title = text_of(scope) or _loose_title(graph, members, scopes, parameters) or f"block {len(blocks) + 1}"
            blocks.append(Block(f"block:{name}{suffix}", title, scope, members))
    return blocks


def _keys(graph: Graph, scopes: list[Scope | None], is_side: list[bool]) -> dict[int, Scope | int]:
    """For each node, its named block; or for a node between blocks, the last named node before it."""
    named = block_scopes(graph, scopes)
    own = [
        next((scope[:depth] for depth in range(1, len(scope) + 1) if scope[:depth] in named), None) if scope else None
        for scope in scopes
    ]
    last_named = max((index for index, block in enumerate(own) if block), default=-1)
    keys: dict[int, Scope | int] = {}
    latest: dict[int, int] = {}
    for index, (node, scope, block) in enumerate(zip(graph.nodes, scopes, own)):
        sources = [operand for operand in node.inputs if operand in keys]
        is_weight = is_side[index] and not layer_in(node.raw.span)
        if index == len(graph.nodes) - 1 or (node.kind not in CALLS and not sources) or (is_weight and not block):
            continue
        source = max(sources, key=latest.__getitem__, default=None)
        latest[index] = index if block else -1 if source is None else latest[source]
        before = None if source is None else keys[source]
        # A residual sum in the module that lists the blocks would otherwise break up their run.
        is_glue = isinstance(before, tuple) and before[: len(scope or ())] == scope and index < last_named
        joins = before is not None and (scope is None or (is_glue and not is_anchor(node)))
        keys[index] = block or (before if joins and before is not None else latest[index])
    return keys


def _without_cycles(graph: Graph, keys: dict[int, Scope | int]) -> list[list[int]]:
    """The nodes of each key, in the order of the dataflow. A module that is called twice gives two lists."""
    parts: list[list[int]] = []
    above: list[int] = []  # for each part, a bit for each part that it depends on
    current: dict[Hashable, int] = {}
    part_of: dict[int, int] = {}
    for index, key in keys.items():
        sources = {part_of[operand] for operand in graph.nodes[index].inputs if operand in part_of}
        part = current.get(key)
        if part is None or any(above[source] >> part & 1 for source in sources):
            part = current[key] = len(parts)
            parts.append([])
            above.append(0)
        for source in (source for source in sources if source != part and not above[part] >> source & 1):
            for other, mask in enumerate(above):
                if other == part or mask >> part & 1:
                    above[other] |= above[source] | 1 << source
        parts[part].append(index)
        part_of[index] = part
    ordered: dict[int, None] = {}
    done = 0
    for part in sorted(range(len(parts)), key=lambda number: parts[number][-1]):
        missing = above[part] & ~done
        earlier = [number for number in range(missing.bit_length()) if missing >> number & 1]
        ordered.update(dict.fromkeys([*sorted(earlier, key=lambda number: above[number].bit_count()), part]))
        done |= missing | 1 << part
    return [parts[number] for number in ordered]


def _loose_title(graph: Graph, nodes: list[int], scopes: list[Scope | None], parameters: set[int]) -> str:
    """After the module that it is, or its first and last layer, or after the one input that it prepares."""
    named = [scope for index in nodes if (scope := scopes[index])]
    holder = min(named, key=len, default=())
    if holder and all(scope[: len(holder)] == holder for scope in named):
        return text_of(holder)
    outer = {scope[:depth] for scope in named for depth in range(len(scope))}
    if layers := [scope for scope in named if scope not in outer]:
        return " … ".join(dict.fromkeys(text_of(scope, 12) for scope in (layers[0], layers[-1])))
    outside = {operand for index in nodes for operand in graph.nodes[index].inputs} - set(nodes)
    sources = [graph.nodes[index] for index in outside if graph.nodes[index].inputs or index in parameters]
    is_of_one_input = len(sources) == 1 and sources[0].kind in VARIABLES
    has_anchor = any(is_anchor(graph.nodes[index]) for index in nodes)
    return f"from {sources[0].name}" if is_of_one_input and not has_anchor else ""
