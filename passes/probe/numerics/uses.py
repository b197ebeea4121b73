"""Finds how each parameter is used (as a weight, an index, a divisor ...), so that its random values can suit that."""

from __future__ import annotations

import math
import re
from enum import Enum, auto
from typing import Any, FrozenSet, NamedTuple

from ...protocol.inlining import Callee, CallFrame
from ...protocol.ir import Node
from ...protocol.kinds import NodeKind
from ..backend import Backend, Form, TensorSpec
from ..executable_module import ExecutableModule, ModuleInliner

Sources = FrozenSet[int]  # the parameters that a value is a copy or a rearrangement of
Frame = CallFrame[Sources, str]

_REARRANGES = re.compile(
    r"cast|astype|reshape|expand_dims|squeeze|transpose|permute_dims|layout_transform|copy|broadcast_to|flatten"
    r"|compiler_begin|compiler_end|strided_slice|dequantize"
)
_MULTIPLIES = re.compile(r"conv\dd.*|dense|matmul|batch_matmul|linear")
_INDEXES = re.compile(r"take|gather.*|adv_index|scatter.*|index_.*|nll_loss|embedding")
_POSITIVE_OPERANDS = {
    **dict.fromkeys(("sqrt", "rsqrt", "log", "log2", "log10", "power"), (0,)),
    **dict.fromkeys(("divide", "floor_divide", "mod", "floor_mod", "layer_norm", "group_norm", "rms_norm"), (1,)),
    **dict.fromkeys(("instance_norm", "quantize", "dequantize"), (1,)),
    "batch_norm": (1, 4),
}
_BIAS_OPERANDS = {"bias_add": (1,), "batch_norm": (2, 3), "layer_norm": (2,), "group_norm": (2,), "instance_norm": (2,)}


class Role(Enum):
    """A parameter with several roles takes the one listed last."""

    DATA = auto()
    BIAS = auto()
    WEIGHT = auto()
    POSITIVE = auto()
    INDEX = auto()


class Use(NamedTuple):
    role: Role = Role.DATA
    size: int = 0  # a weight's fan-in, or the number of things that an index chooses from


class Uses(ModuleInliner[Sources]):
    def __init__(self, module: ExecutableModule, function: str, backend: Backend) -> None:
        super().__init__(module, function)
        self.backend = backend
        self.found: dict[int, Use] = {}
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
        if node.kind is not NodeKind.CALL:
            return frozenset().union(*(inputs[-1:] if node.kind is NodeKind.SCOPE else inputs))
        op = node.op.rpartition(".")[2]
        for operand, sources in enumerate(inputs):
            use = self._use(frame, node, op, operand) if sources else Use()
            for source in sources:
                self.found[source] = max(self.found.get(source, use), use, key=lambda u: (u.role.value, -u.size))
        spec = self._spec(frame, position)
        is_index_arithmetic = spec is not None and "int" in spec.dtype and not _INDEXES.fullmatch(op)
        adds_epsilon = op == "add" and any(frame.nodes[operand].kind is NodeKind.CONST for operand in node.inputs)
        if is_index_arithmetic or adds_epsilon:
            return frozenset().union(*inputs)
        return inputs[0] if inputs and _REARRANGES.fullmatch(op) else frozenset()

    def _spec(self, frame: Frame, position: int) -> TensorSpec | None:
        spec = self.backend.spec_of(self.module.functions[frame.holder], position)
        return spec if isinstance(spec, TensorSpec) and spec.form is Form.TENSOR else None

    def _sizes(self, frame: Frame, position: int) -> list[int]:
        spec = self._spec(frame, position)
        return [size if isinstance(size, int) else 1 for size in spec.sizes] if spec else []

    def _use(self, frame: Frame, node: Node, op: str, operand: int) -> Use:
        attrs = {name: pair[0].strip('"') for name, pair in self.module.attrs_of(node).items()}
        if operand in _POSITIVE_OPERANDS.get(op, ()):
            return Use(Role.POSITIVE)
        if operand in _BIAS_OPERANDS.get(op, ()):
            return Use(Role.BIAS)
        if operand == 1 and _MULTIPLIES.fullmatch(op):
            return Use(Role.WEIGHT, _fan_in(op, self._sizes(frame, node.inputs[1]), attrs))
        if op == "one_hot" and operand == 0:
            return Use(Role.INDEX, int(attrs["depth"]))
        if _INDEXES.fullmatch(op) and (operand == 1 or op == "adv_index"):
            sizes, axis = self._sizes(frame, node.inputs[0]), attrs.get("axis", "")
            has_axis = sizes and axis.lstrip("-").isdecimal()
            return Use(Role.INDEX, sizes[int(axis) % len(sizes)] if has_axis else min(sizes, default=1))
        return Use(Role.INDEX, 2) if op.startswith("call_") else Use()  # what TIR does with an integer is unknown


def _fan_in(op: str, sizes: list[int], attrs: dict[str, Any]) -> int:
    if len(sizes) < 2:
        return math.prod(sizes)
    if op.startswith("conv"):
        return math.prod(sizes) // max(sizes[max(attrs.get("kernel_layout", "O").find("O"), 0) % len(sizes)], 1)
    return sizes[-1 if op in ("dense", "linear") or attrs.get("transpose_b") in ("1", "True") else -2]
