"""The values of one execution of a function, each with the operator and operands that produced it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Iterator, NamedTuple

import numpy as np

from ...protocol.ir import Place
from ..arrays import digest_of, numbers_in, tensor_of


class Visit(NamedTuple):
    place: Place
    time: int  # a function may be called more than once
    part: int  # of a result that is a tuple


@dataclass(eq=False)
class Computed:
    """A tensor, and how it was computed."""

    tensor: Any
    digest: str
    expr_hash: int  # equal for values that are computed in the same way, whatever the inputs
    is_constant: bool = False
    op: str = ""  # empty for a parameter or a constant
    kernel: object = None
    operands: tuple[Computed, ...] = ()
    visit: Visit | None = None
    order: int = -1
    attrs: object = None

    @property
    def dtype(self) -> str:
        return str(self.tensor.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def numbers(self) -> np.ndarray:
        return numbers_in(self.tensor)

    @property
    def short_op(self) -> str:
        return self.op.rpartition(".")[2]

    def with_numbers_of(self, other: Computed) -> Computed:
        tensor = other.tensor if other.dtype == self.dtype else tensor_of(other.numbers, self.dtype)
        return replace(self, tensor=tensor, digest=digest_of(tensor))


@dataclass
class Execution:
    outputs: list[Computed] = field(default_factory=list)
    values: dict[Visit, Computed] = field(default_factory=dict)  # in the order in which they were computed
    branches: dict[int, bool] = field(default_factory=dict)  # by each branch's hash: whether it was taken

    def upstream_of(self, output: int) -> Execution:
        """The part of the execution that one output depends on."""
        found, pending = {self.outputs[output]}, [self.outputs[output]]
        for value in pending:
            pending += (fresh := set(value.operands) - found)
            found |= fresh
        values = {visit: value for visit, value in self.values.items() if value in found}
        return Execution([self.outputs[output]], values)


def tensors_in(value: Any) -> Iterator[Computed]:
    if isinstance(value, Computed):
        yield value
    elif isinstance(value, list):
        for part in value:
            yield from tensors_in(part)
