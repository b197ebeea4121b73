"""Relax: a residual network partitioned with TVM's TensorRT table.

FuseOpsByPattern wraps each supported operator, and MergeCompositeFunctions joins neighbours into regions. The
cumsum in the middle has no pattern, and splits the network in two.
"""

import numpy as np
from tvm import relax
from tvm.relax.backend.contrib import tensorrt  # noqa: F401 - importing it registers the table
from tvm.relax.backend.pattern_registry import get_patterns_with_prefix

random = np.random.default_rng(0)
op, builder = relax.op, relax.BlockBuilder()


def conv(data, channels, in_channels):
    kernel = relax.const(random.normal(size=(channels, in_channels, 3, 3)).astype("float32"))
    return op.nn.conv2d(data, kernel, padding=1)


image = relax.Var("image", relax.TensorType((1, 3, 32, 32), "float32"))
with builder.function("main", [image]):
    with builder.dataflow():
        y = builder.emit(op.nn.relu(conv(image, 16, 3)))
        for block in range(2):
            y = builder.emit(op.nn.relu(op.add(conv(op.nn.relu(conv(y, 16, 16)), 16, 16), y)))
            y = builder.emit(op.cumsum(y, axis=1)) if block == 0 else y
        result = builder.emit_output(op.nn.softmax(op.mean(y, axis=[2, 3])))
    builder.emit_func_output(result)

mod = builder.get()
patterns = get_patterns_with_prefix("tensorrt")
