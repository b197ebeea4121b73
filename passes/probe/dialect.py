"""The one small interface behind which Relay and Relax differ. `dialects/` implements it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Callable, Collection, NamedTuple, Protocol, Sequence

import tvm

from ..protocol.errors import BadInput
from ..protocol.ir import Function, Node, Pair, Problem
from ..protocol.job import PartitionFunction, SourceFile
from ..protocol.kinds import DialectName
from ..protocol.prose import Prose
from . import compat
from .models import importing, onnx_with_shapes
from .table import Entry, PassOptions, Table
from .values import Values

MAX_NODES = 500_000


@dataclass
class Walked:
    """One function as plain nodes, each after its inputs and the function itself last, beside TVM's objects."""

    nodes: list[Node] = field(default_factory=list)
    exprs: list[Any] = field(default_factory=list)
    typed_exprs: list[Any] = field(default_factory=list)  # for an untyped function: the same nodes in a typed copy
    bindings: dict[int, Any] = field(default_factory=dict)  # Relax: what binds the node at a position

    def add(self, expr: Any, node: Node) -> int:
        if len(self.nodes) >= MAX_NODES:
            raise BadInput(f"a function has more than {MAX_NODES:,} nodes, which is the limit")
        self.nodes.append(node)
        self.exprs.append(expr)
        return len(self.nodes) - 1

    def borrow_types(self, typed_copy: Walked) -> None:
        """Shows inferred types on a function that has none yet. Declared types, which TVM counts, stay as they are."""
        if [node.kind for node in self.nodes] == [node.kind for node in typed_copy.nodes]:
            self.typed_exprs = typed_copy.exprs
            for node, typed in zip(self.nodes, typed_copy.nodes):
                node.type = typed.type or node.type


@dataclass
class Excerpt:
    """The part of a walked function to make a new function of, by the positions of its nodes."""

    parameters: list[int]
    reused: list[int]  # constants and the like
    rebuilt: list[int]
    results: list[int]
    is_tidy: bool = False  # for people to read: one result is not put in a tuple


class Stale(NamedTuple):
    """A type that a module carries, or lacks, and that inference would not give it."""

    what: Prose
    node: tuple[str, int] | None = None  # its function and its position
    is_missing: bool = False
    can_be_inferred: bool = True


class PatternListener(Protocol):
    """Is told of each pattern pass that is built, and of each rewrite that is not a pass."""

    def is_listening(self) -> bool: ...

    def records_rewrites(self) -> bool: ...

    def note_targets(self, the_pass: Any, targets: list[str]) -> None: ...

    def observed_entries(self, table: Table) -> list[Entry]: ...

    def watch_table(self, table: Table, build: Callable[[list[Entry]], Any]) -> Any: ...

    def record_rewrite(self, name: str, expr: Any, rewrite: Callable[[], Any], table: Table | None = None) -> Any: ...


class Dialect(ABC):
    name: DialectName
    pattern_pass: str
    fusing: tuple[str, ...]  # the passes that usually fuse
    preparing: tuple[str, ...]  # passes that may mend what another pass raises on, the mildest first
    builds: tuple[str, ...]  # the functions that compile a module. Each is listed under every name that it has
    onnx_python: tuple[str, ...]  # an import, and the statements that do what `from_onnx` does
    transform: Any  # the module that holds the passes
    function_class: Any
    dpl: Any  # the module with wildcard, is_op and the rest
    type_constraint: str  # the method of a pattern that asks for a type

    @abstractmethod
    def partitioning(self, mod: Any) -> list[str]:
        """The passes that usually take a table to partitioned functions. The first is the pattern pass."""

    @abstractmethod
    def walk(self, function: Any, values: Values, is_input: bool = False) -> Walked: ...

    @abstractmethod
    def printed(self, walked: Walked) -> Function:
        """The function with TVM's text, and the name that the text gives each node."""

    @abstractmethod
    def excerpt(self, walked: Walked, plan: Excerpt) -> Any:
        """A new function of the planned nodes, with the attributes of the walked function."""

    @abstractmethod
    def type_at(self, walked: Walked, position: int) -> Any: ...

    @abstractmethod
    def parameter(self, name: str, shape: Sequence[Any], dtype: str) -> Any: ...

    @abstractmethod
    def constant(self, array: Any) -> Any: ...

    @abstractmethod
    def call_like(self, call: Any, op: Any, attrs: Any) -> Any:
        """The call with another operator or other attributes. It need not be valid until it is given operands."""

    def with_attribute(self, call: Any, name: str, value: Any) -> Any:
        fields = {**dict(compat.attr_items(call.attrs)), name: value}
        return self.call_like(call, call.op, tvm.ir.make_node(compat.type_key(call.attrs), **fields))

    def neutral_call(self, call: Any) -> Any:
        """A call in its place, to an operator that keeps its operand's type, and that few passes care about."""
        prefix = "relax." if self.name is DialectName.RELAX else ""
        op = "abs" if call.op.name == f"{prefix}negative" else "negative"
        return self.call_like(call, tvm.ir.Op.get(prefix + op), None)

    @abstractmethod
    def require_valid(self, mod: Any) -> None: ...

    @abstractmethod
    def build_input(self, given: Any) -> Any:
        """The module that a build is given, or None."""

    def binding_of(self, arguments: dict[str, Any]) -> Callable[[Any], Any] | None:
        """Takes the weights out of a build's arguments, and gives what binds them as the build would."""
        return None

    @abstractmethod
    def as_module(self, value: Any) -> Any:
        """A module around a function or an expression; None for anything else."""

    @abstractmethod
    def parse(self, source: SourceFile, values: Values) -> Any: ...

    def import_model(self, source: SourceFile, shapes: dict[str, list[int]]) -> Any:
        """Both dialects read ONNX."""
        model = onnx_with_shapes(source, shapes)
        with importing(source):
            return self.from_onnx(model)

    @abstractmethod
    def from_onnx(self, model: Any) -> Any: ...

    def from_tflite(self, model: Any, shapes: dict[str, list[int]]) -> Any:
        raise NotImplementedError

    @abstractmethod
    def bind(self, mod: Any, function: str, params: dict[str, Any]) -> Any: ...

    @abstractmethod
    def parameter_types(self, function: Any) -> dict[str, Any]: ...

    @abstractmethod
    def with_support(self, mod: Any, target: str, ops: Collection[str]) -> Any:
        """Makes the target take every call to these operators. In Relay this lasts for the rest of the process."""

    @abstractmethod
    def problems(self, mod: Any) -> list[Problem]: ...

    @abstractmethod
    def shipped_table(self, name: str) -> list[Any]: ...

    @abstractmethod
    def shipped_partition(self, table: str) -> PartitionFunction | None:
        """The back end's own `partition_for_*`, if it has one."""

    @abstractmethod
    def shipped_table_python(self, name: str) -> str:
        """Python code that defines `patterns` as a table that TVM ships."""

    @abstractmethod
    def table_pass(self, entries: list[Entry], options: PassOptions) -> Any: ...

    @abstractmethod
    def table_pass_python(self, options: PassOptions) -> str:
        """For a comment: how the pattern pass is built from `patterns`."""

    @abstractmethod
    def member_of_row(self, row: Any, field: str) -> str:
        """The index or the attribute, as Python, by which a row of a user's table has a field of `Entry`."""

    @abstractmethod
    def owns_operator(self, name: str) -> bool:
        """TVM has one registry for the operators of all its IRs."""

    @abstractmethod
    def as_entry(self, function: Any, name: str, dropped: Collection[str] = ()) -> Any:
        """The function as a module's entry, without the `dropped` attributes."""

    @abstractmethod
    def written_out(self, mod: Any) -> tuple[str, list[Any]]:
        """Text that TVM reads back, and the arrays that it refers to by number."""

    @abstractmethod
    def read_back(self, text: str, arrays: list[Any], scratch_file: str) -> Any: ...

    @abstractmethod
    def install_hooks(self, listener: PatternListener) -> None: ...

    def prints_safely(self, mod: Any) -> bool:
        """Whether the text of a module that came as data may be put into a Python file."""
        return True

    def respelled(self, text: str) -> str:
        """Updates Python that was written for an earlier TVM to this release's names."""
        return text

    def advice_for(self, text: str) -> str:
        """Advice to add to the error of a respelled text that still does not load."""
        return ""

    def registered_table(self, name: str) -> tuple[str, Any] | None:
        """Python that gives the table which is registered under a name, and its rows."""
        return None

    def table_inside(self, the_pass: Any) -> Table | None:
        """The pattern table of a rewriter that is also a pass."""
        return None

    def target_rule(self, op: str, target: str) -> Any:
        """The function by which a target says whether it takes a call to an operator, or None."""
        return None

    def has_target_rules(self, target: str) -> bool:
        return False

    def without_weights(self, mod: Any, values: Values) -> tuple[Any, list[Any]]:
        """The module without its weights, and the weights. `with_weights` puts them back."""
        return mod, []

    def with_weights(self, mod: Any, arrays: list[Any]) -> Any:
        return mod

    def redirect_of(self, wildcard: Any) -> Any:
        """The pattern that a wildcard has been made to stand for, or None."""
        return None

    def is_open_ended(self, call_pattern: Any) -> bool:
        """Whether the call pattern accepts any further arguments."""
        return False

    def is_typed(self, function: Any) -> bool:
        return True

    def typed(self, mod: Any) -> Any:
        """A copy with inferred types. Raises what TVM raises."""
        return mod

    def lend_types(self, walked: Walked, mod: Any, name: str, values: Values) -> None:
        """Gives an untyped function's walk the types that can be inferred, so that it can be cut."""
        return

    def stale_type(self, mod: Any, values: Values) -> Stale | None:
        return None

    def other_build(self, name: str, arguments: dict[str, Any]) -> tuple[str, Callable[[Any], Any]] | None:
        """The name and the call of a build that takes modules which this one does not."""
        return None

    def merging_stops_at_tuples(self) -> bool:
        return False

    def lacks_message(self, error: BaseException) -> bool:
        """Whether TVM has rendered the error's message on the terminal instead."""
        return False

    def locate_type_error(self, walks: dict[str, Walked], values: Values) -> Problem | None:
        return None

    def prelude_names(self, mod: Any) -> list[str]:
        return []

    def type_definitions(self, mod: Any, values: Values) -> dict[str, Pair]:
        return {}

    def diagnostics(self) -> Any:
        """A context that turns TVM's rendered diagnostics into the text of the error."""
        return nullcontext()
