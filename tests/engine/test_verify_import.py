"""`verify` compares an imported module with its model file. The wrong imports here are real faults of the engines."""

import os
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from support import CASES, SCRIPTS, cli, in_process, slow, verified, write
from test_pytorch import python  # noqa: F401 - a fixture

from passlens.passes.engine.own_engines import OWN_ENGINES
from passlens.passes.trace import DialectName

WRONG = CASES / "numbers" / "wrong_import.onnx"
# Relay's importer leaves out LpPool's absolute value.
POOL = "LpPool<kernel_shape = [2, 2], p = 1>"
IMAGE = "float[1, 1, 8, 8]"


@pytest.fixture
def model(tmp_path):
    def make(graph, opset=17, **weights):
        proto = parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> model {graph}')
        proto.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
        onnx.save(proto, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return make


@pytest.fixture(scope="module")
def tflite_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tflite")
    subprocess.run([OWN_ENGINES[DialectName.RELAY].python, SCRIPTS / "tflite_models.py", folder], check=True)
    return folder


def without(package, folder):
    """The options of a run in whose engine the package cannot be found."""
    write(folder, "sitecustomize.py", f"import sys\nsys.modules['{package}'] = None\n")
    return {"env": {**os.environ, "PYTHONPATH": str(folder)}}


def test_a_wrong_import_is_named_in_every_report_and_the_passes_are_still_checked(tmp_path):
    trace = tmp_path / "run.passlens"
    status, report = verified(WRONG, "--passes", "FuseOps", "-o", trace)
    first = report["first"]
    assert (status, report["imported"]["verdict"], first["step"]) == (1, "differs", 0)
    assert first["model_node"] == {"name": "pool", "op": "LpPool"} and first["after"]["op"] == "power"
    assert [(step["step"], step["verdict"]) for step in report["steps"]] == [(1, "same")]
    status, text = in_process("verify", trace)
    assert status == 1 and "the model's node pool (LpPool)" in text
    assert in_process("verify", trace, "--step", "1")[0] == 0
    for name in ("comment.md", "picture.svg"):
        in_process("verify", trace, "-o", tmp_path / name)
        assert "LpPool" in (tmp_path / name).read_text()


@pytest.mark.parametrize("dialect", ["relax", slow("relay")])
def test_a_sound_import_passes_with_no_pass_at_several_sizes(model, dialect):
    path = model("""(float[n, 4] "x.1") => (float[n, 4] y) { y = Softmax<axis = 0>("x.1") }""")
    status, report = verified(path, "--dialect", dialect)
    assert (status, report["verdict"], report["imported"]["verdict"], report["steps"]) == (0, "same", "same", [])
    assert "onnxruntime" in report["imported"]["reference"] and "67" in report["imported"]["inputs"]


def test_a_wrong_node_whose_difference_is_cut_off_is_passed_over(model):
    path = model(
        f"""({IMAGE} x) => (float[1, 1, 7, 7] y) {{
            lost = {POOL}(x)  zeros = Mul(lost, zero)  squashed = Tanh(x)  kept = {POOL}(squashed)  y = Add(zeros, kept)
        }}""",
        zero=np.float32([0]),
    )
    assert verified(path)[1]["first"]["model_node"] == {"name": "kept", "op": "LpPool"}


@pytest.mark.slow
def test_a_fault_that_only_large_inputs_show_is_found(model):
    path = model(f"({IMAGE} x) => (float[1, 1, 7, 7] y) {{ up = Add(x, ten)  y = {POOL}(up) }}", ten=np.float32([10]))
    status, report = verified(path)
    assert status == 1 and "large data" in report["imported"]["inputs"]


@pytest.mark.slow
def test_the_users_data_and_limits_decide(model, tmp_path):
    path = model(f"({IMAGE} x) => (float[1, 1, 7, 7] y) {{ y = {POOL}(x) }}")
    np.savez(tmp_path / "positive.npz", x=np.random.default_rng(0).random((1, 1, 8, 8), np.float32))
    assert verified(path, "--data", tmp_path / "positive.npz")[0] == 0
    assert verified(path, "--atol", "1000")[0] == 0
    assert verified(path, "--atol", "0.1")[1]["first"]["model_node"]["op"] == "LpPool"


@pytest.mark.slow
def test_rounding_that_later_nodes_enlarge_is_no_alarm(model):
    graph = "(float[64] x) => (float[64] y) { near = Sigmoid(x)  large = Mul(near, factor)  y = Sin(large) }"
    status, report = verified(model(graph, factor=np.float32([1e5])), "--dialect", "relax")
    assert status == 0 and report["imported"]["error"] > 1e-3


@pytest.mark.slow
def test_a_cast_out_of_range_is_no_alarm(model):
    graph = "(float[64] x) => (uint8[64] y) { large = Mul(x, factor)  y = Cast<to = 2>(large) }"
    assert verified(model(graph, factor=np.float32([1e12])), "--dialect", "relax")[0] != 1


@pytest.mark.slow
def test_a_random_node_is_not_checked_and_hides_no_fault(model):
    head, noise = f"({IMAGE} x) => (float[1, 1, ?, ?] y)", "noise = RandomNormalLike(x)"
    status, report = verified(model(f"{head} {{ {noise}  y = Add(x, noise) }}"))
    assert status == 3 and "noise (RandomNormalLike)" in report["imported"]["note"]
    assert verified(model(f"{head} {{ {noise}  y = {POOL}(noise) }}"))[1]["first"]["model_node"]["op"] == "LpPool"


@pytest.mark.slow
def test_a_model_that_its_framework_cannot_run_is_not_checked(model):
    path = model("(float[4] x) => (float[1] y) { y = Gather(x, beyond) }", beyond=np.int64([9]))
    status, report = verified(path, "--passes", "FuseOps")
    assert (status, report["imported"]["verdict"], report["imported"]["lacks_reference"]) == (3, "unchecked", False)
    assert "cannot run the model" in report["imported"]["note"]


@pytest.mark.slow
def test_only_what_is_asked_for_is_compared_with_the_model(tmp_path):
    assert verified(WRONG, "--passes", "FuseOps", "--step", "1")[1]["imported"] is None
    status, report = verified(WRONG, "--passes", "FuseOps", "--step", "0", "--function", "main")
    assert (status, report["steps"]) == (1, [])
    assert verified(WRONG, WRONG)[0] == 0
    reduced = cli("reduce", WRONG, "--passes", "FuseOps", "--keep", "numbers", "-o", tmp_path / "case.py")
    assert "no pass is seen to change" in reduced.stderr


@pytest.mark.slow
@pytest.mark.fresh
def test_without_onnxruntime_the_reference_evaluator_runs_the_model(tmp_path):
    result = cli("verify", WRONG, **without("onnxruntime", tmp_path))
    assert result.returncode == 1 and "onnx.reference" in result.stdout and "pool (LpPool)" in result.stdout


@pytest.mark.fresh
@pytest.mark.parametrize(("passes", "status"), [slow([], 3), slow(["--passes", "FuseOps"], 0)])
def test_a_missing_reference_is_said_and_counts_only_by_itself(tflite_models, tmp_path, passes, status):
    result = cli("verify", tflite_models / "softmax_with_beta.tflite", *passes, **without("ai_edge_litert", tmp_path))
    assert result.returncode == status
    assert "The import was not checked" in result.stdout and "install ai-edge-litert" in result.stdout


def test_a_wrong_tflite_node_is_named(tflite_models):
    status, report = verified(tflite_models / "softmax_with_beta.tflite")
    assert (status, report["first"]["model_node"]) == (1, {"name": "sharp", "op": "SOFTMAX"})


@pytest.mark.slow
def test_a_deep_quantised_model_is_judged_node_by_node(tflite_models):
    status, report = verified(tflite_models / "deep_int8.tflite")
    assert status == 0 and report["imported"]["error"] > 0 and "each node" in report["imported"]["note"]


EXPORT = """
import sys, torch

class Inner(torch.nn.Module):
    def forward(self, x):
        y = x * 2
        y[0].add_(1)
        left, right = y.tanh().split(8, 1)
        return {result}

model = torch.nn.Sequential(torch.nn.Linear(16, 16), Inner())
torch.export.save(torch.export.export(model, (torch.ones(4, 16),)), sys.argv[1])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("result", "status", "said"),
    [
        ("(left + right).argmax(1)", 0, "agrees with PyTorch"),
        ("torch.add(left, right, alpha=3)", 1, "in 1 (aten.add.Tensor)"),
        ("torch.nn.functional.dropout(left, 0.5, training=True)", 3, "it is random"),
    ],
)
def test_a_pytorch_program_is_the_reference(python, tmp_path, result, status, said):  # noqa: F811
    script = write(tmp_path, "export.py", EXPORT.format(result=result))
    subprocess.run([python, script, tmp_path / "model.pt2"], check=True)
    run = cli("verify", tmp_path / "model.pt2", "--python", python)
    assert run.returncode == status and said in " ".join(run.stdout.split())
