"""A quantised keyword spotter: two int8 convolutions over a spectrogram."""

import numpy as np
import tvm
from tvm import relay

random = np.random.default_rng(0)
zero, scale = relay.const(0), relay.const(0.05)


def conv(data, channels):
    kernel = relay.const(random.integers(-20, 20, (8, channels, 3, 3), "int8"))
    y = relay.qnn.op.conv2d(data, kernel, zero, zero, scale, scale, kernel_size=(3, 3), channels=8, padding=(1, 1))
    y = relay.nn.bias_add(y, relay.const(random.integers(-50, 50, 8, "int32")))
    return relay.qnn.op.requantize(y, relay.const(0.05 * 0.05), zero, scale, zero, out_dtype="int8")


spectrogram = relay.var("spectrogram", shape=(1, 1, 48, 10), dtype="int8")
pooled = relay.nn.max_pool2d(conv(spectrogram, 1), pool_size=2, strides=2)
activations = relay.clip(conv(pooled, 8), 0, 127)
mod = tvm.IRModule.from_expr(relay.qnn.op.dequantize(activations, scale, zero))
