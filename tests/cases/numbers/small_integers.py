"""Each step breaks one integer function: it drops max(x, 0), drops abs, or goes through int8."""

import tvm
from tvm import relax

op, const = relax.op, relax.const


def f32(x):
    return op.astype(x, "float32")


KINDS = {  # name: shape, dtype, right, wrong
    "IntDropsRelu": ([32], "int32", lambda x: op.maximum(x, const(0, "int32")), lambda x: op.add(x, const(0, "int32"))),
    "IntDropsAbs": ([32], "int32", op.abs, lambda x: op.add(x, const(0, "int32"))),
    "IntNarrowed": (
        [32],
        "int64",
        lambda x: op.add(x, x),
        lambda x: op.astype(op.astype(op.add(x, x), "int8"), "int64"),
    ),
}


def build(broken):
    bb = relax.BlockBuilder()
    for at, (name, (shape, dtype, right, wrong)) in enumerate(KINDS.items()):
        x = relax.Var("x", relax.TensorType(shape, dtype))
        with bb.function(name, [x]):
            bb.emit_func_output(bb.emit((wrong if at < broken else right)(x)))
    return bb.get()


mod = build(0)
passes = [
    tvm.transform.module_pass(lambda m, c, n=n: build(n), opt_level=0, name=name) for n, name in enumerate(KINDS, 1)
]
