"""Dumps as people have them, model files, and what bad input is told."""

import gzip
import json
import sys

import pytest
from support import BLOCKS, CASES, RELAY, cli, record, write

from passlens.passes.graph.op_counts import operator_counts
from passlens.passes.trace import DialectName

INPUTS = CASES / "inputs"


PRINTER = f"""{RELAY}
n = tvm.te.size_var("n")
names = ["input.1", "a/b:0", "w权重", "x-y", "s<script>\\\\'"]
odd = [relay.var(name, shape=(4, 4)) for name in names]
halves = relay.split(sum(odd[1:], odd[0]), 2)
spanned = relay.Call(tvm.ir.Op.get("exp"), [halves[0]], span=tvm.ir.Span(tvm.ir.SourceName("a*/b/*c"), 0, 0, 0, 0))
parts = [
    relay.cumsum(spanned, axis=1),
    halves[1] * relay.const(float("nan")),
    relay.arange(relay.const(3.0)),
    relay.tanh(relay.var("open", shape=(n, 2))),
    relay.annotation.stop_fusion(relay.nn.dilate(x, (1, 1)) + relay.const(np.ones(4, "float32"))),
    relay.cast(x, "int8") + relay.const(1, "int8"),
]
mod = relay.transform.InferType()(tvm.IRModule.from_expr(relay.Tuple(parts)))
"""


@pytest.mark.parametrize("printed", ["mod", "mod.astext()", "mod['main']", "mod['main'].body"])
def test_what_tvm_prints_and_cannot_parse(tmp_path, printed):
    dump = tmp_path / "dump.txt"
    original = record(
        write(tmp_path, "printer.py", f"{PRINTER}\nprint({printed}, file=open({str(dump)!r}, 'w', encoding='utf-8'))")
    )
    loaded = record(dump)
    assert loaded.steps[0].findings == []
    assert operator_counts(loaded, loaded.steps[0].after) == operator_counts(original, original.steps[0].after)
    nodes = loaded.function(loaded.steps[0].after, "main").nodes
    assert {"input.1", "a/b:0", "w权重", "x-y", "s<script>\\'"} <= {node.name for node in nodes}
    assert "nan" in [loaded.attrs_of(node.attrs).get("value", [""])[0] for node in nodes]
    assert loaded.has_placeholders(loaded.steps[0].after) == (printed != "mod.astext()")


def test_logs_load_as_steps(tmp_path):
    script = f"""{RELAY}
printing = tvm.ir.instrument.PassPrintingInstrument(["SimplifyExpr"], ["SimplifyExpr", "FuseOps"])
with tvm.transform.PassContext(3, instruments=[printing]):
    steps = [relay.transform.SimplifyExpr(), relay.transform.FuseOps(), relay.transform.DefuseOps()]
    steps.append(tvm.transform.PrintIR("flat"))
    tvm.transform.Sequential(steps)(tvm.IRModule.from_expr(relay.exp(x * relay.const(1.0))))
"""
    run = cli("run", "-o", tmp_path / "unused.passlens", write(tmp_path, "logs.py", script))
    trace = record(write(tmp_path, "build.log", run.stdout + run.stderr))
    assert [(step.name, step.status) for step in trace.steps[1:]] == [
        (name, "changed") for name in ("SimplifyExpr", "FuseOps", "flat")
    ]


def test_a_relax_log_loads_as_steps(tmp_path):
    texts = [(INPUTS / name).read_text() for name in ("relax_script.py", "relax_partitioned.py")]
    log = (
        f"Before Running Pass: x\n{texts[0]}\nAfter Running Pass: "
        f'transform.PassInfo(opt_level=0, name="Fuse")\n{texts[1]}'
    )
    assert [step.name for step in record(write(tmp_path, "relax.log", log)).steps] == ["input", "Fuse"]


def test_an_ill_typed_dump_has_the_error_on_its_node(tmp_path):
    text = (
        "def @main(%a: Tensor[(2), float32], %b: "
        "Tensor[(3), float32]) {\n  %0 = exp(%a);\n  %1 = add(%0, %b);\n  tanh(%1)\n}"
    )
    trace = record(write(tmp_path, "wrong.txt", text))
    [finding] = trace.steps[0].findings
    nodes = trace.function(trace.steps[0].after, "main").nodes
    assert (finding.code, [nodes[node].op for node in finding.nodes]) == ("ill-formed", ["add"])


def test_ill_formed_tvmscript_is_drawn(tmp_path):
    text = SCRIPT.replace("R.nn.relu(lv1)", 'R.call_packed("impure", lv1, ty_args=R.Tensor((1, 4, 6, 6), "float32"))')
    assert [finding.code for finding in record(write(tmp_path, "impure.py", text)).steps[0].findings] == ["ill-formed"]


def test_what_is_computed_from_a_placeholder_is_one(tmp_path):
    text = (
        "def @main(%a: "
        "Tensor[(2), float32]) {\n  %0 = exp(meta[relay.Constant][0] /* ty=Tensor[(2), float32] */);\n"
        "  %1 = add(%a, %0);\n  multiply(%1, 2f)\n}"
    )
    trace = record(write(tmp_path, "omitted.txt", text), passes=["FoldConstant"])
    assert [
        node.placeholder for node in trace.function(trace.steps[1].after, "main").nodes if node.kind == "const"
    ] == [True, False]


@pytest.mark.parametrize("dialect", ["relay", "relax"])
def test_input_closes_an_open_shape(dialect):
    trace = record(
        INPUTS / "convnet_dynamic_batch.onnx", dialect=DialectName(dialect), shapes={"input.1": [2, 3, 8, 8]}
    )
    nodes = trace.function(trace.steps[0].after, "main").nodes
    assert trace.type_text(nodes[-1].declared) == "2x5 float32"


RELAX_TABLE = f"""{RELAY}from tvm.relax import dpl
mod, patterns = relay.exp(x), [("npu.exp", dpl.is_op("relax.exp")(dpl.wildcard()))]
"""
TYPED = (INPUTS / "relay_print_typed.txt").read_text()
SCRIPT = (INPUTS / "relax_script.py").read_text()


@pytest.mark.parametrize(
    ("name", "content", "arguments", "said"),
    [
        ("empty.txt", "", [], "empty.txt: the file is empty"),
        ("prose.txt", "The pattern did not match.", [], "prose.txt: no module found"),
        ("short.txt", TYPED[:500], [], "short.txt:"),
        (
            "op.txt",
            TYPED.replace("nn.relu", "nn.rellu"),
            [],
            "op.txt:4: unknown operator nn.rellu. Did you mean nn.relu?",
        ),
        ("op.py", SCRIPT.replace("nn.relu", "nn.rellu"), [], "op.py:11:"),
        ("short.py", SCRIPT[:500], [], "short.py:"),
        ("crash.txt", "def @main(%a: Tensor[(2), float32]) { cumsum(%a) }", [], "crash.txt: loading it crashed"),
        ("short.json", (INPUTS / "relay_module.json").read_text()[:900], [], "cut short"),
        ("short.onnx", (INPUTS / "convnet.onnx").read_bytes()[:900], [], "cut short"),
        ("short.tflite", (INPUTS / "convnet.tflite").read_bytes()[:300], [], "short.tflite"),
        ("none.py", RELAY, [], "none.py defines no `mod`"),
        ("raises.py", RELAY + "mod = 1 / 0", [], "raises.py:8: ZeroDivisionError"),
        ("syntax.py", RELAY + "mod = (", [], "syntax.py:8: SyntaxError"),
        ("damaged.passlens", gzip.compress(b'{"format": "passlens", "version": 1, "trace": {}}'), [], "damaged"),
        ("newer.passlens", gzip.compress(b'{"format": "passlens", "version": 99}'), [], "Upgrade passlens"),
        ("a.txt", TYPED, ["--passes", "FoldConstants"], "Did you mean FoldConstant?"),
        ("a.txt", TYPED, ["--passes", "FuseOps(open('x'))"], "not all literals"),
        ("a.txt", TYPED, ["--passes", "FuseOps(level=2)"], "It takes (fuse_opt_level)"),
        ("a.txt", TYPED, ["--passes", "MergeComposite"], "needs a pattern table"),
        ("a.txt", TYPED, ["--patterns", "dnn"], "Did you mean dnnl?"),
        ("a.txt", TYPED, ["--step", "9"], "no step 9"),
        ("a.txt", TYPED, ["--function", "man"], "Did you mean main?"),
        ("a.txt", TYPED, ["--dialect", "relax"], "is Relay"),
        ("table.py", RELAX_TABLE, ["--dialect", "relay"], "entry 0 of the table is a Relax pattern"),
        ("relay.py", RELAY, ["--dialect", "relax"], "It imports Relay, and this run is in Relax"),
        ("a.py", SCRIPT, ["--patterns", BLOCKS], "It imports Relay, and this run is in Relax"),
        ("a.txt", TYPED, ["--python", sys.executable], "has no Relay"),
        ("a.txt", TYPED, ["--python", "/no/such/python"], "not a program"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_bad_input_gets_one_message(tmp_path, name, content, arguments, said):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    result = cli("info", name, "--json", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert said in result.stderr
    assert len(result.stderr.splitlines()) <= 3 and "Traceback" not in result.stderr, result.stderr


def test_json_is_alone_on_standard_output_also_at_status_1():
    result = cli("info", CASES / "checks/relay/annotated_twice.py", "--json")
    assert (result.returncode, json.loads(result.stdout)["steps"][2]["status"]) == (1, "failed")


@pytest.mark.parametrize("name", ["relay_print_typed.txt", "relax_script.py"])
@pytest.mark.parametrize("share", [0.5, 0.7, 0.9])
def test_a_dump_that_was_cut_short_says_so(tmp_path, name, share):
    text = (CASES / "inputs" / name).read_text()
    result = cli("info", write(tmp_path, "cut.txt", text[: int(len(text) * share)]))
    assert result.returncode == 2 and "the dump is cut short here" in result.stderr
