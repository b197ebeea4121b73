"""What the loaders of both dialects share."""

from __future__ import annotations

import importlib.util
import os
import shlex
import sys
from contextlib import contextmanager, redirect_stdout
from typing import Any, Iterator, Sequence

from ..protocol.errors import BadInput, BadOption, OpenShapes
from ..protocol.job import SourceFile
from ..protocol.onnx_names import NodeNames
from .error_text import error_text


class NotImported(BadInput):
    """The file was read, and TVM's importer raised on it. That error is the cause of this one."""


@contextmanager
def importing(source: SourceFile) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # Relax prints the operands of a node that it cannot convert
            yield
    except Exception as error:
        raise NotImported(f"{source.shown}: {error_text(error)}") from error


def excerpt_note(parameters: Sequence[str]) -> str:
    return f"The text is an excerpt, so what it uses and does not define became parameters: {', '.join(parameters)}."


def check_input_names(shapes: dict[str, list[int]], inputs: list[str], shown: str) -> None:
    for name in shapes:
        if name not in inputs:
            raise BadOption("inputs", f"{shown} has no input named {name}. Its inputs are {', '.join(inputs)}.")


def install_command(package: str) -> str:
    return f"pip --python {shlex.quote(sys.executable)} install {package}"


def needed_for(source: SourceFile, package: str) -> Any:
    """Imports the package, or says how to install it: passlens installs nothing beside a user's TVM."""
    if importlib.util.find_spec(package) is None:
        raise BadInput(
            f"{source.shown} needs {package} beside TVM. Give --python an interpreter that has both, or run: "
            f"{install_command(package)}"
        )
    return importlib.import_module(package)


def module_path(node: Any) -> str:
    """The PyTorch module that a node of an exported program is in, such as "layer1.0.conv1"."""
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    return paths[-1] if paths else ""


def _onnx_model(source: SourceFile) -> tuple[Any, dict[str, Any]]:
    """The model without its external data, and the dimensions of each input."""
    onnx = needed_for(source, "onnx")
    try:
        model = onnx.load(source.path, format="protobuf", load_external_data=False)
    except Exception as error:
        raise BadInput(f"{source.shown}: the ONNX file is damaged or cut short. {error_text(error)}") from error
    if not model.graph.output:
        raise BadInput(f"{source.shown}: the ONNX file holds no graph.")
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = (value for value in model.graph.input if value.name not in weights)
    return model, {value.name: value.type.tensor_type.shape.dim for value in inputs}


def onnx_with_weights(source: SourceFile) -> Any:
    model = _onnx_model(source)[0]
    _load_external_data(model, source)
    return model


def refuse_open_shapes(source: SourceFile) -> None:
    shapes: dict[str, list[int | str]] = {
        name: [
            dim.dim_value if dim.dim_value > 0 else dim.dim_param or f"{name}[{axis}]" for axis, dim in enumerate(dims)
        ]
        for name, dims in _onnx_model(source)[1].items()
        if not all(dim.dim_value > 0 for dim in dims)
    }
    if shapes:
        raise OpenShapes(f"{source.shown} leaves the shape of {', '.join(shapes)} open.", shapes)


def onnx_with_shapes(source: SourceFile, shapes: dict[str, list[int]]) -> Any:
    """The model, with the given shapes written into its inputs."""
    model, inputs = _onnx_model(source)
    _load_external_data(model, source)
    check_input_names(shapes, list(inputs), source.shown)
    for name, shape in shapes.items():
        if len(inputs[name]) not in (0, len(shape)):
            raise BadOption(
                "inputs", f"{source.shown}: input {name} has {len(inputs[name])} dimensions, not {len(shape)}."
            )
        del inputs[name][:]
        for size in shape:
            inputs[name].add().dim_value = size
    return model


def subgraphs_of(node: Any) -> list[Any]:
    return [
        graph
        for attribute in node.attribute
        for graph in ([attribute.g] if attribute.HasField("g") else attribute.graphs)
    ]


def name_nodes(graph: Any, names: NodeNames) -> None:
    for node in graph.node:
        node.name = names.next(node.name, node.op_type)
        for subgraph in subgraphs_of(node):
            name_nodes(subgraph, names)


def _load_external_data(model: Any, source: SourceFile) -> None:
    import onnx

    try:
        onnx.load_external_data_for_model(model, source.folder)
    except Exception as error:
        entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
        files = dict.fromkeys(entry.value for entry in entries if entry.key == "location")
        missing = [name for name in files if not os.path.exists(os.path.join(source.folder, name))]
        why = f"{', '.join(missing[:3])} is missing. Put it beside the model." if missing else error_text(error)
        raise BadInput(f"{source.shown} keeps its weights as external data, which cannot be read: {why}") from error
