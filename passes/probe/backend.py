"""What `verify` needs from a dialect in order to execute it. Each `dialects/*/backend.py` implements this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import Any, Callable, Dict, NamedTuple, Sequence, Union

from ..protocol.ir_types import Dim, DimKind, Size
from .dialect import Walked
from .error_text import TVM_ERRORS
from .executable_module import ExecutableModule

Symbols = Dict[str, int]
BUILD_ERRORS = (*TVM_ERRORS, AttributeError, AssertionError, LookupError)  # TOPI's Python raises the last three


class Unexecutable(Exception):
    """The function cannot be executed here, which need not be its fault. The message is a clause that says why."""


class SizesRejected(Unexecutable):
    """An operator's type rule rejects the values that the symbolic sizes have."""


class RunFailed(Exception):
    """A built function raised this error."""


class NeedsWholeModule(Exception):
    """The function cannot be executed one operator at a time."""


class Form(Enum):
    TENSOR = auto()
    SHAPE = auto()
    NUMBER = auto()  # one that is a symbolic size too has that symbol as its only size
    OBJECT = auto()  # such as a KV cache. A tensor stands in for it


class TensorSpec(NamedTuple):
    sizes: tuple[Size, ...]
    dtype: str
    form: Form = Form.TENSOR

    @property
    def is_of_sizes(self) -> bool:
        """Whether the value is its sizes, as a shape is."""
        return self.form is Form.SHAPE or (self.form is Form.NUMBER and bool(self.sizes))


ValueSpec = Union[TensorSpec, Sequence["ValueSpec"], None]  # None for a value that passlens cannot make up


def open_size(axis: int) -> Dim:
    """A size that the type leaves open. All tensors share it, so that they fit each other."""
    return Dim(DimKind.SYMBOL, f"? on axis {axis}")


def symbol_of(size: Size) -> str | None:
    return size.name if isinstance(size, Dim) and size.kind is DimKind.SYMBOL else None


class Literal(NamedTuple):
    """An operand that is written into a kernel: a shape, a number, a function or a constant."""

    expr: Any
    key: object
    numbers: tuple[int, ...] = ()


Kernel = Callable[[Sequence[Any]], Any]  # from the operands' tensors to a tensor, a Literal or a list of them


class Effect(NamedTuple):
    """A call that was made for its effect, with copies of the tensors that it was given."""

    name: str
    operands: list[Any]
    is_pure: bool = False  # then it may be dropped or moved. It is listed because its stand-in would hide an error


class OpaqueCall(NamedTuple):
    """A call to code that cannot run here. A stand-in computes its result from its operands."""

    name: str
    signature: str  # the operands that are not tensors, and the types of the others and of the result


class Executable(ABC):
    """One function of a module, built whole."""

    @abstractmethod
    def run(self, arguments: Sequence[Any], symbols: Symbols, seed: int) -> tuple[Any, list[Effect]]:
        """Runs in newly allocated memory, and may overwrite its arguments. `seed` is for the stand-ins.

        An argument, like the result, is a tensor, a Literal or a list of them. Any error but `Unexecutable` is the
        module's own.
        """


class Backend(ABC):
    identity_ops: frozenset[str] = frozenset()  # operators that return their operand

    @abstractmethod
    def spec_of(self, walked: Walked, position: int) -> ValueSpec: ...

    @abstractmethod
    def compile(self, call: Any, operands: Sequence[Any], symbols: Symbols) -> Kernel:
        """Compiles one call. An operand is a TensorSpec, a Literal, or a list of operands."""

    @abstractmethod
    def build(self, module: ExecutableModule, function: str) -> Executable:
        """Builds with no optimisation of TVM's own. A fused function stays one kernel."""

    def opaque_calls(self, module: ExecutableModule, function: str) -> frozenset[OpaqueCall]:
        return frozenset()

    def caveats(self, module: ExecutableModule, function: str) -> list[str]:
        """Sentences on what a run here cannot show."""
        return []

    def fetched_weights(self, walked: Walked) -> dict[int, ValueSpec]:
        """By index, those that the function gets from a callback. `Executable.run` takes them after its arguments."""
        return {}

    def literal(self, expr: Any, symbols: Symbols) -> Literal:
        raise NeedsWholeModule

    def literal_argument(self, spec: TensorSpec, numbers: Sequence[Any]) -> Literal:
        """The argument for a parameter that is a shape or a number."""
        raise Unexecutable("it takes something other than tensors")

    def upper_bounds(self, walked: Walked) -> Symbols:
        """The largest value that the function allows for each symbolic size."""
        return {}

    def as_literal(self, op: str, tensor: Any) -> Any:
        """The expression for a constant operand, if this operator needs to see its value."""
        return None

    def result_key(self, call: Any, symbols: Symbols) -> object:
        """Whatever fixes a call's result type besides its operands, for the key of the kernel cache."""
        return None

    def has_effects(self, walked: Walked) -> bool:
        return False
