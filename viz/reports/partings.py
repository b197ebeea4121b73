"""The words for where two runs part."""

from __future__ import annotations

from passlens.passes.analysis.runs.alignment import Row
from passlens.passes.analysis.runs.partings import Parting, PartingCause, RunComparison, name_of
from passlens.passes.trace import StepStatus, plural

MAX_LISTED = 5
_RUNS = "first", "second"


def place(row: Row) -> str:
    """As in "FuseOps (step 3)". The two runs may number it differently."""
    numbers = [(own.path, run) for own, run in zip(row, _RUNS) if own]
    if len(numbers) == 2 and numbers[0][0] == numbers[1][0]:
        return f"{name_of(row)} (step {numbers[0][0]})"
    return f"{name_of(row)} ({', '.join(f'step {path} of the {run} run' for path, run in numbers)})"


def _why(parting: Parting) -> str:
    steps = [(own.step, run) for own, run in zip(parting.at, _RUNS) if own]
    match parting.cause:
        case PartingCause.INPUT:
            return "it is given different modules, so what differs happened outside the recorded passes"
        case PartingCause.PASS:
            return "it is given equal modules, and its results differ"
        case PartingCause.REPLACED:
            return f"the first run has {steps[0][0].name} in its place"
        case PartingCause.ADDED | PartingCause.REMOVED:
            return f"only the {steps[0][1]} run has it at this point"
        case PartingCause.SKIPPED:
            step, run = next(pair for pair in steps if pair[0].status is StepStatus.SKIPPED)
            return f"the {run} run skips it. {step.note}".rstrip(". ")
        case PartingCause.FAILED:
            step, run = next(pair for pair in steps if not pair[0].after)
            return f"it fails in the {run} run. {''.join(step.error.splitlines()[:1])[:160]}".rstrip(". ")


def is_of_inputs(parting: Parting) -> bool:
    return any(own.step.status is StepStatus.INPUT for own in parting.at if own)


def parting_line(runs: RunComparison, parting: Parting) -> str:
    again = "" if parting is runs.partings[0] else " again"
    if is_of_inputs(parting):
        parts = "The inputs already differ, before any pass."
    else:
        parts = f"The runs part{again} at {place(parting.at)}: {_why(parting)}."
    return f"{parts} They {f'meet again after {place(parting.meets_at)}' if parting.meets_at else 'do not meet again'}."


def listed(runs: RunComparison) -> list[Parting]:
    """The first few partings, and the last."""
    return runs.partings[: MAX_LISTED - 1] + runs.partings[MAX_LISTED - 1 :][-1:]


def lines(runs: RunComparison) -> list[str]:
    if not runs.partings:
        return [f"The runs do not part: their modules are equal at the input and after {_passes(runs)}."]
    said, left_out = [parting_line(runs, parting) for parting in listed(runs)], len(runs.partings) - MAX_LISTED
    if left_out > 0:
        said.insert(-1, f"They part and meet {plural(left_out, 'more time')}.")
    return said


def _passes(runs: RunComparison) -> str:
    return f"each of {len(runs.rows) - 1:,} passes" if len(runs.rows) > 2 else "the pass"


def worth_a_diff(runs: RunComparison) -> list[Parting]:
    """The first parting, and the one that lasts. A pass that failed has no result to compare."""
    first, lasting = runs.partings[:1], runs.lasting
    chosen = [*first, lasting] if lasting and lasting is not first[0] else first
    return [parting for parting in chosen if parting.cause is not PartingCause.FAILED]


def when(parting: Parting) -> str:
    if is_of_inputs(parting):
        return "at the input"
    return f"{'before' if parting.cause is PartingCause.INPUT else 'after'} {place(parting.at)}"
