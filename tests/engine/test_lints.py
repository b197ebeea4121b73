"""The findings that the shared cases leave out."""

import pytest
from support import CASES, RELAX, RELAY, cli, record, write


def with_pass(body):
    return f"""{RELAY}
mod = tvm.IRModule.from_expr(relay.exp(x))
@tvm.transform.module_pass(opt_level=0, name="Mine")
def mine(module, context):
    return tvm.IRModule({{"main": {body}}})
passes = [tvm.transform.Sequential([relay.transform.InferType(), mine])]
"""


@pytest.mark.parametrize(
    ("body", "codes"),
    [
        ("relay.Function([x], x + relay.var('stray', shape=(4, 4)))", ["free-variable"]),
        ("relay.Function([x], relay.Let(x, relay.exp(x), x))", ["ill-formed"]),
        ("relay.Function([x], x + relay.const(np.ones(3, 'float32')))", ["ill-formed"]),
        ("relay.Function([x], relay.cast(x, 'int8'))", ["signature-changed"]),
        ("relay.Function([], relay.exp(relay.const(np.ones((4, 4), 'float32'))))", []),
    ],
)
def test_a_finding_is_laid_at_the_pass_inside_the_sequential(tmp_path, body, codes):
    [_, sequence] = record(write(tmp_path, "faulty.py", with_pass(body))).steps
    assert [[finding.code for finding in step.findings] for step in (sequence, *sequence.children)] == [[], [], codes]


def test_a_partitioned_function_with_no_operator(tmp_path):
    source = f"""{RELAY}
tvm.ir.register_op_attr("exp", "target.npu", lambda call: True)
mod = tvm.IRModule.from_expr(relay.Tuple([relay.exp(x), relay.tanh(x)]))
passes = [relay.transform.AnnotateTarget("npu"), relay.transform.PartitionGraph()]
"""
    steps = record(write(tmp_path, "empty.py", source)).steps
    assert [{finding.code for finding in step.all_findings()} for step in steps] == [set(), set(), {"empty-region"}]


def test_a_match_across_two_dataflow_blocks(tmp_path):
    source = f"""{RELAX}
@I.ir_module
class Model:
    @R.function(pure=False)
    def main(x: T4):
        with R.dataflow():
            a = R.exp(x)
            R.output(a)
        _ = R.print(x)
        with R.dataflow():
            b = R.tanh(a)
            R.output(b)
        return b
passes = [relax.transform.FuseOpsByPattern([("npu.pair", is_op("relax.tanh")(is_op("relax.exp")(wildcard())))])]
"""
    step = record(write(tmp_path, "blocks.py", source), explain=True).steps[1]
    assert {finding.code for finding in step.findings} == {"bad-composite"}
    assert [miss.cause for miss in step.explanation[0].misses] == ["skipped"]


def test_two_functions_that_simplify_to_the_same_raise_no_alarm(tmp_path):
    source = f"""{RELAY}
y = relay.var("x", shape=(4, 4))
main = relay.Function([x], relay.exp(x) * relay.const(1.0))
mod = tvm.IRModule({{"main": main, "other": relay.Function([y], relay.exp(y))}})
"""
    step = record(write(tmp_path, "same.py", source), passes=["SimplifyExpr"]).steps[1]
    assert (step.status, step.all_findings()) == ("changed", [])


@pytest.mark.parametrize(
    ("the_pass", "codes"),
    [
        ("relay.transform.function_pass(lambda func, module, _: module['helper'], 0, 'Wrong')", ["function-swapped"]),
        ("relay.transform.Inline()", []),
    ],
)
def test_taking_a_callees_body_is_a_swap_unless_it_was_inlined(tmp_path, the_pass, codes):
    source = f"""{RELAY}
y = relay.var("y", shape=(4, 4))
mod = tvm.IRModule({{"helper": relay.Function([y], relay.exp(y)).with_attr("Inline", 1)}})
mod = relay.transform.InferType()(mod)
mod["main"] = relay.Function([x], mod.get_global_var("helper")(x))
passes = [relay.transform.InferType(), {the_pass}]
"""
    step = record(write(tmp_path, "callee.py", source)).steps[2]
    assert [finding.code for finding in step.all_findings()] == codes


def test_strict_fails_on_a_finding():
    source = CASES / "checks/relay/dropped_input.py"
    assert [cli("info", source, *flags).returncode for flags in ([], ["--strict"])] == [0, 1]


SYMBOLIC = f"""{RELAX}
def of_shape(*sizes, then=R.exp):
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType(sizes, "float32"))
    with builder.function("main", [x]):
        builder.emit_func_output(then(x))
    return builder.get()
n, m, k = (tvm.tirx.Var(name, "int64") for name in "nmk")
mod, T = of_shape(n, m), relax.transform
def mine(rewrite):
    return tvm.transform.module_pass(lambda module, _: rewrite(module), 0, "Mine")
"""


@pytest.mark.parametrize(
    ("the_pass", "codes"),
    [
        ("T.BindSymbolicVars({'n': 16})", []),
        ("mine(lambda _: of_shape(16, k))", []),
        ("mine(T.UpdateParamType(lambda _: relax.TensorType((n, m), 'float16')))", []),
        ("mine(lambda _: of_shape(n, m, then=R.permute_dims))", ["signature-changed"]),
        ("mine(lambda _: of_shape(16, m, 1))", ["signature-changed"]),
    ],
)
def test_binding_a_size_is_meant_and_so_is_what_tvms_own_passes_change(tmp_path, the_pass, codes):
    step = record(write(tmp_path, "sizes.py", f"{SYMBOLIC}passes = [{the_pass}]")).steps[1]
    assert (step.status, [finding.code for finding in step.all_findings()]) == ("changed", codes)


@pytest.mark.slow
def test_the_quantiser_and_a_pass_that_binds_and_folds_have_no_finding(tmp_path):
    script = f"""{RELAY}
image, weight = relay.var("image", shape=(1, 2, 6, 6)), relay.var("weight", shape=(2, 4, 3, 3))
mod = tvm.IRModule.from_expr(relay.nn.conv2d(image, relay.transpose(weight, [1, 0, 2, 3])))
@tvm.transform.module_pass(opt_level=0)
def freeze(module, _):
    bound = relay.build_module.bind_params_by_name(module["main"], {{"weight": np.ones((2, 4, 3, 3), "float32")}})
    folded = relay.transform.InferType()(tvm.IRModule.from_expr(bound))
    return relay.transform.FoldConstant()(folded)
with relay.quantize.qconfig(skip_conv_layers=[]):
    relay.quantize.quantize(freeze(relay.transform.InferType()(mod)))
"""
    result = cli("run", "--strict", "-o", "q.passlens", write(tmp_path, "quantise.py", script), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
