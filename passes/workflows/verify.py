"""Chooses the modules that `verify` compares, and pairs their nodes. The engine executes them.

Each step is first run call by call, which reuses the kernels of the step before. Then the two ends of each stretch of
steps that agree are built whole. If they disagree, the stretch is halved until the step is found.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from passlens.passes.analysis.numerics.entries import (
    is_left_unlifted,
    is_untouched,
    lost_entries,
    paired_entries,
    roots,
)
from passlens.passes.graph.correspondence import Correspondence
from passlens.passes.protocol.job import SourcesTask
from passlens.passes.protocol.kinds import MODEL_FORMATS
from passlens.passes.protocol.numerics import BuiltEnds, ModelCheck, VerifyOptions
from passlens.passes.protocol.requests import CompareNumbers, CompareWithModel, Question
from passlens.passes.trace import (
    Agreement,
    Mismatch,
    Numbers,
    SnapshotKey,
    Step,
    StepPath,
    StepStatus,
    Trace,
    numbers_of,
)
from passlens.passes.workflows.recording import Recording

_PLACEHOLDERS = "omitted constants are placeholders, not the model's weights. Print the module with its metadata."
ADDS_UP = 3  # rounding has added up if the error of several steps is this many times the largest of their own
Steps = list[tuple[StepPath, Step]]


def unchecked(note: str) -> Numbers:
    return Numbers(Agreement.UNCHECKED, note=note)


def mark_unreached(trace: Trace, verify_options: VerifyOptions, note: str) -> None:
    """Marks as unchecked the steps that should have been checked and have no verdict."""
    for step in trace.steps[1:] if verify_options.step is None or trace.runs else [trace.find(verify_options.step)[1]]:
        step.numbers = step.numbers or unchecked(note)


def _stretches(steps: Steps) -> Iterator[Steps]:
    """The steps that were executed and agree, split wherever one does not take up the result of another that agrees."""
    stretch: Steps = []
    previous_result = None
    for path, step in steps:
        numbers = step.numbers if step.numbers and step.numbers.verdict is Agreement.SAME else None
        if stretch and (not numbers or step.before != previous_result):
            yield stretch
            stretch = []
        previous_result = step.after
        if numbers and numbers.limit is not None:
            stretch.append((path, step))
    if stretch:
        yield stretch


class Verification:
    def __init__(
        self,
        correspondence: Correspondence,
        verify_options: VerifyOptions,
        ask: Callable[[Question[Numbers]], Numbers],
        progress: Callable[[str], object],
    ) -> None:
        self.correspondence = correspondence
        self.trace = correspondence.trace
        self.ask = ask
        self.progress = progress
        self.verify_options = verify_options

    def check_import(self, task: SourcesTask) -> None:
        """A model file is the reference for step 0. Two sources are compared only with each other."""
        source, step, options = task.sources[0][0], self.trace.steps[0], self.verify_options
        if len(task.sources) > 1 or source.format not in MODEL_FORMATS or options.function not in (None, "main"):
            return
        if not options.step or self.trace.find(options.step)[1] is step:
            step.numbers = replace(unchecked("The import was not checked: the run ended early."), model=ModelCheck())
            self.progress("the model file and what TVM imported from it")
            step.numbers = self.ask(CompareWithModel(step.after, source, task.shapes))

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
            parts = [([(path, step)] if step.before else [], numbers_of(path)[0] >= first_pass)]
        else:
            parts = [(steps[1:first_pass], False), (steps[first_pass:], True)]
        for part, are_passes in parts:
            self._check_steps(part, are_passes)
            self._build_steps(part, are_passes)

    def _check_two_sources(self, recording: Recording) -> None:
        sides = (replace(self.trace, steps=steps) for steps in (recording.earlier, self.trace.steps))
        before, after = (side.find(self.verify_options.step)[1].shown for side in sides)
        self.progress("both sources")
        recording.numbers = self._compare(before, after, is_pass=False, builds=True)

    def _check_steps(self, steps: Steps, are_passes: bool) -> None:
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
                across = self._compare(last_good[1], step.after, are_passes, builds=True)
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
            self.progress(f"{step.name} (step {path} of {len(self.trace.steps) - 1})")
            step.numbers = self._compare(step.before, step.after, is_pass)

    def _build_steps(self, steps: Steps, are_passes: bool, are_confirmed: bool = False) -> None:
        """Confirms by building what the interpreter found, and looks inside each step that differs."""
        for stretch in _stretches(steps) if self.verify_options.builds and not are_confirmed else ():
            self._build_stretch(stretch, are_passes)
        for path, step in steps:
            verdict, inner = step.numbers and step.numbers.verdict, step.nested(path)
            if verdict is Agreement.DIFFERS:
                own = [(at, child) for at, child in inner if self._has_same_parameters(step, child)]
                self._check_steps([(at, child) for at, child in own if not child.numbers], are_passes)
            checked = [(at, child) for at, child in inner if child.numbers]
            self._build_steps(checked, are_passes, are_confirmed=verdict is Agreement.SAME)

    def _build_stretch(self, steps: Steps, are_passes: bool) -> None:
        (since, first), (path, last) = steps[0], steps[-1]
        assert last.numbers
        if first is last and last.numbers.is_built:
            return
        self.progress(f"step {path}, built whole" if first is last else f"steps {since} to {path}, built whole")
        ends = self._compare(first.before, last.after, are_passes and not last.comparison, builds=True)
        if first is last:
            last.numbers = ends
        elif ends.verdict is Agreement.SAME:
            last.numbers.built_ends = BuiltEnds(since, ends.error or 0.0, ends.inputs)
        else:
            middle, differs = len(steps) // 2, ends.verdict is Agreement.DIFFERS
            for part in (steps[:middle], steps[middle:]) if differs else ([step] for step in steps):
                self._build_stretch(part, are_passes)
            if differs and self._adds_up(steps, ends):
                last.numbers = replace(
                    ends, since=since, note=f"No one of these steps is beyond the limit. {ends.note}".strip()
                )

    def _adds_up(self, steps: Steps, ends: Numbers) -> bool:
        """Whether the ends differ although each step agrees, and by more than one step's rounding explains."""
        found = [step.numbers for _, step in steps if step.numbers]
        if any(numbers.verdict is not Agreement.SAME for numbers in found):
            return False
        largest = max(numbers.error or 0 for numbers in found)
        return self.verify_options.has_tolerance or ends.error is None or ends.error > ADDS_UP * largest

    def _has_same_parameters(self, step: Step, inner: Step) -> bool:
        """False for a nested pass that runs on a scratch module, such as a constant that is being folded."""

        def parameters(snapshot: SnapshotKey) -> list[list[str]]:
            functions = (self.trace.function(snapshot, name).nodes for name in roots(self.trace, snapshot))
            return [[nodes[index].name for index in nodes[-1].inputs[:-1]] for nodes in functions]

        return parameters(inner.before) == parameters(step.before)

    def _compare(self, before: SnapshotKey, after: SnapshotKey, is_pass: bool, builds: bool = False) -> Numbers:
        has_placeholders = self.trace.has_placeholders(before) or self.trace.has_placeholders(after)
        if has_placeholders and not is_pass:
            return unchecked(f"A comparison would prove nothing: {_PLACEHOLDERS}")
        diff = self.correspondence.any_diff(before, after)
        wanted = self.verify_options.function
        if lost := [name for name in lost_entries(diff) if wanted in (None, name)]:
            note = f"The public function @{lost[0]} is gone."
            return Numbers(Agreement.DIFFERS, note=note, function=lost[0], mismatch=Mismatch.LOST_FUNCTION)
        if wanted is None:
            entries = paired_entries(diff)
        else:
            entries = [(diff.old_name(wanted), wanted)] if diff.is_on_both_sides(wanted) else []
        if not entries:
            return unchecked(f"The two modules do not both have {f'@{wanted}' if wanted else 'any graph function'}.")
        if not (touched := [names for names in entries if not is_untouched(diff, names)]):
            return Numbers(Agreement.SAME, 0.0, note="No function that gives results has changed.")
        pairs = self.correspondence.node_map(before, after).all_pairs()
        sides = (side for names in touched for side in zip((before, after), names))
        unlifted = [side for side in sides if is_left_unlifted(self.trace, *side)]
        numbers = self.ask(CompareNumbers(before, after, touched, pairs, builds, unlifted))
        if has_placeholders and numbers.verdict is Agreement.DIFFERS:
            return replace(numbers, note=f"{numbers.note} This is with made-up weights: {_PLACEHOLDERS}".strip())
        if has_placeholders and not numbers.unexecutable:
            return unchecked(f"The comparison proves nothing: {_PLACEHOLDERS}")
        return numbers
