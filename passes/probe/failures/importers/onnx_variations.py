"""Lists what can be varied about a small ONNX model. ONNX's checker weeds out what is not valid."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable, Iterator, NamedTuple

import numpy as np
import onnx

from ....protocol.failures import Property
from ....protocol.prose import Prose, name, plain, say
from ..attribute_values import other_dtypes, other_values
from ..matters import Variation
from ..variations import assignment

OPSETS = (13, 17, 11, 18, 21)


class OnnxChange(NamedTuple):
    key: object  # equal for equal changes
    edit: Callable[[Any], Any]  # changes the model in place, or returns a new one

    def parts(self) -> frozenset[str]:
        return frozenset([repr(self.key)])

    def applied_to(self, original: Any) -> Any:
        model = onnx.ModelProto()
        model.CopyFrom(original)
        for output in model.graph.output:  # the change may give it another type
            output.ClearField("type")
        return onnx.shape_inference.infer_shapes(self.edit(model) or model, check_type=True, strict_mode=True)


def require_valid(model: Any) -> None:
    """Without its outputs: the checker wants their ranks, and a computed shape leaves those unknown."""
    checked = onnx.ModelProto()
    checked.CopyFrom(model)
    checked.graph.ClearField("output")
    onnx.checker.check_model(checked, full_check=True)


def dtype_name(data_type: int) -> str:
    own = str(onnx.TensorProto.DataType.Name(data_type)).lower()
    return {"float": "float32", "double": "float64"}.get(own, own)


def attributes_of(node: Any) -> dict[str, Any]:
    def decoded(value: Any) -> Any:
        return (
            value.decode(errors="replace")
            if isinstance(value, bytes)
            else [*map(decoded, value)]
            if isinstance(value, list)
            else value
        )

    return {attribute.name: decoded(onnx.helper.get_attribute_value(attribute)) for attribute in node.attribute}


class OnnxVariations:
    """The model's last node is the one that raises."""

    def __init__(self, model: Any, opset: int, computed: Callable[[str], Any]) -> None:
        """`computed` gives an array that the whole model makes for one of its values."""
        self.computed = computed
        self.graph, self.opset, self.node = model.graph, opset, model.graph.node[-1]
        self.op = name(self.node.op_type)
        self.formal = [*onnx.defs.get_schema(self.node.op_type, opset, self.node.domain).inputs]
        inferred = onnx.shape_inference.infer_shapes(model).graph
        self.types = {info.name: info.type.tensor_type for info in (*inferred.value_info, *inferred.input)}
        self.rank = (
            len(self.types[self.node.input[0]].shape.dim)
            if self.node.input[:1] and self.node.input[0] in self.types
            else 0
        )

    def all(self) -> Iterator[Variation[OnnxChange]]:
        for key, value in attributes_of(self.node).items():
            yield self._attribute(key, value)
        for index, value in enumerate(self.node.input):
            if value:
                yield from (self._optional(index), self._constness(index, value), *self._elements(index, value))
        for info in self.graph.input:
            yield from (self._dtype(info), self._rank(info), *self._unit_sizes(info))
        yield from self._symbolic_sizes()
        opsets = (
            (f"converted to opset {new}", OnnxChange(new, functools.partial(converted, opset=new)))
            for new in OPSETS
            if new != self.opset
        )
        yield Variation(Property.OPSET, say("{} is of opset {}", self.op, self.opset), opsets)

    def _input(self, index: int) -> Prose:
        formal = self.formal[min(index, len(self.formal) - 1)].name
        return say("input {} of {}", name(formal), self.op)

    def _subject(self, value: str) -> Prose:
        if value in self.node.input:
            return self._input([*self.node.input].index(value))
        user = next(node for node in self.graph.node if value in node.input)
        return say("input {} of {} ({})", [*user.input].index(value), name(user.op_type), name(user.name))

    def _attribute(self, key: str, value: Any) -> Variation[OnnxChange]:
        def set_to(new: Any) -> OnnxChange:
            def edit(model: Any) -> None:
                node = model.graph.node[-1]
                node.attribute.remove(next(own for own in node.attribute if own.name == key))
                node.attribute.extend([] if new is None else [onnx.helper.make_attribute(key, new)])

            return OnnxChange((key, new), edit)

        is_plain = isinstance(value, (int, float, str, list))
        others = (("with " + assignment(key, new), set_to(new)) for new in other_values(key, value, self.rank))
        fact = say("{} has {}", self.op, assignment(key, value) if is_plain else name(key))
        return Variation(Property.ATTRIBUTE, fact, [*others, ("without that attribute", set_to(None))])

    def _optional(self, index: int) -> Variation[OnnxChange]:
        def without(per_axis: int) -> OnnxChange:
            """An input such as `axes` lets the other inputs have a value for only some axes."""

            def edit(model: Any) -> None:
                node = model.graph.node[-1]
                dropped, node.input[index] = node.input[index], ""
                while not node.input[-1]:
                    del node.input[-1]
                for tensor in [*model.graph.initializer]:
                    if tensor.name == dropped:
                        model.graph.initializer.remove(tensor)
                    elif per_axis and tensor.name in node.input[1:] and len(tensor.dims) == 1:
                        values = np.resize(onnx.numpy_helper.to_array(tensor), per_axis * self.rank)
                        tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))

            return OnnxChange((index, per_axis), edit)

        is_optional = index < len(self.formal) and self.formal[index].option.name == "Optional"
        words = ("without that input", *["without that input, and with values for every axis in the other inputs"] * 2)
        changes = [(said, without(count)) for count, said in enumerate(words) if is_optional]
        return Variation(Property.OPTIONAL_INPUT, say("the optional {} is given", self._input(index)), changes)

    def _initializer(self, value: str) -> Any:
        return next((own for own in self.graph.initializer if own.name == value), None)

    def _constness(self, index: int, value: str) -> Variation[OnnxChange]:
        tensor = self._initializer(value)

        def to_input(model: Any) -> None:
            model.graph.initializer.remove(tensor)
            model.graph.input.append(onnx.helper.make_tensor_value_info(value, tensor.data_type, tensor.dims))

        def to_constant(model: Any) -> None:
            ty = self.types[value]
            shape, dtype = [dim.dim_value or -1 for dim in ty.shape.dim], dtype_name(ty.elem_type)
            model.graph.input.remove(next(own for own in model.graph.input if own.name == value))
            # Ones are seldom a valid shape.
            array = self.computed(value) if _is_like_shape(ty) else np.ones(shape, dtype)
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, value))

        if tensor is not None:
            change = "with an input of the model there", OnnxChange(value, to_input)
            return Variation(Property.CONSTANT, self._input(index) + " is a constant", [change])
        change = "with a constant there", OnnxChange(value, to_constant)
        # With only constants, the importer may compute the result itself and never convert the node.
        return Variation(
            Property.PARAMETER, self._input(index) + " is not a constant", [change] * (len(self.graph.input) > 1)
        )

    def _elements(self, index: int, value: str) -> Iterator[Variation[OnnxChange]]:
        tensor = self._initializer(value)

        def to_first(model: Any) -> None:
            first = np.resize(onnx.numpy_helper.to_array(tensor), [1] * len(tensor.dims))
            model.graph.initializer.remove(tensor)
            model.graph.initializer.append(onnx.numpy_helper.from_array(first, value))

        if tensor is not None and (count := math.prod(tensor.dims)) > 1:
            change = "with one", OnnxChange((value, "first"), to_first)
            yield Variation(Property.SIZE, say("{} has {} elements", self._input(index), count), [change])

    def _dtype(self, info: Any) -> Variation[OnnxChange]:
        old = info.type.tensor_type.elem_type

        def cast(dtype: str) -> Callable[[Any], None]:
            def edit(model: Any) -> None:
                for own in (own.type.tensor_type for own in model.graph.input):
                    own.elem_type = (
                        onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)) if own.elem_type == old else own.elem_type
                    )
                for tensor in (tensor for tensor in model.graph.initializer if tensor.data_type == old):
                    values = onnx.numpy_helper.to_array(tensor).astype(dtype)
                    tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))

            return edit

        alike = [own.type.tensor_type.elem_type for own in self.graph.input]
        alike += [own.data_type for own in self.graph.initializer]
        others = ", and the other inputs to match" if alike.count(old) > 1 else ""
        changes = (
            (f"with {dtype}{others}", OnnxChange((old, dtype), cast(dtype))) for dtype in other_dtypes(dtype_name(old))
        )
        return Variation(Property.DTYPE, say("{} has dtype {}", self._subject(info.name), dtype_name(old)), changes)

    def _rank(self, info: Any) -> Variation[OnnxChange]:
        shape = _shape(info)
        is_list = _is_like_shape(info.type.tensor_type) and shape != [1]  # ONNX's checker would take a scalar there
        others = [[1, *shape], *([shape[1:]] if shape and not is_list else [])]
        changes = ((f"with rank {len(new)}", _reshaped({info.name: new})) for new in others)
        return Variation(Property.RANK, say("{} has rank {}", self._subject(info.name), len(shape)), changes)

    def _symbolic_sizes(self) -> Iterator[Variation[OnnxChange]]:
        """All at once, because inputs share their symbols."""
        shapes = {own.name: _shape(own) for own in self.graph.input}
        names = [key for key, shape in shapes.items() if not all(isinstance(size, int) for size in shape)]
        fixed = (
            (new, {key: [size if isinstance(size, int) else new for size in shapes[key]] for key in names})
            for new in (4, 1)
        )
        changes = ((f"with size {new} for each", _reshaped(own)) for new, own in fixed)
        if names[1:]:
            yield Variation(Property.SYMBOLIC_SIZE, plain("the excerpt's inputs have symbolic sizes"), changes)
        elif names:
            yield Variation(Property.SYMBOLIC_SIZE, self._subject(names[0]) + " has a symbolic size", changes)

    def _unit_sizes(self, info: Any) -> Iterator[Variation[OnnxChange]]:
        shape, subject = _shape(info), self._subject(info.name)
        for axis in (axis for axis, size in enumerate(shape) if size == 1):
            change = "with size 2", _reshaped({info.name: [*shape[:axis], 2, *shape[axis + 1 :]]})
            yield Variation(Property.UNIT_SIZE, say("{} has a unit size at axis {}", subject, axis), [change])


def _is_like_shape(ty: Any) -> bool:
    return dtype_name(ty.elem_type) == "int64" and len(ty.shape.dim) <= 1


def _shape(info: Any) -> list[Any]:
    return [
        dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in info.type.tensor_type.shape.dim
    ]


def _reshaped(shapes: dict[str, list[Any]]) -> OnnxChange:
    def edit(model: Any) -> None:
        for info in (info for info in model.graph.input if info.name in shapes):
            info.CopyFrom(
                onnx.helper.make_tensor_value_info(info.name, info.type.tensor_type.elem_type, shapes[info.name])
            )

    return OnnxChange(shapes, edit)


def converted(model: Any, opset: int) -> Any:
    return onnx.version_converter.convert_version(onnx.shape_inference.infer_shapes(model), opset)
