"""Writes small TFLite models into a folder. It runs in the Relay engine, which has the format's schema."""

import sys
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

TYPES = {"float32": schema.TensorType.FLOAT32, "int8": schema.TensorType.INT8, "int32": schema.TensorType.INT32}


def filled(kind, **fields):
    made = kind()
    vars(made).update(fields)
    return made


class Model:
    def __init__(self):
        self.graph = filled(schema.SubGraphT, tensors=[], operators=[], inputs=[0])
        self.model = filled(schema.ModelT, version=3, subgraphs=[self.graph], operatorCodes=[])
        self.model.buffers = [schema.BufferT()]

    def tensor(self, name, shape, dtype="float32", scale=None, data=None):
        tensor = filled(schema.TensorT, name=name, shape=shape, type=TYPES[dtype])
        if scale:
            tensor.quantization = filled(schema.QuantizationParametersT, scale=[scale], zeroPoint=[0])
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(filled(schema.BufferT, data=np.frombuffer(data.astype(dtype).tobytes(), "uint8")))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def operator(self, op, inputs, output, options=None, **fields):
        code, codes = getattr(schema.BuiltinOperator, op), self.model.operatorCodes
        operator = filled(schema.OperatorT, opcodeIndex=len(codes), inputs=inputs, outputs=[output])
        codes.append(filled(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = filled(getattr(schema, f"{options}T"), **fields)
        self.graph.operators.append(operator)
        self.graph.outputs = [output]
        return output

    def save(self, path):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())


def softmax_with_beta():
    """Relay's importer ignores beta."""
    model, shape = Model(), [4, 8]
    squashed = model.operator("TANH", [model.tensor("x", shape)], model.tensor("squashed", shape))
    sharp = model.operator("SOFTMAX", [squashed], model.tensor("sharp", shape), "SoftmaxOptions", beta=3.0)
    model.operator("LOGISTIC", [sharp], model.tensor("y", shape))
    return model


def deep_int8():
    """Each layer enlarges the step by which the two implementations round apart."""
    model, random, shape = Model(), np.random.default_rng(0), [16, 64]
    value = model.tensor("x", shape, "int8", 0.05)
    for layer in range(8):
        weight = model.tensor(f"w{layer}", [64, 64], "int8", 0.0047, random.integers(-127, 128, (64, 64)))
        dense = model.tensor(f"dense{layer}", shape, "int8", 0.13)
        model.operator("FULLY_CONNECTED", [value, weight], dense, "FullyConnectedOptions")
        value = model.operator("ADD", [value, dense], model.tensor(f"sum{layer}", shape, "int8", 0.19), "AddOptions")
    return model


def unsupported():
    model, shape = Model(), [4, 8]
    value = model.operator("TANH", [model.tensor("x", shape)], model.tensor("squashed", shape))
    for number, op in enumerate(["RANK", "SIGN", "RANK"]):
        value = model.operator(op, [value], model.tensor(f"odd{number}", shape))
    return model


def mistyped():
    """The importer converts each operator, and only the type check at its end finds the sum."""
    model, shape = Model(), [4, 8]
    value = model.operator("TANH", [model.tensor("x", shape)], model.tensor("squashed", shape))
    value = model.operator(
        "ADD", [value, model.tensor("b", [3], data=np.ones(3))], model.tensor("sum", shape), "AddOptions"
    )
    model.operator("LOGISTIC", [value], model.tensor("y", shape))
    return model


for make in (softmax_with_beta, deep_int8, unsupported, mistyped):
    make().save(Path(sys.argv[1]) / f"{make.__name__}.tflite")
