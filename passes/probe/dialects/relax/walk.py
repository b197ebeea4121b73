"""A Relax function as plain nodes. A bound value carries its variable's name, and uses point straight at it."""

from __future__ import annotations

from typing import Any

import tvm

from ....protocol.ir import Attrs, Counted, Node, TypeKey
from ....protocol.kinds import Binding, NodeKind
from ...compat import class_name, handle
from ...dialect import Walked
from ...values import Values, data_of, is_constant, is_tensor, span_text

_VARIABLES = ("Var", "DataflowVar")
_SYMBOLS = {"ShapeType": "shape", "ShapeStructInfo": "shape", "PrimType": "symbol"}
_NAMEABLE = ("Call", "Tuple", "TupleGetItem", "If", "Function", "ShapeExpr")


def type_of(expr: Any) -> Any:
    return expr.ty if hasattr(expr, "ty") else expr.struct_info_ if hasattr(expr, "struct_info_") else expr.struct_info


def type_arguments(call: Any) -> Any:
    return call.ty_args if hasattr(call, "ty_args") else call.sinfo_args


def return_type(function: Any) -> Any:
    return function.ret_ty if hasattr(function, "ret_ty") else function.ret_struct_info


def name_of(var: Any) -> str:
    return str(var.name if hasattr(var, "name") else var.name_hint)


class _RelaxWalker:
    """Recurses only into nested expressions, which normal form keeps shallow, so a long graph needs no deep stack."""

    def __init__(self, values: Values, is_input: bool) -> None:
        self.values = values
        self.is_input = is_input
        self.walked = Walked()
        self.index: dict[int, int] = {}
        self.being_bound: set[int] = set()

    def _type(self, expr: Any) -> TypeKey:
        return self.values.type(type_of(expr))

    def _define(self, var: Any) -> TypeKey:
        """Numbers a shape or scalar variable at its definition, since a type's exact text refers to that number."""
        ty = type_of(var)
        if class_name(ty) in _SYMBOLS:
            self.values.symbol(var, _SYMBOLS[class_name(ty)])
        return self.values.type(ty)

    def _variable(self, var: Any, kind: NodeKind) -> int:
        ty = self._define(var)
        self.index[handle(var)] = self.walked.add(var, Node(kind, name=name_of(var), type=ty, declared=ty))
        return self.index[handle(var)]

    def _bind(self, binding: Any) -> int:
        var, value = binding.var, binding.value
        self.being_bound.add(handle(var))
        index = self.visit(value)
        self.being_bound.discard(handle(var))
        is_cast = class_name(binding) == "MatchCast"
        if is_cast:
            index = self.walked.add(var, Node(NodeKind.MATCH_CAST, inputs=(index,)))
        elif class_name(value) not in _NAMEABLE:
            index = self.walked.add(var, Node(NodeKind.ALIAS, inputs=(index,)))
        node = self.walked.nodes[index]
        node.name = name_of(var)
        node.bound = Binding.DATAFLOW if class_name(var) == "DataflowVar" else Binding.PLAIN
        node.type = node.declared = self._define(var)
        value_type = type_of(binding if is_cast else value)
        if value_type is not None and self.values.type(value_type) != node.type:
            self._add_attrs(node, {Counted.CAST_TO if is_cast else Counted.OWN_TYPE: self.values.type_pair(value_type)})
        self.index[handle(var)], self.walked.bindings[index] = index, binding
        return index

    def _add_attrs(self, node: Node, added: Attrs) -> None:
        node.attrs = self.values.named({**self.values.channel.attrs.get(node.attrs, {}), **added})

    def visit(self, expr: Any) -> int:
        name, values, add = class_name(expr), self.values, self.walked.add
        if handle(expr) in self.index:
            return self.index[handle(expr)]
        if name in _VARIABLES and class_name(type_of(expr)) != "PrimType":
            return self._variable(expr, NodeKind.RECURSION if handle(expr) in self.being_bound else NodeKind.FREE)
        if is_constant(expr) and is_tensor(data_of(expr)):
            self.index[handle(expr)] = add(expr, values.constant(data_of(expr), self.is_input, type_of(expr)))
            return self.index[handle(expr)]
        if name == "GlobalVar":
            return add(expr, Node(NodeKind.GLOBAL, str(expr.name_hint)))
        if name == "ExternFunc":
            attrs = values.pairs(expr.attrs)
            if getattr(type_of(expr), "derive_func", None) is None:
                attrs[Counted.OWN_TYPE] = values.type_pair(type_of(expr))
            return add(expr, Node(NodeKind.EXTERN, str(expr.global_symbol), attrs=values.named(attrs)))
        if name == "Op":
            return add(expr, Node(NodeKind.CONSTRUCTOR, str(expr.name)))
        if name == "SeqExpr":
            blocks = [self._block(block) for block in expr.blocks]
            body = self.visit(expr.body)
            return add(expr, Node(NodeKind.SCOPE, inputs=(*blocks, body))) if blocks else body
        return add(expr, self._function(expr) if name == "Function" else self._computation(expr, name))

    def _function(self, function: Any) -> Node:
        values = self.values
        inputs = (*(self._variable(param, NodeKind.PARAM) for param in function.params), self.visit(function.body))
        attrs = values.pairs(function.attrs)
        if not function.is_pure:
            attrs["pure"] = values.pair(False)
        result = values.type(return_type(function))
        return Node(NodeKind.FUNCTION, inputs=inputs, attrs=values.named(attrs), declared=result)

    def _block(self, block: Any) -> int:
        bindings = tuple(self._bind(binding) for binding in block.bindings)
        op = "dataflow" if class_name(block) == "DataflowBlock" else ""
        return self.walked.add(block, Node(NodeKind.BLOCK, op, bindings))

    def _computation(self, expr: Any, name: str) -> Node:
        values = self.values
        if name == "Call" and isinstance(expr.op, tvm.ir.Op):
            node, operands = Node(NodeKind.CALL, str(expr.op.name), attrs=values.attrs(expr.attrs)), list(expr.args)
        elif name == "Call":
            node, operands = Node(NodeKind.APPLY, attrs=values.attrs(expr.attrs)), [expr.op, *expr.args]
        elif name == "Tuple":
            node, operands = Node(NodeKind.TUPLE), list(expr.fields)
        elif name == "TupleGetItem":
            node, operands = Node(NodeKind.FIELD, f".{int(expr.index)}"), [expr.tuple_value]
        elif name == "If":
            node, operands = Node(NodeKind.IF), [expr.cond, expr.true_branch, expr.false_branch]
        else:
            is_wrapper = is_constant(expr) or name in ("PrimValue", "DataTypeImm")
            content = expr.values if name == "ShapeExpr" else expr.value if is_wrapper else expr
            return Node(NodeKind.VALUE, attrs=values.named({"value": values.pair(content)}))
        node.inputs = tuple(self.visit(operand) for operand in operands)
        node.type, node.span = self._type(expr), span_text(expr.span)
        if (
            node.op.endswith(".alloc_storage")
            and class_name(operands[0]) == "ShapeExpr"
            and len(operands[0].values) == 1
        ):
            node.allocates = values.storage_type(operands[0].values[0])
        if name == "Call" and [values.type(ty) for ty in type_arguments(expr)] not in ([], [node.type]):
            self._add_attrs(node, {Counted.TYPE_ARGUMENTS: values.type_list(type_arguments(expr))})
        return node


def walk(function: Any, values: Values, is_input: bool = False) -> Walked:
    values.start_function()
    walker = _RelaxWalker(values, is_input)
    walker.visit(function)
    return walker.walked
