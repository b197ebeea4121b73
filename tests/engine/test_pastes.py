"""Excerpts, older TVMScript, and inputs that must be refused quickly."""

import json
import resource

import onnx
import pytest
from support import CASES, RELAY, cli, json_of, record, write

EXCERPTS = {
    "%14 = nn.relu(%11);\n%15 = %14.0;\n...\n%17 = add(%15, %input.1);": (
        {"nn.relu": 1, "add": 1},
        "value_11, input.1",
    ),
    "  %3 = exp(%x /* ty=Tensor[(2), float32] */);\n  tanh(%3)\n}": ({"exp": 1, "tanh": 1}, "x."),
    "> %0 = exp(%x);\n> %1 = tanh(%x);\nAny idea why?": ({"exp": 1, "tanh": 1}, "x."),
    '    lv3: R.Tensor((2, 4), dtype="float32") = R.exp(lv2)\n    gv = R.add(lv3, y)\n    R.output(gv)\nreturn gv': (
        {"relax.exp": 1, "relax.add": 1},
        "lv2, y",
    ),
    "with R.dataflow():\n    a = R.exp(x)\n    b = R.tanh(a)": ({"relax.exp": 1, "relax.tanh": 1}, "x."),
}
OLDER = """
# from tvm.script import ir as I
# from tvm.script import tir as T
# from tvm.script import relax as R

@I.ir_module
class Module:
    @T.prim_func(private=True)
    def copy(A: T.Buffer((T.int64(4),), "float32"), B: T.Buffer((T.int64(4),), "float32")):
        T.func_attr({"op_pattern": 0, "tir.noalias": T.bool(True)})
        C = T.alloc_buffer((T.int64(4),))
        for i in range(T.int64(4)):
            with T.block("copy"):
                v = T.axis.spatial(T.int64(4), i)
                T.block_attr({"axis": 1})
                B[v] = A[v]

    @R.function(private=True)
    def fused(x: R.Tensor((4,), dtype="float32")) -> R.Tensor((4,), dtype="float32"):
        cls = Module
        gv = R.call_tir(cls.copy, (x,), out_sinfo=R.Tensor((4,), dtype="float32"))
        return gv

    @R.function
    def main() -> R.Tensor((4,), dtype="float32"):
        cls = Module
        y: R.Tensor((4,), dtype="float32") = cls.fused(metadata["relax.expr.Constant"][0])
        z: R.Tensor((4,), dtype="float32") = R.call_pure_packed("f", y, sinfo_args=(R.Tensor((4,), dtype="float32"),))
        return z
"""


def refusal(*arguments):
    """Under a cap on the memory of each process. An engine's deep stack is only reserved, and is left out."""
    result = cli(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2))
    assert result.returncode == 2 and "Traceback" not in result.stderr, result.stderr
    return result.stderr


@pytest.mark.parametrize("text", EXCERPTS)
def test_an_excerpt_loads_with_what_it_lacks_as_parameters(tmp_path, text):
    (tmp_path / "paste.txt").write_text(text)
    report, (operators, parameters) = json_of("info", tmp_path / "paste.txt"), EXCERPTS[text]
    assert report["module"]["operators"] == operators and f"parameters: {parameters}" in report["notes"][0]
    assert report["input"]["findings"] == []


def test_passes_run_on_an_excerpt_with_the_shapes_of_its_comments():
    report = json_of("explain", CASES / "field" / "fragment.txt", "--boundaries")
    assert "2x12 float32 for features" in report["notes"][1] and report["boundaries"][0]["bytes"] == 2 * 5 * 4


def test_older_spellings_load_and_a_constant_takes_its_callees_type(tmp_path):
    report = json_of("info", write(tmp_path, "old.txt", OLDER))
    assert (report["module"]["functions"], report["input"]["findings"]) == (["copy", "fused", "main"], [])


def test_an_older_script_that_does_not_load_points_to_python(tmp_path):
    said = refusal("info", write(tmp_path, "old.txt", "A log line\n" + OLDER.replace("T.block_attr", "T.long_gone")))
    assert "old.txt:16" in said and "older" in said and "--python" in said


def test_lines_that_were_left_out_of_a_dump_get_one_note():
    notes = json_of("info", CASES / "field" / "warning_in_dump.txt")["notes"]
    assert len([note for note in notes if "other lines inside a dump" in note]) == 1


def test_a_message_printed_into_the_middle_of_a_line_is_named(tmp_path):
    text = (
        "def @main(%x: Tensor[(2), float32]) {\n  %0 = ex[10:00] a.cc:1: Warning: oh\nagain a warning\n  tanh(%0)\n}\n"
    )
    said = refusal("info", write(tmp_path, "log.txt", text))
    assert "log.txt:2: a message of TVM's was printed into the middle of this line" in said
    said = refusal("info", write(tmp_path, "log.txt", text.replace("[10:00] a.cc:1:", "")))
    assert "log.txt:2" in said and "printed into the dump at line 3" in said


def test_missing_external_data_is_named(tmp_path):
    model = onnx.load(CASES / "inputs" / "convnet.onnx")
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    assert cli("info", tmp_path / "m.onnx").returncode == 0
    (tmp_path / "weights.bin").unlink()
    said = refusal("info", tmp_path / "m.onnx")
    assert "weights.bin is missing" in said and "damaged" not in said


def test_json_that_nests_too_deeply(tmp_path):
    assert "nested" in refusal("info", write(tmp_path, "deep.json", '{"nodes": ' + "[" * 100_000 + "]" * 100_000 + "}"))


def test_too_many_dumps(tmp_path):
    text = "def @main(%x: Tensor[(2), float32]) {\n  exp(%x)\n}\n" * 20_000
    assert "more than 2,000 dumps" in refusal("info", write(tmp_path, "log.txt", text))


def test_composites_that_double_are_counted_before_they_are_inlined(tmp_path):
    source = f"""{RELAY}
inner = relay.exp
for _ in range(40):
    p = relay.var("p", shape=(4, 4))
    inner = relay.Function([p], inner(inner(p))).with_attr("Composite", "npu.twice")
mod = tvm.IRModule.from_expr(inner(x))
"""
    assert "1,000,000 nodes once inlined" in refusal("info", write(tmp_path, "nested.py", source))


def test_an_error_in_a_later_dump_has_the_line_of_the_file(tmp_path):
    dump = "def @main(%x: Tensor[(2), float32]) {{\n  {}(%x)\n}}\n"
    text = dump.format("exp") + "a line\n" * 10 + dump.format("expp")
    assert "log.txt:15: unknown operator expp" in refusal("info", write(tmp_path, "log.txt", text))
    assert json.loads(cli("info", write(tmp_path, "log.txt", text.replace("expp", "exp")), "--json").stdout)["steps"]


UNREADABLE_TO_TVM = """
@I.ir_module
class Module:
    @R.function(pure=False)
    def main(x: R.Tensor((4,), "float32"), cache: R.Any):
        room: R.Tensor((4,), "float32") = R.builtin.alloc_tensor(R.shape([4]), R.dtype("float32"), 0, R.str("global"), ty_args=(R.Tensor((4,), "float32"),))
        masked = R.add(R.maximum(x, R.const("-inf", "float32")), R.const("nan", "float32"))
        kept: R.Any = R.call_inplace_packed("vm.builtin.attention_kv_cache_append", cache, masked, inplace_indices=[0], ty_args=(R.Any,))
        return R.nn.pad(masked, pad_width=[1, 1], pad_mode="constant", pad_value="-inf")
"""  # noqa: E501


def test_what_relax_prints_and_cannot_parse(tmp_path):
    trace = record(write(tmp_path, "dump.txt", UNREADABLE_TO_TVM))
    nodes = trace.function(trace.steps[0].after, "main").nodes
    assert [trace.attrs_of(node.attrs)["value"][0] for node in nodes if node.kind == "const"] == ["-inf", "nan"]
    assert {"relax.builtin.alloc_tensor", "relax.call_inplace_packed"} <= {node.op for node in nodes}
    assert len(trace.notes) == 1 and "ty_args" in trace.notes[0]


def test_a_function_without_its_callees_asks_for_the_whole_module(tmp_path):
    text = (
        '@R.function\ndef main(x: R.Any):\n    y = R.call_tir(rope, (x,), out_ty=R.Tensor((4,), "int8"))\n    return y'
    )
    said = cli("info", write(tmp_path, "dump.txt", text)).stderr
    assert "dump.txt:3: it uses `rope`" in said and "whole module" in said and ".py" not in said
