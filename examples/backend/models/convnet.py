"""An image classifier with one residual block."""

import numpy as np
import tvm
from tvm import relay

random = np.random.default_rng(0)


def weights(*shape):
    return relay.const(random.uniform(-0.2, 0.2, shape).astype("float32"))


def conv(data, channels, size):
    y = relay.nn.conv2d(data, weights(16, channels, size, size), channels=16, kernel_size=size, padding=size // 2)
    return relay.nn.relu(relay.nn.bias_add(y, weights(16)))


image = relay.var("image", shape=(1, 3, 32, 32))
stem = relay.nn.max_pool2d(conv(image, 3, 5), pool_size=2, strides=2)
block = conv(conv(stem, 16, 3), 16, 3) + stem
features = relay.nn.batch_flatten(relay.nn.global_avg_pool2d(block))
scores = relay.nn.bias_add(relay.nn.dense(features, weights(10, 16)), weights(10))
mod = tvm.IRModule.from_expr(relay.nn.softmax(scores))
