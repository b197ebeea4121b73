"""Finds how each parameter is used (as a weight, an index, a divisor ...), so that its random values can suit that."""

from __future__ import annotations

import math
import re
from typing import Any, FrozenSet, Iterator

from ...protocol.inlining import Callee, CallFrame
from ...protocol.ir import Node
from ...protocol.ir_types import Size
from ...protocol.kinds import NodeKind
from ..arrays import numbers_in
from ..backend import Backend, Form, TensorSpec
from ..compat import class_name
from ..executable_module import ExecutableModule, ModuleInliner
from ..values import data_of
from .kernel_uses import kernel_uses
from .roles import UNKNOWN_INDEX, Role, Use, index_into

Sources = FrozenSet[int]  # the parameters that a value is a copy or a rearrangement of
Frame = CallFrame[Sources, str]

_REARRANGES = re.compile(
    r"cast|astype|reshape|expand_dims|squeeze|transpose|permute_dims|layout_transform|copy|broadcast_to|flatten"
    r"|compiler_begin|compiler_end|strided_slice|dequantize"
)
_MULTIPLIES = re.compile(r"conv\dd.*|dense|matmul|batch_matmul|linear")
_INDEXES = re.compile(r"take|gather.*|adv_index|scatter.*|index_.*|nll_loss|embedding")
_COMPARES = re.compile(r"(not_|less_|greater_)?equal|less|greater")
_KEEPS_IN_RANGE = re.compile(r"bitwise_and|.*mod|reinterpret|requantize")  # whatever its operand is
_POSITIVE_OPERANDS = {
    **dict.fromkeys(("trunc_divide", "trunc_mod", "left_shift", "right_shift"), (1,)),
    **dict.fromkeys(("sqrt", "rsqrt", "log", "log2", "log10", "power"), (0,)),
    **dict.fromkeys(("divide", "floor_divide", "mod", "floor_mod", "layer_norm", "group_norm", "rms_norm"), (1,)),
    **dict.fromkeys(("instance_norm", "quantize", "dequantize"), (1,)),
    "batch_norm": (1, 4),
}
_BIAS_OPERANDS = {"bias_add": (1,), "batch_norm": (2, 3), "layer_norm": (2,), "group_norm": (2,), "instance_norm": (2,)}


class Uses(ModuleInliner[Sources]):
    def __init__(self, module: ExecutableModule, function: str, backend: Backend) -> None:
        super().__init__(module, function)
        self.backend = backend
        self.found: dict[int, Use] = {}
        self._kernels: dict[str, list[Use]] = {}
        nodes = module.functions[function].nodes
        *parameters, body = nodes[-1].inputs
        values = {position: frozenset([number]) for number, position in enumerate(parameters)}
        self.evaluate(CallFrame(function, nodes, "", values, function), [body])

    def opens(self, callee: Callee) -> bool:
        return True

    def needs_inputs(self, node: Node) -> bool:
        return node.kind is not NodeKind.FUNCTION

    def value_of_call(self, frame: Frame, position: int, callee: Callee) -> Sources:
        return self.enter(frame, position, callee, frame.context).values[callee.node.inputs[-1]]

    def value_of(self, frame: Frame, position: int) -> Sources:
        node = frame.nodes[position]
        inputs = [frame.values[operand] for operand in node.inputs] if self.needs_inputs(node) else []
        if node.kind not in (NodeKind.CALL, NodeKind.APPLY):
            return frozenset().union(*(inputs[-1:] if node.kind is NodeKind.SCOPE else inputs))
        op = node.op.rpartition(".")[2]
        for operand, use in self._operand_uses(frame, node, op) if any(inputs) else ():
            for source in frame.values[operand]:
                self.found[source] = self.found.get(source, use).merged(use)
        if inputs and _REARRANGES.fullmatch(op):
            return inputs[0]
        if op == "add" and any(frame.nodes[operand].kind is NodeKind.CONST for operand in node.inputs):
            return frozenset().union(*inputs)  # as an epsilon is added to a variance
        ends_indices = any(ops.fullmatch(op) for ops in (_INDEXES, _MULTIPLIES, _KEEPS_IN_RANGE))
        if ends_indices or self._is_float(frame, position):
            return frozenset()
        return frozenset().union(*(frame.values[at] for at in _flattened(frame, node) if not self._is_float(frame, at)))

    def _operand_uses(self, frame: Frame, node: Node, op: str) -> Iterator[tuple[int, Use]]:
        if node.kind is NodeKind.CALL and not op.startswith("call_"):
            yield from ((at, self._use(frame, node, op, operand)) for operand, at in enumerate(node.inputs))
            return
        callee, *operands = _flattened(frame, node)
        integers = {at for at in operands if frame.values[at] and not self._is_float(frame, at)}
        uses = (integers and self._kernel_uses(frame.nodes[callee])) or [UNKNOWN_INDEX] * len(operands)
        yield from ((at, use) for at, use in zip(operands, uses) if at in integers)

    def _kernel_uses(self, callee: Node) -> list[Use] | None:
        walked = self.module.functions.get(callee.op) if callee.kind is NodeKind.GLOBAL else None
        if walked and class_name(walked.exprs[-1]) == "PrimFunc" and callee.op not in self._kernels:
            self._kernels[callee.op] = kernel_uses(walked.exprs[-1])
        return self._kernels.get(callee.op)

    def _is_float(self, frame: Frame, position: int) -> bool:
        spec = self._spec(frame, position)
        return spec is not None and "float" in spec.dtype

    def _spec(self, frame: Frame, position: int) -> TensorSpec | None:
        spec = self.backend.spec_of(self.module.functions[frame.holder], position)
        return spec if isinstance(spec, TensorSpec) and spec.form is Form.TENSOR else None

    def _sizes(self, frame: Frame, position: int) -> tuple[Size, ...]:
        spec = self._spec(frame, position)
        return spec.sizes if spec else ()

    def _whole_number(self, frame: Frame, position: int) -> frozenset[int]:
        """The value of a constant that is one integer. Empty for any other node."""
        if frame.nodes[position].kind is not NodeKind.CONST or self._is_float(frame, position):
            return frozenset()
        numbers = numbers_in(data_of(self.module.functions[frame.holder].exprs[position]))
        return frozenset([int(numbers.item())] if numbers.size == 1 else [])

    def _use(self, frame: Frame, node: Node, op: str, operand: int) -> Use:
        attrs = {name: pair[0].strip('"') for name, pair in self.module.attrs_of(node).items()}
        if operand in _POSITIVE_OPERANDS.get(op, ()):
            return Use(Role.POSITIVE)
        if operand in _BIAS_OPERANDS.get(op, ()):
            return Use(Role.BIAS)
        if operand == 0 and op in ("dequantize", "requantize"):
            return Use(Role.QUANTISED)
        if operand == 1 and _MULTIPLIES.fullmatch(op):
            return Use(Role.WEIGHT, frozenset([_fan_in(op, self._sizes(frame, node.inputs[1]), attrs)]))
        if _COMPARES.fullmatch(op):
            return Use(compared_with=self._whole_number(frame, node.inputs[1 - operand]))
        if op in ("roi_align", "roi_pool") and operand == 1:
            return Use(Role.BOXES, frozenset([_image_size(self._sizes(frame, node.inputs[0]), attrs)]))
        if op == "one_hot" and operand == 0:
            return index_into(int(attrs["depth"]))
        if _INDEXES.fullmatch(op) and (operand == 1 or op == "adv_index"):
            sizes, axis = self._sizes(frame, node.inputs[0]), attrs.get("axis", "")
            has_axis = sizes and axis.lstrip("-").isdecimal()
            return index_into(sizes[int(axis) % len(sizes)]) if has_axis else index_into(*sizes)
        return Use()


def _flattened(frame: Frame, call: Node) -> list[int]:
    """A call's operands, with each tuple's fields in its place."""
    nodes = frame.nodes
    return [
        at for outer in call.inputs for at in (nodes[outer].inputs if nodes[outer].kind is NodeKind.TUPLE else [outer])
    ]


def _image_size(features: tuple[Size, ...], attrs: dict[str, Any]) -> int:
    sides = (size for axis, size in zip(attrs.get("layout", "NCHW"), features) if axis in "HW")
    side = min((size for size in sides if isinstance(size, int)), default=1)
    return math.ceil(side / (float(attrs["spatial_scale"].rstrip("f")) or 1))


def _fan_in(op: str, shape: tuple[Size, ...], attrs: dict[str, Any]) -> int:
    sizes = [size if isinstance(size, int) else 1 for size in shape]
    if len(sizes) < 2:
        return math.prod(sizes)
    if op.startswith("conv"):
        return math.prod(sizes) // max(sizes[max(attrs.get("kernel_layout", "O").find("O"), 0) % len(sizes)], 1)
    return sizes[-1 if op in ("dense", "linear") or attrs.get("transpose_b") in ("1", "True") else -2]
