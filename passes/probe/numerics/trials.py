"""Runs two entry functions on one set of inputs, and judges the results."""

from __future__ import annotations

import math
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Callable, Iterator

from ...protocol.errors import BadInput
from ...protocol.ir import Place
from ...protocol.numerics import Agreement, Numbers
from ..backend import OpaqueCall, RunFailed, SizesRejected, Unexecutable
from .built_runs import BuiltRuns, changed_outputs, digests_of, without_outputs
from .computed import Execution, tensors_in, upstream_of
from .indices import IndexOutOfRange
from .inputs import Arguments, Inputs, Trial, Variation
from .judgement import Judgement, judge, lowers_precision
from .runner import FILLS, BuiltRun, Runner
from .signatures import PairedSignatures
from .tolerance import Given, Measured

_UNSTABLE = "it reads uninitialised memory, or is random"


class SideFailed(Exception):
    """The message is a clause."""

    def __init__(self, side: int, reason: object, has_started: bool) -> None:
        super().__init__(str(reason))
        self.side = side
        self.has_started = has_started  # TVM built the module, and it failed as it ran


@contextmanager
def _blaming(side: int, arguments: Arguments | None = None) -> Iterator[None]:
    """`arguments` are blamed for an index that is out of range, if it comes from --data."""
    try:
        yield
    except Unexecutable as error:
        raise SideFailed(side, error, has_started=False) from error
    except RunFailed as error:
        raise SideFailed(side, f"it raises an error ({error})", has_started=True) from error
    except IndexOutOfRange as error:
        sources = upstream_of([error.indices])
        if arguments and (names := [name for name, value in arguments.given.items() if value in sources]):
            raise BadInput(f"--data has values for {names[0]} that are out of range: {error}.") from error
        raise SideFailed(side, error, has_started=True) from error


@dataclass
class Trials:
    runners: tuple[Runner, Runner]
    signatures: PairedSignatures
    inputs: Inputs
    pairs: list[tuple[Place, Place]]
    announce: Callable[[Trial, Arguments], None]
    interprets: bool = True  # False once the interpreter has crashed
    branches: tuple[dict[int, bool], dict[int, bool]] = field(default_factory=lambda: ({}, {}))
    elements: int = 0  # the most that one run has computed

    def __post_init__(self) -> None:
        options, self._store = self.inputs.verify_options, self.runners[0].machine.store
        self._given = (options.rtol or 0, options.atol or 0) if options.has_tolerance else None
        self.opaque_calls: list[frozenset[OpaqueCall]] = [
            self.inputs.backend.opaque_calls(signature.module, signature.function)
            for signature in self.signatures.signatures
        ]
        self._judged: dict[Trial, tuple[list[str], Judgement]] = {}

    def arguments(self, trial: Trial) -> Arguments:
        arguments = self.inputs.arguments(self.signatures, trial)
        self.announce(trial, arguments)
        return arguments

    def judged(self, trial: Trial, arguments: Arguments, builds: bool) -> Judgement:
        """Two modules that cannot both run call by call are built in any case."""
        executions = self._interpreted(arguments)
        if executions and not builds:
            return self._interpreter_verdict(trial, executions)
        before, after = (self._run(side, arguments, FILLS[side]) for side in (0, 1))
        left_out, why = self._unstable_outputs(before, after, arguments)
        before, after = (run._replace(execution=without_outputs(run.execution, left_out)) for run in (before, after))
        runs = BuiltRuns(before, after, self._tolerance(), self._store)
        if executions:
            kept = without_outputs(executions[0], left_out), without_outputs(executions[1], left_out)
            judgement = runs.judge_outputs(kept, self._interpreter_verdict(trial, kept))
        else:
            judgement = judge(before.execution, after.execution, [], self._tolerance(), self._store)
        numbers = replace(judgement.numbers, is_built=True)
        if numbers.verdict is Agreement.DIFFERS:
            numbers.output = _among_all(numbers.output, left_out)
        elif why:
            numbers = Numbers(Agreement.UNCHECKED, note=_left_out_note(left_out, before, why), is_built=True)
            return Judgement(numbers, is_final=True)
        elif mismatch := runs.effects_mismatch(self.signatures, arguments):
            numbers = replace(mismatch, is_built=True)
        elif not before.execution.outputs and (before.overwritten or before.effects):
            numbers = Numbers(Agreement.SAME, 0.0, 0.0, is_built=True)
        return replace(judgement, numbers=numbers)

    def built_excess(self, arguments: Arguments) -> float:
        """A quick measure that compiles nothing for new sizes. It may overstate, since it knows little of the noise."""
        before, after = (self._run(side, arguments, FILLS[side]) for side in (0, 1))
        old, new = before.execution, after.execution
        runs = BuiltRuns(before, after, self._tolerance(), self._store)
        if len(old.outputs) != len(new.outputs) or runs.effects_mismatch(self.signatures, arguments):
            return math.inf
        tolerance = self._tolerance() or Measured(old, new, self._store)
        return max((tolerance.difference(*pair).excess for pair in zip(old.outputs, new.outputs)), default=0)

    def _tolerance(self) -> Given | None:
        return Given(*self._given) if self._given else None

    def _interpreted(self, arguments: Arguments) -> tuple[Execution, Execution] | None:
        executions = []
        self.elements = max(self.elements, sum(math.prod(value.shape) for value in tensors_in(arguments.values[0])))
        for side, runner in enumerate(self.runners if self.interprets else ()):
            blames_data = not side and not self.inputs.verify_options.is_for_a_part
            with _blaming(side, arguments if blames_data else None):
                execution = runner.interpret(arguments.values[side])
            if not side and isinstance(runner.why_uninterpreted, SizesRejected):
                # The built module would run all the same, and read past the ends of its tensors.
                raise SideFailed(side, runner.why_uninterpreted, has_started=True)
            if execution is None:
                return None
            executions.append(execution)
        for seen, execution in zip(self.branches, executions):
            seen.update({arm: taken or seen.get(arm, False) for arm, taken in execution.branches.items()})
            live = (value for value in execution.values.values() if not value.is_constant)
            self.elements = max(self.elements, sum(math.prod(value.shape) for value in live))
        return (executions[0], executions[1]) if executions else None

    def _interpreter_verdict(self, trial: Trial, executions: tuple[Execution, Execution]) -> Judgement:
        digests = [value.digest for execution in executions for value in execution.outputs]
        if trial not in self._judged or self._judged[trial][0] != digests:
            judgement = judge(*executions, self.pairs, self._tolerance(), self._store)
            if lowers_precision(*executions):
                judgement.doubts -= {Variation.LARGE, Variation.SMALL}
            self._judged[trial] = digests, judgement
        return self._judged[trial][1]

    def _run(self, side: int, arguments: Arguments, fill: int, seed: int = 0) -> BuiltRun:
        with _blaming(side):
            return self.runners[side].run_built(arguments.values[side], arguments.symbols, fill, seed)

    def _unstable_outputs(self, before: BuiltRun, after: BuiltRun, arguments: Arguments) -> tuple[set[int], str]:
        """The outputs that cannot be compared, and why. The two sides ran in memory that was filled differently."""
        if not changed_outputs(before, after) and digests_of(before) == digests_of(after):
            return set(), ""
        again = self._run(0, arguments, FILLS[1])
        if (unstable := changed_outputs(before, again)) or digests_of(before) != digests_of(again):
            return unstable, f"the earlier module gives other results each time it runs: {_UNSTABLE}"
        if changed := self.opaque_calls[0] ^ self.opaque_calls[1]:
            others = (self._run(side, arguments, FILLS[side], seed=1) for side in (0, 1))
            dependent = set().union(*map(changed_outputs, (before, after), others)) & changed_outputs(before, after)
            # If the pass brings in no call, the effects that it has dropped are its fault.
            if dependent or (self.opaque_calls[1] - self.opaque_calls[0] and digests_of(before) != digests_of(after)):
                return dependent, f"the pass changes the calls to {min(changed).name}, which cannot run here"
        return set(), ""


def _among_all(output: int | None, left_out: set[int]) -> int | None:
    """An output's number, from its number among those that were compared."""
    if not left_out:
        return output
    return [index for index in range((output or 0) + len(left_out) + 1) if index not in left_out][output or 0]


def _left_out_note(left_out: set[int], rest: BuiltRun, why: str) -> str:
    if not (left_out and rest.execution.outputs):
        return f"{why[0].upper()}{why[1:]}."
    which = (
        f"Output {min(left_out)} is" if len(left_out) == 1 else f"Outputs {', '.join(map(str, sorted(left_out)))} are"
    )
    return f"{which} left out, because {why}. The other outputs agree."
