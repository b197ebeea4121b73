"""Ranks the misses of a whole pattern table, and names their nodes as the pass's input names them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from passlens.passes.analysis.placement import Placements, end_of_pipeline
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.names import Naming, NodeName
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import CALLS, Cause, FixKind, Miss, NodeId, Place, Prose, Step, StepPath

SHORT_TABLE = 30  # entries; in a longer table, most entries were never meant for this model
FAULTS = (Cause.ERROR, Cause.UNEXPLAINED)


@dataclass(frozen=True)
class ListedMiss:
    position: int  # of its entry in the table
    rank: int  # among that entry's misses
    name: str
    miss: Miss = field(compare=False)


class SiteOfMiss(NamedTuple):
    listed: ListedMiss
    number: int

    @property
    def importance(self) -> tuple[object, ...]:
        return self.listed.miss.is_far, *importance(self.listed)

    @property
    def is_decisive(self) -> bool:
        """Whether this miss is all that keeps the pattern from matching."""
        miss = self.listed.miss
        return not miss.is_far and (not miss.also or bool(miss.fix and miss.fix.verified))


class Explanation:
    """Each entry sees the module as the earlier entries left it. This class maps its nodes back to the pass's input."""

    def __init__(self, naming: Naming, path: StepPath, step: Step) -> None:
        self.naming = naming
        self.correspondence = naming.correspondence
        self.path = path
        self.step = step
        self.input = self.correspondence.timeline.before[path]
        listed = (
            ListedMiss(position, rank, entry.name, miss)
            for position, (entry, result) in enumerate(zip(step.table, step.explanation))
            for rank, miss in enumerate(result.listed_misses)
        )
        self.is_narrowed = False  # to the misses in one function
        self.listed = sorted(listed, key=importance)
        self.placements = Placements(self.correspondence, end_of_pipeline(self.correspondence, path))
        self.is_left = functools.cache(self._is_left)
        self.operators_of = functools.cache(self._operators_of)
        self._at_input = functools.cache(self._places_at_input)
        self._input_names = functools.cache(self._names_in_input)

    def version_of(self, position: int) -> ModuleVersion:
        return self.correspondence.timeline.seen_by_entry(self.path, self.step.explanation[position].snapshot)

    def graph_of(self, position: int, function: str) -> Graph:
        return self.correspondence.graph(self.step.explanation[position].snapshot, function)

    def _places_at_input(self, version: ModuleVersion, function: str) -> list[Place | None]:
        places = self.correspondence.places(self.correspondence.graph(version.snapshot, function))
        followed = (self.correspondence.follow(place, version, self.input) for place in places)
        return [node.place if node.is_itself_or_a_copy else None for node in followed]

    def places_at_input(self, position: int, function: str) -> list[Place | None]:
        """The place in the pass's input of each node of a function, as the entry at `position` saw that function."""
        return self._at_input(self.version_of(position), function)

    def _names_in_input(self, function: str) -> list[NodeName]:
        return self.naming.names(self.correspondence.graph(self.input.snapshot, function))

    def name_of(self, position: int, function: str, node: NodeId) -> NodeName | None:
        """The name in the pass's input of a node that an entry saw. None if an earlier entry made the node."""
        index = self.graph_of(position, function).find(node)
        return None if index is None else self._name_at(self.places_at_input(position, function)[index])

    def names_in(self, position: int, function: str) -> list[NodeName]:
        """`name_of` for each node of a function."""
        nodes, places = self.graph_of(position, function).nodes, self.places_at_input(position, function)
        return [self._name_at(place) or NodeName(node.title, "", function) for node, place in zip(nodes, places)]

    def _name_at(self, place: Place | None) -> NodeName | None:
        found = self.correspondence.node_at(self.input, place) if place else None
        return self._input_names(found[0].function)[found[1]] if found else None

    def at_site(self, listed: ListedMiss, number: int) -> Miss:
        """The miss with the nodes and values of one site. Its fix and other branches still describe the first site."""
        miss = listed.miss
        if not number:
            return miss
        variant = next((variant for variant in miss.variants if number in variant.sites), None)
        source, model = variant or miss, miss.sites[variant.sites[0] if variant else 0]
        to_site = _site_map(self.graph_of(listed.position, miss.function), model, miss.sites[number])

        def marks(own: list[tuple[int, NodeId]]) -> list[tuple[int, NodeId]]:
            return [(part, to_site(node) or NodeId("")) for part, node in own]

        def words(text: Prose) -> Prose:
            return Prose(tuple(replace(piece, node=piece.node and to_site(piece.node)) for piece in text.pieces))

        return replace(
            miss,
            sites=[miss.sites[number]],
            message=words(source.message),
            also=[*map(words, source.also)],
            check=source.check,
            held=marks(source.held),
            failed=marks(source.failed),
        )

    def failing_places(self, listed: ListedMiss) -> list[Place | None]:
        """For each site, the node of the pass's input at which the match fails, or else the site's root."""
        graph = self.graph_of(listed.position, listed.miss.function)
        places, found = self._at_input(self.version_of(listed.position), listed.miss.function), []
        for number, site in enumerate(listed.miss.sites):
            nodes = [*(node for _, node in self.at_site(listed, number).failed[:1]), site[0]]
            found.append(next((places[i] for i in map(graph.find, nodes) if i is not None and places[i]), None))
        return found

    def operators_at(self, position: int, function: str, nodes: Iterable[NodeId]) -> set[Place]:
        """The calls among some nodes that an entry saw, as places in the pass's input."""
        graph, places = self.graph_of(position, function), self._at_input(self.version_of(position), function)
        calls = (index for index in map(graph.find, nodes) if index is not None and graph.nodes[index].kind in CALLS)
        return set(filter(None, (places[index] for index in calls)))

    def _taken_at_each_site(self, listed: ListedMiss) -> list[set[Place]]:
        miss = listed.miss
        counts = miss.taken or map(len, miss.sites)  # a version 1 trace does not record how many were taken
        return [
            self.operators_at(listed.position, miss.function, site[:count]) for site, count in zip(miss.sites, counts)
        ]

    def _operators_of(self, listed: ListedMiss) -> set[Place]:
        return set().union(*self._taken_at_each_site(listed))

    @functools.cached_property
    def would_take(self) -> dict[Place, list[SiteOfMiss]]:
        """For each operator of the input, the misses that would have taken it if they had matched."""
        found: dict[Place, list[SiteOfMiss]] = {}
        for listed in self.listed:
            for number, operators in enumerate(self._taken_at_each_site(listed)):
                for place in operators:
                    found.setdefault(place, []).append(SiteOfMiss(listed, number))
        return found

    @functools.cached_property
    def obstacles(self) -> dict[Place, SiteOfMiss]:
        """The operators that obstruct a near miss, each with the most important such miss."""
        found: dict[Place, SiteOfMiss] = {}
        for listed in (near for near in self.listed if near.miss.is_obstructed and not near.miss.is_far):
            for number, place in enumerate(self.failing_places(listed)):
                if place:
                    found.setdefault(place, SiteOfMiss(listed, number))
        return found

    def _is_left(self, place: Place) -> bool:
        """Whether an operator ends on the host. Always true for a rewrite, which is explained on its own result."""
        if self.step.rewrites or not self.step.after:
            return True
        placement = self.placements.placement_of(place, self.input)
        return placement.is_on_host and not placement.composite

    def matters(self, listed: ListedMiss) -> bool:
        """True for a fault, and for a near miss that leaves operators on the host or whose entry has no match."""
        miss, has_no_match = listed.miss, not self.step.explanation[listed.position].matches
        if miss.cause in FAULTS or miss.is_far:
            return miss.cause in FAULTS
        roots = (site[0] for site in miss.sites)
        if self.step.rewrites and not self.operators_at(listed.position, miss.function, roots):
            return False  # its root is a node that the rewrite made
        return has_no_match or any(map(self.is_left, self.operators_of(listed)))

    @functools.cached_property
    def headline(self) -> list[ListedMiss]:
        """Of the misses that matter, the best for each part of the graph that stays on the host."""
        chosen: list[ListedMiss] = []
        reported: set[Place] = set()
        for listed in filter(self.matters, self.listed):
            left, miss = set(filter(self.is_left, self.operators_of(listed))), listed.miss
            is_fault = miss.cause in FAULTS and all(miss.found != other.miss.found for other in chosen)
            # In a short table, report one miss for every entry that has no match.
            is_unmatched_entry = (
                len(self.step.table) <= SHORT_TABLE
                and not self.step.explanation[listed.position].matches
                and all(other.position != listed.position for other in chosen)
            )
            is_proven = miss.fix is not None and miss.fix.verified
            needed = 0 if miss.holds >= 0.85 or is_proven else len(self.operators_of(listed)) / 2
            if is_fault or is_unmatched_entry or (not miss.covered and len(left - reported) > needed):
                chosen.append(listed)
                reported |= left
        return chosen

    @property
    def near_misses(self) -> int:
        """The sites of the headline's misses. Every count of near misses is this one."""
        return sum(listed.miss.count for listed in self.headline)

    def misses_of(self, position: int) -> list[ListedMiss]:
        return sorted((listed for listed in self.listed if listed.position == position), key=lambda listed: listed.rank)

    def miss_at(self, position: int, rank: int) -> ListedMiss:
        """Also a miss that only the funnel leads to."""
        return ListedMiss(position, rank, self.step.table[position].name, self.step.explanation[position].misses[rank])

    def keep_function(self, function: str) -> None:
        self.is_narrowed = True
        self.listed = [listed for listed in self.listed if listed.miss.function == function]


def _site_map(graph: Graph, model: list[NodeId], own: list[NodeId]) -> Callable[[NodeId], NodeId | None]:
    """Maps a node of the site `model`, or an operand of such a node, to the corresponding node of the site `own`."""
    listed = dict(zip(model, own) if len(model) == len(own) else zip(model[:1], own))
    pairs = ((graph.find(left), graph.find(right)) for left, right in listed.items())
    operands = {
        operand: graph.nodes[other].id
        for left, right in pairs
        if left is not None and right is not None
        for operand, other in zip(graph.nodes[left].inputs, graph.nodes[right].inputs)
    }

    def corresponding(node: NodeId) -> NodeId | None:
        index = graph.find(node)
        return listed.get(node) or (None if index is None else operands.get(index))

    return corresponding


def importance(listed: ListedMiss) -> tuple[object, ...]:
    miss = listed.miss
    # A fix to the pipeline ranks above one that widens the pattern until it fits.
    needs_edit = not (miss.fix and miss.fix.verified and miss.fix.kind is FixKind.PIPELINE)
    return miss.covered, miss.cause not in FAULTS, miss.holds < 1, needs_edit, -miss.holds, -miss.size, -miss.count
