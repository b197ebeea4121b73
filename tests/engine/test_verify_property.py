"""One wrong rewrite, at a random place in a network and its pipeline, is found. The planting script is the oracle."""

import json

import pytest
from support import SCRIPTS, counts

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import DialectName
from passlens.passes.workflows.runner import Runner


def is_the_planted_node(checked, planted):
    before, after = (pair and pair[0].nodes[pair[1]] for pair in checked.nodes)
    is_there = before and before.op.endswith(planted["op"]) and before.raw.span.startswith(planted["span"] or "")
    return is_there and (after.op.endswith(planted["made"]) if planted["made"] else not checked.blamed_side)


@pytest.mark.parametrize("faults", counts("PASSLENS_FAULTS", 1, 10))
@pytest.mark.parametrize("dialect", DialectName)
def test_the_pass_is_always_named_and_the_node_19_times_in_20(dialect, faults, tmp_path):
    wrong, networks = [], ["resnet18", "transformer"] if faults > 1 else ["transformer"]
    for network in networks:
        command = [str(SCRIPTS / "planted_faults.py"), dialect, network, "7", str(faults), str(tmp_path / "planted")]
        recording = Runner(Options(dialect=dialect), Plan(verify=VerifyOptions())).record_script(command)
        assert not recording.ended_badly
        faulty = TraceAnalysis(recording.trace).verdicts.faulty
        assert [verdict.step.name for verdict in faulty] == ["Planted"] * faults
        planted = json.loads((tmp_path / "planted").read_text())
        wrong += [
            (network, verdict.path, truth)
            for verdict, truth in zip(faulty, planted)
            if not is_the_planted_node(verdict, truth)
        ]
    assert len(wrong) <= len(networks) * faults / 20, wrong
