"""On random graphs, our reading of the passes that fuse and merge gives exactly the real pass's groups.

PASSLENS_GRAPHS sets how many graphs each dialect and pass gets.
"""

import functools
import json
import os
from collections import Counter

import networkx
import pytest
from support import SCRIPTS, counts

from passlens.passes.analysis.boundaries.fuse_ops import kernel_of
from passlens.passes.analysis.boundaries.merge_regions import RegionExplainer, region_of
from passlens.passes.analysis.boundaries.pass_report import PassReport
from passlens.passes.analysis.boundaries.reasons import Goal
from passlens.passes.analysis.boundaries.rules import BoundaryCause, Rule
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.inputs.options import Options
from passlens.passes.trace import DialectName, NodeKind
from passlens.passes.workflows.runner import Runner
from passlens.viz.reports import boundary_reasons

BATCH = 200
FIRST = int(os.environ.get("PASSLENS_FIRST_CASE", "0"))
MET = {
    Goal.FUSE: {"op_kind", "other_user", "limit", "barrier", "disabled"},
    Goal.MERGE: {"cycle", "other_target"},
}


def pass_reports_with_truths(dialect, goal, graphs, folder, python=None):
    for first in range(FIRST, FIRST + graphs, BATCH):
        count = min(BATCH, FIRST + graphs - first)
        command = [SCRIPTS / "random_groups.py", dialect, goal, first, count, folder / "truth"]
        recording = Runner(Options(dialect=dialect, fix_seconds=0, python=python)).record_script([*map(str, command)])
        assert not recording.ended_badly, recording.trace.notes
        analysis, truths = TraceAnalysis(recording.trace), json.loads((folder / "truth").read_text())
        runs = [path for path, _ in recording.trace.top_level()[1:]]
        for number, (path, truth) in enumerate(zip(runs, truths, strict=True), first):
            if truth is not None:
                yield number, analysis.pass_reports.of(analysis.pass_reports.default(path)), truth


def groups_of(pass_report):
    [graph], groups = pass_report.graphs, {}
    for index, node in enumerate(graph.nodes):
        group = (kernel_of if pass_report.goal is Goal.FUSE else region_of)(graph, index)
        if node.kind is NodeKind.CALL and group not in (None, index):
            groups.setdefault(group, set()).add(node.kernel or node.raw.span.partition(":")[0])
    return sorted(map(sorted, groups.values()))


def would_close_a_cycle(boundary):
    """If the two regions were one node, and all else stayed as single nodes."""
    graph = boundary.graph
    both = [region_of(graph, end) for end in (boundary.edge_path[0], boundary.edge_path[-1])]
    units = [
        "both" if region_of(graph, index) in both or index in boundary.edge_path else index
        for index in range(len(graph.nodes))
    ]
    edges = [
        (units[operand], unit)
        for unit, node in zip(units, graph.nodes)
        for operand in node.inputs
        if units[operand] != unit
    ]
    return not networkx.is_directed_acyclic_graph(networkx.DiGraph(edges))


@pytest.mark.parametrize("graphs", counts("PASSLENS_GRAPHS", 30, 80))
@pytest.mark.parametrize("goal", [Goal.FUSE, Goal.MERGE])
@pytest.mark.parametrize("dialect", list(DialectName))
def test_our_groups_are_the_real_ones_and_every_boundary_has_a_reason(dialect, goal, graphs, tmp_path):
    rules, wrong, judged = Counter(), [], 0
    for number, pass_report, truth in pass_reports_with_truths(dialect, goal, graphs, tmp_path):
        judged += 1
        assert groups_of(pass_report) == sorted(sorted(group) for group in truth if group), number
        merger = (
            PassReport(pass_report.naming, pass_report.steps, pass_report.merger, goal)
            if pass_report.merger
            else pass_report
        )
        sides = merger.sides(merger.graphs[0])
        real = functools.partial(region_of, sides.after)
        if pass_report.disagreements or (
            pass_report.merger and sides.disputed_calls(real, RegionExplainer(sides).group_of)
        ):
            wrong.append((number, "groups"))
        wrong += [(number, "result") for boundary in pass_report.boundaries if boundary.reason.rule is Rule.DISAGREES]
        for boundary in merger.boundaries:
            rule = boundary.reason.rule
            rules[rule] += 1
            assert str(boundary_reasons.reason(merger, boundary)).endswith(".")
            is_false = rule in (Rule.CYCLE, Rule.CYCLE_OF_GROUPS) and would_close_a_cycle(boundary) != (
                rule is Rule.CYCLE
            )
            if is_false or rule.cause is BoundaryCause.UNEXPLAINED:
                wrong.append((number, rule.name))
    print(judged, {rule.name: count for rule, count in rules.most_common()})
    assert not wrong, sorted(set(wrong))
    assert judged > graphs * 0.7
    assert {rule.cause for rule in rules} >= MET[goal]
