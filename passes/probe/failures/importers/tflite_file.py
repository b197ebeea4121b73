"""A TFLite file that Relay's importer refuses."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import tflite

from ....protocol.job import SourceFile
from ...dialect import Dialect
from ...dialects.tflite_graph import OUTPUTS, keep_operators, operator_name, replace_tensors, tensor_names
from .model_file import FileGraph, FileNode, FileType, Frames, ModelFile


def _names(enum: Any) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if isinstance(value, int)}


class TfliteFile(ModelFile):
    importer = "from_tflite"

    def __init__(self, source: SourceFile, shapes: dict[str, list[int]], dialect: Dialect) -> None:
        with open(source.path, "rb") as file:
            self._content = file.read()
        self._shapes, self._dialect = shapes, dialect
        self._model = model = tflite.Model.GetRootAsModel(self._content, 0)
        self._subgraph = subgraph = model.Subgraphs(0)
        self._operators = [subgraph.Operators(number) for number in range(subgraph.OperatorsLength())]
        names, dtypes = tensor_names(subgraph), _names(tflite.TensorType)
        self.graph = graph = FileGraph(
            inputs=[names[index] for index in subgraph.InputsAsNumpy()],
            outputs=[names[index] for index in subgraph.OutputsAsNumpy()],
        )
        for index, name in enumerate(names):
            tensor = subgraph.Tensors(index)
            shape = shapes.get(name) or [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]
            graph.types[name] = FileType((*map(int, shape),), dtypes.get(tensor.Type(), "").lower())
        for operator in self._operators:
            inputs = [names[at] for at in map(operator.Inputs, range(operator.InputsLength())) if at >= 0]
            outputs = [names[at] for at in map(operator.Outputs, range(operator.OutputsLength()))]
            op = operator_name(model.OperatorCodes(operator.OpcodeIndex()))
            graph.nodes.append(FileNode("".join(outputs[:1]), op, inputs, outputs, _options(operator)))

    def unsupported(self, frames: Frames) -> list[str]:
        converter = next((frame["self"] for frame in frames if hasattr(frame.get("self"), "convert_map")), None)

        def is_converted(operator: Any) -> bool:
            with suppress(NotImplementedError):
                return converter is None or converter.get_op_code_str(operator) in converter.convert_map
            return False

        return [node.op for node, operator in zip(self.graph.nodes, self._operators) if not is_converted(operator)]

    def node_in(self, frames: Frames) -> int | None:
        return next((frame["op_idx"] for frame in frames if "op_idx" in frame), None)

    def imported(self, kept: list[int]) -> Any:
        """A copy of the file lists only these operators."""
        content, table = bytearray(self._content), self._subgraph._tab
        operators = [self._operators[number] for number in kept]
        read = {index for operator in operators for index in map(operator.Inputs, range(operator.InputsLength()))}
        results = [int(index) for operator in operators for index in operator.OutputsAsNumpy() if index not in read]
        replace_tensors(content, table, OUTPUTS, results)
        keep_operators(content, self._subgraph, kept)
        return self._dialect.from_tflite(tflite.Model.GetRootAsModel(bytes(content), 0), self._shapes)


def _options(operator: Any) -> dict[str, Any]:
    """The generated classes have a method without arguments for each option."""
    kind, table = (
        getattr(tflite, _names(tflite.BuiltinOptions).get(operator.BuiltinOptionsType(), ""), None),
        operator.BuiltinOptions(),
    )
    if not isinstance(kind, type) or table is None:
        return {}
    options = kind()
    options.Init(table.Bytes, table.Pos)
    methods = (
        name for name, method in vars(kind).items() if getattr(getattr(method, "__code__", None), "co_argcount", 0) == 1
    )
    return {name: getattr(options, name)() for name in methods if not name.endswith(("AsNumpy", "Length", "IsNone"))}
