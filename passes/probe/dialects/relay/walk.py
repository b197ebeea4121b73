"""A Relay function as plain nodes, in the order in which TVM's own visitors reach them."""

from __future__ import annotations

from typing import Any

import tvm
from tvm import relay

from ....protocol.ir import Attrs, Counted, Node
from ....protocol.kinds import NodeKind
from ...compat import class_name, handle
from ...dialect import Walked
from ...names import original_name
from ...values import Values, span_text, twice

_KINDS = {
    "Call": NodeKind.APPLY,
    "TupleGetItem": NodeKind.FIELD,
    "Tuple": NodeKind.TUPLE,
    "If": NodeKind.IF,
    "RefCreate": NodeKind.REF,
    "RefRead": NodeKind.REF_READ,
    "RefWrite": NodeKind.REF_WRITE,
    "Let": NodeKind.SCOPE,
    "Match": NodeKind.MATCH,
    "Function": NodeKind.FUNCTION,
}
_VISIT, _FINISH, _DEFINE = range(3)


def _clause_vars(pattern: Any) -> list[Any]:
    if class_name(pattern) == "PatternVar":
        return [pattern.var]
    return [var for inner in getattr(pattern, "patterns", ()) for var in _clause_vars(inner)]


def _clause_text(pattern: Any) -> str:
    name = class_name(pattern)
    if name in ("PatternVar", "PatternWildcard"):
        return "%" if name == "PatternVar" else "_"
    head = str(pattern.constructor.name_hint) if name == "PatternConstructor" else ""
    return head + (f"({', '.join(map(_clause_text, pattern.patterns))})" if pattern.patterns else "")


def _operands(expr: Any, name: str) -> list[Any]:
    if name == "Call":
        callee = expr.op
        return list(expr.args) if isinstance(callee, tvm.ir.Op) else [callee, *expr.args]
    if name == "Tuple":
        return list(expr.fields)
    if name == "Function":
        return [*expr.params, expr.body]
    if name == "Match":
        return [expr.data, *(clause.rhs for clause in expr.clauses)]
    fields = {
        "TupleGetItem": ("tuple_value",),
        "If": ("cond", "true_branch", "false_branch"),
        "Let": ("var", "body"),
        "RefCreate": ("value",),
        "RefRead": ("ref",),
        "RefWrite": ("ref", "value"),
    }
    return [getattr(expr, field) for field in fields.get(name, ())]


class _RelayWalker:
    def __init__(self, values: Values, is_input: bool) -> None:
        self.values = values
        self.is_input = is_input
        self.walked = Walked()
        self.index: dict[int, int] = {}
        self.being_bound: set[int] = set()

    def walk(self, function: Any) -> Walked:
        stack: list[tuple[int, Any, Any]] = [(_VISIT, function, None)]
        while stack:
            action, expr, detail = stack.pop()
            if action == _FINISH:
                inputs = tuple(self.index[handle(operand)] for operand in detail)
                self.index[handle(expr)] = self.walked.add(expr, self._node(expr, inputs))
            elif action == _DEFINE:
                self._define(expr, *detail)
            elif handle(expr) not in self.index:
                stack.extend(reversed(self._plan(expr)))
        return self.walked

    def _plan(self, expr: Any) -> list[tuple[int, Any, Any]]:
        name = class_name(expr)
        operands = _operands(expr, name)
        plan: list[tuple[int, Any, Any]]
        if name == "Function":
            plan = [
                *((_DEFINE, param, (NodeKind.PARAM, None)) for param in operands[:-1]),
                (_VISIT, operands[-1], None),
            ]
        elif name == "Let":
            self.being_bound.add(handle(expr.var))
            plan = [
                (_VISIT, expr.value, None),
                (_DEFINE, expr.var, (NodeKind.LET, expr.value)),
                (_VISIT, expr.body, None),
            ]
        elif name == "Match":
            plan = [(_VISIT, expr.data, None)]
            for clause in expr.clauses:
                plan += [(_DEFINE, var, (NodeKind.UNPACKED, expr.data)) for var in _clause_vars(clause.lhs)]
                plan.append((_VISIT, clause.rhs, None))
        else:
            plan = [(_VISIT, operand, None) for operand in operands]
        return [*plan, (_FINISH, expr, operands)]

    def _device(self, expr: Any) -> Attrs:
        device = expr.virtual_device_
        is_planned = device is not None and (device.device_type_int > 0 or device.memory_scope)
        return {"virtual_device": self.values.pair(device)} if is_planned else {}

    def _types(self, field: Counted, types: Any) -> Attrs:
        return {field: self.values.type_list(types)} if len(types) else {}

    def _variable(self, var: Any, kind: NodeKind, inputs: tuple[int, ...] = ()) -> Node:
        declared = self.values.type(var.type_annotation)
        return Node(
            kind,
            inputs=inputs,
            attrs=self.values.named(self._device(var)),
            type=self.values.type(var._checked_type_) or declared,
            declared=declared,
            name=original_name(str(var.name_hint)),
            span=span_text(var.span),
        )

    def _define(self, var: Any, kind: NodeKind, source: Any) -> None:
        self.being_bound.discard(handle(var))
        inputs = () if source is None else (self.index[handle(source)],)
        self.index[handle(var)] = self.walked.add(var, self._variable(var, kind, inputs))

    def _node(self, expr: Any, inputs: tuple[int, ...]) -> Node:
        name, values = class_name(expr), self.values
        if name == "Var":
            return self._variable(expr, NodeKind.RECURSION if handle(expr) in self.being_bound else NodeKind.FREE)
        if name == "GlobalVar":
            return Node(NodeKind.GLOBAL, original_name(str(expr.name_hint)))
        if name in ("Constructor", "Op"):
            return Node(NodeKind.CONSTRUCTOR, str(expr.name if name == "Op" else expr.name_hint))
        if name == "Constant":
            node = values.constant(expr.data, self.is_input)
        else:
            node = Node(_KINDS.get(name, NodeKind.VALUE), inputs=inputs, type=values.type(expr._checked_type_))
        node.span = span_text(expr.span)
        if name == "Call":
            callee, node.attrs = expr.op, values.attrs(expr.attrs)
            if isinstance(callee, tvm.ir.Op):
                node.kind, node.op = NodeKind.CALL, str(callee.name)
            elif len(expr.type_args):
                node.attrs = values.named(
                    {**values.pairs(expr.attrs), **self._types(Counted.TYPE_ARGUMENTS, expr.type_args)}
                )
        elif name == "TupleGetItem":
            node.op = f".{int(expr.index)}"
        elif name == "Function":
            generic = self._types(Counted.TYPE_PARAMETERS, expr.type_params)
            node.attrs = values.named({**values.pairs(expr.attrs), **self._device(expr), **generic})
            node.declared = values.type(expr.ret_type)
        elif name == "Match":
            clauses = {"clauses": twice(" | ".join(_clause_text(clause.lhs) for clause in expr.clauses))}
            node.attrs = values.named(clauses if expr.complete else {**clauses, Counted.COMPLETE: twice("False")})
        elif node.kind is NodeKind.VALUE:
            node.op = name
        return node


def walk(function: relay.Function, values: Values, is_input: bool = False) -> Walked:
    values.start_function()
    return _RelayWalker(values, is_input).walk(function)
