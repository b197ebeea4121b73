"""Why a build raises, in a script."""

import pytest
from failing import EXP_TANH, failure_of_script, on_bare_tvm, properties
from support import RELAX, RELAY, cli, json_of, record, write

from passlens.passes.analysis.trace_analysis import TraceAnalysis

X86 = "llvm -mtriple=x86_64-linux-gnu"
CHAIN = f"""{RELAX}
@I.ir_module
class mod:
    @R.function
    def main(x: T4):
        with R.dataflow():
            a = R.erf(R.exp(x))
            b = R.reshape(R.nn.softmax(R.reshape(R.add(a, x), (2, 8))), (4, 4))
            c = R.erf(b)
            w = R.add(R.matmul(R.multiply(c, b), x), x)
            R.output(w)
        return w
"""


@pytest.mark.slow
def test_a_failure_in_lowering_names_the_kernel_and_its_operators(tmp_path):
    script = f"""{RELAY}
quotient = relay.divide(relay.exp(relay.nn.softmax(x)), relay.const(0.0))
relay.build(tvm.IRModule.from_expr(relay.nn.dense(relay.abs(quotient), x)), {X86!r})
"""
    failed = failure_of_script(write(tmp_path, "building.py", script))
    assert (failed["node"]["op"], properties(failed)[0]) == ("divide", "value")
    assert {"exp", "divide", "abs"} <= {node["op"] for node in failed["kernel"]["operators"]}
    assert "Divide by zero" in on_bare_tvm("relay", failed["script"], tmp_path).stderr


def test_a_build_that_raises_outside_any_pass_is_a_step_that_failed(tmp_path):
    script = f"""{EXP_TANH}
generate = tvm.get_global_func("target.build.llvm")

@tvm.register_global_func("target.build.llvm", override=True)
def without_tanh(kernels, target):
    if "tanh" in str(kernels):
        raise ValueError("no such intrinsic")
    return generate(kernels, target)

tvm.compile(mod, "llvm")
"""
    failed = failure_of_script(write(tmp_path, "building.py", script))
    assert (failed["name"], failed["inside"], failed["node"]["op"]) == ("tvm.compile", [], "relax.tanh")
    assert (failed["kernel"]["name"], [node["op"] for node in failed["kernel"]["operators"]]) == (
        "tir_tanh",
        ["relax.tanh"],
    )


def test_another_build_that_fails_in_the_same_way_is_no_lead(tmp_path):
    script = f"""{RELAY}
relay.op.op.register_legalize("tanh", lambda *_: 1 / 0, level=20)
relay.build(tvm.IRModule.from_expr(relay.tanh(x)), {X86!r})
"""
    fixes = failure_of_script(write(tmp_path, "building.py", script))["fixes"]
    assert fixes and not [fix for fix in fixes if "relay.vm.compile" in fix["text"]]


def test_a_node_that_was_deleted_is_in_no_kernel(tmp_path):
    script = f"""{CHAIN}
@tvm.transform.module_pass(opt_level=0, name="DropErf")
def drop(mod, _):
    main = mod["main"]
    kept = [own for own in main.body.blocks[0].bindings if "R.erf" not in str(own.value)]
    body = relax.SeqExpr([relax.DataflowBlock(kept)], main.body.body)
    return tvm.IRModule({{"main": relax.Function(main.params, body, main.ret_ty, attrs=main.attrs)}})

tvm.compile(drop(mod), "llvm")
"""
    failed = failure_of_script(write(tmp_path, "building.py", script))
    assert (failed["node"]["op"], failed["kernel"]) == ("relax.erf", None)


def test_the_script_of_a_report_has_a_table_that_was_written_in_the_call(tmp_path):
    script = f"""{CHAIN}
mod = relax.transform.FuseOpsByPattern([("npu.exp", is_op("relax.exp")(wildcard()))], annotate_codegen=True)(mod)
tvm.compile(mod, "llvm")
"""
    failed = failure_of_script(write(tmp_path, "building.py", script))
    assert "local functions" in on_bare_tvm("relax", failed["script"], tmp_path).stderr
    cli("export", tmp_path / "building.passlens", "-o", tmp_path / "bug.md")
    assert (tmp_path / "bug.md").read_text().startswith("### [Bug] `VMShapeLower` fails")


def test_the_picture_has_the_node_of_a_module_that_was_fused_before_the_build(tmp_path):
    script = f"""{RELAX}
@I.ir_module
class mod:
    @R.function
    def main(x: R.Tensor(("n", 4), "float32")):
        with R.dataflow():
            y = R.nn.softmax(R.erf(R.exp(x)))
            R.output(y)
        return y

own = relax.transform
mod = tvm.transform.Sequential([own.LegalizeOps(), own.AnnotateTIROpPattern(), own.FuseOps(), own.FuseTIR()])(mod)
with tvm.transform.PassContext(disabled_pass=["VMShapeLower"]):
    tvm.compile(tvm.ir.load_json(tvm.ir.save_json(mod)), "llvm")
"""
    failure_of_script(write(tmp_path, "building.py", script))
    [failure] = TraceAnalysis(record(tmp_path / "building.passlens")).failures.values()
    assert failure.site.version.snapshot == failure.site.graph.snapshot and failure.shown


def test_the_passes_before_a_build_that_binds_weights_are_part_of_its_pipeline(tmp_path):
    script = f"""{RELAY}
weight = relay.var("weight", shape=(4, 4))

def take_root(mod, _):
    return tvm.IRModule.from_expr(relay.Function(mod["main"].params, relay.sqrt(mod["main"].body)))

relay.op.op.register_legalize("sqrt", lambda *_: 1 / 0, level=20)
mod = tvm.transform.module_pass(take_root, 0, "Root")(tvm.IRModule.from_expr(x * weight))
relay.build(mod, {X86!r}, params={{"weight": np.ones((4, 4), "float32")}})
"""
    failed = failure_of_script(write(tmp_path, "building.py", script))
    assert failed["fix"]["verified"] and failed["fix"]["text"].startswith("Leave out Root")


def test_reduce_says_which_pass_it_could_not_write(tmp_path):
    script = f"""{CHAIN}
fuse = relax.transform.FuseOpsByPattern
mod = fuse([("npu.exp", is_op("relax.exp")(wildcard()), {{}}, lambda _: True)], annotate_codegen=True)(mod)
tvm.compile(mod, "llvm")
"""
    result = cli("reduce", write(tmp_path, "building.py", script), "-o", tmp_path / "case.py")
    assert "Fill in its `...` for FuseOpsByPattern" in result.stdout


def test_a_script_with_an_annotated_table_is_reduced_and_its_report_needs_no_file(tmp_path):
    script = f"""{CHAIN}
operand = wildcard()
patterns = [("npu.exp", is_op("relax.exp")(operand), {{"operand": operand}})]
tvm.compile(relax.transform.FuseOpsByPattern(patterns, annotate_codegen=True)(mod), "llvm")
"""
    path = write(tmp_path, "building.py", script)
    assert json_of("reduce", path, "-o", tmp_path / "case.py")["confirmed"]
    cli("run", "-o", tmp_path / "bug.md", path)
    text = (tmp_path / "bug.md").read_text()
    assert '"operand": ' in text and "from building" not in text and "registers with TVM" in text


def test_the_node_that_is_named_is_in_the_script(tmp_path):
    script = f"""{CHAIN}
exp = is_op("relax.exp")(wildcard())
table = [("npu.both", is_op("relax.erf")(exp)), ("npu.exp", exp)]
relax.transform.RunCodegen()(relax.transform.FuseOpsByPattern(table, annotate_codegen=True)(mod))
"""
    failed = failure_of_script(write(tmp_path, "building.py", script))
    assert failed["node"]["op"].replace("relax.", "R.") in failed["excerpt"]
