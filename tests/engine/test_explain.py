"""Reasons beyond the shared cases: checks, errors, constants and whole tables."""

import json

import pytest
from support import CASES, RELAX, RELAY, cli, explained, record, write

from passlens.passes.analysis.placement import Ending
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph import op_counts
from passlens.passes.graph.graph import GroupKind
from passlens.passes.protocol.plan import Plan

CHECKS = f"""{RELAY}
conv = relay.nn.conv2d(relay.var("d", shape=(1, 2, 8, 8)), relay.var("w", shape=(2, 2, 3, 3)))
mod = tvm.IRModule.from_expr(conv)
calls = []

def has_layout(attrs, wanted):
    if attrs.groups > 1 or attrs.data_layout != wanted:
        return False
    return True

def through_helper(call):
    return call.attrs.groups == 1 and has_layout(call.attrs, "NHWC")

def twice(call):
    return has_layout(call.attrs, "NCHW") and has_layout(call.attrs, "NCDHW")

def by_flag(call):
    fits = call.attrs.groups == 2
    if not fits:
        return False
    return True

def falls_through(call):
    if call.attrs.kernel_layout == "HWIO":
        return True
    return False

def each(call):
    return all(int(stride) == 2 for stride in call.attrs.strides)

def forgets(call):
    call.attrs.groups == 1

def raises(call):
    return call.attrs.no_such_thing

def counts(call):
    calls.append(call)
    return len(calls) == 1

checks = [through_helper, twice, by_flag, falls_through, each, forgets, counts, raises]
patterns = [(check.__name__, is_op("nn.conv2d")(None), check) for check in checks]
patterns.insert(0, ("in_lambda", is_op("nn.conv2d")(None), lambda call: len(call.args) > 2, lambda _: 0)[:3])
patterns.insert(-2, patterns.pop())
"""


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    return explained(write(tmp_path_factory.mktemp("checks"), "checks.py", CHECKS))


@pytest.mark.parametrize(
    ("name", "condition", "outcome", "values"),
    [
        ("through_helper", "attrs.data_layout != wanted", True, {"attrs.data_layout": '"NCHW"', "wanted": '"NHWC"'}),
        ("twice", "attrs.data_layout != wanted", True, {"attrs.data_layout": '"NCHW"', "wanted": '"NCDHW"'}),
        ("by_flag", "call.attrs.groups == 2", False, {"call.attrs.groups": "1"}),
        ("falls_through", 'call.attrs.kernel_layout == "HWIO"', False, {"call.attrs.kernel_layout": '"OIHW"'}),
        (
            "each",
            "all(int(stride) == 2 for stride in call.attrs.strides)",
            False,
            {"int(stride)": "1", "call.attrs.strides": "[1, 1]"},
        ),
        ("in_lambda", "len(call.args) > 2", False, {"len(call.args)": "2"}),
    ],
)
def test_the_condition_that_decided(checks, name, condition, outcome, values):
    reason = checks[name].misses[0].check
    assert (reason.condition, reason.outcome, reason.values) == (condition, outcome, values)
    assert condition in CHECKS.splitlines()[reason.line - 1]


def test_a_check_that_raises_is_located_and_later_entries_are_explained(checks):
    [miss] = checks["raises"].misses
    assert (miss.cause, miss.check.condition) == ("error", "return call.attrs.no_such_thing")
    assert checks["forgets"].misses[0].cause == "error" and "returned None" in str(checks["forgets"].misses[0].message)
    assert checks["counts"].matches == 1


def test_a_check_with_state_runs_once_per_site(tmp_path):
    source = CHECKS + "patterns = patterns[-1:]"
    result = explained(write(tmp_path, "state.py", source))["counts"]
    assert (result.matches, result.misses) == (1, [])


HIDDEN = f"""{RELAY}
wide = relay.var("wide", shape=[tvm.tir.IntImm("int64", 4)] * 2)
conv = relay.nn.conv2d(relay.var("d", shape=(1, 2, 8, 8)), relay.var("w", shape=(2, 2, 3, 3)))
mod = tvm.IRModule.from_expr(relay.Tuple([relay.clip(x, 0, 6), relay.abs(relay.exp(wide)), conv]))
any_conv = is_op("nn.conv2d")(None)
patterns = [
    ("float", is_op("clip")(None).has_attr({{"a_max": 6}})),
    ("width", is_op("abs")(is_op("exp")(None).has_shape((4, 4)))),
    ("default", any_conv.has_attr({{"data_layout": "NHWC"}})),
    ("on_op", is_op("nn.conv2d").has_attr({{"data_layout": "NCHW"}})(None)),
    ("unset", any_conv.has_attr({{"kernel_size": [3, 3]}})),
    ("at_root", any_conv.has_dtype("float32")),
    ("absent", is_op("tanh")(is_op("nn.dense")(None))),
]
"""


def test_what_the_printer_hides_and_what_makes_the_matcher_raise(tmp_path):
    results = explained(write(tmp_path, "hidden.py", HIDDEN))
    firsts = {
        name: (result.misses[0].cause, str(result.misses[0].message))
        for name, result in results.items()
        if result.misses
    }
    wanted = {
        "float": ("attr", "a_max=6.0; the pattern asks for 6."),
        "width": ("shape", "[int64(4), int64(4)]"),
        "default": ("attr", "default"),
        "on_op": ("attr", "is on the operator"),
        "unset": ("error", "left unset, as kernel_size"),
        "at_root": ("error", "at the root"),
    }
    assert firsts.keys() == wanted.keys()
    for name, (cause, words) in wanted.items():
        assert firsts[name][0] == cause and words in firsts[name][1], firsts[name]


def test_operands_the_other_way_round_and_a_dominator_that_leaks(tmp_path):
    source = f"""{RELAY}
dense = relay.nn.dense(x, x)
mod = relay.Tuple([relay.const(1.0) - relay.exp(x), relay.tanh(dense) + relay.tanh(dense), relay.abs(dense)])
patterns = [
    ("order", is_op("subtract")(is_op("exp")(wildcard()), is_constant())),
    ("leak", dominates(is_op("nn.dense")(None), is_op("tanh")(None), is_op("add")(None))),
]
"""
    results = explained(write(tmp_path, "order.py", source), fix_seconds=120)
    [order], [leak] = results["order"].misses, results["leak"].misses
    assert "other way round" in str(order.message) and order.fix.verified
    assert (leak.cause, leak.found) == ("dominator", "a use by abs")


def test_twenty_sites_with_one_cause_are_one_miss(tmp_path):
    source = f"""{RELAY}
mod = x
for layer in range(20):
    mod = relay.tanh(relay.nn.dense(mod, relay.var(f"w{{layer}}", shape=(4, 4))))
patterns = [("npu.fc", is_op("tanh")(is_op("nn.dense")(wildcard(), is_constant())))]
"""
    [miss] = explained(write(tmp_path, "many.py", source), fix_seconds=120)["npu.fc"].misses
    assert (miss.cause, miss.count) == ("constant", 20)
    assert (miss.fix.counts, miss.fix.sites) == ([20], 20)


RELAX_TRAPS = f"""{RELAX}
@I.ir_module
class Model:
    @R.function
    def main(x: T4):
        with R.dataflow():
            a = R.exp(x)
            b, c = R.tanh(a), R.abs(x)
            d = R.tanh(a)
            alias = c
            e = R.sigmoid(alias)
            R.output(b, d, e)
        return (b, d, e)
"""


def test_relax_truncates_a_shared_match_and_the_step_has_the_finding(tmp_path):
    table = 'patterns = [("npu.pair", is_op("relax.tanh")(is_op("relax.exp")(wildcard())))]'
    step = record(write(tmp_path, "shared.py", RELAX_TRAPS + table), explain=True).steps[1]
    assert [finding.code for finding in step.findings] == ["bad-composite"]
    assert (step.explanation[0].matches, [miss.cause for miss in step.explanation[0].misses]) == (2, ["overlap"])


def test_relax_raises_on_an_alias_and_canonicalizing_mends_it(tmp_path):
    table = 'patterns = [("npu.pair", is_op("relax.sigmoid")(is_op("relax.abs")(wildcard())))]'
    [miss] = explained(write(tmp_path, "alias.py", RELAX_TRAPS + table), fix_seconds=120)["npu.pair"].misses
    assert miss.cause == "error" and "alias" in str(miss.message)
    assert miss.fix.verified and "CanonicalizeBindings" in str(miss.fix.proposal)


def test_require_and_op():
    assert cli("explain", "near-miss", "--require", "npu.conv_bias_relu").returncode == 0
    result = cli(
        "explain",
        CASES / "explain/relay/depthwise_conv.py",
        "--require",
        "npu.conv_relu",
        "--op",
        "nn.conv2d",
        "--json",
    )
    [placement] = json.loads(result.stdout)["operators"]
    assert (result.returncode, placement["ended_up"], placement["misses"][0]["cause"]) == (
        1,
        "It stays on the host.",
        "check",
    )


TABLES = ["dnnl", "arm_compute_lib", "cutlass", "cudnn", "cublas", "clml", "bnns", "tensorrt", "cmsis-nn"]
PREPARED = f"""
import importlib
import tvm
from tvm import relay
from tvm.relay import testing

mod, params = testing.resnet.get_workload(num_layers=18)
mod["main"] = relay.build_module.bind_params_by_name(mod["main"], params)
with tvm.transform.PassContext(opt_level=3):
    names = ["SimplifyInference", "FoldConstant", "FoldScaleAxis"]
    prepared = tvm.transform.Sequential([getattr(relay.transform, name)() for name in names])(mod)
    for name in {TABLES}:
        importlib.import_module("tvm.relay.op.contrib." + name.replace("-", ""))
        try:
            merged = relay.transform.MergeComposite(relay.op.contrib.get_pattern_table(name))(prepared)
        except Exception:
            continue
        if name == "dnnl":
            merged = relay.transform.AnnotateTarget(name)(merged)
            for step in (relay.transform.MergeCompilerRegions(), relay.transform.PartitionGraph()):
                merged = step(merged)
"""


@pytest.mark.slow
def test_shipped_tables_on_prepared_resnet18(tmp_path):
    from passlens.passes.inputs.options import Options
    from passlens.passes.workflows.runner import Runner

    trace = (
        Runner(Options(fix_seconds=300), Plan(explains=True))
        .record_script([str(write(tmp_path, "all.py", PREPARED))])
        .trace
    )
    analysis = TraceAnalysis(trace)
    runs = {name: analysis.explanation(path) for name, path in zip(TABLES, analysis.pattern_steps, strict=True)}
    assert [miss.miss.message for run in runs.values() for miss in run.listed if miss.miss.cause == "unexplained"] == []
    counts = {name: sum(result.matches for result in run.step.explanation) for name, run in runs.items()}
    assert [counts[name] for name in ("dnnl", "arm_compute_lib", "cutlass", "cudnn", "clml", "bnns")] == [
        9,
        1,
        1,
        22,
        43,
        9,
    ]
    layout = runs["arm_compute_lib"].headline[0].miss
    assert (layout.check.condition, layout.check.values) == (
        'attrs.data_layout != "NHWC"',
        {"attrs.data_layout": '"NCHW"'},
    )
    assert layout.fix.verified and "ConvertLayout" in str(layout.fix.proposal) and layout.fix.counts[0] == 21
    assert (
        next(miss.miss.found for miss in runs["dnnl"].headline[:5] if miss.name == "dnnl.dense_bias") == "nn.bias_add"
    )
    operator_reports = [
        report.placement
        for report in analysis.operator_reports(runs["dnnl"].path, None).reports(
            "nn.conv2d", None, [runs["dnnl"].input]
        )
    ]
    assert {(placement.ending, placement.composite, placement.target) for placement in operator_reports} == {
        (Ending.COMPOSITE, "dnnl.conv2d_bias_relu", "dnnl"),
        (Ending.OFFLOADED, "", "dnnl"),
    }
    assert [finding for step in trace.steps for finding in step.all_findings()] == []


def test_a_shipped_relax_table_by_name():
    trace = record("convnet-relax", patterns="tensorrt", explain=True)
    assert op_counts.group_counts(op_counts.own_graphs(trace, trace.steps[-1].after), GroupKind.REGION) == {
        "tensorrt": 2
    }
    assert sum(result.matches for result in TraceAnalysis(trace).chosen_explanation(None).step.explanation) == 14


def test_where_our_reading_and_tvm_disagree_the_answer_is_unexplained(tmp_path):
    source = f"""{RELAY}
import sys
# The probe's reading is spoilt, and TVM is left as it is.
sys.modules["_passlens.probe.dialects.relay.rules"].RelayRules.commutes = lambda *_: False
mod = relay.const(1.0) + relay.exp(x)
patterns = [("npu.add", is_op("exp")(wildcard()) + is_constant())]
"""
    result = explained(write(tmp_path, "spoilt.py", source))["npu.add"]
    assert (result.matches, [(miss.cause, miss.found) for miss in result.misses]) == (1, [("unexplained", "a match")])


def test_a_fault_in_the_probe_is_reported_and_the_pipeline_goes_on(tmp_path):
    source = f"""{RELAY}
import sys
sys.modules["_passlens.probe.dialects.relay.rules"].RelayRules.verdicts = lambda *_: 1 / 0
mod, patterns = relay.exp(x), [("npu.exp", is_op("exp")(wildcard()))]
"""
    result = cli("explain", write(tmp_path, "faulty.py", source), "--strict", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["failed"], "Traceback" in result.stderr) == (1, [], True)
    assert report["notes"][1:] == [
        "passlens failed while explaining MergeComposite. Please report it. ZeroDivisionError: division by zero"
    ]
