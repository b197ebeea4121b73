"""The models. Layers share their shapes, so that a deep model needs few kernels.

Keys have no bias, and no value feeds a layer norm alone: there, a dropped bias or a wrong scale would be sound.
Each model computes one value twice, so that EliminateCommonSubexpr has work to do.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import tvm
from dialect import IS_RELAY, const, emit, ir, module_of, op, typed

WIDTH = 8
IMAGE = (1, WIDTH, WIDTH, WIDTH)
PER_CHANNEL = (WIDTH, 1, 1)
CONV = {"padding": (1, 1, 1, 1), **({"channels": WIDTH, "kernel_size": (3, 3)} if IS_RELAY else {})}


class Layers:
    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.random = np.random.default_rng(0)

    def number(self, value: Any) -> Any:
        return const(value, self.dtype)

    def normal(self, spread: float, *shape: int) -> Any:
        return self.number(self.random.normal(0, spread, shape))

    def linear(self, x: Any, has_bias: bool = True) -> Any:
        product = op("nn.dense", x, self.normal(WIDTH**-0.5, WIDTH, WIDTH))
        return op("add", product, self.normal(0.2, WIDTH)) if has_bias else product

    def conv(self, x: Any, gain: float = 1.0) -> Any:
        return op("nn.conv2d", x, self.normal(gain * (9 * WIDTH) ** -0.5, WIDTH, WIDTH, 3, 3), **CONV)

    def conv_bias(self, x: Any) -> Any:
        return op("add", self.conv(x), self.normal(0.2, *PER_CHANNEL))

    def conv_norm(self, x: Any) -> Any:
        """The variances are well below 1, as in a trained network."""
        dtype = self.dtype if IS_RELAY else "float32"  # Relax cannot build a batch norm in half precision
        gamma, variance = self.random.uniform(0.5, 1.5, WIDTH), self.random.uniform(0.02, 0.2, WIDTH)
        beta, mean = self.random.normal(0, 0.2, WIDTH), self.random.normal(0, 0.05, WIDTH)
        args = (
            cast(self.conv(x, 0.25), self.dtype, dtype),
            *(const(part, dtype) for part in (gamma, beta, mean, variance)),
        )
        if IS_RELAY:
            return op("nn.batch_norm", *args)[0]
        return cast(emit(ir.TupleGetItem(op("nn.batch_norm", *args, axis=1, training=False), 0)), dtype, self.dtype)

    def layer_norm(self, x: Any) -> Any:
        dtype = "float32" if self.dtype == "bfloat16" and not IS_RELAY else self.dtype  # Relax has no such kernel
        gamma, beta = (
            const(self.random.uniform(0.5, 1.5, WIDTH), dtype),
            const(self.random.normal(0, 0.2, WIDTH), dtype),
        )
        return cast(op("nn.layer_norm", cast(x, self.dtype, dtype), gamma, beta, -1), dtype, self.dtype)

    def gelu(self, x: Any) -> Any:
        if not IS_RELAY:
            return op("nn.gelu", x)
        # Relay has no gelu, and no erf in half precision.
        erf = cast(op("erf", cast(x * self.number(0.5**0.5), self.dtype, "float32")), "float32", self.dtype)
        return x * (self.number(0.5) + erf * self.number(0.5))


def cast(x: Any, old: str, new: str) -> Any:
    return x if old == new else op("cast", x, new)


def average_pool(x: Any) -> Any:
    return op("nn.avg_pool2d", x, pool_size=(3, 3), padding=(1, 1, 1, 1), count_include_pad=False)


def cnn(dtype: str) -> Any:
    layers = Layers(dtype)

    def body(image: Any) -> Any:
        x = op("subtract", cast(image, "float32", dtype), layers.normal(0.2, *PER_CHANNEL))
        x = op("clip", layers.conv_bias(x), 0.0, 6.0)
        for _ in range(2):
            x = op("nn.relu", op("add", x, layers.conv_norm(op("nn.relu", layers.conv_norm(x)))))
        x = op("add", x, average_pool(layers.conv_bias(x)))
        x = op("add", op("add", x, layers.conv_bias(op("nn.relu", x))), layers.conv_bias(op("nn.relu", x)))
        logits = layers.linear(op("multiply", op("mean", op("nn.relu", x), axis=[2, 3]), layers.number(0.3)))
        return cast(op("nn.softmax", logits), dtype, "float32")

    return module_of(IMAGE, "float32", body)


def transformer(dtype: str) -> Any:
    """Two layers that normalise first. In Relax, the number of tokens is symbolic."""
    layers = Layers(dtype)

    def product(left: Any, right: Any, transposes: bool) -> Any:
        return op("nn.dense", left, right if transposes == IS_RELAY else op("transpose", right))

    def body(tokens: Any) -> Any:
        x = cast(tokens, "float32", dtype)
        for _ in range(2):
            normalised = layers.layer_norm(x)
            scores = product(layers.linear(normalised), layers.linear(normalised, has_bias=False), True)
            weights = op("nn.softmax", op("divide", scores, layers.number(WIDTH**0.5)))
            x = op("add", x, layers.linear(product(weights, layers.linear(normalised), False)))
            x = op("add", x, layers.linear(layers.gelu(layers.linear(layers.layer_norm(x)))))
        gated = op("add", layers.linear(op("nn.relu", x)), layers.linear(op("nn.relu", x)))
        return cast(gated, dtype, "float32")

    return module_of((12 if IS_RELAY else tvm.tirx.Var("tokens", "int64"), WIDTH), "float32", body)


class Quantised:
    """An int8 tensor, with a scale and a zero point that fit its values."""

    def __init__(self, random: Any, is_positive: bool = False) -> None:
        self.step = random.uniform(0.02, 0.03) * (1 if is_positive else 2)
        self.zero = int(random.integers(-120, -100) if is_positive else random.integers(-20, 20))
        self.tensor: Any = None

    @property
    def parameters(self) -> tuple[Any, Any]:
        return const(self.step, "float32"), const(self.zero, "int32" if IS_RELAY else "int8")

    def holding(self, tensor: Any) -> Quantised:
        self.tensor = tensor
        return self

    def quantize(self, x: Any) -> Quantised:
        return self.holding(op("qnn.quantize", x, *self.parameters))

    def dequantize(self) -> Any:
        return op("qnn.dequantize", self.tensor, *self.parameters)


def int8_weights(random: Any) -> tuple[Any, np.ndarray]:
    """A convolution's weights, and the scale of each output channel."""
    weights = random.normal(0, 45, (WIDTH, WIDTH, 3, 3)).round().clip(-127, 127)
    return const(weights, "int8"), random.uniform(0.7, 1.3, WIDTH) * (9 * WIDTH) ** -0.5 / 45


def qdq() -> Any:
    """Float operators between quantize and dequantize, as ONNX's quantiser writes them."""
    random = np.random.default_rng(0)

    def conv(x: Quantised, has_relu: bool) -> Quantised:
        weights, steps = int8_weights(random)
        zero = const(0, "int32") if IS_RELAY else const(np.zeros(WIDTH), "int8")
        y = op(
            "nn.conv2d", x.dequantize(), op("qnn.dequantize", weights, const(steps, "float32"), zero, axis=0), **CONV
        )
        bias = const(random.normal(0, 0.2, WIDTH if IS_RELAY else PER_CHANNEL), "float32")
        y = op("nn.bias_add" if IS_RELAY else "add", y, bias)
        return Quantised(random, has_relu).quantize(op("nn.relu", y) if has_relu else y)

    def body(image: Any) -> Any:
        x = conv(Quantised(random).quantize(image), True)
        for _ in range(2):
            x = Quantised(random).quantize(op("add", x.dequantize(), conv(conv(x, True), False).dequantize()))
        return Quantised(random).quantize(average_pool(x.dequantize())).dequantize()

    return module_of(IMAGE, "float32", body)


def int8() -> Any:
    """Integer convolutions with int32 sums. Relax has no qnn operators, so there the arithmetic is written out."""
    random = np.random.default_rng(0)

    def conv(x: Quantised, has_relu: bool) -> Quantised:
        (weights, steps), result = int8_weights(random), Quantised(random, has_relu)
        sum_steps = const(steps * x.step, "float32")
        bias = const(random.normal(0, 0.2, PER_CHANNEL) / (steps.mean() * x.step), "int32")
        scale, zero = x.parameters
        if IS_RELAY:
            none = const(0, "int32")
            sums = op("qnn.conv2d", x.tensor, weights, zero, none, scale, const(steps, "float32"), **CONV)
            y = op("qnn.requantize", sums + bias, sum_steps, none, *result.parameters, axis=1)
        else:
            centred = op("subtract", op("cast", x.tensor, "int16"), const(x.zero, "int16"))
            sums = op("add", op("nn.conv2d", centred, weights, out_dtype="int32", **CONV), bias)
            y = result.quantize(op("qnn.dequantize", sums, sum_steps, const(np.zeros(WIDTH), "int8"), axis=1)).tensor
        return result.holding(op("clip", y, result.zero, 127) if has_relu else y)

    def add(left: Quantised, right: Quantised) -> Quantised:
        result = Quantised(random)
        if not IS_RELAY:
            return result.quantize(op("add", left.dequantize(), right.dequantize()))
        parameters = *left.parameters, *right.parameters, *result.parameters
        return result.holding(op("qnn.add", left.tensor, right.tensor, *parameters))

    def body(image: Any) -> Any:
        x = conv(Quantised(random).holding(image), True)
        for _ in range(2):
            x = add(x, conv(conv(x, True), False))
        return op("nn.max_pool2d", x.tensor, pool_size=(2, 2), strides=(2, 2))

    return module_of(IMAGE, "int8", body)


def from_tflite(path: str) -> Any:
    import tflite

    module, weights = ir.frontend.from_tflite(tflite.Model.GetRootAsModel(Path(path).read_bytes(), 0))
    return typed(tvm.IRModule({"main": ir.build_module.bind_params_by_name(module["main"], weights)}))


def load(model: str) -> Any:
    """`model` is `qdq`, `int8`, a network and a dtype such as `cnn-float16`, or the path of a TFLite file."""
    with tvm.transform.PassContext() as context:
        context.override_instruments([])  # the passes that an importer runs are not part of a pipeline
        if model.endswith(".tflite"):
            return from_tflite(model)
        network, *dtype = model.split("-")
        networks: dict[str, Any] = {"cnn": cnn, "transformer": transformer, "qdq": qdq, "int8": int8}
        return networks[network](*dtype)
