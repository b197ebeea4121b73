"""Finds operators that an importer has decomposed, such as a layer_norm written as mean, subtract, sqrt and divide."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterator
from typing import NamedTuple

from passlens.passes.analysis.suggest.free_calls import CASTS, SCALINGS, Block, FreeCalls
from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.operators import DATA_MOVES, short_name
from passlens.passes.trace import NodeKind

MAX_BLOCK = 14
_ROOTS = frozenset({"sqrt", "rsqrt"})
_ARITHMETIC = DATA_MOVES | SCALINGS | {"add", "subtract", "negative", "power", "square", "max", "mean", "variance"}


class Spelling(NamedTuple):
    needs: list[Collection[str]]  # one operator from each of these sets
    ends_in: Collection[str]
    then: tuple[str, ...] = ()  # operators that may follow, each with a weight
    between: Collection[str] = _ARITHMETIC  # other operators that the block may hold


# By the last word of the operator's name. A larger block comes before a block that it contains.
SPELLINGS = {
    "layer_norm": Spelling([{"mean"}, {"subtract"}, _ROOTS], SCALINGS, ("multiply", "add")),
    "rms_norm": Spelling([{"mean"}, _ROOTS], SCALINGS, ("multiply",)),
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


def _op(free: FreeCalls, index: int) -> str:
    """A sum that is scaled by a constant is a mean."""
    user = free.only_user(index) if free.op(index) == "sum" else None
    is_mean = user is not None and free.op(user) in SCALINGS and free.data(user) == [index]
    return "mean" if is_mean else free.op(index)


def _back_to_one_value(free: FreeCalls, end: int, spelling: Spelling) -> list[int] | None:
    """The fewest nodes above `end` that have all that the spelling needs, and take one value from outside."""
    block: list[int] = []
    frontier, allowed = [-end], set(spelling.between).union(*spelling.needs, spelling.ends_in)
    while frontier and len(block) < MAX_BLOCK:
        index = -heapq.heappop(frontier)
        if _op(free, index) not in allowed:
            return None
        block.append(index)
        for operand in set(free.data(index)):
            if -operand not in frontier:
                heapq.heappush(frontier, -operand)
        ops = {_op(free, member) for member in block}
        if len(frontier) == 1 and all(ops.intersection(need) for need in spelling.needs):
            return sorted(block) if free.is_closed(block) else None
    return None


def _with_weights(free: FreeCalls, block: list[int], spelling: Spelling) -> set[int]:
    """Adds the scale and the shift that follow, and the casts around a block that computes in a wider type."""
    members, end = set(block), block[-1]
    for op in spelling.then:
        casts = free.following(end, CASTS)
        last = (end, *casts)[-1]
        user = free.only_user(last)
        if user is not None and free.op(user) == op and free.data(user) == [last]:
            members.update(casts, [end := user])

    def widens(index: int) -> bool:
        return free.op(index) in CASTS and free.type_of(index).bits > free.type_of(free.inputs(index)[0]).bits

    if any(free.op(member) in CASTS for member in members):
        free.grow_up(members, free.data(block[0]), widens)
    return members


def spelled_out(free: FreeCalls, name: str) -> Iterator[Block]:
    spelling = SPELLINGS[name]
    for end in free.with_op(spelling.ends_in):
        # Each block ends by joining two ways from its input, which the 1 / sqrt(...) inside a norm does not.
        if end in free.calls and len(set(free.data(end))) == 2 and (block := _back_to_one_value(free, end, spelling)):
            yield free.take(name, _with_weights(free, block, spelling))


def in_place_of(graph: Graph, op: str) -> list[list[int]]:
    """The places where the graph computes this operator under another name, or as several operators."""
    name = short_name(op)
    free = FreeCalls(graph, (index for index, node in enumerate(graph.nodes) if node.kind is NodeKind.CALL))
    if name in SPELLINGS:
        return [block.nodes for block in spelled_out(free, name)]
    others = free.with_op(_OTHER_NAMES.get(name, ()))
    return [[index] for index in others if name != "dense" or free.inputs(index)[-1] in free.weights]
