"""Builds an ONNX transformer with a given number of nodes, in the form that PyTorch's exporter writes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TOKENS, HEADS, WIDTH = 16, 4, 64


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.weights: list[Any] = []
        self.rng = np.random.default_rng(0)

    def op(self, kind: str, *inputs: str, **attrs: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [f"{name}_out"], name, **attrs))
        return f"{name}_out"

    def constant(self, value: Any, dtype: str = "float32") -> str:
        self.weights.append(numpy_helper.from_array(np.array(value, dtype), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape: int) -> str:
        return self.constant(self.rng.normal(size=shape) * 0.1)

    def linear(self, x: str) -> str:
        return self.op("Add", self.op("MatMul", x, self.weight(WIDTH, WIDTH)), self.weight(WIDTH))

    def heads(self, x: str, *order: int) -> str:
        split = self.op("Reshape", self.linear(x), self.constant([1, TOKENS, HEADS, -1], "int64"))
        return self.op("Transpose", split, perm=order)

    def norm(self, x: str) -> str:
        centred = self.op("Sub", x, self.op("ReduceMean", x, axes=[-1]))
        variance = self.op("ReduceMean", self.op("Mul", centred, centred), axes=[-1])
        scaled = self.op("Div", centred, self.op("Sqrt", self.op("Add", variance, self.constant(1e-5))))
        return self.op("Add", self.op("Mul", scaled, self.weight(WIDTH)), self.weight(WIDTH))

    def layer(self, x: str) -> str:
        scores = self.op("MatMul", self.heads(x, 0, 2, 1, 3), self.heads(x, 0, 2, 3, 1))
        attention = self.op("Softmax", self.op("Add", self.op("Div", scores, self.constant(4)), "mask"), axis=-1)
        mixed = self.op("Transpose", self.op("MatMul", attention, self.heads(x, 0, 2, 1, 3)), perm=[0, 2, 1, 3])
        merged = self.op("Reshape", mixed, self.constant([1, TOKENS, WIDTH], "int64"))
        x = self.norm(self.op("Add", x, self.linear(merged)))
        return self.norm(self.op("Add", x, self.linear(self.op("Relu", self.linear(x)))))


def write_transformer(path: Path, nodes: int) -> Path:
    builder, x = _Builder(), "x"
    while len(builder.nodes) < nodes:
        x = builder.layer(x)
    shapes = {"x": [1, TOKENS, WIDTH], "mask": [1, 1, 1, TOKENS], x: [1, TOKENS, WIDTH]}
    *inputs, output = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items())
    graph = helper.make_graph(builder.nodes, "transformer", inputs, [output], builder.weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path
