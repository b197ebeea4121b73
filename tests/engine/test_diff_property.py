"""One random edit in ResNet, MobileNet or Inception is reported as exactly that edit."""

import os

import pytest
from support import ROOT

from passlens.passes.engine.runner import Runner
from passlens.passes.graph.diff.graphs import diff_graphs
from passlens.passes.graph.diff.modules import diff_snapshots
from passlens.passes.inputs.options import Options

EDITS = os.environ.get("PASSLENS_EDITS", "20")


@pytest.fixture(scope="module")
def trace():
    return Runner(Options()).record_script([str(ROOT / "tests/engine/scripts/random_edits.py"), "11", EDITS]).trace


def edits(trace):
    found = [step for step in trace.steps if step.name.startswith("edit ")]
    assert len(found) == 3 * int(EDITS)
    return found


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
        changes = [each for each in diff_snapshots(trace, step.before, step.after).changes if not each.consequence]
        assert [(each.kind, each.count) for each in changes] == [(kind, 1)] * (kind != "same"), (step.name, changes)
        if kind in ("attr", "replaced", "removed"):
            assert changes[0].op == op
