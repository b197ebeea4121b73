"""Why one of TVM's own passes stopped at a place: the rule, and the values that it saw."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from passlens.passes.analysis.boundaries.rules import Rule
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


class OpKind(IntEnum):
    """TVM's OpPatternKind, whose rules compare the numbers."""

    ELEMENTWISE = 0
    BROADCAST = 1
    INJECTIVE = 2
    REDUCTION = 3
    ANCHOR = 4
    TUPLE = 7
    OPAQUE = 8


def op_kind(number: int | str | None) -> OpKind:
    return _KINDS.get(str(number), OpKind.OPAQUE)


_KINDS = {str(each.value): each for each in OpKind}


class KindSource(Enum):
    OPERATOR = auto()  # its TOpPattern
    KERNEL = auto()  # the op_pattern of its TIR function
    FORM = auto()  # every tuple, field or variable has it
    DYNAMIC = auto()  # its shape depends on data
    FUNCTION = auto()  # it is a call to one
    NOT_TIR = auto()  # and no pass would make it a call_tir
    NOT_LOWERED = auto()
    NOT_ANNOTATED = auto()


class NodeRef(NamedTuple):
    """What a reason names. It has no node if the step's result lacks it, as it lacks a `stop_fusion`."""

    node: int | None
    title: str


class NodeWithKind(NamedTuple):
    spot: NodeRef
    kind: OpKind
    source: KindSource
    kernel: str = ""
    giver: NodeWithKind | None = None  # the node whose kind its group had, if that was another kind


@dataclass(frozen=True)
class Reason:
    rule: Rule
    kinded: tuple[NodeWithKind, ...] = ()
    at: NodeRef | None = None  # the barrier, the other user, or the operator that is really to blame
    post_dominator: NodeRef | None = None
    path: tuple[NodeRef, ...] = ()
    names: tuple[str, ...] = ()  # of targets, parameters, types or layouts
    numbers: tuple[int, ...] = ()  # a limit, and then the count

    @property
    def spots(self) -> list[NodeRef]:
        givers = [each.giver for each in self.kinded if each.giver]
        return [
            each
            for each in (*(k.spot for k in (*self.kinded, *givers)), self.at, self.post_dominator, *self.path)
            if each
        ]


@dataclass(frozen=True)
class Boundary:
    """One place in a step's result: an edge that the pass left, or with a way of one node, an operator."""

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
        """The other nodes that its reason names."""
        nodes = dict.fromkeys(spot.node for spot in self.reason.spots)
        return [each for each in nodes if each is not None and each not in (self.edge_path[0], self.edge_path[-1])]

    def lies_in(self, function: str) -> bool:
        """Or has an end in it."""
        groups = (each for end in self.edge_path for each in self.graph.enclosing(self.graph.nodes[end].group))
        return function in (self.graph.function, *(self.graph.groups[each].function for each in groups))

    @property
    def bytes(self) -> int:
        value = value_on(self.graph, self.edge_path) if len(self.edge_path) > 1 else self.edge_path[0]
        return bytes_of(self.graph.trace, self.graph.nodes[value].raw.type)


@dataclass
class Reading:
    """What our rules make of a step, after TVM's result has been held against them."""

    boundaries: list[Boundary] = field(default_factory=list)
    disagreements: int = 0  # operators that our rules and TVM group differently
