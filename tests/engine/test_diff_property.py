"""One random edit in ResNet, MobileNet or Inception is reported as exactly that edit."""

import pytest
from support import SCRIPTS, counts

from passlens.passes.graph.diff.graphs import diff_graphs
from passlens.passes.graph.diff.modules import diff_snapshots
from passlens.passes.inputs.options import Options
from passlens.passes.workflows.runner import Runner


@pytest.fixture(scope="module", params=counts("PASSLENS_EDITS", 3, 20))
def trace(request):
    trace = Runner(Options()).record_script([str(SCRIPTS / "random_edits.py"), "11", str(request.param)]).trace
    assert len(edits(trace)) == 3 * request.param
    return trace


def edits(trace):
    return [step for step in trace.steps if step.name.startswith("edit ")]


def test_a_module_against_itself_is_empty(trace):
    for step in edits(trace)[::7]:
        assert diff_graphs(trace, step.after, step.after, "main", "main", {}).changes == []


def test_our_equality_is_tvms(trace):
    for step in edits(trace):
        ours = diff_snapshots(trace, step.before, step.after)
        assert ours.equal == step.equal == step.name.startswith("edit same") == (not ours.changes)


def test_one_edit_is_one_change(trace):
    for step in edits(trace):
        _, kind, op = step.name.split()
        changes = [
            change for change in diff_snapshots(trace, step.before, step.after).changes if not change.consequence
        ]
        assert [(change.kind, change.count) for change in changes] == [(kind, 1)] * (kind != "same"), (
            step.name,
            changes,
        )
        if kind in ("attr", "replaced", "removed"):
            assert changes[0].op == op
