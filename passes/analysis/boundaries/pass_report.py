"""What one run of one of TVM's own passes left undone, and why. The groups are always TVM's."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from passlens.passes.analysis.boundaries.folding import read_folding
from passlens.passes.analysis.boundaries.fusion import kernel_of, read_fusion
from passlens.passes.analysis.boundaries.layouts import read_layouts
from passlens.passes.analysis.boundaries.merging import read_regions
from passlens.passes.analysis.boundaries.reasons import Boundary, Goal, NodeRef, Reading, Reason
from passlens.passes.analysis.boundaries.rules import BoundaryCause, Rule
from passlens.passes.analysis.boundaries.sides import Sides
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.functions import is_opaque, own_entry_names
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.graph.names import Naming
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.protocol.boundaries import BUILT_INS, BuiltIn, Fix
from passlens.passes.trace import CALLS, FixStatus, NodeKind, SnapshotKey, Step, StepPath, StepStatus, Trace

_AIMS = {BuiltIn.FUSE_OPS: Goal.FUSE, BuiltIn.FOLD_CONSTANT: Goal.FOLD, BuiltIn.CONVERT_LAYOUT: Goal.CONVERT}
_MERGERS = (BuiltIn.MERGE_REGIONS, BuiltIn.MERGE_COMPOSITES)


def goal_of(trace: Trace, step: Step) -> Goal | None:
    if not step.before or not step.after or step.comparison:
        return None
    if step.name in BUILT_INS:
        return _AIMS.get(BUILT_INS[step.name], Goal.MERGE)
    if not step.table or step.rewrites:
        return None
    # With annotate_codegen, FuseOpsByPattern makes a region of each match.
    added = trace.snapshots[step.after].functions.keys() - trace.snapshots[step.before].functions.keys()
    has_regions = any("Codegen" in trace.attrs_of(trace.function(step.after, name).nodes[-1].attrs) for name in added)
    return Goal.MERGE if has_regions else None


@dataclass(eq=False)
class SimilarBoundaries:
    """Places with the same operators and the same reason. The one that most bytes cross is first."""

    producer: str
    consumer: str
    sites: list[Boundary]
    fix: Fix | None = None

    @property
    def rule(self) -> Rule:
        return self.sites[0].reason.rule

    @property
    def function(self) -> str:
        return self.sites[0].graph.function

    @functools.cached_property
    def bytes(self) -> int:
        return sum(site.bytes for site in self.sites)

    @property
    def mended(self) -> int:
        mended = set(self.fix.mended) if self.fix else set()
        return sum(site.ends in mended for site in self.sites)


class PassReport:
    def __init__(self, naming: Naming, steps: dict[StepPath, Step], path: StepPath, goal: Goal) -> None:
        self.naming, self.correspondence, self.trace = naming, naming.correspondence, naming.correspondence.trace
        self.steps, self.path, self.step, self.goal = steps, path, steps[path], goal
        self.result = self.correspondence.timeline.after[path]
        self.sides = functools.cache(self._sides)

    @functools.cached_property
    def graphs(self) -> list[Graph]:
        return graphs_of(self.correspondence, self.result.snapshot)

    @functools.cached_property
    def region_passes(self) -> list[StepPath]:
        """That led to this step's regions, from the last that marked them. This step is the last."""
        timeline, past = self.correspondence.timeline, set()
        version: ModuleVersion | None = timeline.before[self.path]
        while version:
            past.add(version)
            version = version.parent
        earlier = [path for path, step in self.steps.items() if step.name in BUILT_INS and timeline.after[path] in past]
        paths = [path for path in outermost(self.steps, earlier) if goal_of(self.trace, self.steps[path]) is Goal.MERGE]
        paths = [*(path for path in paths if not self.path.startswith(f"{path}.")), self.path]
        starts = (BuiltIn.ANNOTATE_TARGET, BuiltIn.MERGE_COMPOSITES)
        return paths[max((at for at, path in enumerate(paths) if self.steps[path].name in starts), default=0) :]

    @functools.cached_property
    def merger(self) -> StepPath | None:
        ran = (path for path in reversed(self.region_passes) if self.steps[path].status is not StepStatus.SKIPPED)
        return next((path for path in ran if self.steps[path].name in _MERGERS), None)

    def _sides(self, graph: Graph) -> Sides:
        deciding = self.steps[self.merger] if self.goal is Goal.MERGE and self.merger else self.step
        return Sides(self.correspondence, deciding.before, graph)

    @functools.cached_property
    def readings(self) -> list[Reading]:
        return [self._reading(graph) for graph in self.graphs]

    def _reading(self, graph: Graph) -> Reading:
        facts = self.step.facts
        if self.goal is Goal.MERGE:
            return read_regions(self.sides(graph), has_merged=bool(self.merger))
        if self.goal is Goal.CONVERT:
            return read_layouts(self.sides(graph), facts)
        found = read_folding(graph, facts) if self.goal is Goal.FOLD else read_fusion(self.sides(graph), facts)
        if self.step.status is StepStatus.SKIPPED:
            skipped = Reason(Rule.SKIPPED_PASS)
            return Reading(
                [each if each.reason.rule is Rule.INPUT else replace(each, reason=skipped) for each in found.boundaries]
            )
        return found

    @property
    def boundaries(self) -> list[Boundary]:
        return [boundary for reading in self.readings for boundary in reading.boundaries]

    @property
    def disagreements(self) -> int:
        return sum(reading.disagreements for reading in self.readings)

    @property
    def empty_regions(self) -> int:
        groups = ((graph, *each) for graph in self.graphs for each in zip(graph.groups, graph.members))
        return sum(
            group.kind is GroupKind.REGION and all(graph.nodes[each].kind not in CALLS for each in members)
            for graph, group, members in (groups if self.goal is Goal.MERGE else ())
        )

    @functools.cached_property
    def listed(self) -> list[SimilarBoundaries]:
        """The most bytes first. That an operator on the model's input is not folded goes without saying."""
        return self.merged(each for each in self.boundaries if each.reason.rule is not Rule.INPUT)

    def listed_in(self, function: str | None) -> list[SimilarBoundaries]:
        sites = (site for alike in self.listed for site in alike.sites if function and site.lies_in(function))
        return self.merged(sites) if function else self.listed

    def merged(self, boundaries: Iterable[Boundary]) -> list[SimilarBoundaries]:
        alike: dict[Hashable, SimilarBoundaries] = {}
        for boundary in sorted(boundaries, key=lambda each: -each.bytes):
            graph, reason = boundary.graph, boundary.reason
            ends = [self.title(graph, NodeRef(end, "")) for end in (boundary.edge_path[0], boundary.edge_path[-1])]
            kinds = [(each.kind, each.source, each.giver and each.giver.kind) for each in reason.kinded]
            named = {self.title(graph, spot) for spot in reason.spots}
            targets = reason.names if reason.rule.cause is BoundaryCause.OTHER_TARGET else (bool(reason.names),)
            key = (
                graph.function,
                *ends,
                reason.rule,
                *kinds,
                *targets,
                frozenset(() if self.goal is Goal.FOLD else named),
            )
            alike.setdefault(key, SimilarBoundaries(ends[0], ends[1], [])).sites.append(boundary)
        for each in alike.values():
            each.fix = self._fix_for(each)
        return sorted(alike.values(), key=lambda each: -each.bytes)

    def title(self, graph: Graph, spot: NodeRef) -> str:
        """As it is drawn."""
        title = spot.title if spot.node is None else self.naming.title(graph, spot.node)
        return title.removeprefix("relax.")

    def _fix_for(self, alike: SimilarBoundaries) -> Fix | None:
        """One that mends its first site; or else one that was meant to."""
        first = alike.sites[0].ends
        meant = [each for each in self.step.remedies if first in each.meant_for]
        return min(meant, key=lambda each: (first not in each.mended, each.status is FixStatus.FAILED), default=None)

    @functools.cached_property
    def host_operators(self) -> list[tuple[str, int]]:
        """With the number of boundaries that each is at, or on whose cycle it lies. The most first."""
        counts: Counter[str] = Counter()
        for boundary in self.boundaries if self.goal is Goal.MERGE else ():
            graph, indices = (
                boundary.graph,
                (boundary.edge_path[0], boundary.edge_path[-1], *(each.node for each in boundary.reason.path)),
            )
            calls = [each for each in indices if each is not None and graph.nodes[each].kind is NodeKind.CALL]
            counts.update([*dict.fromkeys(graph.nodes[each].op for each in calls if not graph.target_of(each))])
        return counts.most_common()


def graphs_of(correspondence: Correspondence, snapshot: SnapshotKey) -> list[Graph]:
    trace = correspondence.trace
    names = (name for name in own_entry_names(trace, snapshot) if not is_opaque(trace, snapshot, name))
    return [correspondence.graph(snapshot, name) for name in names]


def outermost(steps: dict[StepPath, Step], paths: Iterable[StepPath]) -> list[StepPath]:
    """TVM's PartitionGraph is a Sequential that holds a pass of the same name."""
    return [path for path in paths if all(steps[each].name != steps[path].name for each in ancestors(path))]


def ancestors(path: StepPath) -> list[StepPath]:
    return [StepPath(path[:end]) for end, mark in enumerate(path) if mark == "."]


def count_for(goal: Goal, graphs: list[Graph]) -> int:
    """What there should be fewer of: kernels, regions, or operators."""
    if goal is Goal.MERGE:
        return sum(group.kind is GroupKind.REGION for graph in graphs for group in graph.groups)
    calls = [(graph, index) for graph in graphs for index, node in enumerate(graph.nodes) if node.kind in CALLS]
    return len({(call[0], kernel_of(*call)) for call in calls}) if goal is Goal.FUSE else len(calls)
