"""Finds the user's place again in a new run of the same source, in which steps and nodes have other numbers."""

from __future__ import annotations

import difflib
import functools

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.correspondence import LastingId
from passlens.passes.graph.diff.modules import diff_snapshots
from passlens.passes.graph.graph import GroupKind
from passlens.passes.graph.node_map import NodeMap
from passlens.passes.trace import StepPath, depth_of
from passlens.viz.page.messages import ViewPosition


def _same_steps(old: TraceAnalysis, new: TraceAnalysis) -> dict[str, StepPath]:
    """By their names, in order. One that is gone gives way to the last before it that is still there."""
    before, after = ([(depth_of(path), step.name) for path, step in each.steps.items()] for each in (old, new))
    blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    matched = {left + n: right + n for left, right, size in blocks for n in range(size)}
    paths, position, found = [*new.steps], 0, {}
    for number, path in enumerate(old.steps):
        position = matched.get(number, position)
        found[str(path)] = paths[position]
    return found


def carried(old: TraceAnalysis, new: TraceAnalysis, position: ViewPosition) -> ViewPosition:
    steps = _same_steps(old, new)
    was = StepPath(position.step) if position.step in steps else old.trace.find(None)[0]
    before, after = old.correspondence.timeline.after[was], new.correspondence.timeline.after[steps[was]]
    crossing = functools.cache(
        lambda: NodeMap(diff_snapshots(new.trace.with_tables_of(old.trace), before.snapshot, after.snapshot))
    )

    def node(lasting: str) -> str:
        kind, _, member = lasting.partition(" ")
        if kind in [*GroupKind]:  # a group goes by its last member
            return (moved := node(member)) and f"{kind} {moved}"
        birth = old.correspondence.birth_of(LastingId(lasting))
        start = birth and old.correspondence.timeline.versions[birth.version]
        place = old.correspondence.follow(birth.place, start, before).place if birth and start else None
        if place and before.snapshot != after.snapshot:
            place = crossing().counterpart(place, 0) or crossing().stand_in(place, 0)[0]
        return new.correspondence.births([place], after)[0].lasting_id if place else ""

    had, has = ([entry.name for entry in step.table] for step in (old.steps[was], new.steps[steps[was]]))
    return ViewPosition(
        steps[was], steps.get(position.against or ""), [*map(node, position.nodes)], _entry(had, has, position.entry)
    )


def _entry(old: list[str], new: list[str], position: int | None) -> int | None:
    """Names may repeat. One that was renamed has the place that it had."""
    if position is None or not 0 <= position < len(old):
        return None
    namesakes = [each for each, name in enumerate(new) if name == old[position]]
    return namesakes[min(old[:position].count(old[position]), len(namesakes) - 1)] if namesakes else position
