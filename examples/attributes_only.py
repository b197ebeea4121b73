"""Functions that differ only in their attributes.

The second step swaps MergeComposite's result for the module that a test might build by hand. The graphs look
alike, and assert_structural_equal would fail. Open Diff on that step: the table lists the two attributes.
"""

import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_op, wildcard

a, b = relay.var("a", shape=(4, 4)), relay.var("b", shape=(4, 4))
mod = relay.transform.InferType()(tvm.IRModule.from_expr(relay.nn.relu(a + b)))


@tvm.transform.module_pass(opt_level=0, name="BuiltByHand")
def built_by_hand(module, context):
    p, q = relay.var("p", shape=(4, 4)), relay.var("q", shape=(4, 4))
    inner = (
        relay.Function([p, q], relay.nn.relu(p + q)).with_attr("Composite", "npu.add_relu").with_attr("Primitive", 1)
    )
    return relay.transform.InferType()(tvm.IRModule.from_expr(inner(a, b)))


pattern = is_op("nn.relu")(is_op("add")(wildcard(), wildcard()))
passes = [relay.transform.MergeComposite([("npu.add_relu", pattern)]), built_by_hand]
