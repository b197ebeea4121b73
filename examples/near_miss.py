"""Why does only one of three convolutions match?

The table wants conv2d, bias_add and relu, with an ungrouped kernel. One block matches. In the next, the check
function says no. In the last, a dropout stands in the way. Each miss names the node and the reason; a fix
marked verified was tried on real TVM.
"""

import numpy as np
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_constant, is_op, wildcard

random = np.random.default_rng(0)


def weights(*shape):
    return relay.const(random.uniform(0.1, 1, shape).astype("float32"))


def conv(data, channels, kernel_channels, groups=1):
    kernel = weights(channels, kernel_channels, 3, 3)
    y = relay.nn.conv2d(data, kernel, channels=channels, kernel_size=3, padding=1, groups=groups)
    return relay.nn.bias_add(y, weights(channels))


image = relay.var("image", shape=(1, 3, 32, 32))
stem = relay.nn.relu(conv(image, 16, 3))
depthwise = relay.nn.relu(conv(stem, 16, 1, groups=16))
head = relay.nn.relu(relay.nn.dropout(conv(depthwise, 16, 16)))
mod = tvm.IRModule.from_expr(relay.nn.global_avg_pool2d(head + stem))


def fits_the_npu(relu):
    attrs = relu.args[0].args[0].attrs
    if attrs.groups != 1:
        return False
    return attrs.data_layout == "NCHW"


convolution = is_op("nn.conv2d")(wildcard(), is_constant())
biased = is_op("nn.bias_add")(convolution, is_constant())
patterns = [("npu.conv_bias_relu", is_op("nn.relu")(biased), fits_the_npu)]
