"""The one answer to "which node is this, at that step?". Selection, history, names and explanations all ask here."""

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

# Equal at every step for one node, and for no other. It names the moment and the place at which the node first is.
LastingId = NewType("LastingId", str)


class Birth(NamedTuple):
    version: int
    place: Place

    @property
    def lasting_id(self) -> LastingId:
        return LastingId(f"{self.version}:{self.place.function}:{self.place.node}")


@dataclass(frozen=True)
class Loss:
    """Where a node stopped being itself."""

    step: StepPath | None  # None where two steps were given unrelated modules
    is_forwards: bool = True  # otherwise the step made the node, and we looked before it
    change: Change | None = None


@dataclass(frozen=True)
class Followed:
    place: Place | None
    loss: Loss | None = None  # with one, `place` is only what stands in for the node

    @property
    def is_itself_or_a_copy(self) -> bool:
        """Relay computes a value again inside a composite, if it is also used outside."""
        return self.loss is None or self.loss.change is None or self.loss.change.kind is ChangeKind.SHARING


class Correspondence:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.graph = functools.cache(self._graph)
        self.diff = functools.cache(functools.partial(diff_snapshots, trace))
        # Unbounded: following one node crosses them all, so a bounded cache would never hit.
        self.crossing = functools.cache(lambda left, right: NodeMap(self.any_diff(left, right)))
        self.places = functools.cache(self._places)
        self.lasting_ids = functools.lru_cache(64)(self._lasting_ids)
        self._callers = functools.cache(self._callers_of_outlined)
        self._verdicts = {(step.before, step.after): (step.equal, step.mismatch) for _, step in trace.walk()}

    @functools.cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.trace)

    def _graph(self, snapshot: SnapshotKey, function: str) -> Graph:
        return flatten(self.trace, snapshot, function, mark_empty=True)

    def any_diff(self, left: SnapshotKey, right: SnapshotKey) -> ModuleDiff:
        """A step's own where there is one, so that it is made once."""
        return self.diff(left, right, *self._verdicts.get((left, right), ()))

    def _callers_of_outlined(self, snapshot: SnapshotKey) -> dict[str, str]:
        outlined = outlined_names(self.trace, snapshot)
        entries = reversed(entry_names(self.trace, snapshot)) if outlined else ()
        return {
            name: entry for entry in entries for name in drawn_with(self.trace, snapshot, entry, outlined) - {entry}
        }

    def caller_of(self, graph: Graph) -> str | None:
        """For an outlined function: the function in whose picture it is drawn."""
        return self._callers(graph.snapshot).get(graph.function)

    def _places(self, graph: Graph) -> list[Place]:
        """Of each node. Those of an outlined function, drawn by itself, are where its first call has them."""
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
        """What lies between a moment and its parent, and the moment's side of it. None if they are one snapshot."""
        if version.parent is None or version.parent.snapshot == version.snapshot:
            return None
        if version.precedes_parent:
            return self.crossing(version.snapshot, version.parent.snapshot), 0
        return self.crossing(version.parent.snapshot, version.snapshot), 1

    def _cross(self, followed: Followed, version: ModuleVersion, arrives: bool) -> Followed:
        """Over the link of `moment`, which is the end that we arrive at or the one that we leave."""
        link = self._link(version) if followed.place else None
        if link is None or followed.place is None:
            return followed
        crossing, side = link[0], link[1] ^ arrives
        if counterpart := crossing.counterpart(followed.place, side):
            return Followed(counterpart, followed.loss)
        stand_in, change = crossing.stand_in(followed.place, side)
        return Followed(stand_in, followed.loss or Loss(version.step, side == 0, change))

    def journey(
        self, place: Place, start: ModuleVersion, end: ModuleVersion
    ) -> Iterator[tuple[ModuleVersion, Followed]]:
        """The node at each moment on the way, the first and the last included."""
        followed, way = Followed(place), start.path_to(end)
        yield start, followed
        if way is None:
            yield end, Followed(None, Loss(None))
        for version, arrives in way or ():
            followed = self._cross(followed, version, arrives)
            yield version if arrives or not version.parent else version.parent, followed

    def follow(self, place: Place, start: ModuleVersion, end: ModuleVersion) -> Followed:
        *_, (_, followed) = self.journey(place, start, end)
        return followed

    def everywhere(self, place: Place, start: ModuleVersion) -> dict[ModuleVersion, Followed]:
        found, version = {start: Followed(place)}, start
        while version.parent:
            found[version.parent] = self._cross(found[version], version, arrives=False)
            version = version.parent
        for version in (each for each in self.timeline.versions if each not in found):  # parents come first
            found[version] = (
                self._cross(found[version.parent], version, True) if version.parent else Followed(None, Loss(None))
            )
        return found

    def births(self, places: list[Place], version: ModuleVersion) -> list[Birth]:
        births: dict[int, Birth] = {}
        alive = dict(enumerate(places))
        while alive:
            link, earlier = self._link(version), alive if version.parent else {}
            if link:
                found = ((number, link[0].counterpart(place, link[1])) for number, place in alive.items())
                earlier = {number: place for number, place in found if place}
            if earlier is not alive:
                births.update(
                    (number, Birth(version.number, alive[number])) for number in alive.keys() - earlier.keys()
                )
            alive, version = earlier, version.parent or version
        return [births[number] for number in range(len(places))]

    def _lasting_ids(self, graph: Graph, version: ModuleVersion) -> list[LastingId]:
        return [birth.lasting_id for birth in self.births(self.places(graph), version)]

    def birth_of(self, lasting: LastingId) -> Birth | None:
        found = re.fullmatch(r"(\d{1,9}):(.+):([^:]+)", lasting, re.S)
        if not found or int(found[1]) >= len(self.timeline.versions):
            return None
        return Birth(int(found[1]), Place(found[2], NodeId(found[3])))

    def history(self, everywhere: dict[ModuleVersion, Followed]) -> Iterator[tuple[StepPath, list[Change]]]:
        """What each pass did to a node, or to what stands in for it."""
        for version in self.timeline.versions:
            if version.is_aside or not version.step or not version.parent:
                continue
            before, after = everywhere[version.parent], everywhere[version]
            side, place = (0, before.place) if before.place and (after.loss or not before.loss) else (1, after.place)
            link = self._link(version) if place else None
            touching = link[0].changes_at(place, side) if link and place else []
            if told := [change for change in touching if not change.consequence or change.kind is ChangeKind.TYPE]:
                yield version.step, told
