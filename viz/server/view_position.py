"""Finds the user's view position again in a new run of a source, where steps and nodes have other numbers."""

from __future__ import annotations

import difflib
import functools

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.correspondence import StableId
from passlens.passes.graph.diff.modules import diff_snapshots
from passlens.passes.graph.graph import GroupKind
from passlens.passes.graph.node_map import NodeMap
from passlens.passes.trace import StepPath, depth_of
from passlens.viz.page.messages import ViewPosition


def _same_steps(old: TraceAnalysis, new: TraceAnalysis) -> dict[str, StepPath]:
    """Maps old step paths to new ones by name, in order. A removed step maps to the last kept step before it."""
    before, after = ([(depth_of(path), step.name) for path, step in run.steps.items()] for run in (old, new))
    blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    matched = {left + n: right + n for left, right, size in blocks for n in range(size)}
    paths, position, found = [*new.steps], 0, {}
    for number, path in enumerate(old.steps):
        position = matched.get(number, position)
        found[str(path)] = paths[position]
    return found


def carry_over(old: TraceAnalysis, new: TraceAnalysis, position: ViewPosition) -> ViewPosition:
    steps = _same_steps(old, new)
    old_path = StepPath(position.step) if position.step in steps else old.trace.find(None)[0]
    before, after = old.correspondence.timeline.after[old_path], new.correspondence.timeline.after[steps[old_path]]
    node_map = functools.cache(
        lambda: NodeMap(diff_snapshots(new.trace.with_tables_of(old.trace), before.snapshot, after.snapshot))
    )

    def node(stable_id: str) -> str:
        kind, _, member = stable_id.partition(" ")
        if kind in [*GroupKind]:  # a group is identified by its last member
            return (moved := node(member)) and f"{kind} {moved}"
        seen = old.correspondence.parse_id(StableId(stable_id))
        start = seen and old.correspondence.timeline.versions[seen.version]
        place = old.correspondence.follow(seen.place, start, before).place if seen and start else None
        if place and before.snapshot != after.snapshot:
            place = node_map().counterpart(place, 0) or node_map().stand_in(place, 0)[0]
        return new.correspondence.first_seen([place], after)[0].stable_id if place else ""

    tables = old.steps[old_path].table, new.steps[steps[old_path]].table
    old_names, new_names = ([entry.name for entry in table] for table in tables)
    entry = _entry(old_names, new_names, position.entry)
    return ViewPosition(steps[old_path], steps.get(position.against or ""), [*map(node, position.nodes)], entry)


def _entry(old: list[str], new: list[str], position: int | None) -> int | None:
    """The new position of a table entry, found by its name, which may repeat. A renamed entry keeps its position."""
    if position is None or not 0 <= position < len(old):
        return None
    namesakes = [index for index, name in enumerate(new) if name == old[position]]
    return namesakes[min(old[:position].count(old[position]), len(namesakes) - 1)] if namesakes else position
