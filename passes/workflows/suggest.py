"""Makes suggestions from a recording, and has the engine count their matches."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from passlens.passes.analysis.offload import suggestions
from passlens.passes.analysis.offload.suggestions import Suggestion
from passlens.passes.analysis.patterns import fixes
from passlens.passes.analysis.placement import annotates
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.protocol.requests import EntryMatches, NewEntry, TryEntries
from passlens.passes.trace import BadInput, NodeKind, PartKind, Place, StepPath
from passlens.passes.workflows.recording import Recording

DEFAULT_TARGET = "npu"


class Suggester:
    """A new entry is matched on the input of the last pattern pass, else of AnnotateTarget, else on the last module."""

    def __init__(self, analysis: TraceAnalysis, near: StepPath | None = None, target: str | None = None) -> None:
        self.analysis = analysis
        self.correspondence = analysis.correspondence
        self.placements = analysis.placements(near)
        deciding, timeline = self.placements.deciding, self.correspondence.timeline
        tables = [path for path, step in deciding.items() if step.table]
        self.path = next(iter(tables[-1:] or [path for path, step in deciding.items() if annotates(step)]), None)
        self.version = timeline.before[self.path] if self.path else self.placements.end
        self.step = deciding[self.path] if self.path else None
        self.table = [entry.name for entry in self.step.table] if self.step else []
        known = [name.partition(".")[0] for name in self.table if "." in name]
        self.target = target or next(
            iter(known or [target for step in deciding.values() for target in step.targets]), DEFAULT_TARGET
        )

    def _node_to_match(self, place: Place, version: ModuleVersion) -> tuple[Graph, int] | None:
        followed = self.correspondence.follow(place, version, self.version)
        if not followed.place or followed.lost_at:
            return None
        return self.correspondence.node_at(self.version, followed.place)

    def for_host(self, function: str | None = None) -> list[Suggestion]:
        free: dict[Graph, set[int]] = {}
        for graph, index in self.placements.calls():
            is_loose = not self.placements.target_of(graph, index) and not graph.title_around(
                index, GroupKind.COMPOSITE
            )
            place = Place(graph.function, graph.nodes[index].id)
            if (
                is_loose
                and function in (None, graph.function)
                and (found := self._node_to_match(place, self.placements.end))
            ):
                free.setdefault(found[0], set()).add(found[1])
        suggested = suggestions.for_host(free)
        entries = {
            frozenset(part.text for part in entry.parts if part.kind is PartKind.OP): entry.name
            for entry in reversed(self.step.table if self.step else [])
        }
        for suggestion in suggested:
            graph, members = suggestion.sites[0]
            calls = (graph.nodes[index] for index in members if graph.nodes[index].kind is NodeKind.CALL)
            suggestion.resembles = entries.get(frozenset(node.op for node in calls), "")
        return self._with_unique_names(suggested)

    def for_nodes(self, places: Sequence[tuple[Place, ModuleVersion]]) -> Suggestion:
        nodes = [self._node_to_match(place, version) for place, version in places]
        if None in nodes:
            place, version = places[nodes.index(None)]
            found = self.correspondence.node_at(version, place)
            where = f"the input of step {self.path}, {self.step.name}," if self.step else "the last module,"
            lost = found[0].nodes[found[1]].title if found else "one of these nodes"
            raise BadInput(f"a pattern would be matched in {where} where {lost} is gone. Choose the nodes there.")
        calls = [(graph, index) for graph, index in filter(None, nodes) if graph.nodes[index].kind is NodeKind.CALL]
        if len({graph for graph, _ in calls}) != 1:
            raise BadInput("choose one or more operators, all in one function.")
        graph, chosen = calls[0][0], {index for _, index in calls}
        names = {index: self.analysis.naming.name(graph, index) for index in chosen}
        described = {index: f"{name.title} ({name.printed or 'the result'})" for index, name in names.items()}
        suggestion = suggestions.for_nodes(graph, chosen, described)
        placements = (
            self.placements.placement_of(Place(graph.function, graph.nodes[index].id), self.version) for index in chosen
        )
        suggestion.goes_first = any(placement.composite for placement in placements)
        return self._with_unique_names([suggestion])[0]

    def _with_unique_names(self, suggested: list[Suggestion]) -> list[Suggestion]:
        taken = set(self.table)
        for suggestion in suggested:
            spellings = (suggestion.name + (f"_{number}" if number > 1 else "") for number in range(1, len(taken) + 2))
            suggestion.name = next(name for name in spellings if f"{self.target}.{name}" not in taken)
            taken.add(f"{self.target}.{suggestion.name}")
        return suggested

    def count(
        self,
        suggested: list[Suggestion],
        numbers: dict[StepPath, int],
        try_entries: Callable[[int | None, TryEntries], tuple[Recording, list[EntryMatches]]],
    ) -> None:
        """`numbers` says how the engine numbers the steps."""
        entries = [NewEntry(f"{self.target}.{new.name}", new.python, new.goes_first) for new in suggested]
        request = TryEntries(entries, keeps_results=len(suggested) == 1)
        recording, answers = try_entries(numbers[self.path] if self.path else None, request)
        if recording.interrupted:
            raise KeyboardInterrupt
        if not answers:
            for suggestion in suggested:
                suggestion.error = " ".join(recording.trace.notes[-1:]) or "The engine did not get as far as trying it."
        for suggestion, entry, tried in zip(suggested, entries, answers):
            suggestion.matches, suggestion.error = None if tried.error else tried.matches, tried.error
            suggestion.matches_after_the_others = None if tried.error else tried.matches_after_the_others
            suggestion.costs = {name: -gain for name, gain in zip(self.table, tried.gains) if gain < 0}
            if tried.snapshot:
                graph, members = suggestion.sites[0]
                site = [graph.nodes[index].id for index in members if graph.nodes[index].kind is NodeKind.CALL]
                both = Correspondence(recording.trace.with_tables_of(self.analysis.trace))
                suggestion.takes_its_site = fixes.is_one_composite(
                    both, graph.snapshot, graph.function, site, tried.snapshot, entry.name
                )
