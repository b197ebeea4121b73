"""Makes suggestions from a recording, and has the engine count their matches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from passlens.passes.analysis.offload.amounts import Amount
from passlens.passes.analysis.patterns import fixes
from passlens.passes.analysis.suggest import suggestions
from passlens.passes.analysis.suggest.suggestions import Call, Suggestion, work_in
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.compiled_regions import compiled_regions, operators_of
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.functions import own_entry_names
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.protocol.requests import EntryMatches, NewEntry, TryEntries
from passlens.passes.trace import BadInput, NodeKind, PartKind, Place, SnapshotKey, StepPath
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
        self.path = next(iter(tables[-1:] or [path for path, step in deciding.items() if step.annotates]), None)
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

    @cached_property
    def total_work(self) -> Amount:
        """Of the module in which a new entry is matched."""
        snapshot = self.version.snapshot
        graphs = [self.correspondence.graph(snapshot, name) for name in own_entry_names(self.analysis.trace, snapshot)]
        return work_in(operators_of(graphs, compiled_regions(self.correspondence, self.version)))

    @cached_property
    def _on_host(self) -> list[Call]:
        """The calls of that module which end up on the host, outside every composite."""
        placements = self.placements
        places = (
            Place(graph.function, graph.nodes[index].id)
            for graph, index in placements.calls()
            if not placements.target_of(graph, index) and not graph.title_around(index, GroupKind.COMPOSITE)
        )
        found = (self._node_to_match(place, placements.end) for place in places)
        return [call for call in dict.fromkeys(found) if call and call[0].nodes[call[1]].kind is NodeKind.CALL]

    def for_host(self, function: str | None = None) -> list[Suggestion]:
        host: dict[Graph, set[int]] = {}
        for graph, index in self._on_host:
            if function in (None, graph.function):
                host.setdefault(graph, set()).add(index)
        suggested = suggestions.for_host(host)
        entries = {
            frozenset(part.text for part in entry.parts if part.kind is PartKind.OP): entry.name
            for entry in reversed(self.step.table if self.step else [])
        }
        for suggestion in suggested:
            suggestion.resembles = entries.get(frozenset(suggestion.ops), "")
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
        suggestion.work = work_in(set(suggestion.calls).intersection(self._on_host))
        return self._with_unique_names([suggestion])[0]

    def _with_unique_names(self, suggested: list[Suggestion]) -> list[Suggestion]:
        taken = set(self.table)
        for suggestion in sorted(suggested, key=lambda suggestion: -suggestion.work.estimate):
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
        recording, answers = try_entries(numbers[self.path] if self.path else None, TryEntries(entries))
        if recording.interrupted:
            raise KeyboardInterrupt
        if not answers:
            for suggestion in suggested:
                suggestion.error = " ".join(recording.trace.notes[-1:]) or "The engine did not get as far as trying it."
        for suggestion, tried in zip(suggested, answers):
            suggestion.matches, suggestion.error = tried.matches, tried.error
            suggestion.matches_after_the_others = None if tried.error else tried.matches_after_the_others
            suggestion.left_out = tried.left_out
            suggestion.costs = {name: -gain for name, gain in zip(self.table, tried.gains) if gain < 0}
        if answers and answers[-1].snapshot:
            both = Correspondence(recording.trace.with_tables_of(self.analysis.trace))
            self._read_result(suggested, both, answers[-1].snapshot)

    def _read_result(self, suggested: list[Suggestion], both: Correspondence, result: SnapshotKey) -> None:
        """A pattern may also match nodes that it was not made for, so its work is that of TVM's matches."""
        before = self.version.snapshot
        node_map = both.node_map(before, result)
        taken: dict[str, list[Call]] = {}
        for graph, index in self._on_host:
            if place := node_map.counterpart(self.correspondence.places(graph)[index], 0):
                after = both.graph(result, place.function)
                composite = after.title_around(after.position[place.node], GroupKind.COMPOSITE)
                taken.setdefault(composite, []).append((graph, index))
        for suggestion in (suggestion for suggestion in suggested if not suggestion.error):
            name, (graph, _) = f"{self.target}.{suggestion.name}", suggestion.sites[0]
            suggestion.work = work_in(taken.get(name, ()))
            if len(suggested) == 1:
                site = [graph.nodes[index].id for _, index in suggestion.calls[: len(suggestion.ops)]]
                suggestion.takes_its_site = fixes.is_one_composite(both, before, graph.function, site, result, name)
