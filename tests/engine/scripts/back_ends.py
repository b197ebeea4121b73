"""A float and an int8 network, and what a back end's own function makes of them on bare TVM.

Run it with a model's name and MODULE:FUNCTION pairs. It prints the regions and the operators of each target.
"""

import importlib.util
import json
import sys
from collections import Counter

import numpy as np
import tvm

IS_RELAY = importlib.util.find_spec("tvm.relay") is not None
ir = importlib.import_module("tvm.relay" if IS_RELAY else "tvm.relax")
random = np.random.default_rng(0)


def weight(*shape, dtype="float32"):
    return ir.const(random.uniform(1, 4, shape).astype(dtype))


def relay_float():
    nn, x = ir.nn, ir.var("x", shape=(1, 8, 16, 16))
    conv = nn.conv2d(x, weight(8, 8, 3, 3), padding=1, channels=8, kernel_size=3)
    y = nn.relu(nn.batch_norm(conv, *(weight(8) for _ in range(4)))[0])
    y = nn.relu(nn.bias_add(nn.conv2d(y, weight(8, 8, 1, 1), channels=8, kernel_size=1), weight(8))) + x
    y = nn.batch_flatten(nn.dropout(nn.max_pool2d(ir.erf(y), (2, 2), (2, 2))))
    return tvm.IRModule.from_expr(nn.softmax(nn.dense(y, weight(16, 512), units=16) + weight(16)))


def relay_int8():
    qnn, c, y = ir.qnn.op, ir.const, ir.var("x", shape=(1, 8, 8, 4), dtype="int8")

    def rescaled(value):
        biased = ir.nn.bias_add(value, weight(4, dtype="int32"), axis=-1)
        return ir.clip(qnn.requantize(biased, c(0.01), c(0), c(0.1), c(-128), out_dtype="int8"), -128, 127)

    for padding in ((0, 1), (0, 0)):
        y = ir.nn.pad(y, [(0, 0), padding, padding, (0, 0)], c(-128, "int8")) if any(padding) else y
        layouts = {"data_layout": "NHWC", "kernel_layout": "HWIO"}
        y = rescaled(
            qnn.conv2d(y, weight(3, 3, 4, 4, dtype="int8"), c(-128), c(0), c(0.1), c(0.1), (3, 3), 4, **layouts)
        )
    y = ir.reshape(ir.nn.max_pool2d(y, (2, 2), layout="NHWC"), (1, -1))
    return tvm.IRModule.from_expr(rescaled(qnn.dense(y, weight(4, 64, dtype="int8"), c(-128), c(0), c(0.1), c(0.1), 4)))


def relax_model(dtype):
    op, builder = ir.op, ir.BlockBuilder()
    x = ir.Var("x", ir.TensorType((1, 16, 16, 16), dtype))
    wide = "int32" if dtype == "int8" else None
    with builder.function("main", [x]):
        with builder.dataflow():
            layouts = {"data_layout": "NHWC", "kernel_layout": "OHWI", "out_dtype": wide}
            y = op.nn.relu(op.nn.conv2d(x, weight(16, 3, 3, 16, dtype=dtype), padding=1, **layouts))
            y = op.reshape(op.astype(y, dtype), (256, 16))
            for inner, width in ((16, 32), (32, 64)):  # no two composites are equal, so `count` meets each
                y = op.matmul(y, op.permute_dims(weight(width, inner, dtype=dtype)), out_dtype=wide)
                y = op.astype(op.nn.relu(y + weight(width, dtype=wide or dtype)), dtype)
            result = builder.emit_output(op.nn.softmax(op.astype(y, "float32")))
        builder.emit_func_output(result)
    return builder.get()


def floats():
    return relay_float() if IS_RELAY else relax_model("float16")


def integers():
    return relay_int8() if IS_RELAY else relax_model("int8")


def count(mod, function, target, regions, operators):
    def visit(expr):
        if not isinstance(expr, ir.Call):
            return
        if isinstance(expr.op, tvm.ir.Op):
            operators[target] += 1
        elif isinstance(expr.op, tvm.ir.GlobalVar):
            attrs = dict(mod[expr.op].attrs or {})
            own = str(attrs.get("Compiler") or attrs.get("Codegen") or "")
            regions.update([own] if own else [])
            count(mod, mod[expr.op], own or target, regions, operators)

    ir.analysis.post_order_visit(function, visit)


if __name__ == "__main__":
    found = {}
    for place in sys.argv[2:]:
        module, name = place.split(":")
        result = getattr(importlib.import_module(module), name)(globals()[sys.argv[1]]())
        found[place] = Counter(), Counter()
        count(result, result["main"], "", *found[place])
    print(json.dumps(found))
