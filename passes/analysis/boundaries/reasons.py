"""A boundary is a place where one of TVM's own passes stopped. Its reason is the rule, and the values involved."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.analysis.offload.amounts import Amount
from passlens.passes.analysis.offload.work import bytes_of
from passlens.passes.graph.edge_paths import EdgePath, value_on
from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.boundaries import Ends
from passlens.passes.trace import Kind


class Goal(Kind):
    """What a pass is there to do."""

    FUSE = "fuse"
    MERGE = "merge"
    FOLD = "fold"
    CONVERT = "convert"


class OpPatternKind(IntEnum):
    """The numbers are TVM's, and its rules compare them. ANCHOR is kOutEWiseFusable."""

    ELEMENTWISE = 0
    BROADCAST = 1
    INJECTIVE = 2
    REDUCTION = 3
    ANCHOR = 4
    TUPLE = 7
    OPAQUE = 8


def op_kind(number: int | str | None) -> OpPatternKind:
    return _KINDS.get(str(number), OpPatternKind.OPAQUE)


_KINDS = {str(kind.value): kind for kind in OpPatternKind}


class KindSource(Enum):
    """Where a node's OpPatternKind comes from."""

    OPERATOR = auto()  # its TOpPattern
    KERNEL = auto()  # the op_pattern of its TIR function
    FORM = auto()  # fixed for every tuple, field or variable
    DYNAMIC = auto()  # its shape depends on data
    FUNCTION = auto()  # it calls a function
    NOT_TIR = auto()  # a Relax operator that LegalizeOps does not turn into a call_tir
    NOT_LOWERED = auto()
    NOT_ANNOTATED = auto()


class NodeRef(NamedTuple):
    """A node that a reason names. `node` is None if the pass removed the node, as it removes a `stop_fusion`."""

    node: int | None
    title: str


class NodeWithKind(NamedTuple):
    ref: NodeRef
    kind: OpPatternKind
    source: KindSource
    kernel: str = ""
    anchor: NodeWithKind | None = None  # the anchor of its group, if the group's kind differs from its own


@dataclass(frozen=True)
class Reason:
    rule: Rule
    kinds: tuple[NodeWithKind, ...] = ()
    at: NodeRef | None = None  # the barrier, the other user, or the operator that is really to blame
    post_dominator: NodeRef | None = None
    path: tuple[NodeRef, ...] = ()
    names: tuple[str, ...] = ()  # of targets, parameters, types or layouts
    numbers: tuple[int, ...] = ()  # a limit, and then the count
    only_widths_differ: bool = False  # the shapes in `names` have equal sizes, of different integer types

    @property
    def refs(self) -> list[NodeRef]:
        anchors = [node.anchor for node in self.kinds if node.anchor]
        refs = [node.ref for node in (*self.kinds, *anchors)]
        return [ref for ref in (*refs, self.at, self.post_dominator, *self.path) if ref]


@dataclass(frozen=True)
class Boundary:
    """An edge in a step's result that the pass did not fuse or merge. For FoldConstant, a path of one operator."""

    graph: Graph
    edge_path: EdgePath
    reason: Reason

    @property
    def ends(self) -> Ends:
        return Ends(
            self.graph.function, self.graph.nodes[self.edge_path[0]].id, self.graph.nodes[self.edge_path[-1]].id
        )

    @property
    def named(self) -> list[int]:
        """The nodes that the reason names, other than the two ends."""
        nodes = dict.fromkeys(ref.node for ref in self.reason.refs)
        return [index for index in nodes if index is not None and index not in (self.edge_path[0], self.edge_path[-1])]

    def lies_in(self, function: str) -> bool:
        """Whether the boundary is in the function, or has an end in it."""
        groups = (group for end in self.edge_path for group in self.graph.enclosing(self.graph.nodes[end].group))
        return function in (self.graph.function, *(self.graph.groups[group].function for group in groups))

    @property
    def bytes(self) -> Amount:
        value = value_on(self.graph, self.edge_path) if len(self.edge_path) > 1 else self.edge_path[0]
        return bytes_of(self.graph, value)


@dataclass
class FunctionReport:
    """The boundaries that one step left in one function."""

    boundaries: list[Boundary] = field(default_factory=list)
    disagreements: int = 0  # operators that our rules and TVM group differently
