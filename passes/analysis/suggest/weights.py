"""The operators that prepare a block's weights: a transpose, or the unpacking and scaling of quantised ones."""

from __future__ import annotations

from passlens.passes.analysis.offload.work import is_heavy
from passlens.passes.analysis.suggest.free_calls import ARITHMETIC, JOINS, MOVES, SLICES, FreeCalls, is_integer

MAX_UNPACKING = 40
_BITS = {"right_shift", "left_shift", "bitwise_and", "bitwise_or", "bitwise_xor", "floor_divide", "floor_mod", "mod"}
_UNPACKING = MOVES | ARITHMETIC | SLICES | JOINS | _BITS | {"dequantize", "call_tir"}


def _dequantisation(free: FreeCalls, weight: int) -> set[int]:
    """The nodes that make a float weight out of integer ones and nothing but weights. Empty if it is not so made."""
    found, pending, has_integers = set[int](), [weight], False
    while pending:
        if (index := pending.pop()) in found:
            continue
        if len(found) < MAX_UNPACKING and (free.op(index) in _UNPACKING or free.is_plumbing(index)):
            found.add(index)
            pending += free.inputs(index)
        elif index not in free.weights:
            return set()
        ty = free.type_of(index)
        has_integers |= is_integer(ty) and len(ty.shape or ()) > 1
    return found if has_integers and not is_integer(free.type_of(weight)) else set()


def add_weights(free: FreeCalls, members: set[int]) -> bool:
    """Adds what prepares the members' weights. Says whether one of them is dequantised."""
    is_quantised = False
    for product in [index for index in members if is_heavy(free.op(index))]:
        for operand in set(free.inputs(product)[1:2]) - members:
            unpacking = _dequantisation(free, operand)
            free.grow_up(members, [operand], unpacking.__contains__)
            is_quantised |= bool(unpacking) and operand in members
    operands = [operand for index in members for operand in free.inputs(index)]
    free.grow_up(members, operands, lambda index: index in free.weights and index in free.calls)
    return is_quantised
