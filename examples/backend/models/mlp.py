"""Three dense layers."""

import numpy as np
import tvm
from tvm import relay

random = np.random.default_rng(0)


def dense(data, inputs, units):
    weight, bias = (random.uniform(-0.2, 0.2, shape).astype("float32") for shape in ((units, inputs), units))
    return relay.nn.bias_add(relay.nn.dense(data, relay.const(weight)), relay.const(bias))


hidden = relay.nn.relu(dense(relay.var("features", shape=(1, 64)), 64, 128))
hidden = relay.tanh(dense(hidden, 128, 128))
mod = tvm.IRModule.from_expr(relay.nn.softmax(dense(hidden, 128, 4)))
