"""Compares an imported module with its model file, on one set of inputs after another."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import Callable, NamedTuple

from ...protocol.ir_types import evaluate
from ...protocol.kinds import NodeKind
from ...protocol.numerics import Agreement, Mismatch, ModelCheck, Numbers
from ...protocol.requests import CompareWithModel
from ..backend import RunFailed, Unexecutable
from ..nesting import leaves_of
from .comparison import GROWTH, Progress
from .inputs import FOR_INTEGERS, Arguments, Inputs, Trial, Variation
from .model_copy import Copies
from .model_trials import ModelTrials, Outcome, not_checked
from .references import reference_for
from .references.reference import NoReference, NotInstalled
from .runner import Machine, Runner, Stage
from .signatures import PairedSignatures, Signature
from .sizes import FIRST_SIZINGS, Sizing, further_sizings

# A large model is slow to run, and its inner nodes meet values of every sign and size whatever the input.
SMALL_MODEL = 1 << 21  # elements, of its weights and of all that one run computes
# A model's integers may be sizes or axes, so they are never drawn from their whole range.
_VARIATIONS = [variation for variation in Variation if variation not in FOR_INTEGERS]


class ModelComparison(NamedTuple):
    """A request, and what has crashed in earlier tries."""

    request: CompareWithModel
    interprets: bool = True
    avoided: frozenset[Trial] = frozenset()


def module_fails(reason: str, progress: Progress, check: ModelCheck) -> Numbers:
    note = f"The model runs in its own framework, and the imported module {reason}."
    return Numbers(
        Agreement.DIFFERS, note=note, mismatch=Mismatch.FAILURE, is_built=True, inputs=progress.inputs, model=check
    )


class ImportCheck:
    """In `Progress`, side 0 is the model's framework and side 1 is TVM."""

    def __init__(
        self,
        comparison: ModelComparison,
        machine: Machine,
        inputs: Inputs,
        copies: Copies,
        report: Callable[[Progress], None],
    ) -> None:
        self.comparison, self.machine, self.inputs, self.copies = comparison, machine, inputs, copies
        self.progress, self.report = Progress(), report

    def numbers(self) -> Numbers:
        check = ModelCheck()
        try:
            self._enter(0, Stage.BUILDING)
            self.trials = self._trials()
            check = ModelCheck(self.trials.reference.name)
            numbers = self._checked()
        except NoReference as error:
            return not_checked(error, replace(check, lacks_reference=isinstance(error, NotInstalled)))
        except Unexecutable as error:
            return not_checked(error, check)
        except RunFailed as error:
            return module_fails(f"raises an error ({error})", self.progress, check)
        return replace(numbers, is_built=True, model=numbers.model or check)

    def _trials(self) -> ModelTrials:
        request, machine = self.comparison.request, self.machine
        signature = Signature(machine.modules[request.snapshot], "main", machine.backend)
        self.inputs.learn_from(signature)
        self.signatures = PairedSignatures(signature, signature, set(self.inputs.given))
        runner = Runner(machine, request.snapshot, signature, lambda stage: self._enter(1, stage))
        return ModelTrials(
            request,
            reference_for(request.source),
            runner,
            self.inputs.verify_options,
            self.copies,
            self._enter,
            self.comparison.interprets,
        )

    def _enter(self, side: int, stage: Stage) -> None:
        self.progress.side, self.progress.stage = side, stage
        self.report(self.progress)

    def _judged(self, trial: Trial, arguments: Arguments, allowed: float = 1) -> Outcome:
        self.progress = Progress(trial=trial, inputs=arguments.words)
        outcome = self.trials.judged(arguments, allowed)
        outcome.numbers.inputs = arguments.words
        return outcome

    def _checked(self) -> Numbers:
        """Uses the first sizes at which the model runs."""
        refusals = []
        for sizing in FIRST_SIZINGS:
            try:
                return self._over_variations(sizing)
            except NotInstalled:
                raise
            except NoReference as refusal:
                refusals.append(refusal)
            if not (arguments := self.inputs.arguments(self.signatures, Trial(sizing=sizing))).sizes.chosen:
                break
        advice = ". If made-up inputs do not suit it, give some with --data" if any(arguments.draws.values()) else ""
        raise NoReference(f"{refusals[0]}{advice}")

    def _over_variations(self, sizing: Sizing) -> Numbers:
        tried: dict[Trial, Outcome] = {}
        refusals: list[NoReference] = []
        draws: list[object] = []
        is_enough = False
        for variation, is_signed in itertools.product(_VARIATIONS, (False, True)):
            if is_enough and not is_signed:
                break
            # That the module needs an input to be positive may be the importer's very mistake.
            trial = Trial(variation, sizing, is_signed)
            arguments = self.inputs.arguments(self.signatures, trial)
            if arguments.draws in draws or trial in self.comparison.avoided:
                continue
            draws.append(arguments.draws)
            try:
                tried[trial] = outcome = self._judged(trial, arguments)
            except NoReference as refusal:
                refusals.append(refusal)
                continue
            if outcome.numbers.verdict is Agreement.DIFFERS:
                return outcome.numbers
            is_enough |= (
                not outcome.is_inconclusive and self._elements(arguments, NodeKind.CALL, NodeKind.CONST) > SMALL_MODEL
            )
        if not tried:
            raise refusals[0] if refusals else NoReference(f"{self.trials.reference.name} crashes on the model")
        conclusive = [trial for trial, outcome in tried.items() if not outcome.is_inconclusive] or [*tried]
        best = min(conclusive, key=lambda trial: tried[trial].numbers.verdict is Agreement.SAME)
        numbers = tried[best].numbers
        if numbers.verdict is not Agreement.SAME:
            return numbers
        kinds = (trial.variation for trial in conclusive if trial.variation is not best.variation)
        others = dict.fromkeys(variation.value.partition(" ")[0] for variation in kinds)
        numbers.inputs += f"; also {', '.join(others)} data" if others else ""
        return self._over_sizes(best, tried[best])

    def _over_sizes(self, first: Trial, usual: Outcome) -> Numbers:
        """Only a much larger error is looked into, since the interpreter would compile every kernel again."""
        arguments = self.inputs.arguments(self.signatures, first)
        tried = [arguments.symbols]
        others: dict[str, list[str]] = {}
        for sizing in further_sizings(first.sizing, arguments.sizes.chosen, self._elements(arguments, NodeKind.CALL)):
            trial = first._replace(sizing=sizing)
            try:
                arguments = self.inputs.arguments(self.signatures, trial)
                if arguments.symbols in tried or trial in self.comparison.avoided or not sizing.long:
                    continue
                numbers = self._judged(trial, arguments, max(1, GROWTH * usual.excess)).numbers
            except (NoReference, Unexecutable, RunFailed):
                continue  # the model, or the types that the importer gave it, do not allow for this size
            if numbers.verdict is Agreement.DIFFERS:
                return numbers
            tried.append(arguments.symbols)
            if numbers.verdict is Agreement.SAME:
                others.setdefault(sizing.long[0], []).append(str(arguments.symbols[sizing.long[0]]))
        also = "".join(f"; also {symbol} = {', '.join(values)}" for symbol, values in others.items())
        return replace(usual.numbers, inputs=usual.numbers.inputs + also)

    def _elements(self, arguments: Arguments, *kinds: NodeKind) -> int:
        """In the values of these kinds of node, as far as the types tell."""
        walked, spec_of = self.signatures.signatures[0].walked, self.machine.backend.spec_of
        positions = (at for at, node in enumerate(walked.nodes) if node.kind in kinds)
        specs = (spec for at in positions for spec in leaves_of(spec_of(walked, at)) if spec)
        return sum(math.prod(evaluate(size, arguments.symbols.get) or 1 for size in spec.sizes) for spec in specs)
