"""An ONNX file's own graph as a trace, which the page draws while TVM is still importing the model.

The file is mapped, and its weights are never read. The field numbers are those of onnx.proto.
"""

from __future__ import annotations

import hashlib
import json
import mmap
import struct
from collections.abc import Iterable
from pathlib import Path

from passlens.passes.inputs.protobuf import FIXED32, VARINT, Buffer, Field, Malformed, fields, integers, signed, tag
from passlens.passes.protocol.ir import NO_ATTRS, NO_TYPE, TINY_CONSTANT, Snapshot
from passlens.passes.protocol.ir_types import ANY_SIZE, Dim, DimKind, Size
from passlens.passes.protocol.onnx_names import NodeNames
from passlens.passes.trace import (
    AttrsKey,
    BadInput,
    DialectName,
    Function,
    FunctionKey,
    Node,
    NodeKind,
    SnapshotKey,
    Step,
    StepStatus,
    Trace,
    Type,
    TypeKey,
    TypeKind,
)

MAX_SUBGRAPH_DEPTH = 32
MAX_STRING = 200  # bytes. A longer attribute is data, and not a setting
_MAX_CACHED = 256  # bytes of an attribute. Short ones repeat, so each is parsed once

_MODEL_GRAPH = tag(7)
_NODE, _INITIALIZER, _INPUT, _OUTPUT, _VALUE_INFO, _SPARSE_INITIALIZER = map(tag, (1, 5, 11, 12, 13, 15))
_NODE_INPUT, _NODE_OUTPUT, _NODE_NAME, _OP_TYPE, _ATTRIBUTE = map(tag, (1, 2, 3, 4, 5))
_ATTR_NAME, _STRING, _TENSOR, _GRAPH, _FLOATS, _STRINGS, _GRAPHS, _SPARSE = map(tag, (1, 4, 5, 6, 7, 9, 11, 22))
_FLOAT, _INT, _UNPACKED_FLOAT, _ATTR_TYPE, _INTS = tag(2, FIXED32), tag(3, VARINT), tag(7, FIXED32), tag(20, VARINT), 8
_TENSOR_DIMS, _DATA_TYPE, _TENSOR_NAME = 1, tag(2, VARINT), tag(8)
_SPARSE_VALUES, _SPARSE_DIMS = tag(1), 3
_VALUE_NAME, _VALUE_TYPE, _TENSOR_TYPE = tag(1), tag(2), tag(1)
_ELEMENT_TYPE, _SHAPE, _DIM, _DIM_VALUE, _DIM_PARAM = tag(1, VARINT), tag(2), tag(1), tag(1, VARINT), tag(2)

# By TensorProto.DataType: TVM's name for the dtype, and its bits.
_DTYPES = {
    1: ("float32", 32),
    2: ("uint8", 8),
    3: ("int8", 8),
    4: ("uint16", 16),
    5: ("int16", 16),
    6: ("int32", 32),
    7: ("int64", 64),
    8: ("string", 0),
    9: ("bool", 8),
    10: ("float16", 16),
    11: ("float64", 64),
    12: ("uint32", 32),
    13: ("uint64", 64),
    14: ("complex64", 64),
    15: ("complex128", 128),
    16: ("bfloat16", 16),
    17: ("float8_e4m3fn", 8),
    18: ("float8_e4m3fnuz", 8),
    19: ("float8_e5m2", 8),
    20: ("float8_e5m2fnuz", 8),
    21: ("uint4", 4),
    22: ("int4", 4),
    23: ("float4_e2m1fn", 4),
    24: ("float8_e8m0fnu", 8),
}
# By AttributeProto.AttributeType: the DataType of the elements, and whether the attribute is a list.
_SIMPLE = {1: (1, False), 2: (7, False), 3: (8, False), 6: (1, True), 7: (7, True), 8: (8, True)}

_Extent = tuple[int, int]  # the start and end of a message in the file


def onnx_trace(path: Path, shown: str) -> Trace:
    """A trace with only step 0. Raises BadInput if the file is damaged, or its nodes are not in order."""
    trace = Trace(DialectName.RELAY, "ONNX", shown, is_model_file=True)
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            nodes = _GraphReader(data, trace).read()
    except (OSError, ValueError) as error:  # also for an empty file, and for a name that is not UTF-8
        raise BadInput(f"{shown}: passlens cannot read the ONNX file's graph ({error}).") from None
    content = [(node.op, node.inputs, node.attrs, node.type, node.name, node.span) for node in nodes]
    function = FunctionKey(_digest(content))
    snapshot = SnapshotKey(_digest(function))
    trace.functions[function], trace.snapshots[snapshot] = Function(nodes), Snapshot({"main": function})
    trace.steps.append(Step("input", after=snapshot, status=StepStatus.INPUT))
    return trace


def _digest(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:14]


def _last(message: list[Field], wanted: int) -> _Extent:
    """A field that does not repeat. If it is absent, this gives its default: the number 0, or no bytes."""
    for key, start, end in reversed(message):
        if key == wanted:
            return start, end
    return 0, 0


def _every(message: list[Field], wanted: int) -> list[_Extent]:
    return [(start, end) for key, start, end in message if key == wanted]


def _float_text(packed: bytes) -> str:
    """The shortest text that gives this float32, so that 1e-05 does not read 9.999999747378752e-06."""
    (value,) = struct.unpack("<f", packed)
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return repr(next((near for near in candidates if abs(near) < 3.4e38 and struct.pack("<f", near) == packed), value))


class _Types:
    """Reads types into the trace. Most types repeat, so each is built once."""

    def __init__(self, data: Buffer, trace: Trace) -> None:
        self.data, self.trace = data, trace
        self._by_bytes: dict[bytes, TypeKey] = {}
        self._by_content: dict[tuple[tuple[Size, ...] | None, int], TypeKey] = {}

    def of_value(self, start: int, end: int) -> TypeKey:
        """Of a TypeProto. A sequence, a map and an optional get no type."""
        data, encoded = self.data, self.data[start:end]
        if encoded not in self._by_bytes:
            tensor = fields(data, *_last(fields(data, start, end), _TENSOR_TYPE))
            shapes = _every(tensor, _SHAPE)
            shape = tuple(self._size(dim) for dim in _every(fields(data, *shapes[-1]), _DIM)) if shapes else None
            self._by_bytes[encoded] = self.tensor(shape, _last(tensor, _ELEMENT_TYPE)[0]) if tensor else NO_TYPE
        return self._by_bytes[encoded]

    def _size(self, dim: _Extent) -> Size:
        for key, value, end in fields(self.data, *dim):
            if key == _DIM_VALUE and signed(value) >= 0:
                return value
            if key == _DIM_PARAM and value < end:
                return Dim(DimKind.SYMBOL, self.data[value:end].decode())
        return ANY_SIZE

    def of_tensor(self, tensor: list[Field]) -> TypeKey:
        return self.tensor(tuple(integers(self.data, tensor, _TENSOR_DIMS)), _last(tensor, _DATA_TYPE)[0])

    def of_sparse(self, sparse: list[Field]) -> TypeKey:
        values = fields(self.data, *_last(sparse, _SPARSE_VALUES))
        return self.tensor(tuple(integers(self.data, sparse, _SPARSE_DIMS)), _last(values, _DATA_TYPE)[0])

    def tensor(self, shape: tuple[Size, ...] | None, data_type: int) -> TypeKey:
        if (shape, data_type) not in self._by_content:
            dtype, bits = _DTYPES.get(data_type, ("", 0))
            sizes = [str(size) if isinstance(size, int) else size.name or "?" for size in shape or ()]
            shape_text = "..." if shape is None else "x".join(sizes)
            text = f"{shape_text} {dtype}".strip()
            ty = Type(TypeKind.TENSOR, text, text, shape, shape_text, shape_text, dtype, bits)
            self._by_content[shape, data_type] = self._store(ty)
        return self._by_content[shape, data_type]

    def tuple_of(self, keys: list[TypeKey]) -> TypeKey:
        if not any(keys):
            return NO_TYPE
        parts = tuple(self.trace.types[key] if key else Type(TypeKind.UNKNOWN, "?", "?") for key in keys)
        text = f"({', '.join(part.text for part in parts)})"
        return self._store(Type(TypeKind.TUPLE, text, text, fields=parts))

    def _store(self, ty: Type) -> TypeKey:
        key = TypeKey(_digest(ty))
        self.trace.types[key] = ty
        return key


class _GraphReader:
    def __init__(self, data: Buffer, trace: Trace) -> None:
        self.data, self.trace = data, trace
        self.types, self.names = _Types(data, trace), NodeNames()
        self.nodes: list[Node] = []
        self.position: dict[bytes, int] = {}  # by the name of a value
        self.stated: dict[bytes, TypeKey] = {}  # the types that the file states
        self._attrs: dict[tuple[bytes, ...], AttrsKey] = {}
        self._constant_types: dict[bytes, TypeKey] = {}

    def read(self) -> list[Node]:
        graph = fields(self.data, *_last(fields(self.data, 0, len(self.data)), _MODEL_GRAPH))
        self._values(graph, _VALUE_INFO)
        inputs, outputs = self._values(graph, _INPUT), self._values(graph, _OUTPUT)
        if not outputs:
            raise Malformed("it has no output")
        weights = self._initializers(graph)
        for name in inputs:
            if name not in weights:
                ty = self.stated.get(name, NO_TYPE)
                self._add(name, Node(NodeKind.PARAM, type=ty, declared=ty, name=name.decode()))
        parameters = range(len(self.nodes))
        for name, ty in weights.items():
            self._add(name, Node(NodeKind.CONST, type=ty, name=name.decode()))
        for key, start, end in graph:
            if key == _NODE:
                self._read_node(start, end)
        results = self._positions(outputs)
        if len(results) > 1:
            ty = self.types.tuple_of([self.nodes[result].type for result in results])
            self.nodes.append(Node(NodeKind.TUPLE, inputs=results, type=ty))
            results = (len(self.nodes) - 1,)
        return [*self.nodes, Node(NodeKind.FUNCTION, inputs=(*parameters, *results))]

    def _bytes(self, message: list[Field], wanted: int) -> bytes:
        start, end = _last(message, wanted)
        return self.data[start:end]

    def _values(self, graph: list[Field], wanted: int) -> list[bytes]:
        """The names in a list of ValueInfoProto. Their types are noted."""
        names = []
        for start, end in _every(graph, wanted):
            value = fields(self.data, start, end)
            names.append(self._bytes(value, _VALUE_NAME))
            if ty := self.types.of_value(*_last(value, _VALUE_TYPE)):
                self.stated[names[-1]] = ty
        return names

    def _initializers(self, graph: list[Field]) -> dict[bytes, TypeKey]:
        weights = {}
        for key, start, end in graph:
            if key == _INITIALIZER:
                tensor = fields(self.data, start, end)
                weights[self._bytes(tensor, _TENSOR_NAME)] = self.types.of_tensor(tensor)
            elif key == _SPARSE_INITIALIZER:
                sparse = fields(self.data, start, end)
                values = fields(self.data, *_last(sparse, _SPARSE_VALUES))
                weights[self._bytes(values, _TENSOR_NAME)] = self.types.of_sparse(sparse)
        return weights

    def _add(self, value: bytes, node: Node) -> None:
        if value in self.position:
            raise Malformed(f"{value.decode()!r} is defined twice")
        if value:
            self.position[value] = len(self.nodes)
        self.nodes.append(node)

    def _positions(self, values: Iterable[bytes]) -> tuple[int, ...]:
        try:
            return tuple(map(self.position.__getitem__, values))
        except KeyError as error:
            raise Malformed(f"{error.args[0].decode()!r} is used before it is defined") from None

    def _parts(self, start: int, end: int) -> tuple[str, str, list[bytes], list[bytes], list[_Extent]]:
        """A NodeProto's operator, layer name, inputs (without the omitted ones), outputs and attributes."""
        data, op, name = self.data, "", ""
        inputs, outputs, attributes = [], [], []
        for key, at, stop in fields(data, start, end):
            if key == _NODE_INPUT:
                if at < stop:
                    inputs.append(data[at:stop])
            elif key == _NODE_OUTPUT:
                outputs.append(data[at:stop])
            elif key == _NODE_NAME:
                name = data[at:stop].decode()
            elif key == _OP_TYPE:
                op = data[at:stop].decode()
            elif key == _ATTRIBUTE:
                attributes.append((at, stop))
        if not op:
            raise Malformed("a node has no operator")
        return op, self.names.next(name, op), inputs, outputs, attributes

    def _read_node(self, start: int, end: int) -> None:
        op, span, inputs, outputs, attributes = self._parts(start, end)
        if op == "Constant" and len(outputs) == len(attributes) == 1:
            self._add(outputs[0], Node(NodeKind.CONST, type=self._constant_type(*attributes[0]), span=span))
            return
        attrs = NO_ATTRS
        if attributes:
            attrs, captured = self._read_attributes(attributes)
            inputs += [value for value in captured if value not in inputs]
        call = Node(NodeKind.CALL, op, self._positions(inputs), attrs, span=span)
        if len(outputs) == 1:
            call.type = self.stated.get(outputs[0], NO_TYPE)
            self._add(outputs[0], call)
            return
        types, whole = [self.stated.get(value, NO_TYPE) for value in outputs], (len(self.nodes),)
        call.type = self.types.tuple_of(types)
        self.nodes.append(call)
        for index, value in enumerate(outputs):
            if value:
                self._add(value, Node(NodeKind.FIELD, f".{index}", whole, type=types[index], span=span))

    def _constant_type(self, start: int, end: int) -> TypeKey:
        encoded = self.data[start:end] if end - start <= _MAX_CACHED else b""
        if encoded and encoded in self._constant_types:
            return self._constant_types[encoded]
        attribute, ty = fields(self.data, start, end), NO_TYPE
        if tensors := _every(attribute, _TENSOR):
            ty = self.types.of_tensor(fields(self.data, *tensors[-1]))
        elif tensors := _every(attribute, _SPARSE):
            ty = self.types.of_sparse(fields(self.data, *tensors[-1]))
        elif simple := _SIMPLE.get(_last(attribute, _ATTR_TYPE)[0]):
            data_type, is_list = simple
            ty = self.types.tensor((len(self._items(attribute, data_type)),) if is_list else (), data_type)
        self._constant_types[encoded] = ty
        return ty

    def _read_attributes(self, extents: list[_Extent]) -> tuple[AttrsKey, dict[bytes, None]]:
        """The simple attributes, and the values that the node's subgraphs use from outside."""
        is_short = extents[-1][1] - extents[0][0] <= _MAX_CACHED
        encoded = tuple(self.data[start:end] for start, end in extents) if is_short else ()
        if encoded in self._attrs:
            return self._attrs[encoded], {}
        attributes = [fields(self.data, start, end) for start, end in extents]
        texts = {self._bytes(attribute, _ATTR_NAME).decode(): self._text(attribute) for attribute in attributes}
        attrs = {name: (text, text) for name, text in texts.items() if text}
        key = AttrsKey(_digest(attrs)) if attrs else NO_ATTRS
        if attrs:
            self.trace.attrs[key] = attrs
        if subgraphs := self._subgraphs(attributes):
            return key, self._captured(subgraphs, 0)
        if encoded:
            self._attrs[encoded] = key
        return key, {}

    def _text(self, attribute: list[Field]) -> str:
        """As the probe spells such a value. Empty for a tensor, a graph, a long list and a long string."""
        data_type, is_list = _SIMPLE.get(_last(attribute, _ATTR_TYPE)[0], (0, False))
        dtype = _DTYPES[data_type][0] if data_type else ""
        items: list[int] | list[bytes]
        if is_list:
            items = self._items(attribute, data_type)
        elif dtype == "int64":
            items = [signed(_last(attribute, _INT)[0])]
        else:
            items = [
                self._bytes(attribute, _STRING) if dtype == "string" else self._bytes(attribute, _FLOAT) or bytes(4)
            ]
        if not dtype or len(items) > TINY_CONSTANT:
            return ""
        texts = []
        for item in items:
            if isinstance(item, int):
                texts.append(str(item))
            elif dtype == "float32":
                texts.append(_float_text(item))
            elif len(item) <= MAX_STRING:
                texts.append(json.dumps(item.decode(errors="replace"), ensure_ascii=False))
            else:
                return ""
        return f"[{', '.join(texts)}]" if is_list else texts[0]

    def _items(self, attribute: list[Field], data_type: int) -> list[int] | list[bytes]:
        """The items of a list. A float is left as its four bytes."""
        dtype = _DTYPES[data_type][0]
        if dtype == "int64":
            return integers(self.data, attribute, _INTS)
        if dtype == "string":
            return [self.data[start:end] for start, end in _every(attribute, _STRINGS)]
        runs = [(start, end) for key, start, end in attribute if key in (_FLOATS, _UNPACKED_FLOAT)]
        return [self.data[at : at + 4] for start, end in runs for at in range(start, end - 3, 4)]

    def _subgraphs(self, attributes: list[list[Field]]) -> list[_Extent]:
        return [(start, end) for attribute in attributes for key, start, end in attribute if key in (_GRAPH, _GRAPHS)]

    def _captured(self, subgraphs: list[_Extent], depth: int) -> dict[bytes, None]:
        """The values that subgraphs use and do not define. This also counts their unnamed nodes, as Relay does."""
        if depth > MAX_SUBGRAPH_DEPTH:
            raise Malformed("its subgraphs nest too deeply")
        captured: dict[bytes, None] = {}
        for extent in subgraphs:
            graph = fields(self.data, *extent)
            used, defined = [], {*self._value_names(graph, _INPUT), *self._initializers(graph)}
            for node in _every(graph, _NODE):
                _, _, inputs, outputs, attributes = self._parts(*node)
                inner = self._subgraphs([fields(self.data, start, end) for start, end in attributes])
                used += [*inputs, *(self._captured(inner, depth + 1) if inner else ())]
                defined.update(outputs)
            used += self._value_names(graph, _OUTPUT)
            captured.update((value, None) for value in used if value not in defined)
        return captured

    def _value_names(self, graph: list[Field], wanted: int) -> list[bytes]:
        return [self._bytes(fields(self.data, start, end), _VALUE_NAME) for start, end in _every(graph, wanted)]
