"""Why an importer raises."""

import subprocess

import pytest
from failing import failure_of
from onnx_models import write_model
from support import CASES, SCRIPTS, cli, json_of, slow

import passlens
from passlens.passes.engine.interpreters import interpreter
from passlens.passes.engine.listener import Listener
from passlens.passes.trace import DialectName


def in_relax(folder, text):
    return failure_of(write_model(folder, f'<ir_version: 8, opset_import: ["": 17]>\n{text}'), "--dialect", "relax")


def facts(failed):
    return [matter["text"].split(";")[0] for matter in failed["matters"]]


UNSUPPORTED = """
<ir_version: 8, opset_import: ["": 18]>
unsupported (float[1, 8, 1] x, bool flag) => (float[?, ?, ?] y) {
    lifted = Relu(x)
    [spectrum] turned = Unheard(lifted)
    y = If (flag) <
        then_branch = yes () => (float[?, ?, ?] a) { a = Frobnicate(turned) },
        else_branch = no () => (float[?, ?, ?] b) { b = Frobnicate(turned) }
    >
}
"""


@pytest.mark.parametrize("dialect", ["relax", slow("relay")])
def test_all_unsupported_operators_are_listed_at_once(dialect, tmp_path):
    failed = failure_of(write_model(tmp_path, UNSUPPORTED), "--dialect", dialect)
    assert (failed["unsupported"], failed["node"]["layer"]) == ({"Unheard": 1, "Frobnicate": 2}, "spectrum")


def test_an_importers_failure_has_the_models_own_node_and_can_be_reduced(tmp_path):
    model = CASES / "crashes" / "not_imported.onnx"
    failed = failure_of(model)
    assert (failed["opset"], failed["operands"]) == ("opset 18", ["1x1x4x4 float32", "2 int64", "1 int64"])
    assert "input axes of Pad" in failed["matters"][0]["text"]
    report = json_of("reduce", model, "-o", tmp_path / "case.py")
    assert (report["confirmed"], report["operators"]) == (True, {"before": 2, "after": 1})
    with pytest.raises(passlens.BadInput, match="the model's node border"):
        passlens.trace(model)


@pytest.mark.slow
def test_a_tflite_model_gets_its_own_node(tmp_path):
    subprocess.run(
        [interpreter(DialectName.RELAY, None, Listener()), SCRIPTS / "tflite_models.py", tmp_path], check=True
    )
    failed = failure_of(tmp_path / "unsupported.tflite")
    assert (failed["unsupported"], failed["node"]["layer"]) == ({"RANK": 2, "SIGN": 1}, "odd0")
    failed = failure_of(tmp_path / "mistyped.tflite")
    assert (failed["node"]["op"], failed["node"]["layer"], failed["operands"]) == (
        "ADD",
        "sum",
        ["4x8 float32", "3 float32"],
    )


def test_a_computed_operand_is_tried_as_the_constant_that_the_model_computes(tmp_path):
    model = """
    split (float[3, 8] x, int64[1] keep) => (float[3, 8] y) <int64[1] total = {8}> {
        rest = Sub(total, keep)
        sizes = Concat <axis = 0> (keep, rest)
        head, tail = Split <axis = 1> (x, sizes)
        y = Concat <axis = 1> (tail, head)
    }"""
    assert "Input split of Split is not a constant" in facts(in_relax(tmp_path, model))


def test_the_size_of_a_constant_is_varied_and_a_hint_that_does_not_help_is_not_given(tmp_path):
    model = """
    scaled (float[n, 6] x) => (int64[2] y) <int64 first = {0}, int64[2] factors = {2, 4}> {
        sizes = Shape(x)
        batch = Gather(sizes, first)
        y = Mul(batch, factors)
    }"""
    assert "Input B of Mul has 2 elements" in facts(in_relax(tmp_path, model))
    assert "--input" not in cli("info", tmp_path / "model.onnx", "--dialect", "relax").stdout


def test_fixed_sizes_are_tried_on_the_whole_model(tmp_path):
    model = """
    open (float[n, 6, width] x) => (float[?, ?, ?] y) {
        y = MaxPool <kernel_shape = [3], strides = [2], auto_pad = "SAME_UPPER"> (x)
    }"""
    fix = in_relax(tmp_path, model)["fix"]
    assert fix["verified"] and "`--input x=1x6x64`" in fix["text"]


OLD_RESIZE = """
<ir_version: 5, opset_import: ["": 10]>
old (float[1, 1, 4, 4] x) => (float[1, 1, 8, 8] y) <float[4] scales = {1, 1, 2, 2}> {
    lifted = Relu(x)
    [larger] y = Resize <mode = "nearest"> (lifted, scales)
}
"""


def test_another_opset_is_tried_on_the_whole_model(tmp_path):
    fix = failure_of(write_model(tmp_path, OLD_RESIZE), "--dialect", "relax")["fix"]
    assert fix["verified"] and "to opset 13" in fix["text"]


def test_the_node_that_the_importer_had_come_to_is_named_whatever_the_budget(tmp_path):
    failed = failure_of(write_model(tmp_path, OLD_RESIZE), "--dialect", "relax", "--fix-seconds", "0.0001")
    assert (failed["ran_out"], failed["node"]["layer"]) == ("place", "larger")


def test_symbolic_sizes_that_are_fixed_together_are_one_condition(tmp_path):
    model = """
    open (float[1, 2, h, w] a, float[1, 2, rows, columns] b) => (float[1, 4, ?, ?] y) {
        joined = Concat <axis = 1> (a, b)
        y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_UPPER"> (joined)
    }"""
    [matter] = [own for own in in_relax(tmp_path, model)["matters"] if own["property"] == "symbolic_size"]
    assert "inputs have symbolic sizes" in matter["text"]
