"""The verdict on two executions that had the same inputs."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Sequence

from ...protocol.ir import Place
from ...protocol.numerics import BOUNDLESS, Agreement, Difference, Numbers
from ..arrays import epsilon_of, is_half
from .computed import Execution
from .divergence import PairedRuns
from .evidence import has_nan, why_inconclusive
from .inputs import Variation
from .rewritten import InnerError, rewritten_values
from .storage import Store
from .tolerance import PLAINLY_WRONG, WIDENED, Given, Measured, Tolerance, changed_values
from .widened import widened

# A change to these operators may show only on large inputs, on small ones, or on negative ones.
_BOUNDING = ("clip", "minimum", "maximum", "relu6")
_WITH_EPSILON = ("layer_norm", "rms_norm", "group_norm", "instance_norm", "l2_normalize", "sqrt", "rsqrt")
_ROUNDING_BY_SIGN = ("divide", "floor_divide", "trunc_divide", "mod", "floor_mod", "trunc_mod", "right_shift")


@dataclass
class Judgement:
    numbers: Numbers
    doubts: set[Variation] = field(default_factory=set)  # other inputs that are worth trying even if these agree
    has_nan: bool = False
    is_output_wrong: bool = False
    is_final: bool = False  # other inputs would not help


def numbers_from(diffs: Sequence[Difference]) -> Numbers:
    """The verdict on outputs that differ in these ways."""
    wrong = [index for index, diff in enumerate(diffs) if diff.beyond]
    worst = diffs[wrong[0]] if wrong else max(diffs, key=lambda diff: diff.error, default=Difference())
    numbers = Numbers(Agreement.DIFFERS if wrong else Agreement.SAME, worst.error, worst.limit)
    if wrong:
        numbers.gap, numbers.output = worst, wrong[0] if len(diffs) > 1 else None
    elif worst.steps and worst.steps.count:
        numbers.gap = worst
    return numbers


def count_mismatch(before: Execution, after: Execution) -> Numbers | None:
    if len(before.outputs) == len(after.outputs):
        return None
    old, new = ("1 tensor" if len(run.outputs) == 1 else f"{len(run.outputs)} tensors" for run in (before, after))
    return numbers_from([Difference(BOUNDLESS, 1, values=(old, new), is_of_forms=True, excess=BOUNDLESS)])


def judge(
    before: Execution, after: Execution, pairs: list[tuple[Place, Place]], given: Given | None, store: Store
) -> Judgement:
    if mismatch := count_mismatch(before, after):
        return Judgement(mismatch, is_output_wrong=True)
    measured = Measured(before, after, store)
    judgement, excess = _judged(PairedRuns(before, after, pairs, measured), given)
    if 1 < excess < PLAINLY_WRONG and measured.measure_further():
        judgement, _ = _judged(PairedRuns(before, after, pairs, measured), given)
    if judgement.numbers.verdict is Agreement.SAME and judgement.numbers.error and not given:
        judgement = _hidden_by_half_precision(PairedRuns(before, after, pairs, measured), judgement, store) or judgement
    judgement.doubts |= _doubts(before, after)
    judgement.has_nan = judgement.numbers.verdict is Agreement.SAME and has_nan(before)
    return judgement


def _hidden_by_half_precision(runs: PairedRuns, in_half: Judgement, store: Store) -> Judgement | None:
    """A fault that shows when the same calls run in float32. The error that is reported stays that of the modules."""
    changed = (*changed_values(runs.before, runs.after), *changed_values(runs.after, runs.before))
    if not any(is_half(tensor.dtype) for value in changed for tensor in (value, *value.operands)):
        return None
    if not (wide := widened(runs.before, runs.after, store)):
        return None
    measured = Measured(*wide, store, coarse=WIDENED)
    found, excess = _judged(PairedRuns(*wide, runs.pairs, measured), None)
    if excess > 1 and measured.measure_further():
        found, excess = _judged(PairedRuns(*wide, runs.pairs, measured), None)
    if found.numbers.verdict is not Agreement.DIFFERS:
        in_half.doubts |= found.doubts
        return None
    error = in_half.numbers.error or 0
    note = "The rounding of half precision is as large as this error. It shows when both modules run in float32."
    return Judgement(replace(found.numbers, error=error, limit=error / excess, gap=None, note=note))


def _judged(runs: PairedRuns, given: Given | None) -> tuple[Judgement, float]:
    """Also returns the largest multiple of the noise on which the verdict rests."""
    outputs = [*zip(runs.before.outputs, runs.after.outputs)]
    tolerance: Tolerance = given or runs.tolerance
    diffs = [tolerance.difference(*pair) for pair in outputs]
    numbers = numbers_from(diffs)
    judgement = Judgement(numbers, is_output_wrong=numbers.verdict is Agreement.DIFFERS)
    if given:
        if numbers.gap and numbers.verdict is Agreement.DIFFERS:
            is_real = runs.tolerance.difference(*outputs[numbers.output or 0]).beyond
            runs = runs if is_real else PairedRuns(runs.before, runs.after, runs.pairs, given)
            numbers.divergence = runs.divergence(*outputs[numbers.output or 0])
        excess = 0.0
    else:
        excess = _look_behind_outputs(judgement, runs, diffs)
    if numbers.verdict is Agreement.SAME and (reason := why_inconclusive(runs)):
        numbers.verdict, numbers.error, numbers.gap = Agreement.UNCHECKED, None, None
        numbers.note = f"The comparison proves nothing: {reason}. Give real inputs with --data."
    numbers.errors, numbers.limits = runs.errors()
    return judgement, excess


def _look_behind_outputs(judgement: Judgement, runs: PairedRuns, diffs: list[Difference]) -> float:
    """Amends the verdict on the outputs by what the rewritten values show."""
    numbers, outputs = judgement.numbers, [*zip(runs.before.outputs, runs.after.outputs)]
    rewritten = [rewritten_values([pair], runs.tolerance) for pair in outputs]
    for index, (diff, found) in enumerate(zip(diffs, rewritten)):
        if (diff.beyond and (not found.is_sound or diff.error == BOUNDLESS)) or (found.reaching and not found.is_sound):
            worst = max(
                found.reaching, key=lambda inner: inner.excess, default=InnerError(*outputs[index], diff.excess)
            )
            numbers.verdict, numbers.error = Agreement.DIFFERS, diff.error
            numbers.limit, numbers.output = diff.error / worst.excess, index if len(outputs) > 1 else None
            if diff.beyond:
                numbers.gap, numbers.limit, numbers.divergence = diff, diff.limit, runs.divergence(*outputs[index])
            else:
                numbers.gap, numbers.divergence = None, runs.divergence(worst.before, worst.after)
                numbers.note = "Later operators make this error as small as their own rounding, but do not cancel it."
            return worst.excess
    if judgement.is_output_wrong:
        numbers.verdict, numbers.gap, numbers.output = Agreement.SAME, None, None
        numbers.note = "No node adds more than rounding allows, but later operators enlarge it."
    elif cancelled := [inner for found in rewritten for inner in found.cancelled]:
        old, new, _ = cancelled[0]
        error = runs.tolerance.difference(old, new).error
        size = "an unbounded error" if error == BOUNDLESS else f"an error of {error:.2g}"
        what = f"the result of {new.op}" if new.op else "a value"
        numbers.note = f"On the way, {what} has {size}, which later operators cancel."
        judgement.doubts |= set(Variation)
    return 0.0


def _doubts(before: Execution, after: Execution) -> set[Variation]:
    changed, doubts = {*changed_values(before, after), *changed_values(after, before)}, set()
    # Among other changes, one more of a kernel that both modules have does not count as changed.
    old, new = (
        Counter(value.kernel for value in run.values.values() if value.short_op in _BOUNDING) for run in (before, after)
    )
    if old != new or any(value.short_op in _BOUNDING for value in changed):
        doubts.add(Variation.LARGE)
    roots = (value for run in (before, after) for value in run.values.values() if value.short_op in _WITH_EPSILON)
    if any({root, *root.operands[:1]} & changed for root in roots if not root.is_constant):
        doubts.add(Variation.SMALL)
    if any(value.short_op in _ROUNDING_BY_SIGN and not (value.is_float or value.is_constant) for value in changed):
        doubts.add(Variation.NEGATIVE)
    return doubts


def lowers_precision(before: Execution, after: Execution) -> bool:
    """Such a pass is meant for ordinary data. Large values would overflow, and small ones vanish."""
    old, new = (max((epsilon_of(value.dtype) for value in run.values.values()), default=0) for run in (before, after))
    return new > max(old, epsilon_of("float32"))
