"""Answers are about the pipeline that really runs: the back end's own function, the user's target, every module."""

import functools
import json
import re
import subprocess
import sys

import pytest
from support import CASES, RELAX, RELAY, SCRIPTS, cli, json_of, slow, write

from passlens.passes.engine.own_engines import OWN_ENGINES
from passlens.passes.trace import DialectName

RELAYS = {name: f"tvm.relay.op.contrib.{name}:partition_for_{name}" for name in ("arm_compute_lib", "bnns", "clml")}
RELAYS |= {name: f"tvm.relay.op.contrib.{name}:partition_for_{name}" for name in ("cublas", "cudnn", "cutlass", "shl")}
RELAYS["cmsis-nn"] = "tvm.relay.op.contrib.cmsisnn:partition_for_cmsisnn"
RELAXES = {
    module.partition(".")[2]: f"tvm.relax.backend.{module}:partition_for_{module.partition('.')[2]}"
    for module in ("cuda.cublas", "cuda.cudnn", "cuda.cutlass", "rocm.hipblas", "metal.coreml", "contrib.nnapi")
} | {"tensorrt": "tvm.relax.backend.contrib.tensorrt:partition_for_tensorrt"}
BACK_ENDS = {"relay": RELAYS, "relax": RELAXES}


@functools.cache
def on_bare_tvm(dialect, model, folder):
    python = OWN_ENGINES[DialectName.RELAY].python if dialect == "relay" else sys.executable
    command = [python, SCRIPTS / "back_ends.py", model, *BACK_ENDS[dialect].values()]
    return json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["floats", "integers"])
@pytest.mark.parametrize(("dialect", "name"), [(dialect, name) for dialect in BACK_ENDS for name in BACK_ENDS[dialect]])
def test_coverage_is_what_the_back_ends_own_function_gives(tmp_path_factory, dialect, name, model):
    regions, operators = on_bare_tvm(dialect, model, tmp_path_factory.getbasetemp())[BACK_ENDS[dialect][name]]
    report = json_of("coverage", f"{SCRIPTS / 'back_ends.py'}:{model}", "--patterns", name, "--dialect", dialect)
    counted = {target: share["operators"] for target, share in report["targets"].items()}
    counted[""] = report["operators"]["total"] - report["operators"]["offloaded"]
    assert (report["failed"], report["regions"]) == ([], regions)
    assert {target: count for target, count in counted.items() if count} == operators


@pytest.mark.parametrize("name", ["tensorrt", slow("ethos-n"), slow("ethos-u")])
def test_a_back_end_that_needs_its_vendors_toolchain_says_so(name):
    result = cli("coverage", CASES / "pipelines" / "cmsisnn_pad.py", "--patterns", name)
    assert result.returncode and "Offloaded" not in result.stdout
    assert any(words in result.stdout + result.stderr for words in ("vendor's toolchain", "ethos-u-vela"))


def test_cmsis_nn_takes_a_pad_with_its_convolution():
    report = json_of("coverage", CASES / "pipelines" / "cmsisnn_pad.py", "--patterns", "cmsis-nn")
    assert (report["regions"], report["operators"]["offloaded"], report["notes"]) == ({"cmsis-nn": 1}, 3, [])


def test_a_fix_goes_before_the_back_ends_function_and_works_there():
    source = f"{SCRIPTS / 'back_ends.py'}:floats", "--dialect", "relay", "--patterns", "arm_compute_lib"
    entries = json_of("explain", *source, "--pattern", "arm_compute_lib.conv2d")["patterns"]
    [fix] = [miss["fix"] for miss in entries[0]["misses"] if miss["fix"]["verified"]]
    assert "before partition_for_arm_compute_lib" in fix["text"]
    assert "arm_compute_lib.conv2d" in json_of("coverage", *source, "--passes", ",".join(fix["passes"]))["composites"]


BACK_END = f"""{RELAY}
T = relay.transform

def check(call):
    return tvm.target.Target.current().kind.name == "c" and call.args[0].op.name == "tanh"

def partition(mod, params):
    with tvm.transform.PassContext(opt_level=1), tvm.target.Target("c"):
        table = [("npu.relu", is_op("nn.relu")(wildcard()), check)]
        mod = tvm.transform.Sequential([T.InferType(), T.MergeComposite(table)])(mod)
    return T.PartitionGraph()(T.AnnotateTarget("npu")(mod)), {{}}
"""
MODEL = f"{RELAY}mod = tvm.IRModule.from_expr(relay.nn.relu(relay.exp(relay.nn.relu(relay.tanh(x)))))\n"


@pytest.mark.parametrize("place", ["back_end.py:partition", slow("back_end:partition")])
def test_the_users_function_is_recorded_after_the_sources_passes(tmp_path, place):
    write(tmp_path, "back_end.py", BACK_END)
    write(tmp_path, "model.py", f"{MODEL}passes = [relay.transform.InferType()]")
    report = json.loads(cli("coverage", "model.py", "--partition", place, "--json", cwd=tmp_path).stdout)
    [relu] = [group for group in report["host"] if group["op"] == "nn.relu"]
    assert (report["regions"], relu["cause"], relu["step"], report["notes"]) == ({"npu": 1}, "check", "2.1.2", [])
    assert "tanh" in relu["message"]


@pytest.mark.slow
def test_a_miss_of_the_users_function_is_reduced(tmp_path):
    place = f"{write(tmp_path, 'back_end.py', BACK_END)}:partition"
    report = json_of("reduce", write(tmp_path, "model.py", MODEL), "--partition", place, "-o", tmp_path / "case.py")
    assert (report["kept"], report["confirmed"]) == ("miss", True)


@pytest.mark.parametrize(
    ("place", "words"),
    [
        ("back_end.py", "FILE.py:FUNCTION"),
        ("back_end.txt:partition", "cannot import"),
        slow("back_end.py:partiton", "Did you mean partition"),
    ],
)
def test_a_function_that_is_not_there_is_bad_input(tmp_path, place, words):
    write(tmp_path, "back_end.py", BACK_END)
    result = cli("coverage", write(tmp_path, "model.py", MODEL), "--partition", place, cwd=tmp_path)
    assert result.returncode == 2 and words in result.stderr


def test_passes_run_under_the_target_that_is_given(tmp_path):
    path = write(tmp_path, "model.py", (CASES / "pipelines" / "open_target.py").read_text() + "passes = [gpu_only]")
    targets = ("llvm", '{"kind": "cuda", "arch": "sm_80"}')
    found = [json_of("info", path, "--tvm-target", target)["module"]["operators"] for target in targets]
    assert found == [{"relax.nn.relu": 1}, {"relax.abs": 1}]
    assert cli("info", path, "--tvm-target", "no such target").returncode == 2


def test_a_pass_that_passlens_added_is_not_shown_as_the_users(tmp_path):
    table = 'patterns = [("npu.exp", is_op("exp")(wildcard()), lambda call: 1 / 0)]'
    path = write(tmp_path, "model.py", MODEL + table)
    assert "MergeComposite, which passlens added, failed" in cli("coverage", path).stdout
    cli("export", path, "-o", tmp_path / "graph.svg")
    assert "added passes to the pipeline: MergeComposite" in (tmp_path / "graph.svg").read_text()


ENTRIES = f"""{RELAX}
@I.ir_module
class mod:
    @R.function
    def prefill(x: T4):
        with R.dataflow():
            y = R.exp(R.tanh(x))
            R.output(y)
        return y

    @R.function
    def decode(x: T4):
        with R.dataflow():
            y = R.exp(x)
            R.output(y)
        return y

    @R.function(private=True)
    def unused(x: T4):
        return R.abs(x)

patterns = [("npu.exp", is_op("relax.exp")(wildcard()))]
"""


def test_every_entry_counts_and_no_function_that_nothing_calls(tmp_path):
    report = json_of("coverage", write(tmp_path, "model.py", ENTRIES))
    assert (report["failed"], report["regions"], report["operators"]) == ([], {"npu": 2}, {"total": 3, "offloaded": 2})


@pytest.mark.slow
def test_a_shape_is_no_tensor_of_unknown_size(tmp_path):
    text = ENTRIES.replace("y = R.exp(x)", "size = R.shape_of(x)\n            y = R.exp(x)")
    printed = cli("coverage", write(tmp_path, "model.py", text)).stdout
    assert "relax.shape_of" in printed and "?" not in printed


SCRIPT = f"""{RELAY}
T = relay.transform
table = [("npu.relu", is_op("nn.relu")(wildcard()))]
for first in (relay.tanh, relay.nn.relu, relay.tanh):
    T.InferType()(tvm.IRModule.from_expr(relay.abs(x)))  # as an importer does
    w = relay.var("w", shape=(4, 4))
    mod = T.EliminateCommonSubexpr()(T.InferType()(tvm.IRModule.from_expr(first(x) + w)))
    mod["main"] = relay.build_module.bind_params_by_name(mod["main"], {{"w": np.ones((4, 4), "float32")}})
    mod = T.PartitionGraph()(T.AnnotateTarget("npu")(T.MergeComposite(table)(T.InferType()(mod))))
"""


def test_a_gate_holds_for_every_module_of_a_script(tmp_path):
    trace = tmp_path / "run.passlens"
    cli("run", "-o", trace, write(tmp_path, "script.py", SCRIPT))
    assert [step["module"] for step in json_of("info", trace)["steps"]] == [
        module for number in (1, 2, 3) for module in (None, *[number] * 6)
    ]
    result = cli("coverage", trace, "--at-least", "50", "--json")
    assert [report["operators"]["offloaded"] for report in json.loads(result.stdout)["modules"]] == [0, 1, 0]
    assert (result.returncode, [line.split()[2] for line in result.stderr.splitlines()]) == (1, ["1:", "3:"])
    for gate in (["coverage", "--at-least", "50"], ["explain", "--require", "npu.relu"]):
        statuses = [cli(gate[0], trace, *gate[1:], "--module", number).returncode for number in "1234"]
        assert statuses == [1, 0, 1, 2]
    assert json_of("explain", trace, "--module", "2", "--step", "MergeComposite")["step"] == "12"


def test_the_pass_whose_miss_matters_comes_first():
    report = json_of("explain", CASES / "pipelines" / "several_tables.py")
    assert (report["step"], [found["step"] for found in report["passes"]][:1]) == ("4", ["2"])


def test_an_entry_that_raises_does_not_block_the_fix_of_another(tmp_path):
    table = """
patterns = [
    ("npu.exp", is_op("exp")(wildcard()), lambda call: 1 / 0),
    ("npu.tanh", is_op("tanh")(wildcard().has_dtype("float16"))),
]"""
    fix = json_of("explain", write(tmp_path, "model.py", MODEL + table))["patterns"][1]["misses"][0]["fix"]
    assert fix["verified"] and "leaves out npu.exp" in fix["text"]


@pytest.mark.slow
def test_a_shipped_table_and_a_copy_of_it_go_through_the_same_passes(tmp_path):
    copy = write(tmp_path, "copy.py", "from tvm.relay.op.contrib.cmsisnn import pattern_table as patterns")
    source = f"{SCRIPTS / 'back_ends.py'}:integers", "--dialect", "relay"
    report = json_of("coverage", *source, "--base-patterns", "cmsis-nn", "--patterns", copy)
    assert report["regions"] == report["before"]["regions"] != {}


@pytest.mark.slow
def test_a_name_means_one_node_in_every_part_of_the_answer(tmp_path):
    text = """
mod = relay.cos(relay.sin(relay.tanh(relay.abs(relay.exp(relay.abs(relay.exp(x)))))))
patterns = [("npu.pair", is_op("abs")(is_op("exp")(wildcard())))]
passes = [relay.transform.MergeComposite(patterns), relay.transform.AnnotateTarget("npu")]
passes += [relay.transform.PartitionGraph()]
"""
    report = json_of("explain", write(tmp_path, "model.py", RELAY + text), "--op", "%1")
    [reason] = [reason for answer in report["answers"] for reason in answer["reasons"]]
    assert (report["operators"][0]["op"], reason["producer"], reason["consumer"]) == ("abs", "abs", "exp")


@pytest.mark.slow
def test_one_module_of_a_script_is_compared_with_another_run(tmp_path):
    for name, text in (
        ("all", SCRIPT),
        ("one", SCRIPT.replace("(relay.tanh, relay.nn.relu, relay.tanh)", "[relay.nn.relu]")),
    ):
        cli("run", "-o", tmp_path / f"{name}.passlens", write(tmp_path, "script.py", text))
    traces = tmp_path / "all.passlens", tmp_path / "one.passlens"
    assert [json_of("diff", *traces, "--module", number)["equal"] for number in "12"] == [False, True]


@pytest.mark.slow
def test_fused_quantised_operators_can_be_verified():
    assert cli("verify", CASES / "pipelines" / "cmsisnn_pad.py", "--passes", "InferType,FuseOps").returncode == 0


DECODER = f"""{RELAX}
from tvm.relax.frontend import nn

class Decoder(nn.Module):
    def __init__(self):
        self.proj, self.cache = nn.Linear(8, 8), nn.KVCache(16, [8])

    def decode(self, x, total):
        self.cache.append(nn.op.silu(self.proj(x)))
        return nn.op.exp(self.cache.view(total))

spec = {{"x": nn.spec.Tensor([1, 8], "float32"), "total": int, "$": {{"param_mode": "packed"}}}}
mod, _ = Decoder().export_tvm({{"decode": spec}}, debug=True)
passes = [getattr(relax.transform, name)() for name in ("LegalizeOps", "AnnotateTIROpPattern", "FuseOps", "FuseTIR")]
"""


@pytest.mark.slow
def test_a_kv_cache_is_neither_a_kernel_nor_a_tensor_and_packed_weights_name_their_layer(tmp_path):
    path = write(tmp_path, "model.py", DECODER)
    printed = cli("explain", path, "--boundaries", "--size", "total=4").stdout
    assert f"{json_of('info', path)['steps'][2]['cost']['kernels']} kernels" in printed and "?" not in printed
    assert "fused_matmul" in cli("explain", path, "--op", "proj").stdout
    assert "does not run in the end" in cli("explain", path, "--op", "@matmul").stdout
    assert "lower the module" in cli("coverage", path, "--patterns", "cublas").stdout


@pytest.mark.slow
def test_a_kernel_whose_calls_were_removed_does_not_run_although_its_function_stays(tmp_path):
    source = """
from tvm import relax
x, builder = relax.Var("x", relax.TensorType([4, 4], "float32")), relax.BlockBuilder()
with builder.function("main", [x]):
    with builder.dataflow():
        result = builder.emit_output(relax.op.exp(relax.op.reshape(x, [16])))
    builder.emit_func_output(result)
mod = builder.get()
passes = [relax.transform.LegalizeOps(), relax.transform.RewriteDataflowReshape()]
"""
    path = write(tmp_path, "model.py", source)
    assert "does not run in the end" in cli("explain", path, "--op", "@reshape").stdout
    assert "does not run in the end" not in cli("explain", path, "--op", "@tir_exp").stdout


@pytest.mark.slow
def test_the_crossing_bytes_name_the_empty_regions_that_they_leave_out(tmp_path):
    source = """
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_op, wildcard
x = relay.var("x", shape=(4, 4))
mod = tvm.IRModule.from_expr(relay.concatenate([relay.exp(x), relay.tanh(x)], 0))
patterns = [("npu.exp", is_op("exp")(wildcard()))]
"""
    printed = cli("coverage", write(tmp_path, "model.py", source)).stdout
    assert "besides what only passes through 1 region with no operator" in printed, printed


@pytest.mark.slow
def test_fuse_tir_replaces_the_operators_of_each_fused_function_with_its_own_kernel(tmp_path):
    source = """
from tvm import relax
from tvm.relax.frontend import nn

class Perceptron(nn.Module):
    def __init__(self):
        self.up, self.down = nn.Linear(4, 8), nn.Linear(8, 4)

    def forward(self, x):
        return self.down(nn.op.gelu(self.up(x)))

mod, _ = Perceptron().export_tvm({"forward": {"x": nn.spec.Tensor(["n", 4], "float32")}})
passes = [getattr(relax.transform, name)() for name in ("LegalizeOps", "AnnotateTIROpPattern", "FuseOps", "FuseTIR")]
"""
    printed = cli("diff", write(tmp_path, "model.py", source), "--step", "FuseTIR").stdout
    replaced = [re.findall(r"call_tir @(\w+)", line) for line in printed.splitlines() if " became " in line]
    assert replaced == [["matmul", "add", "gelu", "fused_matmul_add_gelu"], ["matmul1", "add1", "fused_matmul1_add1"]]
    assert not re.search("Connected differently|added|dissolved", printed)


@pytest.mark.slow
def test_no_node_is_blamed_if_the_pass_raises_in_other_words_before_it(tmp_path):
    source = """
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_op, wildcard
y = relay.tanh(relay.var("x", shape=(4,)))
mod = relay.transform.InferType()(tvm.IRModule.from_expr(relay.exp(y + relay.sigmoid(y))))
patterns = [("npu.add", is_op("add")(wildcard(), wildcard()).has_dtype("uint8"))]
"""
    printed = cli("explain", write(tmp_path, "model.py", source)).stdout
    assert "has_dtype" in printed and "on the nodes before that one" not in printed
