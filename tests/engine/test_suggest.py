"""`suggest` knows the blocks of real models, ranks them by work, and its table gives the stated counts on bare TVM."""

import json
import re
import subprocess
import sys

import pytest
from support import RELAX, RELAY, SCRIPTS, cli, json_of, slow, write

from passlens.passes.engine.own_engines import OWN_ENGINES
from passlens.passes.trace import DialectName

STATED = re.compile(
    r'^# (\d+) match(?:es)? on TVM, (\d+) operators?, (.*?)\.(?: |$).*?append\(\("npu\.(\w+)"', re.M | re.S
)


def suggested(tmp_path, source, *options):
    """The matches and the words on work by name, in the printed order. Bare TVM must give the same matches."""
    path = write(tmp_path, "model.py", f"{source}\npatterns = []\n")
    printed = cli("suggest", path, *options).stdout
    stated = {name: (int(matches), work) for matches, _, work, name in STATED.findall(printed)}
    assert stated and len(stated) == printed.count("patterns.append"), printed
    path.write_text(path.read_text() + printed)
    python = OWN_ENGINES[DialectName.RELAY].python if "import relay" in source else sys.executable
    bare = subprocess.run([python, SCRIPTS / "count_composites.py", path], capture_output=True, text=True, cwd=tmp_path)
    assert json.loads(bare.stdout) == {f"npu.{name}": matches for name, (matches, _) in stated.items()}, bare.stderr
    return stated


def matches_of(stated):
    return {name: matches for name, (matches, _) in stated.items()}


@pytest.mark.slow
def test_resnet18s_convolutions_come_first_and_coverage_rises_by_the_stated_share(tmp_path):
    source = "from tvm import relay\nfrom tvm.relay import testing\nmod = testing.resnet.get_workload(num_layers=18)[0]"
    stated = suggested(tmp_path, source)
    assert [*matches_of(stated).items()][:3] == [("conv2d_add", 8), ("conv2d_batch_norm_relu", 9), ("conv2d", 4)]
    path = tmp_path / "model.py"
    path.write_text(path.read_text() + "\ndel patterns[1:]\n")
    assert stated["conv2d_add"][1] in cli("coverage", path).stdout.split("Offloaded: ")[1].splitlines()[0]


INT8 = f"""{RELAY}
qnn, zero, scale = relay.qnn.op, relay.const(0), relay.const(0.5)

def finished(y, channels, axis):
    y = relay.nn.bias_add(y, relay.const(np.ones(channels, "int32")), axis)
    return qnn.requantize(y, scale, zero, scale, zero)

def conv(y, inputs, outputs, groups=1, padding=1):
    weight = relay.const(np.ones((3, 3, inputs // groups, outputs), "int8"))
    layouts = dict(data_layout="NHWC", kernel_layout="HWIO")
    y = qnn.conv2d(y, weight, zero, zero, scale, scale, (3, 3), outputs, padding=padding, groups=groups, **layouts)
    return finished(y, outputs, 3)

def clip(y):
    return relay.clip(y, 0, 127)

y = relay.nn.pad(relay.var("image", shape=(1, 8, 8, 3), dtype="int8"), [(0, 0), (1, 1), (1, 1), (0, 0)])
y = clip(conv(clip(conv(y, 3, 8, padding=0)), 8, 8, groups=8))
y = clip(conv(clip(conv(y, 8, 16)), 16, 16, groups=16))
y = clip(qnn.add(y, conv(y, 16, 16), scale, zero, scale, zero, scale, zero))
y = relay.cast(relay.nn.avg_pool2d(relay.cast(y, "int32"), 8, layout="NHWC"), "int8")
y = qnn.dense(relay.reshape(y, (1, 16)), relay.const(np.ones((4, 16), "int8")), zero, zero, scale, scale, 4)
y = qnn.quantize(relay.nn.softmax(qnn.dequantize(finished(y, 4, 1), scale, zero)), scale, zero)
mod = tvm.IRModule.from_expr(y)
"""


def test_the_chains_of_an_int8_model_in_relay(tmp_path):
    assert [*matches_of(suggested(tmp_path, INT8, "--all")).items()] == [
        ("qnn_pad_conv2d_bias_requantize_clip", 1),
        ("qnn_conv2d_bias_requantize_clip", 1),
        ("qnn_conv2d_bias_requantize", 1),
        ("qnn_depthwise_conv2d_bias_requantize_clip", 2),
        ("quantized_avg_pool2d", 1),
        ("qnn_add_clip", 1),
        ("qnn_dense_bias_requantize", 1),
        ("reshape", 1),
        ("quantized_softmax", 1),
    ]


def built(body, shape, dtype="float32"):
    """A Relax module from statements on `x` that end in `y`."""
    statements = body.replace("\n", "\n        ")
    return f"""{RELAX}
import numpy as np
op, builder = relax.op, relax.BlockBuilder()
n = tvm.tirx.Var("n", "int64")
x = relax.Var("x", R.Tensor([n if size == "n" else size for size in {shape}], "{dtype}"))

def ones(*shape, dtype="float32"):
    return relax.const(np.ones(shape, dtype))

with builder.function("main", [x]):
    with builder.dataflow():{statements}
        y = builder.emit_output(y)
    builder.emit_func_output(y)
mod = builder.get()
"""


QDQ = """
def to_float(y):
    return op.dequantize(y, relax.const(0.5), relax.const(0, "int8"))

def to_int(y):
    return op.quantize(y, relax.const(0.5), relax.const(0, "int8"))

def conv(y, groups):
    y = op.nn.conv2d(to_float(y), to_float(ones(8, 8 // groups, 3, 3, dtype="int8")), padding=1, groups=groups)
    return to_int(op.nn.relu(y + op.reshape(to_float(ones(8, dtype="int32")), (1, 8, 1, 1))))

first = builder.emit(conv(x, 1))
y = to_int(op.nn.relu(to_float(first) + to_float(conv(first, 8))))
y = op.reshape(to_int(op.nn.avg_pool2d(to_float(y), 8)), (1, 8))
y = to_int(op.matmul(to_float(y), op.permute_dims(to_float(ones(4, 8, dtype="int8")))) + ones(4))
"""


@pytest.mark.slow
def test_the_chains_between_dequantize_and_quantize_in_relax(tmp_path):
    assert matches_of(suggested(tmp_path, built(QDQ, (1, 8, 8, 8), "int8"))) == {
        "quantized_conv2d_bias_relu": 1,
        "quantized_depthwise_conv2d_bias_relu": 1,
        "quantized_add_relu": 1,
        "quantized_avg_pool2d": 1,
        "quantized_matmul_bias": 1,
        "reshape": 1,
    }


BATCH_NORMS = """
def conv(y):
    normal = builder.emit(op.nn.batch_norm(op.nn.conv2d(y, ones(4, 4, 1, 1)), *[ones(4)] * 4, axis=1))
    return [builder.emit(normal[field]) for field in range(3)][0]

first = builder.emit(op.nn.relu(conv(x)))
y = conv(op.nn.relu(conv(first) + first))
"""


@pytest.mark.slow
def test_a_batch_norm_in_relax_joins_its_convolution_though_its_other_fields_are_bound(tmp_path):
    assert matches_of(suggested(tmp_path, built(BATCH_NORMS, (1, 4, 8, 8)))) == {
        "conv2d_batch_norm_add_relu": 1,
        "conv2d_batch_norm_relu": 1,
        "conv2d_batch_norm": 1,
    }


@pytest.mark.parametrize(
    "is_decomposed, has_four_bits", [(False, True), slow(False, False), slow(True, False), slow(True, True)]
)
def test_the_blocks_of_a_decoder_with_a_symbolic_length(is_decomposed, has_four_bits, tmp_path):
    source = f"{(SCRIPTS / 'llama.py').read_text()}\nmod = decoder({is_decomposed}, {has_four_bits})"
    stated, prefix = suggested(tmp_path, source, "--size", "n=128"), "dequantize_" * has_four_bits
    blocks = {f"{prefix}gated_mlp": 2, f"{prefix}matmul": 7, f"{prefix}matmul_add": 2, "attention": 2}
    assert matches_of(stated).items() >= (blocks | {"rms_norm": 4, "rotary_embedding": 4}).items()
    assert next(iter(stated)) == f"{prefix}gated_mlp" and stated["attention"][1].endswith("% of the work")


TANH_GELU = """
up = builder.emit(op.matmul(x, ones(8, 64)))
inner = up + op.power(up, relax.const(3.0)) * relax.const(0.04)
y = op.matmul(up * (op.tanh(inner) + relax.const(1.0)), ones(64, 8)) + x
y = op.matmul(op.matmul(y, ones(8, 64)), ones(64, 8))
"""


@pytest.mark.slow
def test_a_residual_layer_does_not_take_the_add_inside_a_gelu(tmp_path):
    stated = suggested(tmp_path, built(TANH_GELU, (4, 8)))
    assert [*matches_of(stated).items()] == [("gelu_tanh", 1), ("matmul_add", 1), ("matmul", 3)]


HALF_NORM = """
wide = builder.emit(op.astype(x, "float32"))
normal = wide * op.rsqrt(op.mean(op.square(wide), -1, True) + relax.const(1e-5))
y = ones(8, dtype="float16") * op.astype(normal, "float16")
"""


@pytest.mark.slow
def test_a_norm_in_a_wider_type_has_its_casts_and_an_open_size_gives_a_formula(tmp_path):
    [(name, (matches, work))] = suggested(tmp_path, built(HALF_NORM, ("n", 8), "float16")).items()
    assert (name, matches, work) == ("rms_norm", 1, "100% of the work")
    stated = suggested(tmp_path, built("\ny = op.matmul(x, op.exp(ones(8, 8)))", ("n", 8)))
    assert stated["matmul"][1] == "64 × n element ops (50% of the work, with each open size as 1)"


OTHER_SPELLINGS = f"""{RELAY}
def weight(*shape):
    return relay.const(np.ones(shape, "float32"))

def norm(y):
    return y * (relay.const(1.0) / relay.sqrt(relay.sum(y * y, -1, True) / relay.const(8.0) + relay.const(1e-5)))

def rotated(y):
    even, odd = (relay.strided_slice(y, [start], [8], [2], axes=[2]) for start in (0, 1))
    cos, sin = weight(4, 4), weight(4, 4)
    return relay.concatenate([even * cos - odd * sin, odd * cos + even * sin], -1)

def linear(y, outputs=8, inputs=8):
    return relay.nn.batch_matmul(y, weight(1, outputs, inputs))

y = norm(relay.var("y", shape=(1, 4, 8))) * weight(8)
scores = relay.nn.batch_matmul(rotated(linear(y)), rotated(linear(y))) * relay.const(0.3)
scores = relay.exp(scores - relay.max(scores, -1, True))
y = relay.nn.batch_matmul(scores / relay.sum(scores, -1, True), linear(y), transpose_b=False)
gate = linear(y, 32)
y = linear(gate * (relay.erf(gate) + relay.const(1.0)) * relay.const(0.5) * linear(y, 32), 8, 32)
# Neither a gate nor attention: a plain MLP, and a classifier that feeds a product.
y = linear(relay.nn.softmax(linear(relay.nn.relu(linear(y)))))
mod = tvm.IRModule.from_expr(y)
"""


@pytest.mark.slow
def test_other_spellings_of_the_blocks_in_relay_and_what_only_resembles_them(tmp_path):
    assert matches_of(suggested(tmp_path, OTHER_SPELLINGS, "--all")) == {
        "gated_mlp": 1,
        "attention": 1,
        "rotary_embedding": 2,
        "rms_norm": 1,
        "batch_matmul_relu": 1,
        "batch_matmul": 5,
        "softmax": 1,
    }


@pytest.mark.slow
def test_work_that_a_rule_already_offloads_is_not_counted_again(tmp_path):
    source = f"""{RELAY}
tvm.ir.register_op_attr("exp", "target.npu", lambda call: len(call.checked_type.shape) == 2)
mod = tvm.IRModule.from_expr(relay.Tuple([relay.exp(x), relay.exp(relay.var("y", shape=(3,)))]))
patterns = [("npu.tanh", is_op("tanh")(wildcard()))]
"""
    report = json_of("suggest", write(tmp_path, "rule.py", source))
    assert [(made["matches"], made["work"]) for made in report["suggestions"]] == [(2, 3)] and report["work"] == 19


@pytest.mark.slow
def test_an_entry_that_raises_is_left_out_of_the_counts(tmp_path):
    source = f"""{RELAY}
from tvm.relay.dataflow_pattern import is_op, wildcard
mod = tvm.IRModule.from_expr(relay.exp(relay.nn.relu(relay.var("x", shape=(4, 4)))))
patterns = [("npu.typed", is_op("exp")(wildcard()).has_dtype("float32"))]
"""
    done = cli("suggest", write(tmp_path, "model.py", source))
    assert "1 match on TVM" in done.stdout and "Counted without npu.typed" in done.stdout
    assert "Traceback" not in done.stderr
