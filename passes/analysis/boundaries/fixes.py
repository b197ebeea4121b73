"""Proposes changes to the pipeline that may remove a boundary, and checks TVM's result to see whether they did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from passlens.passes.analysis.boundaries.before_after import BeforeAfter
from passlens.passes.analysis.boundaries.convert_layout import TRANSFORMS
from passlens.passes.analysis.boundaries.fuse_ops import kernel_of
from passlens.passes.analysis.boundaries.host_operators import worth_supporting
from passlens.passes.analysis.boundaries.merge_regions import region_of
from passlens.passes.analysis.boundaries.pass_report import PassReport, count_for, graphs_of
from passlens.passes.analysis.boundaries.reasons import Boundary, Goal
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.graph.edge_paths import all_edge_paths, paths_into
from passlens.passes.graph.equality import same_module
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.protocol.boundaries import Experiment, ExplainedPass, Fix
from passlens.passes.protocol.operators import RESHAPES, short_name
from passlens.passes.trace import DialectName, FixStatus, SnapshotKey, StepPath, unquoted

_ONLY_FOR_TRAINING = ("batch_norm", "dropout", "layer_norm", "instance_norm", "group_norm", "l2_normalize")
_FOR_RELAY = {
    Rule.LET: Experiment(earlier=("ToGraphNormalForm",)),
    Rule.QUANTISED: Experiment(instead="FoldConstant(fold_qnn=True)"),
    Rule.UNKNOWN_SHAPE: Experiment(earlier=("InferType",)),
    **dict.fromkeys((Rule.ARGUMENTS, Rule.POSTPONED), Experiment(lifts_argument_limit=True)),
}
_REMOVED_BY: dict[DialectName, dict[str, tuple[str, ...]]] = {
    DialectName.RELAY: {
        **dict.fromkeys((*RESHAPES, "transpose", "layout_transform", "cast", "add", "clip"), ("SimplifyExpr",)),
        "multiply": ("FoldConstant", "FoldScaleAxis"),
        "batch_norm": ("SimplifyInference", "FoldConstant", "FoldScaleAxis"),
        "dropout": ("SimplifyInference",),
        "pad": ("FoldExplicitPadding",),
    },
    DialectName.RELAX: {
        "batch_norm": ("FoldBatchnormToConv2D",),
        "reshape": ("RemoveRedundantReshape",),
        "layout_transform": ("OptimizeLayoutTransform",),
    },
}
_FOR_RELAX = {
    Rule.NOT_LOWERED: Experiment(earlier=("LegalizeOps", "AnnotateTIROpPattern")),
    Rule.NOT_ANNOTATED: Experiment(earlier=("AnnotateTIROpPattern",)),
    Rule.NO_DATAFLOW: Experiment(earlier=("ConvertToDataflow(min_size=1)",)),
    **dict.fromkeys((Rule.REBOUND, Rule.BLOCK_ENDS, Rule.NOT_A_TENSOR), Experiment(earlier=("CanonicalizeBindings",))),
}


def proposals(report: PassReport, boundaries: list[Boundary], is_of_operator: bool) -> list[Fix]:
    """One fix for all the boundaries that need the same change. Removing an operator is tried only if it was named."""
    wanted: dict[Experiment, list[Boundary]] = {}
    for boundary in boundaries:
        if experiment := _experiment(report, boundary) or (_removal(report, boundary) if is_of_operator else None):
            wanted.setdefault(experiment, []).append(boundary)
    fixes = [Fix(_filled_in(change, sites), [site.ends for site in sites]) for change, sites in wanted.items()]
    return [*fixes, *_more_operators(report, boundaries)]


def _experiment(report: PassReport, boundary: Boundary) -> Experiment | None:
    reason, is_relay = boundary.reason, report.trace.dialect is DialectName.RELAY
    if reason.rule is Rule.NOT_MERGED:
        if not is_relay:
            return None
        merge = (ExplainedPass.MERGE_REGIONS.value,)
        return Experiment(earlier=merge) if report.step.name == ExplainedPass.PARTITION else Experiment(later=merge)
    if report.goal is Goal.MERGE:
        return None
    if reason.rule is Rule.LEVEL:
        return Experiment(instead="FuseOps(fuse_opt_level=2)")
    if reason.rule is Rule.DEPTH:
        return Experiment(max_depth=1)
    if reason.rule is Rule.FREE_PARAMETER:
        return Experiment(function=boundary.graph.function)
    if reason.rule is Rule.NOT_DESIRED:
        return _with_layout(report, boundary)
    if reason.rule is Rule.SKIPPED_PASS:
        facts = report.step.facts
        return Experiment(opt_level=facts.needed_level) if facts and facts.needed_level else None
    if is_relay and any(short_name(node.ref.title) in _ONLY_FOR_TRAINING for node in reason.kinds):
        return Experiment(earlier=("SimplifyInference",))
    return (_FOR_RELAY if is_relay else _FOR_RELAX).get(reason.rule)


def _removal(report: PassReport, boundary: Boundary) -> Experiment | None:
    """For an operator that no folding can remove, because it depends on the input."""
    op = short_name(boundary.graph.nodes[boundary.edge_path[0]].op)
    earlier = _REMOVED_BY[report.trace.dialect].get(op) if boundary.reason.rule is Rule.INPUT else None
    return Experiment(earlier=earlier) if earlier else None


def _filled_in(experiment: Experiment, sites: list[Boundary]) -> Experiment:
    if experiment.max_depth:  # no group can be larger than its function
        return replace(experiment, max_depth=1 << max(len(site.graph.nodes) for site in sites).bit_length())
    if experiment.function:
        return replace(
            experiment, parameters=tuple(dict.fromkeys(name for site in sites for name in site.reason.names))
        )
    return experiment


def _with_layout(report: PassReport, boundary: Boundary) -> Experiment | None:
    graph, desired = boundary.graph, report.step.facts and report.step.facts.layouts
    if not desired:
        return None
    user, (data, *kernel) = graph.nodes[boundary.edge_path[-1]], next(iter(desired.values()))
    if len(unquoted(report.trace.attrs_of(user.raw.attrs)["data_layout"])) != len(data):
        return None
    layouts = [data, "default"] if report.trace.dialect is DialectName.RELAY else [data, *kernel]
    return Experiment(instead=f"ConvertLayout({ {**desired, user.op: layouts}!r})")


def _more_operators(report: PassReport, boundaries: list[Boundary]) -> Iterator[Fix]:
    """Fixes in which the main target also takes some operators that are now on the host."""
    if report.goal is not Goal.MERGE or not boundaries or not report.merger or not _can_be_run_again(report):
        return
    regions = Counter(
        group.title for graph in report.graphs for group in graph.groups if group.kind is GroupKind.REGION
    )
    [(target, _)] = regions.most_common(1)
    for ops in worth_supporting(report.graphs, target):
        sites = [site.ends for site in boundaries if _host_operators(site) and _host_operators(site) <= set(ops)]
        yield Fix(Experiment(target=target, operators=ops), sites)


def _host_operators(boundary: Boundary) -> set[str]:
    indices = (boundary.edge_path[0], boundary.edge_path[-1], *(ref.node for ref in boundary.reason.path))
    return {
        boundary.graph.nodes[index].op for index in indices if index is not None and not boundary.graph.target_of(index)
    }


def _can_be_run_again(report: PassReport) -> bool:
    """Whether the region passes start with the one that assigns targets, and no other pass came between them."""
    steps = [report.steps[path] for path in report.region_passes]
    are_in_a_row = all(same_module(report.trace, first.after, second.before) for first, second in zip(steps, steps[1:]))
    return are_in_a_row and steps[0].name in (ExplainedPass.ANNOTATE_TARGET, ExplainedPass.MERGE_COMPOSITES)


def steps_to_run(report: PassReport, experiment: Experiment) -> list[StepPath]:
    return report.region_passes if experiment.operators else [report.path]


def settle(report: PassReport, fix: Fix, result: SnapshotKey) -> None:
    """Sets the fix's status. A fix must remove a boundary that it was meant for, or if it adds operators, a region."""
    graphs = graphs_of(report.correspondence, result)
    fix.before, fix.after = count_for(report.goal, report.graphs), count_for(report.goal, graphs)
    meant = set(fix.meant_for)
    for graph in graphs:
        sites = [site for site in report.boundaries if site.ends in meant and site.graph.function == graph.function]
        if sites:
            trial = _Trial(report.goal, BeforeAfter(report.correspondence, report.result.snapshot, graph))
            fix.mended += [site.ends for site in sites if trial.has_removed(site)]
    works = fix.after < fix.before if fix.experiment.operators else bool(fix.mended)
    fix.status = FixStatus.VERIFIED if works else FixStatus.FAILED


class _Trial:
    """Compares the step's own result (`sides.before`) with the experiment's result (`sides.after`)."""

    def __init__(self, goal: Goal, sides: BeforeAfter) -> None:
        self.goal, self.sides, self.graph = goal, sides, sides.after
        self.removed_calls = _op_counts(sides.before) - _op_counts(sides.after)
        group_of = kernel_of if goal is Goal.FUSE else region_of
        self.groups = [group_of(self.graph, index) for index in range(len(self.graph.nodes))]
        cut = [path for path in all_edge_paths(self.graph) if self.groups[path[0]] != self.groups[path[-1]]]
        self.cut_producers, self.cut_consumers = {path[0] for path in cut}, {path[-1] for path in cut}

    def has_removed(self, boundary: Boundary) -> bool:
        first, last = (self.sides.to_after.get(end) for end in (boundary.edge_path[0], boundary.edge_path[-1]))
        if self.goal is Goal.FOLD:
            return first is None and self.removed_calls[boundary.graph.nodes[boundary.edge_path[0]].op] > 0
        if self.goal is Goal.CONVERT:
            operands = {edge_path[0] for edge_path in paths_into(self.graph, last)} if last is not None else set()
            return first in operands and self.graph.nodes[first].op not in TRANSFORMS
        if first is not None and last is not None:
            return self.groups[first] is not None and self.groups[first] == self.groups[last]
        # The experiment rewrote one end, so the end that remains must have no boundary on that side.
        if first is not None:
            return first not in self.cut_producers
        return last is not None and last not in self.cut_consumers


def _op_counts(graph: Graph) -> Counter[str]:
    return Counter(node.op for node in graph.nodes)
