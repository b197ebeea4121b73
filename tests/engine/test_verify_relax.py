"""`verify` gives a verdict on Relax modules that TVM cannot build or run as they are."""

import pytest
from support import RELAX, cli, slow, verified, write

HEAD = f"""{RELAX}
import numpy as np
from tvm.script import tirx as T

passes_of = relax.transform

def model(body, attrs=None, pure=True, **types):
    builder = relax.BlockBuilder()
    params = [relax.Var(name, ty) for name, ty in types.items()]
    with builder.function("main", params, attrs, pure=pure):
        builder.emit_func_output(builder.emit(body(builder.emit, *params)))
    return builder.get()

def becomes(later):
    return tvm.transform.module_pass(lambda *_: later, opt_level=0, name="Rewrite")

def tensor(*sizes, dtype="float32"):
    return relax.TensorType(sizes, dtype)

F = tensor(4, 4)
LOWERING = [
    getattr(passes_of, name)()
    for name in "LegalizeOps ToNonDataflow RemovePurityChecking CallTIRRewrite StaticPlanBlockMemory LowerAllocTensor "
    "KillAfterLastUse LowerRuntimeBuiltin ComputePrimValue VMShapeLower AttachGlobalSymbol".split()
]
"""


@pytest.fixture
def steps(tmp_path):
    """The report's steps for a source."""
    return lambda text, *options: verified(write(tmp_path, "model.py", HEAD + text), *options)[1]["steps"]


def verdicts(steps):
    return [step["verdict"] for step in steps]


def rewrites(make, *versions):
    """A source in which each pass replaces the module by the next version."""
    first, *later = (f"({make})({version})" for version in versions)
    return f"mod = {first}\npasses = [becomes(later) for later in [{', '.join(later)}]]\n"


ATTENTION = """lambda prepare, name="vm.builtin.attention_kv_cache_self_attention": model(
    lambda emit, x, cache: R.exp(R.call_dps_packed(name, [cache, emit(prepare(x))], tensor(2, 4))),
    x=F, cache=relax.AnyType())"""


def test_a_stand_in_passes_on_rounding_as_rounding_and_an_error_as_an_error(steps):
    found = steps(
        rewrites(
            ATTENTION,
            "lambda x: x / R.const(3.0)",
            "lambda x: x * R.const(1 / 3)",
            "lambda x: R.permute_dims(x * R.const(1 / 3))",
            "lambda x: R.permute_dims(x * R.const(1 / 3)), 'other.attention'",
        )
    )
    assert verdicts(found) == ["same", "differs", "unchecked"]
    assert found[0]["error"] > 0 and "Left out: vm.builtin.attention_kv_cache_self_attention" in found[0]["note"]
    assert "changes the calls" in found[2]["note"]


@pytest.mark.slow
def test_the_operands_of_a_call_that_returns_no_floats_are_compared(steps):
    sample = """lambda scale: model(lambda emit, x: R.call_pure_packed(
        "sample", emit(scale(x)), ty_args=tensor(1, dtype="int32")) + R.const([0, 1], "int32"), x=F)"""
    versions = "lambda x: x / R.const(3.0)", "lambda x: x * R.const(1 / 3)", "lambda x: x * R.const(0.333)"
    assert verdicts(steps(rewrites(sample, *versions))) == ["same", "differs"]


EFFECTS = """
def log(x): return R.call_packed("log", x, ty_args=relax.TupleType([]))
def show(x): return R.print(x, format="{}")
def check(x): return R.assert_op(R.sum(R.abs(x)) > R.const(0.0))
def negated(x): return log(R.negative(x))
"""
WITH_EFFECTS = "lambda *calls: model(lambda emit, x: [emit(call(x)) for call in calls] and R.exp(x), pure=False, x=F)"


def test_an_impure_call_may_not_be_dropped_moved_or_given_another_operand(steps):
    versions = "log, show, check", "show, log, check", "show, negated, check", "show, check", "show", "R.abs"
    found = steps(EFFECTS + rewrites(WITH_EFFECTS, *versions))
    assert verdicts(found) == ["differs"] * 5
    assert "another order" in found[0]["note"]
    assert all(name in step["note"] for name, step in zip(("log", "assert_op", "print"), found[2:], strict=True))


@pytest.mark.slow
def test_a_registered_function_of_a_trusted_module_really_runs(steps):
    double = 'tvm.register_global_func("double", lambda x: tvm.runtime.tensor(x.numpy() * 2))\n'
    versions = "lambda x: R.call_pure_packed('double', x, ty_args=F)", "lambda x: x + x", "lambda x: x * x"
    found = steps(double + rewrites("lambda body: model(lambda emit, x: body(x), x=F)", *versions))
    assert verdicts(found) == ["same", "differs"] and not found[0]["note"]


@pytest.mark.slow
def test_every_stage_of_lowering_keeps_a_module_with_opaque_calls_and_symbolic_sizes(steps):
    found = steps(f"""{EFFECTS}
n = tvm.tirx.Var("n", "int64")
def body(emit, x, cache, callback):
    keys = emit(R.exp(x))
    cache = emit(R.call_pure_packed("cache.append", cache, keys, ty_args=relax.AnyType()))
    both = emit(R.call_dps_packed("attend", [cache, x, R.shape([n])], [tensor(n, 4), tensor(n)]))
    emit(log(both[1]))
    return R.tanh(both[0]) + emit(callback(keys))
callback = relax.FuncType([relax.TensorType(ndim=2)], tensor(4))
mod = model(body, pure=False, x=tensor(n, 4), cache=relax.AnyType(), callback=callback)
passes = LOWERING
""")
    assert set(verdicts(found)) == {"same"} and "Left out: attend" in found[3]["note"]


@pytest.mark.slow
def test_a_function_that_the_entry_does_not_reach_is_not_built(steps):
    found = steps("""
def with_spare(body):
    mod = model(lambda emit, x: body(x), x=F)
    spare = model(lambda emit, x: R.exp(x), x=relax.TensorType(ndim=2))["main"]
    mod["spare"] = spare.with_attr("global_symbol", "spare")
    return mod
mod = with_spare(lambda x: x + x)
passes = [becomes(with_spare(lambda x: x * R.const(2.0)))]
""")
    assert verdicts(found) == ["same"]


WEIGHTS = """
def scaled(first, second):
    return model(lambda emit, x, a, unused, b: x * R.exp(first(a, b)) + R.tanh(second(a, b)), {"num_input": 1},
                 x=F, a=F, unused=F, b=F)
mod = scaled(lambda a, b: a, lambda a, b: b)
wrong = passes_of.LiftTransformParams()(scaled(lambda a, b: b, lambda a, b: a))
lazy = lambda mod: passes_of.LazyTransformParams()(passes_of.ToNonDataflow()(mod))
"""


@pytest.mark.parametrize(
    ("passes", "expected"),
    [
        ("passes_of.LiftTransformParams(), passes_of.LazyTransformParams(), becomes(lazy(wrong))", "same same differs"),
        slow("passes_of.BundleModelParams(), passes_of.LazyGetInput()", "same same"),
        slow("passes_of.BindParams('main', {'b': np.full((4, 4), 0.5, 'float32')})", "same"),
    ],
)
def test_weights_are_followed_when_they_are_lifted_bundled_fetched_or_bound(steps, passes, expected):
    assert verdicts(steps(f"{WEIGHTS}passes = [{passes}]")) == expected.split()


@pytest.mark.slow
def test_a_shared_transform_serves_only_the_functions_that_it_was_lifted_from(steps):
    found = steps("""
def entry(name, body):
    return model(body, {"num_input": 1}, x=F, w=F)["main"].with_attr("global_symbol", name)
def make(last):
    scaled = lambda emit, x, w: x * emit(R.exp(w), "w")  # so the lifted functions take a w too
    bodies = {"first": scaled, "second": scaled, "apart": lambda emit, x, w: last(x, w)}
    return passes_of.ConvertToDataflow(1)(tvm.IRModule({name: entry(name, body) for name, body in bodies.items()}))
mod = make(R.add)
lift = passes_of.LiftTransformParams(shared_transform=["first", "second"])
passes = [lift, passes_of.LegalizeOps(), becomes(lift(make(R.subtract)))]
""")
    assert verdicts(found) == ["same", "same", "differs"]


@pytest.mark.slow
def test_sizes_that_an_operator_rejects_are_not_run_although_its_kernel_would_take_them(steps):
    source = """
m = tvm.tirx.Var("m", "int64")
mod = model(lambda emit, x, w: R.nn.conv2d(x, w + R.const(1.0)), {"num_input": 1}, x=tensor(1, 16, 4, 4),
            w=tensor(2, m, 3, 3))
passes = [passes_of.LiftTransformParams()]
"""
    [step] = steps(source)
    assert step["verdict"] == "unchecked" and "relax.nn.conv2d rejects" in step["note"] and "--size" in step["note"]
    assert verdicts(steps(source, "--size", "m=16")) == ["same"]


@pytest.mark.slow
def test_tuple_shape_and_scalar_parameters_and_bound_sizes(steps):
    found = steps("""
n, m = tvm.tirx.Var("n", "int64"), tvm.tirx.Var("m", "int64")
def make(combine):
    builder = relax.BlockBuilder()
    pair, shape = relax.Var("pair", relax.TupleType([tensor(n), tensor(n)])), relax.Var("shape", relax.ShapeType([m]))
    with builder.function("main", [pair, shape, n]):
        builder.emit_func_output(builder.emit(R.broadcast_to(combine(pair[0], pair[1]), [m, n])))
    return builder.get()
mod = make(R.subtract)
bind = passes_of.BindSymbolicVars({"m": 7})
passes = [passes_of.LegalizeOps(), bind, becomes(bind(make(lambda a, b: b - a)))]
""")
    assert verdicts(found) == ["same", "same", "differs"]


@pytest.mark.parametrize("layouts", ["'NCHW4c', 'OIHW4o'", slow("'NHWC', 'OHWI'")])
def test_a_convolution_runs_in_a_layout_for_which_tvm_has_no_kernel(steps, layouts):
    found = steps(f"""
def make(padding):
    def body(builder, x, w):
        with builder.function("main", [x, w]):
            with builder.dataflow():
                result = builder.emit_output(R.nn.max_pool2d(R.nn.conv2d(x, w, padding=padding), 2))
            builder.emit_func_output(result)
        return builder.get()
    return body(relax.BlockBuilder(), relax.Var("x", tensor(1, 8, 5, 6)), relax.Var("w", tensor(8, 8, 2, 2)))
convert = passes_of.ConvertLayout({{"relax.nn.conv2d": [{layouts}]}})
mod = make((1, 0, 0, 0))
passes = [convert, becomes(convert(make((0, 0, 1, 0))))]
""")
    assert verdicts(found) == ["same", "differs"]


@pytest.mark.slow
def test_the_padding_of_a_layout_transform_counts(steps):
    padded = """lambda value: model(lambda emit, x: R.sum(R.layout_transform(
        x, lambda i, j: (i, j // 4, j % 4), pad_value=value), axis=[1, 2]), x=tensor(3, 6))"""
    plain = "mod = model(lambda emit, x: R.sum(x, axis=1), x=tensor(3, 6))\n"
    assert verdicts(steps(f"{plain}passes = [becomes(({padded})(value)) for value in (0.0, 1.0)]")) == [
        "same",
        "differs",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("declared", "has_dtype"), [("dtype=None", False), ("ndim=2", True)])
def test_a_tensor_whose_type_is_open_is_built_for_its_input(steps, declared, has_dtype):
    make = f"lambda body: model(lambda emit, x: body(emit(R.abs(x))), x=relax.TensorType({declared}))"
    found = steps(rewrites(make, "lambda x: x + x", "lambda x: x + x - x + x", "lambda x: x * x"))
    assert verdicts(found) == ["same", "differs"] and ("only as float32" in str(found[0]["note"])) != has_dtype


@pytest.mark.slow
def test_sizes_that_are_too_small_for_a_window_are_passed_over(steps):
    make = """lambda last: model(lambda emit, x, w: last(R.nn.conv2d(x, w)),
        x=tensor(1, 2, tvm.tirx.Var("height", "int64"), 12), w=tensor(2, 2, 9, 9))"""
    [step] = steps(rewrites(make, "lambda y: y + y", "lambda y: y * R.const(2.0)"))
    assert step["verdict"] == "same" and "height = 32" in step["inputs"]


@pytest.mark.slow
def test_kernels_that_are_scheduled_for_a_gpu_run_in_order(steps):
    found = steps("""
from tvm.s_tir import dlight
gpu = tvm.target.Target("nvidia/geforce-rtx-3080")
def scheduled(mod):
    with gpu:
        rules = dlight.gpu.Matmul(), dlight.gpu.GeneralReduction(), dlight.gpu.Fallback()
        return dlight.ApplyDefaultSchedule(*rules)(mod.clone())
def make(axis):
    body = lambda emit, x, w: R.nn.softmax(R.matmul(x, w), axis)
    return passes_of.LegalizeOps()(model(body, x=tensor(1, 32, 16), w=tensor(16, 32)))
mod = make(-1)
passes = [becomes(scheduled(mod)), becomes(scheduled(make(1)))]
""")
    assert verdicts(found) == ["same", "differs"] and "a race would not show" in found[0]["note"]


@pytest.mark.slow
def test_a_kernel_whose_threads_share_memory_is_unchecked(steps):
    [step] = steps("""
@I.ir_module
class Shared:
    @T.prim_func(private=True, s_tir=True)
    def reverse(x: T.Buffer((4,), "float32"), y: T.Buffer((4,), "float32")):
        shared = T.sblock_alloc_buffer((4,), "float32", scope="shared")
        for thread in T.thread_binding(4, "threadIdx.x"):
            shared[thread] = x[thread]
            y[thread] = shared[3 - thread]

    @R.function
    def main(x: R.Tensor((4,), "float32")):
        return R.call_tir(Shared.reverse, (x,), out_ty=R.Tensor((4,), "float32"))
mod = model(lambda emit, x: R.flip(x, 0), x=tensor(4))
passes = [becomes(Shared)]
""")
    assert step["verdict"] == "unchecked" and "GPU kernel" in step["note"]


@pytest.mark.slow
def test_tensors_on_other_devices_are_computed_on_the_cpu(steps):
    found = steps("""
@I.ir_module
class Placed:
    I.module_global_infos({"vdevice": [I.vdevice("llvm"), I.vdevice({"kind": "cuda", "arch": "sm_70"})]})

    @R.function
    def main(x: R.Tensor((4, 4), "float32", "llvm")):
        y = R.to_vdevice(R.exp(x), "cuda")
        return R.subtract(y, R.tanh(y))
mod = Placed
passes = [*LOWERING, becomes(model(lambda emit, x: R.exp(x), x=F))]
""")
    assert verdicts(found) == ["same"] * 11 + ["differs"]


@pytest.mark.slow
def test_offloaded_functions_run_from_their_bodies(steps):
    found = steps("""
@I.ir_module
class Module:
    @R.function
    def main(x: T4):
        with R.dataflow():
            y = R.tanh(R.exp(x))
            R.output(y)
        return y
mod = Module
table = [("npu.exp", is_op("relax.exp")(wildcard())), ("npu.tanh", is_op("relax.tanh")(wildcard()))]
passes = [passes_of.FuseOpsByPattern(table), passes_of.MergeCompositeFunctions()]
""")
    assert verdicts(found) == ["same", "same"]


@pytest.mark.slow
def test_a_function_is_followed_by_its_public_name(steps):
    found = steps("""
mod = model(lambda emit, x: R.exp(x), x=F)
mod["helper"] = model(lambda emit, x: R.tanh(x), x=F)["main"].with_attr("global_symbol", "decode")
passes = [passes_of.NormalizeGlobalVar()]
""")
    assert verdicts(found) == ["same"]


@pytest.mark.slow
def test_a_failure_that_may_be_a_new_stand_ins_fault_is_unchecked(steps):
    [step] = steps("""
def in_own_storage(emit, x):
    storage = emit(R.call_packed("pool.allocate", R.shape([64]), ty_args=relax.AnyType()))
    return R.memory.alloc_tensor(storage, 0, R.shape([4, 4]), "float32")
mod = model(lambda emit, x: R.exp(x), x=F)
passes = [becomes(model(in_own_storage, pure=False, x=F))]
""")
    assert step["verdict"] == "unchecked" and "pool.allocate" in step["note"]


@pytest.mark.slow
def test_no_value_is_made_up_for_int4(tmp_path):
    text = rewrites("lambda op: model(lambda emit, x: op(x, x), x=tensor(4, dtype='int4'))", "R.add", "R.multiply")
    result = cli("verify", write(tmp_path, "model.py", HEAD + text))
    assert result.returncode == 3 and "No value can be made up for x" in result.stdout and not result.stderr


@pytest.mark.slow
def test_half_precision_weights_do_not_make_a_single_precision_model_count_as_half(steps):
    found = steps("""
weight = relax.const(np.random.default_rng(0).normal(size=(16, 16)).astype("float16"))
def make(product):
    return model(lambda emit, x: product(x), x=tensor(16, 16))
mod = make(lambda x: R.matmul(x, R.astype(weight, "float32")))
passes = [becomes(make(lambda x: R.matmul(R.astype(x, "float16"), weight, out_dtype="float32")))]
""")
    assert verdicts(found) == ["same"]
