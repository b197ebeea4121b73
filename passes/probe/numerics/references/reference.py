"""What the references of all model formats have in common. They take and give numpy arrays, and know nothing of TVM."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from contextlib import contextmanager
from typing import Any, Callable, Collection, Dict, Iterator, NamedTuple, Sequence

from ...error_text import error_text

ModelValues = Dict[str, Any]  # by the model's own names. A tensor is an array


class NoReference(Exception):
    """The model cannot be run in its framework here. The message is a clause that says why."""


class NotInstalled(NoReference):
    """The message also says what to install."""


class ModelInput(NamedTuple):
    name: str
    shape: tuple[int, ...]  # an open size is 1
    dtype: str


class ModelNode(NamedTuple):
    name: str
    op: str
    inputs: tuple[str, ...]  # without the weights
    outputs: tuple[str, ...]
    is_quantised: bool = False  # its integer results are rounded, so another implementation may be a step off
    is_cast: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.op})"


class Doubt(NamedTuple):
    """Why other results than a node's need not be wrong."""

    clause: str
    lacks_reference: bool = False  # one that could be installed would settle it
    is_repeatable: bool = True  # the node gives the same results each time


IS_RANDOM = Doubt("it is random", is_repeatable=False)


class Evaluated(NamedTuple):
    results: ModelValues
    doubt: Doubt | None = None


class Reference(ABC):
    name: str  # as a sentence has it: "onnxruntime 1.23.2"
    inputs: list[ModelInput]
    outputs: list[str]
    nodes: list[ModelNode]  # each after its operands

    @abstractmethod
    def run(self, inputs: ModelValues) -> list[Any]:
        """The value of each of `outputs`."""

    @abstractmethod
    def evaluate(self, node: ModelNode, operands: ModelValues) -> Evaluated:
        """Runs one node alone, and leaves its operands as they are."""

    @abstractmethod
    def save_with_outputs(self, names: list[str], path: str) -> None:
        """Writes a copy of the model that returns these values too, after its own outputs."""

    def second_opinion(self, node: ModelNode, operands: ModelValues) -> ModelValues:
        """The node's results from another implementation, if there is one."""
        return {}

    def each_result(self, nodes: Sequence[ModelNode], known: Callable[[str], Any]) -> Iterator[tuple[str, Any]]:
        return (result for _, found in self._each_node(nodes, known) for result in found.results.items())

    def first_doubt(self, inputs: ModelValues, outputs: Collection[str]) -> tuple[ModelNode, Doubt] | None:
        """The first node on the way to these outputs that has a doubt, with that doubt."""
        evaluated = self._each_node(self.upstream_of(outputs), inputs.__getitem__)
        return next(((node, found.doubt) for node, found in evaluated if found.doubt), None)

    def _each_node(
        self, nodes: Sequence[ModelNode], known: Callable[[str], Any]
    ) -> Iterator[tuple[ModelNode, Evaluated]]:
        """Runs the nodes, and holds each result only until its last use. `known` gives the other operands."""
        uses = Counter(name for node in nodes for name in node.inputs)
        live: ModelValues = {}
        for node in nodes:
            operands = {name: live[name] if name in live else known(name) for name in node.inputs}
            found = self.evaluate(node, operands)
            yield node, found
            uses.subtract(node.inputs)
            live = {name: value for name, value in {**live, **found.results}.items() if uses[name]}

    def upstream_of(self, names: Collection[str]) -> list[ModelNode]:
        """The nodes that these values need, each with only those of its results that are needed."""
        needed, found = set(names), []
        for node in reversed(self.nodes):
            if outputs := tuple(name for name in node.outputs if name in needed):
                found.append(node._replace(outputs=outputs))
                needed.update(node.inputs)
        return found[::-1]


@contextmanager
def refusals_of(who: str, what: object = "the model") -> Iterator[None]:
    """A framework may raise anything, and none of it is the importer's fault."""
    try:
        yield
    except NoReference:
        raise
    except Exception as error:
        reason = error_text(error).strip().partition("\n")[0][:200].rstrip(". ")
        raise NoReference(f"{who} cannot run {what} ({reason})") from error
