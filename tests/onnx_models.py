"""Small ONNX models that several test files read."""

import json
import subprocess

import onnx
from support import SCRIPTS

from benchmarks.workloads.onnx_transformer import write_transformer

BRANCHES = """
<ir_version: 8, opset_import: ["": 13]>
branches (float[2, 4] x, float[4, 4] w, float[4] b, bool flag) => (float[2, 2] y, float[2, 2] right) {
    [dense] product = Gemm <alpha = 0.1> (x, w, b)
    first = Relu(product)
    chosen = If (flag) <
        then_branch = yes () => (float[2, 4] raised) { positive = Relu(first)  raised = Exp(positive) },
        else_branch = no () => (float[2, 4] lowered) { [minus] lowered = Neg(x) }
    >
    left, right = Split <axis = -1> (chosen)
    y = Relu(left)
}
"""
IN_BRANCHES = {"Relu_1", "Exp_0", "minus"}  # its layer names
COMPUTED_SHAPE = """
<ir_version: 8, opset_import: ["": 13]>
computed_shape (float[3, 1] x, int64[2] sizes) => (int64[2, ?] y) { wide = Expand(x, sizes)  y = NonZero(wide) }
"""


def write_model(folder, text, name="model.onnx"):
    path = folder / name
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def check_named_import(python, folder):
    """In this engine, every call gets a layer name, and the module is otherwise what Relax's importer gives."""
    models = [write_model(folder, BRANCHES), write_transformer(folder / "transformer.onnx", 60)]
    models.append(write_model(folder, COMPUTED_SHAPE, "computed_shape.onnx"))
    results = json.loads(subprocess.check_output([python, SCRIPTS / "named_import.py", *models]))
    assert all(result["is_equal"] and result["has_same_text"] and all(result["spans"]) for result in results)
    assert set(results[0]["spans"]) == {"dense", "Relu_0", "Split_0", "Relu_2", *IN_BRANCHES}
