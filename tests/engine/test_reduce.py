"""`reduce` keeps the fault, and the file that it writes shows it on TVM alone."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import BLOCKS, CASES, RELAX, RELAY, ROOT, SCRIPTS, TRACES, cli, json_of, write

from passlens.passes.engine import interpreters
from passlens.passes.engine.listener import Listener
from passlens.passes.trace import DialectName

PLANTING = f"{RELAY}from rewrites import replacing, swapping\nT = relay.transform\n"
CHAIN = "mod = tvm.IRModule.from_expr(relay.abs(relay.tanh(relay.exp(relay.sigmoid(relay.negative(x))))))\n"
ON_RESNET = """
from trained import trained

mod = trained("resnet")
passes = [T.SimplifyInference(), T.FoldConstant(), T.FoldScaleAxis(), T.SimplifyExpr(), planted, T.FuseOps()]
"""


@pytest.fixture
def source(tmp_path):
    for name in ("rewrites.py", "trained.py"):
        shutil.copy(SCRIPTS / name, tmp_path)
    return lambda text, head=PLANTING: write(tmp_path, "model.py", head + text)


@pytest.fixture
def case(tmp_path):
    return tmp_path / "case.py"


def on_bare_tvm(case, dialect=DialectName.RELAY):
    python = interpreters.interpreter(dialect, None, Listener())
    return subprocess.run([python, "-B", case], capture_output=True, text=True, cwd=case.anchor, timeout=300)


def reduced(path, case, *arguments):
    result = cli("reduce", path, "-o", case, "--json", *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def sizes(report):
    return report["operators"]["after"], report["passes"]["after"]


@pytest.mark.slow
def test_a_crash_in_resnet18_becomes_a_few_operators(source, case):
    planted = """
import ctypes

def crash(call):
    is_strided = int(call.attrs.strides[0]) == 2 and int(call.attrs.kernel_size[0]) == 1
    return ctypes.string_at(0) if is_strided else call

planted = replacing("nn.conv2d", crash)
"""
    report = reduced(source(planted + ON_RESNET), case)
    assert (report["kept"], report["holds_weights"], sizes(report)) == ("failure", False, (1, 1))
    assert report["operators"]["before"] > 60 and on_bare_tvm(case).returncode == 1


@pytest.mark.slow
def test_a_wrong_number_in_resnet18_becomes_a_few_operators(source, case):
    planted = """
def as_average(call):
    return relay.nn.avg_pool2d(call.args[0], call.attrs.pool_size, call.attrs.strides, padding=call.attrs.padding)

planted = replacing("nn.max_pool2d", as_average)
"""
    report = reduced(source(planted + ON_RESNET), case)
    assert (report["kept"], report["holds_weights"], sizes(report)) == ("numbers", False, (1, 1))
    assert on_bare_tvm(case).returncode == 1
    assert json_of("verify", case)["first"]["op"] == "nn.avg_pool2d"
    case.write_text(case.read_text().replace("nn.avg_pool2d(", "nn.max_pool2d("))
    assert on_bare_tvm(case).returncode == 0


@pytest.mark.slow
def test_the_same_exception_is_kept_and_not_another(source, case):
    text = """
def refuse(call):
    if isinstance(call.args[0], relay.Var):
        raise KeyError("another fault")
    raise ValueError("the fault")

passes = [T.InferType(), tvm.transform.Sequential([T.FoldConstant(), replacing("tanh", refuse), T.FuseOps()])]
"""
    assert sizes(reduced(source(CHAIN + text), case)) == (2, 1)
    result = on_bare_tvm(case)
    assert result.returncode == 1 and "ValueError: the fault" in result.stderr


@pytest.mark.slow
def test_a_hang_is_kept(source, case):
    text = "import time\npasses = [T.InferType(), replacing('tanh', lambda call: time.sleep(600))]"
    report = reduced(source(CHAIN + text), case, "--timeout", "1")
    assert (report["kept"], report["confirmed"], sizes(report)) == ("failure", True, (1, 1))


def test_a_finding_is_kept(source, case):
    text = """
@tvm.transform.module_pass(opt_level=0)
def Widen(module, _):
    main = module["main"]
    if "tanh" not in str(main):
        return module
    return T.InferType()(tvm.IRModule.from_expr(relay.Function(main.params, relay.cast(main.body, "float64"))))

passes = [T.InferType(), T.FoldConstant(), Widen]
"""
    report = reduced(source(CHAIN + text), case, "--keep", "finding")
    assert (report["kept"], sizes(report), on_bare_tvm(case).returncode) == ("finding", (1, 1), 1)
    assert cli("info", case, "--strict").returncode == 1


@pytest.mark.parametrize(
    ("example", "dialect"), [("near-miss", DialectName.RELAY), ("near-miss-relax", DialectName.RELAX)]
)
@pytest.mark.slow
def test_a_miss_keeps_its_cause(case, example, dialect):
    report = reduced(example, case)
    assert report["kept"] == "miss" and report["operators"]["after"] < report["operators"]["before"]
    assert on_bare_tvm(case, dialect).returncode == 1
    before, after = (
        {(entry["name"], miss["cause"]) for entry in json_of("explain", source)["patterns"] for miss in entry["misses"]}
        for source in (example, case)
    )
    assert any(name in report["message"] for name, _ in before & after)


@pytest.mark.slow
def test_a_miss_of_a_table_that_tvm_ships(case):
    report = reduced("resnet18", case, "--patterns", "arm_compute_lib", "--keep", "miss")
    assert report["operators"]["after"] <= 4 and not report["holds_weights"]
    assert on_bare_tvm(case).returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "dialect", "words"),
    [
        ("fused_overflow", DialectName.RELAY, "FuseOps changes the results"),
        ("now_crashes", DialectName.RELAX, "BadSchedule makes the module fail when it runs"),
        ("lost_entry", DialectName.RELAX, "DropsDecode loses a public function"),
        ("large_element", DialectName.RELAX, "changes the results"),
        ("sequence_length", DialectName.RELAX, "TileRows changes the results"),
        ("reused_buffer", DialectName.RELAX, "StaticPlanBlockMemory changes the results"),
    ],
)
def test_each_kind_of_wrong_result_shows_on_bare_tvm_until_the_pass_is_gone(case, name, dialect, words):
    data = [f"--data={path}" for path in (CASES / "numbers").glob(f"{name}.npz")]
    report = reduced(CASES / "numbers" / f"{name}.py", case, "--keep", "numbers", *data)
    assert words in report["message"] and on_bare_tvm(case, dialect).returncode == 1
    case.write_text(case.read_text().replace("def fault_is_there", "passes = passes[:-1]\ndef fault_is_there"))
    assert on_bare_tvm(case, dialect).returncode == 0


def test_a_wrong_number_in_relax_with_regions(case):
    report = reduced(CASES / "verify" / "relax" / "offloaded_centering.py", case)
    assert report["kept"] == "numbers" and report["operators"]["after"] <= 2 and report["passes"]["after"] <= 2
    assert on_bare_tvm(case, DialectName.RELAX).returncode == 1


@pytest.mark.slow
def test_a_failure_in_relax(source, case):
    text = """
@I.ir_module
class mod:
    @R.function
    def main(x: R.Tensor((64, 48), "float32")):
        with R.dataflow():
            result = R.abs(R.tanh(R.exp(R.negative(x))))
            R.output(result)
        return result

@tvm.transform.module_pass(opt_level=0)
def Refuse(module, _):
    assert "R.tanh" not in module.script()
    return module

passes = [relax.transform.FoldConstant(), Refuse]
"""
    assert sizes(reduced(source(text, RELAX), case)) == (1, 1)
    assert "64, 48" not in case.read_text() and on_bare_tvm(case, DialectName.RELAX).returncode == 1


def test_an_entry_keeps_its_name_and_its_symbolic_size(source, case):
    text = """
n = tvm.tirx.Var("n", "int64")
builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType([n, 8], "float32"))
with builder.function("forward", [x]):
    builder.emit_func_output(relax.op.abs(relax.op.tanh(relax.op.exp(x))))
mod = builder.get()

@tvm.transform.module_pass(opt_level=0)
def Refuse(module, _):
    assert "R.tanh" not in module["forward"].script()
    return module

passes = [Refuse]
"""
    report = reduced(source(text, RELAX), case)
    assert (sizes(report), report["notes"]) == ((1, 1), []) and "def forward(" in case.read_text()


@pytest.mark.slow
def test_a_wrong_number_in_a_partitioned_function(case):
    report = reduced(BLOCKS.with_name("wrong_block.py"), case)
    assert (report["kept"], report["notes"], on_bare_tvm(case).returncode) == ("numbers", [], 1)
    case.write_text(case.read_text().replace("relay.sigmoid(", "relay.exp("))
    assert on_bare_tvm(case).returncode == 0


@pytest.mark.slow
def test_weights_stay_only_if_the_fault_needs_them(source, case):
    text = """
needed = np.ones((4, 4), "float32")
needed[1, 2] = 1234.5
private = np.full((4, 4), 0.8125, "float32")
mod = tvm.IRModule.from_expr(relay.exp(x + relay.const(private)) * relay.const(needed))

def refuse(call):
    assert not isinstance(call.args[1], relay.Constant) or call.args[1].data.numpy().max() < 1000
    return call

passes = [replacing("multiply", refuse)]
"""
    report = reduced(source(text), case)
    assert report["holds_weights"] and "weights" in report["notes"][0]
    assert "1234.5" in case.read_text() and "0.8125" not in case.read_text() and "HOLDS WEIGHTS" in case.read_text()


@pytest.mark.slow
def test_a_fault_that_needs_the_given_data(source, case, tmp_path):
    np.savez(tmp_path / "huge.npz", x=np.linspace(1, 2e9, 16, dtype="float32").reshape(4, 4))
    path = source("""
mod = tvm.IRModule.from_expr(relay.negative(relay.abs(x)))
passes = [replacing("abs", lambda call: relay.minimum(call, relay.const(1e9)))]
""")
    report = reduced(path, case, "--data", tmp_path / "huge.npz")
    assert (report["kept"], sizes(report), on_bare_tvm(case).returncode) == ("numbers", (1, 1), 1)
    assert any("huge.npz" in note for note in report["notes"])


@pytest.mark.slow
def test_the_budget_writes_the_best_so_far(source, case):
    report = reduced(source(CHAIN + "passes = [swapping('tanh', relay.erf)]"), case, "--budget", "0")
    assert (report["stopped"], sizes(report), on_bare_tvm(case).returncode) == (True, (5, 1), 1)


@pytest.mark.slow
def test_ctrl_c_writes_the_best_so_far(source, case):
    path = source(CHAIN + "import time\npasses = [replacing('tanh', lambda call: time.sleep(1) or 1 / 0)]")
    command = [sys.executable, ROOT / "app.py", "reduce", path, "-o", case, "--json"]

    def hear_ctrl_c():  # a suite that runs in a shell's background ignores it, and so would its children
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, preexec_fn=hear_ctrl_c, **pipes) as process:
        next(line for line in process.stderr if line.startswith("Reducing"))
        process.send_signal(signal.SIGINT)
        said, report = process.stderr.read(), json.load(process.stdout)
    assert "Stopping" in said
    assert (report["stopped"], report["confirmed"]) == (True, True)


def test_what_cannot_be_reduced_is_refused_and_nothing_is_lost(source, case):
    path = source(CHAIN + "passes = [T.FuseOps()]")
    text = path.read_text()
    for arguments, words in [
        ((path, "-o", case), "shows no fault"),
        ((path, "-o", path), "is an input"),
        ((TRACES / "version-1.passlens", "-o", case), "saved trace"),
    ]:
        result = cli("reduce", *arguments)
        assert result.returncode == 2 and words in result.stderr
    assert path.read_text() == text and not case.exists()


@pytest.mark.slow
def test_a_pass_is_taken_out_of_a_sequential_under_another_name_and_its_file_is_named(source, case):
    text = """
S = tvm.transform.Sequential
passes = [S([T.FoldConstant(), S([T.InferType(), replacing("tanh", lambda call: 1 / 0)])])]
"""
    reduced(source(CHAIN + text), case)
    assert "FoldConstant" not in case.read_text() and "It needs rewrites.py" in case.read_text()


def test_a_tvm_that_crashes_in_save_json_still_gets_a_file(source, case):
    """Some releases of apache-tvm-ffi do. JSON is needed only where the module's text loses the fault."""
    planted = """
import os

tvm.ir.save_json = lambda mod: os.abort()
passes = [tvm.transform.module_pass(lambda mod, _: 1 / ("tanh" not in str(mod)) and mod, opt_level=0, name="Raise")]
"""
    assert sizes(reduced(source(CHAIN + planted), case)) == (1, 1)
    assert "ZeroDivisionError" in on_bare_tvm(case).stderr
