"""Symbolic shapes, unusual dtypes, and each kind of type that Relax has."""

import tvm
from tvm import relax
from tvm.relax.dpl import is_op, wildcard

tir = tvm.tirx if hasattr(tvm, "tirx") else tvm.tir
Tensor, Tuple, Shape, Function = (
    getattr(relax, f"{name}StructInfo", None) or getattr(relax, f"{name}Type")
    for name in ("Tensor", "Tuple", "Shape", "Func")
)
n, x, max_len, seq = (tir.Var(name, "int64") for name in ("n", "x", "max_len", "seq"))
types = {
    "named": Tensor([max_len, x, seq, 8], "float32"),
    "half": Tensor([n, 3], "float16"),
    "double": Tensor([n * 2, (n + 1) // 2], "float32"),
    "limited": Tensor([tir.max(n - max_len, 4), tir.min(x, seq) % 3], "int4"),
    "chosen": Tensor([tir.Select(n > 1, n, x), tir.Var("narrow", "int32").astype("int64")], "bool"),
    "float8": Tensor([5], "float8_e4m3fn"),
    "float4": Tensor([5], "float4_e2m1fn"),
    "vector": Tensor([5], "float32x4"),
    "no_rank": Tensor(None, "float32"),
    "no_sizes": Tensor(None, "bfloat16", ndim=2),
    "no_dtype": Tensor([2, 3], None),
    "nested": Tuple([Tensor([(n + 1) // 2], "int8"), Tuple([Tensor([], "int64"), Tuple([])]), Shape([n, 2])]),
    "function": Function([Tensor([n], "float32")], Tensor([n, max_len], "float32")),
}
params = [relax.Var(name, ty) for name, ty in types.items()]
builder = relax.BlockBuilder()
with builder.function("main", params):
    with builder.dataflow():
        flat = builder.emit(relax.op.reshape(builder.emit(relax.op.exp(params[0])), [max_len * x * seq * 8]))
        total = builder.emit_output(relax.op.sum(flat))
    builder.emit_func_output(total)
mod = builder.get()
passes = [relax.transform.FuseOpsByPattern([("npu.exp", is_op("relax.exp")(wildcard()))], annotate_codegen=True)]
