"""A Llama-style decoder with a symbolic length and a cache, through the default pipeline."""

from tvm import relax
from tvm.relax.frontend import nn
from tvm.relax.frontend.nn import op

HIDDEN, HEADS, WORDS = 64, 4, 100


class Layer(nn.Module):
    def __init__(self):
        self.input_norm = nn.RMSNorm(HIDDEN, -1, bias=False)
        self.qkv_proj = nn.Linear(HIDDEN, 3 * HIDDEN, bias=False)
        self.o_proj = nn.Linear(HIDDEN, HIDDEN, bias=False)
        self.post_norm = nn.RMSNorm(HIDDEN, -1, bias=False)
        self.gate_proj = nn.Linear(HIDDEN, 176, bias=False)
        self.up_proj = nn.Linear(HIDDEN, 176, bias=False)
        self.down_proj = nn.Linear(176, HIDDEN, bias=False)

    def forward(self, x, past):
        length = x.shape[1]
        parts = op.split(self.qkv_proj(self.input_norm(x)), 3, axis=-1)
        q, k, v = (op.permute_dims(op.reshape(t, (1, length, HEADS, 16)), [0, 2, 1, 3]) for t in parts)
        if past is not None:
            k, v = op.concat([past, k], 2), op.concat([past, v], 2)
        scores = op.softmax(op.matmul(q, op.permute_dims(k, [0, 1, 3, 2])) * 0.25)
        x = x + self.o_proj(op.reshape(op.permute_dims(op.matmul(scores, v), [0, 2, 1, 3]), (1, length, HIDDEN)))
        h = self.post_norm(x)
        return x + self.down_proj(op.silu(self.gate_proj(h)) * self.up_proj(h))


class Llama(nn.Module):
    def __init__(self):
        self.embed = nn.Embedding(WORDS, HIDDEN)
        self.layers = nn.ModuleList([Layer(), Layer()])
        self.lm_head = nn.Linear(HIDDEN, WORDS, bias=False)

    def decode(self, ids, past):
        x = self.embed(ids)
        for layer in self.layers:
            x = layer(x, past)
        return self.lm_head(x)

    def prefill(self, ids):
        return self.decode(ids, None)


spec = {
    "prefill": {"ids": nn.spec.Tensor([1, "seq_len"], "int32")},
    "decode": {"ids": nn.spec.Tensor([1, 1], "int32"), "past": nn.spec.Tensor([1, HEADS, "past_len", 16], "float32")},
}
mod, _ = Llama().export_tvm(spec)
mod["prefill"] = mod["prefill"].with_attr("tir_var_upper_bound", {"seq_len": 128})
passes = [relax.get_pipeline("zero"), relax.get_pipeline("default_build")]
