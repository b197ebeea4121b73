"""The boundaries that one step left, with their reasons. The groups always come from TVM's real result."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from passlens.passes.analysis.boundaries.before_after import BeforeAfter
from passlens.passes.analysis.boundaries.convert_layout import explain_layouts
from passlens.passes.analysis.boundaries.fold_constant import explain_folding
from passlens.passes.analysis.boundaries.fuse_ops import explain_fusion, kernel_of
from passlens.passes.analysis.boundaries.merge_regions import explain_regions
from passlens.passes.analysis.boundaries.reasons import Boundary, FunctionReport, Goal, NodeRef, Reason
from passlens.passes.analysis.boundaries.rules import BoundaryCause, Rule
from passlens.passes.analysis.offload.amounts import Amount, total
from passlens.passes.analysis.placement import Placements, end_of_pipeline
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.functions import is_opaque, own_entry_names
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.graph.kernel_calls import NO_KERNEL
from passlens.passes.graph.names import Naming
from passlens.passes.graph.op_counts import empty_regions
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.protocol.boundaries import EXPLAINED_PASSES, ExplainedPass, Fix
from passlens.passes.trace import CALLS, FixStatus, NodeKind, SnapshotKey, Step, StepPath, StepStatus, Trace

_GOALS = {
    ExplainedPass.FUSE_OPS: Goal.FUSE,
    ExplainedPass.FOLD_CONSTANT: Goal.FOLD,
    ExplainedPass.CONVERT_LAYOUT: Goal.CONVERT,
}
_MERGERS = (ExplainedPass.MERGE_REGIONS, ExplainedPass.MERGE_COMPOSITES)
_FOR_ANY_OPERATORS = (Rule.NOT_MERGED, Rule.SKIPPED_PASS)


def goal_of(trace: Trace, step: Step) -> Goal | None:
    if not step.before or not step.after or step.comparison:
        return None
    if step.name in EXPLAINED_PASSES:
        return _GOALS.get(EXPLAINED_PASSES[step.name], Goal.MERGE)
    if not step.table or step.rewrites:
        return None
    # With annotate_codegen, FuseOpsByPattern makes a region of each match.
    added = trace.snapshots[step.after].functions.keys() - trace.snapshots[step.before].functions.keys()
    has_regions = any("Codegen" in trace.attrs_of(trace.function(step.after, name).nodes[-1].attrs) for name in added)
    return Goal.MERGE if has_regions else None


@dataclass(eq=False)
class SimilarBoundaries:
    """Boundaries with the same reason, ordered by the bytes that cross them.

    They are between the same two operators, unless the operators are no part of the reason.
    """

    sites: list[Boundary] = field(default_factory=list)
    by_operators: dict[tuple[str, str], list[Boundary]] = field(default_factory=dict)  # by producer and consumer
    fix: Fix | None = None

    def split(self) -> list[SimilarBoundaries]:
        """One group for each pair of operators."""
        return [SimilarBoundaries(sites, {ends: sites}, self.fix) for ends, sites in self.by_operators.items()]

    @property
    def rule(self) -> Rule:
        return self.sites[0].reason.rule

    @property
    def function(self) -> str:
        return self.sites[0].graph.function

    @functools.cached_property
    def bytes(self) -> Amount:
        return total(site.bytes for site in self.sites)

    @property
    def mended(self) -> int:
        mended = set(self.fix.mended) if self.fix else set()
        return sum(site.ends in mended for site in self.sites)


class TakenBack(NamedTuple):
    end: StepPath
    offloaded: int
    left: int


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
    def taken_back(self) -> TakenBack | None:
        """If the pipeline ends with fewer offloaded operators than this step's regions have."""
        end = Placements(self.correspondence, end_of_pipeline(self.correspondence, self.path))
        here, left = (
            sum(bool(own.target_of(*call)) for call in own.calls())
            for own in (Placements(self.correspondence, self.path), end)
        )
        return TakenBack(end.path, here, left) if left < here else None

    @functools.cached_property
    def region_passes(self) -> list[StepPath]:
        """The steps that made this step's regions: from the last one that assigned targets, up to this step."""
        timeline, past = self.correspondence.timeline, set()
        version: ModuleVersion | None = timeline.before[self.path]
        while version:
            past.add(version)
            version = version.parent
        earlier = [
            path for path, step in self.steps.items() if step.name in EXPLAINED_PASSES and timeline.after[path] in past
        ]
        paths = [path for path in outermost(self.steps, earlier) if goal_of(self.trace, self.steps[path]) is Goal.MERGE]
        paths = [*(path for path in paths if not self.path.startswith(f"{path}.")), self.path]
        starts = (ExplainedPass.ANNOTATE_TARGET, ExplainedPass.MERGE_COMPOSITES)
        return paths[max((at for at, path in enumerate(paths) if self.steps[path].name in starts), default=0) :]

    @functools.cached_property
    def merger(self) -> StepPath | None:
        ran = (path for path in reversed(self.region_passes) if self.steps[path].status is not StepStatus.SKIPPED)
        return next((path for path in ran if self.steps[path].name in _MERGERS), None)

    @property
    def merged_regions(self) -> int:
        """How many the merger left. PartitionGraph splits a region whose parts only a tuple holds together."""
        after = self.correspondence.timeline.after[self.merger or self.path]
        return count_for(Goal.MERGE, graphs_of(self.correspondence, after.snapshot))

    def _sides(self, graph: Graph) -> BeforeAfter:
        deciding = self.steps[self.merger] if self.goal is Goal.MERGE and self.merger else self.step
        return BeforeAfter(self.correspondence, deciding.before, graph)

    @functools.cached_property
    def function_reports(self) -> list[FunctionReport]:
        return [self._explain(graph) for graph in self.graphs]

    def _explain(self, graph: Graph) -> FunctionReport:
        facts = self.step.facts
        if self.goal is Goal.MERGE:
            return explain_regions(self.sides(graph), has_merged=bool(self.merger))
        if self.goal is Goal.CONVERT:
            return explain_layouts(self.sides(graph), facts)
        found = explain_folding(graph, facts) if self.goal is Goal.FOLD else explain_fusion(self.sides(graph), facts)
        if self.step.status is StepStatus.SKIPPED:
            skipped = Reason(Rule.SKIPPED_PASS)
            return FunctionReport(
                [site if site.reason.rule is Rule.INPUT else replace(site, reason=skipped) for site in found.boundaries]
            )
        return found

    @property
    def boundaries(self) -> list[Boundary]:
        return [boundary for report in self.function_reports for boundary in report.boundaries]

    @property
    def disagreements(self) -> int:
        return sum(report.disagreements for report in self.function_reports)

    @property
    def empty_regions(self) -> int:
        return empty_regions(self.graphs) if self.goal is Goal.MERGE else 0

    @functools.cached_property
    def listed(self) -> list[SimilarBoundaries]:
        """Ordered by bytes. Leaves out operators that are not folded because they depend on the model's input."""
        return self.merged(site for site in self.boundaries if site.reason.rule is not Rule.INPUT)

    def listed_in(self, function: str | None) -> list[SimilarBoundaries]:
        sites = (site for similar in self.listed for site in similar.sites if function and site.lies_in(function))
        return self.merged(sites) if function else self.listed

    def merged(self, boundaries: Iterable[Boundary]) -> list[SimilarBoundaries]:
        groups: dict[Hashable, SimilarBoundaries] = {}
        mended = {ends for fix in self.step.fixes for ends in fix.mended}
        for boundary in sorted(boundaries, key=lambda site: -site.bytes.estimate):
            graph, reason = boundary.graph, boundary.reason
            producer, consumer = (self.title(graph, NodeRef(boundary.edge_path[at], "")) for at in (0, -1))
            kinds = [(node.kind, node.source, node.anchor and node.anchor.kind) for node in reason.kinds]
            named = [] if self.goal is Goal.FOLD else [self.title(graph, ref) for ref in reason.refs]
            targets = reason.names if reason.rule.cause is BoundaryCause.OTHER_TARGET else (bool(reason.names),)
            key: Hashable = (producer, consumer, *kinds, *targets, frozenset(named))
            if reason.rule in _FOR_ANY_OPERATORS:
                key = reason.names, boundary.ends in mended
            similar = groups.setdefault((graph.function, reason.rule, key), SimilarBoundaries())
            similar.sites.append(boundary)
            similar.by_operators.setdefault((producer, consumer), []).append(boundary)
        for similar in groups.values():
            similar.fix = self._fix_for(similar)
        return sorted(groups.values(), key=lambda similar: -similar.bytes.estimate)

    def title(self, graph: Graph, ref: NodeRef) -> str:
        """The node's title as it is drawn."""
        title = ref.title if ref.node is None else self.naming.title(graph, ref.node)
        return title.removeprefix("relax.")

    def _fix_for(self, similar: SimilarBoundaries) -> Fix | None:
        """A fix that removes the first boundary of the group, or else a fix that was meant to."""
        first = similar.sites[0].ends
        meant = [fix for fix in self.step.fixes if first in fix.meant_for]
        if similar.rule is Rule.INPUT:  # nobody expects such an operator to go, so a failed try is no news
            meant = [fix for fix in meant if first in fix.mended]
        return min(meant, key=lambda fix: (first not in fix.mended, fix.status is FixStatus.FAILED), default=None)

    @functools.cached_property
    def host_operators(self) -> list[tuple[str, int]]:
        """Each host operator, with the number of boundaries that it is at or causes by a cycle. Most frequent first."""
        counts: Counter[str] = Counter()
        for boundary in self.boundaries if self.goal is Goal.MERGE else ():
            graph, path = boundary.graph, boundary.edge_path
            indices = (path[0], path[-1], *(ref.node for ref in boundary.reason.path))
            calls = [index for index in indices if index is not None and graph.nodes[index].kind is NodeKind.CALL]
            counts.update([*dict.fromkeys(graph.nodes[index].op for index in calls if not graph.target_of(index))])
        return counts.most_common()


def graphs_of(correspondence: Correspondence, snapshot: SnapshotKey) -> list[Graph]:
    trace = correspondence.trace
    names = (name for name in own_entry_names(trace, snapshot) if not is_opaque(trace, snapshot, name))
    return [correspondence.graph(snapshot, name) for name in names]


def outermost(steps: dict[StepPath, Step], paths: Iterable[StepPath]) -> list[StepPath]:
    """Drops a step nested in one of the same name: TVM's PartitionGraph is a Sequential that holds such a pass."""
    return [path for path in paths if all(steps[outer].name != steps[path].name for outer in ancestors(path))]


def ancestors(path: StepPath) -> list[StepPath]:
    return [StepPath(path[:end]) for end, mark in enumerate(path) if mark == "."]


def count_for(goal: Goal, graphs: list[Graph]) -> int:
    """The number that the pass tries to lower: of kernels, regions or operators."""
    if goal is Goal.MERGE:
        return sum(group.kind is GroupKind.REGION for graph in graphs for group in graph.groups)
    calls = [(graph, index) for graph in graphs for index, node in enumerate(graph.nodes) if node.kind in CALLS]
    if goal is not Goal.FUSE:
        return len(calls)
    named = ((graph, index, graph.nodes[index].callee or graph.nodes[index].op) for graph, index in calls)
    return len({(graph, kernel_of(graph, index)) for graph, index, name in named if not NO_KERNEL.fullmatch(name)})
