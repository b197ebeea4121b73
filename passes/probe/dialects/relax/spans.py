"""Gives each call of an imported function the name of the model's node that it came from, as its span."""

from __future__ import annotations

from typing import Any, Iterable, Iterator

import tvm
from tvm import relax

from ...compat import handle
from .walk import name_of, return_type, type_arguments, type_of


def with_layer_names(function: Any, results: Iterable[tuple[str, Any]]) -> Any:
    """`results` are each node's name and what the importer made of the node, in the model's order."""
    body = _with_spans(function.body, _layer_names(function, results))
    return relax.Function(function.params, body, return_type(function), function.is_pure, function.attrs)


def _bindings(sequence: Any) -> Iterator[Any]:
    for block in sequence.blocks:
        for binding in block.bindings:
            if isinstance(binding.value, relax.If):
                yield from _bindings(binding.value.true_branch)
                yield from _bindings(binding.value.false_branch)
            yield binding


def _layer_names(function: Any, results: Iterable[tuple[str, Any]]) -> dict[int, str]:
    """By the identity of a value. A value belongs to the first node whose result needs it."""
    values = {name_of(binding.var): binding.value for binding in _bindings(function.body)}
    names: dict[int, str] = {}
    for name, result in results:
        pending = [result]
        while pending:
            value = pending.pop()
            if isinstance(value, (list, tuple)):
                pending += value
            elif isinstance(value, relax.Var):
                pending.append(values.get(name_of(value)))
            elif isinstance(value, relax.Expr) and handle(value) not in names:
                names[handle(value)] = name
                pending.extend(relax.analysis.all_vars(value))
    return names


def _with_spans(sequence: Any, names: dict[int, str]) -> Any:
    def with_span(binding: Any) -> Any:
        value = binding.value
        if isinstance(value, relax.If):
            copy = relax.If(value.cond, _with_spans(value.true_branch, names), _with_spans(value.false_branch, names))
        elif isinstance(value, relax.Call) and (name := names.get(handle(value))):
            span = tvm.ir.Span(tvm.ir.SourceName(name), 0, 0, 0, 0)
            copy = relax.Call(value.op, value.args, value.attrs, type_arguments(value), span=span)
        else:
            return binding
        if isinstance(binding, relax.MatchCast):
            return relax.MatchCast(binding.var, _typed_like(value, copy), type_of(binding))
        return relax.VarBinding(binding.var, _typed_like(value, copy))

    blocks = [type(block)([*map(with_span, block.bindings)]) for block in sequence.blocks]
    return _typed_like(sequence, relax.SeqExpr(blocks, sequence.body))


def _typed_like(original: Any, copy: Any) -> Any:
    """Inferring the types again would take longer, and would lack what the importer knew of symbolic sizes."""
    set_type = getattr(relax.expr, "_update_type", None) or relax.expr._update_struct_info
    set_type(copy, type_of(original))
    return copy
