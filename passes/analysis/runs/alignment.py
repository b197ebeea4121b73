"""Lines up the steps of two runs of one pipeline by name, down to the innermost passes."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from passlens.passes.protocol.operators import short_name
from passlens.passes.trace import SnapshotKey, Step, StepPath, StepStatus

IsSame = Callable[[SnapshotKey, SnapshotKey], bool]


class RunStep(NamedTuple):
    path: StepPath
    step: Step

    @property
    def name(self) -> str:
        """TVM's releases disagree on which passes have a prefix such as `relax.`."""
        return short_name(self.step.name)

    @property
    def has_effect(self) -> bool:
        return self.step.status not in (StepStatus.UNCHANGED, StepStatus.SKIPPED)

    @property
    def inner(self) -> list[RunStep]:
        return [RunStep(*child) for child in self.step.nested(self.path)]


Row = tuple[RunStep | None, RunStep | None]  # None in the run that lacks the pass


def aligned(first: list[Step], second: list[Step], is_same: IsSame) -> list[Row]:
    """The first row is the two inputs."""
    left, right = ([RunStep(StepPath(str(at)), step) for at, step in enumerate(run)] for run in (first, second))
    return [(left[0], right[0]), *_rows([*_passes(left[1:])], [*_passes(right[1:])], is_same)]


def _passes(steps: list[RunStep]) -> Iterator[RunStep]:
    """How a user groups passes into Sequentials does not matter."""
    for own in steps:
        if any(child.checked for child in own.step.children):
            yield from _passes(own.inner)
        elif not own.step.comparison:
            yield own


def _rows(left: list[RunStep], right: list[RunStep], is_same: IsSame) -> Iterator[Row]:
    # The common start comes first, so that of a pass that now runs twice, the second run is the new one.
    shared = next((at for at, (a, b) in enumerate(zip(left, right)) if a.name != b.name), min(len(left), len(right)))
    yield from _matched(left[:shared], right[:shared], is_same)
    left, right = left[shared:], right[shared:]
    matcher = difflib.SequenceMatcher(None, [own.name for own in left], [own.name for own in right], autojunk=False)
    for tag, left_from, left_to, right_from, right_to in matcher.get_opcodes():
        pair_up = _matched if tag == "equal" else _unmatched
        yield from pair_up(left[left_from:left_to], right[right_from:right_to], is_same)


def _matched(left: list[RunStep], right: list[RunStep], is_same: IsSame) -> Iterator[Row]:
    for a, b in zip(left, right):
        if _is_pipeline(a.step, is_same) and _is_pipeline(b.step, is_same):
            yield from _rows(a.inner, b.inner, is_same)
        else:
            yield a, b


def _unmatched(left: list[RunStep], right: list[RunStep], is_same: IsSame) -> Iterator[Row]:
    """One run may have, inside a pipeline of another name, the passes that the other has here."""

    def opened(steps: list[RunStep], others: list[RunStep]) -> list[RunStep]:
        theirs = _names(others) - {"InferType"}  # which ends every Relay pass
        opens = (_is_pipeline(own.step, is_same) and theirs & _names(own.inner) for own in steps)
        return [part for own, is_opened in zip(steps, opens) for part in (own.inner if is_opened else [own])]

    inner = opened(left, right), opened(right, left)
    if [own.path for side in inner for own in side] != [own.path for own in (*left, *right)]:
        yield from _rows(*inner, is_same)
    elif len(left) == len(right) and all(own.has_effect for own in (*left, *right)):  # each took another's place
        yield from zip(left, right)
    else:
        yield from [*((own, None) for own in left), *((None, own) for own in right)]


def _names(steps: list[RunStep]) -> set[str]:
    return {name for own in steps for name in (own.name, *_names(own.inner))}


def _is_pipeline(step: Step, is_same: IsSame) -> bool:
    """Whether the inner passes do all of the step's work, as far as it got."""
    produced = [step.before, *(child.shown for child in step.children)]
    consumed = [*(child.before for child in step.children), *filter(None, [step.after])]
    has_failed_itself = not step.after and all(child.after for child in step.children)
    return bool(step.children) and not has_failed_itself and all(map(is_same, produced, consumed))
