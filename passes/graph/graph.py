"""One function as a dialect-neutral dataflow graph. The drawing, the diff and the checks all read this form."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from passlens.passes.graph.equality import exact_attrs, exact_type
from passlens.passes.protocol.ir import NO_ATTRS, NO_TYPE
from passlens.passes.protocol.operators import IMPURE, short_name
from passlens.passes.trace import VARIABLES, AttrsKey, Binding, Kind, Node, NodeId, NodeKind, SnapshotKey, Trace

NO_GROUP = -1


class GroupKind(Kind):
    COMPOSITE = "composite"
    REGION = "region"
    FUSED = "fused"
    FUNCTION = "function"
    CLOSURE = "closure"
    DATAFLOW = "dataflow"


class Elided(Kind):
    """The kinds of node that flattening leaves out. The values are the words that the diff uses."""

    ALIAS = "alias"
    LET = "let-bound constant"
    ANNOTATION = "compiler annotation"


class Origin(NamedTuple):
    """Where a node is in the trace: a global function, and a position among its nodes."""

    function: str
    position: int


@dataclass(slots=True, eq=False)
class GraphNode:
    id: NodeId
    kind: NodeKind
    op: str
    inputs: list[int]
    group: int
    raw: Node
    origin: Origin
    name: str = ""  # of the variable, or of the binding that holds the value
    bound: Binding = Binding.NONE
    callee: str = ""  # the function that it calls without being inlined
    returned_by: tuple[Origin, ...] = ()  # the calls whose result it is, innermost first

    @property
    def title(self) -> str:
        if self.kind in VARIABLES:
            return self.name
        return " ".join(filter(None, [self.op, self.callee])) or _TITLES.get(self.kind, self.kind.value)

    @property
    def kernel(self) -> str:
        """The TIR function that it calls, if it is a `call_tir`."""
        return self.callee[1:] if self.op in CALLS_TO_TIR else ""


CALLS_TO_TIR = ("relax.call_tir", "relax.call_tir_inplace")
_REFERENCES = (NodeKind.REF, NodeKind.REF_READ, NodeKind.REF_WRITE)
_TITLES = {NodeKind.CONST: "constant"}


@dataclass(slots=True, eq=False)
class Group:
    id: str  # for a function, the id of the call, which is the prefix of its members' ids
    kind: GroupKind
    title: str
    parent: int
    origin: Origin
    attrs: AttrsKey = NO_ATTRS
    function: str = ""  # its name, if it is a global function
    parameters: int | None = None  # how many; None if the group is not a function
    is_mismatched: bool = False
    passes_on: int | None = None  # the node whose value goes through a function that has no node of its own

    @property
    def is_function(self) -> bool:
        return self.parameters is not None


@dataclass(eq=False)
class Graph:
    """Nodes come after their inputs, groups after their parents, and the output is last."""

    trace: Trace
    snapshot: SnapshotKey
    function: str
    nodes: list[GraphNode] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    position: dict[NodeId, int] = field(default_factory=dict)  # an elided node's id leads to its value's node
    parameters: list[int] = field(default_factory=list)
    elided: Counter[Elided] = field(default_factory=Counter)

    def find(self, node: NodeId) -> int | None:
        """Also accepts a bare position, which is how the pattern matcher names the nodes of most local functions."""
        if node in self.position:
            return self.position[node]
        return self._first_copies.get(node.rpartition("/")[2])

    @cached_property
    def _first_copies(self) -> dict[str, int]:
        nodes = reversed(list(enumerate(self.nodes)))
        return {str(node.origin.position): index for index, node in nodes if node.origin.function == self.function}

    @cached_property
    def users(self) -> list[list[int]]:
        users: list[list[int]] = [[] for _ in self.nodes]
        for index, node in enumerate(self.nodes):
            for operand in dict.fromkeys(node.inputs):
                users[operand].append(index)
        return users

    def enclosing(self, group: int) -> list[int]:
        """A group and its ancestors, innermost first."""
        chain = []
        while group != NO_GROUP:
            chain.append(group)
            group = self.groups[group].parent
        return chain

    @cached_property
    def members(self) -> list[list[int]]:
        """The nodes in each group, those of inner groups included."""
        members: list[list[int]] = [[] for _ in self.groups]
        chains = {number: self.enclosing(number) for number in range(NO_GROUP, len(self.groups))}
        for index, node in enumerate(self.nodes):
            for group in chains[node.group]:
                members[group].append(index)
        return members

    @cached_property
    def labels(self) -> list[int]:
        """A hash for each node of its kind, operator and attributes, but not of its inputs."""
        known: dict[tuple[str, ...], int] = {}
        labels = []
        for node in self.nodes:
            raw = node.raw
            key = (node.kind, node.op, node.callee, raw.attrs, raw.type if node.kind is NodeKind.CONST else NO_TYPE)
            if key not in known:
                attrs = () if raw.placeholder or node.kind is NodeKind.OUTPUT else exact_attrs(self.trace, raw.attrs)
                known[key] = hash((*key[:3], attrs, exact_type(self.trace, key[4])))
            labels.append(known[key])
        return labels

    def value_hashes(self, seeds: dict[int, object]) -> list[int]:
        """Equal for nodes that compute the same thing in the same way. `seeds` says which parameter is which."""
        hashes: list[int] = []
        for index, (node, label) in enumerate(zip(self.nodes, self.labels)):
            hashes.append(hash((label, seeds.get(index), *[hashes[operand] for operand in node.inputs])))
        return hashes

    def is_impure(self, index: int) -> bool:
        """Whether the node allocates or has an effect, so that another node that looks the same is not its equal."""
        node = self.nodes[index]
        if node.kind is not NodeKind.APPLY or not node.callee.startswith("@"):
            is_of_unknown_callee = node.kind is NodeKind.APPLY and not node.callee
            return node.kind in _REFERENCES or is_of_unknown_callee or short_name(node.op) in IMPURE
        key = self.trace.snapshots[self.snapshot].functions.get(node.callee[1:])
        callee = self.trace.functions[key].nodes[-1] if key else None
        return callee is None or callee.kind is NodeKind.OPAQUE or "pure" in self.trace.attrs_of(callee.attrs)

    @cached_property
    def result_hash(self) -> int:
        """Equal for functions that compute the same from their parameters, however it is grouped."""
        return self.value_hashes({index: place for place, index in enumerate(self.parameters)})[-1]

    def title_around(self, index: int, kind: GroupKind) -> str:
        """The title of the innermost group of that kind around a node, or "" if there is none."""
        groups = (self.groups[number] for number in self.enclosing(self.nodes[index].group))
        return next((group.title for group in groups if group.kind is kind), "")

    def target_of(self, index: int) -> str:
        """The compiler whose region holds a node, or "" for the host."""
        return self.title_around(index, GroupKind.REGION)
