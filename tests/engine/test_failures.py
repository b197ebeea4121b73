"""Why a pass, a build or an importer raises."""

import json
import re

import numpy as np
import psutil
import pytest
from failing import EXP_TANH, failure_of, failure_of_script, on_bare_tvm, properties
from support import CASES, RELAX, RELAY, cli, expected, json_of, sampled, write

from passlens.viz.reports.captions import error_line

CRASHES = CASES / "crashes"
CHAIN = f"""{RELAY}
half = relay.cast(relay.exp(x), "float16")
mod = tvm.IRModule.from_expr(relay.nn.relu(relay.tanh(half)))
mod = relay.transform.InferType()(mod)

def calls(mod):
    found = []
    relay.analysis.post_order_visit(mod["main"], lambda e: found.append(e) if isinstance(e, relay.Call) else None)
    return found

def refusing(op, how):
    def refuse(mod, _):
        for call in calls(mod):
            if getattr(call.op, "name", "") == op:
                how(call)
        return mod
    return tvm.transform.module_pass(refuse, 0, "No_" + op)

def throw(call):
    raise ValueError("not supported")

def crash(call):
    if call.checked_type.dtype == "float16":
        import ctypes
        ctypes.string_at(0)
"""


@pytest.mark.parametrize("case", sampled(expected("crashes"), without=["inside_build"]))
def test_cases(case, tmp_path):
    answer, source = expected("crashes")[case], CRASHES / case
    if "run" in answer:
        cli("run", "-o", tmp_path / "run.passlens", source)
        source = tmp_path / "run.passlens"
    result = cli("info", source, "--json")
    [failed] = json.loads(result.stdout)["failed"]
    assert result.returncode in answer.get("status", [1])
    said = json.dumps([failed[key] for key in ("inside", "node", "matters")])
    assert [word for word in answer["mentions"] if word not in said] == []


def test_the_bug_report_has_a_script_that_raises_on_bare_tvm(tmp_path):
    assert cli("export", CRASHES / "vector_operand.py", "-o", tmp_path / "bug.md").returncode == 1
    text = (tmp_path / "bug.md").read_text()
    assert "The shared operand of `relax.matmul` has rank 1; with rank 2" in text and "TVM 0." in text
    assert (tmp_path / "bug-1.png").is_file() and "sigmoid" not in text
    ran = on_bare_tvm("relax", re.search(r"```python\n(.*?)```", text, re.S)[1], tmp_path)
    assert "the input axis 1 is out of range" in ran.stderr


def test_a_fix_is_verified_only_if_the_rest_of_the_pipeline_runs(tmp_path):
    inner = 'tvm.transform.Sequential([relay.transform.FoldConstant(), refusing("tanh", throw)])'
    failed = failure_of(write(tmp_path, "case.py", f'{CHAIN}\npasses = [{inner}, refusing("exp", throw)]'))
    assert (failed["inside"], failed["node"]["op"], failed["operands"]) == (["No_tanh"], "tanh", ["4x4 float16"])
    assert failed["fix"]["text"].startswith("Tried: leave out No_tanh, but then No_exp fails")
    assert not any(fix["verified"] for fix in failed["fixes"])


def test_a_pass_that_goes_first_is_tried(tmp_path):
    source = f"""{CHAIN}
mod = relay.transform.InferType()(tvm.IRModule.from_expr(relay.exp(relay.nn.bias_add(x, relay.var("b", shape=(4,))))))
inner = tvm.transform.Sequential([refusing("nn.bias_add", throw), relay.transform.FuseOps()])
passes = [tvm.transform.module_pass(lambda mod, _: inner(mod), 0, "Own")]
"""
    fix = failure_of(write(tmp_path, "case.py", source))["fix"]
    assert (fix["passes"], fix["verified"]) == (["CanonicalizeOps"], True)


def test_a_pass_that_the_context_disables_is_enabled_again(tmp_path):
    script = f"""{CHAIN}
mod = tvm.IRModule.from_expr(relay.exp(relay.nn.bias_add(x, relay.var("b", shape=(4,)))))
with tvm.transform.PassContext(opt_level=3, disabled_pass=["CanonicalizeOps"]):
    tvm.transform.Sequential([relay.transform.CanonicalizeOps(), refusing("nn.bias_add", throw)])(mod)
"""
    fix = failure_of_script(write(tmp_path, "script.py", script))["fix"]
    assert fix["verified"] and fix["text"].startswith("Take CanonicalizeOps out of `disabled_pass`")


def test_the_operator_that_raises_is_named_and_not_one_that_the_pass_needs_after_it(tmp_path):
    source = f"""{RELAX}
@I.ir_module
class mod:
    @R.function
    def main(x: T4):
        with R.dataflow():
            loss = R.sum(R.nn.leakyrelu(R.exp(x)))
            R.output(loss)
        return loss

passes = [relax.transform.Gradient("main")]
"""
    assert failure_of(write(tmp_path, "case.py", source))["node"]["op"] == "relax.nn.leakyrelu"


def test_a_check_function_that_makes_the_pass_raise_is_named(tmp_path):
    source = f"""{CHAIN}
patterns = [("npu.tanh", is_op("tanh")(wildcard()), lambda call: call.checked_type.shape[0])]
"""
    printed = cli("info", write(tmp_path, "case.py", source)).stdout
    assert "applying the entry npu.tanh. The check function failed: it returned a IntImm" in printed


def test_the_pass_that_left_a_stale_type_is_blamed(tmp_path):
    source = f"""{CHAIN}
@tvm.transform.module_pass(opt_level=0, name="Widening")
def widen(mod, _):
    *_, tanh, relu = calls(mod)
    wide = relay.expr.CallWithFields(tanh, None, [calls(mod)[0]], None, None, None, None)  # it keeps its old type
    return tvm.IRModule({{"main": relay.Function(mod["main"].params, relay.nn.relu(wide))}})

passes = [relay.transform.FoldConstant(), widen, refusing("nn.relu", lambda call: call.checked_type)]
"""
    failed = failure_of(write(tmp_path, "case.py", source))
    assert failed["blame"]["name"] == "Widening"
    assert "tanh in @main is marked as 4x4 float16, and InferType gives 4x4 float32" in failed["blame"]["text"]
    assert (failed["fix"]["passes"], failed["fix"]["verified"]) == (["InferType"], True)


def test_damage_is_not_blamed_if_the_pass_also_raises_without_it(tmp_path):
    source = f"""{RELAX}
@I.ir_module
class mod:
    @R.function
    def main(x: T4):
        with R.dataflow():
            y = R.nn.relu(R.exp(x))
            R.output(y)
        return y

own = relax.transform
passes = [own.LegalizeOps(), own.FuseOps(), own.ToNonDataflow(), own.VMShapeLower(), own.Gradient("main")]
"""
    printed = cli("info", write(tmp_path, "case.py", source)).stdout
    assert "ill-formed" in printed and "Whose fault" not in printed and "only after ToNonDataflow" in printed


def test_a_value_that_raises_is_not_quoted_and_not_taken_for_a_size(tmp_path):
    source = f"""{CHAIN}
mod = tvm.IRModule.from_expr(relay.nn.bias_add(x, relay.const(np.array([0.125, 0.25, -0.375, 0.5], "float32"))))
passes = [refusing("nn.bias_add", lambda call: (call.args[1].data.numpy() < 0).any() and throw(call))]
"""
    failed = failure_of(write(tmp_path, "case.py", source))
    assert properties(failed) == ["value"] and "0.375" not in failed["matters"][0]["text"]


def test_it_says_so_if_nothing_can_be_varied(tmp_path):
    source = f"""{CHAIN}
pair = relay.var("pair", relay.TupleType([relay.TensorType((4,))] * 2))
mod = relay.transform.InferType()(tvm.IRModule.from_expr(relay.exp(relay.TupleGetItem(pair, 1))))
passes = [tvm.transform.module_pass(lambda mod, _: throw(mod) if "%pair.1" in str(mod) else mod, 0, "NoFields")]
"""
    printed = cli("info", write(tmp_path, "case.py", source)).stdout
    assert "What matters  Not known" in printed


def test_a_crash_is_explained_like_an_exception(tmp_path):
    failed = failure_of(write(tmp_path, "case.py", f'{CHAIN}\npasses = [refusing("tanh", crash)]'))
    assert (failed["node"]["op"], properties(failed)) == ("tanh", ["dtype"])
    assert failed["matters"][0]["text"].startswith("It crashes because operand 0 of tanh has dtype float16")


def test_a_script_that_crashes_is_not_run_twice(tmp_path):
    script = f"""{CHAIN}
with open({str(tmp_path / "log")!r}, "a") as log:
    log.write("ran")
refusing("tanh", crash)(relay.transform.FoldConstant()(mod))
"""
    failed = failure_of_script(write(tmp_path, "crashing.py", script))
    assert (failed["node"]["op"], properties(failed), (tmp_path / "log").read_text()) == ("tanh", ["dtype"], "ran")
    assert failed["fix"]["status"] == "untried" and "the rest of the script was not run" in failed["fix"]["text"]
    assert not [own for own in psutil.process_iter(["cwd", "cmdline"]) if str(tmp_path) in str(own.info["cmdline"])]


def test_of_several_functions_the_one_that_raises_is_named(tmp_path):
    source = f"""{RELAX}
@I.ir_module
class mod:
    @R.function
    def main(x: T4):
        with R.dataflow():
            y = R.tanh(R.exp(x))
            R.output(y)
        return y

    @R.function
    def other(x: T4):
        with R.dataflow():
            y = R.abs(x)
            R.output(y)
        return y

patterns = [("npu.tanh", is_op("relax.tanh")(wildcard()))]
passes = [relax.transform.FuseOpsByPattern(patterns), relax.transform.MergeCompositeFunctions()]
"""
    assert failure_of(write(tmp_path, "case.py", source))["function"] == "other"


def test_a_node_inside_a_fused_function_is_found(tmp_path):
    source = f"""{CHAIN}
mod = tvm.transform.Sequential([relay.transform.FuseOps(2)])(mod)
passes = [refusing("tanh", throw)]
"""
    failed = failure_of(write(tmp_path, "case.py", source))
    assert failed["node"]["op"] == "tanh" and "relu" not in failed["excerpt"]


def test_an_operator_is_not_blamed_if_any_other_would_do(tmp_path):
    source = f"{CHAIN}\npasses = [tvm.transform.module_pass(lambda mod, _: [*map(throw, calls(mod))] or mod, 0, 'Any')]"
    assert "So no node is to blame" in cli("info", write(tmp_path, "case.py", source)).stdout


def test_the_search_says_when_its_budget_ran_out_and_zero_forbids_it(tmp_path):
    source = write(tmp_path, "case.py", f'{CHAIN}\npasses = [refusing("tanh", throw)]')
    failed = failure_of(source, "--fix-seconds", "0.0001")
    assert (failed["ran_out"], failed["node"], failed["fixes"]) == ("place", None, [])
    failed = failure_of(source, "--fix-seconds", "0")
    assert (failed["ran_out"], failed["node"], failed["excerpt"]) == (None, None, None)


def test_a_failure_that_does_not_come_again_is_not_explained(tmp_path):
    source = f"""{CHAIN}
runs = []

def once(call):
    runs.append(call)
    assert runs[1:]

passes = [refusing("tanh", once)]
"""
    printed = cli("info", write(tmp_path, "case.py", source)).stdout
    assert "it does not fail in the same way" in printed and "What to do" not in printed


def test_reduce_takes_a_script_with_its_arguments_and_copies_its_pass(tmp_path):
    script = f"""{RELAY}
import sys

@tvm.transform.module_pass(opt_level=0)
class NoTanh:
    def transform_module(self, module, _):
        assert "tanh" not in str(module["main"])
        return module

weights = relay.const(np.linspace(7, 8, 16, dtype="float32").reshape(4, 4))
mod = tvm.IRModule.from_expr(relay.exp(getattr(relay, sys.argv[1])(x * weights)))
mod = NoTanh()(relay.transform.InferType()(mod))
"""
    result = cli("reduce", write(tmp_path, "script.py", script), "-o", tmp_path / "case.py", "--", "tanh")
    text = (tmp_path / "case.py").read_text()
    assert "Confirmed" in result.stdout and "class NoTanh" in text and "exp(" not in text and "linspace" not in text


def test_a_reduced_quantised_model_keeps_its_scales_positive(tmp_path):
    source = f"""{CHAIN}
scales, zeros = relay.const(np.linspace(0.013, 0.021, 16, dtype="float32")), relay.const(np.zeros(16, "int32"))
wide = relay.var("wide", shape=(2, 16), dtype="int8")
mod = tvm.IRModule.from_expr(relay.exp(relay.qnn.op.dequantize(wide, scales, zeros, axis=1)))
passes = [refusing("qnn.dequantize", throw)]
"""
    assert json_of("reduce", write(tmp_path, "model.py", source), "-o", tmp_path / "case.py")["confirmed"]
    drawn = re.findall(r"relay\.const\((np\.random.*)\),", (tmp_path / "case.py").read_text())
    scale, zero_point = (eval(code, {"np": np}) for code in drawn)
    assert (scale > 0).all() and not zero_point.any()


@pytest.mark.parametrize(
    ("error", "line"),
    [
        ("ValueError: no", "ValueError: no"),
        ("InternalError: Check failed: (a) is false: ", "InternalError: Check failed: (a) is false"),
        ("TVMError: in function\ndef @main() {}\nTypeError: TypeError: bad\nhint", "TypeError: bad"),
        ("InternalError: these failed:\n  the first\n  the second", "InternalError: these failed: the first"),
    ],
)
def test_a_message_is_cut_to_the_line_that_says_something(error, line):
    assert error_line(error) == line


def test_a_change_that_only_leaves_nothing_to_partition_is_no_answer(tmp_path):
    source = f"""{RELAX}
import numpy as np

@I.ir_module
class mod:
    @R.function
    def main(x: T4, w: T4):
        with R.dataflow():
            y = R.matmul(x, w)
            R.output(y)
        return y

tvm.register_global_func("relax.ext.npu", lambda *_: [])

def partition(mod):
    T = relax.transform
    mod = T.FoldConstant()(T.BindParams("main", {{"w": np.ones((4, 4), "float32")}})(mod))
    mod = T.FuseOpsByPattern([("npu.matmul", is_op("relax.matmul")(wildcard(), is_const()))])(mod)
    return T.MergeCompositeFunctions()(T.RunCodegen()(T.MergeCompositeFunctions()(mod)))
"""
    path = write(tmp_path, "model.py", source)
    printed = cli("explain", path, "--partition", f"{path}:partition").stdout
    assert "ExternFunc" in printed and "is not a constant" not in printed and "LegalizeOps" not in printed


FAKE_QUANTISED = f"""{RELAY}
const, qnn = relay.const, relay.qnn.op
data = qnn.dequantize(relay.var("data", shape=(3, 5), dtype="int8"), const(0.02), const(0))
scales, zeros = const(np.linspace(0.1, 0.2, 7).astype("float32")), const(np.zeros(7, "int32"))
weight = qnn.dequantize(const(np.ones((5, 7), "int8")), scales, zeros, axis=1)
"""


def test_in_an_excerpt_of_several_calls_each_line_says_which_it_means(tmp_path):
    source = f"""{FAKE_QUANTISED}
product = relay.nn.dense(data, relay.transpose(weight, [1, 0]))
mod = tvm.IRModule.from_expr(relay.abs(qnn.quantize(product, const(0.3), const(0))))
passes = [relay.transform.InferType(), relay.transform.FakeQuantizationToInteger()]
"""
    cli("export", write(tmp_path, "case.py", source), "-o", tmp_path / "case.passlens")
    failed = failure_of(tmp_path / "case.passlens")
    assert failed["node"]["op"] == "nn.dense"  # the quantize only starts the rewrite
    assert [matter["text"].split(";")[0] for matter in failed["matters"]] == [
        "Operand 1 of qnn.dequantize (%0) has rank 1",
        "nn.dense has `units=None`",
    ]


def test_an_option_of_the_pass_that_fails_is_tried(tmp_path):
    source = f"""{FAKE_QUANTISED}
mod = tvm.IRModule.from_expr(relay.abs(relay.split(data, 3)[1]))
passes = [relay.transform.InferType(), relay.transform.FakeQuantizationToInteger(use_qat=True)]
"""
    fix = failure_of(write(tmp_path, "case.py", source))["fix"]
    assert fix["verified"] and fix["text"].startswith("Give FakeQuantizationToInteger `use_qat=False`")


def test_an_option_of_an_earlier_pass_is_tried(tmp_path):
    source = f"""{EXP_TANH}
patterns = [("npu.tanh", is_op("relax.tanh")(wildcard()))]

@tvm.transform.module_pass(opt_level=0)
def no_regions(mod, _):
    assert "Codegen" not in mod.script()
    return mod

passes = [relax.transform.FuseOpsByPattern(patterns, annotate_codegen=True), no_regions]
"""
    fix = failure_of(write(tmp_path, "case.py", source))["fix"]
    assert fix["verified"] and fix["text"].startswith("Give FuseOpsByPattern `annotate_codegen=False`")


def test_the_call_that_only_starts_a_rewrite_is_not_named(tmp_path):
    source = f"""{FAKE_QUANTISED}
skip = qnn.dequantize(relay.var("skip", shape=(3, 7), dtype="int32"), const(0.1), const(0))
joined = relay.nn.dense(data, relay.transpose(weight, [1, 0]), units=7) + skip
mod = tvm.IRModule.from_expr(qnn.quantize(joined, const(0.3), const(0)))
passes = [relay.transform.InferType(), relay.transform.FakeQuantizationToInteger(hard_fail=True)]
"""
    failed = failure_of(write(tmp_path, "case.py", source))
    assert failed["node"]["op"] == "add"
    assert failed["raised_from"].startswith("fake_quantization_to_integer.cc:")  # all that its empty message has


def test_an_operator_between_two_that_are_needed_is_left_out_of_the_excerpt(tmp_path):
    source = f"""{CHAIN}
def after_exp(call):
    assert "exp(" not in str(call)

passes = [refusing("nn.relu", after_exp)]
"""
    failed = failure_of(write(tmp_path, "case.py", source))
    assert [other["op"] for other in failed["others"]] == ["exp", "cast"] and "tanh" not in failed["excerpt"]


def test_a_call_is_named_although_a_plain_operator_fails_in_its_place(tmp_path):
    source = f"""{FAKE_QUANTISED}
mod = tvm.IRModule.from_expr(qnn.quantize(relay.nn.softmax(data), const(0.3), const(0)))
passes = [relay.transform.InferType(), relay.transform.FakeQuantizationToInteger(hard_fail=True)]
"""
    failed = failure_of(write(tmp_path, "case.py", source))
    assert failed["node"]["op"] == "nn.softmax" and not any(fix["passes"] for fix in failed["fixes"])


def test_a_call_that_fails_alone_is_named_although_its_error_is_then_another(tmp_path):
    source = f"""{CHAIN}
def refuse(mod, _):
    found = [call.op.name for call in calls(mod)]
    if "cast" in found and "tanh" in found:
        raise ValueError("bad layout")
    assert "cast" not in found and "negative" not in found
    return mod

passes = [tvm.transform.module_pass(refuse, 0, "Refuse")]
"""
    assert failure_of(write(tmp_path, "case.py", source))["node"]["op"] == "cast"


def test_a_size_is_not_blamed_because_a_wrong_result_then_broadcasts(tmp_path):
    source = f"""{CHAIN}
mod = relay.transform.InferType()(tvm.IRModule.from_expr(relay.tanh(relay.var("row", shape=(56,)))))
passes = [refusing("tanh", lambda call: int(call.checked_type.shape[-1]) - 1 > 1 and throw(call))]
"""
    assert "size" not in properties(failure_of(write(tmp_path, "case.py", source)))


def test_symbolic_sizes_are_also_fixed_all_at_once(tmp_path):
    source = f"""{RELAX}
@R.function
def mod(x: R.Tensor(("batch", "length"), "float32")):
    return R.tanh(x)

def needs_sizes(mod, _):
    assert not [own for own in mod.functions.values() if "R.tanh" in str(own) and {{"batch", "length"}} & sizes(own)]
    return mod

sizes = lambda function: {{*map(str, function.params[0].ty.shape.values)}}
passes = [tvm.transform.module_pass(needs_sizes, 0, "NeedsSizes")]
"""
    assert properties(failure_of(write(tmp_path, "case.py", source))) == ["symbolic_size"]


def test_a_small_part_is_tried_before_the_whole_function(tmp_path):
    source = f"""{CHAIN}
y = relay.tanh(x)
for _ in range(80):
    y = relay.exp(y)
mod = relay.transform.InferType()(tvm.IRModule.from_expr(y))

def refuse(mod, _):
    found = calls(mod)
    if any(call.op.name == "tanh" for call in found):
        with open({str(tmp_path / "log")!r}, "a") as log:
            print(len(found), file=log)
        throw(found)
    return mod

passes = [tvm.transform.module_pass(refuse, 0, "Refuse")]
"""
    assert failure_of(write(tmp_path, "case.py", source))["node"]["op"] == "tanh"
    assert (tmp_path / "log").read_text().split()[:3] == ["81", "81", "10"]  # the run, the search's repeat, a part


def test_an_annotation_is_not_taken_for_its_operand(tmp_path):
    source = f"""{CHAIN}
mod = relay.transform.InferType()(tvm.IRModule.from_expr(relay.exp(relay.annotation.compiler_begin(x, "npu"))))
passes = [refusing("annotation.compiler_begin", throw)]
"""
    assert "raises at an annotation of x" in cli("info", write(tmp_path, "case.py", source)).stdout


def test_a_call_is_blamed_if_the_models_other_operators_pass(tmp_path):
    source = f"""{CHAIN}
def known_only(mod, _):
    assert all(call.op.name in ("exp", "cast", "nn.relu") for call in calls(mod))
    return mod

passes = [tvm.transform.module_pass(known_only, 0, "KnownOnly")]
"""
    printed = cli("info", write(tmp_path, "case.py", source)).stdout
    assert "raises at tanh" in printed and "to blame" not in printed
