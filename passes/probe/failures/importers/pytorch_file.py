"""An exported program that Relax's importer refuses. Its graph is the one that the importer has decomposed."""

from __future__ import annotations

from typing import Any

import torch

from ...models import module_path
from .model_file import FileGraph, FileNode, FileType, Frames, ModelFile


class PytorchFile(ModelFile):
    importer = "from_exported_program"

    def __init__(self, frames: Frames) -> None:
        programs = (
            value for frame in frames for value in frame.values() if type(value) is torch.export.ExportedProgram
        )
        *_, program = programs
        self.version = f"torch {torch.__version__}"
        self._calls = [node for node in program.graph.nodes if node.op == "call_function"]
        *_, output = program.graph.nodes
        inputs = [name for name in program.graph_signature.user_inputs if isinstance(name, str)]
        self.graph = graph = FileGraph(inputs, outputs=[node.name for node in output.all_input_nodes])
        for node in program.graph.nodes:
            if isinstance(value := node.meta.get("val"), torch.Tensor):
                shape = (size if isinstance(size, int) else str(size) for size in value.shape)
                graph.types[node.name] = FileType((*shape,), str(value.dtype).rpartition(".")[2])
        for node in self._calls:
            operands = [operand.name for operand in node.all_input_nodes]
            name = module_path(node) or node.name
            graph.nodes.append(FileNode(name, node.target.__name__, operands, [node.name], _arguments(node)))

    def unsupported(self, frames: Frames) -> list[str]:
        importer = next((frame["self"] for frame in frames if hasattr(frame.get("self"), "convert_map")), None)
        return [node.op for node in self.graph.nodes if importer and node.op not in importer.convert_map]

    def node_in(self, frames: Frames) -> int | None:
        nodes = (frame.get("node") for frame in frames)
        return next(
            (self._calls.index(node) for node in nodes if isinstance(node, torch.fx.Node) and node in self._calls), None
        )


def _arguments(node: Any) -> dict[str, Any]:
    schema = getattr(node.target, "_schema", None)
    return {**dict(zip((argument.name for argument in schema.arguments) if schema else (), node.args)), **node.kwargs}
