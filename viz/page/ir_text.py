"""The printed IR of a graph's function and of the outlined functions in it, with the nodes of each line."""

from __future__ import annotations

import difflib
import re
from collections.abc import Hashable, Iterator, Mapping

from msgspec.structs import replace

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import drawn_with, outlined_names
from passlens.passes.graph.graph import Graph, Origin
from passlens.passes.graph.text_lines import line_positions
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import NodeId, NodeKind
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.page.messages import TextBlock, TextLine, TextPayload

MAX_ALIGNED = 8000  # lines on a side; longer texts are shown whole, without aligning them
# A span may hold `*/`, but the printer puts a space before the real end.
_SPAN = re.compile(r" /\* span=.*? \*/| span=.*?(?= \*/)")
_CONSTANT_NUMBER = re.compile(r'(meta\[[\w.]+\]|metadata\["[\w.]+"\])\[\d+\]')
_WORD = re.compile(r'"(?:[^"\\\n]|\\.)*"|(?<![\w.])%?\w+')
_NUMBERED = re.compile(r"%\d+|[lg]v\d*(_\d+)?")


def _lines(analysis: TraceAnalysis, version: ModuleVersion, name: str) -> Iterator[tuple[TextLine, Hashable]]:
    """Each line, with a key that is equal for a line of another step that differs only in numbering and spans."""
    trace, snapshot = analysis.trace, version.snapshot
    if name not in trace.snapshots[snapshot].functions:
        return
    graph = analysis.graph(snapshot, name)
    stable_ids, printed = analysis.correspondence.stable_ids(graph, version), analysis.naming.printed(snapshot)
    indices: dict[Origin, list[int]] = {}
    for index, node in enumerate(graph.nodes):
        for origin in (node.origin, *node.returned_by) if node.kind is not NodeKind.OUTPUT else ():
            indices.setdefault(origin, []).append(index)

    def nodes_at(origin: Origin) -> list[int]:
        value = graph.position.get(NodeId(str(origin.position))) if origin.function == name else None
        return indices.get(origin, [] if value is None else [value])  # an annotation or an alias is drawn as its value

    for function in [name, *sorted(drawn_with(trace, snapshot, name, outlined_names(trace, snapshot)) - {name})]:
        own = trace.function(snapshot, function)
        origins = [Origin(function, position) for position in range(len(own.nodes))]
        values = {printed.at(origin): stable_ids[found[0]] for origin in origins if (found := nodes_at(origin))}
        yield TextLine(f"@{function}", is_heading=True), function
        for text, position in zip(printed.text(function).splitlines(), line_positions(own, trace.dialect)):
            found = [] if position is None else nodes_at(origins[position])
            is_own = any(graph.nodes[index].origin == (function, position) for index in found)
            key = _without_numbering(text, values), _constants_of(graph, found[0]) if is_own else ()
            yield TextLine(text, [stable_ids[index] for index in found], is_own), key


def _without_numbering(text: str, values: Mapping[str, str]) -> str:
    """A numbered name becomes the stable id of its value, so an operand that is another node still differs."""
    plain = _CONSTANT_NUMBER.sub(r"\1", _SPAN.sub("", text))
    return _WORD.sub(lambda word: values.get(word[0], "%") if _NUMBERED.fullmatch(word[0]) else word[0], plain)


def _constants_of(graph: Graph, index: int) -> tuple[int, ...]:
    """TVM prints a weight only as a number in a table, which says nothing of its values."""
    return tuple(graph.labels[at] for at in graph.nodes[index].inputs if graph.nodes[at].kind is NodeKind.CONST)


def text_payload(analysis: TraceAnalysis, request: ViewRequest) -> TextPayload:
    """For a diff, the text before beside the text after, without the spans, for which there is no room."""
    path, name = analysis.trace.find(request.step)[0], request.function or ""
    timeline = analysis.correspondence.timeline
    after = [*_lines(analysis, timeline.after[path], name)]
    if request.kind is not ViewKind.DIFF:
        return TextPayload(lines=[line for line, _ in after])
    version = timeline.after[analysis.trace.find(request.against)[0]] if request.against else timeline.before[path]
    before = [*_lines(analysis, version, name)]
    old, new = ([replace(line, text=_SPAN.sub("", line.text)) for line, _ in side] for side in (before, after))
    left, right = ([key for _, key in side] for side in (before, after))
    if max(len(old), len(new)) > MAX_ALIGNED:
        return TextPayload(blocks=[TextBlock(left == right, old, new)])
    blocks = difflib.SequenceMatcher(None, left, right).get_opcodes()
    return TextPayload(blocks=[TextBlock(tag == "equal", old[a:b], new[c:d]) for tag, a, b, c, d in blocks])
