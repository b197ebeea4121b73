"""Small ONNX models that several test files read."""

import onnx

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


def write_model(folder, text):
    path = folder / "model.onnx"
    onnx.save(onnx.parser.parse_model(text), path)
    return path
