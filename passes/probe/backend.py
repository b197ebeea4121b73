"""What `verify` needs from a dialect in order to execute it. Each `dialects/*/backend.py` implements this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Callable, Dict, NamedTuple, Sequence, Union

from .dialect import Walked

Symbols = Dict[str, int]


class Unexecutable(Exception):
    """The function cannot be executed. The message is a clause that says why."""


class NeedsWholeModule(Exception):
    """The function cannot be executed one operator at a time."""


class TensorSpec(NamedTuple):
    sizes: tuple[int | str, ...]  # a symbolic size is its name
    dtype: str


ValueSpec = Union[TensorSpec, Sequence["ValueSpec"], None]  # None for what is neither a tensor nor a tuple


class Literal(NamedTuple):
    """An operand that is written into a kernel: a shape, a number, a function or a constant."""

    expr: Any
    key: object
    numbers: tuple[int, ...] = ()


Kernel = Callable[[Sequence[Any]], Any]  # from the operands' tensors to a tensor, a Literal or a tuple of them


class Backend(ABC):
    identity_ops: frozenset[str] = frozenset()  # operators that return their operand

    @abstractmethod
    def spec_of(self, walked: Walked, position: int) -> ValueSpec: ...

    @abstractmethod
    def compile(self, call: Any, operands: Sequence[Any], symbols: Symbols) -> Kernel:
        """Compiles one call. An operand is a TensorSpec, a Literal, or a list of operands."""

    @abstractmethod
    def run_whole(self, mod: Any, function: str, arguments: Sequence[Any]) -> Any: ...

    def literal(self, expr: Any, symbols: Symbols) -> Literal:
        raise NeedsWholeModule

    def as_literal(self, op: str, tensor: Any) -> Any:
        """The expression for a constant operand, if this operator needs to see its value."""
        return None

    def result_key(self, call: Any, symbols: Symbols) -> object:
        """Whatever fixes a call's result type besides its operands, for the key of the kernel cache."""
        return None

    def has_effects(self, walked: Walked) -> bool:
        return False
