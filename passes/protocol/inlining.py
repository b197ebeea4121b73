"""Evaluates a function with some of its calls inlined. The matcher and the viewer share this, so their ids agree.

Node 3 of a function that is inlined at node 7 gets the id `7/3`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from .ir import Attrs, Node, NodeId
from .kinds import LEAVES, NodeKind

MAX_NESTING = 100
BEGIN, END = "annotation.compiler_begin", "annotation.compiler_end"

Value = TypeVar("Value")  # what an inliner makes of a node
Context = TypeVar("Context")  # what an inliner keeps for each inlined call


def is_annotation(node: Node) -> bool:
    return node.op in (BEGIN, END) and len(node.inputs) == 1


def passes_value_on(node: Node) -> bool:
    return node.kind in (NodeKind.LET, NodeKind.ALIAS) or is_annotation(node)


def is_outlined_by(attrs: Attrs) -> bool:
    """Whether a function with these attributes is a composite, a region or a fused function."""
    is_primitive = attrs.get("Primitive", ("0", "0"))[0] not in ("0", "False")
    return is_primitive or any(key in attrs for key in ("Composite", "Compiler", "Codegen"))


class Callee(NamedTuple):
    holder: str  # the global function that is the callee, or that contains it
    nodes: list[Node]  # the holder's
    position: int
    is_global: bool
    is_written_in_place: bool  # not reached through a variable

    @property
    def node(self) -> Node:
        return self.nodes[self.position]


@dataclass
class CallFrame(Generic[Value, Context]):
    """One call of one function."""

    holder: str
    nodes: list[Node]
    path: str
    values: dict[int, Value]
    context: Context
    outer: CallFrame[Value, Context] | None = None  # whose values a local function may capture

    def id_of(self, position: int) -> NodeId:
        return NodeId(f"{self.path}{position}")


class Inliner(ABC, Generic[Value, Context]):
    def __init__(self, function: str) -> None:
        self._active = [function]

    @abstractmethod
    def nodes_of(self, function: str) -> list[Node] | None:
        """A global function's nodes, or None if it cannot be inlined."""

    @abstractmethod
    def opens(self, callee: Callee) -> bool: ...

    @abstractmethod
    def value_of(self, frame: CallFrame[Value, Context], position: int) -> Value:
        """The value of a node whose inputs have been evaluated."""

    @abstractmethod
    def value_of_call(self, frame: CallFrame[Value, Context], position: int, callee: Callee) -> Value:
        """The value of an inlined call. An implementation calls `enter`."""

    def needs_inputs(self, node: Node) -> bool:
        return True

    def prepare(self, frame: CallFrame[Value, Context], positions: list[int]) -> None:
        """A hook that is called before the nodes at `positions` are evaluated."""

    def evaluate(self, frame: CallFrame[Value, Context], roots: list[int]) -> None:
        """Evaluates the roots and everything they use, inputs first. It recurses only at inlined calls."""
        nodes, values, outer = frame.nodes, frame.values, frame.outer
        callees: dict[int, Callee | None] = {}
        stack = list(roots)
        while stack:
            position = stack.pop()
            if position in callees or position in values:
                continue
            node = nodes[position]
            if outer and position in outer.values and node.kind not in LEAVES:
                values[position] = outer.values[position]
                continue
            is_apply = node.kind is NodeKind.APPLY
            callees[position] = callee = self._opened_callee(frame.holder, nodes, node) if is_apply else None
            if callee:
                stack += node.inputs[1:]
            elif self.needs_inputs(node):
                stack += node.inputs
        order = sorted(callees)
        self.prepare(frame, order)
        for position in order:
            callee = callees[position]
            values[position] = self.value_of_call(frame, position, callee) if callee else self.value_of(frame, position)

    def enter(
        self, frame: CallFrame[Value, Context], position: int, callee: Callee, context: Context
    ) -> CallFrame[Value, Context]:
        """Evaluates the body of the function that the node at `position` calls."""
        *parameters, body = callee.node.inputs
        arguments = [frame.values[operand] for operand in frame.nodes[position].inputs[1:]]
        inner = CallFrame(
            holder=callee.holder,
            nodes=callee.nodes,
            path=f"{frame.id_of(position)}/",
            values=dict(zip(parameters, arguments)),
            context=context,
            outer=None if callee.is_global else frame,
        )
        self._active.append(callee.holder)
        self.evaluate(inner, [body])
        self._active.pop()
        return inner

    def least_size(self, holder: str, nodes: list[Node], function: int, known: dict[tuple[str, int], int]) -> int:
        """A lower bound on a function's size once inlined: its operators, plus the calls that are inlined."""
        if (holder, function) not in known:
            known[holder, function] = total = 0
            pending, seen = [nodes[function].inputs[-1]], set()
            while pending:
                position = pending.pop()
                node = nodes[position]
                if position in seen or node.kind is NodeKind.FUNCTION:
                    continue
                seen.add(position)
                pending += node.inputs
                total += node.kind is NodeKind.CALL and not is_annotation(node)
                if node.kind is NodeKind.APPLY and (callee := self._opened_callee(holder, nodes, node)):
                    self._active.append(callee.holder)
                    total += 1 + self.least_size(callee.holder, callee.nodes, callee.position, known)
                    self._active.pop()
            known[holder, function] = total
        return known[holder, function]

    def _opened_callee(self, holder: str, caller_nodes: list[Node], call: Node) -> Callee | None:
        if len(self._active) > MAX_NESTING:
            return None
        position = call.inputs[0]
        while passes_value_on(caller_nodes[position]):
            position = caller_nodes[position].inputs[0]
        target = caller_nodes[position]
        if target.kind is NodeKind.GLOBAL:
            nodes = None if target.op in self._active else self.nodes_of(target.op)
            if nodes is None:
                return None
            callee = Callee(target.op, nodes, len(nodes) - 1, is_global=True, is_written_in_place=False)
        else:
            in_place = position == call.inputs[0] and not target.bound
            callee = Callee(holder, caller_nodes, position, is_global=False, is_written_in_place=in_place)
        fits = callee.node.kind is NodeKind.FUNCTION and len(callee.node.inputs) == len(call.inputs)
        return callee if fits and self.opens(callee) else None
