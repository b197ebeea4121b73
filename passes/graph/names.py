"""Names that a person can find: what TVM prints for a node, and the layer of the model that it came from."""

from __future__ import annotations

import functools
import itertools
import re
import textwrap
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from passlens.passes.graph.correspondence import Correspondence, FirstSeen
from passlens.passes.graph.graph import Graph, GraphNode, Origin
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import DialectName, Function, SnapshotKey, StepPath, Trace

MAX_LAYER = 60  # characters of a name that is shown whole
_SOURCE_POSITION = re.compile(r":\d+:\d+$")
_COMMENT = re.compile(r" /\* (?:ty|span)=.*? \*/")
_TEMPORARY = re.compile(r'"(?:[^"\\\n]|\\.)*"|/\*.*?\*/|%(\d+)\b')


@dataclass(frozen=True, slots=True)
class NodeName:
    title: str  # for a `call_tir`, the operator that it was lowered from, or else its TIR function
    printed: str  # "" if TVM prints it inline, as it does a constant or a function's last expression
    function: str  # whose printed text contains the node
    layer: str = ""
    is_result: bool = False  # of that function
    short_layer: str = ""  # as people are shown it
    # The step that has this name, a space, and the node's stable id. The page finds the name at any other step by it.
    reference: str = field(default="", compare=False)

    @property
    def spellings(self) -> list[str]:
        """The ways in which a user may name the node."""
        result = f"@{self.function}" if self.is_result else ""
        return [self.printed, self.printed.removeprefix("%"), self.layer, self.short_layer, result]


class PrintedNames:
    """The names that `print(mod)` shows. In Relay, the numbers (%0, %1) run on from one function to the next."""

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
        """The printed lines near a node, without comments. The flag marks the line that defines the node."""
        lines = [_COMMENT.sub("", line).rstrip() for line in self.text(node.function).splitlines()]
        defines = re.compile(rf"\s*(let )?{re.escape(node.printed)}( = |: )")
        found = [at for at, line in enumerate(lines) if node.printed and defines.match(line)]
        if not found and not node.is_result:
            return []
        end = len(lines) - 1 if self._is_relay else len(lines)  # without Relay's closing brace
        at = found[0] if found else end - 1
        first = max(at - reach, 1)
        shown = textwrap.dedent("\n".join(lines[first : min(at + reach + 1, end)]))
        return [(line, number == at) for number, line in enumerate(shown.splitlines(), first)]

    def _variable(self, name: str) -> str:
        return f"%{name}" if name and self._is_relay else name

    def of(self, node: GraphNode) -> tuple[str, str]:
        """The name, and the function that it is in. A function's last expression goes by the name of the call."""
        origins = node.origin, *node.returned_by
        for origin in origins if self._is_relay else origins[::-1]:  # Relax calls every result gv
            if printed := self.at(origin):
                return printed, origin.function
        return self._variable(node.name), (node.returned_by or (node.origin,))[-1].function


def layer_in(span: str) -> str:
    """The layer's name in an importer's span ("output@@layer" for the last); "" for a parser's source position."""
    return "" if _SOURCE_POSITION.search(span) else span.rpartition("@@")[2]


def _endings(path: str) -> list[str]:
    """The shortest first. The last word alone, such as `Relu`, would only repeat the operator."""
    separator = next((mark for mark in "/." if mark in path), "_")
    words = path.split(separator)
    return [separator.join(words[-count:]) for count in range(2, len(words))] + [path]


def short_layers(layers: Collection[str]) -> dict[str, str]:
    """Shortens each long name to a piece that no other name has, so the piece still finds the layer in the model.

    TFLite's converter joins the names of all the operators that it has fused, with semicolons.
    """
    pieces = {layer: [ending for path in layer.split(";") for ending in _endings(path)] for layer in layers}
    for layer, own in pieces.items():
        own += itertools.accumulate(layer.split(";"), "{};{}".format)
    holders = Counter(piece for own in pieces.values() for piece in set(own))
    has_fused = any(";" in layer for layer in layers)  # then all are shortened, so that they read alike
    return {
        layer: next((piece for piece in own if piece and holders[piece] == 1), layer)
        if has_fused or len(layer) > MAX_LAYER
        else layer
        for layer, own in pieces.items()
    }


class Naming:
    def __init__(self, correspondence: Correspondence) -> None:
        self.correspondence = correspondence
        self.printed = functools.lru_cache(32)(functools.partial(PrintedNames, correspondence.trace))
        self._first_seen = functools.lru_cache(32)(self._first_seen_of)
        self._original_nodes = functools.lru_cache(32)(self._original_nodes_of)
        self._fused_layers = functools.lru_cache(32)(self._fused_layers_of)

    def name(self, graph: Graph, index: int) -> NodeName:
        node = graph.nodes[index]
        printed, function = self.printed(graph.snapshot).of(node)
        first = self._original_nodes(graph)[index] if self._layers else node
        # Prefer the node's original span: passes drop spans, and Relax gives equal composites the same spans.
        layer = layer_in(first.raw.span) or layer_in(node.raw.span)
        if node.kernel and not layer and self._layers:
            layer = self._fused_layers(graph)[index]
        is_result = graph.nodes[-1].inputs == [index]
        reference = f"{self._steps.get(graph.snapshot, '')} {self._first_seen(graph)[index].stable_id}"
        short_layer = self._layers.get(layer, "")
        return NodeName(self.title(graph, index), printed, function, layer, is_result, short_layer, reference)

    def title(self, graph: Graph, index: int) -> str:
        node = graph.nodes[index]
        if not node.kernel:
            return node.title
        first = self._original_nodes(graph)[index]
        return node.kernel if first.kernel else first.op

    def names(self, graph: Graph) -> list[NodeName]:
        return [self.name(graph, index) for index in range(len(graph.nodes))]

    @functools.cached_property
    def _layers(self) -> dict[str, str]:
        """Every layer of the trace, with its short name."""
        functions = self.correspondence.trace.functions.values()
        spans = {node.span for function in functions for node in function.nodes}
        return short_layers({layer_in(span) for span in spans} - {""})

    @functools.cached_property
    def _steps(self) -> dict[SnapshotKey, StepPath]:
        """The first step that shows each snapshot."""
        return {step.shown: path for path, step in reversed([*self.correspondence.trace.walk()])}

    def _version_of(self, graph: Graph) -> ModuleVersion:
        return next(version for version in self.correspondence.timeline.versions if version.snapshot == graph.snapshot)

    def _first_seen_of(self, graph: Graph) -> list[FirstSeen]:
        return self.correspondence.first_seen(self.correspondence.places(graph), self._version_of(graph))

    def _fused_layers_of(self, graph: Graph) -> list[str]:
        """A kernel that was made of several operators has no span, and goes by the layer of one of them."""
        correspondence, version = self.correspondence, self._version_of(graph)
        *_, first = version.lineage()
        origins = correspondence.origins(correspondence.places(graph), version)
        nodes = (place and correspondence.node_at(first, place) for place in origins)
        return [layer_in(node[0].nodes[node[1]].raw.span) if node else "" for node in nodes]

    def _original_nodes_of(self, graph: Graph) -> list[GraphNode]:
        correspondence, versions = self.correspondence, self.correspondence.timeline.versions
        firsts = (correspondence.node_at(versions[seen.version], seen.place) for seen in self._first_seen(graph))
        return [first[0].nodes[first[1]] if first else node for node, first in zip(graph.nodes, firsts)]
