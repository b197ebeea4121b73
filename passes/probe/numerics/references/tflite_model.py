"""Runs a TFLite model in the TFLite interpreter, with its reference kernels and no delegate."""

from __future__ import annotations

import importlib
import importlib.util
import struct
from typing import Any, Iterator

from ....protocol.job import SourceFile
from ...dialects.models import install_command
from .reference import Arrays, ModelInput, ModelNode, NoReference, Reference, refusals_of

_PACKAGES = ("ai_edge_litert", "tflite_runtime")  # the second is the first's earlier name
_OWN_CUSTOM_OP = "TFLite_Detection_PostProcess"  # built into the interpreter
_UNPACKING = ("DEQUANTIZE", "DENSIFY")  # of a weight, these are how the file stores it
_OUTPUTS_FIELD = 8  # its offset in the vtable of a SubGraph
_RANDOM = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")


class TfliteReference(Reference):
    name = "the TFLite interpreter"

    def __init__(self, source: SourceFile) -> None:
        import tflite

        package = next(filter(importlib.util.find_spec, _PACKAGES), None)
        if package is None:
            raise NoReference(f"{self.name} is not installed. To get it, run: {install_command('ai-edge-litert')}")
        with open(source.path, "rb") as file:
            self._content = file.read()
        with refusals_of(self.name):
            model = tflite.Model.GetRootAsModel(self._content, 0)
            graph = model.Subgraphs(0)
            names = [(graph.Tensors(index).Name() or b"").decode() for index in range(graph.TensorsLength())]
            self._indices = {name: index for index, name in enumerate(names)}
            ops = [_operator(model.OperatorCodes(index)) for index in range(model.OperatorCodesLength())]
            operators = [graph.Operators(index) for index in range(graph.OperatorsLength())]
            nodes = [_node(operator, ops[operator.OpcodeIndex()], names) for operator in operators]
            self._library = importlib.import_module(f"{package}.interpreter")
            details = self._interpreter().get_input_details()
        self.inputs = [ModelInput(one["name"], (*map(int, one["shape"]),), one["dtype"].__name__) for one in details]
        self.outputs = [names[index] for index in graph.OutputsAsNumpy()]
        results = [*(one.name for one in self.inputs), *(name for node in nodes for name in node.outputs)]
        computed = {name for node in nodes if node.op != "DENSIFY" for name in node.outputs} | {
            *results[: len(details)]
        }
        self._nodes = [node for node in nodes if node.op not in _UNPACKING or computed.intersection(node.inputs)]
        if len(set(results)) < len(results):
            raise NoReference("two of the model's tensors have the same name")

    def _interpreter(self) -> Any:
        return self._library.Interpreter(
            model_content=self._content,
            experimental_op_resolver_type=self._library.OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )

    def run(self, inputs: Arrays) -> Iterator[tuple[ModelNode, Arrays]]:
        """The interpreter cannot stop between nodes, so it holds all of their results at once."""
        with refusals_of(self.name):
            interpreter = self._interpreter()  # a new one, since a model may keep state
            places = {one["name"]: one["index"] for one in interpreter.get_input_details()}
            for one in self.inputs:
                if inputs[one.name].shape != one.shape:
                    interpreter.resize_tensor_input(places[one.name], inputs[one.name].shape)
            interpreter.allocate_tensors()
            for name, array in inputs.items():
                interpreter.set_tensor(places[name], array)
            interpreter.invoke()
            for node in self._nodes:
                yield node, {name: interpreter.get_tensor(self._indices[name]) for name in node.outputs}

    def save_with_outputs(self, names: list[str], path: str) -> None:
        """A flatbuffer's vector cannot grow in place, so a new one is appended, and the subgraph points to that."""
        import tflite

        table = tflite.Model.GetRootAsModel(self._content, 0).Subgraphs(0)._tab
        field, content = table.Pos + table.Offset(_OUTPUTS_FIELD), bytearray(self._content)
        content += bytes(-len(content) % 4)
        struct.pack_into("<I", content, field, len(content) - field)
        indices = [self._indices[name] for name in (*self.outputs, *names)]
        with open(path, "wb") as file:
            file.write(content + struct.pack(f"<I{len(indices)}i", len(indices), *indices))


def _operator(code: Any) -> str:
    """Refuses a custom operator. For a Flex operator, the interpreter would look for TensorFlow and run it there."""
    import tflite

    if (custom := (code.CustomCode() or b"").decode()) not in ("", _OWN_CUSTOM_OP):
        raise NoReference(f"the model has the custom operator {custom}, and passlens loads no code for a model")
    return custom or str(tflite.opcode2name(max(code.BuiltinCode(), code.DeprecatedBuiltinCode())))


def _node(operator: Any, op: str, names: list[str]) -> ModelNode:
    """An operator has no name, so it goes by that of its first result."""
    inputs = [operator.Inputs(place) for place in range(operator.InputsLength())]
    outputs = tuple(names[operator.Outputs(place)] for place in range(operator.OutputsLength()))
    return ModelNode(outputs[0], op, tuple(names[index] for index in inputs if index >= 0), outputs, op in _RANDOM)
