"""Follows a wrong output back to the first node that is wrong while its inputs are right."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import Any, Dict, Iterator, NamedTuple

from ...protocol.ir import NodeId, Place
from ...protocol.numerics import BOUNDLESS, Divergence
from .computed import Computed, Execution, upstream_of
from .differences import aligned
from .noise import replay
from .storage import Stored
from .tolerance import Tolerance

MAX_UNPAIRED = 6  # with more unpaired wrong nodes than this, the last one does not locate the fault
RESEMBLANCE = 0.25  # two values with a smaller error are taken to correspond
MADE_UP_FOR = 0.7  # an error is made up for if less than this share of it is left
ByNode = Dict[str, Dict[NodeId, float]]


class ValuePair(NamedTuple):
    before: Computed
    after: Computed
    is_dropped: bool = False


class PairedRuns:
    """Two executions, with the diff's pairing carried over to their values."""

    def __init__(
        self, before: Execution, after: Execution, pairs: list[tuple[Place, Place]], tolerance: Tolerance
    ) -> None:
        self.before, self.after, self.pairs, self.tolerance = before, after, pairs, tolerance
        self.diff = functools.lru_cache(None)(tolerance.inner_difference)
        self._earlier_places = {later: earlier for earlier, later in pairs}
        found = ((new, self.counterpart(new)) for new in after.values.values())
        self.earlier = {new: old for new, old in found if old}
        self._paired = {*self.earlier, *self.earlier.values()}

    def counterpart(self, new: Computed) -> Computed | None:
        place = self._earlier_places.get(new.visit.place) if new.visit else None
        return self.before.values.get(new.visit._replace(place=place)) if new.visit and place else None

    def errors(self) -> tuple[ByNode, ByNode]:
        """Each node's error and limit. A node that the pass added is compared with the operand that it replaced."""
        pairs = [*zip(self.before.outputs, self.after.outputs), *((old, new) for new, old in self.earlier.items())]
        pairs += [pair for old, new in pairs for pair in _operand_pairs(old, new) if pair[1] not in self.earlier]
        errors: ByNode = {}
        limits: ByNode = {}
        for old, new in pairs:
            if new.visit and not (diff := self.diff(old, new)).is_of_forms and self.earlier.get(new, old) is old:
                function, node = new.visit.place
                by_node = errors.setdefault(function, {})
                if diff.error > by_node.setdefault(node, 0.0):
                    by_node[node], limits.setdefault(function, {})[node] = _short(diff.error), _short(diff.limit)
        return errors, limits

    def divergence(self, old: Computed, new: Computed) -> Divergence | None:
        """`old` and `new` differ."""
        last, diff = ValuePair(old, new), self.tolerance.difference(old, new)
        if not self.before.values or not self.after.values:
            return None
        firsts, seen, pending = [], {last}, [last]
        while pending:
            pair = pending.pop()
            wrong = [found for found in self._wrong_inputs(pair) if not self._is_made_up_for(found, pair)]
            if not wrong:
                firsts.append(pair)
            pending += [operands for operands in wrong if operands not in seen]
            seen.update(wrong)
        first = self._narrowed(self._at_the_change(min(firsts, key=lambda pair: pair.after.order)))
        before, after = (value.visit and value.visit.place for value in first[:2])
        is_dropped = first.is_dropped or (first.before not in self._paired and first.after in self._paired)
        own = self.diff(first.before, first.after)
        return (
            Divergence(before, after, own if own.beyond or own.error else diff, is_dropped) if before or after else None
        )

    def _at_the_change(self, wrong: ValuePair) -> ValuePair:
        """An operator that the pass left alone may only have enlarged an operand's error past the limit."""
        while wrong.before.kernel == wrong.after.kernel:
            operands = [pair for pair in _operand_pairs(wrong.before, wrong.after) if pair[0].digest != pair[1].digest]
            if not operands or any(self.earlier.get(new) is not old or new.is_constant for old, new in operands):
                break
            wrong = ValuePair(*max(operands, key=lambda pair: self.diff(*pair).excess))
        return wrong

    def _wrong_inputs(self, users: ValuePair) -> Iterator[ValuePair]:
        old, new = users.before, users.after
        if users.is_dropped:
            return
        if self.earlier.get(new, old) is not old:  # an output that skips a node
            candidates = [ValuePair(self.earlier[new], new)]
        elif operands := _operand_pairs(old, new):
            candidates = [pair for before, after in operands for pair in self._operand_candidates(before, after, users)]
        else:
            candidates = [ValuePair(self.earlier[value], value) for value in self._nearest_paired(new)]
        # If the operator is unchanged, even an operand that is only rearranged is to blame.
        is_strict = old.kernel == new.kernel
        for pair in candidates:
            diff = self.diff(pair.before, pair.after)
            if diff.beyond or (is_strict and diff.is_rearranged):
                yield pair

    def _is_made_up_for(self, operand: ValuePair, users: ValuePair) -> bool:
        """Whether the pass changed what comes after `operand` in a way that takes back much of its difference."""
        old, new = users.before, users.after
        is_changed = old.kernel != new.kernel or self._has_new_parameters(users, besides=operand.after)
        forms = [(value.shape, value.dtype) for value in (operand.before, operand.after, old, new)]
        if not is_changed or operand.after.is_constant or forms[0] != forms[1] or forms[2] != forms[3]:
            return False
        between = {operand.before}
        for value in upstream_of([old], lambda value: value.order <= operand.before.order):
            if between.intersection(value.operands):
                between.add(value)
        results: dict[Computed, Any] = {}
        replay(
            sorted(between - {operand.before}, key=lambda value: value.order),
            lambda value: (operand.after if value is operand.before else value).tensor,
            lambda value, tensor: results.setdefault(value, tensor) if value is old else tensor,
        )
        if old not in results:
            return False
        left, unmended = (
            aligned(old, other).apart().sum() for other in (new, replace(old, stored=Stored(results[old])))
        )
        return bool(left < MADE_UP_FOR * unmended)

    def _operand_candidates(self, old: Computed, new: Computed, users: ValuePair) -> Iterator[ValuePair]:
        """The pairs to compare for one operand. If operands were only swapped, those agree and the user is blamed."""
        counterpart = self.earlier.get(new)
        if counterpart:
            yield ValuePair(counterpart, new)
        if counterpart is old or any(value.is_constant and not value.op for value in (old, new)):
            return
        is_made, is_gone = bool(new.op and not counterpart), bool(old.op and old not in self._paired)
        if is_made != is_gone and self._has_new_parameters(users, besides=new):
            return  # work has moved into the user or out of it, so the operand is meant to differ
        if is_made:
            yield ValuePair(old, new)
        elif is_gone and not (counterpart and self.diff(counterpart, new).beyond):
            yield ValuePair(old, new, is_dropped=True)

    def _has_new_parameters(self, users: ValuePair, besides: Computed) -> bool:
        """Whether the operator's attributes or its constant operands, other than `besides`, have changed."""
        operands = _operand_pairs(users.before, users.after)
        weights = ((old, new) for old, new in operands if old.is_constant and new.is_constant and new is not besides)
        return users.before.attrs != users.after.attrs or any(self.diff(*pair).beyond for pair in weights)

    def _nearest_paired(self, value: Computed) -> Iterator[Computed]:
        seen, pending = set(), list(value.operands)
        while pending:
            operand = pending.pop()
            if operand in self.earlier:
                yield operand
            elif operand not in seen:
                seen.add(operand)
                pending += operand.operands

    def _narrowed(self, wrong: ValuePair) -> ValuePair:
        """Narrows a wrong pair by matching values, for a pass that leaves no node pairs, such as legalisation."""
        olds, news = self._unmatched(wrong.before, self.after), self._unmatched(wrong.after, self.before)
        fewer, more = sorted((len(olds), len(news)))
        first = next((ValuePair(old, new) for new in news for old in olds if old.shape == new.shape), None)
        if first is None or fewer == 1 or fewer + more <= MAX_UNPAIRED:
            return wrong
        # Where one operator became several, or the reverse, the intermediate values have no counterpart.
        rivals = [ValuePair(first.before, new) for new in news] + [ValuePair(old, first.after) for old in olds]
        alike = (pair for pair in rivals if pair.before.shape == pair.after.shape)
        closest = min(first, *alike, key=lambda pair: self.diff(pair.before, pair.after).error)
        if self.diff(closest.before, closest.after).error < RESEMBLANCE:
            return closest
        return first if more < 2 * fewer else wrong

    def _unmatched(self, last: Computed, other: Execution) -> list[Computed]:
        """`last` and the values upstream of it that have no equal in the other execution, earliest first."""
        by_size: dict[int, list[Computed]] = {}
        for theirs in other.values.values():
            by_size.setdefault(math.prod(theirs.shape), []).append(theirs)
        digests = {theirs.digest for theirs in other.values.values()}

        def is_matched(value: Computed) -> bool:
            near = sorted(by_size.get(math.prod(value.shape), ()), key=lambda theirs: abs(theirs.order - value.order))
            return value.digest in digests or any(not self.diff(theirs, value).beyond for theirs in near[:8])

        found, seen = [last], {last}
        for value in found:
            fresh = [arg for arg in value.operands if arg.op and arg not in seen and arg not in self._paired]
            seen.update(fresh)
            found += [arg for arg in dict.fromkeys(fresh) if not arg.is_constant and not is_matched(arg)]
        return sorted(found, key=lambda value: value.order)


def _short(number: float) -> float:
    return min(float(f"{number:.3g}"), BOUNDLESS)


def _operand_pairs(old: Computed, new: Computed) -> list[tuple[Computed, Computed]]:
    is_alike = old.op == new.op and len(old.operands) == len(new.operands)
    return [*zip(old.operands, new.operands)] if is_alike else []
