"""Writes what the engine found out about a failure into the step that failed."""

from __future__ import annotations

from passlens.passes.protocol.failures import Explained, FoundNodes, outline_of
from passlens.passes.protocol.ir import NO_SNAPSHOT, Culprit
from passlens.passes.trace import NodeId, Trace


def attach(trace: Trace, explained: Explained | None) -> None:
    number = max((number for number, step in enumerate(trace.steps) if step.error), default=None)
    if explained and number is not None:
        step = trace.steps[number]
        step.diagnosis = explained.diagnosis
        step.culprit = _culprit(trace, number, explained.found) if explained.found else None


def _culprit(trace: Trace, number: int, found: FoundNodes) -> Culprit:
    """Looks for the function in the failed steps' inputs first. A type may be missing in only one of the two copies."""
    walked = trace.walk(range(1, number + 1)) if found.positions else []
    steps = [step for path, step in walked if step.checked or "." not in path]  # not the steps inside a pass
    failed = [step for _, step in trace.walk([number]) if step.error and step.checked and steps]
    inputs = dict.fromkeys(step.before for step in (*reversed(failed), *steps))
    keys = {snapshot: trace.snapshots[snapshot].functions.get(found.function) for snapshot in inputs}
    outlines = {key: [*map(outline_of, trace.functions[key].nodes)] for key in {*keys.values()} if key}
    for compared in (list, _operators):
        for snapshot, key in keys.items():
            if key and compared(outlines[key]) == compared(found.nodes):
                node, *others = (NodeId(str(position)) for position in found.positions)
                return Culprit(
                    found.function, node, others, NO_SNAPSHOT if snapshot == trace.steps[number].before else snapshot
                )
    return Culprit(found.function)


def _operators(outlines: list[str]) -> list[str]:
    return [outline.rpartition(" ")[0] for outline in outlines]
