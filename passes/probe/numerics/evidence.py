"""Why two results that agree may still prove nothing."""

from __future__ import annotations

import numpy as np

from .computed import Computed, Execution
from .divergence import PairedRuns

NOISE = 1e-6
FEW_DECISIONS = 64  # an output of fewer integers or booleans may well survive a fault
_DISCONTINUOUS = ("round", "floor", "ceil", "trunc", "sign", "simulated_quantize", "floor_divide", "floor_mod", "mod")
_SELECTING = ("where", "one_hot", "cast", "astype", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like")


def is_discontinuous(value: Computed) -> bool:
    """Whether a tiny change to an operand can change the value by a whole step."""
    return value.short_op in _DISCONTINUOUS or (not value.is_float and any(arg.is_float for arg in value.operands))


def has_nan(execution: Execution) -> bool:
    """Inner values count, because relu turns NaN into 0."""
    values = (*execution.outputs, *execution.values.values())
    return any(value.is_float and np.isnan(value.numbers).any() for value in values if not value.is_constant)


def is_rounding_noise(value: Computed) -> bool:
    """Whether the value is only what is left when large terms cancel, as in the mean of centred values."""
    sizes = [float(np.abs(term.numbers).max(initial=0)) for term in (value, *value.operands) if term.is_float]
    return value.is_float and len(sizes) > 1 and sizes[0] <= NOISE * min(max(sizes[1:]), 1)


def _degeneracy(output: Computed) -> str:
    """Why an output's values say nothing, such as "all zero". Empty for an informative output."""
    numbers = output.numbers
    if not numbers.size:
        return "empty"
    if not output.is_float:
        if numbers.size > 1 and numbers.min() == numbers.max():
            return "all one value"
        if output.dtype.endswith("int8") and numbers.size > 1:
            limits = np.iinfo(output.dtype)
            return "all saturated" if np.isin(numbers, [0, limits.min, limits.max]).all() else ""
        return ""
    finite = np.abs(numbers[np.isfinite(numbers)])
    if not finite.size:
        return "all NaN" if np.isnan(numbers).all() else "all NaN or infinite"
    if not finite.any() or is_rounding_noise(output):
        return "all zero"
    is_extreme = finite.max() > NOISE and ((finite <= NOISE) | (np.abs(finite - 1) <= NOISE)).all()
    is_flat = finite.size > 1 and numbers.min() == numbers.max()
    is_discrete = is_discontinuous(output) or output.short_op in _SELECTING
    return "all saturated" if is_flat or (is_extreme and not is_discrete) else ""


def _decision_behind(value: Computed) -> Computed:
    """Looks through the casts and reshapes of an integer."""
    while value.op and not is_discontinuous(value) and not value.is_float and len(value.operands) == 1:
        value = value.operands[0]
    return value


def _hides_a_difference(runs: PairedRuns, old: Computed, new: Computed) -> bool:
    """Whether a few discrete outputs, such as an argmax's, agree while the values they come from differ."""
    old, new = _decision_behind(old), _decision_behind(new)
    is_thin = is_discontinuous(new) and old.op == new.op and new.numbers.size < FEW_DECISIONS
    return is_thin and any(runs.diff(*pair).beyond for pair in zip(old.operands, new.operands))


def why_inconclusive(runs: PairedRuns) -> str:
    """Why the agreement of the outputs proves nothing. Empty if it is good evidence."""
    outputs = [*zip(runs.before.outputs, runs.after.outputs)]
    live = [pair for pair in outputs if not all(value.is_constant for value in pair)]
    faults = {pair: _degeneracy(pair[0]) for pair in live}
    for number, (old, new) in enumerate(outputs):
        which = "the output" if len(outputs) == 1 else f"output {number}"
        if (old, new) in faults and faults[old, new] and (old.expr_hash != new.expr_hash or all(faults.values())):
            return f"{which} is {faults[old, new]}"
        if _hides_a_difference(runs, old, new):
            return f"{which} agrees, but the values that it is chosen from do not"
    for value in runs.before.values.values():
        if value.is_float and value.numbers.size and np.isnan(value.numbers.flat[0]) and np.isnan(value.numbers).all():
            return f"the result of {value.op} is all NaN"
    return "" if outputs else "the function returns no tensor"
