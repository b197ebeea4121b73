"""The values of one execution of a function, each with the call and the operands that produced it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, NamedTuple

import numpy as np

from ...protocol.ir import Place
from ..arrays import epsilon_of, numbers_in
from ..backend import Kernel
from ..nesting import leaves_of
from .storage import Stored


class Visit(NamedTuple):
    place: Place
    time: int  # a function may be called more than once
    part: int  # of a result that is a tuple


@dataclass(eq=False)
class Call:
    """One run of a kernel or of a whole built function, which can be repeated on other values."""

    kernel: Kernel
    arguments: list[Computed]
    # Makes the same call on arguments that have float32 in place of half precision, as `Kernels.run` does.
    in_float32: Callable[[list[Computed]], tuple[Call, Any]] | None = None


@dataclass(eq=False)
class Computed:
    """A tensor, and how it was computed."""

    stored: Stored
    expr_hash: int  # equal for values that are computed in the same way, whatever the inputs
    is_constant: bool = False
    op: str = ""  # empty for a parameter, a constant or the result of a whole function
    kernel: object = None  # equal for calls that differ only in their operands' values
    operands: tuple[Computed, ...] = ()
    visit: Visit | None = None
    order: int = -1
    attrs: object = None
    call: Call | None = None
    part: int = 0  # among the leaves of the call's result
    inner_epsilon: float = 0.0  # of the coarsest dtype inside a whole function
    rounding: float = 0.0  # the relative step by which it may have been rounded, if coarser than its dtype's

    @property
    def tensor(self) -> Any:
        return self.stored.tensor

    @property
    def digest(self) -> str:
        return self.stored.digest

    @property
    def dtype(self) -> str:
        return self.stored.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def epsilon(self) -> float:
        return max(epsilon_of(self.dtype), self.rounding)

    @property
    def is_cast(self) -> bool:
        return self.short_op in ("cast", "astype")

    @property
    def numbers(self) -> np.ndarray:
        return numbers_in(self.tensor)

    @property
    def short_op(self) -> str:
        return self.op.rpartition(".")[2]


@dataclass
class Execution:
    outputs: list[Computed] = field(default_factory=list)
    values: dict[Visit, Computed] = field(default_factory=dict)  # in the order in which they were computed
    branches: dict[int, bool] = field(default_factory=dict)  # by each branch's hash: whether it was taken


def upstream_of(values: Iterable[Computed], is_last: Callable[[Computed], bool] = lambda _: False) -> list[Computed]:
    """The values and all that they depend on, each after its operands. Nothing above an `is_last` value counts."""
    found: dict[Computed, None] = {}
    pending = [(value, False) for value in values]
    while pending:
        value, has_operands = pending.pop()
        if has_operands or is_last(value):
            found[value] = None
        elif value not in found:
            pending += [(value, True), *((operand, False) for operand in value.operands)]
    return [*found]


def tensors_in(value: Any) -> list[Computed]:
    return [leaf for leaf in leaves_of(value) if isinstance(leaf, Computed)]
