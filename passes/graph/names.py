"""Names that a person can find: what TVM prints for a node, and the layer of the model that it came from."""

from __future__ import annotations

import functools
import re
import textwrap
from dataclasses import dataclass

from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.graph import Graph, GraphNode, Origin
from passlens.passes.trace import DialectName, Function, SnapshotKey, Trace

_SOURCE_POSITION = re.compile(r":\d+:\d+$")
_COMMENT = re.compile(r" /\* (?:ty|span)=.*? \*/")
_TEMPORARY = re.compile(r'"(?:[^"\\\n]|\\.)*"|/\*.*?\*/|%(\d+)\b')


@dataclass(frozen=True, slots=True)
class NodeName:
    title: str  # of a `call_tir`: the operator that it came from, or else its TIR function
    printed: str  # nothing for what TVM prints in place, such as a constant or a function's last expression
    function: str  # in whose text it stands
    layer: str = ""
    is_result: bool = False  # of that function

    @property
    def spellings(self) -> list[str]:
        """What a user may call it."""
        return [self.printed, self.printed.removeprefix("%"), self.layer, f"@{self.function}" * self.is_result]


class PrintedNames:
    """As in `print(mod)`, where Relay's numbers run on from one function to the next."""

    def __init__(self, trace: Trace, snapshot: SnapshotKey) -> None:
        self._is_relay = trace.dialect is DialectName.RELAY
        self._functions: dict[str, tuple[Function, int]] = {}
        used = 0
        for name in sorted(trace.snapshots[snapshot].functions):
            function = trace.function(snapshot, name)
            self._functions[name] = function, used
            if self._is_relay:
                used += len(function.printed_names) - function.printed_names.count("")

    def text(self, name: str) -> str:
        function, first = self._functions[name]
        if not first:
            return function.text
        return _TEMPORARY.sub(lambda match: f"%{int(match[1]) + first}" if match[1] else match[0], function.text)

    def at(self, origin: Origin) -> str:
        function, first = self._functions[origin.function]
        printed = function.printed_names[origin.position] if function.printed_names else ""
        if printed:
            return f"%{int(printed[1:]) + first}" if first and printed[1:].isdecimal() else printed
        return self._variable(function.nodes[origin.position].name)

    def lines_around(self, node: NodeName, reach: int = 2) -> list[tuple[str, bool]]:
        """Of the text, without its comments. Each comes with whether it defines the node."""
        lines = [_COMMENT.sub("", line).rstrip() for line in self.text(node.function).splitlines()]
        defines = re.compile(rf"\s*(let )?{re.escape(node.printed)}( = |: )")
        found = [at for at, line in enumerate(lines) if node.printed and defines.match(line)]
        at = found[0] if found else len(lines) - 1 - self._is_relay
        first = max(at - reach, 1)
        shown = textwrap.dedent("\n".join(lines[first : min(at + reach + 1, len(lines) - self._is_relay)]))
        return (
            [(line, number == at) for number, line in enumerate(shown.splitlines(), first)]
            if found or node.is_result
            else []
        )

    def _variable(self, name: str) -> str:
        return f"%{name}" if name and self._is_relay else name

    def of(self, node: GraphNode) -> tuple[str, str]:
        """The name, and the function that it is in. A function's last expression goes by the name of the call."""
        origins = node.origin, *node.returned_by
        for origin in origins if self._is_relay else origins[::-1]:  # Relax calls every result gv
            if printed := self.at(origin):
                return printed, origin.function
        return self._variable(node.name), (node.returned_by or (node.origin,))[-1].function


def _layer(span: str) -> str:
    """Importers put a layer's name in the span, that of a model's last one after its output's. Parsers put a place."""
    return "" if _SOURCE_POSITION.search(span) else span.rpartition("@@")[2]


class Naming:
    def __init__(self, correspondence: Correspondence) -> None:
        self.correspondence = correspondence
        self.printed = functools.lru_cache(32)(functools.partial(PrintedNames, correspondence.trace))
        self._first_nodes = functools.lru_cache(32)(self._at_birth)

    def name(self, graph: Graph, index: int) -> NodeName:
        node = graph.nodes[index]
        printed, function = self.printed(graph.snapshot).of(node)
        first = self._first_nodes(graph)[index] if self._has_layers else node
        # A node keeps the layer that it began with. Passes drop spans, and Relax gives equal composites the same.
        layer = _layer(first.raw.span) or _layer(node.raw.span)
        return NodeName(self.title(graph, index), printed, function, layer, is_result=graph.nodes[-1].inputs == [index])

    def title(self, graph: Graph, index: int) -> str:
        node = graph.nodes[index]
        if not node.kernel:
            return node.title
        first = self._first_nodes(graph)[index]
        return node.kernel if first.kernel else first.op

    def names(self, graph: Graph) -> list[NodeName]:
        return [self.name(graph, index) for index in range(len(graph.nodes))]

    @functools.cached_property
    def _has_layers(self) -> bool:
        return any(
            node.span and _layer(node.span)
            for each in self.correspondence.trace.functions.values()
            for node in each.nodes
        )

    def _at_birth(self, graph: Graph) -> list[GraphNode]:
        correspondence, timeline = self.correspondence, self.correspondence.timeline
        version = next(version for version in timeline.versions if version.snapshot == graph.snapshot)
        births = correspondence.births(correspondence.places(graph), version)
        firsts = (correspondence.node_at(timeline.versions[birth.version], birth.place) for birth in births)
        return [first[0].nodes[first[1]] if first else node for node, first in zip(graph.nodes, firsts)]
