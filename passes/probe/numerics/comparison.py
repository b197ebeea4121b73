"""Executes two modules on the same inputs, and decides whether their results agree."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Callable

from ...protocol.ir import SnapshotKey
from ...protocol.numerics import BOUNDLESS, Agreement, Difference, Numbers, VerifyOptions
from ...protocol.requests import CompareNumbers
from ..backend import Backend, Unexecutable
from ..executable_module import ExecutableModule
from ..outside_calls import OutsideCall, guard
from .computed import Computed, Execution
from .differences import Tolerance, changed_values, difference_between, outputs_by_tolerance, tolerance_between
from .divergence import PairedRuns
from .evidence import has_nan, hidden_error, is_discontinuous, is_rounding_noise, why_inconclusive
from .inputs import SIZINGS, Arguments, Inputs, Variation, parameters_of
from .interpreter import Adjustment, Interpreter
from .kernels import Kernels

SIDES = ("the earlier module", "the later module")
# A change to these operators may show only on large inputs, or only on negative ones.
_BOUNDING = ("clip", "minimum", "maximum", "relu6")
_ROUNDING_BY_SIGN = ("divide", "floor_divide", "trunc_divide", "mod", "floor_mod", "trunc_mod", "right_shift")
_SEVERITY = (Agreement.SAME, Agreement.UNCHECKED, Agreement.DIFFERS)


class _SideFailed(Exception):
    def __init__(self, side: int, reason: str) -> None:
        super().__init__(reason)
        self.side = side


def cannot_execute(question: CompareNumbers, side: int, reason: str) -> Numbers:
    note = f"{SIDES[side].capitalize()} cannot be executed: {reason}."
    return Numbers(Agreement.UNCHECKED, note=note, unexecutable=(question.before, question.after)[side])


def _worst(found: list[Numbers]) -> Numbers:
    return max(found, key=lambda numbers: (_SEVERITY.index(numbers.verdict), numbers.error or 0))


@dataclass
class Comparer:
    """Compares pairs of modules, and keeps the compiled kernels and the inputs from one pair to the next."""

    modules: dict[SnapshotKey, ExecutableModule]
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

    def answer(self, question: CompareNumbers) -> Numbers:
        self.kernels.forget_unused_results()
        found = [_FunctionCheck(self, question, names).numbers() for names in question.functions]
        errors = {name: by_node for numbers in found for name, by_node in numbers.errors.items()}
        return replace(_worst(found), errors=errors)


class _FunctionCheck:
    def __init__(self, comparer: Comparer, question: CompareNumbers, names: tuple[str, str]) -> None:
        self.comparer = comparer
        self.question = question
        self.names = names
        self.modules = comparer.modules[question.before], comparer.modules[question.after]
        self.branches: tuple[dict[int, bool], dict[int, bool]] = {}, {}
        self.extra_variations: set[Variation] = set()  # inputs to try even if the usual ones agree
        self.inconclusive: Numbers | None = None  # agreement on other inputs does not override this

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
        """For each later parameter, the index of the earlier one. A parameter that a pass bound needs --data."""
        old, new = (parameters_of(*side, self.comparer.backend) for side in zip(self.modules, self.names))
        positions = {param.name: index for index, param in enumerate(old)}
        if all(param.name in positions for param in new):
            order = [positions[param.name] for param in new]
        elif len(old) == len(new):
            order = [*range(len(old))]
        else:
            raise Unexecutable("the two functions take different parameters")
        nodes = self.modules[0].functions[self.names[0]].nodes
        used = {operand for node in nodes[:-1] for operand in node.inputs} | {nodes[-1].inputs[-1]}
        for index, param in enumerate(old):
            if index not in order and nodes[-1].inputs[index] in used and param.name not in self.comparer.inputs.given:
                raise Unexecutable(f"only the earlier function takes {param.name}. Give its value with --data")
        for index, param in zip(order, new):
            if not _can_take(param.spec, old[index].spec):
                raise Unexecutable(f"no input fits both, since the parameter {param.name} has another shape or dtype")
        return order

    def _arguments(self, variation: Variation, sizing: int | None) -> Arguments:
        return self.comparer.inputs.arguments(self.modules[0], self.names[0], variation, sizing)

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
        raise max(failures, key=lambda failure: failure.side)

    def _execute(self, side: int, arguments: Arguments, adjust: Adjustment | None = None) -> Execution:
        comparer = self.comparer
        if call := comparer.outside_call((self.question.before, self.question.after)[side]):
            raise _SideFailed(side, str(call))
        comparer.note_side(side)
        values = [arguments.values[index] for index in self.order] if side else arguments.values
        interpreter = Interpreter(self.modules[side], self.names[side], comparer.backend, comparer.kernels, adjust)
        try:
            return interpreter.run(values)
        except Unexecutable as error:
            raise _SideFailed(side, str(error)) from error
        except RecursionError as error:
            raise _SideFailed(side, "its calls nest too deeply") from error

    def _over_variations(self, sizing: int | None) -> Numbers:
        """Tries one variation of the inputs after another, until the results differ or no doubt is left."""
        attempts: list[Numbers] = []
        is_settled = False
        for variation in Variation:
            if is_settled and not (self._has_untaken_branch() or variation in self.extra_variations):
                continue
            arguments = self._arguments(variation, sizing)
            before = self._execute(0, arguments)
            numbers = self._compare(before, self._execute(1, arguments), arguments)
            numbers.inputs = arguments.words
            if numbers.verdict is Agreement.DIFFERS:
                return replace(numbers, draws=arguments.draws if self.comparer.verify_options.wants_draws else {})
            attempts.append(numbers)
            is_settled |= numbers.verdict is Agreement.SAME and not has_nan(before)
            if arguments.are_all_given:
                break
        agreeing = (attempt for attempt in attempts if attempt.verdict is Agreement.SAME)
        best = self.inconclusive or next(agreeing, attempts[0])
        if best.verdict is Agreement.SAME and self._has_untaken_branch():
            note = "The inputs never take a branch that has changed. Give some that do with --data."
            return replace(best, verdict=Agreement.UNCHECKED, note=note)
        return best

    def _has_untaken_branch(self) -> bool:
        """Whether either module has a branch that the other lacks and that no input has taken."""
        before, after = self.branches
        return any(
            not taken and arm not in other
            for own, other in ((before, after), (after, before))
            for arm, taken in own.items()
        )

    def _compare(self, before: Execution, after: Execution, arguments: Arguments) -> Numbers:
        for seen, execution in zip(self.branches, (before, after)):
            seen.update({arm: taken or seen.get(arm, False) for arm, taken in execution.branches.items()})
        verify_options = self.comparer.verify_options
        if len(before.outputs) != len(after.outputs):
            counts = ["1 tensor" if len(run.outputs) == 1 else f"{len(run.outputs)} tensors" for run in (before, after)]
            diff = Difference(BOUNDLESS, 1, values=(counts[0], counts[1]), is_of_forms=True)
            limit = tolerance_between(before, after, verify_options).limit
            return Numbers(Agreement.DIFFERS, BOUNDLESS, limit, gap=diff)
        groups = outputs_by_tolerance(before, after, verify_options)
        changed = (*changed_values(before, after), *changed_values(after, before))
        is_coarse = any(tolerance.is_coarse for tolerance in groups)
        if not is_coarse and any(value.short_op in _BOUNDING for value in changed):
            self.extra_variations.add(Variation.LARGE)
        if any(value.short_op in _ROUNDING_BY_SIGN and not (value.is_float or value.is_constant) for value in changed):
            self.extra_variations.add(Variation.NEGATIVE)
        paired = (PairedRuns(before, after, self.question.pairs, tolerance) for tolerance in groups)
        return _worst([self._judge(runs, groups[runs.tolerance], arguments) for runs in paired])

    def _judge(self, runs: PairedRuns, outputs: list[int], arguments: Arguments) -> Numbers:
        tolerance = runs.tolerance
        diffs = _diffs(runs.before, runs.after, outputs, tolerance)
        numbers = Numbers(Agreement.SAME, max((diff.error for diff in diffs.values()), default=0.0), tolerance.limit)
        numbers.errors = runs.errors()
        wrong = [output for output, diff in diffs.items() if diff.beyond]
        if wrong and not self._is_only_rounding(runs, diffs, arguments):
            numbers.verdict, numbers.gap = Agreement.DIFFERS, diffs[wrong[0]]
            numbers.output = wrong[0] if len(runs.after.outputs) > 1 else None
            numbers.divergence = runs.divergence(wrong[0], diffs[wrong[0]])
        elif reason := why_inconclusive(runs):
            _mark_inconclusive(numbers, reason)
        elif wrong:
            numbers.note = "No node adds more than rounding allows, but later operators enlarge it."
        elif not tolerance.is_given and (hidden := hidden_error(runs, outputs)):
            self.extra_variations.update(set(Variation) - {Variation.LARGE} if tolerance.is_coarse else Variation)
            size = "an unbounded error" if hidden.error == BOUNDLESS else f"an error of {hidden.error:.2g}"
            found = f"the result of {hidden.value.op or 'a replaced node'} has {size}"
            if hidden.is_cancelled:
                numbers.note = f"On the way, {found}, which later operators cancel."
            else:
                _mark_inconclusive(numbers, f"{found}, which shrinks to {numbers.error:.2g} in the results")
                self.inconclusive = self.inconclusive or numbers
        elif tolerance.allows_one_step and (numbers.error or 0) > tolerance.limit:
            numbers.note = "That is within one quantisation step, which is allowed too."
        return numbers

    def _is_only_rounding(self, runs: PairedRuns, diffs: dict[int, Difference], arguments: Arguments) -> bool:
        """Whether the difference goes when the later module runs again with its nearly equal values reset."""
        tolerance = runs.tolerance
        if tolerance.is_given or any(diff.error == BOUNDLESS for diff in diffs.values()):
            return False
        anchors = {}
        for new, old in runs.earlier.items():
            if tolerance.is_coarse:
                anchors[new.visit] = old
            if is_discontinuous(new) and new.kernel == old.kernel:
                anchors.update((later.visit, earlier) for earlier, later in zip(old.operands, new.operands))
        anchors.pop(None, None)

        def anchored(value: Computed) -> Computed:
            old = anchors.get(value.visit)
            if old is None or old.shape != value.shape or difference_between(old, value, tolerance).beyond:
                return value
            return value.with_numbers_of(old)

        again = self._execute(1, arguments, anchored) if anchors else runs.after
        return not any(diff.beyond for diff in _diffs(runs.before, again, [*diffs], tolerance).values())


def _mark_inconclusive(numbers: Numbers, reason: str) -> None:
    numbers.verdict, numbers.error = Agreement.UNCHECKED, None
    numbers.note = f"The comparison proves nothing: {reason}. Give real inputs with --data."


def _diffs(before: Execution, after: Execution, outputs: list[int], tolerance: Tolerance) -> dict[int, Difference]:
    def diff(old: Computed, new: Computed) -> Difference:
        is_noise = old.shape == new.shape and is_rounding_noise(old) and is_rounding_noise(new)
        return Difference() if is_noise else difference_between(old, new, tolerance)

    return {output: diff(before.outputs[output], after.outputs[output]) for output in outputs}


def _can_take(param: Any, argument: Any) -> bool:
    if isinstance(param, list):
        return isinstance(argument, list) and len(param) == len(argument) and all(map(_can_take, param, argument))
    if param is None or argument is None or isinstance(argument, list):
        return True
    sizes_fit = all(isinstance(own, str) or own == other for own, other in zip(param.sizes, argument.sizes))
    return param.dtype == argument.dtype and len(param.sizes) == len(argument.sizes) and sizes_fit
