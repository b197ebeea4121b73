"""Chooses the modules that `verify` compares, and pairs their nodes. The engine executes them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.functions import is_opaque, mentioned_names, own_entry_names, reached_from
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.passes.protocol.requests import CompareNumbers
from passlens.passes.trace import Agreement, Numbers, SnapshotKey, Step, StepPath, StepStatus, Trace, numbers_of
from passlens.passes.workflows.recording import Recording

_PLACEHOLDERS = "omitted constants are placeholders, not the model's weights. Print the module with its metadata."


def unchecked(note: str) -> Numbers:
    return Numbers(Agreement.UNCHECKED, note=note)


def mark_unreached(trace: Trace, verify_options: VerifyOptions, note: str) -> None:
    """Marks as unchecked the steps that should have been checked and have no verdict."""
    for step in trace.steps[1:] if verify_options.step is None or trace.runs else [trace.find(verify_options.step)[1]]:
        step.numbers = step.numbers or unchecked(note)


def _roots(trace: Trace, snapshot: SnapshotKey) -> list[str]:
    """The entry points. Helpers are left out, because a pass may change a helper's result along with its callers."""
    names = trace.snapshots[snapshot].functions
    called = {callee for name in names for callee in mentioned_names(trace, snapshot, name) - {name}}
    entries = (name for name in own_entry_names(trace, snapshot) if not is_opaque(trace, snapshot, name))
    return [name for name in entries if name == "main" or name not in called]


def _entries(diff: ModuleDiff) -> list[tuple[str, str]]:
    before, after = _roots(diff.trace, diff.left), _roots(diff.trace, diff.right)
    common = [(diff.old_name(name), name) for name in after if diff.old_name(name) in before]
    return common or ([(before[0], after[0])] if len(before) == len(after) == 1 else [])


def _is_untouched(diff: ModuleDiff, names: tuple[str, str]) -> bool:
    before, after = (
        {
            function: diff.trace.snapshots[side].functions.get(function)
            for function in reached_from(diff.trace, side, name)
        }
        for side, name in zip((diff.left, diff.right), names)
    )
    return before == after


class Verification:
    def __init__(
        self,
        correspondence: Correspondence,
        verify_options: VerifyOptions,
        ask: Callable[[CompareNumbers], Numbers],
        progress: Callable[[str], object],
    ) -> None:
        self.correspondence = correspondence
        self.trace = correspondence.trace
        self.ask = ask
        self.progress = progress
        self.verify_options = verify_options

    def check(self, recording: Recording) -> None:
        """Writes each verdict into the recording as soon as the engine gives it."""
        if recording.earlier:
            self._check_two_sources(recording)
        else:
            self._check_run(recording.first_pass_step)

    def _check_run(self, first_pass: int) -> None:
        """The steps before `first_pass` are the dumps of a log."""
        steps = self.trace.top_level()
        if self.verify_options.step:
            path, step = self.trace.find(self.verify_options.step)
            self._check_steps([(path, step)] if step.before else [], numbers_of(path)[0] >= first_pass)
            return
        self._check_steps(steps[1:first_pass], are_passes=False)
        self._check_steps(steps[first_pass:], are_passes=True)

    def _check_two_sources(self, recording: Recording) -> None:
        sides = (replace(self.trace, steps=steps) for steps in (recording.earlier, self.trace.steps))
        before, after = (side.find(self.verify_options.step)[1].shown for side in sides)
        self.progress("both sources")
        recording.numbers = self._compare(before, after, is_pass=False)

    def _check_steps(self, steps: list[tuple[StepPath, Step]], are_passes: bool) -> None:
        """If a module cannot be executed, the nearest executable modules on either side of it are compared."""
        last_good: tuple[StepPath, SnapshotKey] | None = None
        previous_result = None
        for path, step in steps:
            self._check_step(path, step, are_passes and not step.comparison)
            assert step.numbers
            if step.before != previous_result:
                last_good = None
            previous_result = step.after
            if last_good and step.numbers.unexecutable == step.before and step.after:
                across = self._compare(last_good[1], step.after, are_passes)
                if across.verdict is Agreement.DIFFERS:
                    step.numbers = replace(across, since=last_good[0])
                elif across.verdict is Agreement.SAME:
                    step.numbers.note += f" Steps {last_good[0]} to {path} together keep the numbers."
                last_good = last_good if across.unexecutable else None
            elif step.numbers.unexecutable == step.after and step.after:
                last_good = last_good or (path, step.before)

    def _check_step(self, path: StepPath, step: Step, is_pass: bool) -> None:
        inner = step.nested(path)
        if main_line := [(at, child) for at, child in inner if child.checked or child.status is StepStatus.SKIPPED]:
            self._check_steps(main_line, is_pass)  # a later pass may hide what an earlier one did
        if not step.after:
            step.numbers = unchecked("The pass failed, so it has no result.")
        elif step.status in (StepStatus.UNCHANGED, StepStatus.SKIPPED) and (
            is_pass or not self.trace.has_placeholders(step.after)
        ):
            step.numbers = Numbers(Agreement.SAME, 0.0)
        else:
            self.progress(step.name)
            step.numbers = self._compare(step.before, step.after, is_pass)
        if step.numbers.verdict is Agreement.DIFFERS:
            own = [(at, child) for at, child in inner if not child.numbers and self._has_same_parameters(step, child)]
            self._check_steps(own, is_pass)

    def _has_same_parameters(self, step: Step, inner: Step) -> bool:
        """False for a nested pass that runs on a scratch module, such as a constant that is being folded."""

        def parameters(snapshot: SnapshotKey) -> list[list[str]]:
            functions = (self.trace.function(snapshot, name).nodes for name in _roots(self.trace, snapshot))
            return [[nodes[index].name for index in nodes[-1].inputs[:-1]] for nodes in functions]

        return parameters(inner.before) == parameters(step.before)

    def _compare(self, before: SnapshotKey, after: SnapshotKey, is_pass: bool) -> Numbers:
        has_placeholders = self.trace.has_placeholders(before) or self.trace.has_placeholders(after)
        if has_placeholders and not is_pass:
            return unchecked(f"A comparison would prove nothing: {_PLACEHOLDERS}")
        diff = self.correspondence.any_diff(before, after)
        wanted = self.verify_options.function
        if wanted is None:
            entries = _entries(diff)
        else:
            entries = [(diff.old_name(wanted), wanted)] if diff.is_on_both_sides(wanted) else []
        if not entries:
            return unchecked(f"The two modules do not both have {f'@{wanted}' if wanted else 'any graph function'}.")
        if not (touched := [names for names in entries if not _is_untouched(diff, names)]):
            return Numbers(Agreement.SAME, 0.0, note="No function that gives results has changed.")
        pairs = self.correspondence.node_map(before, after).all_pairs()
        numbers = self.ask(CompareNumbers(before, after, touched, pairs))
        if has_placeholders and numbers.verdict is Agreement.DIFFERS:
            return replace(numbers, note=f"This is with made-up weights: {_PLACEHOLDERS}")
        if has_placeholders and not numbers.unexecutable:
            return unchecked(f"The comparison proves nothing: {_PLACEHOLDERS}")
        return numbers
