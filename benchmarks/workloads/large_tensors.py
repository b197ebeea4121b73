"""A chain of operators on 40 MB, and a pass that breaks one. Run as a script, it is built and run once instead."""

from typing import Any

import numpy as np
import tvm
from meter import SETTINGS
from tvm import relay
from tvm.contrib import graph_executor

SHAPE = (40, 1 << 18)


def chain(wrong_operator: int | None = None) -> Any:
    x = y = relay.var("x", shape=SHAPE)
    for at in range(SETTINGS["operators"]):
        operator = relay.abs if at == wrong_operator else relay.negative
        y = y + relay.const(at / 100) if at % 2 else operator(y)
    return relay.transform.InferType()(tvm.IRModule.from_expr(relay.Function([x], y)))


mod, broken = chain(), chain(SETTINGS["wrong"])
passes = [tvm.transform.module_pass(lambda module, context: broken, opt_level=0, name="AbsForNegative")]

if __name__ == "__main__":
    target = "llvm -mtriple=" + tvm.get_global_func("tvm.codegen.llvm.GetProcessTriple")()
    with tvm.transform.PassContext(opt_level=0):
        executor = graph_executor.GraphModule(relay.build(mod, target)["default"](tvm.cpu()))
    executor.run(x=np.random.default_rng(0).standard_normal(SHAPE, "float32"))
    executor.get_output(0).numpy()
