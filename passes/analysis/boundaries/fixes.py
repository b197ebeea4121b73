"""What to try on TVM for the places at which a pass stopped, and whether its result has mended those very places."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from passlens.passes.analysis.boundaries.fusion import kernel_of
from passlens.passes.analysis.boundaries.layouts import TRANSFORMS
from passlens.passes.analysis.boundaries.merging import region_of
from passlens.passes.analysis.boundaries.pass_report import PassReport, count_for, graphs_of
from passlens.passes.analysis.boundaries.reasons import Boundary, Goal
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.analysis.boundaries.sides import Sides
from passlens.passes.analysis.boundaries.splitters import worth_supporting
from passlens.passes.graph.edge_paths import all_edge_paths, paths_into
from passlens.passes.graph.equality import same_module
from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.protocol.boundaries import BuiltIn, Experiment, Fix
from passlens.passes.protocol.operators import short_name
from passlens.passes.trace import DialectName, FixStatus, SnapshotKey, StepPath, unquoted

_ONLY_FOR_TRAINING = ("batch_norm", "dropout", "layer_norm", "instance_norm", "group_norm", "l2_normalize")
_FOR_RELAY = {
    Rule.LET: Experiment(earlier=("ToGraphNormalForm",)),
    Rule.QUANTISED: Experiment(instead="FoldConstant(fold_qnn=True)"),
    Rule.UNKNOWN_SHAPE: Experiment(earlier=("InferType",)),
    **dict.fromkeys((Rule.ARGUMENTS, Rule.POSTPONED), Experiment(lifts_argument_limit=True)),
}
_FOR_RELAX = {
    Rule.NOT_LOWERED: Experiment(earlier=("LegalizeOps", "AnnotateTIROpPattern")),
    Rule.NOT_ANNOTATED: Experiment(earlier=("AnnotateTIROpPattern",)),
    Rule.NO_DATAFLOW: Experiment(earlier=("ConvertToDataflow(min_size=1)",)),
    **dict.fromkeys((Rule.REBOUND, Rule.BLOCK_ENDS, Rule.NOT_A_TENSOR), Experiment(earlier=("CanonicalizeBindings",))),
}


def proposals(pass_report: PassReport, boundaries: list[Boundary]) -> list[Fix]:
    """One for all the places that need the same change."""
    wanted: dict[Experiment, list[Boundary]] = {}
    for boundary in boundaries:
        if experiment := _experiment(pass_report, boundary):
            wanted.setdefault(experiment, []).append(boundary)
    remedies = [Fix(_filled_in(each, sites), [site.ends for site in sites]) for each, sites in wanted.items()]
    return [*remedies, *_supports(pass_report, boundaries)]


def _experiment(pass_report: PassReport, boundary: Boundary) -> Experiment | None:
    reason, is_relay = boundary.reason, pass_report.trace.dialect is DialectName.RELAY
    if reason.rule is Rule.NOT_MERGED:
        if not is_relay:
            return None
        merge = (BuiltIn.MERGE_REGIONS.value,)
        return Experiment(earlier=merge) if pass_report.step.name == BuiltIn.PARTITION else Experiment(later=merge)
    if pass_report.goal is Goal.MERGE:
        return None
    if reason.rule is Rule.LEVEL:
        return Experiment(instead="FuseOps(fuse_opt_level=2)")
    if reason.rule is Rule.DEPTH:
        return Experiment(max_depth=1)
    if reason.rule is Rule.FREE_PARAMETER:
        return Experiment(function=boundary.graph.function)
    if reason.rule is Rule.NOT_DESIRED:
        return _with_layout(pass_report, boundary)
    if reason.rule is Rule.SKIPPED_PASS:
        return (
            Experiment(opt_level=facts.needed_level)
            if (facts := pass_report.step.facts) and facts.needed_level
            else None
        )
    if is_relay and any(short_name(each.spot.title) in _ONLY_FOR_TRAINING for each in reason.kinded):
        return Experiment(earlier=("SimplifyInference",))
    return (_FOR_RELAY if is_relay else _FOR_RELAX).get(reason.rule)


def _filled_in(experiment: Experiment, sites: list[Boundary]) -> Experiment:
    if experiment.max_depth:  # no group can be larger than its function
        return replace(experiment, max_depth=1 << max(len(site.graph.nodes) for site in sites).bit_length())
    if experiment.function:
        return replace(experiment, parameters=tuple(dict.fromkeys(n for site in sites for n in site.reason.names)))
    return experiment


def _with_layout(pass_report: PassReport, boundary: Boundary) -> Experiment | None:
    graph, desired = boundary.graph, pass_report.step.facts and pass_report.step.facts.layouts
    if not desired:
        return None
    user, (data, *kernel) = graph.nodes[boundary.edge_path[-1]], next(iter(desired.values()))
    if len(unquoted(pass_report.trace.attrs_of(user.raw.attrs)["data_layout"])) != len(data):
        return None
    layouts = [data, "default"] if pass_report.trace.dialect is DialectName.RELAY else [data, *kernel]
    return Experiment(instead=f"ConvertLayout({ {**desired, user.op: layouts}!r})")


def _supports(pass_report: PassReport, boundaries: list[Boundary]) -> Iterator[Fix]:
    if (
        pass_report.goal is not Goal.MERGE
        or not boundaries
        or not pass_report.merger
        or not _can_be_run_again(pass_report)
    ):
        return
    regions = Counter(
        group.title for graph in pass_report.graphs for group in graph.groups if group.kind is GroupKind.REGION
    )
    [(target, _)] = regions.most_common(1)
    for ops in worth_supporting(pass_report.graphs, target):
        sites = [each.ends for each in boundaries if _host_operators(each) and _host_operators(each) <= set(ops)]
        yield Fix(Experiment(target=target, operators=ops), sites)


def _host_operators(boundary: Boundary) -> set[str]:
    indices = (boundary.edge_path[0], boundary.edge_path[-1], *(spot.node for spot in boundary.reason.path))
    return {
        boundary.graph.nodes[each].op for each in indices if each is not None and not boundary.graph.target_of(each)
    }


def _can_be_run_again(pass_report: PassReport) -> bool:
    """From the pass that asks the target, with nothing of the user's own in between."""
    steps = [pass_report.steps[path] for path in pass_report.region_passes]
    are_in_a_row = all(
        same_module(pass_report.trace, first.after, second.before) for first, second in zip(steps, steps[1:])
    )
    return are_in_a_row and steps[0].name in (BuiltIn.ANNOTATE_TARGET, BuiltIn.MERGE_COMPOSITES)


def steps_to_run(pass_report: PassReport, experiment: Experiment) -> list[StepPath]:
    return pass_report.region_passes if experiment.operators else [pass_report.path]


def settle(pass_report: PassReport, fix: Fix, result: SnapshotKey) -> None:
    """Fewer groups elsewhere do not verify a remedy, unless it is one for the count of regions."""
    graphs = graphs_of(pass_report.correspondence, result)
    fix.before, fix.after = count_for(pass_report.goal, pass_report.graphs), count_for(pass_report.goal, graphs)
    meant = set(fix.meant_for)
    for graph in graphs:
        sites = [
            each for each in pass_report.boundaries if each.ends in meant and each.graph.function == graph.function
        ]
        if sites:
            trial = _Trial(pass_report.goal, Sides(pass_report.correspondence, pass_report.result.snapshot, graph))
            fix.mended += [each.ends for each in sites if trial.has_mended(each)]
    is_for_the_count = bool(fix.experiment.operators)
    works = fix.after < fix.before if is_for_the_count else bool(fix.mended)
    fix.status = FixStatus.VERIFIED if works else FixStatus.FAILED


class _Trial:
    """The step's own result is the given side, and the experiment's the result."""

    def __init__(self, goal: Goal, sides: Sides) -> None:
        self.goal, self.sides, self.graph = goal, sides, sides.result
        self.fewer = _calls(sides.given) - _calls(sides.result)
        group_of = kernel_of if goal is Goal.FUSE else region_of
        self.groups = [group_of(self.graph, index) for index in range(len(self.graph.nodes))]
        parted = [
            edge_path
            for edge_path in all_edge_paths(self.graph)
            if self.groups[edge_path[0]] != self.groups[edge_path[-1]]
        ]
        self.parted_after, self.parted_before = (
            {edge_path[0] for edge_path in parted},
            {edge_path[-1] for edge_path in parted},
        )

    def has_mended(self, boundary: Boundary) -> bool:
        first, last = (self.sides.later.get(end) for end in (boundary.edge_path[0], boundary.edge_path[-1]))
        if self.goal is Goal.FOLD:
            return first is None and self.fewer[boundary.graph.nodes[boundary.edge_path[0]].op] > 0
        if self.goal is Goal.CONVERT:
            operands = {edge_path[0] for edge_path in paths_into(self.graph, last)} if last is not None else set()
            return first in operands and self.graph.nodes[first].op not in TRANSFORMS
        if first is not None and last is not None:
            return self.groups[first] is not None and self.groups[first] == self.groups[last]
        # The other end has been rewritten, so all of what took its place must be joined.
        return (
            first not in self.parted_after if first is not None else last is not None and last not in self.parted_before
        )


def _calls(graph: Graph) -> Counter[str]:
    return Counter(node.op for node in graph.nodes)
