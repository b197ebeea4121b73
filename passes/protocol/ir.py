"""A module as plain data. These fields are part of the trace format: see docs/trace-format.md before changing one."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Dict, NamedTuple, NewType, Tuple

from .kinds import Binding, Kind, NodeKind

# Digests of content, by which a trace stores whatever repeats only once.
TypeKey = NewType("TypeKey", str)
AttrsKey = NewType("AttrsKey", str)
FunctionKey = NewType("FunctionKey", str)
SnapshotKey = NewType("SnapshotKey", str)
NO_TYPE, NO_ATTRS, NO_SNAPSHOT = TypeKey(""), AttrsKey(""), SnapshotKey("")

# A node's call path, then its position: "12/3" is node 3 of the function that node 12 calls. Valid in one snapshot.
NodeId = NewType("NodeId", str)

Pair = Tuple[str, str]  # a value as people read it, and its exact text with all that TVM compares
Attrs = Dict[str, Pair]

TINY_CONSTANT = 8  # elements. A larger constant is a weight, whose values are never stored
# The keys under which an opaque (TIR) function keeps two hashes of itself, among its attributes.
WHOLE, WITHOUT_ATTRS = "body", "without attributes"
# Begins the part of a type's exact text that people are not shown, and that trace version 1 lacks.
FURTHER = "; "


class Place(NamedTuple):
    """A node of one snapshot, and the function whose graph shows the node."""

    function: str
    node: NodeId


class Counted(Kind):
    """Fields that TVM compares. A node keeps one among its attributes when the field's value is unusual."""

    TYPE_PARAMETERS = "type parameters"
    TYPE_ARGUMENTS = "type arguments"
    COMPLETE = "covers all cases"
    CAST_TO = "cast to"
    OWN_TYPE = "own type"  # a value's type, where it differs from the type of its variable or its data


@dataclass
class Node:
    kind: NodeKind
    op: str = ""
    inputs: tuple[int, ...] = ()
    attrs: AttrsKey = NO_ATTRS
    type: TypeKey = NO_TYPE
    declared: TypeKey = NO_TYPE  # the type that TVM counts in equality; `type` may be merely inferred
    name: str = ""  # the variable's name, or the name of the variable that the value is bound to
    span: str = ""
    bound: Binding = Binding.NONE
    placeholder: bool = False
    elements: str = ""  # of a constant: a digest of its values that ignores their order
    allocates: TypeKey = NO_TYPE  # of Relax's alloc_storage: a tensor of as many bytes, if the call gives the size

    @property
    def index(self) -> int:
        """The index that a tuple field reads."""
        return int(self.op[1:])

    @property
    def is_dataflow_block(self) -> bool:
        return self.kind is NodeKind.BLOCK and bool(self.op)


@dataclass
class Function:
    nodes: list[Node]  # each after its inputs; the function itself is last
    text: str = ""  # as TVM prints the function by itself
    printed_names: list[str] = field(default_factory=list)  # what that text calls each node


@dataclass
class Problem:
    """A fault that TVM's own checks find in a module."""

    message: str
    function: str = ""
    node: int | None = None


@dataclass
class Culprit:
    """The node at which a pass raises: the smallest excerpt that raises holds it, and needs it."""

    function: str
    node: NodeId | None = None
    others: list[NodeId] = field(default_factory=list)  # the excerpt's other calls
    snapshot: SnapshotKey = NO_SNAPSHOT  # that the nodes are in, if it is not the step's input


@dataclass
class SharedNodes:
    """Nodes that are the same objects in two functions, in only one of two modules. TVM counts that as a difference."""

    functions: tuple[str, str]
    count: int
    titles: list[str]  # the nodes' operators or kinds, without repeats
    is_before: bool  # the earlier module shares the nodes, and in the later one each function has its own


@dataclass
class Snapshot:
    functions: dict[str, FunctionKey]
    attrs: AttrsKey = NO_ATTRS
    definitions: dict[str, Pair] = field(default_factory=dict)  # of Relay's data types
    prelude: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
