"""Makes a module smaller."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...protocol.candidate import Bypass, Cut, Keep, Promote
from ...protocol.kinds import CALLS, NodeKind
from .. import compat
from ..dialect import Dialect, Walked
from ..error_text import TVM_ERRORS
from ..excerpt import alone, dataflow_positions, excerpt
from ..names import original_name
from ..values import Values

_ROLES = ("Composite", "Compiler", "Codegen", "Primitive", "Inline", "PartitionedFromPattern")


def calls_of(walked: Walked) -> list[int]:
    """Those that can be cut out: none, in a function with control flow or binders."""
    return [each for each in dataflow_positions(walked) or () if walked.nodes[each].kind in CALLS]


def entry_of(mod: Any, dialect: Dialect) -> str:
    graphs = [name for name, each in compat.functions_of(mod).items() if isinstance(each, dialect.function_class)]
    return "main" if "main" in graphs else min(graphs, default="")


def cut(mod: Any, edit: Cut, dialect: Dialect, values: Values) -> Any:
    """Raises what TVM raises, if that leaves no module."""
    with suppress(*TVM_ERRORS):  # an inner value needs its type, to become an input
        mod = dialect.typed(mod)
    functions = {original_name(name): function for name, function in compat.functions_of(mod).items()}
    name = entry_of(mod, dialect)
    if isinstance(edit, Promote):
        whole = functions[edit.function]
        function = dialect.walk(whole, values).exprs[edit.position]
        name = edit.function if name != "main" and function.same_as(whole) else name  # a pass may ask for it by name
        return alone(dialect, values, mod, name, dialect.as_entry(function, name, () if edit.keeps_attrs else _ROLES))
    walked = dialect.walk(functions[original_name(name)], values)
    walked = _bypassed(walked, edit) if isinstance(edit, Bypass) else walked
    calls = set(edit.calls if isinstance(edit, Keep) else calls_of(walked))
    function = excerpt(dialect, walked, _with_plumbing(walked, calls), is_tidy=True)
    return alone(dialect, values, mod, name, function if name == "main" else dialect.as_entry(function, name))


def _with_plumbing(walked: Walked, calls: set[int]) -> set[int]:
    """With the fields of their results, and the tuples that they take."""
    nodes, kept, positions = walked.nodes, set(calls), dataflow_positions(walked) or []
    for each in positions:
        if nodes[each].kind in (NodeKind.FIELD, NodeKind.ALIAS) and nodes[each].inputs[0] in kept:
            kept.add(each)
    for each in reversed(positions):
        if each in kept:
            kept.update(operand for operand in nodes[each].inputs if nodes[operand].kind is NodeKind.TUPLE)
    return kept


def _bypassed(walked: Walked, edit: Bypass) -> Walked:
    source = walked.nodes[edit.call].inputs[edit.operand]
    nodes = [
        replace(node, inputs=tuple(source if each == edit.call else each for each in node.inputs))
        for node in walked.nodes
    ]
    return replace(walked, nodes=nodes)
