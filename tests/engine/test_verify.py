"""`verify` names the pass and the node that change the results, and never calls the same what it could not check."""

import json
import shutil

import numpy as np
import pytest
from support import CASES, RELAX, RELAY, SCRIPTS, cli, in_process, json_of, minilm, verified, write

PLANTING = f"{RELAY}from rewrites import replacing, swapping\nT = relay.transform\n"
WRONG = CASES / "verify" / "relay" / "conv_bias_tanh.py"


@pytest.fixture
def source(tmp_path):
    shutil.copy(SCRIPTS / "rewrites.py", tmp_path)
    return lambda text, head=PLANTING: write(tmp_path, "model.py", head + text)


def verdicts(report):
    return [step["verdict"] for step in report["steps"]]


def test_a_fault_that_a_later_pass_hides_is_found_inside_a_sequential(source):
    status, report = verified(
        source("""
mod = tvm.IRModule.from_expr(relay.exp(relay.tanh(x)))
there, back = swapping("tanh", relay.erf, name="There"), swapping("erf", relay.tanh, name="Back")
passes = [T.InferType(), tvm.transform.Sequential([T.FoldConstant(), there, back], name="Both")]
""")
    )
    first = report["first"]
    assert (status, first["name"], first["step"], first["op"], first["before"]["op"]) == (1, "There", 2, "erf", "tanh")
    assert first["path"].startswith("2.") and first["changes"]


def test_a_fault_in_a_second_output_or_another_entry_is_found(source):
    path = source("""
y = relay.var("y", shape=(3,))
main = relay.Function([x], relay.Tuple([relay.abs(x), relay.sigmoid(x)]))
mod = tvm.IRModule({"main": main, "decode": relay.Function([y], relay.exp(relay.tanh(y)))})
passes = [T.InferType(), swapping("tanh", relay.erf), swapping("sigmoid", relay.cos)]
""")
    first = verified(path)[1]["first"]
    assert (first["step"], first["function"], first["op"]) == (2, "decode", "erf")
    first = verified(path, "--step", "3")[1]["first"]
    assert (first["step"], first["function"], first["output"], first["op"]) == (3, "main", 1, "cos")


LONG_TANH = """
def long_tanh(call):
    up, down = relay.exp(call.args[0]), relay.exp(relay.negative(call.args[0]))
    return (up - down) / (relay.sqrt((up + down) * (up + down)) + relay.const({slip}))
"""


@pytest.mark.parametrize("slip", [0.01, 5.0])
def test_an_operator_that_became_many_is_held_against_the_last_of_them(source, slip):
    text = 'mod = tvm.IRModule.from_expr(relay.abs(relay.tanh(x)))\npasses = [replacing("tanh", long_tanh)]'
    first = verified(source(LONG_TANH.format(slip=slip) + text))[1]["first"]
    assert (first["before"]["op"], first["op"]) == ("tanh", "divide")


def test_of_two_operators_that_became_many_the_first_is_held_against_its_own_last(source):
    text = """
mod = tvm.IRModule.from_expr(relay.abs(relay.tanh(relay.tanh(x))))
passes = [replacing("tanh", long_tanh)]
"""
    first = verified(source(LONG_TANH.format(slip=0.01) + text))[1]["first"]
    assert (first["before"]["op"], first["before"]["name"], first["op"]) == ("tanh", "%0", "divide")


@pytest.mark.parametrize(
    ("before", "after", "blamed"),
    [
        ("pool(relay.nn.pad(image, PADS))", "pool(image, padding=(1, 1))", "nn.avg_pool2d"),
        ("pool(image, padding=(1, 1))", "pool(relay.nn.pad(image, PADS))", "nn.avg_pool2d"),
        ("conv(image * relay.const(2.0), 1)", "conv(image, 3)", "nn.conv2d"),
        ("conv(image * relay.const(2.0), 1)", "conv(image, 1)", "multiply"),
    ],
    ids=["folded into attributes", "taken out of attributes", "folded into weights", "only dropped"],
)
def test_an_operator_that_takes_over_the_work_of_another_answers_for_it(source, before, after, blamed):
    path = source(f"""
image, PADS = relay.exp(relay.var("image", shape=(1, 2, 4, 4))), [(0, 0), (0, 0), (1, 1), (1, 1)]
pool = lambda data, **more: relay.nn.avg_pool2d(data, pool_size=(3, 3), **more)
conv = lambda data, weight: relay.nn.conv2d(data, relay.const(np.full((2, 2, 1, 1), weight, "float32")))
before, after = (tvm.IRModule.from_expr(relay.abs(body)) for body in ({before}, {after}))
""")
    assert verified(f"{path}:before", f"{path}:after")[1]["first"]["op"] == blamed


def test_one_step_that_is_checked_speaks_for_no_other():
    assert verified(WRONG, "--step", "1")[1]["message"] == "InferType (step 1) keeps the results, bit for bit."


def test_a_pass_that_raises_is_named_inside_its_sequential(source):
    text = """
mod = tvm.IRModule.from_expr(relay.tanh(x))
passes = [tvm.transform.Sequential([T.InferType(), replacing("tanh", lambda call: 1 / 0)])]
"""
    assert "Step 1, sequential, failed in Planted (step 1.2): ZeroDivisionError" in cli("verify", source(text)).stdout


def test_a_pass_that_drops_an_output_differs(source):
    path = source("""
mod = tvm.IRModule.from_expr(relay.Tuple([relay.abs(x), relay.exp(x)]))
passes = [tvm.transform.module_pass(lambda *_: tvm.IRModule.from_expr(relay.abs(x)), opt_level=0, name="Drop")]
""")
    result = cli("verify", path)
    assert result.returncode == 1 and "was 2 tensors and is 1 tensor" in result.stdout
    assert "unchanged" not in result.stdout


@pytest.mark.parametrize(("ending", "verdict"), [("relay.nn.softmax", "same"), ("", "differs")])
def test_another_mask_is_a_fault_only_if_it_reaches_the_results(source, ending, verdict):
    path = source(f"""
mask = relay.const(np.triu(np.full((4, 4), -1e9, "float32"), 1))
mod = tvm.IRModule.from_expr({ending}(x + mask))
passes = [replacing("add", lambda call: call.args[0] + mask * relay.const(0.5))]
""")
    assert verified(path)[1]["verdict"] == verdict


@pytest.mark.parametrize(
    ("body", "verdict", "word"),
    [
        ("relay.tanh(x) * relay.const(4e-4) + x", "differs", ""),
        ("relay.nn.softmax(relay.tanh(relay.mean(x)) + x)", "same", "cancel"),
        ("relay.nn.relu(relay.tanh(relay.mean(x)) - relay.const(0.5)) + x", "differs", ""),
    ],
    ids=["damped", "cancelled", "hidden by the usual data"],
)
def test_an_inner_error_that_the_results_do_not_show(source, body, verdict, word):
    path = source(f"""
mod = tvm.IRModule.from_expr({body})
passes = [replacing("tanh", lambda call: relay.erf(*call.args))]
""")
    [step] = verified(path)[1]["steps"]
    assert step["verdict"] == verdict and word in (step["note"] or "")


def test_half_precision_in_one_output_excuses_nothing_in_another(source):
    first = verified(
        source("""
mod = tvm.IRModule.from_expr(relay.Tuple([relay.tanh(x), relay.tanh(relay.exp(x) * relay.const(0.1))]))
half = lambda call: relay.cast(relay.tanh(relay.cast(call.args[0], "float16")), "float32")
both = lambda call: half(call) if isinstance(call.args[0], relay.Var) else call * relay.const(1.015)
passes = [replacing("tanh", both)]
""")
    )[1]["first"]
    assert (first["output"], first["op"]) == (1, "multiply")


def test_a_changed_integer_division_is_given_negative_numbers(source):
    path = source("""
mod = tvm.IRModule.from_expr(relay.var("n", shape=(16,), dtype="int32") / relay.const(4))
passes = [replacing("divide", lambda call: relay.right_shift(call.args[0], relay.const(2)))]
""")
    assert verified(path)[1]["first"]["op"] == "right_shift"


def test_it_says_where_in_the_tensor_the_values_differ(source):
    first = verified(
        source("""
mask = np.ones((4, 4), "float32")
mask[2, 1:3] = 5
mod = tvm.IRModule.from_expr(relay.negative(relay.exp(x)))
passes = [replacing("exp", lambda call: call * relay.const(mask))]
""")
    )[1]["first"]
    assert (first["at_node"]["differing"], first["at_node"]["within"]) == (2, [[2, 2], [1, 2]])
    assert float(first["at_node"]["after"]) == pytest.approx(5 * float(first["at_node"]["before"]), rel=1e-3)


def test_a_fault_in_a_branch_that_no_input_takes_is_not_called_the_same(source):
    _, report = verified(
        source("""
never = relay.greater(relay.sum(relay.abs(x)), relay.const(1e30))
mod = tvm.IRModule.from_expr(relay.If(never, relay.tanh(x), relay.exp(x)))
passes = [T.InferType(), swapping("tanh", relay.erf), swapping("exp", relay.cos)]
""")
    )
    assert verdicts(report)[1:] == ["unchecked", "differs"]
    assert report["first"]["op"] == "cos"


def test_the_steps_around_a_module_that_cannot_run_are_compared(source):
    text = """
relay.op.op.register("npu.tanh")
op = relay.op.get("npu.tanh")
op.set_num_inputs(1)
op.add_type_rel("Identity")
mod = tvm.IRModule.from_expr(relay.exp(relay.tanh(x)))
lower = swapping("tanh", lambda data: relay.Call(op, [data]), name="Lower")
passes = [T.InferType(), lower, swapping("npu.tanh", relay.{}, name="Lift"), T.FuseOps()]
"""
    status, report = verified(source(text.format("tanh")))
    assert (status, report["verdict"], verdicts(report)) == (3, "unchecked", ["same", "unchecked", "unchecked", "same"])
    assert "npu.tanh" in report["steps"][1]["note"] and "together keep" in report["steps"][2]["note"]
    status, report = verified(source(text.format("erf")))
    assert (status, report["first"]["step"], report["first"]["since"]) == (1, 3, "2")


@pytest.mark.parametrize(
    "body",
    ["relay.log(-relay.exp(x))", "x * relay.const(0.0)", "relay.tanh(relay.exp(x) + relay.const(100.0))"],
    ids=["nan", "zero", "saturated"],
)
def test_a_comparison_that_proves_nothing_says_so(source, body):
    status, report = verified(source(f"mod = T.InferType()(tvm.IRModule.from_expr({body}))\npasses = [T.FuseOps()]"))
    assert (status, report["verdict"]) == (3, "unchecked")
    assert "proves nothing" in report["steps"][0]["note"]


def test_placeholders_for_weights_prove_nothing(tmp_path):
    text = """\
    def @main(%x: Tensor[(2, 4), float32]) -> Tensor[(2, 4), float32] {
      %0 = add(%x, meta[relay.Constant][0] /* ty=Tensor[(2, 4), float32] */);
      tanh(%0)
    }"""
    status, report = verified(write(tmp_path, "dump.txt", text), "--passes", "FuseOps")
    assert (status, verdicts(report)) == (3, ["unchecked"])
    assert "placeholders" in report["steps"][0]["note"]


def test_made_up_inputs_fit_their_use_and_symbolic_sizes_are_stated(source):
    text = """
@I.ir_module
class mod:
    @R.function
    def main(table: R.Tensor((7, 4), "float32"), ids: R.Tensor(("n",), "int64"), variance: R.Tensor((4,), "float32")):
        with R.dataflow():
            result = R.divide(R.take(table, ids, axis=0), R.sqrt(variance))
            R.output(result)
        return result

T = relax.transform
passes = [T.LegalizeOps(), T.AnnotateTIROpPattern(), T.FuseOps(), T.FuseTIR()]
"""
    status, report = verified(source(text, RELAX))
    assert (status, set(verdicts(report))) == (0, {"same"})
    assert "n = 3" in report["steps"][0]["inputs"]


def test_a_kernel_that_crashes_costs_only_its_own_step(source):
    text = """
import ctypes

@tvm.register_global_func("test.crash")
def crash(value):
    ctypes.string_at(0)

@I.ir_module
class Plain:
    @R.function(pure=False)
    def main(x: T4):
        return R.exp(x)

@I.ir_module
class Crashing:
    @R.function(pure=False)
    def main(x: T4):
        return R.call_packed("test.crash", x, ty_args=T4)

mod = Plain
giving = lambda result: tvm.transform.module_pass(lambda module, _: result, opt_level=0, name="Swap")
passes = [giving(Crashing), giving(Plain), relax.transform.LegalizeOps()]
"""
    _, report = verified(source(text, RELAX))
    assert verdicts(report) == ["differs", "unchecked", "same"]
    assert "crashes" in report["steps"][0]["note"]


def test_given_data_and_tolerances_decide(source, tmp_path):
    path = source("""
mod = tvm.IRModule.from_expr(relay.abs(x))
passes = [replacing("abs", lambda call: relay.minimum(call, relay.const(1e9)))]
""")
    np.savez(tmp_path / "huge.npz", x=np.linspace(1, 2e9, 16).reshape(4, 4))
    assert verified(path)[0] == 0
    status, report = verified(path, "--data", tmp_path / "huge.npz")
    assert (status, report["first"]["error"]) == (1, pytest.approx(0.5))
    assert verified(path, "--data", tmp_path / "huge.npz", "--rtol", "0.6")[0] == 0
    assert verified(path, "--data", tmp_path / "huge.npz", "--rtol", "0", "--atol", "1.1e9")[0] == 0


@pytest.mark.parametrize(
    ("arrays", "word"),
    [
        ({"wrong": np.ones((4, 4))}, "wrong"),
        ({"x": np.ones((2, 2))}, "2x2"),
        ({"x": np.array([{}], object)}, "x"),
        ({"x": np.full((4, 4), "a")}, "x"),
    ],
    ids=["name", "shape", "objects", "text"],
)
def test_data_that_does_not_fit_is_refused(source, tmp_path, arrays, word):
    np.savez(tmp_path / "data.npz", **arrays)
    result = cli(
        "verify",
        source("mod = tvm.IRModule.from_expr(relay.abs(x))\npasses = [T.FuseOps()]"),
        "--data",
        tmp_path / "data.npz",
    )
    assert (result.returncode, result.stdout) == (2, "")
    assert word in result.stderr and "Traceback" not in result.stderr


def test_two_modules_are_compared(source):
    path = source("""
plain = tvm.IRModule.from_expr(relay.exp(x + x))
equal = tvm.IRModule.from_expr(relay.exp(x) * relay.exp(x))
other = tvm.IRModule.from_expr(relay.exp(x * x))
""")
    assert verified(f"{path}:plain", f"{path}:equal")[1]["verdict"] == "same"
    status, report = verified(f"{path}:plain", f"{path}:other")
    assert (status, report["first"]["op"], report["first"]["before"]["op"]) == (1, "multiply", "add")


def test_an_unmodified_script_is_checked(source, tmp_path):
    script = source("""
mod = T.InferType()(tvm.IRModule.from_expr(relay.exp(relay.tanh(x))))
mod = T.FuseOps()(swapping("tanh", relay.erf)(mod))
""")
    result = cli("run", "--verify", "-o", tmp_path / "run.passlens", script)
    assert "Planted" in result.stdout + result.stderr
    status, output = in_process("verify", tmp_path / "run.passlens", "--json")
    assert (status, json.loads(output)["first"]["op"]) == (1, "erf")


def test_the_trace_keeps_the_numbers_for_pictures_and_comments(tmp_path):
    status, report = verified(WRONG, "-o", tmp_path / "kept.passlens")
    again = in_process("verify", tmp_path / "kept.passlens", "--json", "--python", "/no/such/python")
    assert (status, again[0], json.loads(again[1])["first"]) == (1, 1, report["first"])
    for name in ("numbers.md", "numbers.svg"):
        in_process("export", tmp_path / "kept.passlens", "--view", "numbers", "-o", tmp_path / name)
        text = (tmp_path / name).read_text()
        assert report["first"]["name"] in text and "First at" in text


def test_a_trace_without_numbers_is_not_called_the_same():
    result = cli("verify", CASES.parent / "traces" / "version-1.passlens")
    assert result.returncode in (2, 3) and "same" not in result.stdout


STANDARD = (
    "SimplifyInference,FoldConstant,FoldScaleAxis,SimplifyExpr,EliminateCommonSubexpr,CanonicalizeOps,"
    "ConvertLayout(desired_layouts={'nn.conv2d':['NHWC','default']}),FastMath,FoldConstant,FuseOps"
)


@pytest.mark.parametrize("network", ["resnet", "mobilenet"])
@pytest.mark.slow
def test_standard_passes_give_no_alarm(source, network):
    shutil.copy(SCRIPTS / "trained.py", source("").parent)
    status, report = verified(source(f"from trained import trained\nmod = trained({network!r})"), "--passes", STANDARD)
    assert (status, set(verdicts(report))) == (0, {"same"})
    assert 0 < max(step["error"] for step in report["steps"]) < 1e-4


def test_a_partition_for_a_device_that_is_not_here_is_checked():
    report = json_of("verify", "near-miss")
    assert (report["verdict"], report["steps"][-1]["name"]) == ("same", "PartitionGraph")


@pytest.mark.parametrize(
    ("dialect", "passes"),
    [
        ("relay", "SimplifyInference,FoldConstant,SimplifyExpr,FastMath,FuseOps"),
        ("relax", "FoldConstant,LegalizeOps,AnnotateTIROpPattern,FuseOps,FuseTIR"),
    ],
)
@pytest.mark.slow
def test_minilm_gives_no_alarm(dialect, passes):
    status, report = verified(*minilm(), "--dialect", dialect, "--passes", passes)
    assert (status, set(verdicts(report))) == (0, {"same"})
