"""What one call of a function costs: the kernels that it launches, the values that they make, and its storage."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from passlens.passes.analysis.offload.amounts import ANY, Amount, UsedSize, total
from passlens.passes.analysis.offload.sizes import Sizes
from passlens.passes.analysis.offload.work import tensors_in
from passlens.passes.graph.flatten import MAX_NODES
from passlens.passes.graph.functions import role_of
from passlens.passes.graph.kernel_calls import BUILTIN, CALLS_BY_NAME, NO_KERNEL, runs_as_one
from passlens.passes.protocol.inlining import Callee, CallFrame, Inliner, passes_value_on
from passlens.passes.protocol.ir_types import UNTYPED, Type, TypeKind
from passlens.passes.trace import CALLS, Node, NodeKind, SnapshotKey, Trace, TypeKey

_STORAGES = {"relax.memory.alloc_storage", "relax.vm.alloc_storage", "memory.alloc_storage"}
_TENSORS = {"relax.builtin.alloc_tensor", "relax.memory.alloc_tensor", "relax.vm.alloc_tensor", "memory.alloc_tensor"}
# These give their operand's memory another type. A relax.reshape is one of them until LegalizeOps lowers it.
_VIEWS = {
    "relax.reshape",
    "relax.memory.view",
    "relax.memory.ensure_zero_offset",
    "relax.builtin.stop_lift_params",
    "relax.hint_on_device",
    "vm.builtin.reshape",
    "vm.reshape_tensor",
    "on_device",
    "annotation.stop_fusion",
    "annotation.cast_hint",
}
_CALLS_A_VALUE = {"relax.invoke_closure", "relax.invoke_pure_closure"}


@dataclass(frozen=True)
class Cost:
    """A figure is None where the module does not define it."""

    kernels: int | None = None
    intermediate: Amount | None = None  # bytes of the values that kernels make, without the function's results
    planned: Amount | None = None  # bytes of all storages
    storages: int = 0
    largest_storage: Amount | None = None
    has_branches: bool = False  # each of them is counted

    @property
    def amounts(self) -> list[Amount]:
        return [amount for amount in (self.intermediate, self.planned) if amount]


def _sum(amounts: Iterable[Amount | None]) -> Amount | None:
    """A large module has the same few sizes again and again, so each is multiplied and not added."""
    listed = list(amounts)
    times, distinct = Counter(map(id, listed)), dict(zip(map(id, listed), listed))
    return (
        total(size * Amount(times[key]) for key, size in distinct.items() if size) if listed and all(listed) else None
    )


def joined(costs: list[Cost]) -> Cost:
    """The cost of one call of each function."""
    planned = _sum(cost.planned for cost in costs if cost.storages)
    return Cost(
        sum(cost.kernels or 0 for cost in costs) if costs and all(cost.kernels is not None for cost in costs) else None,
        _sum(cost.intermediate for cost in costs),
        planned,
        sum(cost.storages for cost in costs),
        _largest([cost.largest_storage for cost in costs if cost.storages]),
        any(cost.has_branches for cost in costs),
    )


def _largest(sizes: list[Amount | None]) -> Amount | None:
    return max(filter(None, sizes)) if sizes and all(size and not size.terms for size in sizes) else None


class _Uncountable(Exception):
    """The function calls itself or a value, so the number of its calls depends on the data."""


_Value = int | Node | tuple["_Value", ...] | None  # a buffer's number, a leaf, or a tuple
_Frame = CallFrame[_Value, Sizes]


def _parts(value: _Value) -> Iterator[int | Node]:
    pending, seen = [value], set()
    while pending:
        part = pending.pop()
        if isinstance(part, tuple):
            pending += () if id(part) in seen else part
            seen.add(id(part))
        elif part is not None:
            yield part


class _Counter(Inliner[_Value, Sizes]):
    """Follows each buffer through the function, and through the functions that it calls."""

    def __init__(self, trace: Trace, snapshot: SnapshotKey, function: str) -> None:
        super().__init__(function)
        self.trace = trace
        self.functions = trace.snapshots[snapshot].functions
        self.kernels = self.visited = 0
        self.buffers: list[Amount | None] = []
        self.storages: list[Amount | None] = []
        self.has_branches = False
        self._sizes: dict[tuple[Sizes, TypeKey, bool], list[Amount | None]] = {}

    def result_of(self, function: str, sizes: Sizes) -> _Value:
        nodes = self.trace.functions[self.functions[function]].nodes
        frame: _Frame = CallFrame(function, nodes, "", {}, sizes)
        self.evaluate(frame, [nodes[-1].inputs[-1]])
        return frame.values[nodes[-1].inputs[-1]]

    def nodes_of(self, function: str) -> list[Node] | None:
        return self.trace.functions[self.functions[function]].nodes if function in self.functions else None

    def opens(self, callee: Callee) -> bool:
        return not self._is_kernel(callee.node)

    def needs_inputs(self, node: Node) -> bool:
        return node.kind is not NodeKind.FUNCTION

    def prepare(self, frame: _Frame, positions: list[int]) -> None:
        self.visited += len(positions)
        if self.visited > MAX_NODES:
            raise _Uncountable

    def _is_kernel(self, function: Node) -> bool:
        return function.kind is NodeKind.OPAQUE or runs_as_one(self.trace, role_of(self.trace, function)[0])

    def value_of_call(self, frame: _Frame, position: int, callee: Callee) -> _Value:
        *parameters, body = callee.node.inputs
        arguments = (frame.nodes[at] for at in frame.nodes[position].inputs[1:])
        sizes = frame.context.in_callee((callee.nodes[at] for at in parameters), arguments)
        return self.enter(frame, position, callee, sizes).values[body]

    def value_of(self, frame: _Frame, position: int) -> _Value:
        node = frame.nodes[position]
        if not node.inputs and node.kind is not NodeKind.CALL or node.kind is NodeKind.FUNCTION:
            return node
        inputs = [frame.values[operand] for operand in node.inputs]
        if node.kind is NodeKind.SCOPE:
            return inputs[-1]
        if passes_value_on(node) or node.kind is NodeKind.MATCH_CAST or node.op in _VIEWS:
            return inputs[0] if inputs else None
        if node.kind is NodeKind.APPLY or (node.op in CALLS_BY_NAME and inputs):
            return self._call(frame, node, inputs[0], inputs[1:])
        if node.kind in CALLS:
            return self._operator(frame, node, inputs)
        if node.kind is NodeKind.FIELD and isinstance(inputs[0], tuple):
            return inputs[0][node.index] if node.index < len(inputs[0]) else None
        if node.kind in (NodeKind.IF, NodeKind.MATCH):
            self.has_branches = True
            return _either(inputs[1:])
        return tuple(inputs) if node.kind is NodeKind.TUPLE else None

    def _operator(self, frame: _Frame, node: Node, inputs: list[_Value]) -> _Value:
        if node.op in _CALLS_A_VALUE:
            raise _Uncountable
        if node.op in _STORAGES:
            self.storages.append(self._storage_size(frame, node, inputs))
        elif node.op in _TENSORS:
            return self._made(frame, node, is_allocation=True)
        elif not NO_KERNEL.fullmatch(node.op):
            self.kernels += 1
            return self._made(frame, node)
        elif any(isinstance(part, Node) and part.kind is NodeKind.GLOBAL for part in _parts(tuple(inputs))):
            raise _Uncountable  # the VM calls it, as it does a captured CUDA graph
        return None

    def _call(self, frame: _Frame, node: Node, callee: _Value, arguments: list[_Value]) -> _Value:
        if not isinstance(callee, Node):
            raise _Uncountable
        if callee.kind is NodeKind.CONSTRUCTOR:
            return tuple(arguments)
        if callee.kind is NodeKind.EXTERN and callee.op.startswith(BUILTIN):
            if callee.op in _VIEWS and arguments:
                return arguments[0]
            return self._made(frame, node) if node.op == "relax.call_dps_packed" else None
        if callee.kind is NodeKind.GLOBAL and (nodes := self.nodes_of(callee.op)):
            callee = nodes[-1]
        if node.kind is NodeKind.APPLY and callee.kind is not NodeKind.EXTERN and not self._is_kernel(callee):
            raise _Uncountable
        # A host function works out shapes.
        self.kernels += not any(key.endswith(".is_host_func") for key in self.trace.attrs_of(callee.attrs))
        made = self._made(frame, node)
        in_place, _ = self.trace.attrs_of(node.attrs).get("inplace_indices", ("", ""))
        if not in_place:
            return made
        operands = arguments[0] if arguments and isinstance(arguments[0], tuple) else tuple(arguments)
        results: list[_Value] = list(made) if isinstance(made, tuple) else [made]
        for at, operand in zip(range(len(results)), map(int, re.findall(r"-?\d{1,9}", in_place))):
            if 0 <= operand < len(operands) and isinstance(buffer := results[at], int):
                self.buffers[buffer], results[at] = Amount(), operands[operand]
        return tuple(results) if isinstance(made, tuple) else results[0]

    def _made(self, frame: _Frame, node: Node, is_allocation: bool = False) -> _Value:
        """A new buffer for each tensor of the node's result."""
        key = frame.context, node.type, is_allocation
        if key not in self._sizes:
            types = self.trace.type_of(node.type).tensors() if node.type else [UNTYPED]
            # VMShapeLower moves the sizes out of an allocation's type.
            self._sizes[key] = [
                None if ty.shape is None or (is_allocation and ty.any_sizes) else tensor.bytes
                for ty, tensor in zip(types, tensors_in(frame.context, node.type))
            ]
        first = len(self.buffers)
        self.buffers += self._sizes[key]
        return _shaped_like(self.trace.type_of(node.type), itertools.count(first))

    def _storage_size(self, frame: _Frame, node: Node, inputs: list[_Value]) -> Amount | None:
        if node.allocates:
            size = tensors_in(frame.context, node.allocates)[0].bytes
            return None if UsedSize(ANY) in size.sizes else size
        if inputs and isinstance(constant := inputs[0], Node) and constant.kind is NodeKind.CONST:  # Relay
            value, _ = self.trace.attrs_of(constant.attrs).get("value", ("", ""))
            return Amount(int(value)) if re.fullmatch(r"[0-9]{1,18}", value) else None
        return None


def _shaped_like(ty: Type, buffers: Iterator[int]) -> _Value:
    if ty.kind is TypeKind.TUPLE:
        return tuple(_shaped_like(field, buffers) for field in ty.fields)
    return next(buffers) if ty.kind in (TypeKind.TENSOR, TypeKind.PRIM) else None


def _either(branches: list[_Value]) -> _Value:
    """A value that has the buffers of all branches."""
    tuples = [branch for branch in branches if isinstance(branch, tuple)]
    return tuple(zip(*tuples)) if len(tuples) == len(branches) and len({*map(len, tuples)}) == 1 else tuple(branches)


def function_cost(trace: Trace, snapshot: SnapshotKey, function: str) -> Cost:
    if trace.function(snapshot, function).nodes[-1].kind is not NodeKind.FUNCTION:
        return Cost()
    counter = _Counter(trace, snapshot, function)
    try:
        result = counter.result_of(function, Sizes.in_function(trace, snapshot, function))
    except _Uncountable:
        return Cost()
    returned = {part for part in _parts(result) if isinstance(part, int)}
    inner = [size for number, size in enumerate(counter.buffers) if number not in returned]
    storages = counter.storages
    return Cost(
        counter.kernels,
        _sum([Amount(), *inner]),
        _sum(storages),
        len(storages),
        _largest(storages),
        counter.has_branches,
    )
