"""Spares Relay's ONNX importer the work that it repeats, and leaves its result as it is.

At each node, the importer types and folds everything upstream again, and compiles each piece of shape arithmetic
anew. Here TVM still does both, on what is new since the last time. A graph with control flow gets no such help.
"""

from __future__ import annotations

import functools
import math
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any, Callable, Container

import tvm
from tvm import relay
from tvm.relay.frontend import common
from tvm.relay.frontend import onnx as importer

from ... import compat, hooks
from ...error_text import TVM_ERRORS

MAX_REMEMBERED_ELEMENTS = 64  # in a cached constant: shapes and scalars recur, and weights do not


class _NotDataflow(Exception):
    """The graph holds a function, a `let` or an `if`, and so its nodes cannot be taken one at a time."""


def from_onnx(model: Any) -> Any:
    with ExitStack() as stack, hooks.undone_by(stack):
        types, folds = _TypeCache(), _FoldCache()
        for module in (common, importer):
            hooks.wrap(module, "infer_type", types.answer)
        hooks.wrap(importer, "fold_constant", folds.answer)
        hooks.wrap(importer, "_get_convert_map", functools.lru_cache(None)(lambda original, opset: original(opset)))
        return relay.frontend.from_onnx(model, freeze_params=True)


def _operands(expr: Any) -> list[Any]:
    if isinstance(expr, relay.Call) and isinstance(expr.op, tvm.ir.Op):
        return list(expr.args)
    if isinstance(expr, relay.Tuple):
        return list(expr.fields)
    if isinstance(expr, relay.TupleGetItem):
        return [expr.tuple_value]
    raise _NotDataflow


def _with_operands(expr: Any, operands: list[Any]) -> Any:
    if isinstance(expr, relay.Call):
        return relay.Call(expr.op, operands, expr.attrs, expr.type_args, expr.span)
    if isinstance(expr, relay.Tuple):
        return relay.Tuple(operands, expr.span)
    return relay.TupleGetItem(operands[0], expr.index, expr.span)


def _new_nodes(root: Any, known: Container[Any]) -> dict[Any, list[Any]]:
    """The nodes from `root` up to the known ones, in topological order, each with its operands."""
    found: dict[Any, list[Any]] = {}
    stack: list[tuple[Any, list[Any] | None]] = [(root, None)]
    while stack:
        expr, operands = stack.pop()
        if operands is not None:
            found[expr] = operands
        elif not (isinstance(expr, (relay.Var, relay.Constant)) or expr in known or expr in found):
            operands = _operands(expr)
            stack += [(expr, operands), *((operand, None) for operand in reversed(operands))]
    return found


class _Shortcut:
    is_usable = True

    def answer(self, original: Callable[..., Any], node: Any, mod: Any = None) -> Any:
        if self.is_usable and mod is None:
            try:
                return self.incrementally(original, node)
            except (_NotDataflow, *TVM_ERRORS):  # TVM's error should be about the whole graph
                self.is_usable = False
        return original(node, mod)

    def incrementally(self, original: Callable[..., Any], node: Any) -> Any:
        raise NotImplementedError


class _TypeCache(_Shortcut):
    """A node that has been typed is replaced by a variable of its type. The importer reads only `checked_type`."""

    def __init__(self) -> None:
        self.known: dict[Any, Any] = {}

    def incrementally(self, original: Callable[..., Any], node: Any) -> Any:
        if isinstance(node, (relay.Var, relay.Constant)):
            return original(node)
        copies: dict[Any, Any] = {}
        new = _new_nodes(node, self.known)
        for expr, operands in new.items():
            for operand in operands:
                if operand in self.known and operand not in copies:
                    copies[operand] = relay.Var("typed", self.known[operand])
            copies[expr] = _with_operands(expr, [copies.get(operand, operand) for operand in operands])
        if new:
            typed = original(relay.Tuple([copies[expr] for expr in new]))
            self.known.update(zip(new, typed.checked_type.fields))
        return SimpleNamespace(checked_type=self.known[node])


class _FoldCache(_Shortcut):
    """Folds as FoldConstant does: operands first, and one call at a time."""

    def __init__(self) -> None:
        self.unfoldable: set[Any] = set()
        self.results: dict[int, tuple[Any, Any]] = {}

    def incrementally(self, original: Callable[..., Any], node: Any) -> Any:
        folded: dict[Any, Any] = {}
        for expr, operands in _new_nodes(node, self.unfoldable).items():
            folded_operands = [folded.get(operand, operand) for operand in operands]
            result = expr if folded_operands == operands else _with_operands(expr, folded_operands)
            if isinstance(expr, relay.TupleGetItem) and isinstance(folded_operands[0], relay.Tuple):
                result = folded_operands[0].fields[expr.index]
            elif isinstance(expr, relay.Call) and all(map(_is_constant, folded_operands)):
                result = self._evaluated(original, result)
            folded[expr] = result
            if result.same_as(expr):
                self.unfoldable.add(expr)
        return folded.get(node, node)

    def _evaluated(self, original: Callable[..., Any], call: Any) -> Any:
        if not all(map(_is_small, call.args)):
            return original(call)
        key = tvm.ir.structural_hash(call)
        if key in self.results and compat.structural_equal(self.results[key][0], call):
            data = self.results[key][1]
            return relay.Constant(data.copyto(data.device))
        result = original(call)
        if isinstance(result, relay.Constant) and _is_small(result):
            self.results[key] = call, result.data
        return result


def _is_constant(expr: Any) -> bool:
    return all(map(_is_constant, expr.fields)) if isinstance(expr, relay.Tuple) else isinstance(expr, relay.Constant)


def _is_small(constant: Any) -> bool:
    if isinstance(constant, relay.Tuple):
        return all(map(_is_small, constant.fields))
    return math.prod(constant.data.shape) <= MAX_REMEMBERED_ELEMENTS
