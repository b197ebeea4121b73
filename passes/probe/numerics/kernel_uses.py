"""Finds the parameters of a TIR kernel whose values become indices, loop bounds, divisors or shift counts."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Iterator

from .. import compat
from ..compat import class_name, handle
from ..values import size_of
from .roles import UNKNOWN_INDEX, Role, Use, index_into

_LOADS = ("BufferLoad", "TensorLoad")
_CHOICES = ("Cast", "Let", "Min", "Max", "Select", "if_then_else")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "FloorDiv", "LShift", "RShift", "shift_left", "shift_right")
_NEEDS_POSITIVE = ("Div", "FloorDiv", "Mod", "FloorMod", "LShift", "RShift", "shift_left", "shift_right")


def _kind(node: Any) -> str:
    """Some releases have a class for what others write as a call."""
    is_intrinsic = class_name(node) == "Call" and class_name(node.op) == "Op"
    return str(node.op.name).rpartition(".")[2] if is_intrinsic else class_name(node)


def _operands(expr: Any) -> list[Any]:
    """Without a condition, since its value is not passed on."""
    if class_name(expr) == "Call":
        return [*expr.args][-2:]
    fields = {"Cast": ("value",), "Let": ("body",), "Select": ("true_value", "false_value")}
    return [getattr(expr, name) for name in fields.get(class_name(expr), ("a", "b"))]


def _buffer(access: Any) -> Any:
    return access.buffer if hasattr(access, "buffer") else access.source


class _Kernel:
    def __init__(self, function: Any) -> None:
        self.values: dict[int, list[Any]] = defaultdict(list)  # what each variable or buffer is given
        self.needs: list[tuple[Any, Use]] = []
        compat.visit_tir(function.body, self._note)

    def _note(self, node: Any) -> None:
        kind = _kind(node)
        if kind in (*_LOADS, "BufferStore"):
            self.needs += zip(node.indices, (index_into(size_of(size)) for size in _buffer(node).shape))
        if kind == "BufferStore":
            self.values[handle(node.buffer)].append(node.value)
        elif kind in ("Bind", "Let", "LetStmt"):
            self.values[handle(node.var)].append(node.value)
        elif kind in ("SBlockRealize", "BlockRealize"):
            for axis, value in zip(node.block.iter_vars, node.iter_values):
                self.values[handle(axis.var)].append(value)
        elif kind == "MatchBufferRegion":
            self.values[handle(node.buffer)].append(node.source)
        elif kind == "For":
            self.needs += [(node.min, UNKNOWN_INDEX), (node.extent, UNKNOWN_INDEX)]
        elif kind in _NEEDS_POSITIVE:
            self.needs.append((_operands(node)[1], Use(Role.POSITIVE)))

    def uses(self) -> Iterator[tuple[int, Use]]:
        """Follows each need back to variables and buffers. A mask or a remainder ends it: any value will do there."""
        pending, seen = [*self.needs], set()
        for expr, use in pending:
            kind = _kind(expr)
            if kind in _CHOICES or kind in _ARITHMETIC:
                use = UNKNOWN_INDEX if kind in _ARITHMETIC and use.role is Role.INDEX else use
                pending += ((operand, use) for operand in _operands(expr))
            elif kind in (*_LOADS, "BufferRegion", "TensorRegion", "Var", "SizeVar"):
                source = handle(expr if kind.endswith("Var") else _buffer(expr))
                if (source, use) not in seen:
                    seen.add((source, use))
                    pending += ((value, use) for value in self.values[source])
                    yield source, use


def kernel_uses(function: Any) -> list[Use]:
    """The use of each of a PrimFunc's parameters."""
    found: dict[int, Use] = defaultdict(Use)
    for source, use in _Kernel(function).uses():
        found[source] = found[source].merged(use)
    buffers = getattr(function, "buffer_map", {})
    return [found[handle(buffers.get(parameter, parameter))] for parameter in function.params]
