"""Cuts some nodes out of a function into a small module, on which an experiment is faster and clearer."""

from __future__ import annotations

from typing import Any, Collection

import tvm

from ..protocol.kinds import CALLS, LEAVES, NodeKind
from . import compat
from .dialect import Dialect, Excerpt, Walked
from .values import Values

REBUILT = CALLS | {NodeKind.TUPLE, NodeKind.FIELD, NodeKind.ALIAS}
ROLES = ("Composite", "Compiler", "Codegen", "Primitive", "Inline", "PartitionedFromPattern")
_REUSED = LEAVES | {NodeKind.FUNCTION}
_CONTAINERS = (NodeKind.SCOPE, NodeKind.BLOCK, NodeKind.PARAM)


def dataflow_positions(walked: Walked) -> list[int] | None:
    """A function's own computations, in order. None if it has control flow or `let`, which an excerpt would lose."""
    nodes, found, stack = walked.nodes, set(), [walked.nodes[-1].inputs[-1]]
    while stack:
        position = stack.pop()
        if position not in found and nodes[position].kind not in _REUSED:
            found.add(position)
            stack += nodes[position].inputs
    if any(nodes[position].kind not in (*REBUILT, *_CONTAINERS) for position in found):
        return None
    return sorted(position for position in found if nodes[position].kind in REBUILT)


def excerpt(
    dialect: Dialect, walked: Walked, kept: Collection[int], is_tidy: bool = False, unused: Collection[int] = ()
) -> Any:
    """A function of the kept nodes. Values from other nodes become parameters, and unused values become results.

    The parameters in `unused` stay, even if no kept node takes them.
    """
    nodes, order = walked.nodes, sorted(kept)
    operands = dict.fromkeys(operand for position in order for operand in nodes[position].inputs)
    outside = {*operands, *unused} - {*kept}
    plan = Excerpt(
        parameters=sorted(position for position in outside if nodes[position].kind not in _REUSED),
        reused=sorted(position for position in outside if nodes[position].kind in _REUSED),
        rebuilt=order,
        results=[position for position in order if position not in operands],
        is_tidy=is_tidy,
    )
    return dialect.excerpt(walked, plan)


def module_of(dialect: Dialect, values: Values, mod: Any, name: str, function: Any) -> Any:
    """A module of `function` and of the functions in `mod` that it calls, directly or not."""
    others = {str(var.name_hint): (var, other) for var, other in mod.functions.items()}
    own_var, _ = others.pop(name, (tvm.ir.GlobalVar(name), None))
    table, pending = {own_var: function}, [function]
    while pending:
        current = pending.pop()
        nodes = dialect.walk(current, values).nodes if isinstance(current, dialect.function_class) else []
        for node in nodes:
            if node.kind is NodeKind.GLOBAL and node.op in others:
                var, called = others.pop(node.op)
                table[var] = called
                pending.append(called)
    return compat.with_functions(mod, table)
