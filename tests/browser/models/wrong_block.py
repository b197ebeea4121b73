"""Regions with two outputs each. Inside a Sequential, a pass turns the exp of the third into a sigmoid."""

import numpy as np
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_constant, is_op, wildcard

random = np.random.default_rng(0)
y = relay.var("x", shape=(2, 8))
for _ in range(6):
    wide = relay.nn.relu(relay.nn.dense(y, relay.const(random.normal(0, 0.4, (8, 8)).astype("float32"))))
    y = relay.sin(relay.nn.softmax(wide) + relay.exp(relay.mean(wide, axis=1, keepdims=True))) + y
mod = tvm.IRModule.from_expr(y)
patterns = [
    ("npu.dense_relu", is_op("nn.relu")(is_op("nn.dense")(wildcard(), is_constant()))),
    ("npu.exp_mean", is_op("exp")(is_op("mean")(wildcard()))),
]


class Approximate(relay.ExprMutator):
    def visit_call(self, call):
        call = super().visit_call(call)
        return relay.sigmoid(*call.args) if getattr(call.op, "name", "") == "exp" else call


@tvm.transform.module_pass(opt_level=0)
def UseLookupTable(module, _):
    names = sorted(
        (variable.name_hint for variable in module.functions if "npu" in variable.name_hint), key=lambda n: (len(n), n)
    )
    functions = {var: Approximate().visit(f) if var.name_hint == names[2] else f for var, f in module.functions.items()}
    return relay.transform.InferType()(tvm.IRModule(functions))


steps = relay.transform
passes = [
    steps.InferType(),
    tvm.transform.Sequential(
        [steps.MergeComposite(patterns), steps.AnnotateTarget("npu"), steps.MergeCompilerRegions()], name="Annotate"
    ),
    steps.PartitionGraph(),
    tvm.transform.Sequential([UseLookupTable, steps.FoldConstant()], name="Lower"),
    steps.FastMath(),
]
