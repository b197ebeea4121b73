"""Follows a node from one step to another. Selection, history, names and explanations all use this one mapping."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, NewType

from passlens.passes.graph.diff.change import Change, ChangeKind
from passlens.passes.graph.diff.modules import ModuleDiff, diff_snapshots
from passlens.passes.graph.flatten import flatten
from passlens.passes.graph.functions import drawn_with, entry_names, outlined_names
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.node_map import NodeMap, place_in
from passlens.passes.graph.timeline import ModuleVersion, Timeline
from passlens.passes.trace import NodeId, Place, SnapshotKey, StepPath, Trace

# Identifies one node at every step. It encodes the module version and the place where the node first appears.
StableId = NewType("StableId", str)


class FirstSeen(NamedTuple):
    """Where a node first appears."""

    version: int
    place: Place

    @property
    def stable_id(self) -> StableId:
        return StableId(f"{self.version}:{self.place.function}:{self.place.node}")


@dataclass(frozen=True)
class LostAt:
    """The step that replaced, removed or created a node, and past which the node cannot be followed."""

    step: StepPath | None  # None where two steps were given unrelated modules
    is_forwards: bool = True  # False if the step created the node, and we followed it backwards
    change: Change | None = None


@dataclass(frozen=True)
class FollowResult:
    place: Place | None
    lost_at: LostAt | None = None  # if set, `place` is only the node that took this one's place

    @property
    def is_itself_or_a_copy(self) -> bool:
        """Relay computes a value again inside a composite, if it is also used outside."""
        return self.lost_at is None or self.lost_at.change is None or self.lost_at.change.kind is ChangeKind.SHARING


class Correspondence:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.graph = functools.cache(self._graph)
        self.diff = functools.cache(functools.partial(diff_snapshots, trace))
        # Unbounded: following one node uses every map, so a bounded cache would never hit.
        self.node_map = functools.cache(lambda left, right: NodeMap(self.any_diff(left, right)))
        self.places = functools.cache(self._places)
        self.stable_ids = functools.lru_cache(64)(self._stable_ids)
        self._callers = functools.cache(self._callers_of_outlined)
        self._verdicts = {(step.before, step.after): (step.equal, step.mismatch) for _, step in trace.walk()}

    @functools.cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.trace)

    def _graph(self, snapshot: SnapshotKey, function: str) -> Graph:
        return flatten(self.trace, snapshot, function, mark_empty=True)

    def any_diff(self, left: SnapshotKey, right: SnapshotKey) -> ModuleDiff:
        """Passes TVM's verdict if a step compared these snapshots, so that the step's cached diff is reused."""
        return self.diff(left, right, *self._verdicts.get((left, right), ()))

    def _callers_of_outlined(self, snapshot: SnapshotKey) -> dict[str, str]:
        outlined = outlined_names(self.trace, snapshot)
        entries = reversed(entry_names(self.trace, snapshot)) if outlined else ()
        return {
            name: entry for entry in entries for name in drawn_with(self.trace, snapshot, entry, outlined) - {entry}
        }

    def caller_of(self, graph: Graph) -> str | None:
        """The function inside which an outlined function is drawn."""
        return self._callers(graph.snapshot).get(graph.function)

    def _places(self, graph: Graph) -> list[Place]:
        """The Place of each node. The nodes of an outlined function are placed at the function's first call."""
        own = [place_in(graph, index) for index in range(len(graph.nodes))]
        caller = self.caller_of(graph)
        whole = self.graph(graph.snapshot, caller) if caller else None
        call = next((group.id for group in whole.groups if group.function == graph.function), None) if whole else None
        if whole is None or call is None:
            return own
        indices = (whole.position.get(NodeId(f"{call}/{place.node}")) for place in own)
        return [place if index is None else place_in(whole, index) for place, index in zip(own, indices)]

    def node_at(self, version: ModuleVersion, place: Place) -> tuple[Graph, int] | None:
        if place.function not in self.trace.snapshots[version.snapshot].functions:
            return None
        graph = self.graph(version.snapshot, place.function)
        index = graph.position.get(place.node)
        return None if index is None else (graph, index)

    def _link(self, version: ModuleVersion) -> tuple[NodeMap, int] | None:
        """The map between a version and its parent, and the version's side of it. None if their snapshots are equal."""
        if version.parent is None or version.parent.snapshot == version.snapshot:
            return None
        if version.precedes_parent:
            return self.node_map(version.snapshot, version.parent.snapshot), 0
        return self.node_map(version.parent.snapshot, version.snapshot), 1

    def _cross(self, followed: FollowResult, version: ModuleVersion, arrives: bool) -> FollowResult:
        """Follows a node between `version` and its parent: towards `version` if `arrives`, or else away from it."""
        link = self._link(version) if followed.place else None
        if link is None or followed.place is None:
            return followed
        node_map, side = link[0], 1 - link[1] if arrives else link[1]
        if counterpart := node_map.counterpart(followed.place, side):
            return FollowResult(counterpart, followed.lost_at)
        stand_in, change = node_map.stand_in(followed.place, side)
        return FollowResult(stand_in, followed.lost_at or LostAt(version.step, side == 0, change))

    def follow_along(
        self, place: Place, start: ModuleVersion, end: ModuleVersion
    ) -> Iterator[tuple[ModuleVersion, FollowResult]]:
        """The node at each version from `start` to `end`, both included."""
        followed, links = FollowResult(place), start.path_to(end)
        yield start, followed
        if links is None:
            yield end, FollowResult(None, LostAt(None))
        for version, arrives in links or ():
            followed = self._cross(followed, version, arrives)
            yield version if arrives or not version.parent else version.parent, followed

    def follow(self, place: Place, start: ModuleVersion, end: ModuleVersion) -> FollowResult:
        *_, (_, followed) = self.follow_along(place, start, end)
        return followed

    def sources_along(self, places: list[Place], end: ModuleVersion) -> Iterator[tuple[ModuleVersion, list[Place]]]:
        """All that some nodes were made from, at each version from `end` back to the first."""
        for version in end.lineage():
            yield version, places
            if version.precedes_parent:
                followed = (self._cross(FollowResult(place), version, arrives=False).place for place in places)
                places = [*filter(None, followed)]
            elif link := self._link(version):
                places = [*dict.fromkeys(source for place in places for source in link[0].sources(place))]

    def everywhere(self, place: Place, start: ModuleVersion) -> dict[ModuleVersion, FollowResult]:
        found, version = {start: FollowResult(place)}, start
        while version.parent:
            found[version.parent] = self._cross(found[version], version, arrives=False)
            version = version.parent
        for version in self.timeline.versions:  # parents come first
            if version not in found and version.parent:
                found[version] = self._cross(found[version.parent], version, arrives=True)
            elif version not in found:
                found[version] = FollowResult(None, LostAt(None))
        return found

    def first_seen(self, places: list[Place], version: ModuleVersion) -> list[FirstSeen]:
        starts: dict[int, FirstSeen] = {}
        pending = dict(enumerate(places))
        while pending:
            link, earlier = self._link(version), pending if version.parent else {}
            if link:
                found = ((number, link[0].counterpart(place, link[1])) for number, place in pending.items())
                earlier = {number: place for number, place in found if place}
            if earlier is not pending:
                starts.update(
                    (number, FirstSeen(version.number, pending[number])) for number in pending.keys() - earlier.keys()
                )
            pending, version = earlier, version.parent or version
        return [starts[number] for number in range(len(places))]

    def origins(self, places: list[Place], version: ModuleVersion) -> list[Place | None]:
        """For each node, the node of the first module that it is, or that a small rewrite made it from."""
        found: list[Place | None] = [*places]
        for node_map, side in filter(None, map(self._link, version.lineage())):
            found = [place and node_map.origin(place, side) for place in found]
        return found

    def _stable_ids(self, graph: Graph, version: ModuleVersion) -> list[StableId]:
        return [seen.stable_id for seen in self.first_seen(self.places(graph), version)]

    def parse_id(self, stable_id: StableId) -> FirstSeen | None:
        found = re.fullmatch(r"(\d{1,9}):(.+):([^:]+)", stable_id, re.S)
        if not found or int(found[1]) >= len(self.timeline.versions):
            return None
        return FirstSeen(int(found[1]), Place(found[2], NodeId(found[3])))

    def history(self, everywhere: dict[ModuleVersion, FollowResult]) -> Iterator[tuple[StepPath, list[Change]]]:
        """What each pass did to a node, or to the node that took its place."""
        for version in self.timeline.versions:
            if version.on_side_branch or not version.step or not version.parent:
                continue
            before, after = everywhere[version.parent], everywhere[version]
            use_before = before.place and (after.lost_at or not before.lost_at)
            side, place = (0, before.place) if use_before else (1, after.place)
            link = self._link(version) if place else None
            touching = link[0].changes_at(place, side) if link and place else []
            if changes := [change for change in touching if not change.consequence or change.kind is ChangeKind.TYPE]:
                yield version.step, changes
