"""Finds a type that a Relay module carries, or lacks, and that InferType would not give it."""

from __future__ import annotations

from typing import Any

from tvm import relay

from ....protocol.kinds import CALLS, NodeKind
from ....protocol.prose import name, plain, say
from ... import compat
from ...dialect import Stale
from ...error_text import TVM_ERRORS, last_line
from ...names import original_name
from ...values import Values
from .node_types import typed
from .walk import walk


def stale_type(mod: Any, values: Values) -> Stale | None:
    functions = {key: own for key, own in compat.functions_of(mod).items() if isinstance(own, relay.Function)}
    try:
        inferred = compat.functions_of(typed(mod))
    except TVM_ERRORS as error:
        looks_typed = all(function.body._checked_type_ is not None for function in functions.values())
        what = plain(f"it carries types that InferType now refuses ({last_line(error)})")
        return Stale(what, can_be_inferred=False) if looks_typed else None  # otherwise it has a finding
    missing = None
    for key, function in functions.items():
        place, walked = name(f"@{original_name(key)}"), walk(function, values)
        for at, (node, expr, fresh) in enumerate(zip(walked.nodes, walked.exprs, walk(inferred[key], values).exprs)):
            if node.kind not in (*CALLS, NodeKind.FUNCTION):
                continue
            is_call = node.kind in CALLS
            what = say("{} in {}", name(node.op or "a call"), place) if is_call else place
            if expr._checked_type_ is None:
                missing = missing or Stale(
                    what + " has no inferred type", (key, at) if is_call else None, is_missing=True
                )
            elif is_call and not compat.structural_equal(expr.checked_type, fresh.checked_type):
                had, has = (values.type_pair(node.checked_type)[0] for node in (expr, fresh))
                if had != has:  # two `?` are not equal
                    return Stale(say("{} is marked as {}, and InferType gives {}", what, had, has), (key, at))
    return missing
