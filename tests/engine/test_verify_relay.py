"""`verify` builds every kind of Relay module: a sound rewrite of each is the same, and a wrong one differs."""

import pytest
from support import RELAY, ROOT, cli, record, slow, write

from passlens.passes.protocol.numerics import VerifyOptions
from passlens.passes.trace import Agreement

HEAD = f"""{RELAY}
T = relay.transform

def parsed(text):
    return relay.parse('#[version = "0.0.5"]\\n' + text)

def module(body):
    return T.InferType()(tvm.IRModule.from_expr(body))

def becoming(mod):
    return tvm.transform.module_pass(lambda *_: mod, opt_level=0, name="Becoming")
"""


def numbers_of(tmp_path, text):
    trace = record(write(tmp_path, "model.py", HEAD + text), verify_options=VerifyOptions())
    return [step.numbers for step in trace.steps[1:]]


def assert_sound_then_wrong(tmp_path, text):
    """The last pass is wrong, and the others are sound."""
    *sound, wrong = found = numbers_of(tmp_path, text)
    assert [numbers.verdict for numbers in found] == [Agreement.SAME] * len(sound) + [Agreement.DIFFERS], found
    assert sound[-1].is_built or sound[-1].built_ends
    assert wrong.is_built and wrong.error, wrong  # by the results of a whole build, not by a crash


# Each is main's text, in which SLOT stands for a call that doubles its operand.
PROGRAMS = {
    "let and if": """
def @main(%x: Tensor[(4), float32]) {
  let %y = SLOT(%x);
  if (sum(abs(%x)) > 0f) { exp(%y) } else { %x }
}""",
    "lets and closures": """
def @main(%x: Tensor[(4), float32]) {
  let %y = SLOT(%x);
  let %shift = fn (%z: Tensor[(4), float32]) { let %w = %z + %y; sin(%w) };
  %shift(%shift(%x))
}""",
    "recursion": """
def @main(%x: Tensor[(4), float32]) { @repeat(%x, 3) }
def @repeat(%x: Tensor[(4), float32], %n: int32) -> Tensor[(4), float32] {
  if (%n == 0) { %x } else { @repeat(SLOT(%x), %n - 1) }
}""",
    "references": """
def @main(%x: Tensor[(4), float32]) {
  let %cell = ref(%x);
  let %store = fn (%y: Tensor[(4), float32]) { ref_write(%cell, SLOT(%y)) };
  let %unused = %store(%x);
  ref_read(%cell)
}""",
    "nested tuples": """
def @main(%pair: ((Tensor[(4), float32], Tensor[(4), float32]), Tensor[(4), float32])) {
  %0 = %pair.0; %1 = %0.1; %2 = SLOT(%1); %3 = (%0, %2); %4 = %3.1; %5 = %pair.1;
  (%4 + %5, %0)
}""",
    "an open batch": "def @main(%x: Tensor[(?, 4), float32]) { nn.softmax(SLOT(%x)) }",
    "an open image": """
def @main(%x: Tensor[(1, 2, ?, ?), float32], %w: Tensor[(2, 2, 3, 3), float32]) {
  nn.conv2d(SLOT(%x), %w, channels=2, kernel_size=[3, 3], padding=[1, 1])
}""",
    "a shape that depends on values": """
def @main(%x: Tensor[(4), float32]) { take(SLOT(%x), argwhere(abs(%x) > 0f)) }""",
    "a spare function that cannot be built": """
def @main(%x: Tensor[(4), float32]) { SLOT(%x) }
def @spare(%x: Tensor[(4, 4), float32]) {
  %0 = fn (%y: Tensor[(4, 4), float32], Primitive=1) { nn.dense(nn.dense(%y, %y, units=4), %y, units=4) };
  %0(%x)
}""",
}
QUICK = ("let and if", "references", "nested tuples")


@pytest.mark.parametrize("kind", [kind if kind in QUICK else slow(kind) for kind in PROGRAMS])
def test_each_kind_of_program_is_built(tmp_path, kind):
    text = f"""
import re
def version(call):
    return parsed(re.sub(r"SLOT\\((%\\w+)\\)", call, {PROGRAMS[kind]!r}))
mod = version(r"add(\\1, \\1)")
passes = [becoming(version(r"multiply(\\1, 2f)")), becoming(version(r"multiply(\\1, 2.5f)"))]
"""
    assert_sound_then_wrong(tmp_path, text)


def test_another_constructor_with_the_same_fields_differs(tmp_path):
    text = """
TEXT = "type Either { Left(float32), Right(float32) }\\ndef @main(%x: float32) { SIDE(exp(%x)) }"
mod = parsed(TEXT.replace("SIDE", "Left"))
passes = [becoming(parsed(TEXT.replace("SIDE", "Right")))]
"""
    assert numbers_of(tmp_path, text)[0].verdict is Agreement.DIFFERS


@pytest.mark.parametrize(
    "layouts",
    [("NCHW4c", "OIHW4o"), slow(("NCHW4c", "OIHW4i4o")), slow(("NHWC", "OHWI")), slow(("HWNC", "HWOI"))],
    ids="-".join,
)
def test_a_layout_with_no_cpu_schedule_gets_a_verdict(tmp_path, layouts):
    text = f"""
image, weight = relay.var("image", shape=(1, 4, 5, 5)), relay.var("weight", shape=(8, 4, 3, 3))
def network(weight):
    return module(relay.nn.relu(relay.nn.conv2d(image, weight, channels=8, kernel_size=(3, 3))))
convert = T.ConvertLayout({{"nn.conv2d": {list(layouts)}}})
mod = network(weight)
passes = [convert, T.InferType(), T.FuseOps(2), becoming(convert(network(relay.reverse(weight, 2))))]
"""
    assert_sound_then_wrong(tmp_path, text)


def test_composites_annotations_regions_and_devices_are_built(tmp_path):
    text = """
for op in ("exp", "add"):
    tvm.ir.register_op_attr(op, "target.npu", lambda _: True)
def network(last):
    return module(last(relay.annotation.on_device(relay.exp(relay.abs(relay.tanh(x))) + x, tvm.cuda())))
table = [("npu.abs_tanh", is_op("abs")(is_op("tanh")(wildcard())))]
offload = [T.MergeComposite(table), T.AnnotateTarget("npu"), T.MergeCompilerRegions(), T.PartitionGraph(), T.Inline()]
mod = network(relay.sin)
passes = [*offload, becoming(tvm.transform.Sequential(offload)(network(relay.cos)))]
"""
    assert_sound_then_wrong(tmp_path, text)


@pytest.mark.slow
def test_simulated_quantisation_is_built(tmp_path):
    text = """
def network(twice, scale):
    limits = [relay.const(value) for value in (scale, -127.0, 127.0)]
    simulated = tvm.get_global_func("relay._quantize.simulated_quantize")
    return module(simulated(twice, *limits, 1, True, "round"))
mod = network(x + x, 0.1)
passes = [becoming(network(x * relay.const(2.0), 0.1)), becoming(network(x + x, 0.4))]
"""
    assert_sound_then_wrong(tmp_path, text)


@pytest.mark.slow
def test_a_module_that_only_tvm_cannot_build_is_unchecked(tmp_path):
    text = """
y = relay.var("y", shape=(4, 4))
two_anchors = relay.Function([y], relay.nn.dense(relay.nn.dense(y, y), y)).with_attr("Primitive", 1)
mod = module(relay.nn.dense(relay.nn.dense(x, x), x))
passes = [becoming(module(two_anchors(x)))]
"""
    [numbers] = numbers_of(tmp_path, text)
    assert numbers.verdict is Agreement.UNCHECKED and numbers.unexecutable, numbers


@pytest.mark.slow
def test_made_up_boxes_name_an_image_of_the_batch_and_cover_it(tmp_path):
    text = """
x, rois = relay.var("x", shape=(1, 64, 56, 56)), relay.var("rois", shape=(32, 5))
pooled = lambda data, scale, layout: relay.vision.roi_align(data, rois, (2, 2), scale, 2, layout)
as_nhwc = lambda scale: relay.transpose(pooled(relay.transpose(x, (0, 2, 3, 1)), scale, "NHWC"), (0, 3, 1, 2))
mod = module(pooled(x, 1 / 16, "NCHW"))
passes = [becoming(module(as_nhwc(1 / 16))), becoming(module(as_nhwc(1 / 17)))]
"""
    sound, wrong = numbers_of(tmp_path, text)
    assert sound.verdict is Agreement.SAME, sound
    assert wrong.verdict is Agreement.DIFFERS and wrong.error > 0.5, wrong


@pytest.mark.slow
def test_an_instruction_for_the_virtual_machine_is_no_crash_of_the_module(tmp_path):
    text = """
mod = parsed("def @main(%x: int) { let %y = %x + %x; if (%y > 0) { let %z = %y * %y; %z } else { %x } }")
passes = [T.InferType(), T.ToANormalForm(), T.ManifestLifetimes()]
"""
    numbers = numbers_of(tmp_path, text)[-1]
    assert numbers.verdict is Agreement.UNCHECKED and "memory.kill" in numbers.note, numbers


@pytest.mark.slow
def test_a_kernel_that_fails_to_compile_inside_a_branch_is_no_crash_of_the_module(tmp_path):
    text = """
def refuse(call):
    raise ValueError("erf cannot be lowered")
tvm.ir.register_intrin_lowering("tir.erf", "llvm", f=refuse, level=99)
TEXT = "def @main(%x: Tensor[(4), float32]) { if (sum(abs(%x)) > 0f) { OP(%x) } else { %x } }"
mod = parsed(TEXT.replace("OP", "tanh"))
passes = [becoming(parsed(TEXT.replace("OP", "erf")))]
"""
    [numbers] = numbers_of(tmp_path, text)
    assert numbers.verdict is Agreement.UNCHECKED and numbers.unexecutable, numbers


@pytest.mark.slow
def test_a_graph_may_be_deeper_than_pythons_stack(tmp_path):
    text = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
from passes.probe.dialects.relay.cpu_module import cpu_module, post_order
for _ in range(400):
    x = relay.annotation.stop_fusion(relay.negative(x))
sys.setrecursionlimit(300)
assert sum(isinstance(node, relay.Call) for node in post_order(cpu_module(module(x), "main")["main"])) == 400
"""
    result = cli("run", "-o", tmp_path / "trace.passlens", write(tmp_path, "deep.py", HEAD + text))
    assert result.returncode == 0, result.stderr


FAKE = """
def real(name, shape, dtype, scale):
    return relay.qnn.op.dequantize(relay.var(name, shape=shape, dtype=dtype), relay.const(scale), relay.const(0))
def quantised(value, scale):
    return module(relay.qnn.op.quantize(value, relay.const(scale), relay.const(0), out_dtype="int8"))
integer = T.FakeQuantizationToInteger()
"""


def test_a_quantised_bias_is_not_so_large_that_it_overflows(tmp_path):
    text = """
def network(bias_scale):
    product = relay.nn.dense(real("x", (8, 4), "int8", 0.5), real("w", (16, 4), "int8", 0.5))
    return quantised(product + real("bias", (16,), "int32", bias_scale), 64.0)
mod = network(4.0)
passes = [integer, becoming(integer(network(16.0)))]
"""
    assert_sound_then_wrong(tmp_path, FAKE + text)


@pytest.mark.slow
def test_a_qnn_operator_that_becomes_a_lookup_table_is_built(tmp_path):
    text = """
network = lambda op: quantised(op(real("x", (64,), "int8", 0.02)), 0.01)
mod = network(relay.tanh)
passes = [integer, becoming(integer(network(relay.erf)))]
"""
    assert_sound_then_wrong(tmp_path, FAKE + text)


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [("True", Agreement.SAME), slow("if (sum(%x) < 1000f) { True } else { False }", Agreement.UNCHECKED)],
    ids=["constant", "a constant that the inputs choose"],
)
def test_a_branch_that_no_input_can_take_needs_no_check(tmp_path, condition, verdict):
    text = f"""
TEXT = "def @main(%x: Tensor[(4), float32]) {{ let %c = {condition}; if (%c) {{ exp(%x) }} else {{ OP(%x) }} }}"
mod = parsed(TEXT.replace("OP", "sin"))
passes = [becoming(parsed(TEXT.replace("OP", "cos")))]
"""
    assert numbers_of(tmp_path, text)[0].verdict is verdict


@pytest.mark.slow
def test_a_result_that_takes_only_its_shape_from_the_inputs_is_a_constant(tmp_path):
    text = """
mod = module(relay.zeros_like(x))
passes = [T.SimplifyExpr(), becoming(module(relay.ones_like(x)))]
"""
    assert_sound_then_wrong(tmp_path, text)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_mixed_precision_with_lets_and_scalars_is_built(tmp_path, dtype):
    text = f"""
mod = parsed("def @main(%x: Tensor[(4, 4), float32]) {{ let %y = nn.dense(%x, %x, units=4); %y / 5f }}")
passes = [T.ToMixedPrecision({dtype!r})]
"""
    [numbers] = numbers_of(tmp_path, text)
    assert numbers.verdict is Agreement.SAME and numbers.is_built, numbers


@pytest.mark.slow
def test_casts_that_a_pass_merges_hide_no_difference(tmp_path):
    text = """
mod = module(relay.clip(x * relay.const(50.0), 0, 255).astype("uint8").astype("int16").astype("int32"))
passes = [T.SimplifyExpr()]
"""
    assert numbers_of(tmp_path, text)[0].verdict is Agreement.SAME


@pytest.mark.slow
def test_inputs_that_give_a_negative_size_are_passed_over(tmp_path):
    text = """
size = relay.min(relay.var("sizes", shape=(32,)), keepdims=True) * relay.const(8.0)
resized = lambda image: module(relay.image.resize2d(relay.reshape(image, (1, 1, 4, 4)), relay.repeat(size, 2, 0)))
mod = resized(x + x)
passes = [becoming(resized(x * relay.const(2.0)))]
"""
    [numbers] = numbers_of(tmp_path, text)
    assert numbers.verdict is Agreement.SAME and "positive" in numbers.inputs, numbers
