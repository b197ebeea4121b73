"""Stops an operator before it reads outside a tensor, which would give garbage or a crash."""

from __future__ import annotations

from ...protocol.ir import Attrs
from .computed import Computed


class IndexOutOfRange(Exception):
    """The message is a clause."""

    def __init__(self, op: str, indices: Computed, index: int, size: int) -> None:
        super().__init__(f"{op} gets the index {index} for an axis of {size} elements")
        self.indices = indices


def check_indices(op: str, attrs: Attrs, operands: tuple[Computed, ...]) -> None:
    short_op, texts = op.rpartition(".")[2], {name: pair[0].strip('"') for name, pair in attrs.items()}
    is_unguarded = short_op in ("take", "gather", "gather_elements") and texts.get("mode", "fast") == "fast"
    if not is_unguarded or len(operands) != 2 or not operands[0].shape or not operands[1].numbers.size:
        return
    (data, indices), axis = operands, texts.get("axis", "")
    size = data.shape[int(axis)] if axis.lstrip("-").isdecimal() else data.numbers.size
    for index in (int(indices.numbers.min()), int(indices.numbers.max())):
        if not 0 <= index < size:
            raise IndexOutOfRange(op, indices, index, size)
