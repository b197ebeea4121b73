"""Symbolic shapes, unusual dtypes, and each kind of type that Relay has."""

import tvm
from tvm import relay

Tensor = relay.TensorType
n, x, max_len, seq = (tvm.tir.SizeVar(name, "int32") for name in ("n", "x", "max_len", "seq"))
box = relay.GlobalTypeVar("Box")
content = relay.TypeVar("content")
mod = tvm.IRModule()
mod[box] = relay.TypeData(box, [content], [relay.Constructor("Full", [content], box)])
types = {
    "named": Tensor([max_len, x, seq, 8], "float32"),
    "double": Tensor([n * 2, (n + 1) // 2], "float32"),
    "wide": Tensor([tvm.tir.IntImm("int64", 3), relay.Any(), 2], "int4"),
    "float8": Tensor([5], "e4m3_float8"),
    "vector": Tensor([5], "float32x4"),
    "nested": relay.TupleType([Tensor([n], "bool"), relay.TupleType([Tensor([], "int64"), relay.TupleType([])])]),
    "function": relay.FuncType([Tensor([2])], Tensor([3])),
    "reference": relay.RefType(Tensor([2])),
    "box": box(Tensor([2])),
}
params = [relay.Var(name, ty) for name, ty in types.items()]
mod["typed"] = relay.Function(params, relay.Tuple(params))
data = relay.var("data", shape=(4, 4))
mod["main"] = relay.Function([data], relay.exp(relay.annotation.stop_fusion(relay.tanh(data + relay.const(1.0)))))
passes = [relay.transform.InferType(), relay.transform.FuseOps(2)]
