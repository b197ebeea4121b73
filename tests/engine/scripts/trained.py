"""TVM's own networks, with weights that keep their values in the range that trained ones have."""

import numpy as np
import tvm
from tvm import relay
from tvm.relay import testing


def trained(name, size=None):
    if name == "resnet":
        net = testing.resnet.get_net(1, 10, 18, (3, size or 64, size or 64))
    else:
        net = testing.mobilenet.mobile_net(10, (1, 3, size or 64, size or 64))
    function = relay.transform.InferType()(tvm.IRModule.from_expr(net))["main"]
    random, weights = np.random.default_rng(0), {}
    for parameter in function.params[1:]:
        shape = [int(extent) for extent in parameter.checked_type.shape]
        if parameter.name_hint.endswith(("gamma", "var")):
            values = random.uniform(0.5, 1.5, shape)
        else:
            values = random.normal(0, np.prod(shape[1:]) ** -0.5 if shape[1:] else 0.1, shape)
        weights[parameter.name_hint] = values.astype("float32")
    return tvm.IRModule.from_expr(relay.build_module.bind_params_by_name(function, weights))
