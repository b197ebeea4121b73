"""Looks behind the outputs, at the values that a pass rewrote.

The outputs alone mislead in two ways. Unchanged operators may enlarge harmless rounding, as an argmax does. And in a
deep network of half precision, their own rounding may drown a real error.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .computed import Computed
from .tolerance import Tolerance

SHARP_FALL = 16  # an error that one operator makes this many times smaller, and leaves within the noise, is cancelled
# These cannot cancel an error in one operand, only make it look small.
_PASSES_ERRORS_ON = re.compile(
    r"add|subtract|bias_add|conv\dd.*|dense|matmul|batch_matmul|cast|astype|(re|de)?quantize|reshape|transpose"
    r"|permute_dims|tanh|sigmoid"
)


class InnerError(NamedTuple):
    before: Computed
    after: Computed
    excess: float


@dataclass
class Rewritten:
    reaching: list[InnerError] = field(default_factory=list)  # wrong values whose error nothing cancels
    cancelled: list[InnerError] = field(default_factory=list)  # by an operator that the pass left alone
    is_sound: bool = True  # every value at which the unchanged operators begin is within its noise


def rewritten_values(outputs: list[tuple[Computed, Computed]], tolerance: Tolerance) -> Rewritten:
    """Walks back from the outputs, for as long as both modules have the same operators."""
    found, seen, pending = Rewritten(), set(outputs), [*outputs]
    for old, new in pending:
        if old.expr_hash == new.expr_hash:
            continue
        diff = tolerance.difference(old, new)
        excess = diff.excess
        if tolerance.is_clearly_wrong(diff):
            found.reaching.append(InnerError(old, new, excess))
        if not new.op or old.kernel != new.kernel:
            found.is_sound &= excess <= 1
            continue
        pairs = [pair for pair in zip(old.operands, new.operands) if pair[0].expr_hash != pair[1].expr_hash]
        operands = [InnerError(*pair, tolerance.difference(*pair).excess) for pair in pairs]
        wrong = [operand for operand in operands if operand.excess > 1]
        if wrong and excess <= 1 and max(operand.excess for operand in wrong) > SHARP_FALL * excess:
            has_new_constant = wrong[0].after.is_constant and len(operands) > 1
            if len(wrong) > 1 or (has_new_constant and excess * SHARP_FALL**2 < wrong[0].excess):
                continue  # the pass moved work from one operand to another
            # In integers, what is left of an error is no rounding, however noisy a deep network makes it look.
            if not excess or (new.is_float and not _PASSES_ERRORS_ON.fullmatch(new.short_op)):
                found.cancelled.append(wrong[0])
                continue
        pending += (pair for pair in pairs if pair not in seen)
        seen.update(pairs)
    return found
