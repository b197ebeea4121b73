"""Runs a TFLite model in the TFLite interpreter, with its reference kernels and no delegate."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any, Sequence

from ....protocol.job import SourceFile
from ...dialects.tflite_graph import INPUTS, OUTPUTS, keep_operators, operator_name, replace_tensors, tensor_names
from ...models import install_command
from .reference import (
    IS_RANDOM,
    Evaluated,
    ModelInput,
    ModelNode,
    ModelValues,
    NoReference,
    NotInstalled,
    Reference,
    refusals_of,
)

_PACKAGES = ("ai_edge_litert", "tflite_runtime")  # the second is the first's earlier name
_OWN_CUSTOM_OP = "TFLite_Detection_PostProcess"  # built into the interpreter
_UNPACKING = ("DEQUANTIZE", "DENSIFY")  # of a weight, these are how the file stores it
_RANDOM = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")


class TfliteReference(Reference):
    name = "the TFLite interpreter"

    def __init__(self, source: SourceFile) -> None:
        import tflite

        package = next(filter(importlib.util.find_spec, _PACKAGES), None)
        if package is None:
            raise NotInstalled(f"{self.name} is not installed. To get it, run `{install_command('ai-edge-litert')}`")
        with open(source.path, "rb") as file:
            self._content = file.read()
        with refusals_of(self.name):
            model = tflite.Model.GetRootAsModel(self._content, 0)
            self._graph = graph = model.Subgraphs(0)
            self._names = tensor_names(graph)
            self._indices = {name: index for index, name in enumerate(self._names)}
            ops = [_operator(model.OperatorCodes(index)) for index in range(model.OperatorCodesLength())]
            self._library = importlib.import_module(f"{package}.interpreter")
            self.inputs = [
                ModelInput(self._names[one["index"]], (*map(int, one["shape"]),), one["dtype"].__name__)
                for one in self._interpreter(self._content).get_input_details()
            ]
            self.outputs = [self._names[index] for index in graph.OutputsAsNumpy()]
            self._read_nodes(ops)

    def _read_nodes(self, ops: list[str]) -> None:
        """An operator has no name, so it goes by that of its first result."""
        self.nodes = []
        self._operators: dict[str, list[int]] = {}  # that make a value: those that unpack its weights, and its own
        computed = {one.name for one in self.inputs}
        for position in range(self._graph.OperatorsLength()):
            operator = self._graph.Operators(position)
            indices = (operator.Inputs(place) for place in range(operator.InputsLength()))
            read = [*dict.fromkeys(self._names[index] for index in indices if index >= 0)]
            op, outputs = ops[operator.OpcodeIndex()], [self._names[index] for index in operator.OutputsAsNumpy()]
            unpacking = [at for name in read if name not in computed for at in self._operators.get(name, ())]
            self._operators.update(dict.fromkeys(outputs, [*sorted(set(unpacking)), position]))
            if op not in _UNPACKING or computed.intersection(read):
                inputs = tuple(name for name in read if name in computed)
                scales = self._graph.Tensors(operator.Outputs(0)).Quantization()
                is_quantised = bool(scales and scales.ScaleLength())
                self.nodes.append(ModelNode(outputs[0], op, inputs, (*outputs,), is_quantised, op == "CAST"))
                computed.update(outputs)

    def _interpreter(self, content: bytes) -> Any:
        resolver = self._library.OpResolverType.BUILTIN_REF
        return self._library.Interpreter(model_content=content, experimental_op_resolver_type=resolver)

    def _invoke(self, content: bytes, inputs: ModelValues, outputs: Sequence[str]) -> list[Any]:
        interpreter = self._interpreter(content)  # a new one, since a model may keep state
        for one in interpreter.get_input_details():
            if (shape := inputs[self._names[one["index"]]].shape) != tuple(one["shape"]):
                interpreter.resize_tensor_input(one["index"], shape)
        interpreter.allocate_tensors()
        for name, array in inputs.items():
            interpreter.set_tensor(self._indices[name], array)
        interpreter.invoke()
        return [interpreter.get_tensor(self._indices[name]) for name in outputs]

    def run(self, inputs: ModelValues) -> list[Any]:
        with refusals_of(self.name):
            return self._invoke(self._content, inputs, self.outputs)

    def evaluate(self, node: ModelNode, operands: ModelValues) -> Evaluated:
        """The interpreter cannot run a part of a model, so it gets a copy that lists no other operator."""
        content = bytearray(self._content)
        self._replace_tensors(content, INPUTS, node.inputs)
        self._replace_tensors(content, OUTPUTS, node.outputs)
        keep_operators(content, self._graph, self._operators[node.outputs[0]])
        with refusals_of(self.name, node):
            results = self._invoke(bytes(content), operands, node.outputs)
        return Evaluated(dict(zip(node.outputs, results)), IS_RANDOM if node.op in _RANDOM else None)

    def save_with_outputs(self, names: list[str], path: str) -> None:
        content = bytearray(self._content)
        self._replace_tensors(content, OUTPUTS, [*self.outputs, *names])
        with open(path, "wb") as file:
            file.write(content)

    def _replace_tensors(self, content: bytearray, vector: int, names: Sequence[str]) -> None:
        replace_tensors(content, self._graph._tab, vector, [self._indices[name] for name in names])


def _operator(code: Any) -> str:
    """Refuses a custom operator. For a Flex operator, the interpreter would look for TensorFlow and run it there."""
    if (custom := (code.CustomCode() or b"").decode()) not in ("", _OWN_CUSTOM_OP):
        raise NoReference(f"the model has the custom operator {custom}, and passlens loads no code for a model")
    return operator_name(code)
