"""Runs an ONNX model in onnxruntime, or else in onnx.reference.

Each node runs as a model of its own. So memory follows the live values, no optimisation joins two nodes, and a node
for which onnxruntime has no kernel can go to onnx.reference alone.
"""

from __future__ import annotations

import importlib.util
import os
from collections import Counter
from contextlib import suppress
from typing import Any, Iterator

import numpy as np

from ....protocol.job import SourceFile
from ...dialects.models import install_command, onnx_with_weights
from .reference import Arrays, ModelInput, ModelNode, NoReference, Reference, refusals_of

_EVALUATOR = "onnx.reference"
_RANDOM = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial"}
_NEWEST_IR_VERSION = 10  # onnxruntime refuses a later version than it knows, even if the model uses nothing new


class OnnxReference(Reference):
    def __init__(self, source: SourceFile) -> None:
        self._path, self._model = source.path, onnx_with_weights(source)
        self._runtime = _onnxruntime()
        import onnx

        graph = self._model.graph
        self.name = f"onnxruntime {self._runtime.__version__}" if self._runtime else f"{_EVALUATOR} {onnx.__version__}"
        self._weights = {tensor.name: tensor for tensor in graph.initializer}
        self._opset = max((use.version for use in self._model.opset_import if use.domain in ("", "ai.onnx")), default=1)
        self._protos: dict[tuple[str, ...], Any] = {}  # by the node's outputs
        with refusals_of(self.name):
            self.inputs = [_input(value) for value in graph.input if value.name not in self._weights]
        self.outputs = [value.name for value in graph.output]

    def run(self, inputs: Arrays) -> Iterator[tuple[ModelNode, Arrays]]:
        protos, live = self._model.graph.node, {**inputs}
        uses = Counter(name for proto in protos for name in _names_read(proto))
        for name in self.outputs:
            if name in self._weights:
                yield ModelNode(name, "initializer", (), (name,)), self._operands([name], {})
        for proto in protos:
            outputs = tuple(filter(None, proto.output))
            node = ModelNode(proto.name or "".join(outputs[:1]), proto.op_type, _names_read(proto), outputs)
            self._protos[outputs] = proto
            with refusals_of(self.name, f"{node.name} ({node.op})"):
                operands = self._operands(node.inputs, live)
                results = self._in_runtime(proto, operands)
            if results is None:
                with refusals_of(_EVALUATOR, f"{node.name} ({node.op})", self._advice()):
                    results = self._in_evaluator(proto, operands)
                if _evaluator_errs(proto, self._opset):
                    node = node._replace(doubt=f"{_EVALUATOR} is not reliable for such a node{self._advice()}")
            if proto.op_type != "Constant" or outputs[0] in self.outputs:
                yield node._replace(is_random=self._is_random(proto, operands)), _tensors(results)
            else:
                self._weights[outputs[0]] = results[outputs[0]]
            uses.subtract(node.inputs)
            live.update(results)
            for name in (*node.inputs, *outputs):
                if not uses[name]:
                    live.pop(name, None)

    def save_with_outputs(self, names: list[str], path: str) -> None:
        import onnx

        model = onnx.load(self._path, format="protobuf", load_external_data=False)
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
        with open(path, "wb") as file:
            file.write(model.SerializeToString())

    def second_opinion(self, node: ModelNode, operands: Arrays) -> Arrays:
        proto = self._protos.get(node.outputs)
        if proto is not None and self._runtime and not _evaluator_errs(proto, self._opset):
            with suppress(NoReference), refusals_of(_EVALUATOR):
                return _tensors(self._in_evaluator(proto, self._operands(node.inputs, operands)))
        return {}

    def _advice(self) -> str:
        return "" if self._runtime else f". To use onnxruntime, run: {install_command('onnxruntime')}"

    def _operands(self, names: Any, live: dict[str, Any]) -> dict[str, Any]:
        from onnx import TensorProto
        from onnx.numpy_helper import to_array

        values = {name: live[name] if name in live else self._weights[name] for name in names}
        return {name: to_array(value) if isinstance(value, TensorProto) else value for name, value in values.items()}

    def _alone(self, proto: Any, inputs: list[Any]) -> Any:
        """A model of one node. It has none of the file's metadata, from which onnxruntime can take settings."""
        from onnx import helper

        outputs = [helper.make_empty_tensor_value_info(name) for name in proto.output if name]
        return helper.make_model(
            helper.make_graph([proto], "node", inputs, outputs),
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
            ir_version=_NEWEST_IR_VERSION,
        )

    def _in_runtime(self, proto: Any, operands: dict[str, Any]) -> dict[str, Any] | None:
        """None if onnxruntime does not have the operator, or not for these types."""
        runtime = self._runtime
        if not runtime or proto.op_type == "Constant":
            return None
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        try:
            model = self._alone(proto, [_declaration(name, value) for name, value in operands.items()])
            session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception:  # noqa: BLE001 - onnxruntime's errors have no common class
            return None
        values = [*session.get_inputs(), *session.get_outputs()]
        if any(dtype in value.type for value in values for dtype in ("bfloat16", "float8", "float4", "int4", "int2")):
            return None  # they do not cross its Python interface
        return dict(zip(filter(None, proto.output), session.run(None, operands)))

    def _in_evaluator(self, proto: Any, operands: dict[str, Any]) -> dict[str, Any]:
        from onnx import helper
        from onnx.reference import ReferenceEvaluator

        model = self._alone(proto, [helper.make_empty_tensor_value_info(name) for name in operands])
        shape = None
        if proto.op_type in ("LSTM", "GRU", "RNN") and (ignored := {"clip", "activations"} & {*_attributes(proto)}):
            raise NotImplementedError(f"it ignores the attribute {min(ignored)}")
        if proto.op_type in ("Softmax", "LogSoftmax", "Hardmax") and self._opset < 13:
            # Up to opset 12 these see their input as a matrix. onnx.reference has only the later meaning.
            [(name, data)], [node] = operands.items(), model.graph.node
            shape, axis = data.shape, _attributes(proto).get("axis", 1)
            operands = {name: data.reshape(int(np.prod(shape[:axis])), -1)}
            del node.attribute[:]
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(model).run(None, operands)
        results = [np.asarray(result) if isinstance(result, np.generic) else result for result in results]
        return dict(zip(filter(None, proto.output), results if shape is None else [results[0].reshape(shape)]))

    def _is_random(self, proto: Any, operands: dict[str, Any]) -> bool:
        if proto.op_type == "Dropout":
            training = operands.get(proto.input[2]) if len(proto.input) > 2 else None
            return bool(training)
        called = [function for function in self._model.functions if function.name == proto.op_type]
        inner = (node for graph in (*_subgraphs(proto), *called) for node in graph.node)
        return proto.op_type in _RANDOM or any(self._is_random(node, operands) for node in inner)


def _onnxruntime() -> Any:
    if importlib.util.find_spec("onnxruntime") is None:
        return None
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its official builds report to Microsoft unless this is set at import
    with refusals_of("onnxruntime"):
        import onnxruntime
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def _input(value: Any) -> ModelInput:
    from onnx import TensorProto

    tensor = value.type.tensor_type
    if not tensor.elem_type:
        raise NoReference(f"the model's input {value.name} is not a tensor")
    dtype = TensorProto.DataType.Name(tensor.elem_type).lower()
    dtype = {"float": "float32", "double": "float64"}.get(dtype, dtype)
    return ModelInput(value.name, tuple(max(dim.dim_value, 1) for dim in tensor.shape.dim), dtype)


def _declaration(name: str, value: Any) -> Any:
    from onnx import helper

    if isinstance(value, list):
        return helper.make_tensor_sequence_value_info(name, helper.np_dtype_to_tensor_dtype(value[0].dtype), None)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def _tensors(results: dict[str, Any]) -> Arrays:
    """Leaves out sequences, strings, and the dtypes that older releases of onnx keep as raw bits."""
    arrays = {name: value for name, value in results.items() if isinstance(value, np.ndarray)}
    return {name: array for name, array in arrays.items() if array.dtype.kind not in "OSUc" and not array.dtype.names}


def _subgraphs(proto: Any) -> list[Any]:
    return [attribute.g for attribute in proto.attribute if attribute.HasField("g")]


def _names_read(proto: Any) -> tuple[str, ...]:
    """The node's inputs, and what its subgraphs take from outside."""
    names = [*proto.input]
    for graph in _subgraphs(proto):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for node in graph.node for name in node.output)
        read = [*(name for node in graph.node for name in _names_read(node)), *(value.name for value in graph.output)]
        names += [name for name in read if name not in own]
    return tuple(dict.fromkeys(filter(None, names)))


def _attributes(proto: Any) -> dict[str, Any]:
    from onnx.helper import get_attribute_value

    return {attribute.name: get_attribute_value(attribute) for attribute in proto.attribute}


def _evaluator_errs(proto: Any, opset: int) -> bool:
    """Whether the node is of a kind for which onnx.reference 1.18 or 1.24 was found to give wrong results."""
    op, attributes = proto.op_type, _attributes(proto)
    pads_itself = attributes.get("auto_pad", b"NOTSET") != b"NOTSET"
    if op in ("MaxPool", "AveragePool", "LpPool"):
        return pads_itself or bool(attributes.get("ceil_mode"))
    if op in ("Conv", "ConvInteger", "QLinearConv", "ConvTranspose"):
        return pads_itself or (op == "ConvTranspose" and attributes.get("group", 1) > 1)
    if op in ("LSTM", "GRU", "RNN"):
        return attributes.get("direction") == b"reverse"
    return (
        op in ("LRN", "LogSoftmax", "GlobalMaxPool", "Attention", "MaxUnpool", "QLinearMatMul")
        or (op == "BatchNormalization" and opset < 14)
        or (op == "LpNormalization" and attributes.get("p") == 1)
        or (op == "Unsqueeze" and attributes.get("axes", []) != sorted(attributes.get("axes", [])))
        or bool(attributes.get("noop_with_empty_axes"))
    )
