"""A bound constant that stays a composite's argument.

Both weights are bound, yet only one ends up inside its composite. Under Explain, open each entry's match: the
leaf decides. is_constant() embeds a constant, and wildcard() leaves it an argument. Switch on Weights to see it.
"""

import numpy as np
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_constant, is_op, wildcard

x = relay.var("x", shape=(1, 4, 8, 8))
first, second = (relay.var(name, shape=(4, 4, 3, 3)) for name in ("first", "second"))
mod = tvm.IRModule.from_expr(relay.tanh(relay.nn.conv2d(relay.nn.relu(relay.nn.conv2d(x, first)), second)))
params = {"first": np.full((4, 4, 3, 3), 0.5, "float32"), "second": np.full((4, 4, 3, 3), 2, "float32")}

patterns = [
    ("npu.conv_relu", is_op("nn.relu")(is_op("nn.conv2d")(wildcard(), wildcard()))),
    ("npu.conv_tanh", is_op("tanh")(is_op("nn.conv2d")(wildcard(), is_constant()))),
]
passes = [relay.transform.MergeComposite(patterns)]
