"""The printed IR of a graph's function and of the outlined functions in it, with the node of each line."""

from __future__ import annotations

import difflib

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import drawn_with, outlined_names
from passlens.passes.graph.graph import Origin
from passlens.passes.graph.text_lines import line_positions
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import NodeId, NodeKind
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.page.messages import TextBlock, TextLine, TextPayload

MAX_ALIGNED = 8000  # lines on a side; longer texts are shown whole, without aligning them


def _lines(analysis: TraceAnalysis, version: ModuleVersion, name: str) -> list[TextLine]:
    trace, snapshot = analysis.trace, version.snapshot
    if name not in trace.snapshots[snapshot].functions:
        return []
    graph = analysis.graph(snapshot, name)
    stable_ids = analysis.correspondence.stable_ids(graph, version)
    indices = {
        origin: index
        for index, node in reversed([*enumerate(graph.nodes)])
        for origin in (*node.returned_by, node.origin)
        if node.kind is not NodeKind.OUTPUT
    }
    lines = []
    for function in [name, *sorted(drawn_with(trace, snapshot, name, outlined_names(trace, snapshot)) - {name})]:
        texts = analysis.naming.printed(snapshot).text(function).splitlines()
        for text, position in zip(texts, line_positions(trace.function(snapshot, function), trace.dialect)):
            index = None if position is None else indices.get(Origin(function, position))
            if index is None and function == name:  # an annotation or an alias is drawn as its value
                index = graph.position.get(NodeId(str(position)))
            lines.append(TextLine(text, "" if index is None else stable_ids[index]))
    return lines


def text_payload(analysis: TraceAnalysis, request: ViewRequest) -> TextPayload:
    """For a diff, the text before beside the text after."""
    path, name = analysis.trace.find(request.step)[0], request.function or ""
    timeline = analysis.correspondence.timeline
    new = _lines(analysis, timeline.after[path], name)
    if request.kind is not ViewKind.DIFF:
        return TextPayload(lines=new)
    before = timeline.after[analysis.trace.find(request.against)[0]] if request.against else timeline.before[path]
    old = _lines(analysis, before, name)
    left, right = ([line.text for line in lines] for lines in (old, new))
    if max(len(old), len(new)) > MAX_ALIGNED:
        return TextPayload(blocks=[TextBlock(left == right, old, new)])
    blocks = difflib.SequenceMatcher(None, left, right).get_opcodes()
    return TextPayload(blocks=[TextBlock(tag == "equal", old[a:b], new[c:d]) for tag, a, b, c, d in blocks])
