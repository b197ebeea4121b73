"""Executes the functions of two modules on the same inputs, and judges the results."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Callable

from ...protocol.ir import SnapshotKey
from ...protocol.numerics import BOUNDLESS, Agreement, Gap, Numbers, NumbersQuestion, VerifyOptions
from ..backend import Backend, Unexecutable
from ..held_module import HeldModule
from ..outside_calls import OutsideCall, guard
from .computed import Computed, Execution
from .divergence import PairedRuns
from .evidence import has_nan, hidden_error, is_rounding_noise, jumps, weakness
from .gaps import Tolerance, gap_between, new_computations, outputs_by_tolerance, tolerance_between
from .inputs import SIZINGS, Arguments, Inputs, Variation, parameters_of
from .interpreter import Adjustment, Interpreter
from .kernels import Kernels

SIDES = ("the earlier module", "the later module")
_BOUNDING = ("clip", "minimum", "maximum", "relu6")
_ROUNDING_BY_SIGN = ("divide", "floor_divide", "trunc_divide", "mod", "floor_mod", "trunc_mod", "right_shift")
_GRAVITY = (Agreement.SAME, Agreement.UNCHECKED, Agreement.DIFFERS)


class _SideFailed(Exception):
    def __init__(self, side: int, reason: str) -> None:
        super().__init__(reason)
        self.side = side


def cannot_execute(question: NumbersQuestion, side: int, reason: str) -> Numbers:
    note = f"{SIDES[side].capitalize()} cannot be executed: {reason}."
    return Numbers(Agreement.UNCHECKED, note=note, unexecutable=(question.before, question.after)[side])


def _gravest(found: list[Numbers]) -> Numbers:
    return max(found, key=lambda each: (_GRAVITY.index(each.verdict), each.error or 0))


@dataclass
class Comparer:
    """What lasts from one question to the next."""

    modules: dict[SnapshotKey, HeldModule]
    backend: Backend
    inputs: Inputs
    kernels: Kernels
    verify_options: VerifyOptions
    note_side: Callable[[int], None]  # before each execution, which may crash
    _outside_calls: dict[SnapshotKey, OutsideCall | None] = field(default_factory=dict)

    def outside_call(self, snapshot: SnapshotKey) -> OutsideCall | None:
        if snapshot not in self._outside_calls:
            self._outside_calls[snapshot] = guard.first_in(self.modules[snapshot].mod)
        return self._outside_calls[snapshot]

    def answer(self, question: NumbersQuestion) -> Numbers:
        self.kernels.forget_unused_results()
        found = [_FunctionCheck(self, question, names).numbers() for names in question.functions]
        return replace(_gravest(found), errors={name: own for each in found for name, own in each.errors.items()})


class _FunctionCheck:
    def __init__(self, bench: Comparer, question: NumbersQuestion, names: tuple[str, str]) -> None:
        self.bench = bench
        self.question = question
        self.names = names
        self.modules = bench.modules[question.before], bench.modules[question.after]
        self.branches: tuple[dict[int, bool], dict[int, bool]] = {}, {}
        self.wanted: set[Variation] = set()  # even if the usual data shows no difference
        self.doubt: Numbers | None = None  # which agreement on other data does not lift

    def numbers(self) -> Numbers:
        try:
            self.order = self._order_of_arguments()
            numbers = self._over_variations(self._sizing())
            if self.order != sorted(self.order) and numbers.verdict is Agreement.SAME:
                numbers.note = f"The parameters are in another order, and were paired by name. {numbers.note}".strip()
        except _SideFailed as failure:
            numbers = cannot_execute(self.question, failure.side, str(failure))
        except Unexecutable as error:
            numbers = Numbers(Agreement.UNCHECKED, note=f"{str(error)[:1].upper()}{str(error)[1:]}.")
        numbers.function = self.names[1]
        return numbers

    def _order_of_arguments(self) -> list[int]:
        """For each later parameter, the earlier one. One that a pass has bound needs its value from --data."""
        old, new = (parameters_of(*each, self.bench.backend) for each in zip(self.modules, self.names))
        positions = {each.name: at for at, each in enumerate(old)}
        if all(each.name in positions for each in new):
            order = [positions[each.name] for each in new]
        elif len(old) == len(new):
            order = [*range(len(old))]
        else:
            raise Unexecutable("the two functions take different parameters")
        nodes = self.modules[0].functions[self.names[0]].nodes
        used = {operand for node in nodes[:-1] for operand in node.inputs} | {nodes[-1].inputs[-1]}
        for at, each in enumerate(old):
            if at not in order and nodes[-1].inputs[at] in used and each.name not in self.bench.inputs.given:
                raise Unexecutable(f"only the earlier function takes {each.name}. Give its value with --data")
        for at, each in zip(order, new):
            if not _can_take(each.form, old[at].form):
                raise Unexecutable(f"no input fits both, since the parameter {each.name} has another shape or dtype")
        return order

    def _arguments(self, variation: Variation, sizing: int | None) -> Arguments:
        return self.bench.inputs.arguments(self.modules[0], self.names[0], variation, sizing)

    def _sizing(self) -> int | None:
        """The first choice of symbolic sizes that both sides take."""
        failures = []
        for sizing in SIZINGS:
            arguments = self._arguments(Variation.USUAL, sizing)
            try:
                if arguments.symbols:
                    self._execute(0, arguments)
                    self._execute(1, arguments)
                return sizing
            except _SideFailed as failure:
                failures.append(failure)
        raise max(failures, key=lambda each: each.side)

    def _execute(self, side: int, arguments: Arguments, adjust: Adjustment | None = None) -> Execution:
        bench = self.bench
        if call := bench.outside_call((self.question.before, self.question.after)[side]):
            raise _SideFailed(side, str(call))
        bench.note_side(side)
        values = [arguments.values[at] for at in self.order] if side else arguments.values
        try:
            return Interpreter(self.modules[side], self.names[side], bench.backend, bench.kernels, adjust).run(values)
        except Unexecutable as error:
            raise _SideFailed(side, str(error)) from error
        except RecursionError as error:
            raise _SideFailed(side, "its calls nest too deeply") from error

    def _over_variations(self, sizing: int | None) -> Numbers:
        """Goes on to other data for as long as the comparisons leave something open."""
        attempts: list[Numbers] = []
        is_settled = False
        for variation in Variation:
            if is_settled and not (self._untaken() or variation in self.wanted):
                continue
            arguments = self._arguments(variation, sizing)
            before = self._execute(0, arguments)
            numbers = self._compare(before, self._execute(1, arguments), arguments)
            numbers.inputs = arguments.words
            if numbers.verdict is Agreement.DIFFERS:
                return replace(numbers, draws=arguments.draws if self.bench.verify_options.wants_draws else {})
            attempts.append(numbers)
            is_settled |= numbers.verdict is Agreement.SAME and not has_nan(before)
            if arguments.are_all_given:
                break
        best = self.doubt or next((each for each in attempts if each.verdict is Agreement.SAME), attempts[0])
        if best.verdict is Agreement.SAME and self._untaken():
            note = "The inputs never take a branch that has changed. Give some that do with --data."
            return replace(best, verdict=Agreement.UNCHECKED, note=note)
        return best

    def _untaken(self) -> bool:
        before, after = self.branches
        return any(
            not taken and arm not in other
            for own, other in ((before, after), (after, before))
            for arm, taken in own.items()
        )

    def _compare(self, before: Execution, after: Execution, arguments: Arguments) -> Numbers:
        for seen, execution in zip(self.branches, (before, after)):
            seen.update({arm: taken or seen.get(arm, False) for arm, taken in execution.branches.items()})
        verify_options = self.bench.verify_options
        if len(before.outputs) != len(after.outputs):
            counts = [
                f"{len(each.outputs)} tensors" if len(each.outputs) != 1 else "1 tensor" for each in (before, after)
            ]
            gap = Gap(BOUNDLESS, 1, values=(counts[0], counts[1]), is_of_forms=True)
            return Numbers(
                Agreement.DIFFERS, BOUNDLESS, tolerance_between(before, after, verify_options).limit, gap=gap
            )
        groups = outputs_by_tolerance(before, after, verify_options)
        changed = (*new_computations(before, after), *new_computations(after, before))
        if not any(each.is_coarse for each in groups) and any(each.short_op in _BOUNDING for each in changed):
            self.wanted.add(Variation.LARGE)
        if any(each.short_op in _ROUNDING_BY_SIGN and not (each.is_float or each.is_constant) for each in changed):
            self.wanted.add(Variation.NEGATIVE)
        paired = ((PairedRuns(before, after, self.question.pairs, each), own) for each, own in groups.items())
        return _gravest([self._judge(runs, outputs, arguments) for runs, outputs in paired])

    def _judge(self, runs: PairedRuns, outputs: list[int], arguments: Arguments) -> Numbers:
        tolerance = runs.tolerance
        gaps = _output_gaps(runs.before, runs.after, outputs, tolerance)
        numbers = Numbers(Agreement.SAME, max((each.error for each in gaps.values()), default=0.0), tolerance.limit)
        numbers.errors = runs.errors()
        wrong = [at for at, each in gaps.items() if each.beyond]
        if wrong and not self._is_only_rounding(runs, gaps, arguments):
            numbers.verdict, numbers.gap = Agreement.DIFFERS, gaps[wrong[0]]
            numbers.output = wrong[0] if len(runs.after.outputs) > 1 else None
            numbers.divergence = runs.divergence(wrong[0], gaps[wrong[0]])
        elif reason := weakness(runs):
            _prove_nothing(numbers, reason)
        elif wrong:
            numbers.note = "No node adds more than rounding allows, but later operators enlarge it."
        elif not tolerance.is_given and (hidden := hidden_error(runs, outputs)):
            self.wanted.update(each for each in Variation if each is not Variation.LARGE or not tolerance.is_coarse)
            size = "an unbounded error" if hidden.error == BOUNDLESS else f"an error of {hidden.error:.2g}"
            found = f"the result of {hidden.value.op or 'a replaced node'} has {size}"
            if hidden.is_cancelled:
                numbers.note = f"On the way, {found}, which later operators cancel."
            else:
                _prove_nothing(numbers, f"{found}, which shrinks to {numbers.error:.2g} in the results")
                self.doubt = self.doubt or numbers
        elif tolerance.allows_one_step and (numbers.error or 0) > tolerance.limit:
            numbers.note = "That is within one quantisation step, which is allowed too."
        return numbers

    def _is_only_rounding(self, runs: PairedRuns, gaps: dict[int, Gap], arguments: Arguments) -> bool:
        """Runs the later module again, with values that are close enough put back to the earlier ones."""
        tolerance = runs.tolerance
        if tolerance.is_given or any(each.error == BOUNDLESS for each in gaps.values()):
            return False
        anchors = {}
        for new, old in runs.earlier.items():
            if tolerance.is_coarse:
                anchors[new.visit] = old
            if jumps(new) and new.kernel == old.kernel:
                anchors.update((later.visit, earlier) for earlier, later in zip(old.operands, new.operands))
        anchors.pop(None, None)

        def anchored(value: Computed) -> Computed:
            old = anchors.get(value.visit)
            if old is None or old.shape != value.shape or gap_between(old, value, tolerance).beyond:
                return value
            return value.with_numbers_of(old)

        again = self._execute(1, arguments, anchored) if anchors else runs.after
        return not any(each.beyond for each in _output_gaps(runs.before, again, [*gaps], tolerance).values())


def _prove_nothing(numbers: Numbers, reason: str) -> None:
    numbers.verdict, numbers.error = Agreement.UNCHECKED, None
    numbers.note = f"The comparison proves nothing: {reason}. Give real inputs with --data."


def _output_gaps(before: Execution, after: Execution, outputs: list[int], tolerance: Tolerance) -> dict[int, Gap]:
    def gap(old: Computed, new: Computed) -> Gap:
        is_noise = old.shape == new.shape and is_rounding_noise(old) and is_rounding_noise(new)
        return Gap() if is_noise else gap_between(old, new, tolerance)

    return {at: gap(before.outputs[at], after.outputs[at]) for at in outputs}


def _can_take(taken: Any, given: Any) -> bool:
    if taken is None or given is None or isinstance(taken, list) or isinstance(given, list):
        return not isinstance(taken, list) or (
            isinstance(given, list) and len(taken) == len(given) and all(map(_can_take, taken, given))
        )
    sizes_fit = all(isinstance(own, str) or own == other for own, other in zip(taken.sizes, given.sizes))
    return taken.dtype == given.dtype and len(taken.sizes) == len(given.sizes) and sizes_fit
