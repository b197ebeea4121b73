"""After LazyTransformParams, LazyGetInput or LazySetOutput, a function's weights and results go through callbacks."""

from __future__ import annotations

import re

from ....protocol.kinds import NodeKind
from ...backend import ValueSpec
from ...dialect import Walked
from .run_values import spec_of_type, written_number
from .walk import type_of


def is_getter(name: str) -> bool:
    """TVM's own names, perhaps with a suffix. Under any other, the callback is an opaque call."""
    return re.fullmatch(r"(get_item|fget_param)\w*", name) is not None


def is_setter(name: str) -> bool:
    return re.fullmatch(r"(set_item|fset_output)\w*", name) is not None


def fetched_weights(walked: Walked) -> dict[int, ValueSpec]:
    """By index, in rising order. The `match_cast` after each call gives the weight's type."""
    nodes, found = walked.nodes, {}
    for position, node in enumerate(nodes):
        if node.kind is NodeKind.MATCH_CAST and nodes[node.inputs[0]].kind is NodeKind.APPLY:
            callee = nodes[nodes[node.inputs[0]].inputs[0]]
            numbers = map(written_number, walked.exprs[node.inputs[0]].args)
            indices = [number for number in numbers if isinstance(number, int)]
            if indices and is_getter(callee.op if callee.kind is NodeKind.EXTERN else callee.name):
                found[indices[-1]] = spec_of_type(type_of(walked.exprs[position]))
    return dict(sorted(found.items()))
