"""The words for what `reduce` has kept."""

from __future__ import annotations

from pathlib import Path

from passlens.passes.protocol.job import DEFAULT_LEVEL
from passlens.passes.trace import FindingCode, plural
from passlens.passes.workflows.reduce.case_file import WrittenCase
from passlens.passes.workflows.reduce.faults import FaultKind
from passlens.passes.workflows.reduce.reduction import Reduced
from passlens.passes.workflows.reduce.search import FaultyCase
from passlens.viz.reports import captions, nodes, numerics
from passlens.viz.reports.titles import finding_title


def size_line(case: FaultyCase) -> str:
    return f"{plural(case.operators, 'operator')} and {plural(len(case.passes), 'pass')}"


def whole_size_line(case: FaultyCase) -> str:
    """Also counts the passes after the faulty pass."""
    return f"{plural(case.operators, 'operator')} and {plural(len(case.recording.origins), 'pass')}"


def fault_line(case: FaultyCase) -> str:
    fault, step = case.fault, case.fault.step
    message = nodes.with_names(fault.message, lambda _: None, "main")
    match fault.kind:
        case FaultKind.FAILURE:
            first = step.error.splitlines()[0][:300]
            return first if case.recording.raised_at is None else f"{step.name} raises {first}"
        case FaultKind.NUMBERS:
            assert fault.numbers
            return f"{step.name} {numerics.what_it_does(fault.numbers)}" + (
                f", at {' and '.join(sorted(fault.operators))}." if fault.operators else "."
            )
        case FaultKind.FINDING:
            title = finding_title(FindingCode(fault.subject)).lower()
            return f"{f'After {step.name}' if step.before else 'In the input'}, {title}: {message}"
        case FaultKind.MISS:
            return f"{fault.subject} does not match in {step.name}. {message.capitalised()}"


def passes_before(reduced: Reduced) -> int:
    return len(reduced.original.recording.origins)


def summary(reduced: Reduced, opt_level: int | None) -> str:
    """The reduced file's docstring. It names nothing on the user's machine."""
    before = whole_size_line(reduced.original)
    level = "" if opt_level in (None, DEFAULT_LEVEL) else f" Open it in passlens with --opt-level {opt_level}."
    engine = captions.engine_line(reduced.case.recording.trace)
    return f"{fault_line(reduced.case)}\n\nReduced by passlens from {before}, in {engine}.{level}"


def notes(reduced: Reduced, written: WrittenCase) -> list[str]:
    lines = ["It was stopped early, so a smaller case may exist."] if reduced.is_stopped else []
    if written.is_json:
        lines.append("TVM's text for the module does not keep the fault, so it is JSON.")
    if written.own_constants:
        lines.append(
            f"It holds weights of the original, which the fault needs: {plural(written.own_constants, 'constant')}."
        )
    lines += [f"It runs your code from {path}." for path in dict.fromkeys(written.needs)]
    if written.data:
        lines.append(f"It reads its inputs from {written.data}.")
    if not written.is_confirmed:
        lines.append("Run on TVM alone, the file did not show the fault, though passlens sees it in this case.")
    return lines


def closing_lines(reduced: Reduced, written: WrittenCase, output: Path) -> list[str]:
    lines = [
        f"Wrote {output}: {size_line(reduced.case)}, from {reduced.original.operators:,} and {passes_before(reduced)}."
    ]
    if written.is_confirmed:
        lines.append("Confirmed: the file shows the fault on TVM alone.")
    if not written.own_constants:
        lines.append("Its module holds no weights of the original.")
    return lines + notes(reduced, written)
