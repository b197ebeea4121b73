"""Applies one of `reduce`'s cuts to a module: keep some calls, bypass a call, or promote an inner function."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...protocol.candidate import Bypass, Cut, Keep, Promote
from ...protocol.kinds import CALLS, NodeKind
from .. import compat
from ..dialect import Dialect, Walked
from ..error_text import TVM_ERRORS
from ..excerpt import ROLES, dataflow_positions, excerpt, module_of
from ..names import original_name
from ..values import Values


def calls_of(walked: Walked) -> list[int]:
    """The positions of the calls that can be cut. There are none in a function with control flow or `let`."""
    return [position for position in dataflow_positions(walked) or () if walked.nodes[position].kind in CALLS]


def entry_of(mod: Any, dialect: Dialect) -> str:
    graphs = [name for name, func in compat.functions_of(mod).items() if isinstance(func, dialect.function_class)]
    return "main" if "main" in graphs else min(graphs, default="")


def cut(mod: Any, edit: Cut, dialect: Dialect, values: Values) -> Any:
    """The module after the cut. Raises TVM's error if the result is not a valid module."""
    with suppress(*TVM_ERRORS):  # an inner value needs its type, to become an input
        mod = dialect.typed(mod)
    functions = {original_name(name): function for name, function in compat.functions_of(mod).items()}
    name = entry_of(mod, dialect)
    if isinstance(edit, Promote):
        whole = functions[edit.function]
        function = dialect.walk(whole, values).exprs[edit.position]
        name = edit.function if name != "main" and function.same_as(whole) else name  # a pass may ask for it by name
        entry = dialect.as_entry(function, name, () if edit.keeps_attrs else ROLES)
        return module_of(dialect, values, mod, name, entry)
    walked = dialect.walk(functions[original_name(name)], values)
    walked = _bypassed(walked, edit) if isinstance(edit, Bypass) else walked
    calls = set(edit.calls if isinstance(edit, Keep) else calls_of(walked))
    function = excerpt(dialect, walked, _with_tuples_and_fields(walked, calls), is_tidy=True)
    return module_of(dialect, values, mod, name, function if name == "main" else dialect.as_entry(function, name))


def _with_tuples_and_fields(walked: Walked, calls: set[int]) -> set[int]:
    """The calls, with the fields taken from their results and the tuples passed to them."""
    nodes, kept, positions = walked.nodes, set(calls), dataflow_positions(walked) or []
    for position in positions:
        if nodes[position].kind in (NodeKind.FIELD, NodeKind.ALIAS) and nodes[position].inputs[0] in kept:
            kept.add(position)
    for position in reversed(positions):
        if position in kept:
            kept.update(operand for operand in nodes[position].inputs if nodes[operand].kind is NodeKind.TUPLE)
    return kept


def _bypassed(walked: Walked, edit: Bypass) -> Walked:
    source = walked.nodes[edit.call].inputs[edit.operand]
    nodes = [
        replace(node, inputs=tuple(source if operand == edit.call else operand for operand in node.inputs))
        for node in walked.nodes
    ]
    return replace(walked, nodes=nodes)
