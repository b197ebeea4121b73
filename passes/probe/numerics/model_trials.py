"""Runs a model in its own framework and as TVM imported it, on one set of inputs, and judges the results.

Outputs that agree to the last few bits settle it. Otherwise the verdict is that on the model's nodes, one by one.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Callable

import numpy as np

from ...protocol.numerics import BOUNDLESS, Agreement, Difference, Divergence, ModelCheck, Numbers, VerifyOptions
from ...protocol.requests import CompareWithModel
from ..backend import RunFailed, Unexecutable
from ..nesting import leaves_of
from .computed import Computed, Execution
from .indices import IndexOutOfRange
from .inputs import Arguments
from .judgement import numbers_from
from .model_copy import Copies, ModelCopy
from .model_nodes import ModelNodes, WrongNode
from .model_values import as_computed, has_nan, is_numeric, plain_difference, says_little
from .references.reference import Doubt, ModelNode, ModelValues, NoReference, Reference
from .runner import Runner, Stage
from .tolerance import Given, Measured

_CANNOT_RUN = (Unexecutable, RunFailed, IndexOutOfRange)
_GIVE_DATA = "Give real inputs with --data"


@dataclass
class Outcome:
    numbers: Numbers
    is_inconclusive: bool = False  # these inputs prove nothing, and others may
    excess: float = 0.0  # of the outputs, over the least noise


def not_checked(reason: object, check: ModelCheck | None = None) -> Numbers:
    return Numbers(Agreement.UNCHECKED, note=f"The import was not checked: {reason}.", model=check or ModelCheck())


@dataclass
class ModelTrials:
    request: CompareWithModel
    reference: Reference
    runner: Runner
    options: VerifyOptions
    copies: Copies
    enter: Callable[[int, Stage], None]
    interprets: bool  # False once looking at the nodes has crashed

    def __post_init__(self) -> None:
        self._store, self._parameters = self.runner.machine.store, self._paired_parameters()
        self._copy: ModelCopy | Unexecutable | None = None

    def _paired_parameters(self) -> dict[str, str]:
        """The parameter for each of the model's inputs. Importers either drop the unused ones, or rename some."""
        own = [one.name for one in self.reference.inputs]
        theirs = [one.name for one in self.runner.signature.parameters]
        if set(theirs) <= set(own):
            return {name: name for name in theirs}
        if len(own) != len(theirs):
            raise Unexecutable("the module's parameters are not the model's inputs")
        return dict(zip(own, theirs))

    def judged(self, arguments: Arguments, allowed: float) -> Outcome:
        """Outputs that are off by at most `allowed` times the least noise are not looked into."""
        values = dict(zip((one.name for one in self.runner.signature.parameters), arguments.values[0]))
        self.enter(0, Stage.RUNNING)
        inputs = self._model_inputs(values)
        results = self.reference.run(inputs)
        named = [(name, leaf) for name, value in zip(self.reference.outputs, results) for leaf in leaves_of(value)]
        if not all(is_numeric(leaf) for _, leaf in named):
            raise Unexecutable("the model returns something other than tensors of numbers")
        built = self.runner.run_built(arguments.values[0], arguments.symbols).execution
        if len(named) != len(built.outputs):
            counts = (f"{count} tensor{'s' * (count != 1)}" for count in (len(named), len(built.outputs)))
            gap = Difference(BOUNDLESS, 1, values=(next(counts), next(counts)), is_of_forms=True, excess=BOUNDLESS)
            return Outcome(numbers_from([gap]))
        pairs = [(as_computed(leaf, found), found) for (_, leaf), found in zip(named, built.outputs)]
        diffs = [self._difference(*pair) for pair in pairs]
        excess = max((diff.excess for diff in diffs), default=0)
        is_close = excess <= (1 if self.options.has_tolerance else allowed)
        outcome = Outcome(_agreeing(diffs) if is_close else numbers_from(diffs))
        if is_close and all(leaf.size and (leaf != leaf).all() for _, leaf in named):
            return self._not_checked(f"the model's results are all NaN. {_GIVE_DATA}", True)
        if not is_close or (not self.options.has_tolerance and any(says_little(found) for _, found in pairs)):
            doubted = [index for index, diff in enumerate(diffs) if diff.beyond or is_close]
            trial = _Trial(inputs, values, [name for name, _ in named], pairs, diffs, doubted, is_close)
            outcome = self._by_nodes(trial) or (outcome if is_close else self._as_a_whole(trial))
        if outcome.numbers.verdict is Agreement.SAME:
            outcome.numbers.note = f"{outcome.numbers.note} {_dtype_note(pairs)}".strip()
        return replace(outcome, excess=excess)

    def _difference(self, expected: Computed, found: Computed) -> Difference:
        if self.options.has_tolerance:
            return Given(self.options.rtol or 0, self.options.atol or 0).difference(expected, found)
        return plain_difference(expected, found, self._store)

    def _model_inputs(self, values: dict[str, Computed]) -> ModelValues:
        inputs = {}
        for name, shape, dtype in self.reference.inputs:
            inputs[name] = values[self._parameters[name]].numbers if name in self._parameters else np.zeros(shape)
            with suppress(TypeError):  # numpy lacks the dtype
                inputs[name] = inputs[name].astype(dtype)
        return inputs

    def _by_nodes(self, trial: _Trial) -> Outcome | None:
        """None if the nodes cannot be seen, or say nothing about the built module's results."""
        if not self.interprets:
            return None
        try:
            return self._judge_nodes(trial, self._nodes(trial))
        except (NoReference, *_CANNOT_RUN):
            return None

    def _nodes(self, trial: _Trial) -> ModelNodes:
        self.enter(1, Stage.INTERPRETING)
        if self._copy is None:
            runner = replace(self.runner, enter=lambda _: None)
            try:
                self._copy = self.copies.make(self.request, self.reference, trial.inputs, runner)
            except Unexecutable as error:
                self._copy = error
        if isinstance(self._copy, Unexecutable):
            raise self._copy
        given = {name: trial.values[parameter] for name, parameter in self._parameters.items()}
        return ModelNodes(self.reference, {**given, **self._copy.values(trial.values)}, self._store)

    def _judge_nodes(self, trial: _Trial, nodes: ModelNodes) -> Outcome | None:
        excused: list[WrongNode] = []
        for wrong in nodes.wrong_nodes(trial.inputs, trial.doubted_names):
            if wrong.doubt or wrong.is_undefined:
                excused.append(wrong)
            elif trial.is_close:
                return self._not_checked(f"{wrong.node} differs, but on these inputs the results do not. {_GIVE_DATA}")
            elif wrong.reaches_outputs():
                return Outcome(self._blaming(wrong, nodes, trial))
        if trial.is_close:
            return None
        for wrong in sorted(excused, key=lambda wrong: wrong.is_undefined):
            if not wrong.reaches_outputs():
                continue
            if wrong.doubt and not wrong.is_undefined:
                return self._in_doubt(wrong.node, wrong.doubt)
            return self._not_checked(f"on these inputs, the result of {wrong.node} is undefined. {_GIVE_DATA}", True)
        for index in trial.doubted:
            shown, built = nodes.found.get(trial.names[index]), trial.pairs[index][1]
            if shown not in nodes.gaps or plain_difference(shown, built, self._store).beyond:
                return None
        if self.options.has_tolerance:
            return Outcome(replace(numbers_from(trial.diffs), note="No node of the model adds more than rounding."))
        note = "On the same operands, each node of the model agrees within rounding."
        return Outcome(replace(_agreeing(trial.diffs), limit=0.0, note=note))

    def _not_checked(self, reason: str, is_inconclusive: bool = False) -> Outcome:
        return Outcome(not_checked(reason, ModelCheck(self.reference.name)), is_inconclusive)

    def _in_doubt(self, node: ModelNode, doubt: Doubt) -> Outcome:
        check = ModelCheck(self.reference.name, lacks_reference=doubt.lacks_reference)
        return Outcome(not_checked(f"the results differ, but {node} may be why: {doubt.clause}", check))

    def _blaming(self, wrong: WrongNode, nodes: ModelNodes, trial: _Trial) -> Numbers:
        """The module's own nodes are found by how their values are computed, which is the same in the copy."""
        values = (self._interpreted(trial) or Execution()).values
        places = {value.expr_hash: visit.place for visit, value in values.items()}
        numbers = numbers_from(trial.diffs)
        numbers.model = ModelCheck(self.reference.name, wrong.node.name, wrong.node.op)
        numbers.divergence = Divergence(None, places.get(wrong.value.expr_hash), wrong.gap)
        for value, gap in nodes.gaps.items():
            if place := places.get(value.expr_hash):
                numbers.errors.setdefault(place.function, {})[place.node] = gap.error
                numbers.limits.setdefault(place.function, {})[place.node] = gap.limit
        return numbers

    def _interpreted(self, trial: _Trial) -> Execution | None:
        with suppress(*_CANNOT_RUN):
            return self.runner.interpret([*trial.values.values()]) if self.interprets else None
        return None

    def _as_a_whole(self, trial: _Trial) -> Outcome:
        """Takes the noise of the module's own outputs for that of both sides."""
        if self.options.has_tolerance:
            return Outcome(numbers_from(trial.diffs))
        self.enter(0, Stage.RUNNING)
        if doubted := self.reference.first_doubt(trial.inputs, trial.doubted_names):
            return self._in_doubt(*doubted)
        if has_nan([expected.numbers for expected, _ in trial.pairs]):
            return self._not_checked(f"the model's results have NaN. {_GIVE_DATA}", True)
        noisy = self._interpreted(trial) or Execution([found for _, found in trial.pairs])
        measured = Measured(noisy, noisy, self._store, touches_all=True)
        measured.measure_further()
        outputs = zip(noisy.outputs, trial.pairs)
        return Outcome(numbers_from([measured.difference_with_noise_of((own, own), pair) for own, pair in outputs]))


@dataclass
class _Trial:
    inputs: ModelValues
    values: dict[str, Computed]  # the same inputs, by parameter
    names: list[str]  # the model's name for each output
    pairs: list[tuple[Computed, Computed]]  # each output of the model and of the built module
    diffs: list[Difference]
    doubted: list[int]  # the outputs to look into
    is_close: bool  # then they are looked into only because they say little

    @property
    def doubted_names(self) -> list[str]:
        return [self.names[index] for index in self.doubted]


def _agreeing(diffs: list[Difference]) -> Numbers:
    worst = max(diffs, key=lambda diff: diff.error, default=Difference())
    return Numbers(Agreement.SAME, worst.error, 0.0 if worst.beyond else worst.limit)


def _dtype_note(pairs: list[tuple[Computed, Computed]]) -> str:
    changed = ((expected.dtype, found.dtype) for expected, found in pairs if expected.dtype != found.dtype)
    return next((f"A result that is {own} in the model is {theirs} in the module." for own, theirs in changed), "")
