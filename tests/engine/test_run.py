"""`run` records a script that knows nothing of passlens."""

import json
import subprocess

import pytest
from support import RELAX, RELAY, cli, write

from passlens.passes.engine.own_engines import OWN_ENGINES
from passlens.passes.graph.diff.modules import changed_functions
from passlens.passes.trace import trace_file


def run(folder, text, *arguments):
    write(folder, "script.py", text)
    result = cli("run", "-o", "out.passlens", "script.py", *arguments, cwd=folder)
    return result, trace_file.load(folder / "out.passlens")


@pytest.mark.fresh
def test_the_script_runs_as_under_plain_python(tmp_path):
    write(tmp_path, "helper.py", "VALUE = 7")
    script = f"""{RELAY}
import os, sys, helper
class Keep(DFPatternCallback):
    def __init__(self):
        super().__init__()
        self.pattern = is_op("exp")(wildcard())
    def callback(self, pre, post, found):
        return relay.tanh(post.args[0])

with tvm.transform.PassContext(opt_level=3):
    table = [("npu.abs", is_op("abs")(is_constant()))]
    first = relay.transform.MergeComposite(table)(tvm.IRModule.from_expr(relay.abs(x)))
try:
    relay.transform.InferType()(tvm.IRModule.from_expr(x + relay.var("y", shape=(3,))))
except tvm.TVMError:
    print("caught")
second = is_op("exp")(wildcard()).partition(relay.exp(x), {{"Composite": "npu.exp"}})
print(sys.argv, __name__, os.getcwd(), helper.VALUE, first, second, rewrite(Keep(), relay.exp(x)))
"""
    result, trace = run(tmp_path, script, "--port", "-o", "two words")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["helper.py", "out.passlens", "script.py"]
    python = OWN_ENGINES["relay"].python
    plain = subprocess.run(
        [python, "script.py", "--port", "-o", "two words"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, plain.stdout)
    assert [(step.name, step.status == "failed") for step in trace.steps[1:]] == [
        ("MergeComposite", False),
        ("InferType", True),
        ("partition", False),
        ("rewrite", False),
    ]
    assert trace.steps[1].explanation[0].misses[0].cause == "constant"
    assert trace.steps[3].explanation[0].matches == 1


def test_a_build_shows_the_passes_on_the_model_and_folds_the_rest(tmp_path):
    script = f"""{RELAY}
with tvm.transform.PassContext(opt_level=3):
    relay.build(tvm.IRModule.from_expr(relay.nn.softmax(relay.exp(x) + x)), "llvm -mtriple=x86_64-linux-gnu")
"""
    result, trace = run(tmp_path, script)
    steps = [step for _, step in trace.walk()]
    assert (result.returncode, trace.notes) == (0, [])
    assert "FuseOps" in [step.name for step in steps if step.status == "changed"]
    assert changed_functions(trace, trace.find("PlanDevices")[1]).rewritten == ["main"]
    assert sum(step.unrecorded for step in steps) > 50
    assert [finding for step in trace.steps for finding in step.all_findings()] == []


@pytest.mark.parametrize(("ending", "note"), [("1 / 0", ""), ("import ctypes; ctypes.string_at(0)", "SIGSEGV")])
def test_a_crash_leaves_what_happened_before(tmp_path, ending, note):
    result, trace = run(
        tmp_path, f"{RELAY}\nrelay.transform.InferType()(tvm.IRModule.from_expr(relay.exp(x)))\n{ending}"
    )
    assert (result.returncode, [step.status for step in trace.steps]) == (1, ["input", "changed"])
    assert note in "".join(trace.notes) and "probe" not in result.stderr


@pytest.mark.fresh
def test_an_interrupted_script_leaves_a_trace(tmp_path):
    ending = "import os, signal, time; os.killpg(0, signal.SIGINT); time.sleep(60)"
    write(tmp_path, "script.py", f"{RELAY}\nrelay.transform.InferType()(tvm.IRModule.from_expr(x))\n{ending}")
    result = cli("run", "-o", "out.passlens", "script.py", cwd=tmp_path, start_new_session=True)
    assert (result.returncode, len(trace_file.load(tmp_path / "out.passlens").steps)) == (1, 2)


FAILING_TESTS = {
    "relay": f"""{RELAY}
from tvm.ir import assert_structural_equal
def test_it():
    assert_structural_equal(*(relay.Function([x], relay.nn.softmax(x, axis=axis)) for axis in (0, 1)))
""",
    "relax": f"""{RELAX}
def build(axis):
    @R.function
    def main(x: T4):
        return R.nn.softmax(x, axis=axis)
    return tvm.IRModule({{"main": main}})
def test_it():
    tvm.ir.assert_structural_equal(build(0), build(1))
""",
}


@pytest.mark.parametrize("dialect", FAILING_TESTS)
def test_a_failed_pytest_comparison_is_a_diff(tmp_path, dialect):
    write(tmp_path, "test_x.py", FAILING_TESTS[dialect])
    assert cli("run", "-o", "t.passlens", "-m", "pytest", "-q", "test_x.py", cwd=tmp_path).returncode == 1
    [change] = json.loads(cli("diff", "t.passlens", "--json", cwd=tmp_path).stdout)["changes"]
    assert (change["name"], change["before"], change["after"]) == ("axis", "0", "1")
