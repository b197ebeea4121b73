"""An int8 network with wide blocks: one value feeds up to twelve convolutions. Its table refuses large kernels."""

import numpy as np
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_constant, is_op, wildcard

random = np.random.default_rng(0)
ZERO, SCALE = relay.const(0), relay.const(0.05)


def conv(x, before, size):
    weight = relay.const(random.integers(-9, 9, (size, size, before, 4), dtype="int8"))
    layouts = {"data_layout": "NHWC", "kernel_layout": "HWIO"}
    y = relay.qnn.op.conv2d(x, weight, ZERO, ZERO, SCALE, SCALE, (size, size), 4, padding=size // 2, **layouts)
    y = relay.nn.bias_add(y, relay.const(random.integers(-9, 9, 4, dtype="int32")), 3)
    return relay.clip(relay.qnn.op.requantize(y, relay.const(0.0025), ZERO, SCALE, ZERO, out_dtype="int8"), 0, 127)


y = relay.qnn.op.quantize(relay.var("image", shape=(1, 8, 8, 4)), SCALE, ZERO)
for branches in (2, 12, 4):
    wide = relay.concatenate([conv(y, 4, 3 if branch % 4 == 1 else 1) for branch in range(branches)], 3)
    y = relay.qnn.op.add(conv(wide, 4 * branches, 1), y, SCALE, ZERO, SCALE, ZERO, SCALE, ZERO)
mod = tvm.IRModule.from_expr(relay.nn.softmax(relay.qnn.op.dequantize(y, SCALE, ZERO)))


def is_pointwise(clip):
    return int(clip.args[0].args[0].args[0].attrs.kernel_size[0]) == 1


constants = [is_constant() for _ in range(10)]
biased = is_op("nn.bias_add")(is_op("qnn.conv2d")(wildcard(), *constants[:5]), constants[5])
patterns = [("npu.qnn_conv2d", is_op("clip")(is_op("qnn.requantize")(biased, *constants[6:])), is_pointwise)]
