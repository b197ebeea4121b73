"""Four transformer layers, named as PyTorch's ONNX exporter names them. A dropout blocks each attention pattern."""

import numpy as np
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_constant, is_op, wildcard

LAYERS = 4
random = np.random.default_rng(0)


def named(call, layer):
    return relay.Call(call.op, call.args, call.attrs, span=tvm.ir.Span(tvm.ir.SourceName(layer), 0, 0, 0, 0))


def linear(x, scope, rows=8, columns=8):
    weight, bias = (relay.const(random.normal(size=shape).astype("float32")) for shape in ((rows, columns), rows))
    return named(relay.add(named(relay.nn.dense(x, weight), f"{scope}/MatMul"), bias), f"{scope}/Add")


def norm(x, scope):
    centred = named(x - named(relay.mean(x, -1, keepdims=True), f"{scope}/ReduceMean"), f"{scope}/Sub")
    variance = named(relay.mean(named(centred * centred, f"{scope}/Mul"), -1, keepdims=True), f"{scope}/ReduceMean_1")
    return named(centred / named(relay.sqrt(variance), f"{scope}/Sqrt"), f"{scope}/Div")


def layer(x, mask, scope):
    own = f"{scope}/attention"
    parts = relay.TupleWrapper(named(relay.split(linear(x, f"{own}/qkv", 24), 3, 1).astuple(), f"{own}/Split"), 3)
    scores = named(named(relay.nn.dense(parts[0], parts[1]), f"{own}/MatMul") + mask, f"{own}/Add")
    weights = named(relay.nn.softmax(scores), f"{own}/Softmax")
    kept = named(relay.nn.dropout_raw(weights), f"{own}/Dropout")
    mixed = named(relay.nn.dense(relay.TupleGetItem(kept, 0), parts[2]), f"{own}/MatMul_1")
    x = norm(named(x + linear(mixed, f"{own}/output"), f"{scope}/Add"), f"{scope}/norm1")
    hidden = named(relay.nn.relu(linear(x, f"{scope}/mlp/up", 16)), f"{scope}/mlp/act/Relu")
    return norm(named(x + linear(hidden, f"{scope}/mlp/down", 8, 16), f"{scope}/Add_1"), f"{scope}/norm2")


tokens, padding = relay.var("tokens", shape=(8, 8)), relay.var("padding", shape=(1, 8))
mask = named(named(relay.exp(padding), "/Exp") * relay.const(-1e4), "/Mul")
y = norm(linear(tokens, "/embeddings/words"), "/embeddings/norm")
for number in range(LAYERS):
    y = layer(y, mask, f"/encoder/layer.{number}")
mod = tvm.IRModule.from_expr(relay.Function([tokens, padding], linear(y, "/head")))

dense_bias = is_op("add")(is_op("nn.dense")(wildcard(), is_constant()), is_constant())
patterns = [
    ("npu.dense_bias_relu", is_op("nn.relu")(dense_bias)),
    ("npu.dense_bias", dense_bias),
    ("dsp.attend", is_op("nn.dense")(is_op("nn.softmax")(wildcard()), wildcard())),
    ("dsp.root_mean", is_op("sqrt")(is_op("mean")(wildcard()))),
]
