"""A Llama-style decoder in Relax's `nn`, with a symbolic length. `decoder` gives the module."""

from tvm import relax, te, tirx
from tvm.relax.frontend import nn
from tvm.relax.frontend.nn import op

WIDTH, HEADS, KV_HEADS, HEAD, HIDDEN, GROUP = 64, 4, 2, 16, 192, 32


def call(function, *arguments):
    return nn.wrap_nested(function(*(getattr(value, "_expr", value) for value in arguments)), "value")


class FourBitLinear(nn.Module):
    """Eight weights in a word, and a scale for each group. A kernel unpacks them, or operators do."""

    def __init__(self, inputs, outputs, has_kernel):
        self.inputs, self.outputs, self.has_kernel = inputs, outputs, has_kernel
        self.words = nn.Parameter((outputs, inputs // 8), "uint32")
        self.scales = nn.Parameter((outputs, inputs // GROUP), "float32")

    def unpack(self, words, scales):
        def weight(row, column):
            bits = (words[row, column // 8] >> (column % 8 * 4).astype("uint32")) & tirx.const(15, "uint32")
            return (bits.astype("float32") - 7) * scales[row, column // GROUP]

        return te.compute((self.outputs, self.inputs), weight, name="unpack")

    def forward(self, x):
        if self.has_kernel:
            weight = op.tensor_expr_op(self.unpack, "unpack", [self.words, self.scales])
        else:
            shifts = relax.const([*range(0, 32, 4)], "uint32")
            bits = call(relax.op.right_shift, op.unsqueeze(self.words, -1), shifts)
            bits = call(relax.op.bitwise_and, bits, relax.const(15, "uint32"))
            groups = op.reshape(op.astype(bits, "float32"), (self.outputs, self.inputs // GROUP, GROUP))
            weight = op.reshape((groups - 7.0) * op.unsqueeze(self.scales, -1), (self.outputs, self.inputs))
        return op.matmul(x, op.permute_dims(weight))


class Norm(nn.Module):
    def __init__(self):
        self.weight = nn.Parameter((WIDTH,), "float32")

    def forward(self, x):
        return x * call(relax.op.rsqrt, call(relax.op.mean, x * x, -1, True) + 1e-5) * self.weight


def rotated(x, cos, sin):
    low, high = op.split(x, 2, axis=-1)
    return x * cos + op.concat([op.negative(high), low], dim=-1) * sin


class Layer(nn.Module):
    def __init__(self, linear, is_decomposed):
        self.is_decomposed = is_decomposed
        self.first, self.second = (Norm() if is_decomposed else nn.RMSNorm(WIDTH, -1, bias=False) for _ in "12")
        self.q, self.k, self.v = (linear(WIDTH, heads * HEAD) for heads in (HEADS, KV_HEADS, KV_HEADS))
        self.o, self.down = linear(WIDTH, WIDTH), linear(HIDDEN, WIDTH)
        if is_decomposed:
            self.gate, self.up = linear(WIDTH, HIDDEN), linear(WIDTH, HIDDEN)
        else:
            self.gate_up = linear(WIDTH, 2 * HIDDEN)

    def attend(self, q, k, v):
        k, v = (op.repeat(value, HEADS // KV_HEADS, axis=2) for value in (k, v))
        if not self.is_decomposed:
            return call(relax.op.nn.attention, q, k, v)
        q, k, v = (op.permute_dims(value, [0, 2, 1, 3]) for value in (q, k, v))
        scores = op.matmul(q, op.permute_dims(k, [0, 1, 3, 2])) / HEAD**0.5
        return op.permute_dims(op.matmul(op.softmax(scores, -1), v), [0, 2, 1, 3])

    def forward(self, x, cos, sin):
        length, normal = x.shape[1], self.first(x)
        q, k, v = (
            op.reshape(linear(normal), (1, length, heads, HEAD))
            for linear, heads in ((self.q, HEADS), (self.k, KV_HEADS), (self.v, KV_HEADS))
        )
        attended = self.attend(rotated(q, cos, sin), rotated(k, cos, sin), v)
        x = x + self.o(op.reshape(attended, (1, length, WIDTH)))
        normal = self.second(x)
        if self.is_decomposed:
            gate = self.gate(normal)
            return x + self.down(gate * op.sigmoid(gate) * self.up(normal))
        gate, up = op.split(self.gate_up(normal), 2, axis=-1)
        return x + self.down(op.silu(gate) * up)


class Decoder(nn.Module):
    def __init__(self, linear, is_decomposed):
        self.embedding = nn.Embedding(100, WIDTH)
        self.layers = nn.ModuleList([Layer(linear, is_decomposed) for _ in range(2)])
        self.head = linear(WIDTH, 100)

    def prefill(self, tokens, cos, sin):
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x, cos, sin)
        return self.head(x)


def decoder(is_decomposed=False, has_four_bits=False):
    def linear(inputs, outputs):
        if has_four_bits:
            return FourBitLinear(inputs, outputs, has_kernel=not is_decomposed)
        return nn.Linear(inputs, outputs, bias=False)

    table = nn.spec.Tensor([1, "n", 1, HEAD], "float32")
    inputs = {"tokens": nn.spec.Tensor([1, "n"], "int32"), "cos": table, "sin": table}
    return Decoder(linear, is_decomposed).export_tvm({"prefill": inputs})[0]
