"""A model file's own graph, in one form for all formats, and as a snapshot that can be drawn."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Sequence

from ....protocol.failures import Diagnosis, Explained
from ....protocol.ir import NO_TYPE, TINY_CONSTANT, Function, FunctionKey, Node, Snapshot, SnapshotKey, TypeKey
from ....protocol.kinds import NodeKind
from ....protocol.records import FunctionStored
from ...channel import content_key
from ...values import Values, twice
from .trials import ImportTrials

Frames = Sequence["dict[str, Any]"]  # the variables of each call that the error came through, the outermost first


class FileNode(NamedTuple):
    name: str
    op: str
    inputs: list[str]
    outputs: list[str]
    attrs: dict[str, Any]


class FileType(NamedTuple):
    shape: tuple[int | str, ...] | None  # an open size goes by its name, which may be empty
    dtype: str


@dataclass
class FileGraph:
    inputs: list[str] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)  # each with its values as a list, if it is tiny
    nodes: list[FileNode] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    types: dict[str, FileType] = field(default_factory=dict)

    def upstream(self, last: int) -> list[int]:
        """The nodes that one depends on, and then that one."""
        needed, found = {*self.nodes[last].outputs}, []
        for number in range(last, -1, -1):
            if number == last or needed.intersection(self.nodes[number].outputs):
                needed.update(self.nodes[number].inputs)
                found.append(number)
        return found[::-1]


class ModelFile(ABC):
    importer: str  # the name of TVM's function
    version = ""
    graph: FileGraph

    @abstractmethod
    def unsupported(self, frames: Frames) -> list[str]:
        """The operator of each node that the importer has no converter for."""

    @abstractmethod
    def node_in(self, frames: Frames) -> int | None:
        """The node that the importer had come to."""

    def imported(self, kept: list[int]) -> Any:
        """What TVM makes of these nodes, which hold all that they depend on. Raises what the importer raises."""
        raise NotImplementedError

    @property
    def can_be_cut(self) -> bool:
        return type(self).imported is not ModelFile.imported

    def look_closer(self, culprit: int, trials: ImportTrials, explained: Explained) -> list[int]:
        """Adds an excerpt and what matters, where the format allows. Returns the excerpt's other nodes."""
        return []

    def try_fixed_sizes(self, inputs: list[str], trials: ImportTrials, diagnosis: Diagnosis) -> None:  # noqa: B027
        """Imports the model with numbers for the open sizes of these inputs, where the format allows."""


class Drawn(NamedTuple):
    snapshot: SnapshotKey
    nodes: list[Node]
    positions: list[int]  # of the file's nodes among those


def drawn(graph: FileGraph, values: Values) -> Drawn:
    nodes: list[Node] = []
    position: dict[str, int] = {}
    positions = []

    def type_of(value: str) -> TypeKey:
        return values.tensor_type(*graph.types[value]) if value in graph.types else NO_TYPE

    def add(value: str, node: Node) -> None:
        position[value] = len(nodes)
        nodes.append(node)

    def operand(value: str) -> int:
        if value not in position:
            tiny = graph.constants.get(value)
            attrs = values.named({} if tiny is None else {"value": twice(str(tiny))})
            add(value, Node(NodeKind.CONST, attrs=attrs, type=type_of(value)))
        return position[value]

    for value in graph.inputs:
        add(value, Node(NodeKind.PARAM, type=type_of(value), declared=type_of(value), name=value))
    for own in graph.nodes:
        inputs = (*map(operand, own.inputs),)
        attrs = values.named({key: twice(text) for key, value in own.attrs.items() if (text := _text(value))})
        positions.append(call := len(nodes))
        nodes.append(Node(NodeKind.CALL, own.op, inputs, attrs, span=own.name))
        if len(own.outputs) == 1:
            position[own.outputs[0]], nodes[call].type = call, type_of(own.outputs[0])
        for index, value in enumerate(own.outputs if own.outputs[1:] else ()):
            add(value, Node(NodeKind.FIELD, f".{index}", (call,), type=type_of(value), span=own.name))
    results = (*map(operand, graph.outputs),)
    if len(results) != 1:
        nodes.append(Node(NodeKind.TUPLE, inputs=results))
        results = (len(nodes) - 1,)
    nodes.append(Node(NodeKind.FUNCTION, inputs=(*range(len(graph.inputs)), *results)))
    key = FunctionKey(content_key(nodes))
    values.channel.send(FunctionStored(key, Function(nodes, "TVM has not imported this model, so it has no text.")))
    return Drawn(values.channel.store_snapshot(Snapshot({"main": key})), nodes, positions)


def _text(value: Any) -> str:
    """Empty for a tensor, a graph and a long list, which are data and not settings."""
    items = value if isinstance(value, (list, tuple)) else [value]
    if len(items) > TINY_CONSTANT or not all(isinstance(item, (bool, int, float, str)) for item in items):
        return ""
    texts = [f"{item:.7g}" if isinstance(item, float) else json.dumps(item, ensure_ascii=False)[:200] for item in items]
    return f"[{', '.join(texts)}]" if items is value else texts[0]
