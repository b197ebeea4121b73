"""Why TVM's own passes did not act, with each remedy tried on TVM."""

import pytest
from support import CASES, RELAX, RELAY, TRACES, cli, json_of, write

BOUNDARIES = CASES / "boundaries"
CONV = 'relay.nn.conv2d({}, relay.var("{}", shape=(4, 4, 1, 1)))'
IMAGE = 'image = relay.var("image", shape=(1, 4, 6, 6))\n'


def relay_source(folder, result, *passes, setup=""):
    listed = ", ".join(f"relay.transform.{pass_text}" for pass_text in ("InferType()", *passes))
    return write(folder, "case.py", f"{RELAY}\n{setup}\nmod = tvm.IRModule.from_expr({result})\npasses = [{listed}]\n")


def relax_source(folder, lines, *passes, signature="x: T4"):
    body = "".join(f"        {line}\n" for line in lines)
    listed = ", ".join(f"relax.transform.{pass_text}" for pass_text in passes)
    module = f"@I.ir_module\nclass mod:\n    @R.function\n    def main({signature}):\n{body}"
    return write(
        folder,
        "case.py",
        f"{RELAX}\nimport numpy as np\nONES = relax.const(np.ones((4, 4), 'float32'))\n{module}\npasses = [{listed}]\n",
    )


def dataflow(*lines):
    return ["with R.dataflow():", *(f"    {line}" for line in lines), "    R.output(y)", "return y"]


def boundaries(*arguments):
    return json_of("explain", *arguments, "--boundaries")["boundaries"]


def reasons(source, op, *more):
    return [
        reason for answer in json_of("explain", source, "--op", op, *more)["answers"] for reason in answer["reasons"]
    ]


def test_equal_boundaries_are_counted_and_the_most_bytes_come_first(tmp_path):
    chain = "relay.sqrt(relay.sum(relay.exp(relay.sort(relay.exp(relay.sort(x))))))"
    found = boundaries(relay_source(tmp_path, chain, "FuseOps()"))
    rows = [(boundary["producer"], boundary["consumer"], boundary["count"], boundary["bytes"]) for boundary in found]
    assert rows == [("sort", "exp", 2, 128), ("exp", "sort", 1, 64), ("sum", "sqrt", 1, 4)]


@pytest.mark.parametrize(
    ("setting", "said", "fix"),
    [
        (
            'PassContext(config={"relay.FuseOps.max_depth": 2})',
            "3 nodes, and relay.FuseOps.max_depth is 2",
            "max_depth",
        ),
        (
            'Target("opencl -max_function_args=3")',
            "4 arguments and results, and the target's max_function_args is 3",
            "without",
        ),
    ],
)
def test_a_limit_is_given_with_the_count_and_lifted_on_tvm(tmp_path, setting, said, fix):
    script = f"""{RELAY}
from tvm.target import Target
from tvm.ir.transform import PassContext, Sequential
a, b, c = (relay.var(name, shape=(4, 4)) for name in "abc")
with {setting}:
    Sequential([relay.transform.FuseOps()])(tvm.IRModule.from_expr(x + a + b + c))
"""
    assert cli("run", "-o", tmp_path / "t.passlens", write(tmp_path, "script.py", script)).returncode == 0
    found = boundaries(tmp_path / "t.passlens")[0]
    assert found["cause"] == "limit" and said in found["message"]
    assert found["fix"]["verified"] and fix in found["fix"]["text"] and found["fix"]["after"] == 1


def test_a_remedy_that_helps_elsewhere_is_not_verified_here(tmp_path):
    setup = 'held, other = relay.Var("held"), relay.Var("other")'
    result = "relay.Let(held, relay.exp(x), relay.Let(other, relay.sum(relay.tanh(held)), relay.sqrt(other)))"
    fixes = {
        boundary["producer"]: boundary["fix"]
        for boundary in boundaries(relay_source(tmp_path, result, "FuseOps()", setup=setup))
    }
    assert (fixes["exp"]["status"], fixes["exp"]["passes"]) == ("verified", ["ToGraphNormalForm"])
    assert fixes["sum"]["status"] == "failed" and "stays as it is" in fixes["sum"]["text"]


def test_with_no_time_for_fixes_none_is_called_verified():
    [found] = boundaries(BOUNDARIES / "relay" / "two_activations.py", "--fix-seconds", "0")
    assert found["fix"] is None


def test_sizes_of_another_integer_type_count_as_a_broadcast(tmp_path):
    setup = 'wide = relay.var("wide", shape=[tvm.tir.IntImm("int64", 4)] * 2)'
    [found] = boundaries(relay_source(tmp_path, "relay.add(wide, relay.nn.dense(x, x))", "FuseOps()", setup=setup))
    assert found["cause"] == "shape" and "int64(4)" in found["message"] and "integer types" in found["message"]


def test_a_batch_norm_is_opaque_until_it_is_simplified(tmp_path):
    setup = IMAGE + 'statistics = [relay.var(name, shape=(4,)) for name in "abcd"]'
    result = f"relay.nn.relu(relay.nn.batch_norm({CONV.format('image', 'w')}, *statistics)[0])"
    found = boundaries(relay_source(tmp_path, result, "FuseOps()", setup=setup))
    assert [(boundary["cause"], boundary["fix"]["passes"], boundary["fix"]["verified"]) for boundary in found] == [
        ("op_kind", ["SimplifyInference"], True)
    ] * 2


def test_a_pass_that_only_has_the_name_of_fuse_ops_is_unexplained(tmp_path):
    impostor = """
@tvm.transform.module_pass(opt_level=0, name="FuseOps")
def impostor(mod, context):
    return mod
mod, passes = tvm.IRModule.from_expr(relay.tanh(relay.exp(x))), [relay.transform.InferType(), impostor]
"""
    report = json_of("explain", write(tmp_path, "case.py", RELAY + impostor), "--boundaries")
    assert ([boundary["cause"] for boundary in report["boundaries"]], report["disagreements"]) == (["unexplained"], 2)


def test_a_cycle_that_only_the_merged_host_regions_close_is_told_as_that(tmp_path):
    setup = """
for op in ("exp", "add"):
    tvm.ir.register_op_attr(op, "target.npu", lambda call: True)
first, aside = relay.exp(x), relay.erf(x)
shared = relay.multiply(relay.tanh(first), aside)
"""
    passes = 'AnnotateTarget("npu", False)', "MergeCompilerRegions()"
    found = boundaries(relay_source(tmp_path, "relay.Tuple([shared, relay.add(first, aside)])", *passes, setup=setup))
    [cycle] = [boundary for boundary in found if boundary["cause"] == "cycle"]
    assert "no value goes" in cycle["message"] and "tanh" in cycle["message"] and "erf" in cycle["message"]


def test_a_later_failure_does_not_hide_an_earlier_step(tmp_path):
    source = f"""{RELAY}
mod = relay.exp(x) + relay.exp(relay.var("w", shape=(4, 4)))
passes = [relay.transform.FoldConstant(), tvm.transform.module_pass(lambda mod, _: 1 / 0, opt_level=0, name="Raise")]
"""
    assert [boundary["producer"] for boundary in boundaries(write(tmp_path, "case.py", source), "--step", "1")] == [
        "exp"
    ]


def test_a_source_with_no_passes_gets_the_usual_fusion_and_says_so():
    for dialect in ("relay", "relax"):
        report = json_of("explain", CASES / "inputs" / "convnet.onnx", "--dialect", dialect, "--boundaries")
        assert "these were added" in report["notes"][0]
        assert {boundary["cause"] for boundary in report["boundaries"]} <= {"op_kind", "barrier"} and report[
            "boundaries"
        ]


def test_regions_of_a_released_trace_are_explained_without_an_engine():
    found = boundaries(TRACES / "version-1-resnet18-acl.passlens")
    assert {boundary["cause"] for boundary in found} == {"other_target", "cycle"}


@pytest.mark.parametrize(
    ("result", "op", "cause", "said", "status"),
    [
        ('x + relay.exp(relay.zeros((4, 4), "float32"))', "exp", "not_foldable", "which has no operands", None),
        ("relay.nn.dense(x, relay.transpose(w) * v)", "multiply", "parameter", "parameters w and v", "verified"),
        ("relay.exp(x)", "exp", "parameter", "depends on x: that is known only at run time", None),
        (
            "x + relay.qnn.op.dequantize(relay.const(np.ones(4, 'int8')), relay.const(1.0), relay.const(0))",
            "dequantize",
            "not_foldable",
            "fold_qnn=True",
            "verified",
        ),
    ],
)
def test_what_keeps_an_operator_from_folding_in_relay(tmp_path, result, op, cause, said, status):
    setup = 'w, v = relay.var("w", shape=(4, 4)), relay.var("v", shape=(4, 4))'
    [found] = reasons(relay_source(tmp_path, result, "FoldConstant()", setup=setup), op)
    assert (found["cause"], found["fix"] and found["fix"]["status"]) == (cause, status) and said in found["message"]


@pytest.mark.parametrize(
    ("lines", "op", "said", "status"),
    [
        (dataflow("a = R.permute_dims(w)", "y = R.matmul(x, a)"), "permute_dims", "free parameter w", "verified"),
        (["a = R.exp(ONES)", "y = R.add(x, a)", "return y"], "exp", "outside any dataflow block", "verified"),
        (dataflow('y = R.zeros((64, 64), "float32")'), "zeros", "more than 1,024 elements", None),
        (dataflow("a = R.split(ONES, 2)", "b = a[0]", "y = R.exp(b)"), "exp", "does not look through", "failed"),
    ],
)
def test_what_keeps_an_operator_from_folding_in_relax(tmp_path, lines, op, said, status):
    [found] = reasons(relax_source(tmp_path, lines, "FoldConstant()", signature="x: T4, w: T4"), op)
    assert (found["fix"] and found["fix"]["status"]) == status and said in found["message"]


def test_an_operator_that_was_folded_or_whose_pass_was_skipped(tmp_path):
    source = relay_source(tmp_path, "x + relay.exp(relay.const(1.0))", "FoldConstant()")
    assert "FoldConstant folded it." in cli("explain", source, "--op", "exp").stdout
    [found] = reasons(source, "exp", "--opt-level", "1")
    assert found["cause"] == "disabled" and "needs opt_level 2" in found["message"]
    assert found["fix"]["verified"] and "opt_level 2" in found["fix"]["text"]


def test_a_pass_without_reasons_of_ours_says_what_it_did_to_the_operator(tmp_path):
    source = relay_source(tmp_path, "relay.exp(x)", "SimplifyExpr()")
    result = cli("explain", source, "--op", "exp", "--step", "SimplifyExpr")
    assert result.returncode == 0 and "SimplifyExpr left it as it was" in result.stdout


def test_the_operator_that_forces_a_layout_back_in_relay(tmp_path):
    last = 'relay.nn.conv2d_transpose(relay.nn.relu(y), relay.var("u", shape=(4, 4, 1, 1)))'
    setup = f"{IMAGE}y = {CONV.format('relay.sort(' + CONV.format('image', 'w') + ')', 'v')}"
    source = relay_source(tmp_path, last, 'ConvertLayout({"nn.conv2d": ["NHWC", "default"]})', setup=setup)
    found = {boundary["consumer"]: boundary for boundary in boundaries(source, "--step", "ConvertLayout")}
    assert found.keys() == {"sort", "nn.conv2d_transpose"}
    assert "from NHWC to NCHW" in found["sort"]["message"] and "no rule" in found["sort"]["message"]
    assert found["nn.conv2d_transpose"]["fix"]["verified"]
    assert {reason["consumer"] for reason in reasons(source, "layout_transform")} == found.keys()


def test_the_operator_that_forces_a_layout_back_in_relax(tmp_path):
    lines = dataflow(
        "a = R.nn.conv2d(x, w)", "b = R.nn.relu(a)", "c = R.reshape(b, (1, 4, 3, 12))", "y = R.nn.conv2d(c, w)"
    )
    signature = 'x: R.Tensor((1, 4, 6, 6), "float32"), w: R.Tensor((4, 4, 1, 1), "float32")'
    source = relax_source(tmp_path, lines, 'ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})', signature=signature)
    [found] = reasons(source, "reshape")
    assert (found["producer"], found["cause"]) == ("nn.relu", "layout") and "no rule" in found["message"]
    assert "keeps its layout" in reasons(source, "nn.conv2d")[0]["message"]


def test_a_changed_tir_function_has_a_text_diff(tmp_path):
    source = relax_source(tmp_path, dataflow("y = R.add(x, R.const(1.0))"))
    source.write_text(source.read_text() + "passes = [relax.transform.LegalizeOps()]\n")
    other = write(tmp_path, "other.py", source.read_text().replace("R.const(1.0)", "R.const(2.0)"))
    lines = cli("diff", source, other).stdout.splitlines()
    assert [line.strip()[0] for line in lines if "T.float32(" in line] == ["-", "+"]
    assert cli("export", source, other, "-o", tmp_path / "c.md").returncode == 0
    assert "```diff" in (tmp_path / "c.md").read_text()


def test_a_comment_and_its_picture_give_the_reason(tmp_path):
    case = BOUNDARIES / "relay" / "gate_beside_host.py"
    for name in ("c.md", "c.svg"):
        assert cli("export", case, "--view", "boundaries", "-o", tmp_path / name).returncode == 0
    comment = (tmp_path / "c.md").read_text()
    assert "| Merging would make a cycle |" in comment and "2 regions become 1" in comment
    assert (tmp_path / "c-1.png").exists() and "named in the reason" in (tmp_path / "c.svg").read_text()


def test_transforms_that_the_pass_added_are_not_said_to_be_converted(tmp_path):
    source = relay_source(
        tmp_path, CONV.format("image", "w"), 'ConvertLayout({"nn.conv2d": ["NHWC", "default"]})', setup=IMAGE
    )
    [answer] = json_of("explain", source, "--op", "layout_transform")["answers"]
    assert answer["otherwise"] == ["ConvertLayout added 2 of them, to transform a value into a new layout."]


def test_a_constant_in_a_region_is_not_folded_because_the_region_is_skipped(tmp_path):
    setup = 'for op in ("transpose", "add"): tvm.ir.register_op_attr(op, "target.npu", lambda call: True)'
    passes = 'AnnotateTarget("npu")', "MergeCompilerRegions()", "PartitionGraph()", "FoldConstant()"
    [found] = reasons(
        relay_source(tmp_path, "x + relay.transpose(relay.const(np.eye(4, dtype='f')))", *passes, setup=setup),
        "transpose",
    )
    assert "which FoldConstant skips" in found["message"]


def test_a_region_with_no_operator_is_counted_and_its_edges_have_a_reason(tmp_path):
    setup = 'tvm.ir.register_op_attr("exp", "target.npu", lambda call: True)'
    source = relay_source(
        tmp_path,
        "relay.concatenate([relay.exp(x), relay.tanh(x)], 0)",
        'AnnotateTarget("npu")',
        "PartitionGraph()",
        setup=setup,
    )
    said = cli("explain", source, "--boundaries").stdout
    assert "with no operator)" in said and "through a region of npu that has no operator" in said
