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

# A node's call path, then its position: "12/3" is node 3 of the function that node 12 calls. It holds in one snapshot.
NodeId = NewType("NodeId", str)

Pair = Tuple[str, str]  # a value as people read it, and with everything that TVM counts
Attrs = Dict[str, Pair]

TINY_CONSTANT = 8  # elements. A larger constant is a weight, whose values are never stored
# Among the attributes of an opaque function, two hashes of it.
WHOLE, WITHOUT_ATTRS = "body", "without attributes"
# In a type's exact text, what follows this is not in the text that people read, nor in version 1.
FURTHER = "; "


class Place(NamedTuple):
    """A node of one snapshot, in the function in whose picture it is drawn."""

    function: str
    node: NodeId


class Counted(Kind):
    """Fields that TVM compares and that are kept among a node's attributes, where they are not as usual."""

    TYPE_PARAMETERS = "type parameters"
    TYPE_ARGUMENTS = "type arguments"
    COMPLETE = "covers all cases"
    CAST_TO = "cast to"
    OWN_TYPE = "own type"  # of a value, beside its variable's or its data's


@dataclass
class Node:
    kind: NodeKind
    op: str = ""
    inputs: tuple[int, ...] = ()
    attrs: AttrsKey = NO_ATTRS
    type: TypeKey = NO_TYPE
    declared: TypeKey = NO_TYPE  # the type that TVM counts in equality; `type` may be merely inferred
    name: str = ""  # of the variable that it is, or that holds it
    span: str = ""
    bound: Binding = Binding.NONE
    placeholder: bool = False
    elements: str = ""  # of a constant: a digest of its values that their order does not change

    @property
    def index(self) -> int:
        """Of a tuple field."""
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
    """What TVM's own checks hold against a module."""

    message: str
    function: str = ""
    node: int | None = None


@dataclass
class Culprit:
    """Where a pass raises. With the node it does; with only the nodes before it, it does not."""

    function: str
    node: NodeId | None = None


@dataclass
class Snapshot:
    functions: dict[str, FunctionKey]
    attrs: AttrsKey = NO_ATTRS
    definitions: dict[str, Pair] = field(default_factory=dict)  # of Relay's data types
    prelude: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
