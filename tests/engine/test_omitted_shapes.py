"""The shapes that a dump leaves out follow from their users. Where they do not, a note names the constant."""

import pytest
from support import record, slow, write

from passlens.passes.trace import NodeKind

W0, W1 = "meta[relay.Constant][0]", "meta[relay.Constant][1]"
MATRIX, IMAGE = "Tensor[(2, 8), float32]", "Tensor[(1, 6, 6, 2), int8]"
QUANTISED = 'channels=4, kernel_size=[3, 3], data_layout="NHWC", kernel_layout="HWIO", out_dtype="int32"'


def loaded(folder, text):
    """The types of the placeholders, the calls and the notes."""
    trace = record(write(folder, "dump.txt", text))
    nodes = trace.function(trace.steps[0].after, "main").nodes
    assert trace.steps[0].findings == []
    constants = [trace.type_text(node.type) for node in nodes if node.placeholder]
    return constants, [node.op for node in nodes if node.kind is NodeKind.CALL], " ".join(trace.notes)


def relay_dump(parameter, *lines):
    return "\n  ".join([f"def @main(%x: {parameter}) {{", *lines]) + "\n}\n"


@pytest.mark.parametrize(
    ("parameter", "lines", "types", "note"),
    [
        (MATRIX, [f"%0 = transpose({W0}, axes=[1, 0]);", "nn.dense(%x, %0, units=4)"], ["8x4 float32"], ""),
        slow(
            "Tensor[(1, 2, 6, 6), float32]",
            [
                f'%0 = cast({W0}, dtype="float32");',
                "%1 = transpose(%0, axes=[3, 2, 0, 1]);",
                "nn.conv2d(%x, %1, channels=4, kernel_size=[3, 1])",
            ],
            ["3x1x2x4 float32"],
            "",
        ),
        slow(IMAGE, [f"qnn.conv2d(%x, {W0}, 0, 0, 0.5f, 0.5f, {QUANTISED})"], ["3x3x2x4 int8"], ""),
        slow(
            MATRIX,
            [f"%0 = transpose({W0}, axes=None) /* ty=Tensor[(5, 8), float32] */;", "nn.dense(%x, %0, units=None)"],
            ["8x5 float32"],
            "",
        ),
        slow(
            f"{MATRIX}, %bias: Tensor[(3), float32]",
            [f"%0 = transpose({W0}, axes=None);", "%1 = nn.dense(%x, %0, units=None);", "add(%1, %bias)"],
            ["8x3 float32"],
            "8x3 float32 for constant 0 (nn.dense on line 3 takes several)",
        ),
        (
            MATRIX,
            [f"%0 = nn.dense(%x, {W0}, units=4);", f"nn.batch_to_space_nd({W1}, block_shape=[2, 2], crops=[[0, 0]])"],
            [],
            "none for constant 1 (no shape that was tried fits nn.batch_to_space_nd on line 3)",
        ),
    ],
)
def test_relay(tmp_path, parameter, lines, types, note):
    constants, _, notes = loaded(tmp_path, relay_dump(parameter, *lines))
    assert constants == types and note in notes and bool(note) == bool(notes), notes


@pytest.mark.parametrize(
    ("rest", "calls"),
    [
        ("  %2 = nn.relu(%1);\n  ...\n", ["transpose", "nn.dense", "nn.relu"]),
        slow("  …\n  %9 = exp(%x);\n  tanh(%9)\n}\n", ["transpose", "nn.dense", "exp", "tanh"]),
    ],
)
def test_a_function_with_parts_left_out(tmp_path, rest, calls):
    text = f"def @main(%x: {MATRIX}, ...) {{\n  %0 = transpose(%w, axes=[1, 0]);\n  %1 = nn.dense(%x, %0, units=4);\n"
    _, found, notes = loaded(tmp_path, text + rest)
    assert found == calls and "parameters: w." in notes and "`...`" in notes and "shapes" not in notes


@pytest.mark.slow
def test_an_excerpt_with_no_type_at_all_gets_shapes_that_fit(tmp_path):
    text = f"%3 = nn.relu(%2);\n%4 = transpose({W0}, axes=None);\n%5 = add(%3, %4);"
    constants, _, notes = loaded(tmp_path, text)
    assert constants == ["1 float32"] and "made up some that fit: 1 float32 for value_2" in notes


def test_relax(tmp_path):
    text = """
    @R.function
    def main(x: R.Tensor((2, 8), dtype="float32")) -> R.Tensor((2, 3), dtype="float32"):
        w: R.Tensor((8, 4), dtype="float32") = R.permute_dims(metadata["ir.GenericConst"][0], axes=None)
        a: R.Tensor((2, 4), dtype="float32") = R.matmul(x, w, out_dtype=None)
        b: R.Tensor((2, 3), dtype="float32") = R.matmul(a, metadata["ir.GenericConst"][1], out_dtype=None)
        c: R.Tensor((2, 3), dtype="float32") = R.add(b, metadata["ir.GenericConst"][2])
        return c
    """
    constants, _, notes = loaded(tmp_path, text)
    assert constants == ["4x8 float32", "4x3 float32", "... float32"]
    assert "no shape for constant 2 (add on line 7 takes several)" in notes
