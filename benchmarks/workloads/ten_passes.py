"""ResNet-18 with ten of TVM's passes. Run as a script, it is built and run once instead."""

import numpy as np
import tvm
from tvm import relay
from tvm.contrib import graph_executor
from tvm.relay import testing

random = np.random.default_rng(0)
network = testing.resnet.get_net(1, 1000, 18)
main = relay.transform.InferType()(tvm.IRModule.from_expr(network))["main"]


def plausible_value(parameter: relay.Var) -> np.ndarray:
    shape = [int(size) for size in parameter.checked_type.shape]
    if parameter.name_hint.endswith(("gamma", "var")):
        return random.uniform(0.5, 1.5, shape).astype("float32")
    return random.normal(0, np.prod(shape[1:]) ** -0.5 if shape[1:] else 0.1, shape).astype("float32")


weights = {parameter.name_hint: plausible_value(parameter) for parameter in main.params[1:]}
mod = tvm.IRModule.from_expr(relay.build_module.bind_params_by_name(main, weights))
steps = relay.transform
passes = [
    steps.InferType(),
    steps.SimplifyInference(),
    steps.FoldConstant(),
    steps.FoldScaleAxis(),
    steps.SimplifyExpr(),
    steps.CanonicalizeOps(),
    steps.EliminateCommonSubexpr(),
    steps.ConvertLayout({"nn.conv2d": ["NHWC", "default"]}),
    steps.FoldConstant(),
    steps.FuseOps(),
]

if __name__ == "__main__":
    target = "llvm -mtriple=" + tvm.get_global_func("tvm.codegen.llvm.GetProcessTriple")()
    with tvm.transform.PassContext(opt_level=3):
        executor = graph_executor.GraphModule(relay.build(mod, target)["default"](tvm.cpu()))
    executor.run(data=random.normal(0, 1, (1, 3, 224, 224)).astype("float32"))
