"""Whatever TVM counts is shown, as the kind of change that it is."""

import pytest
from support import RELAX, RELAY, SCRIPTS, TRACES, record, write

from passlens.passes.graph.diff.modules import diff_snapshots, diff_step
from passlens.passes.inputs.options import Options
from passlens.passes.workflows.runner import Runner

RELAY_HELPERS = f"""{RELAY}
def module(body, params=None, **functions):
    mod = relay.transform.InferType()(tvm.IRModule(functions))
    body = body(mod) if functions else body
    mod["main"] = body if isinstance(body, relay.Function) else relay.Function(params or [x], body)
    return relay.transform.InferType()(mod)
def helper(op):
    p = relay.var("p", shape=(4, 4))
    return relay.Function([p], op(p))
def call(name):
    return lambda mod: relay.abs(mod.get_global_var(name)(x))
def chain(*ops):
    y = x
    for op in ops:
        y = op(y)
    return y
def let(value):
    v = relay.var("v")
    return relay.Let(v, value, relay.tanh(v))
def tensor(value):
    return relay.const(np.full((4, 4), value, "float32"))
def twins(is_shared):
    f = helper(exp)
    g = relay.Function(f.params, relay.abs(f.body if is_shared else exp(f.params[0])))
    return tvm.IRModule({{"main": f, "g": g}})
def blocks(odd):
    y = x
    for number in range(48):
        y = y + odd.get(number, relay.nn.relu)(relay.exp(y))
    return y
def norm():
    return module(relay.nn.relu(relay.nn.batch_norm(x, *[relay.const(np.ones(4, "float32")) for _ in range(4)])[0]))
y, one, pair = relay.var("y", shape=(4, 4)), tensor(1), relay.split(x, 2)
exp, tanh, T = relay.exp, relay.tanh, relay.transform
"""
RELAY_PAIRS = {
    "constant": ("module(x + tensor(1))", "module(x + tensor(1.0000001))", [("constant", 1)]),
    "constant sharing": ("module(x + one + one)", "module(x + tensor(1) + tensor(1))", []),
    "field sharing": ("module(pair[0] + pair[0])", "module((lambda half: half + half)(pair[0]))", []),
    "tiny float": ("module(relay.clip(x, 0, 1))", "module(relay.clip(x, 0, 1 + 1e-10))", []),
    "let": ("module(tanh(exp(x)))", "module(let(exp(x)))", [("regrouped", 1)]),
    "insert": ("module(chain(exp, exp, exp))", "module(chain(exp, exp, tanh, exp))", [("added", 1)]),
    "remove last": ("module(chain(exp, tanh))", "module(exp(x))", [("removed", 1)]),
    "two far edits": (
        "module(blocks({}))",
        "module(blocks({9: tanh, 30: lambda y: y}))",
        [("replaced", 1), ("removed", 1)],
    ),
    "insert in a block": (
        "module(blocks({}))",
        "module(blocks({17: lambda y: tanh(relay.nn.relu(y))}))",
        [("added", 1)],
    ),
    "batch norm": ("norm()", "T.SimplifyInference()(norm())", [("replaced", 1)]),
    "fuse": ("module(chain(exp, tanh))", "T.FuseOps()(module(chain(exp, tanh)))", [("regrouped", 1)]),
    "fuse results": ("norm()", "T.FuseOps()(norm())", [("regrouped", 2)]),
    "inline": ("module(call('f'), f=helper(exp))", "module(relay.abs(exp(x)))", [("regrouped", 1)]),
    "rename": ("module(call('f'), f=helper(exp))", "module(call('g'), g=helper(exp))", [("signature", 1)]),
    "helper": ("module(call('f'), f=helper(exp))", "module(call('f'), f=helper(tanh))", [("replaced", 1)]),
    "new function": ("module(exp(x))", "module(lambda _: exp(x), f=helper(exp))", [("added", 1)]),
    "main attribute": ("module(helper(exp))", "module(helper(exp).with_attr('A', 1))", [("function_attr", 1)]),
    "module attribute": (
        "module(exp(x))",
        "module(exp(x)).with_attr('A', tvm.tir.IntImm('int32', 1))",
        [("function_attr", 1)],
    ),
    "attribute width": (
        "module(helper(exp).with_attr('A', tvm.tir.IntImm('int32', 1)))",
        "module(helper(exp).with_attr('A', tvm.tir.IntImm('int64', 1)))",
        [("function_attr", 1)],
    ),
    "parameter order": ("module(x - exp(y), [x, y])", "module(x - exp(y), [y, x])", [("signature", 1)]),
    "swap and replace": (
        "module(exp(x) - tanh(exp(x)))",
        "module(relay.abs(exp(x)) - exp(x))",
        [("replaced", 1), ("rewired", 1)],
    ),
    "bind": ("module(x - y, [x, y])", "module(x - one)", [("signature", 1)]),
    "other operand": ("module(exp(x) + tanh(x) + y, [x, y])", "module(exp(x) + tanh(y) + y, [x, y])", [("rewired", 1)]),
    "field": ("module(exp(pair[0]))", "module(exp(pair[1]))", [("attr", 1)]),
    "untyped": ("tvm.IRModule.from_expr(exp(x))", "module(exp(x))", [("signature", 1)]),
    "shared by two functions": ("twins(False)", "twins(True)", [("sharing", 1)]),
    "copied for each function": ("twins(True)", "twins(False)", [("sharing", 1)]),
    "cse": (
        "module(tanh(exp(x)) + tanh(exp(x)))",
        "T.EliminateCommonSubexpr()(module(tanh(exp(x)) + tanh(exp(x))))",
        [("sharing", 1)],
    ),
}
RELAX_HELPERS = f"""{RELAX}
from typing import TypeVar
def module(*lines, dim="4", symbol="n"):
    body = "".join(f"\\n            {{line}}" for line in lines)
    text = f'''
@I.ir_module
class M:
    @R.function
    def main(x: R.Tensor(({{dim}}, 4), "float32")):
        with R.dataflow():{{body}}
            R.output(out)
        return out
'''
    return tvm.script.from_source(text, {{"I": I, "R": R, symbol: TypeVar(symbol)}})
A, B, OUT = "a = R.exp(x)", "b = R.tanh(x)", "out = R.add(a, b)"
"""
RELAX_PAIRS = {
    "order": ("module(A, B, OUT)", "module(B, A, OUT)", [("regrouped", 1)]),
    "alias": ("module(A, B, OUT)", "module(A, 'c = R.tanh(x)', 'b = c', OUT)", [("regrouped", 1)]),
    "symbol": ("module(A, B, OUT, dim='n')", "module(A, B, OUT, dim='m', symbol='m')", []),
    "shape": ("module(A, B, OUT)", "module(A, B, OUT, dim='8')", [("signature", 1)]),
    "dead code": ("module(A, B, OUT)", "module(A, B, 'c = R.abs(a)', OUT)", [("added", 1)]),
    "insert": ("module(A, B, OUT)", "module(A, 'c = R.tanh(x)', 'b = R.abs(c)', OUT)", [("added", 1)]),
    "reshape": ("module('out = R.reshape(x, (2, 8))')", "module('out = R.reshape(x, (8, 2))')", [("attr", 1)]),
    "no block": ("module(A, B, OUT)", "relax.transform.ToNonDataflow()(module(A, B, OUT))", [("regrouped", 1)]),
}
PAIRS = {"relay": (RELAY_HELPERS, RELAY_PAIRS), "relax": (RELAX_HELPERS, RELAX_PAIRS)}


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    """Each pair is one pass, which is given the first module and returns the second."""
    recorded = {}
    for dialect, (helpers, pairs) in PAIRS.items():
        lines = [
            f"after = {after}\ntvm.transform.module_pass(lambda *_: after, 0, {name!r})({before})"
            for name, (before, after, _) in pairs.items()
        ]
        script = write(tmp_path_factory.mktemp(dialect), "pairs.py", helpers + "\n".join(lines))
        recorded[dialect] = Runner(Options()).record_script([str(script)]).trace
    return recorded


@pytest.mark.parametrize(("dialect", "name"), [(dialect, name) for dialect in PAIRS for name in PAIRS[dialect][1]])
def test_pair(traces, dialect, name):
    trace, wanted = traces[dialect], PAIRS[dialect][1][name][2]
    step = trace.find(name)[1]
    diff = diff_step(trace, step)
    assert step.equal == diff.equal == (not wanted)
    assert [(change.kind, change.count) for change in diff.changes if not change.consequence] == wanted, diff.changes
    needs_tvm = name in ("tiny float", "shared by two functions", "copied for each function")
    assert diff_snapshots(trace, step.before, step.after).equal == step.equal or needs_tvm


def test_two_files_may_have_helpers_and_targets_of_the_same_name(tmp_path):
    for op in ("exp", "tanh"):
        (tmp_path / op).mkdir()
        write(tmp_path / op, "helper.py", f"OP = {op!r}")
        registering = "tvm.ir.register_op_attr('abs', 'target.npu', lambda call: True)"
        write(tmp_path / op, "model.py", f"{RELAY}\nimport helper\n{registering}\nmod = getattr(relay, helper.OP)(x)")
    trace = record(tmp_path / "exp/model.py", tmp_path / "tanh/model.py")
    assert diff_step(trace, trace.steps[1]).changes[0].message == "exp became tanh"


@pytest.mark.slow
def test_convert_layout_pairs_each_convolution_and_folding_rearranges_its_weights():
    trace = record(
        "resnet18", passes=["InferType", 'ConvertLayout({"nn.conv2d": ["NHWC", "default"]})', "FoldConstant"]
    )
    converted, folded = (diff_step(trace, step).causes for step in trace.steps[2:])
    counts = {(change.kind, change.op, change.name, change.after): change.count for change in converted}
    assert counts["attr", "nn.conv2d", "data_layout", '"NHWC"'] == 21
    assert counts["added", "layout_transform", None, "layout_transform"] == 23
    assert [change.op for change in converted if change.kind == "replaced"] == ["nn.bias_add"]
    assert sum(change.count for change in folded if "only rearranged" in change.message) == 21


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ("np.arange(16).reshape(4, 4).T", "has the same values, only rearranged"),
        ("np.array([1, 1, 1, 3, *range(4, 15), 15]).reshape(4, 4)", "has other values"),  # with the same sum
    ],
)
def test_a_constant_that_was_only_rearranged_is_told_from_one_with_other_values(tmp_path, values, words):
    source = f"""{RELAY}
before, after = (x + relay.const(data.astype("float32")) for data in (np.arange(16).reshape(4, 4), {values}))
"""
    path = write(tmp_path, "constants.py", source)
    trace = record(f"{path}:before", f"{path}:after")
    assert [change.message for change in diff_step(trace, trace.steps[1]).causes] == [f"a constant of add {words}"]


@pytest.mark.parametrize("name", ["every_kind", "every_kind_relax"])
def test_a_version_1_trace_equals_a_new_recording_of_its_source(name):
    trace = record(TRACES / f"version-1-{name.replace('_', '-')}.passlens", SCRIPTS / f"{name}.txt")
    assert diff_step(trace, trace.steps[1]).changes == []


def test_a_node_that_two_functions_shared_is_named(tmp_path):
    """PartitionGraph leaves a region's nodes in both the old main and the new function, and InferType copies them."""
    text = f"""{RELAY}
mod = relay.exp(relay.abs(x))
patterns = [("npu.exp", is_op("exp")(wildcard()))]
"""
    trace = record(write(tmp_path, "case.py", text))
    changes = [change for _, step in trace.walk() for change in diff_step(trace, step).changes]
    assert [change.message for change in changes if change.kind == "sharing" or "cannot see" in change.message] == [
        "@main and @npu_main_0 shared 2 nodes (exp, function), and now each has its own, which TVM counts"
    ]
