"""Repeats two executions of half precision in float32, where rounding no longer drowns a small fault.

What is left of half precision is the rounding of the constants that the pass folded.
"""

from __future__ import annotations

import functools
from dataclasses import replace

from ..arrays import is_half, tensor_of
from ..backend import BUILD_ERRORS, RunFailed, Unexecutable
from ..nesting import leaves_of
from .computed import Call, Computed, Execution, upstream_of
from .storage import Store, Stored

# Rewrites for half precision need not be as exact as float32 is. This is 1/128 of float16's step.
ROUNDING = 2.0**-17
FOLDED = 0.55  # of a step. Folding rounds a constant by at most half a step


def widened(before: Execution, after: Execution, store: Store) -> tuple[Execution, Execution] | None:
    """None if some call has no float32 version, such as a TIR kernel or a product with a narrow `out_dtype`."""
    try:
        sides = [_widened_values(execution, store) for execution in (before, after)]
    except (Unexecutable, RunFailed, *BUILD_ERRORS):
        return None
    shared = {wide.digest for wide in sides[0].values()} & {wide.digest for wide in sides[1].values()}
    for side in sides:
        for value, wide in side.items():
            is_rounded = value.is_constant or (value.call and not wide.call)  # such as a cast of integers
            if is_rounded and is_half(value.dtype) and wide.digest not in shared:
                wide.rounding = FOLDED * value.epsilon
    earlier, later = (
        Execution([side[value] for value in run.outputs], {visit: side[value] for visit, value in run.values.items()})
        for side, run in zip(sides, (before, after))
    )
    return earlier, later


def _widened_values(execution: Execution, store: Store) -> dict[Computed, Computed]:
    wide: dict[Computed, Computed] = {}

    @functools.lru_cache(1)  # a call's results follow each other
    def results_of(call: Call) -> tuple[Call, list[object]]:
        assert call.in_float32
        made, result = call.in_float32([wide[argument] for argument in call.arguments])
        return made, leaves_of(result)

    for value in upstream_of([*execution.values.values(), *execution.outputs]):
        operands = tuple(wide[operand] for operand in value.operands)
        if not value.call or not any(operand.is_float for operand in operands):
            call = None
            stored = store.keep(tensor_of(value.numbers, "float32")) if is_half(value.dtype) else value.stored
        elif value.is_cast and is_half(value.dtype) and operands[0].dtype == "float32":
            call, stored = Call(lambda tensors: tensors[0], [operands[0]]), operands[0].stored
        else:
            call, results = results_of(value.call)
            result = results[value.part]
            if not isinstance(result, Stored) or is_half(result.dtype) or result.shape != value.shape:
                raise Unexecutable(f"{value.op} has no float32 version")
            stored = result
        rounding = ROUNDING if value.is_float else 0
        wide[value] = replace(value, stored=stored, operands=operands, call=call, rounding=rounding)
    return wide
