"""A recorded module, kept in memory so that `verify` can execute it."""

from __future__ import annotations

from abc import ABC
from typing import Any, NamedTuple, TypeVar

from ..protocol.inlining import Callee, Inliner, is_outlined_by
from ..protocol.ir import Attrs, AttrsKey, Node
from .dialect import Walked

Value = TypeVar("Value")


class ExecutableModule(NamedTuple):
    mod: Any
    functions: dict[str, Walked]
    attrs: dict[AttrsKey, Attrs]

    def attrs_of(self, node: Node) -> Attrs:
        return self.attrs.get(node.attrs, {})


class ModuleInliner(Inliner[Value, str], ABC):
    """Inlines the same calls as the viewer, so node ids agree. A frame's context is the function it is drawn in."""

    def __init__(self, module: ExecutableModule, function: str) -> None:
        super().__init__(function)
        self.module = module

    def nodes_of(self, function: str) -> list[Node] | None:
        walked = self.module.functions.get(function)
        return None if walked is None else walked.nodes

    def opens(self, callee: Callee) -> bool:
        return callee.is_written_in_place or is_outlined_by(self.module.attrs_of(callee.node))
