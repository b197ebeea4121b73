"""Turns TVM's attributes, types and constants into plain data.

A value has two texts: one that people read (`3`), and an exact one with all that TVM compares (`int64(3)`).
"""

from __future__ import annotations

import copy
import functools
import json
import re
from dataclasses import replace
from typing import Any, Callable, TypeVar

import numpy as np
import tvm

from ..protocol.ir import FURTHER, NO_ATTRS, NO_TYPE, TINY_CONSTANT, Attrs, AttrsKey, Counted, Node, Pair, TypeKey
from ..protocol.ir_types import ANY_SIZE, MAX_DEPTH, OPERATIONS, OTHER_SIZE, Dim, DimKind, Size, Type, TypeKind
from ..protocol.kinds import NodeKind
from . import compat
from .arrays import Digests, digests_of
from .channel import Channel
from .compat import class_name, field_of
from .error_text import TVM_ERRORS

Read = TypeVar("Read")
_FUNCTION_FIELDS = ("purity", "derive_func")
_OPERANDS = ("a", "value", "condition", "true_value", "false_value", "args")
_ADDRESS = re.compile(r",? ?(0x[0-9a-f]{6,}|id=[0-9a-f]{8,})")


def is_tensor(value: Any) -> bool:
    return class_name(value) in ("NDArray", "Tensor")


def is_constant(expr: Any) -> bool:
    return class_name(expr) in ("Constant", "GenericConst")


def data_of(constant: Any) -> Any:
    return constant.data if class_name(constant) == "Constant" else constant.value


def dimensions_of(tensor_type: Any) -> Any:
    return field_of(tensor_type.shape, "values", tensor_type.shape)


def dtype_of(tensor_type: Any) -> str:
    return "" if tensor_type.dtype is None else str(getattr(tensor_type.dtype, "dtype", tensor_type.dtype))


def plain_value(value: Any) -> Any:
    """An attribute's value with Python's own numbers, strings and lists."""
    kind = class_name(value)
    if kind in ("IntImm", "FloatImm", "StringImm"):
        return value.value
    if kind in ("Array", "list", "tuple"):
        return [*map(plain_value, value)]
    return "".join(str(value)) if isinstance(value, str) or kind in ("dtype", "DataType") else value


def _result_of(function_type: Any) -> Any:
    return function_type.ret_type if (result := field_of(function_type, "ret")) is None else result


def _types_in(ty: Any) -> list[Any]:
    """The types inside a tuple, a reference, a distributed tensor or an applied data type."""
    single = (field_of(ty, field) for field in ("value", "tensor_ty"))
    return [*field_of(ty, "fields", ()), *field_of(ty, "args", ()), *(t for t in single if isinstance(t, tvm.ir.Type))]


def _container(ty: Any) -> tuple[TypeKind, str, Any] | None:
    """For a type that shows other types: its kind, the frame of its text, and those types."""
    name = class_name(ty)
    if name in ("TupleType", "TupleStructInfo"):
        return TypeKind.TUPLE, "({})", ty.fields
    if name in ("FuncType", "FuncStructInfo"):
        return TypeKind.FUNCTION, "fn -> {}", [_result_of(ty)]
    if name == "TypeCall":
        return TypeKind.DATA, str(ty.func.name_hint) + "[{}]", ty.args
    if isinstance(field_of(ty, "value"), tvm.ir.Type):
        return TypeKind.REFERENCE, "Ref[{}]", [ty.value]
    return None


def span_text(span: Any) -> str:
    if span is None:
        return ""
    if class_name(span) == "SequentialSpan":
        return ", ".join(dict.fromkeys(span_text(part) for part in span.spans))
    source, line = span.source_name, span.line
    name = "" if source is None else str(source.name)
    return f"{name}:{line}:{span.column}" if line else name


def hash_text(obj: Any) -> str:
    return f"{compat.structural_hash(obj, True) % (1 << 48):012x}"


@functools.lru_cache(maxsize=None)
def _bits(dtype: str) -> int:
    """A bool takes a byte, although older TVM calls it one bit. The lanes of a scalable vector are negative."""
    try:
        parsed = tvm.DataType(dtype)
    except TVM_ERRORS:  # "" or "void", in some releases
        return 0
    return int(8 if dtype.startswith("bool") else parsed.bits) * max(abs(int(parsed.lanes)), 1)


def _variable_name(var: Any) -> str:
    return str(field_of(var, "name_hint") or var.name)


def size_of(dim: Any, depth: int = 0) -> Size:
    name = class_name(dim)
    if name in ("int", "IntImm"):
        return int(dim)
    if name in ("Var", "SizeVar"):
        return Dim(DimKind.SYMBOL, _variable_name(dim))
    if depth < MAX_DEPTH and name == "Cast":
        return size_of(dim.value, depth + 1)
    if depth < MAX_DEPTH and name in OPERATIONS:
        return Dim(DimKind(name), operands=(size_of(dim.a, depth + 1), size_of(dim.b, depth + 1)))
    return ANY_SIZE if name == "Any" else OTHER_SIZE


def _tensor_type(shape: tuple[Size, ...] | None, dims: list[Pair], dtype: str, device: str = "") -> Type:
    """`dims` are the texts of the dimensions."""
    shape_text = "x".join(text.replace(" ", "") for text, _ in dims)
    exact_shape = "x".join(text if exact == f"int32({text})" else exact for text, exact in dims)
    exact = f"{'x'.join(exact for _, exact in dims)} {dtype}".strip() + (f" on {device}" if device else "")
    text = f"{shape_text} {dtype}".strip()
    return Type(TypeKind.TENSOR, text, exact, shape, shape_text, exact_shape, dtype, _bits(dtype))


def _array_type(array: Any) -> Type:
    shape = tuple(int(size) for size in array.shape)
    return _tensor_type(shape, [twice(str(size)) for size in shape], str(array.dtype))


class Values:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self._keys: dict[int, Any] = {}
        self._type_pairs: dict[int, Pair] = {}
        self._digests: dict[tuple[int, str, tuple[int, ...]], tuple[Any, Digests]] = {}
        self._constants: dict[tuple[Digests, str, tuple[int, ...]], Node] = {}
        self._symbols: dict[str, dict[int, int]] = {}
        self._symbol_reads = 0
        self.has_placeholders = False
        self.has_unknown_shapes = False  # no shapes could be found for the placeholders
        self._real_digests: set[str] = set()
        self._made_up: set[str] = set()

    def start_function(self) -> None:
        """Symbolic dimensions are numbered per function, so that renaming one is no change."""
        self._symbols = {}

    def symbol(self, var: Any, family: str = "symbol") -> str:
        self._symbol_reads += 1
        numbers = self._symbols.setdefault(family, {})
        return f"{family}{numbers.setdefault(compat.handle(var), len(numbers))}"

    def pair(self, value: Any) -> Pair:
        name = class_name(value)
        if value is None or isinstance(value, (bool, int, float)):
            return twice(repr(value))
        if isinstance(value, str):
            return twice(json.dumps(str(value), ensure_ascii=False))
        if name in ("IntImm", "FloatImm"):
            dtype = str(field_of(value, "ty", value).dtype)
            return repr(bool(value.value) if dtype == "bool" else value.value), f"{dtype}({value.value!r})"
        if name == "StringImm":
            text = json.dumps(str(value.value), ensure_ascii=False)
            return text, f"StringImm({text})"
        if name in ("Array", "list", "tuple", "Shape", "ShapeTuple"):
            return _joined("[{}]", [self.pair(item) for item in value])
        if name == "Map":
            entries = [_joined("{}", [self.pair(key), self.pair(item)], ": ") for key, item in value.items()]
            return _joined("{{{}}}", sorted(entries))
        if is_constant(value):
            return self.pair(data_of(value))
        if is_tensor(value):
            return self.tensor_text(value), f"{self.tensor_text(value)} #{self.digest(value)}"
        if name == "Any":
            return twice("?")
        if name in ("Var", "SizeVar"):
            return _variable_name(value), self.symbol(value)
        if isinstance(value, tvm.ir.Attrs):
            return _joined("({})", [_joined(f"{key}={{}}", [pair]) for key, pair in self.pairs(value).items()])
        text = " ".join(_ADDRESS.sub("", str(value)).split())[:200]
        if not isinstance(value, compat.Object):
            return twice(text)
        if hasattr(value, "a") and hasattr(value, "b"):  # arithmetic on symbolic dimensions
            return text, f"{name}({self.pair(value.a)[1]}, {self.pair(value.b)[1]})"
        try:
            return text, f"{name} #{hash_text(value)}{self._symbols_in(value)}"
        except TVM_ERRORS:  # TVM cannot hash, or compare, every object
            return twice(text)

    def _symbols_in(self, value: Any) -> str:
        """The operands of a Cast or a Select, whose hash is the same whichever symbols they hold."""
        if not isinstance(value, compat.Scalar):
            return ""
        reads = self._symbol_reads
        operands = [self.pair(getattr(value, field))[1] for field in _OPERANDS if hasattr(value, field)]
        return f"({', '.join(operands)})" if reads != self._symbol_reads else ""

    def pairs(self, attrs: Any) -> Attrs:
        return {name: self.pair(value) for name, value in compat.attr_items(attrs)}

    def read_type(self, ty: Any) -> Type:
        outline, further = self._outline(ty), self._further(ty)
        return replace(outline, exact=outline.exact + FURTHER + further) if further else outline

    def type_pair(self, ty: Any) -> Pair:
        return self.read_type(ty).pair

    def type_list(self, types: Any) -> Pair:
        return _joined("[{}]", [self._cached(ty, self._type_pairs, self.type_pair) for ty in types])

    def _further(self, ty: Any) -> str:
        """What TVM compares and the outline leaves out, such as a function's parameter types."""
        name = class_name(ty)
        if name in ("TensorType", "TensorStructInfo"):
            return f"of {self.symbol(ty.shape, 'shape')}" if class_name(ty.shape) in ("Var", "DataflowVar") else ""
        if name in ("ShapeType", "ShapeStructInfo"):
            return "" if field_of(ty, "values") is None else self.pair(ty.values)[1]
        if name in ("TypeVar", "GlobalTypeVar"):
            return f"{self.symbol(ty, 'type') if name == 'TypeVar' else ty.name_hint} of kind {ty.kind}"
        if name in ("FuncType", "FuncStructInfo"):
            lists = ((field, field_of(ty, field)) for field in ("type_params", "arg_types", "params"))
            parts = [f"{field} {self.type_list(types)[1]}" for field, types in lists if types is not None]
            others = (field for field in _FUNCTION_FIELDS if field_of(ty, field, ...) is not ...)
            parts += [f"{field} {self.pair(getattr(ty, field))[0]}" for field in others]
            return ", ".join(filter(None, [*parts, self._further(_result_of(ty))]))
        inner = [self._further(part) for part in _types_in(ty)]
        return f"({', '.join(inner)})" if any(inner) else ""

    def _outline(self, ty: Any, depth: int = 0) -> Type:
        """The structure, and the part of the exact text that has a counterpart in the text that people read."""
        name = class_name(ty)
        if name in ("TensorType", "TensorStructInfo"):
            outline = self._tensor(ty)
        elif container := _container(ty):
            kind, frame, inner = container
            fields = tuple(self._outline(field, depth + 1) for field in inner)
            outline = Type(kind, *_joined(frame, [field.pair for field in fields]), fields=fields)
        elif name in ("TypeVar", "GlobalTypeVar"):
            outline = Type(TypeKind.OTHER, str(ty.name_hint), "type variable")
        elif name == "IncompleteType":
            outline = Type(TypeKind.UNKNOWN, "?", "?")
        elif name in ("PrimType", "PrimStructInfo"):
            outline = Type(TypeKind.PRIM, *self.pair(ty), shape=(), dtype=dtype_of(ty), bits=_bits(dtype_of(ty)))
        else:
            is_unknown = name in ("AnyType", "ObjectType", "ObjectStructInfo")
            outline = Type(TypeKind.UNKNOWN if is_unknown else TypeKind.OTHER, *self.pair(ty))
        return outline if depth < MAX_DEPTH else Type(TypeKind.OTHER, *outline.pair)

    def _tensor(self, ty: Any) -> Type:
        dims, device = dimensions_of(ty), field_of(ty, "vdevice")
        shape: tuple[Size, ...] | None
        if class_name(dims) == "Array":
            dims = list(dims)
            shape, texts = tuple(map(size_of, dims)), [self.pair(dim) for dim in dims]
        elif ty.ndim >= 0:
            shape, texts = (ANY_SIZE,) * ty.ndim, [twice("?")] * ty.ndim
        else:
            shape, texts = None, [twice("...")]
        return _tensor_type(shape, texts, dtype_of(ty), self.pair(device)[1] if device else "")

    def type(self, ty: Any) -> TypeKey:
        return NO_TYPE if ty is None else self._cached(ty, self._keys, self._store_type)

    def tensor_type(self, sizes: tuple[int | str, ...] | None, dtype: str) -> TypeKey:
        """Of a value in a model file. An open size goes by its name, which may be empty."""
        dims = (
            size if isinstance(size, int) else Dim(DimKind.SYMBOL, size) if size else ANY_SIZE for size in sizes or ()
        )
        shape = None if sizes is None else (*dims,)
        texts = ["..."] if sizes is None else [str(size) or "?" for size in sizes]
        return self.channel.store_type(_tensor_type(shape, [*map(twice, texts)], dtype))

    def storage_type(self, size: Any) -> TypeKey:
        return self.channel.store_type(_tensor_type((size_of(size),), [self.pair(size)], "uint8"))

    def attrs(self, attrs: Any) -> AttrsKey:
        return NO_ATTRS if attrs is None else self._cached(attrs, self._keys, self._store_attrs)

    def _store_type(self, ty: Any) -> TypeKey:
        return self.channel.store_type(self.read_type(ty))

    def _store_attrs(self, attrs: Any) -> AttrsKey:
        return self.channel.store_attrs(self.pairs(attrs))

    def named(self, pairs: Attrs) -> AttrsKey:
        return self.channel.store_attrs(pairs) if pairs else NO_ATTRS

    def _cached(self, obj: Any, known: dict[int, Any], read: Callable[[Any], Read]) -> Read:
        """Caches by hash: one native call, not one per field. Symbol numbers vary, so a symbol is never cached."""
        try:
            content = compat.structural_hash(obj, False)
        except TVM_ERRORS:
            return read(obj)
        if content in known:
            return known[content]
        reads = self._symbol_reads
        result = read(obj)
        if reads == self._symbol_reads:
            known[content] = result
        return result

    def digest(self, array: Any) -> str:
        return self._digests_of(array).in_order

    def _digests_of(self, array: Any) -> Digests:
        key = (compat.array_identity(array), str(array.dtype), tuple(array.shape))
        if key not in self._digests:
            self._digests[key] = array, digests_of(array)  # holding the array keeps its address from being reused
        return self._digests[key][1]

    def forget_arrays(self, keep: set[str]) -> None:
        """Let go of weights that no current function holds, so that recording does not double the memory."""
        self._digests = {key: held for key, held in self._digests.items() if held[1].in_order in keep}

    def tensor_text(self, array: Any) -> str:
        if np.prod(array.shape, dtype=np.int64) > TINY_CONSTANT:
            return _array_type(array).text
        items = [str(item) for item in array.numpy().reshape(-1)]
        return f"[{', '.join(items)}]" if len(array.shape) else items[0]

    def mark_made_up(self, array: Any) -> None:
        self.has_placeholders = True
        self._made_up.add(self.digest(array))

    def constant(self, array: Any, is_input: bool, own_type: Any = None) -> Node:
        if is_input or own_type is not None or self.has_placeholders:
            return self._constant(array, is_input, own_type)
        # The same weights are read at every step.
        key = self._digests_of(array), str(array.dtype), tuple(array.shape)
        if key not in self._constants:
            self._constants[key] = self._constant(array, is_input, own_type)
        return copy.copy(self._constants[key])

    def _constant(self, array: Any, is_input: bool, own_type: Any) -> Node:
        digest = self.digest(array)
        if is_input and digest not in self._made_up:
            self._real_digests.add(digest)
        # A constant that a pass computed may depend on a placeholder.
        placeholder = self.has_placeholders and digest not in self._real_digests
        pairs = {"digest": twice(digest)}
        if not placeholder and np.prod(array.shape, dtype=np.int64) <= TINY_CONSTANT:
            pairs["value"] = twice(self.tensor_text(array))
        elements = "" if placeholder else self._digests_of(array).in_any_order
        ty = self.channel.store_type(_array_type(array))
        if own_type is not None and placeholder:
            ty = self.type(own_type)
        elif own_type is not None and (own_type.vdevice is not None or own_type.shape is None):
            pairs[Counted.OWN_TYPE] = self.type_pair(own_type)
        return Node(NodeKind.CONST, attrs=self.named(pairs), type=ty, placeholder=placeholder, elements=elements)


def twice(text: str) -> Pair:
    """The pair for a value whose exact text is the text that people read."""
    return text, text


def _joined(frame: str, pairs: list[Pair], separator: str = ", ") -> Pair:
    read, exact = (frame.format(separator.join(pair[side] for pair in pairs)) for side in (0, 1))
    return read, exact
