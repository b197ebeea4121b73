"""Writes what the engine found out about a failure into the step that failed."""

from __future__ import annotations

from passlens.passes.protocol.failures import Explained, FoundNodes
from passlens.passes.protocol.ir import NO_SNAPSHOT, Culprit
from passlens.passes.trace import NodeId, Trace


def attach(trace: Trace, explained: Explained | None) -> None:
    number = max((number for number, step in enumerate(trace.steps) if step.error), default=None)
    if explained and number is not None:
        step = trace.steps[number]
        step.diagnosis = explained.diagnosis
        step.culprit = _culprit(trace, number, explained.found) if explained.found else None


def _culprit(trace: Trace, number: int, found: FoundNodes) -> Culprit:
    """The nodes are those of the latest input in which the function has the same operators, in the same order."""
    for _, step in reversed([*trace.walk(range(1, number + 1))] if found.positions else []):
        key = trace.snapshots[step.before].functions.get(found.function)
        if key and [node.op or node.kind for node in trace.functions[key].nodes] == found.operators:
            node, *others = (NodeId(str(position)) for position in found.positions)
            snapshot = NO_SNAPSHOT if step.before == trace.steps[number].before else step.before
            return Culprit(found.function, node, others, snapshot)
    return Culprit(found.function)
