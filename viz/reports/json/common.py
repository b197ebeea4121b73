"""What all reports share: how they become JSON, and how they name a node."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from passlens.passes.graph.names import NodeName

MAX_NODES = 100  # in one list of sites


class JsonObject:
    """A dataclass whose fields can also be read as keys: `miss["cause"]` is `miss.cause`."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def only_with(other: str) -> dict[str, str]:
    """The metadata of a field that the JSON leaves out while the field `other` is None or empty."""
    return {"only_with": other}


def optional(name: str, empty: Callable[[], Any] = list) -> Any:
    """A field that the JSON has only when it is not empty."""
    return dataclasses.field(default_factory=empty, kw_only=True, metadata=only_with(name))


def _fields(report: Any) -> dict[str, Any]:
    return {
        field.name: getattr(report, field.name)
        for field in dataclasses.fields(report)
        if not field.metadata or getattr(report, field.metadata["only_with"])
    }


def to_json(report: JsonObject) -> str:
    return json.dumps(report, indent=2, default=_fields) + "\n"


@dataclass
class Node(JsonObject):
    """A node of a graph, with the names by which you can find it."""

    op: str  # The operator. For a `call_tir`, the operator that it was lowered from, or else its TIR function.
    name: str | None  # What TVM prints for the node, such as `%3` or `lv2`.
    layer: str | None  # The model's own name for the node.
    function: str  # The function in whose text TVM prints the node.


def node(name: NodeName) -> Node:
    return Node(name.title, name.printed or None, name.layer or None, name.function)


def optional_node(name: NodeName | None) -> Node | None:
    return None if name is None else node(name)
