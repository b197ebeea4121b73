"""Runs a program from `torch.export` in PyTorch, node by node, as it was saved and before any decomposition."""

from __future__ import annotations

import operator
from collections import Counter
from typing import Any, Iterator

import numpy as np

from ....protocol.job import SourceFile
from ...dialects.models import module_path
from .reference import Arrays, ModelInput, ModelNode, NoReference, Reference, refusals_of

_UNINITIALISED = ("empty", "new_empty")


class PytorchReference(Reference):
    def __init__(self, source: SourceFile) -> None:
        import torch

        self.name = f"PyTorch {torch.__version__.partition('+')[0]}"
        with refusals_of(self.name):
            self._path = source.path
            self._program = program = torch.export.load(source.path)
            signature = program.graph_signature
            self._nodes = {node.name: node for node in program.graph.nodes}
            values = {name: self._nodes[name].meta["val"] for name in signature.user_inputs if name in self._nodes}
            self.inputs = [_input(name, value) for name, value in values.items() if isinstance(value, torch.Tensor)]
        if not all(name in self._nodes for name in signature.user_outputs):
            raise NoReference("the program returns something other than tensors")
        self.outputs = [*signature.user_outputs]

    def run(self, inputs: Arrays) -> Iterator[tuple[ModelNode, Arrays]]:
        import torch

        interpreter = torch.fx.Interpreter(self._program.graph_module)
        with refusals_of(self.name):
            live = interpreter.env = self._placeholders(inputs)
        uses = Counter(operand for node in self._nodes.values() for operand in node.all_input_nodes)
        for node in self._nodes.values():
            if node.op in ("placeholder", "output"):
                if node.name in self.outputs:
                    yield ModelNode(node.name, node.op, (), (node.name,)), {node.name: _array(live[node])}
                continue
            path, op, state = module_path(node), _operator(node), torch.get_rng_state()
            name = f"{node.name} in {path}" if path else node.name
            with refusals_of(self.name, f"{name} ({op})"), torch.no_grad():
                live[node] = result = interpreter.run_node(node)
                parts = {user.name: result[user.args[1]] for user in node.users if _is_field(user)}
                values = parts or {node.name: result}
                results = {key: _array(value) for key, value in values.items() if isinstance(value, torch.Tensor)}
            is_random = not torch.equal(state, torch.get_rng_state())
            doubt = "its result is uninitialised memory" if op.partition(".")[2].startswith(_UNINITIALISED) else ""
            operands = tuple(operand.name for operand in node.all_input_nodes)
            if not _is_field(node):
                yield ModelNode(name, op, operands, (*values,), is_random, doubt), results
            uses.subtract(node.all_input_nodes)
            for operand in (*node.all_input_nodes, node):
                if not uses[operand]:
                    del live[operand]

    def save_with_outputs(self, names: list[str], path: str) -> None:
        """Returns a clone of each value, since a later node may overwrite the value."""
        import torch
        from torch.export.graph_signature import OutputKind, OutputSpec, TensorArgument
        from torch.utils import _pytree as pytree

        program = torch.export.load(self._path)
        graph, clones = program.graph, []
        nodes = {node.name: node for node in graph.nodes}
        for name in names:
            with graph.inserting_after(nodes[name]):
                clones.append(graph.call_function(torch.ops.aten.clone.default, (nodes[name],)))
            clones[-1].meta.update(nodes[name].meta)
        [output] = (node for node in graph.nodes if node.op == "output")
        output.args = ((*output.args[0], *clones),)
        specs = (OutputSpec(OutputKind.USER_OUTPUT, TensorArgument(clone.name), None) for clone in clones)
        program.graph_signature.output_specs.extend(specs)
        program.module_call_graph[0].signature.out_spec = pytree.tree_structure((*self.outputs, *names))
        program.graph_module.recompile()
        torch.export.save(program, path)

    def _placeholders(self, inputs: Arrays) -> dict[Any, Any]:
        """The program may overwrite its inputs and its buffers, so it gets copies of them."""
        import torch

        program, live = self._program, {}
        stored = {**program.state_dict, **program.constants}
        placeholders = (node for node in self._nodes.values() if node.op == "placeholder")
        for node, spec in zip(placeholders, program.graph_signature.input_specs):
            if node.name in inputs:
                array = inputs[node.name]
                array = array if array.dtype.kind in "biuf" else array.astype(np.float32)
                live[node] = torch.tensor(array).to(node.meta["val"].dtype)
            elif spec.target is None:
                live[node] = spec.arg.value
            else:
                value = stored[spec.target]
                live[node] = value if isinstance(value, torch.nn.Parameter) else value.clone()
        return live


def _input(name: str, value: Any) -> ModelInput:
    shape = tuple(size if isinstance(size, int) else 1 for size in value.shape)
    return ModelInput(name, shape, str(value.dtype).partition(".")[2])


def _is_field(node: Any) -> bool:
    """It picks one result of a node that has several."""
    return node.target is operator.getitem


def _operator(node: Any) -> str:
    """For example "aten.add.Tensor"."""
    return str(node.target) if hasattr(node.target, "overloadpacket") else getattr(node.target, "__name__", node.op)


def _array(tensor: Any) -> np.ndarray:
    """A float that numpy lacks, such as bfloat16, comes as float32."""
    import torch

    is_foreign = tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float32, torch.float64)
    return (tensor.float() if is_foreign else tensor).numpy(force=True)
