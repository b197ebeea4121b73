"""Takes a model's weights out of its module and puts them back. Weights take seconds to read as JSON."""

from __future__ import annotations

from typing import Any

import numpy as np
from tvm import relay

from ....protocol.kinds import NodeKind
from ... import compat
from ...excerpt import dataflow_positions
from ...values import Values
from .node_types import rebuilt, typed
from .walk import walk

MIN_WEIGHT_SIZE = 1024  # elements


def _with_main(mod: Any, params: list[Any], body: Any) -> Any:
    main = mod["main"]
    function = relay.Function(params, body, main.ret_type, main.type_params, main.attrs, main.span)
    return compat.with_functions(mod, {**dict(mod.functions.items()), mod.get_global_var("main"): function})


def without_weights(mod: Any, values: Values) -> tuple[Any, list[Any]]:
    """The weights become the last parameters of main."""
    walked = walk(mod["main"], values)
    positions, built = dataflow_positions(walked), dict(enumerate(walked.exprs))
    operands = {operand for position in positions or () for operand in walked.nodes[position].inputs}
    constants = (at for at in sorted(operands) if walked.nodes[at].kind is NodeKind.CONST)
    weights = {at: built[at].data for at in constants if np.prod(built[at].data.shape) >= MIN_WEIGHT_SIZE}
    if not weights:
        return mod, []
    for position, data in weights.items():
        built[position] = relay.Var(f"weight{position}", relay.TensorType(data.shape, data.dtype), built[position].span)
    for position in positions or ():
        node = walked.nodes[position]
        built[position] = rebuilt(node.kind, built[position], [built[operand] for operand in node.inputs])
    *params, body = (built[at] for at in walked.nodes[-1].inputs)
    return _with_main(mod, [*params, *(built[at] for at in weights)], body), list(weights.values())


def with_weights(mod: Any, weights: list[Any]) -> Any:
    if weights:
        params = list(mod["main"].params)
        bound = {var: relay.Constant(data, var.span) for var, data in zip(params[-len(weights) :], weights)}
        mod = _with_main(mod, params[: -len(weights)], relay.bind(mod["main"].body, bound))
    return typed(mod)
