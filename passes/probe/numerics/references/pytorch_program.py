"""Runs a program from `torch.export` in PyTorch, as it was saved and before any decomposition."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ....protocol.job import SourceFile
from ...models import module_path
from .reference import (
    IS_RANDOM,
    Doubt,
    Evaluated,
    ModelInput,
    ModelNode,
    ModelValues,
    NoReference,
    Reference,
    refusals_of,
)

_UNINITIALISED = ("empty", "new_empty")
_CASTS = ("to", "_to_copy", "type_as")
_SORTING = ("sort", "topk", "kthvalue", "median", "mode")


class PytorchReference(Reference):
    def __init__(self, source: SourceFile) -> None:
        import torch

        self.name, self._path = f"PyTorch {torch.__version__.partition('+')[0]}", source.path
        with refusals_of(self.name):
            self._program = program = _load(source.path)
            signature = program.graph_signature
            self._nodes = {node.name: node for node in program.graph.nodes}
            values = {name: self._nodes[name].meta["val"] for name in signature.user_inputs if name in self._nodes}
            self.inputs = [_input(name, value) for name, value in values.items() if isinstance(value, torch.Tensor)]
            self._weights = self._stored_values()
        if not all(name in self._nodes for name in signature.user_outputs):
            raise NoReference("the program returns something other than tensors")
        self.outputs = [*signature.user_outputs]
        calls = (node for node in self._nodes.values() if node.op == "call_function" and not _is_field(node))
        self.nodes = [*map(self._node, calls)]

    def _stored_values(self) -> dict[str, Any]:
        program, given = self._program, {one.name for one in self.inputs}
        stored = {**program.state_dict, **program.constants}
        specs = (spec for spec in program.graph_signature.input_specs if spec.arg.name not in given)
        subgraphs = (node for node in self._nodes.values() if node.op == "get_attr")
        return {
            **{spec.arg.name: spec.arg.value if spec.target is None else stored[spec.target] for spec in specs},
            **{node.name: operator.attrgetter(node.target)(program.graph_module) for node in subgraphs},
        }

    def _node(self, node: Any) -> ModelNode:
        path, op = module_path(node), _operator(node)
        inputs = tuple(operand.name for operand in node.all_input_nodes if operand.name not in self._weights)
        outputs = tuple(user.name for user in node.users if _is_field(user)) or (node.name,)
        name = f"{node.name} in {path}" if path else node.name
        return ModelNode(name, op, inputs, outputs, "quantize" in op, _short(op) in _CASTS)

    def run(self, inputs: ModelValues) -> list[Any]:
        import torch

        program = self._program
        with refusals_of(self.name), torch.no_grad():
            self._refuse_sizes(inputs)
            placeholders = (node for node in self._nodes.values() if node.op == "placeholder")
            results = program.graph_module(*(self._argument(node, inputs) for node in placeholders))
            found = {spec.arg.name: result for spec, result in zip(program.graph_signature.output_specs, results)}
            return [np.asarray(_value(found[name])) for name in self.outputs]

    def _refuse_sizes(self, inputs: ModelValues) -> None:
        for name, array in inputs.items():
            for size, value in zip(self._nodes[name].meta["val"].shape, array.shape):
                allowed = None if isinstance(size, int) else self._program.range_constraints.get(size.node.expr)
                if allowed is not None and not allowed.lower <= value <= allowed.upper:
                    raise NoReference(f"the program was not exported for {name} with a size of {value}")

    def evaluate(self, node: ModelNode, operands: ModelValues) -> Evaluated:
        import torch

        call = self._nodes[node.outputs[0]]
        call = call.args[0] if _is_field(call) else call
        state, op = torch.get_rng_state(), _short(node.op)
        with refusals_of(self.name, node), torch.no_grad():
            args, kwargs = torch.fx.node.map_arg((call.args, call.kwargs), lambda arg: self._argument(arg, operands))
            result = call.target(*args, **kwargs)
            parts = {user.name: result[user.args[1]] for user in call.users if _is_field(user)} or {call.name: result}
            results = {name: _value(part) for name, part in parts.items()}
        if not torch.equal(state, torch.get_rng_state()):
            return Evaluated(results, IS_RANDOM)
        has_indices = op == "argsort" or (op in _SORTING and len(results) > 1)
        if has_indices and args[0].unique().numel() < args[0].numel():
            return Evaluated(results, Doubt("its operand has equal elements, which may come in any order"))
        if op.startswith(_UNINITIALISED):
            return Evaluated(results, Doubt("its result is uninitialised memory", is_repeatable=False))
        return Evaluated(results)

    def _argument(self, node: Any, operands: ModelValues) -> Any:
        """A copy, since the program may overwrite its operands and its buffers."""
        import torch

        value = operands[node.name] if node.name in operands else self._weights[node.name]
        if isinstance(value, np.ndarray):
            model = node.meta["val"]
            array = value if value.dtype.kind in "biufc" else value.astype(np.float32)
            tensor = torch.tensor(array).to(model.dtype)
            # A later `view` may rely on the order in which the elements are stored.
            order = sorted(range(model.dim()), key=lambda axis: -_hint(model.stride(axis)))
            return tensor.permute(order).contiguous().permute(np.argsort(order).tolist())
        return value.clone() if isinstance(value, torch.Tensor) and not isinstance(value, torch.nn.Parameter) else value

    def save_with_outputs(self, names: list[str], path: str) -> None:
        """Returns a clone of each value, since a later node may overwrite the value."""
        import torch
        from torch.export.graph_signature import OutputKind, OutputSpec, TensorArgument
        from torch.utils import _pytree as pytree

        program = _load(self._path)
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


def _load(path: str) -> Any:
    """A write through a view changes values that the graph does not show, so such a program is made functional."""
    import torch

    program = torch.export.load(path)
    written = (node.args[0] for node in program.graph.nodes if _aliases_operand(node, is_write=True) and node.args)
    has_views = any(
        _aliases_operand(near, is_write=False)
        for node in written
        if isinstance(node, torch.fx.Node)
        for near in (node.args[0] if _is_field(node) else node, *node.users)
    )
    return program.run_decompositions({}) if has_views else program


def _aliases_operand(node: Any, is_write: bool) -> bool:
    results = getattr(getattr(node.target, "_schema", None), "returns", ())
    return any(result.alias_info is not None and result.alias_info.is_write == is_write for result in results)


def _hint(size: Any) -> int:
    """A symbolic size as it was at the export."""
    return size if isinstance(size, int) else size.node.hint or 1


def _input(name: str, value: Any) -> ModelInput:
    shape = tuple(size if isinstance(size, int) else 1 for size in value.shape)
    return ModelInput(name, shape, str(value.dtype).partition(".")[2])


def _is_field(node: Any) -> bool:
    """It picks one result of a node that has several."""
    return node.target is operator.getitem


def _operator(node: Any) -> str:
    """For example "aten.add.Tensor"."""
    return str(node.target) if hasattr(node.target, "overloadpacket") else getattr(node.target, "__name__", node.op)


def _short(op: str) -> str:
    return [*op.split("."), ""][1]


def _value(value: Any) -> Any:
    """A float that numpy lacks, such as bfloat16, comes as float32."""
    import torch

    if not isinstance(value, torch.Tensor):
        return value
    is_foreign = value.is_floating_point() and value.dtype not in (torch.float16, torch.float32, torch.float64)
    return (value.float() if is_foreign else value).numpy(force=True)
