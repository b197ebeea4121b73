"""Finds the page's states and a tour's stops again in a new run, where steps and nodes have other numbers."""

from __future__ import annotations

import difflib
import functools

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.correspondence import StableId
from passlens.passes.graph.diff.modules import diff_snapshots
from passlens.passes.graph.functions import entry_names
from passlens.passes.graph.graph import GroupKind
from passlens.passes.graph.names import layer_in
from passlens.passes.graph.node_map import NodeMap
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import CALLS, Bookmark, Place, StepPath, depth_of
from passlens.viz.diagram.levels import OPERATORS
from passlens.viz.page.states import State, request_of

MAX_NODES = 1000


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


def carried_states(old: TraceAnalysis, new: TraceAnalysis, states: list[State]) -> list[State]:
    if _modules(old) == _modules(new):
        return states
    carrier = _Carrier(old, new)
    return [carrier.state(state) for state in states]


def carried_tour(old: TraceAnalysis, new: TraceAnalysis, stops: list[Bookmark]) -> list[Bookmark]:
    """No stops, if the file now holds another model, in which most of the earlier operators are missing."""
    first, carrier = StepPath("0"), _Carrier(old, new)
    calls = _calls(old, first)
    if 2 * sum(bool(carrier.node(key, first, is_exact=True)) for key in calls) < len(calls):
        return []
    states = carried_states(old, new, [stop.state for stop in stops])
    return [Bookmark(state, stop.text) for state, stop in zip(states, stops)]


def _calls(analysis: TraceAnalysis, path: StepPath) -> dict[str, tuple[str, str]]:
    """The stable id of each call in the model, with the ids of its section and its block."""
    version = analysis.correspondence.timeline.after[path]
    graph = analysis.graph(version.snapshot, entry_names(analysis.trace, version.snapshot)[0])
    outline, stable_ids = analysis.outlines.of(graph, version), analysis.correspondence.stable_ids(graph, version)
    calls = (index for index, node in enumerate(graph.nodes) if node.kind in CALLS)
    return {stable_ids[index]: (outline.section_at(index).id, outline.block_at(index).id) for index in calls}


def _modules(analysis: TraceAnalysis) -> list[tuple[str, str, str]]:
    return [(path, step.name, step.shown) for path, step in analysis.steps.items()]


class _Carrier:
    def __init__(self, old: TraceAnalysis, new: TraceAnalysis) -> None:
        self.old, self.new, self.steps = old, new, _same_steps(old, new)
        both = new.trace.with_tables_of(old.trace)
        self._node_map = functools.cache(lambda left, right: NodeMap(diff_snapshots(both, left, right)))
        self._calls = functools.cache(_calls)

    def state(self, state: State) -> State:
        path = StepPath(state["step"]) if state.get("step") in self.steps else self.old.trace.find(None)[0]
        tables = self.old.steps[path].table, self.new.steps[self.steps[path]].table
        old_names, new_names = ([entry.name for entry in table] for table in tables)
        entry = _entry(old_names, new_names, request_of({**state, "view": "explain"}).entry)
        carried = {
            **state,
            **{name: self.steps.get(state.get(name, ""), "") for name in ("against", "chosen")},
            **{name: self._nodes(state.get(name, ""), path) for name in ("node", "picked", "frame", "open")},
            "step": self.steps[path],
            "entry": "" if entry is None else str(entry),
            "why": "",
        }
        return {name: value for name, value in carried.items() if value}

    def _nodes(self, listed: str, path: StepPath) -> str:
        return ",".join(filter(None, (self.node(key, path) for key in listed.split(",")[:MAX_NODES])))

    def node(self, stable_id: str, path: StepPath, is_exact: bool = False) -> str:
        """Empty for a node that is gone. Unless `is_exact`, the node in its place stands for it."""
        if stable_id.startswith(OPERATORS):
            return OPERATORS + self._block(stable_id.removeprefix(OPERATORS), path)
        if stable_id.startswith(("section:", "block:")):
            return self._block(stable_id, path)
        kind, _, member = stable_id.partition(" ")
        if kind in (*GroupKind, "layer"):  # these are identified by their last member
            return (moved := self.node(member, path)) and f"{kind} {moved}"
        old, new = self.old.correspondence, self.new.correspondence
        before, after, seen = (
            old.timeline.after[path],
            new.timeline.after[self.steps[path]],
            old.parse_id(StableId(stable_id)),
        )
        place = old.follow(seen.place, old.timeline.versions[seen.version], before).place if seen else None
        if place and self.old.trace.is_model_file:
            place = self._imported_as(place, before, after)
        elif place and before.snapshot != after.snapshot:
            node_map = self._node_map(before.snapshot, after.snapshot)
            place = node_map.counterpart(place, 0) or (None if is_exact else node_map.stand_in(place, 0)[0])
        return new.first_seen([place], after)[0].stable_id if place else ""

    def _block(self, key: str, path: StepPath) -> str:
        """A block with no name has only a number, so a block or a section is found by an operator in its middle."""
        members = [call for call, holders in self._calls(self.old, path).items() if key in holders]
        moved = self.node(members[len(members) // 2], path) if members else ""
        section, block = self._calls(self.new, self.steps[path]).get(moved, (key, key))
        return section if key.startswith("section:") else block

    def _imported_as(self, place: Place, before: ModuleVersion, after: ModuleVersion) -> Place | None:
        """The last call that the importer made of a node of the model file."""
        found = self.old.correspondence.node_at(before, place)
        layer = found[0].nodes[found[1]].raw.span if found else ""
        graph = self.new.graph(after.snapshot, entry_names(self.new.trace, after.snapshot)[0])
        calls = [node for node in graph.nodes if node.kind in CALLS and layer and layer_in(node.raw.span) == layer]
        return Place(graph.function, calls[-1].id) if calls else None


def _entry(old: list[str], new: list[str], position: int | None) -> int | None:
    """The new position of a table entry, found by its name, which may repeat. A renamed entry keeps its position."""
    if position is None or not 0 <= position < len(old):
        return None
    namesakes = [index for index, name in enumerate(new) if name == old[position]]
    return namesakes[min(old[:position].count(old[position]), len(namesakes) - 1)] if namesakes else position
