"""`verify` exits with 0 only if something ran, and every step that changed the module was checked and is the same."""

import json
import shutil

import numpy as np
import pytest
from support import CASES, RELAX, RELAY, SCRIPTS, cli, in_process, verified, write

UNINITIALISED = f"""{RELAX}
from tvm.script import tirx as T

@I.ir_module
class mod:
    @T.prim_func(private=True)
    def empty(A: T.Buffer((4, 4), "float32"), B: T.Buffer((4, 4), "float32")):
        T.evaluate(0)

    @R.function
    def main(x: T4):
        return R.exp(R.call_tir(mod.empty, (x,), out_ty=T4))

passes = [relax.transform.LegalizeOps(), relax.transform.CallTIRRewrite()]
"""


@pytest.fixture
def source(tmp_path):
    shutil.copy(SCRIPTS / "rewrites.py", tmp_path)
    return lambda text: write(tmp_path, "model.py", f"{RELAY}from rewrites import *\nT = relay.transform\n{text}")


def test_uninitialised_memory_is_no_fault_of_a_pass(tmp_path):
    status, report = verified(write(tmp_path, "model.py", UNINITIALISED))
    assert (status, [step["verdict"] for step in report["steps"]]) == (3, ["unchecked"] * 2)
    assert "uninitialised" in report["steps"][0]["note"]


def test_one_unchecked_step_among_sound_ones_gives_3(source):
    status, report = verified(
        source("""
mod = tvm.IRModule.from_expr(relay.exp(x) * relay.const(0.0))
passes = [tvm.transform.Sequential([T.InferType()]), swapping("exp", relay.tanh)]
""")
    )
    assert (status, report["verdict"], report["steps"][1]["verdict"]) == (3, "unchecked", "unchecked")


def test_a_skipped_pass_beside_one_that_ran_is_mentioned(source):
    path = source("mod = tvm.IRModule.from_expr(relay.exp(x))\npasses = [T.InferType(), T.FastMath(), T.FuseOps()]")
    result = cli("verify", path, "--opt-level", "1")
    assert result.returncode == 0 and "1 pass was skipped, and not checked" in result.stdout


def test_a_skipped_pass_beside_idle_ones_gives_3(source):
    path = source("mod = T.InferType()(tvm.IRModule.from_expr(relay.exp(x)))\npasses = [T.InferType(), T.FastMath()]")
    assert cli("verify", path, "--opt-level", "1").returncode == 3


def test_a_step_of_a_saved_trace_has_its_own_status(tmp_path):
    trace = tmp_path / "kept.passlens"
    assert verified(CASES / "verify" / "relay" / "conv_bias_tanh.py", "-o", trace)[0] == 1
    answers = [in_process("verify", trace, "--step", step, "--json") for step in "123"]
    assert [status for status, _ in answers] == [0, 1, 0]
    assert [step["name"] for step in json.loads(answers[2][1])["steps"]] == ["FoldConstant"]


@pytest.mark.parametrize(("rtol", "atol"), [(0.01, 0), (0.2, 0), pytest.param(0, 0.2, marks=pytest.mark.slow)])
def test_given_tolerances_mean_what_they_mean_in_numpy(source, tmp_path, rtol, atol):
    data = np.array([[1, 1000, 1000, 1000]] * 4, "float32")
    np.savez(tmp_path / "in.npz", x=data)
    path = source("""
mod = tvm.IRModule.from_expr(relay.abs(x))
passes = [replacing("abs", lambda call: call + relay.const(0.1))]
""")
    status, _ = verified(path, "--data", tmp_path / "in.npz", "--rtol", str(rtol), "--atol", str(atol))
    assert status == (not np.allclose(data + 0.1, data, rtol, atol))


@pytest.mark.slow
def test_steps_that_are_each_within_the_tolerance_may_differ_together(source):
    path = source("""
mod = tvm.IRModule.from_expr(relay.tanh(x))
passes = [replacing("tanh", lambda call: call + relay.const(0.1), name=f"Nudge{n}") for n in range(3)]
""")
    status, report = verified(path, "--atol", "0.25")
    assert (status, report["first"]["since"], report["first"]["step"]) == (1, "1", 3)
    assert report["message"] == "The stretch from step 1 to step 3 changes the results."


@pytest.mark.slow
def test_an_integer_add_with_the_right_zero_point_is_the_same(tmp_path):
    text = (CASES / "numbers" / "zero_point.py").read_text().replace("post.args[1], left[2]", "*post.args[1:]")
    status, report = verified(write(tmp_path, "model.py", text))
    assert (status, report["steps"][1]["verdict"]) == (0, "same") and report["steps"][1]["error"]


@pytest.mark.slow
def test_a_fault_is_found_among_values_that_do_not_fit_in_memory(source):
    status, report = verified(
        source("""
value = relay.var("x", shape=(2048, 2048))
for layer in range(8):
    value = relay.sin(value + relay.const(float(layer)))
mod = tvm.IRModule.from_expr(value)
passes = [swapping("sin", relay.tanh, nth=0)]
""")
    )
    assert (status, report["first"]["op"], report["first"]["at_node"]["size"]) == (1, "tanh", 2048 * 2048)
