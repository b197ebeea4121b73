"""What is offloaded and what is not, by operators and by estimated work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from passlens.passes.analysis.offload.amounts import Amount, total
from passlens.passes.analysis.offload.decisions import Decision, Decisions
from passlens.passes.analysis.offload.work import bytes_of, work_of
from passlens.passes.graph import op_counts
from passlens.passes.graph.edge_paths import paths_into, value_on
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.graph.names import Naming, NodeName
from passlens.passes.trace import Cause, NodeKind, Place

HOST = ""
_FOR_ANY_OPERATOR = (Cause.ERROR, Cause.LATER_PASS, Cause.NO_TARGET, Cause.UNEXPLAINED)


@dataclass
class Share:
    operators: int = 0
    work: Amount = Amount()


@dataclass
class HostGroup:
    """Calls to one operator that are on the host for one reason."""

    op: str
    decision: Decision
    work: Amount = Amount()
    names: list[NodeName] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)


@dataclass
class HostRow:
    """The groups that one sentence explains, such as the operators of one miss. The costliest is first."""

    groups: list[HostGroup]
    decision: Decision

    @property
    def first(self) -> HostGroup:
        return self.groups[0]

    @property
    def count(self) -> int:
        return sum(len(group.names) for group in self.groups)

    @property
    def work(self) -> Amount:
        return total(group.work for group in self.groups)


@dataclass
class Traffic:
    values: int = 0
    bytes: Amount = Amount()


class Coverage:
    def __init__(self, decisions: Decisions, naming: Naming, function: str | None = None) -> None:
        self.decisions = decisions
        self.placements = placements = decisions.placements
        self.naming = naming
        self.calls = [(graph, index) for graph, index in placements.calls() if _lies_in(graph, index, function)]
        self.graphs = [graph for graph in placements.graphs if function in (None, graph.function)]
        self._compiled = [region for (graph, _), region in placements.compiled.items() if graph in self.graphs]
        works: dict[str, list[Amount]] = {}
        for graph, index in self.calls:
            works.setdefault(placements.target_of(graph, index), []).append(work_of(graph, index))
        self.shares = {target: Share(len(own), total(own)) for target, own in works.items()}
        self.on_host = self.shares.get(HOST, Share())
        self.total = Share(len(self.calls), total(share.work for share in self.shares.values()))
        self.offloaded = Share(self.total.operators - self.on_host.operators, self.total.work - self.on_host.work)

    @property
    def regions(self) -> Counter[str]:
        return op_counts.group_counts(self.graphs, GroupKind.REGION) + Counter(own.target for own in self._compiled)

    @property
    def empty_regions(self) -> int:
        return op_counts.empty_regions(self.graphs)

    @property
    def composites(self) -> Counter[str]:
        compiled = Counter(title for region in self._compiled for title in region.composites)
        return op_counts.group_counts(self.graphs, GroupKind.COMPOSITE) + compiled

    def title_of(self, graph: Graph, index: int) -> str:
        """The call's operator. A kernel goes by its own name, unless it was lowered after the passes that decide."""
        node = graph.nodes[index]
        return self.decisions.lowered_from(graph, index, self.placements.version_of(graph)) or node.kernel or node.op

    def host_calls(self) -> Iterator[tuple[Graph, int]]:
        return (call for call in self.calls if not self.placements.target_of(*call))

    @cached_property
    def host(self) -> list[HostGroup]:
        """The groups of host calls, the costliest first."""
        return self._groups_of(self.host_calls())

    def _groups_of(self, calls: Iterable[tuple[Graph, int]]) -> list[HostGroup]:
        groups: dict[object, HostGroup] = {}
        for graph, index in calls:
            op = self.decisions.lowered_from(graph, index, self.placements.end) or graph.nodes[index].op
            place = Place(graph.function, graph.nodes[index].id)
            decision = self.decisions.of(place, self.placements.end)
            group = groups.setdefault((op, decision.likeness), HostGroup(op, decision))
            group.decision = group.decision.joined_by(decision)
            group.work += work_of(graph, index)
            group.names.append(self.decisions.name_of(place, self.placements.end, self.naming))
            group.places.append(place)
        return sorted(groups.values(), key=lambda group: (-group.work.estimate, -len(group.names)))

    @cached_property
    def host_rows(self) -> list[HostRow]:
        return _rows(self.host)

    def rows_of(self, calls: Iterable[tuple[Graph, int]]) -> list[HostRow]:
        """For some of the host's calls."""
        return _rows(self._groups_of(calls))

    @cached_property
    def traffic(self) -> Traffic:
        """The values that pass between regions, or between a region and the host. The model's inputs do not count."""
        traffic = Traffic()
        for graph in self.graphs:
            regions = [self._region_of(graph, index) for index in range(len(graph.nodes))]
            users = (index for index, node in enumerate(graph.nodes) if node.kind is NodeKind.CALL)
            crossing = {
                (value_on(graph, edge_path), regions[user])
                for user in users
                for edge_path in paths_into(graph, user)
                if regions[edge_path[0]] != regions[user] and graph.nodes[edge_path[0]].kind is NodeKind.CALL
            }
            traffic.values += len(crossing)
            traffic.bytes += total(bytes_of(graph, value) for value, _ in crossing)
        return traffic

    def _region_of(self, graph: Graph, index: int) -> Hashable:
        """None for the host."""
        if (graph, index) in self.placements.compiled:
            return graph.nodes[index]
        around = (graph.groups[number] for number in graph.enclosing(graph.nodes[index].group))
        return next((group for group in around if group.kind is GroupKind.REGION), None)


def _rows(groups: list[HostGroup]) -> list[HostRow]:
    """The costliest first."""
    rows: dict[object, HostRow] = {}
    for group in groups:
        decision = group.decision
        is_shared = decision.site or (decision.cause in _FOR_ANY_OPERATOR and not decision.rule)
        row = rows.setdefault((decision.likeness, "" if is_shared else group.op), HostRow([], decision))
        row.groups.append(group)
        row.decision = replace(row.decision, varies=True) if decision.varies else row.decision.joined_by(decision)
    return sorted(rows.values(), key=lambda row: (-row.work.estimate, -row.count))


def _lies_in(graph: Graph, index: int, function: str | None) -> bool:
    around = (graph.groups[number].function for number in graph.enclosing(graph.nodes[index].group))
    return function in (None, graph.function) or function in around
