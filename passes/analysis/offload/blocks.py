"""Finds operators that an importer has decomposed, such as a layer_norm written as mean, subtract, sqrt and divide."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterator
from typing import NamedTuple

from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.operators import DATA_MOVES, RESHAPES, short_name
from passlens.passes.trace import LEAVES, NodeKind

MAX_BLOCK = 12
_ROOTS = frozenset({"sqrt", "rsqrt"})
_SCALINGS = frozenset({"multiply", "divide"})
_ARITHMETIC = DATA_MOVES | _SCALINGS | {"add", "subtract", "negative", "power", "square", "max", "mean", "variance"}


class Spelling(NamedTuple):
    needs: list[Collection[str]]  # one operator from each of these sets
    ends_in: Collection[str]
    then: tuple[str, ...] = ()  # operators that may follow, each with a weight
    between: Collection[str] = _ARITHMETIC  # other operators that the block may hold


# By the last word of the operator's name. A larger block comes before a block that it contains.
SPELLINGS = {
    "layer_norm": Spelling([{"mean"}, {"subtract"}, _ROOTS], _SCALINGS, ("multiply", "add")),
    "rms_norm": Spelling([{"mean"}, _ROOTS], _SCALINGS, ("multiply",)),
    "softmax": Spelling([{"exp"}, {"sum"}], {"divide"}),
    "gelu": Spelling([{"erf"}], {"multiply"}, ("multiply",)),
    "gelu_tanh": Spelling([{"tanh"}, {"add"}], {"multiply"}, ("multiply",)),
    "silu": Spelling([{"sigmoid"}], {"multiply"}, between=()),
}
# Operators that an importer may use in place of the key.
_OTHER_NAMES = {
    "dense": {"batch_matmul", "matmul"},
    "matmul": {"batch_matmul", "dense"},
    "batch_matmul": {"matmul", "dense"},
}


def _is_weight(graph: Graph, index: int) -> bool:
    """Whether the node is a constant or a parameter after the first, perhaps reshaped."""
    node = graph.nodes[index]
    if short_name(node.op) in RESHAPES and node.inputs:
        return _is_weight(graph, node.inputs[0])
    return node.kind in LEAVES or (node.kind is NodeKind.PARAM and index != graph.parameters[0])


def _back_to_one_value(graph: Graph, end: int, spelling: Spelling, free: Collection[int]) -> list[int] | None:
    """The fewest nodes above `end` that have all that the spelling needs, and take one value from outside."""
    block: list[int] = []
    frontier, allowed = [-end], set(spelling.between).union(*spelling.needs, spelling.ends_in)
    while frontier and len(block) < MAX_BLOCK:
        index = -heapq.heappop(frontier)
        if index not in free or short_name(graph.nodes[index].op) not in allowed:
            return None
        block.append(index)
        for operand in set(graph.nodes[index].inputs):
            if not _is_weight(graph, operand) and -operand not in frontier:
                heapq.heappush(frontier, -operand)
        ops = {short_name(graph.nodes[member].op) for member in block}
        if len(frontier) == 1 and all(ops.intersection(need) for need in spelling.needs):
            is_closed = all(user in block for member in block[1:] for user in graph.users[member])
            return sorted(block) if is_closed else None
    return None


def blocks_of(graph: Graph, name: str, free: set[int]) -> Iterator[list[int]]:
    """Finds the blocks among the calls in `free`, and removes each block from `free`."""
    spelling = SPELLINGS[name]
    for end in sorted(free):
        if end not in free or short_name(graph.nodes[end].op) not in spelling.ends_in:
            continue
        if block := _back_to_one_value(graph, end, spelling, free):
            for op in spelling.then:
                users = graph.users[block[-1]]
                if len(users) == 1 and users[0] in free and short_name(graph.nodes[users[0]].op) == op:
                    others = set(graph.nodes[users[0]].inputs) - {block[-1]}
                    if others and all(_is_weight(graph, other) for other in others):
                        block.append(users[0])
            free.difference_update(block)
            yield block


def in_place_of(graph: Graph, op: str) -> list[list[int]]:
    """The places where the graph computes this operator under another name, or as several operators."""
    name, calls = short_name(op), {index for index, node in enumerate(graph.nodes) if node.kind is NodeKind.CALL}
    if name in SPELLINGS:
        return list(blocks_of(graph, name, calls))
    others = [index for index in sorted(calls) if short_name(graph.nodes[index].op) in _OTHER_NAMES.get(name, ())]
    with_weight = [index for index in others if _is_weight(graph, graph.nodes[index].inputs[-1])]
    return [[index] for index in (with_weight if name == "dense" else others)]
