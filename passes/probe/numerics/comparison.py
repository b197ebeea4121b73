"""Compares one entry function of two modules, on one set of inputs after another."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable, NamedTuple

from ...protocol.numerics import Agreement, Mismatch, Numbers, RandomArray
from ...protocol.requests import CompareNumbers
from ..backend import Unexecutable
from .inputs import Arguments, Inputs, Trial, Variation
from .runner import Machine, Runner, Stage
from .signatures import PairedSignatures, Signature
from .sizes import FIRST_SIZINGS, further_sizings
from .trials import SideFailed, Trials

SIDES = ("the earlier module", "the later module")
GROWTH = 4  # at another size, the rounding error may be this many times larger


class Comparison(NamedTuple):
    """One function of a request, and what has crashed in earlier tries."""

    request: CompareNumbers
    names: tuple[str, str]
    interprets: bool = True
    avoided: frozenset[Trial] = frozenset()


@dataclass
class Progress:
    """What is being executed, so that a crash can be explained."""

    side: int = 0
    stage: Stage = Stage.INTERPRETING
    trial: Trial = Trial()
    inputs: str = ""
    draws: dict[str, RandomArray | None] | None = None
    new_call: str = ""  # an opaque call that only the later module makes


def cannot_execute(request: CompareNumbers, side: int, reason: str) -> Numbers:
    note = f"{SIDES[side].capitalize()} cannot be executed: {reason}."
    return Numbers(Agreement.UNCHECKED, note=note, unexecutable=(request.before, request.after)[side])


def now_fails(reason: str, progress: Progress) -> Numbers:
    if progress.new_call:  # its stand-in may be at fault
        note = f"The pass adds a call to {progress.new_call}, which cannot run here. With a stand-in, {reason}."
        return Numbers(Agreement.UNCHECKED, note=note)
    note = f"The module ran before this step. Now {reason}."
    failure = Numbers(Agreement.DIFFERS, note=note, mismatch=Mismatch.FAILURE, is_built=True)
    return replace(failure, inputs=progress.inputs, draws=progress.draws or {})


def _stand_in_note(names: list[str]) -> str:
    listed = ", ".join(names[:2]) + (f" and {len(names) - 2} more" if len(names) > 2 else "")
    return f"Left out: {listed}, which cannot run here. Both modules used the same stand-in." if names else ""


class FunctionCheck:
    def __init__(
        self, comparison: Comparison, machine: Machine, inputs: Inputs, report: Callable[[Progress], None]
    ) -> None:
        self.comparison, self.request, self.machine, self.inputs = comparison, comparison.request, machine, inputs
        self.options, self.progress, self.report = inputs.verify_options, Progress(), report

    def numbers(self) -> Numbers:
        try:
            self.trials = self._trials()
            numbers = self._checked(self.request.builds)
            if numbers.verdict is not Agreement.SAME and not numbers.is_built and self.options.builds:
                numbers = self._confirmed(numbers)
        except SideFailed as failure:
            if failure.side and failure.has_started:
                return now_fails(str(failure), self.progress)
            return cannot_execute(self.request, failure.side, str(failure))
        except Unexecutable as error:
            return Numbers(Agreement.UNCHECKED, note=f"{str(error)[:1].upper()}{str(error)[1:]}.")
        left_out = sorted({call.name for calls in self.trials.opaque_calls for call in calls})
        notes = [*self._notes(), _stand_in_note(left_out)] if numbers.limit is not None else []
        return replace(numbers, note=" ".join(filter(None, [numbers.note, *notes])), left_out=left_out)

    def _notes(self) -> list[str]:
        paired, backend = self.trials.signatures, self.machine.backend
        caveats = (note for side in paired.signatures for note in backend.caveats(side.module, side.function))
        return [*paired.notes, *dict.fromkeys(caveats)]

    def _trials(self) -> Trials:
        snapshots = self.request.before, self.request.after
        before, after = (
            Signature(
                self.machine.modules[snapshot], name, self.machine.backend, (snapshot, name) in self.request.unlifted
            )
            for snapshot, name in zip(snapshots, self.comparison.names)
        )
        self.inputs.learn_from(before)
        self.inputs.learn_from(after)
        runners = (
            Runner(self.machine, snapshots[0], before, lambda stage: self._enter(0, stage)),
            Runner(self.machine, snapshots[1], after, lambda stage: self._enter(1, stage)),
        )
        signatures = PairedSignatures(before, after, set(self.inputs.given))
        return Trials(runners, signatures, self.inputs, self.request.pairs, self._announce, self.comparison.interprets)

    def _announce(self, trial: Trial, arguments: Arguments) -> None:
        before, after = ({call.name for call in calls} for calls in self.trials.opaque_calls)
        self.progress = Progress(trial=trial, inputs=arguments.words, new_call=min(after - before, default=""))
        self.progress.draws = arguments.draws if self.options.wants_draws else None

    def _enter(self, side: int, stage: Stage) -> None:
        self.progress.side, self.progress.stage = side, stage
        self.report(self.progress)

    def _confirmed(self, found: Numbers) -> Numbers:
        """The built modules decide. If TVM cannot build one, a difference between its own kernels still counts."""
        try:
            return self._checked(builds=True)
        except SideFailed as failure:
            before, after = self.trials.opaque_calls
            if failure.has_started or before != after:
                raise
            if found.verdict is Agreement.UNCHECKED:
                return found
            return replace(found, note=f"{found.note} This was found call by call, because {failure}.".strip())

    def _checked(self, builds: bool) -> Numbers:
        """Uses the first sizes at which the earlier module runs."""
        failures = []
        for sizing in FIRST_SIZINGS:
            try:
                return self._over_variations(Trial(sizing=sizing), builds)
            except SideFailed as failure:
                if failure.side or not failure.has_started:
                    raise
                failures.append(failure)
            if not self.trials.arguments(Trial(sizing=sizing)).sizes.chosen:
                break
        raise failures[0]

    def _over_variations(self, first: Trial, builds: bool) -> Numbers:
        """Tries one variation of the inputs after another, until the results differ or no doubt is left."""
        tried: dict[Trial, Numbers] = {}
        failures, doubts, is_settled = [], set(), False
        draws: list[object] = []
        for trial in (first._replace(variation=variation) for variation in Variation):
            if is_settled and not (trial.variation in doubts or self._has_untaken_branch()):
                continue
            arguments = self.trials.arguments(trial)
            if arguments.draws in draws or trial in self.comparison.avoided:
                continue
            draws.append(arguments.draws)
            try:
                judgement = self.trials.judged(trial, arguments, builds)
            except SideFailed as failure:
                if failure.side or not failure.has_started:
                    raise
                failures.append(failure)
                continue
            tried[trial] = numbers = replace(judgement.numbers, inputs=arguments.words)
            if numbers.verdict is Agreement.DIFFERS or (judgement.is_final and len(tried) == 1):
                return replace(numbers, draws=self.progress.draws or {})
            is_settled |= numbers.verdict is Agreement.SAME and not judgement.has_nan
            doubts |= judgement.doubts | arguments.for_integers
        if not tried:
            raise failures[0] if failures else SideFailed(0, "it crashes", has_started=True)
        best = next((trial for trial, numbers in tried.items() if numbers.verdict is Agreement.SAME), None)
        if best is None:
            return next(iter(tried.values()))
        if self._has_untaken_branch():
            note = "The inputs never take a branch that has changed. Give some that do with --data."
            return replace(tried[best], verdict=Agreement.UNCHECKED, note=note)
        return self._over_sizes(best, tried[best]) if tried[best].is_built else tried[best]

    def _over_sizes(self, first: Trial, numbers: Numbers) -> Numbers:
        """A built module takes any size, whereas the interpreter would compile every kernel again."""
        usual = self.trials.arguments(first)
        if not usual.sizes.chosen:
            return numbers
        allowed, tried = max(1, GROWTH * self.trials.built_excess(usual)), [usual.symbols]
        others: dict[str, list[str]] = {}
        for sizing in further_sizings(first.sizing, usual.sizes.chosen, self.trials.elements):
            trial = first._replace(sizing=sizing)
            try:
                arguments = self.trials.arguments(trial)
                if arguments.symbols in tried or trial in self.comparison.avoided:
                    continue
                if self.trials.built_excess(arguments) > allowed:
                    found = self.trials.judged(trial, arguments, builds=True).numbers
                    if found.verdict is Agreement.DIFFERS:
                        return replace(found, inputs=arguments.words, draws=self.progress.draws or {})
                    if found.verdict is Agreement.UNCHECKED:
                        continue
            except Unexecutable:
                continue
            except SideFailed as failure:
                if failure.side:
                    raise
                continue  # the model does not take this size
            tried.append(arguments.symbols)
            if sizing.long:
                others.setdefault(sizing.long[0], []).append(str(arguments.symbols[sizing.long[0]]))
            else:
                others.setdefault("all sizes at once", []).append(str(sizing.every))
        also = "".join(f"; also {symbol} = {', '.join(values)}" for symbol, values in others.items())
        return replace(numbers, inputs=numbers.inputs + also)

    def _has_untaken_branch(self) -> bool:
        """Whether either module has a branch that the other lacks and that no input has taken."""
        before, after = self.trials.branches
        return any(
            not taken and arm not in other
            for own, other in ((before, after), (after, before))
            for arm, taken in own.items()
        )
