"""What models ask of a back end: the entries that they use, and what they leave on the host."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from passlens.passes.analysis.offload.amounts import Amount
from passlens.passes.analysis.offload.coverage import Coverage
from passlens.passes.analysis.offload.work import work_of
from passlens.passes.analysis.placement import Placements
from passlens.passes.analysis.suggest.suggestions import for_host
from passlens.passes.graph import op_counts
from passlens.passes.graph.graph import Graph, GroupKind


@dataclass
class OnHost:
    """An operator, or a chain of several that one pattern could take."""

    ops: tuple[str, ...]
    name: str  # of a chain, as `suggest` would name its pattern
    sites: int
    work: int  # estimated
    shares: float  # the sum of its shares of each model's work, so that a large model does not hide a small one
    models: list[str]


@dataclass
class Demand:
    matches: dict[str, int] = field(default_factory=dict)  # by entry
    on_host: list[OnHost] = field(default_factory=list)  # the costliest first
    models: int = 1

    @property
    def unmatched(self) -> list[str]:
        return [name for name, count in self.matches.items() if not count]

    def mean_share(self, own: OnHost) -> float:
        return own.shares / self.models

    @property
    def operators(self) -> list[OnHost]:
        return [own for own in self.on_host if len(own.ops) == 1]

    @property
    def chains(self) -> list[OnHost]:
        return [own for own in self.on_host if len(own.ops) > 1]


def demand_of(model: str, coverage: Coverage) -> Demand:
    demand, placements = Demand(), coverage.placements

    def add(ops: tuple[str, ...], name: str, sites: int, work: Amount) -> None:
        share = work.estimate / (coverage.total.work.estimate or 1)
        demand.on_host.append(OnHost(ops, name, sites, work.estimate, share, [model]))

    for path, step in placements.deciding.items():
        # Right after the pass, since a later one may dissolve a composite.
        graphs = Placements(placements.correspondence, path).graphs if step.table else []
        composites = op_counts.group_counts(graphs, GroupKind.COMPOSITE)
        demand.matches.update((entry.name, composites[entry.name]) for entry in step.table)
    host: dict[Graph, set[int]] = {}
    for graph, index in coverage.host_calls():
        host.setdefault(graph, set()).add(index)
        op = coverage.title_of(graph, index)
        add((op,), op, 1, work_of(graph, index))
    for chain in (own for own in for_host(host) if len(own.ops) > 1):
        add((*chain.ops,), chain.name, len(chain.sites), chain.work)
    return together([demand])


def together(demands: Iterable[Demand]) -> Demand:
    matches, models = Counter[str](), 0
    alike: dict[tuple[str, ...], list[OnHost]] = {}
    for demand in demands:
        matches.update(demand.matches)
        models += demand.models
        for own in demand.on_host:
            alike.setdefault(own.ops, []).append(own)
    on_host = [
        OnHost(
            ops,
            listed[0].name,
            sum(own.sites for own in listed),
            sum(own.work for own in listed),
            sum(own.shares for own in listed),
            [*dict.fromkeys(model for own in listed for model in own.models)],
        )
        for ops, listed in alike.items()
    ]
    return Demand(dict(matches), sorted(on_host, key=lambda own: (-own.shares, own.ops)), models)
