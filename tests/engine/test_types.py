"""The structure of types, as the probe records it and as the migration recovers it, and the sizes that follow."""

import functools

import pytest
from support import SCRIPTS, TRACES, in_process, json_of, record, write

from passlens.passes.analysis.offload.sizes import Sizes
from passlens.passes.analysis.offload.work import tensors_in
from passlens.passes.graph.diff.modules import diff_step
from passlens.passes.protocol.ir_types import ANY_SIZE, MAX_DEPTH, Dim, DimKind, TypeKind, evaluate
from passlens.passes.trace import NodeKind, trace_file
from passlens.passes.trace.sharing import for_sharing

SIZES = {"n": 7, "x": 5, "max_len": 2, "seq": 11}
TENSOR = """
import tvm
from tvm import relax
n = tvm.tirx.Var({name!r}, "int64")
data = relax.Var("data", {ty})
mod = tvm.IRModule({{"main": relax.Function([data], data)}})
"""


@functools.cache
def recorded(dialect):
    return record(SCRIPTS / f"types_{dialect}.py")


def parameter(dialect, name):
    nodes = (node for function in recorded(dialect).functions.values() for node in function.nodes)
    return next(node.type for node in nodes if node.kind is NodeKind.PARAM and node.name == name)


@pytest.mark.parametrize(
    ("dialect", "name", "sizes", "estimated_bytes"),
    [
        ("relax", "named", [2, 5, 11, 8], 32),
        ("relax", "half", [7, 3], 6),
        ("relax", "double", [14, 4], 8),
        ("relax", "limited", [5, 2], 2),
        ("relax", "chosen", [None, None], 1),
        ("relax", "float8", [5], 5),
        ("relax", "float4", [5], 3),
        ("relax", "vector", [5], 80),
        ("relax", "no_sizes", [None, None], 2),
        ("relax", "no_dtype", [2, 3], 24),
        ("relax", "no_rank", [], 4),
        ("relax", "nested", [], 9),
        ("relay", "named", [2, 5, 11, 8], 32),
        ("relay", "double", [14, 4], 8),
        ("relay", "wide", [3, None, 2], 3),
        ("relay", "float8", [5], 5),
        ("relay", "vector", [5], 80),
        ("relay", "nested", [], 9),
    ],
)
def test_sizes_follow_from_the_structure(dialect, name, sizes, estimated_bytes):
    trace, key = recorded(dialect), parameter(dialect, name)
    assert [evaluate(size, SIZES.get) for size in trace.types[key].shape or ()] == sizes
    assert sum(tensor.bytes.estimate for tensor in tensors_in(Sizes(trace, {}), key)) == estimated_bytes


def test_each_kind_of_type_is_told_apart():
    def type_of(dialect, name):
        return recorded(dialect).types[parameter(dialect, name)]

    assert (type_of("relax", "no_rank").shape, type_of("relax", "no_sizes").shape) == (None, (ANY_SIZE, ANY_SIZE))
    assert type_of("relax", "double").shape[0] == Dim(DimKind.MUL, operands=(Dim(DimKind.SYMBOL, "n"), 2))
    kinds = [ty.kind for ty in type_of("relax", "nested").walk()]
    assert kinds == ["tuple", "tensor", "tuple", "tensor", "tuple", "other"]
    for name, kind in [("function", TypeKind.FUNCTION), ("reference", TypeKind.REFERENCE), ("box", TypeKind.DATA)]:
        assert [ty.kind for ty in type_of("relay", name).walk()] == [kind, TypeKind.TENSOR]


def test_work_counts_a_symbol_as_1_and_says_so():
    found = json_of("coverage", SCRIPTS / "types_relax.py")
    assert [(group["op"], group["work"]) for group in found["host"]] == [("relax.reshape", 8), ("relax.sum", 8)]
    assert "No value is known for " in in_process("coverage", TRACES / "version-3.passlens")[1]


@pytest.mark.parametrize("dialect", ["relax", "relay"])
def test_a_version_2_trace_equals_a_new_recording_of_its_source(dialect):
    path = TRACES / f"version-2-types-{dialect}.passlens"
    assert trace_file.load(path).types == recorded(dialect).types
    both = record(path, SCRIPTS / f"types_{dialect}.py")
    assert (diff_step(both, both.steps[1]).changes, both.notes) == ([], [])


@pytest.mark.parametrize("name", ["every_kind", "every_kind_relax"])
def test_a_version_1_trace_has_the_structures_of_a_new_recording(name):
    old = trace_file.load(TRACES / f"version-1-{name.replace('_', '-')}.passlens")
    new = record(SCRIPTS / f"{name}.txt")
    trace_file.limit_to_version_1(new)
    assert set(old.types.values()) == set(new.types.values())


def test_a_type_past_the_depth_limit_is_cut_off_and_its_trace_opens(tmp_path):
    size = "n" + " * n" * (MAX_DEPTH + 5)
    ty = f"relax.TupleType([relax.TensorType([{size}]), {'relax.TupleType([' * 40}{'])' * 40}])"
    trace = record(write(tmp_path, "deep.py", TENSOR.format(name="n", ty=ty)))
    (tmp_path / "deep.passlens").write_bytes(trace_file.encode(trace))
    deep = next(iter(trace_file.load(tmp_path / "deep.passlens").types.values()))
    assert evaluate(deep.fields[0].shape[0], {"n": 1}.get) is None
    assert [ty.kind for ty in deep.fields[1].walk()] == ["tuple"] * (MAX_DEPTH - 1) + ["other"]


def test_a_path_in_the_name_of_a_symbol_is_not_shared(tmp_path):
    ty = "relax.TupleType([relax.TensorType([n, 2])])"
    trace = record(write(tmp_path, "named.py", TENSOR.format(name="/home/customer/sizes.json", ty=ty)))
    assert "customer" in repr(trace.types)
    assert "customer" not in repr(for_sharing(trace).types)
