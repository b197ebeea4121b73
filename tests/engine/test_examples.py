"""Each example shows what its story says."""

import functools

import pytest
from released import released, run_as_released
from support import CASES, record, sampled

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph import op_counts
from passlens.passes.graph.diff.modules import changed_functions, diff_step
from passlens.passes.graph.functions import entry_names
from passlens.passes.graph.graph import GroupKind
from passlens.passes.inputs import examples
from passlens.passes.trace import trace_file
from passlens.viz.page.summary import summary_of
from passlens.viz.reports.json.steps import module_summary


@functools.cache
def recorded(name):
    return record(name, explain=True, fix_seconds=0 if name in ("resnet18", "convnet-relax") else 300)


def as_released(name):
    """Two examples have since been given the faults that they are about."""
    return CASES / "released" / f"{name.replace('-', '_')}.py" if name in ("prelude", "two-targets") else name


@pytest.mark.parametrize("command", sampled(released("examples"), without=["prelude", "resnet18"]))
def test_the_json_keeps_all_that_was_released(tmp_path, command):
    (tmp_path / "trace").write_bytes(trace_file.encode(recorded(as_released(command.split()[1]))))
    run_as_released("examples", command, tmp_path / "trace")


@pytest.mark.fresh
@pytest.mark.parametrize("name", ["near-miss", "near-miss-relax"])
def test_a_new_app_and_a_new_engine_explain_the_opening_example(name):
    run_as_released("examples", f"explain {name} --fix-seconds 300")


def test_every_example_has_a_title_and_a_story():
    assert all(example.title and example.story for example in examples.catalogue().values())


def test_the_opening_examples_have_misses_worth_explaining():
    for name in ("near-miss", "near-miss-relax"):
        [result] = recorded(name).steps[1].explanation
        assert (result.matches, [miss.cause for miss in result.misses]) == (1, ["check", "op"])
        assert result.misses[1].fix.verified


def test_bound_constant():
    results = recorded("bound-constant").steps[1].explanation
    constants = [(constant.embedded, constant.why) for result in results for constant in result.sites[0].constants]
    assert constants == [(False, "wildcard() matched it"), (True, "is_constant() matched it")]


def test_attributes_only():
    trace = recorded("attributes-only")
    changes = diff_step(trace, trace.steps[2]).changes
    assert {(change.kind, change.name) for change in changes} == {
        ("function_attr", "Primitive"),
        ("function_attr", "PartitionedFromPattern"),
    }


def test_wrong_function():
    steps = recorded("wrong-function").steps
    assert [[finding.code for finding in step.findings] for step in steps] == [[], [], ["function-swapped"]]


@pytest.mark.slow
def test_prelude():
    trace = recorded("prelude")
    step = trace.steps[1]
    assert changed_functions(trace, step).rewritten == ["main"]
    assert len(trace.snapshots[step.after].prelude) == 240
    assert (entry_names(trace, step.after)[0], [finding.code for finding in step.findings]) == (
        "main",
        ["function-swapped"],
    )
    assert summary_of(TraceAnalysis(trace)).initial_state["step"] == "1"


def test_two_targets():
    trace = recorded("two-targets")
    assert [module_summary(trace, trace.steps[number].after).regions for number in (2, 5)] == [
        {"dsp": 2, "npu": 2},
        {"dsp": 1, "npu": 1},
    ]
    assert [[finding.code for finding in step.all_findings()] for step in trace.steps] == [[]] * 8 + [
        ["region-mismatch"]
    ]
    assert summary_of(TraceAnalysis(trace)).initial_state["step"] == "8"


@pytest.mark.slow
def test_resnet18():
    trace = recorded("resnet18")
    graphs = op_counts.own_graphs(trace, trace.steps[-1].after)
    assert op_counts.group_counts(graphs, GroupKind.COMPOSITE) == {"dnnl.conv2d_bias_relu": 9}
    assert [finding for step in trace.steps for finding in step.all_findings()] == []
