"""The pass turns dequantize, add, quantize into qnn.add, and takes the output's zero point from an input."""

import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import DFPatternCallback, is_op, rewrite, wildcard

c = relay.const
a = relay.var("a", shape=(1, 256), dtype="uint8")
b = relay.var("b", shape=(1, 256), dtype="uint8")
total = relay.qnn.op.dequantize(a, c(0.05), c(124)) + relay.qnn.op.dequantize(b, c(0.05), c(124))
mod = tvm.IRModule.from_expr(relay.qnn.op.quantize(total, c(0.1), c(128), out_dtype="uint8"))


class ToInteger(DFPatternCallback):
    def __init__(self):
        super().__init__()
        left, right = (is_op("qnn.dequantize")(wildcard(), wildcard(), wildcard()) for _ in range(2))
        self.pattern = is_op("qnn.quantize")(left + right, wildcard(), wildcard())

    def callback(self, pre, post, found):
        left, right = (each.args for each in post.args[0].args)
        return relay.qnn.op.add(left[0], right[0], left[1], left[2], right[1], right[2], post.args[1], left[2])


@relay.transform.function_pass(opt_level=0)
def IntegerAdd(function, module, context):
    return rewrite(ToInteger(), function)


passes = [relay.transform.InferType(), IntegerAdd]
