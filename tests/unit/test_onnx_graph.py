"""An ONNX file's own graph, with the onnx package as the judge."""

import random
from pathlib import Path

import onnx
import pytest
from onnx import helper
from onnx_models import BRANCHES, write_model
from support import in_process

from passlens.passes.inputs.onnx_graph import onnx_trace
from passlens.passes.trace import BadInput, NodeKind, trace_file
from passlens.passes.trace.validation import validate

REAL = sorted((Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx"))
CONSTANTS = """
<ir_version: 8, opset_import: ["": 13]>
constants (float[n, ?] x) => (float[n, ?] y) <float[2] weight = {1234.5, 6789.5}> {
    high = Constant <value_float = 6.0> ()
    sizes = Constant <value_ints = [1, 2, 3]> ()
    scale = Constant <value = float[1, 2] {4321.5, 2}> ()
    clipped = Clip(x, , high)
    y = Mine <mode = "a", ratios = [0.5, 1e-5], low = -3, long = [1, 2, 3, 4, 5, 6, 7, 8, 9]> (clipped, weight, scale)
}
"""


def read(path):
    trace = onnx_trace(path, path.name)
    return trace, trace.function(trace.steps[0].after, "main").nodes


def rows(path):
    trace, nodes = read(path)
    return [
        (node.op or node.kind.value, node.span or node.name, node.inputs, trace.type_text(node.type)) for node in nodes
    ]


@pytest.mark.parametrize("path", REAL, ids=lambda path: path.stem)
def test_a_real_model_has_the_nodes_edges_and_shapes_that_onnx_reads(path, tmp_path):
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    onnx.save(model, tmp_path / "model.onnx")
    graph, (trace, nodes) = model.graph, read(tmp_path / "model.onnx")
    position = {node.name: at for at, node in enumerate(nodes) if node.name}
    calls = [at for at, node in enumerate(nodes) if node.kind is NodeKind.CALL]
    for theirs, at in zip(graph.node, calls, strict=True):
        ours = nodes[at]
        assert ours.op == theirs.op_type and ours.span == (theirs.name or ours.span)
        assert ours.inputs == tuple(position[name] for name in theirs.input)
        position |= {name: at + (len(theirs.output) > 1) + index for index, name in enumerate(theirs.output)}
        for attribute in theirs.attribute:
            if attribute.type in (attribute.INT, attribute.INTS):
                assert trace.attrs_of(ours.attrs)[attribute.name][0] == str(helper.get_attribute_value(attribute))
    tensors = [(value.name, value.type.tensor_type) for value in (*graph.input, *graph.value_info, *graph.output)]
    stated = {name: ([dim.dim_value for dim in ty.shape.dim], ty.elem_type) for name, ty in tensors}
    stated |= {weight.name: (weight.dims, weight.data_type) for weight in graph.initializer}
    for name, (shape, data_type) in stated.items():
        ty = trace.type_of(nodes[position[name]].type)
        assert (ty.shape or (), ty.dtype) == (tuple(shape), helper.tensor_dtype_to_np_dtype(data_type).name)
    inputs = {value.name for value in graph.input} - {weight.name for weight in graph.initializer}
    assert {node.name for node in nodes if node.kind is NodeKind.PARAM} == inputs


def test_branches_take_the_values_that_they_use_and_several_outputs_are_fields(tmp_path):
    assert rows(write_model(tmp_path, BRANCHES))[4:] == [
        ("Gemm", "dense", (0, 1, 2), ""),
        ("Relu", "Relu_0", (4,), ""),
        ("If", "If_0", (3, 5, 0), ""),
        ("Split", "Split_0", (6,), "(?, 2x2 float32)"),
        (".0", "Split_0", (7,), ""),
        (".1", "Split_0", (7,), "2x2 float32"),
        ("Relu", "Relu_2", (8,), "2x2 float32"),
        ("tuple", "", (10, 9), "(2x2 float32, 2x2 float32)"),
        ("function", "", (0, 1, 2, 3, 11), ""),
    ]


def test_constants_have_types_and_no_values(tmp_path):
    path = write_model(tmp_path, CONSTANTS)
    assert rows(path)[:-1] == [
        ("param", "x", (), "nx? float32"),
        ("const", "weight", (), "2 float32"),
        ("const", "Constant_0", (), "float32"),
        ("const", "Constant_1", (), "3 int64"),
        ("const", "Constant_2", (), "1x2 float32"),
        ("Clip", "Clip_0", (0, 2), ""),
        ("Mine", "Mine_0", (5, 1, 4), "nx? float32"),
    ]
    [attrs] = read(path)[0].attrs.values()
    assert {name: text for name, (text, _) in attrs.items()} == {"mode": '"a"', "ratios": "[0.5, 1e-05]", "low": "-3"}


@pytest.mark.parametrize("text", [BRANCHES, CONSTANTS], ids=["branches", "constants"])
def test_the_trace_is_valid_and_is_drawn(text, tmp_path):
    trace, nodes = read(write_model(tmp_path, text))
    (tmp_path / "model.passlens").write_bytes(trace_file.encode(trace))
    assert trace.is_model_file and trace_file.load(tmp_path / "model.passlens") == trace
    assert in_process("export", tmp_path / "model.passlens", "-o", tmp_path / "model.svg")[0] == 0
    picture = (tmp_path / "model.svg").read_text()
    assert all(node.op in picture for node in nodes if node.kind is NodeKind.CALL)


def test_an_unsorted_or_missing_file_is_bad_input(tmp_path):
    path = write_model(tmp_path, BRANCHES.replace("Gemm <alpha = 0.1> (x,", "Gemm (y,"))
    with pytest.raises(BadInput, match="'y' is used before it is defined"):
        read(path)
    with pytest.raises(BadInput):
        read(tmp_path / "absent.onnx")


@pytest.mark.parametrize("text", [BRANCHES, CONSTANTS], ids=["branches", "constants"])
def test_a_damaged_file_gives_bad_input_or_a_valid_trace(text, tmp_path):
    path, chance = write_model(tmp_path, text), random.Random(0)
    whole, opsets = path.read_bytes(), onnx.ModelProto(opset_import=onnx.load(path).opset_import).ByteSize()
    for length in range(len(whole) - opsets):
        path.write_bytes(whole[:length])
        with pytest.raises(BadInput):
            read(path)
    read_anyway = 0
    for _ in range(1000):
        damaged = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(len(whole))] ^= chance.choice([1 << chance.randrange(8), chance.randrange(256)])
        path.write_bytes(damaged)
        try:
            trace, _ = read(path)
        except BadInput:
            continue
        validate(trace)
        read_anyway += 1
    assert 0 < read_anyway < 1000
