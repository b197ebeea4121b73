"""A small language model and a small image model through the default pipeline, on any release with Relax's `nn`."""

import tvm
from tvm import relax
from tvm.relax.frontend import nn
from tvm.relax.frontend.nn import op, spec


class M(nn.Module):
    def __init__(self):
        self.e = nn.Embedding(16, 8)
        self.q = nn.Linear(8, 8, bias=False)
        self.n = nn.RMSNorm(8, -1, bias=False)
        self.o = nn.Linear(8, 4)
        self.cache = nn.KVCache(16, [8])
        self.c = nn.Conv2D(2, 2, 3)
        self.l = nn.LayerNorm(8)

    def forward(self, x: nn.Tensor, total: tvm.tirx.Var):
        q = self.q(self.n(self.e(x)))
        self.cache.append(q)
        k = self.cache.view(total)
        return self.o(op.silu(op.matmul(op.softmax(op.matmul(q, op.permute_dims(k)) * 0.5), k)))

    def see(self, x: nn.Tensor):
        y = op.relu(self.c(x))
        y = op.wrap_nested(relax.op.clip(relax.op.nn.max_pool2d(y._expr, (2, 2), (2, 2)), 0, 6.0), "p")
        a, b = op.split(op.gelu(self.l(op.reshape(y, [4, 8]))), 2, axis=1)
        a = op.wrap_nested(relax.op.strided_slice(relax.op.nn.pad(a._expr, [0, 0, 1, 1]), [1], [0], [4]), "s")
        return op.sum(op.concat([a, b], 0), axis=1).astype("float16") + op.zeros([8], "float16")


mod = M().export_tvm(
    {"forward": {"x": spec.Tensor(["n"], "int32"), "total": int}, "see": {"x": spec.Tensor([1, 2, 10, 10], "float32")}}
)[0]
with tvm.target.Target("llvm") as t:
    relax.get_default_pipeline(t)(mod)
