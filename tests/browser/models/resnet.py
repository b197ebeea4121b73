"""A narrow ResNet-18 with no layer names, partitioned. Its table takes no residual sum."""

import numpy as np
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_constant, is_op, wildcard

random = np.random.default_rng(0)


def conv(x, before, after, size=3, stride=1):
    weight, bias = (random.normal(size=shape).astype("float32") for shape in ((after, before, size, size), after))
    return relay.nn.bias_add(relay.nn.conv2d(x, relay.const(weight), stride, size // 2), relay.const(bias))


y = relay.nn.max_pool2d(relay.nn.relu(conv(relay.var("image", shape=(1, 3, 32, 32)), 3, 4)), 2, 2)
channels = 4
for width in (4, 4, 8, 8, 16, 16, 32, 32):
    stride = width // channels
    inner = conv(relay.nn.relu(conv(y, channels, width, stride=stride)), width, width)
    y = relay.nn.relu(inner + (y if stride == 1 else conv(y, channels, width, 1, stride)))
    channels = width
mod = tvm.IRModule.from_expr(relay.nn.softmax(relay.nn.batch_flatten(relay.nn.global_avg_pool2d(y))))

biased = is_op("nn.bias_add")(is_op("nn.conv2d")(wildcard(), is_constant()), is_constant())
patterns = [("npu.conv_bias_relu", is_op("nn.relu")(biased))]
