"""For operators that the user names: where they end up, why, and which misses they are part of."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from passlens.passes.analysis.offload.decisions import Decision, Decisions
from passlens.passes.analysis.patterns.explanations import Explanation, ListedMiss
from passlens.passes.analysis.placement import Ending, Placement
from passlens.passes.graph.functions import own_entry_names
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.names import Naming, NodeName
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import BadInput, NodeKind, Place, Trace, near_name


@dataclass
class OperatorReport:
    """The report on one operator, or on several with the same outcome."""

    op: str
    function: str
    placement: Placement
    decision: Decision | None  # none if it is offloaded
    misses: list[ListedMiss]  # of the chosen pattern pass
    type: str  # the first operator's
    version: ModuleVersion  # the version in which the operators have these names
    names: list[NodeName] = field(default_factory=list)


class OperatorReports:
    def __init__(self, decisions: Decisions, naming: Naming, explanation: Explanation | None) -> None:
        self.decisions = decisions
        self.placements = decisions.placements
        self.correspondence = naming.correspondence
        self.naming = naming
        self.explanation = explanation

    def report(self, graph: Graph, index: int, place: Place, version: ModuleVersion) -> OperatorReport:
        node, explanation = graph.nodes[index], self.explanation
        followed = explanation and self.correspondence.follow(place, version, explanation.input)
        input_place = followed.place if followed and not followed.lost_at else None
        placement = self.placements.placement_of(place, version)
        if explanation and input_place and not explanation.step.after:
            placement = Placement(Ending.RAISED, _would_take(explanation, input_place))
        last_version, last_place, _ = self.placements.last_seen(place, version)
        decision = self.decisions.of(last_place, last_version) if placement.is_on_host else None
        sites = explanation.would_take.get(input_place, []) if explanation and input_place else []
        if decision and explanation and explanation.step.rewrites and sites and not self.placements.deciding:
            site = min(sites, key=lambda site: site.importance)
            decision = Decision(site.listed.miss.cause, explanation.path, site)
        misses = list(dict.fromkeys(site.listed for site in sites if not site.listed.miss.covered))
        ty = self.correspondence.trace.type_text(node.raw.type)
        return OperatorReport(node.title, graph.function, placement, decision, misses, ty, version)

    def reports(self, asked: str, function: str | None, versions: list[ModuleVersion]) -> list[OperatorReport]:
        """Reports on an operator or a named node, in the first of the versions that has it."""
        alike: dict[object, OperatorReport] = {}
        version, found = find_calls(self.naming, asked, function, versions)
        for graph, index, place in found:
            report = self.report(graph, index, place, version)
            placement, decision = report.placement, report.decision
            outcome = (
                placement.ending,
                placement.composite,
                placement.target,
                placement.lost_at and placement.lost_at.step,
                decision and decision.likeness,
            )
            first = alike.setdefault((report.op, graph.function, *outcome), report)
            first.names.append(self.naming.name(graph, index))
            first.decision = first.decision.joined_by(decision) if first.decision and decision else None
        return sorted(
            alike.values(), key=lambda report: (not report.decision, report.placement.ending is Ending.COMPOSITE)
        )


Found = tuple[Graph, int, Place]


def _calls(
    naming: Naming, version: ModuleVersion, function: str | None, kinds: Collection[NodeKind]
) -> Iterator[Found]:
    correspondence, snapshot = naming.correspondence, version.snapshot
    present = correspondence.trace.snapshots[snapshot].functions
    for name in present.keys() & {function} if function else own_entry_names(correspondence.trace, snapshot):
        graph = correspondence.graph(snapshot, name)
        for index, place in enumerate(correspondence.places(graph)):
            if graph.nodes[index].kind in kinds:
                yield graph, index, place


def is_operator(trace: Trace, asked: str) -> bool:
    """Whether a name is an operator's, in full or by its last word, as opposed to one node's."""
    return any(f".{node.op}".endswith(f".{asked}") for function in trace.functions.values() for node in function.nodes)


def find_calls(
    naming: Naming,
    asked: str,
    function: str | None,
    versions: list[ModuleVersion],
    kinds: Collection[NodeKind] = (NodeKind.CALL,),
) -> tuple[ModuleVersion, list[Found]]:
    """Finds calls by operator, in full or by its last word; or else by a node's printed name or its layer."""
    known: set[str] = set()
    for version in versions:
        calls = list(_calls(naming, version, function, kinds))
        titles = [naming.title(graph, index) if graph.nodes[index].kernel else "" for graph, index, _ in calls]
        spellings = [{g.nodes[at].op, g.nodes[at].kernel, title} - {""} for (g, at, _), title in zip(calls, titles)]
        present = set().union(*spellings)
        whole = present & {asked, f"relax.{asked}"}
        ops = sorted(whole or (op for op in present if op.endswith(f".{asked}")))
        if len(ops) > 1 and not whole:
            raise BadInput(f"{asked} may be {' or '.join(ops)}. Give the whole name.")
        if ops:
            return version, [call for call, spelled in zip(calls, spellings) if spelled.intersection(ops)]
        names = [naming.name(graph, index) for graph, index, _ in calls]
        if named := [call for call, name in zip(calls, names) if asked and asked in name.spellings]:
            return version, named
        known.update(present, (name.short_layer for name in names if name.layer))
    where = f"@{function}" if function else "the module"
    raise BadInput(f"{where} has no operator, and no call, named {asked}.{near_name(asked, known)}")


def _would_take(explanation: Explanation, place: Place) -> str:
    step = explanation.step
    for position, (entry, result) in enumerate(zip(step.table, step.explanation)):
        if any(place in explanation.operators_at(position, match.function, match.nodes) for match in result.sites):
            return entry.name
    return ""
