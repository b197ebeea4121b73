"""Runs an ONNX model in onnxruntime, with no optimisation. A node that it lacks goes to onnx.reference."""

from __future__ import annotations

import functools
import importlib.util
import os
from contextlib import suppress
from typing import Any

import numpy as np

from ....protocol.job import SourceFile
from ...models import install_command, onnx_with_weights
from .reference import (
    IS_RANDOM,
    Doubt,
    Evaluated,
    ModelInput,
    ModelNode,
    ModelValues,
    NoReference,
    NotInstalled,
    Reference,
    refusals_of,
)

_EVALUATOR = "onnx.reference"
_RANDOM = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial"}
_ROUNDING = ("QuantizeLinear", "DynamicQuantizeLinear", "QLinear", "QGemm", "QAttention", "Resize")
_FOREIGN_DTYPES = ("bfloat16", "float8", "float4", "int4", "int2")  # they do not cross onnxruntime's Python interface
_NEWEST_IR_VERSION = 10  # onnxruntime refuses a later version than it knows, even if the model uses nothing new


class OnnxReference(Reference):
    def __init__(self, source: SourceFile) -> None:
        import onnx

        self._path, self._model = source.path, onnx_with_weights(source)
        self._runtime, graph = _onnxruntime(), self._model.graph
        self.name = f"onnxruntime {self._runtime.__version__}" if self._runtime else f"{_EVALUATOR} {onnx.__version__}"
        self._weights = {tensor.name: tensor for tensor in graph.initializer}
        self._opset = max((use.version for use in self._model.opset_import if use.domain in ("", "ai.onnx")), default=1)
        self._makers = {name: proto for proto in graph.node for name in proto.output if name}
        for name, proto in self._makers.items():
            if proto.op_type == "Constant" and proto.attribute and proto.attribute[0].name == "value":
                self._weights[name] = proto.attribute[0].t
        with refusals_of(self.name):
            self.inputs = [_input(value) for value in graph.input if value.name not in self._weights]
        self.outputs = [value.name for value in graph.output]
        self.nodes = [self._node(proto) for proto in graph.node if {*proto.output} - {"", *self._weights}]

    def _node(self, proto: Any) -> ModelNode:
        inputs = tuple(name for name in _names_read(proto) if name not in self._weights)
        outputs = tuple(filter(None, proto.output))
        op = proto.op_type
        return ModelNode(proto.name or outputs[0], op, inputs, outputs, op.startswith(_ROUNDING), op.startswith("Cast"))

    def run(self, inputs: ModelValues) -> list[Any]:
        if self._whole:
            with refusals_of(self.name):
                return [*self._whole.run(None, inputs)]
        with refusals_of(self.name):
            inputs = {one.name: inputs[one.name].astype(one.dtype, copy=False) for one in self.inputs}
        results = self.each_result(self.upstream_of(self.outputs), inputs.__getitem__)
        found = {**inputs, **{name: value for name, value in results if name in self.outputs}}
        return [found[name] if name in found else self._weight(name) for name in self.outputs]

    @functools.cached_property
    def _whole(self) -> Any:
        """Takes inputs of any shape, since --input may have replaced the file's."""
        from onnx import helper

        graph = self._model.graph
        inputs = (value for value in graph.input if value.name not in self._weights)
        declared = [helper.make_tensor_value_info(one.name, one.type.tensor_type.elem_type, None) for one in inputs]
        model = self._model_of(graph.node, declared, self.outputs)
        model.graph.initializer.extend(graph.initializer)
        return self._session(model)

    def evaluate(self, node: ModelNode, operands: ModelValues) -> Evaluated:
        proto = self._makers[node.outputs[0]]
        with refusals_of(self.name, node):
            operands = self._with_weights(proto, operands)
            doubt = IS_RANDOM if self._is_random(proto, operands) else None
            if (results := self._in_runtime(proto, operands)) is not None:
                return Evaluated(results, doubt)
        advice = "" if self._runtime else f". To use onnxruntime, run `{install_command('onnxruntime')}`"
        try:
            with refusals_of(_EVALUATOR, node):
                results = self._in_evaluator(proto, operands)
        except NoReference as error:
            raise NotInstalled(f"{error}{advice}") if advice else error from None
        if _evaluator_errs(proto, self._opset):
            doubt = doubt or Doubt(f"{_EVALUATOR} is not reliable for such a node{advice}", bool(advice))
        return Evaluated(results, doubt)

    def second_opinion(self, node: ModelNode, operands: ModelValues) -> ModelValues:
        proto = self._makers[node.outputs[0]]
        if self._runtime and not _evaluator_errs(proto, self._opset):
            with suppress(NoReference), refusals_of(_EVALUATOR):
                return self._in_evaluator(proto, self._with_weights(proto, operands))
        return {}

    def save_with_outputs(self, names: list[str], path: str) -> None:
        import onnx

        model = onnx.load(self._path, format="protobuf", load_external_data=False)
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
        with open(path, "wb") as file:
            file.write(model.SerializeToString())

    def _weight(self, name: str) -> np.ndarray:
        from onnx.numpy_helper import to_array

        return np.asarray(to_array(self._weights[name]))

    def _with_weights(self, proto: Any, operands: ModelValues) -> ModelValues:
        return {name: operands[name] if name in operands else self._weight(name) for name in _names_read(proto)}

    def _model_of(self, protos: Any, inputs: list[Any], outputs: Any) -> Any:
        """It has none of the file's metadata, from which onnxruntime can take settings."""
        from onnx import helper

        declared = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
        return helper.make_model(
            helper.make_graph(protos, "part", inputs, declared),
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
            ir_version=_NEWEST_IR_VERSION,
        )

    def _session(self, model: Any) -> Any:
        """None if onnxruntime does not have an operator, or not for these types."""
        runtime = self._runtime
        if not runtime:
            return None
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.enable_cpu_mem_arena, options.enable_mem_pattern = 1, False, False
        try:
            session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception:  # noqa: BLE001 - onnxruntime's errors have no common class
            return None
        values = [*session.get_inputs(), *session.get_outputs()]
        return None if any(dtype in value.type for value in values for dtype in _FOREIGN_DTYPES) else session

    def _in_runtime(self, proto: Any, operands: ModelValues) -> ModelValues | None:
        if not self._runtime or not all(map(_can_be_declared, operands.values())):
            return None
        if proto.op_type == "MatMulInteger":  # it may saturate too, and onnx.reference is exact
            return None
        operands = _without_saturation(proto, operands)
        inputs = [_declaration(name, value) for name, value in operands.items()]
        session = self._session(self._model_of([proto], inputs, proto.output))
        return session and dict(zip(filter(None, proto.output), session.run(None, operands)))

    def _in_evaluator(self, proto: Any, operands: ModelValues) -> ModelValues:
        from onnx import helper
        from onnx.reference import ReferenceEvaluator

        model = self._model_of([proto], [helper.make_empty_tensor_value_info(name) for name in operands], proto.output)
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

    def _is_random(self, proto: Any, operands: ModelValues) -> bool:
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


def _can_be_declared(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, np.ndarray) and not any(dtype in first.dtype.name for dtype in _FOREIGN_DTYPES)


def _without_saturation(proto: Any, operands: ModelValues) -> ModelValues:
    """On some processors, onnxruntime's products of uint8 and int8 saturate. Those of two uint8 never do."""
    if proto.op_type not in ("QLinearConv", "QLinearMatMul"):
        return operands
    data, weight, zero_point = (proto.input[index] for index in (0, 3, 5))
    if (operands[data].dtype, operands[weight].dtype) != (np.uint8, np.int8):
        return operands
    return {
        **operands,
        **{name: np.asarray(operands[name].view(np.uint8) ^ 0x80, np.uint8) for name in (weight, zero_point)},
    }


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
