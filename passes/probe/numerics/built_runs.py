"""The verdict on two built modules, which stands above what the interpreter found."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Iterator

from ...protocol.numerics import Agreement, Difference, Mismatch, Numbers
from ..backend import Effect
from .computed import Computed, Execution
from .inputs import Arguments
from .judgement import Judgement, count_mismatch, numbers_from
from .runner import BuiltRun
from .signatures import PairedSignatures
from .storage import Store
from .tolerance import PLAINLY_WRONG, Given, Measured

COMPARABLE = 3  # the interpreter explains a built difference if the two errors are within this factor
_EFFECTS_DIFFER = Numbers(Agreement.DIFFERS, mismatch=Mismatch.EFFECTS)
_ONLY_WHEN_BUILT = "Run call by call, the two modules agree. The difference shows only when they are built whole."


def without_outputs(execution: Execution, left_out: set[int]) -> Execution:
    return replace(execution, outputs=[value for index, value in enumerate(execution.outputs) if index not in left_out])


def changed_outputs(first: BuiltRun, second: BuiltRun) -> set[int]:
    pairs = enumerate(zip(first.execution.outputs, second.execution.outputs))
    return {index for index, (old, new) in pairs if old.digest != new.digest}


def digests_of(run: BuiltRun) -> object:
    effects = [(effect.name, [operand.digest for operand in effect.operands]) for effect in run.effects]
    return [value.digest for value in run.overwritten.values()], effects


@dataclass
class BuiltRuns:
    before: BuiltRun
    after: BuiltRun
    given: Given | None
    store: Store

    def judge_outputs(self, interpreted: tuple[Execution, Execution], found: Judgement) -> Judgement:
        """`found` is the verdict on the interpreted executions, which also supply the noise."""
        built = self.before.execution, self.after.execution
        if all(_digests(own) == _digests(other) for own, other in zip(built, interpreted)):
            return found
        numbers = count_mismatch(*built) or numbers_from(self._differences(interpreted))
        ours, theirs = found.numbers.error or 0, numbers.error or 0
        is_explained = theirs > 0 and theirs / COMPARABLE <= ours <= theirs * COMPARABLE
        if numbers.verdict is Agreement.DIFFERS:
            if found.numbers.verdict is Agreement.DIFFERS:
                numbers = replace(found.numbers, **{name: getattr(numbers, name) for name in _OF_THE_OUTPUT})
            elif found.is_output_wrong and is_explained and not self.given:
                return found
            else:
                numbers.note = _ONLY_WHEN_BUILT
        elif found.numbers.verdict is Agreement.SAME:
            numbers = replace(found.numbers, error=numbers.error, limit=numbers.limit, gap=numbers.gap)
        elif found.numbers.verdict is Agreement.UNCHECKED or (is_explained and not self.given):
            return found
        return replace(found, numbers=numbers)

    def _differences(self, interpreted: tuple[Execution, Execution]) -> list[Difference]:
        built = [*zip(self.before.execution.outputs, self.after.execution.outputs)]
        if self.given:
            return [self.given.difference(*pair) for pair in built]
        # Inside a fused kernel, the compiler may round any value in another way.
        measured = Measured(*interpreted, self.store, touches_all=True)
        outputs = [*zip(zip(interpreted[0].outputs, interpreted[1].outputs), built)]
        diffs = [measured.difference_with_noise_of(*pairs) for pairs in outputs]
        if 1 < max((diff.excess for diff in diffs), default=0) < PLAINLY_WRONG and measured.measure_further():
            diffs = [measured.difference_with_noise_of(*pairs) for pairs in outputs]
        return diffs

    def effects_mismatch(self, signatures: PairedSignatures, arguments: Arguments) -> Numbers | None:
        """What a caller can see besides the outputs: impure calls, and arguments that were overwritten."""
        names, theirs = ([effect.name for effect in effects] for effects in self._impure_calls())
        for name in dict.fromkeys(names):
            if names.count(name) != theirs.count(name):
                old, left = _times(names.count(name)), theirs.count(name)
                new = f"made {_times(left)}" if left else "never made"
                return replace(_EFFECTS_DIFFER, note=f"The impure call to {name} was made {old}, and is now {new}.")
        if names != theirs:
            return replace(_EFFECTS_DIFFER, note="The impure calls are made in another order.")
        for what, before, after in self._other_values(signatures, arguments):
            if (diff := self._difference(before, after)).beyond:
                return replace(numbers_from([diff]), mismatch=Mismatch.EFFECTS, compared=what)
        return None

    def _difference(self, before: Computed, after: Computed) -> Difference:
        return (self.given or Measured(Execution([before]), Execution([after]), self.store)).difference(before, after)

    def _impure_calls(self) -> tuple[list[Effect], list[Effect]]:
        """Of the later module, only those that the earlier one makes too: lowering makes pure calls look impure."""
        earlier = [effect for effect in self.before.effects if not effect.is_pure]
        names = {effect.name for effect in earlier}
        return earlier, [effect for effect in self.after.effects if effect.name in names]

    def _paired_calls(self) -> Iterator[tuple[Effect, Effect]]:
        """A pure call may have been moved or merged, so its counterpart is any with the same operands."""
        yield from zip(*self._impure_calls())
        for later in self.after.effects:
            rivals = [effect for effect in self.before.effects if effect.is_pure and effect.name == later.name]
            pairs = (zip(earlier.operands, later.operands) for earlier in rivals)
            if rivals and all(any(self._difference(*pair).beyond for pair in operands) for operands in pairs):
                yield rivals[0], later

    def _other_values(
        self, signatures: PairedSignatures, arguments: Arguments
    ) -> Iterator[tuple[str, Computed, Computed]]:
        old, new = (
            {name: run.overwritten.get(index, values[index]) for index, name in enumerate(names)}
            for run, names, values in zip((self.before, self.after), signatures.names, arguments.values)
        )
        overwritten = [*self.before.overwritten.values(), *self.after.overwritten.values()]
        for name in (name for name in old if name in new):
            if any(value is old[name] or value is new[name] for value in overwritten):
                yield f"the argument {name} after the call", old[name], new[name]
        for earlier, later in self._paired_calls():
            for pair in zip(earlier.operands, later.operands):
                yield (f"an operand of {earlier.name}", *pair)


_OF_THE_OUTPUT = ("error", "limit", "gap", "output")


def _digests(execution: Execution) -> list[str]:
    return [value.digest for value in execution.outputs]


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")
