"""Follows a wrong output back to the first node that is wrong while its inputs are right."""

from __future__ import annotations

import functools
import math
from typing import Iterator, NamedTuple

from ...protocol.ir import NodeId, Place
from ...protocol.numerics import BOUNDLESS, Divergence, Gap
from .computed import Computed, Execution
from .gaps import Tolerance, gap_between

LARGEST_PATCH = 6  # wrong nodes with no counterpart; among more, the last says little of where it went wrong
RESEMBLANCE = 0.25  # two values with a smaller error are taken to be meant as the same


class Twins(NamedTuple):
    before: Computed
    after: Computed
    is_dropped: bool = False


class PairedRuns:
    """Two executions, with the diff's pairing carried over to their values."""

    def __init__(
        self, before: Execution, after: Execution, pairs: list[tuple[Place, Place]], tolerance: Tolerance
    ) -> None:
        self.before, self.after, self.tolerance = before, after, tolerance
        self.gap = functools.lru_cache(None)(lambda old, new: gap_between(old, new, tolerance, is_inner=True))
        self._earlier_places = {later: earlier for earlier, later in pairs}
        found = ((new, self.counterpart(new)) for new in after.values.values())
        self.earlier = {new: old for new, old in found if old}
        self._paired = {*self.earlier, *self.earlier.values()}

    def counterpart(self, new: Computed) -> Computed | None:
        place = self._earlier_places.get(new.visit.place) if new.visit else None
        return self.before.values.get(new.visit._replace(place=place)) if new.visit and place else None

    def errors(self) -> dict[str, dict[NodeId, float]]:
        """A node that the pass made is held against the one in whose place it is used."""
        twins = [*zip(self.before.outputs, self.after.outputs), *((old, new) for new, old in self.earlier.items())]
        twins += [pair for old, new in twins for pair in _operand_pairs(old, new) if pair[1] not in self.earlier]
        errors: dict[str, dict[NodeId, float]] = {}
        for old, new in twins:
            if new.visit and not (gap := self.gap(old, new)).is_of_forms and self.earlier.get(new, old) is old:
                function, node = new.visit.place
                own = errors.setdefault(function, {})
                own[node] = max(own.get(node, 0.0), min(float(f"{gap.error:.3g}"), BOUNDLESS))
        return errors

    def divergence(self, output: int, gap: Gap) -> Divergence | None:
        last = Twins(self.before.outputs[output], self.after.outputs[output])
        if not self.before.values or not self.after.values:
            return None
        firsts, seen, pending = [], {last}, [last]
        while pending:
            twins = pending.pop()
            wrong = [*self._wrong_inputs(twins)]
            firsts += [] if wrong else [twins]
            pending += [each for each in wrong if each not in seen]
            seen.update(wrong)
        first = self._within_patch(min(firsts, key=lambda each: each.after.order))
        before, after = (each.visit and each.visit.place for each in first[:2])
        is_dropped = first.is_dropped or (first.before not in self._paired and first.after in self._paired)
        own = self.gap(first.before, first.after)
        return Divergence(before, after, own if own.beyond else gap, is_dropped) if before or after else None

    def _wrong_inputs(self, twins: Twins) -> Iterator[Twins]:
        old, new = twins.before, twins.after
        if twins.is_dropped:
            return
        if self.earlier.get(new, old) is not old:  # an output that skips a node
            candidates = [Twins(self.earlier[new], new)]
        elif operands := _operand_pairs(old, new):
            candidates = [each for pair in operands for each in self._in_place(*pair, twins)]
        else:
            candidates = [Twins(self.earlier[each], each) for each in self._nearest_paired(new)]
        # An unchanged operator makes no error of its own, so a mere rearrangement of its operand is to blame.
        is_strict = old.kernel == new.kernel
        for each in candidates:
            gap = self.gap(each.before, each.after)
            if gap.beyond or (is_strict and gap.is_rearranged):
                yield each

    def _in_place(self, old: Computed, new: Computed, users: Twins) -> Iterator[Twins]:
        """For the operands at one position. Where they are merely swapped, the user is to blame."""
        own = self.earlier.get(new)
        if own:
            yield Twins(own, new)
        if own is old or any(each.is_constant and not each.op for each in (old, new)):
            return
        is_made, is_gone = bool(new.op and not own), bool(old.op and old not in self._paired)
        if is_made != is_gone and self._is_retuned(users, besides=new):
            return  # work has moved into the user or out of it, so the operand is meant to differ
        if is_made:
            yield Twins(old, new)
        elif is_gone and not (own and self.gap(own, new).beyond):
            yield Twins(old, new, is_dropped=True)

    def _is_retuned(self, twins: Twins, besides: Computed) -> bool:
        """The same operator, with other attributes or other weights."""
        operands = _operand_pairs(twins.before, twins.after)
        weights = ((old, new) for old, new in operands if old.is_constant and new.is_constant and new is not besides)
        return twins.before.attrs != twins.after.attrs or any(self.gap(*each).beyond for each in weights)

    def _nearest_paired(self, value: Computed) -> Iterator[Computed]:
        seen, pending = set(), list(value.operands)
        while pending:
            each = pending.pop()
            if each in self.earlier:
                yield each
            elif each not in seen:
                seen.add(each)
                pending += each.operands

    def _within_patch(self, twins: Twins) -> Twins:
        """A pass that rewrites everything, as legalisation does, leaves no pairs. Then values are matched."""
        olds, news = self._unmatched(twins.before, self.after), self._unmatched(twins.after, self.before)
        fewer, more = sorted((len(olds), len(news)))
        first = next((Twins(old, new) for new in news for old in olds if old.shape == new.shape), None)
        if first is None or fewer == 1 or fewer + more <= LARGEST_PATCH:
            return twins
        # Where one operator became several, or several one, the values on the way have no counterpart.
        rivals = [Twins(first.before, new) for new in news] + [Twins(old, first.after) for old in olds]
        alike = (each for each in rivals if each.before.shape == each.after.shape)
        closest = min(first, *alike, key=lambda each: self.gap(each.before, each.after).error)
        if self.gap(closest.before, closest.after).error < RESEMBLANCE:
            return closest
        return first if more < 2 * fewer else twins

    def _unmatched(self, last: Computed, other: Execution) -> list[Computed]:
        """The values behind one, itself included, that the other side does not have. The earliest come first."""
        by_size: dict[int, list[Computed]] = {}
        for each in other.values.values():
            by_size.setdefault(math.prod(each.shape), []).append(each)
        digests = {each.digest for each in other.values.values()}

        def is_matched(value: Computed) -> bool:
            near = sorted(by_size.get(math.prod(value.shape), ()), key=lambda each: abs(each.order - value.order))
            return value.digest in digests or any(not self.gap(each, value).beyond for each in near[:8])

        found, seen = [last], {last}
        for value in found:
            fresh = [each for each in value.operands if each.op and each not in seen and each not in self._paired]
            seen.update(fresh)
            found += [each for each in dict.fromkeys(fresh) if not each.is_constant and not is_matched(each)]
        return sorted(found, key=lambda each: each.order)


def _operand_pairs(old: Computed, new: Computed) -> list[tuple[Computed, Computed]]:
    is_alike = old.op == new.op and len(old.operands) == len(new.operands)
    return [*zip(old.operands, new.operands)] if is_alike else []
