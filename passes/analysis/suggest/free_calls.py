"""The calls of a graph that no suggestion has yet, and the walks over them that the finders of blocks share."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from passlens.passes.analysis.offload.work import is_heavy
from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.ir_types import Type
from passlens.passes.protocol.operators import DATA_MOVES, short_name
from passlens.passes.trace import LEAVES, DialectName, NodeId, NodeKind, unquoted

PLUMBING = (NodeKind.TUPLE, NodeKind.FIELD)
CASTS = frozenset({"cast", "astype"})
MOVES = DATA_MOVES | {"broadcast_to", "repeat", "tile", "reshape_like"}
SLICES = frozenset({"split", "strided_slice", "take"})
JOINS = frozenset({"concat", "concatenate", "stack"})
SCALINGS = frozenset({"multiply", "divide"})
ARITHMETIC = SCALINGS | {"add", "subtract"}


class Block(NamedTuple):
    """Nodes that make one pattern: the last is the result, and nothing else uses the others."""

    name: str
    nodes: list[int]


def is_integer(ty: Type) -> bool:
    return ty.dtype.startswith(("int", "uint"))


def callee_stem(graph: Graph, index: int) -> str:
    """The name of a call's kernel or packed function, without the number that TVM gives each copy of a kernel."""
    node = graph.nodes[index]
    return re.sub(r"(?<=\D)\d+$", "", node.kernel) or node.callee.removeprefix("@")


class FreeCalls:
    def __init__(self, graph: Graph, calls: Iterable[int]) -> None:
        self.graph = graph
        self.calls = set(calls)

    def op(self, index: int) -> str:
        """The last word of a free call's operator. "" for any other node."""
        return short_name(self.graph.nodes[index].op) if index in self.calls else ""

    def with_op(self, ops: Collection[str]) -> list[int]:
        return sorted(index for index in self.calls if self.op(index) in ops)

    def is_product(self, index: int) -> bool:
        """Whether the node is a free matrix product."""
        op = self.op(index)
        return is_heavy(op) and "conv" not in op and "attention" not in op

    def is_layer(self, product: int) -> bool:
        """Whether a product is known to multiply by a weight. A parameter may as well be a cache of keys."""
        weight = self.inputs(product)[1]
        while self.op(weight) in MOVES:
            weight = self.inputs(weight)[0]
        is_declared = self._declared_inputs is not None and len(self.type_of(weight).shape or ()) == 2
        return weight in self.weights and (is_declared or self.graph.nodes[weight].kind is NodeKind.CONST)

    def is_plumbing(self, index: int) -> bool:
        return self.graph.nodes[index].kind in PLUMBING

    def type_of(self, index: int) -> Type:
        return self.graph.trace.type_of(self.graph.nodes[index].raw.type)

    def inputs(self, index: int) -> list[int]:
        return self.graph.nodes[index].inputs

    def users(self, index: int) -> list[int]:
        """Leaves out unused fields, which importers bind for the statistics of a batch norm."""
        nodes, users = self.graph.nodes, self.graph.users
        return [user for user in users[index] if users[user] or nodes[user].kind is not NodeKind.FIELD]

    def only_user(self, index: int) -> int | None:
        """The free call that alone uses the node, or its one used field."""
        users = self.users(index)
        if len(users) == 1 and self.graph.nodes[users[0]].kind is NodeKind.FIELD and self.is_private(index, users):
            index, users = users[0], self.users(users[0])
        return users[0] if len(users) == 1 and users[0] in self.calls and self.is_private(index, users) else None

    def is_private(self, index: int, members: Collection[int]) -> bool:
        """Whether a pattern of these members may hold the node too."""
        return index not in self._always_outside and all(user in members for user in self.users(index))

    def is_closed(self, members: Collection[int]) -> bool:
        end = max(members)
        return all(self.is_private(index, members) for index in members if index != end)

    @cached_property
    def _always_outside(self) -> set[int]:
        """FuseOpsByPattern cannot join a value to its user across an alias, a bound tuple or a block's edge."""
        graph = self.graph
        if graph.trace.dialect is not DialectName.RELAX:
            return set()
        raw = graph.trace.function(graph.snapshot, graph.function).nodes
        aliases = (graph.find(NodeId(str(at))) for at, node in enumerate(raw) if node.kind is NodeKind.ALIAS)
        outside = {index for index in aliases if index is not None}
        for index, node in enumerate(graph.nodes):
            is_bound_tuple = node.kind is NodeKind.TUPLE and node.bound
            if is_bound_tuple or (node.bound and any(self._leaves_block(index, at) for at in graph.users[index])):
                outside.add(index)
        return outside

    def _leaves_block(self, index: int, user: int) -> bool:
        nodes = self.graph.nodes
        return bool(nodes[user].bound) and nodes[user].group != nodes[index].group

    @cached_property
    def _declared_inputs(self) -> int | None:
        """How many of the parameters are inputs, where Relax's `num_input` says so."""
        count = self.graph.trace.attrs_of(self.graph.nodes[-1].raw.attrs).get("num_input")
        return int(unquoted(count)) if count and unquoted(count).isdecimal() else None

    @cached_property
    def weights(self) -> set[int]:
        """Constants and the parameters that are no inputs, also when they are moved, dequantised or offset."""
        nodes, weights = self.graph.nodes, set[int]()
        inputs = self.graph.parameters[: self._declared_inputs or 1]
        for index, node in enumerate(nodes):
            op = short_name(node.op)
            is_offset = op == "add" and any(nodes[at].kind is NodeKind.CONST for at in node.inputs)
            if node.kind is NodeKind.PARAM:
                is_weight = index not in inputs
            elif node.kind in PLUMBING or op in MOVES or op == "dequantize" or is_offset:
                is_weight = weights.issuperset(node.inputs)
            else:
                is_weight = node.kind in LEAVES
            if is_weight:
                weights.add(index)
        return weights

    def data(self, index: int) -> list[int]:
        """The operands that are not weights."""
        return [operand for operand in self.inputs(index) if operand not in self.weights]

    def grow_up(self, members: set[int], start: Iterable[int], accepts: Callable[[int], bool]) -> None:
        """Adds the nodes at and above `start` that are accepted, as far as only members use them."""
        pending = list(start)
        while pending:
            index = pending.pop()
            if index not in members and accepts(index) and self.is_private(index, members):
                members.add(index)
                pending += self.inputs(index)

    def following(self, index: int, ops: Collection[str]) -> list[int]:
        """The run of these operators that follows the node, each the only user of the one before."""
        run = []
        while (user := self.only_user(index)) is not None and self.op(user) in ops:
            run.append(index := user)
        return run

    def take(self, name: str, members: Collection[int]) -> Block:
        self.calls.difference_update(members)
        return Block(name, sorted(members))
