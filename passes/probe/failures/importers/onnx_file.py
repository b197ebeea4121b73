"""An ONNX file that an importer refuses, and the small models that can be cut out of it."""

from __future__ import annotations

import functools
import math
import shlex
from contextlib import suppress
from typing import Any, Iterator

import numpy as np
import onnx

from ....protocol.candidate import ModuleText
from ....protocol.failures import Diagnosis, Explained, Property, Reproducer, Unfinished
from ....protocol.ir import TINY_CONSTANT
from ....protocol.job import SourceFile
from ....protocol.kinds import FixKind, FixStatus
from ....protocol.onnx_names import NodeNames
from ....protocol.patterns import Fix
from ....protocol.prose import code, say
from ...dialect import Dialect
from ...models import name_nodes, onnx_with_shapes, subgraphs_of
from ...shrinking.bisection import Bisection
from ..matters import find_matters
from ..reproducer import MAX_OPERATORS
from .model_file import FileGraph, FileNode, FileType, Frames, ModelFile
from .onnx_variations import OPSETS, OnnxVariations, attributes_of, converted, dtype_name, require_valid
from .trials import ImportTrials

_BUILT_IN = ("Constant", "If")  # Relax's importer handles these without a converter
OPEN_SIZES = (64, 224)  # for any axis but the first. Some image models take only the second


class OnnxFile(ModelFile):
    importer = "from_onnx"

    def __init__(self, source: SourceFile, shapes: dict[str, list[int]], dialect: Dialect) -> None:
        self._dialect, self._model = dialect, onnx_with_shapes(source, shapes)
        self._source, self._shapes, own = source, shapes, self._model.graph
        name_nodes(own, NodeNames())
        self._opset = max(
            (opset.version for opset in self._model.opset_import if opset.domain in ("", "ai.onnx")), default=1
        )
        self.version = f"opset {self._opset}"
        self._weights = {tensor.name: tensor for tensor in own.initializer}
        self._nodes = []
        for node in own.node:
            if node.op_type == "Constant" and node.attribute[0].HasField("t"):
                self._weights[node.output[0]] = node.attribute[0].t
            else:
                self._nodes.append(node)
        self._infos = {info.name: info for info in (*_inferred(self._model), *own.input, *own.output)}
        self.graph = graph = FileGraph(
            inputs=[info.name for info in own.input if info.name not in self._weights],
            constants={name: _tiny_values(tensor) for name, tensor in self._weights.items()},
            outputs=[info.name for info in own.output],
            types={name: ty for name, info in self._infos.items() if (ty := _type_of(info))},
        )
        graph.types.update(
            (name, FileType((*own.dims,), dtype_name(own.data_type))) for name, own in self._weights.items()
        )
        defined = {*graph.inputs, *self._weights}
        for node in self._nodes:
            if undefined := set(filter(None, node.input)) - defined:
                raise ValueError(f"{undefined} is used before it is defined")
            captured = (value for inner in _inside(node) for value in inner.input if value in defined)
            inputs = [*filter(None, node.input), *dict.fromkeys(captured)]
            graph.nodes.append(
                FileNode(node.name, node.op_type, inputs, [*filter(None, node.output)], attributes_of(node))
            )
            defined.update(node.output)

    def unsupported(self, frames: Frames) -> list[str]:
        """Also those in subgraphs, which the importer would only come to later."""
        make_map = next((frame["_get_convert_map"] for frame in frames if "_get_convert_map" in frame), None)
        if make_map is None:
            return []
        known = {*_BUILT_IN, *(make_map(self._opset) if self._dialect.name == "relay" else make_map())}
        return [own.op_type for node in self._nodes for own in (node, *_inside(node)) if own.op_type not in known]

    def node_in(self, frames: Frames) -> int | None:
        outputs = ([*frame["node"].output] for frame in frames if isinstance(frame.get("node"), onnx.NodeProto))
        reached = next(outputs, None)
        return next((at for at, node in enumerate(self._nodes) if [*node.output] == reached), None)

    def imported(self, kept: list[int]) -> Any:
        return self._dialect.from_onnx(self._cut(kept))

    def _cut(self, kept: list[int]) -> Any:
        """A model of some nodes. Raises KeyError if a value that they take has no known type."""
        nodes = [self.graph.nodes[number] for number in kept]
        made = [value for node in nodes for value in node.outputs]
        read = [*dict.fromkeys(value for node in nodes for value in node.inputs)]
        outside = [value for value in read if value not in set(made)]
        unknown = onnx.helper.make_empty_tensor_value_info
        graph = onnx.helper.make_graph(
            [self._nodes[number] for number in kept],
            "excerpt",
            [self._infos[value] for value in outside if value not in self._weights],
            [self._infos.get(value) or unknown(value) for value in made if value not in set(read)],
        )
        for value in filter(self._weights.__contains__, outside):
            graph.initializer.add().CopyFrom(self._weights[value])
            graph.initializer[-1].name = value
        model = self._model
        return onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)

    def look_closer(self, culprit: int, trials: ImportTrials, explained: Explained) -> list[int]:
        diagnosis = explained.diagnosis
        search = Bisection(self.graph.upstream(culprit), lambda kept: trials.still_raises(lambda: self.imported(kept)))
        if not search.take([culprit]):
            if not trials.still_raises(lambda: self.imported(search.kept)):
                return []
            search.drop_others()
        model = self._cut(search.kept)
        model.ir_version = min(
            model.ir_version, onnx.IR_VERSION
        )  # the checker refuses a file that is newer than itself
        if len(search.kept) <= MAX_OPERATORS:
            diagnosis.reproducer = self._reproducer(model, trials)
        diagnosis.unfinished = Unfinished.MATTERS
        with suppress(onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
            require_valid(model)
            helping = find_matters(
                OnnxVariations(model, self._opset, self._computed).all(),
                lambda change: require_valid(change.applied_to(model)),
                lambda change: trials.gets_through(lambda: self._dialect.from_onnx(change.applied_to(model))),
                diagnosis,
                trials.budget,
            )
            if any(variation.property is Property.OPSET for variation in helping):
                self._try_opsets(model, trials, diagnosis)
        return search.kept[:-1]

    def _try_opsets(self, excerpt: Any, trials: ImportTrials, diagnosis: Diagnosis) -> None:
        """The whole model, in the first opset that helps the excerpt."""

        def imports(model: Any, opset: int) -> bool:
            return trials.gets_through(lambda: self._dialect.from_onnx(converted(model, opset)))

        diagnosis.unfinished = Unfinished.FIXES
        opset = next((own for own in OPSETS if imports(excerpt, own)), None)
        if opset and imports(self._model, opset):
            words = say("Convert the model to opset {}, with {}", opset, code("onnx.version_converter"))
            diagnosis.fixes.append(Fix(FixKind.PIPELINE, FixStatus.VERIFIED, words))

    def _fixed_shape(self, name: str, number: int = OPEN_SIZES[0]) -> list[int]:
        """An input's shape, with numbers for its open sizes."""
        sizes = enumerate(self.graph.types[name].shape or ())
        return [size if isinstance(size, int) else number if axis else 1 for axis, size in sizes]

    def _computed(self, value: str) -> Any:
        """By ONNX's own evaluator, from inputs of ones."""
        from onnx.reference import ReferenceEvaluator  # it takes a while to load

        ones = {name: np.ones(self._fixed_shape(name), self.graph.types[name].dtype) for name in self.graph.inputs}
        if value in ones:
            return ones[value]
        maker = next(at for at, node in enumerate(self.graph.nodes) if value in node.outputs)
        return np.asarray(ReferenceEvaluator(self._cut(self.graph.upstream(maker))).run([value], ones)[0])

    def _imported_with(self, shapes: dict[str, list[int]]) -> Any:
        return self._dialect.from_onnx(onnx_with_shapes(self._source, {**self._shapes, **shapes}))

    def try_fixed_sizes(self, inputs: list[str], trials: ImportTrials, diagnosis: Diagnosis) -> None:
        if any(self.graph.types[name].shape is None for name in inputs):
            return
        for number in OPEN_SIZES:
            shapes = {name: self._fixed_shape(name, number) for name in inputs}
            origin = trials.origin_with(functools.partial(self._imported_with, shapes))
            if origin in (None, trials.origin):  # another error may come from the made-up sizes
                break
        diagnosis.fixes_tried += origin in (None, trials.origin)
        if origin is None:
            given = (f"{name}={'x'.join(map(str, shape))}" for name, shape in shapes.items())
            options = " ".join(f"--input {shlex.quote(text)}" for text in given)
            words = say("Give numbers for the open sizes, such as {}", code(options))
            diagnosis.fixes.append(Fix(FixKind.PIPELINE, FixStatus.VERIFIED, words))

    def _from_text(self, text: str) -> Any:
        return self._dialect.from_onnx(onnx.parser.parse_model(text))

    def _reproducer(self, model: Any, trials: ImportTrials) -> Reproducer:
        for keeps_floats in (False, True):
            shared = _for_sharing(model, keeps_floats)
            text = onnx.printer.to_text(shared)
            if raises := trials.raises_at_any_cost(functools.partial(self._from_text, text)):
                break
        kept = sum(map(_is_float, shared.graph.initializer))
        imports, *statements = self._dialect.onnx_python
        return Reproducer(
            ModuleText(text, []),
            len(model.graph.node),
            raises,
            own_constants=kept,
            is_onnx=True,
            imports=[imports],
            statements=statements,
        )


def _inside(node: Any) -> Iterator[Any]:
    for inner in (inner for subgraph in subgraphs_of(node) for inner in subgraph.node):
        yield from (inner, *_inside(inner))


def _inferred(model: Any) -> list[Any]:
    """The types of inner values. Shape inference refuses a very large model, and some that are not valid."""
    with suppress(ValueError, onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return [*onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info]
    return [*model.graph.value_info]


def _type_of(info: Any) -> FileType | None:
    tensor = info.type.tensor_type
    sizes = (dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in tensor.shape.dim)
    return (
        FileType((*sizes,) if tensor.HasField("shape") else None, dtype_name(tensor.elem_type))
        if tensor.elem_type
        else None
    )


def _tiny_values(tensor: Any) -> Any:
    return onnx.numpy_helper.to_array(tensor).tolist() if math.prod(tensor.dims) <= TINY_CONSTANT else None


def _is_float(tensor: Any) -> bool:
    return "float" in dtype_name(tensor.data_type)


def _for_sharing(model: Any, keeps_floats: bool) -> Any:
    """A copy with inputs in place of its weights, and with short names, which ONNX's parser takes."""
    shared = onnx.ModelProto()
    shared.CopyFrom(model)
    graph = shared.graph
    weights = (
        tensor
        for tensor in graph.initializer
        if _tiny_values(tensor) is None or (_is_float(tensor) and not keeps_floats)
    )
    for tensor in [*weights]:
        graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        graph.initializer.remove(tensor)
    for tensor in graph.initializer:  # the printer leaves out raw bytes of some dtypes
        values = onnx.numpy_helper.to_array(tensor)
        tensor.CopyFrom(onnx.helper.make_tensor(tensor.name, tensor.data_type, tensor.dims, values.reshape(-1)))
    names: dict[str, str] = {}
    short = functools.partial(_short_name, names)
    nodes = [own for node in graph.node for own in (node, *_inside(node))]
    graphs = [graph, *(subgraph for node in nodes for subgraph in subgraphs_of(node))]
    for value in (value for own in graphs for value in (*own.input, *own.initializer, *own.output)):
        value.name = short(value.name)
    for node in nodes:
        node.name, node.input[:], node.output[:] = "", [*map(short, node.input)], [*map(short, node.output)]
    return shared


def _short_name(names: dict[str, str], name: str) -> str:
    return name and names.setdefault(name, f"v{len(names)}")
