"""What the references of all model formats have in common. They take and give numpy arrays, and know nothing of TVM."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import contextmanager
from typing import Dict, Iterator, NamedTuple

import numpy as np

from ...error_text import error_text

Arrays = Dict[str, np.ndarray]  # by the model's own names for its values


class NoReference(Exception):
    """The model cannot be run in its framework here. The message is a clause that says why."""


class ModelInput(NamedTuple):
    name: str
    shape: tuple[int, ...]  # an open size is 1
    dtype: str


class ModelNode(NamedTuple):
    name: str
    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    is_random: bool = False
    doubt: str = ""  # a clause that says why the reference may be wrong about this node


class Reference(ABC):
    name: str  # as a sentence has it: "onnxruntime 1.23.2"
    inputs: list[ModelInput]  # without the weights
    outputs: list[str]

    @abstractmethod
    def run(self, inputs: Arrays) -> Iterator[tuple[ModelNode, Arrays]]:
        """Each node in order, with those of its results that are tensors. An array is good until the next node.

        A node that only holds a weight may be left out.
        """

    @abstractmethod
    def save_with_outputs(self, names: list[str], path: str) -> None:
        """Writes a copy of the model that returns these values too, after its own outputs."""

    def second_opinion(self, node: ModelNode, operands: Arrays) -> Arrays:
        """The node's results from another implementation, if there is one. `operands` need not have the weights."""
        return {}


@contextmanager
def refusals_of(who: str, what: str = "the model", advice: str = "") -> Iterator[None]:
    """A framework may raise anything, and none of it is the importer's fault."""
    try:
        yield
    except NoReference:
        raise
    except Exception as error:
        reason = error_text(error).strip().partition("\n")[0][:200].rstrip(". ")
        raise NoReference(f"{who} cannot run {what} ({reason}){advice}") from error
