"""The words for what `reduce` has kept."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from passlens.passes.protocol.job import DEFAULT_LEVEL
from passlens.passes.trace import FindingCode, plural
from passlens.passes.workflows.reduce.case_file import WrittenCase, why_weights
from passlens.passes.workflows.reduce.faults import FaultKind
from passlens.passes.workflows.reduce.reduction import Reduced
from passlens.passes.workflows.reduce.scripts import ReducedFailure
from passlens.passes.workflows.reduce.search import FaultyCase, operators_in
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
            first = captions.error_line(step.error)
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


class Summary(NamedTuple):
    """What a reduction has come to, whether it was of a source, a script or an importer."""

    kept: FaultKind
    name: str
    message: str
    operators: tuple[int, int]  # before and after
    passes: tuple[int, int]
    engine: str
    is_stopped: bool
    tried: int


def summary_of(reduced: Reduced) -> Summary:
    case, original = reduced.case, reduced.original
    return Summary(
        case.fault.kind,
        case.fault.step.name,
        fault_line(case),
        (original.operators, case.operators),
        (len(original.recording.origins), len(case.passes)),
        case.recording.trace.engine_line,
        reduced.is_stopped,
        reduced.tried,
    )


def summary_of_failure(reduced: ReducedFailure) -> Summary:
    failure, reproducer, trace = reduced.failure, reduced.reproducer, reduced.recording.trace
    name, line = failure.the_pass[1].name, captions.error_line(failure.message)
    start = (failure.site.graph.snapshot if failure.site else None) or failure.step.before
    return Summary(
        FaultKind.FAILURE,
        name,
        line if failure.diagnosis.has_crashed else f"{name} raises {line}",
        (operators_in(trace, start), reproducer.operators),
        (max(int(failure.path), reproducer.passes), reproducer.passes),
        trace.engine_line,
        bool(failure.diagnosis.unfinished),
        failure.diagnosis.trials,
    )


def file_heading(summary: Summary, opt_level: int | None) -> str:
    """The reduced file's docstring. It names nothing on the user's machine."""
    before = f"{plural(summary.operators[0], 'operator')} and {plural(summary.passes[0], 'pass')}"
    level = "" if opt_level in (None, DEFAULT_LEVEL) else f" Open it in passlens with --opt-level {opt_level}."
    return f"{summary.message}\n\nReduced by passlens from {before}, in {summary.engine}.{level}"


def notes(summary: Summary, written: WrittenCase) -> list[str]:
    lines = ["It was stopped early, so a smaller case may exist."] if summary.is_stopped else []
    if written.is_json:
        lines.append("TVM's text for the module does not keep the fault, so it is JSON.")
    if written.own_constants:
        count = plural(written.own_constants, "constant")
        lines.append(f"It holds weights of the original, {why_weights(written.is_json)}: {count}.")
    lines += [f"It runs your code from {path}." for path in dict.fromkeys(written.needs)]
    if written.data:
        lines.append(f"It reads its inputs from {written.data}.")
    if written.unwritten:
        lines.append(f"Fill in its `...` for {', '.join(written.unwritten)}, which passlens could not write as Python.")
    elif not written.is_confirmed:
        lines.append("Run on TVM alone, the file did not show the fault, though passlens sees it in this case.")
        lines.append("The fault may need something that your own code registers with TVM.")
    return lines


def closing_lines(summary: Summary, written: WrittenCase, output: Path) -> list[str]:
    (operators, fewer_operators), (passes, fewer_passes) = summary.operators, summary.passes
    size = f"{plural(fewer_operators, 'operator')} and {plural(fewer_passes, 'pass')}"
    lines = [f"Wrote {output}: {size}, from {operators:,} and {passes}."]
    if written.is_confirmed:
        lines.append("Confirmed: the file shows the fault on TVM alone.")
    if not written.own_constants:
        lines.append("Its module holds no weights of the original.")
    return lines + notes(summary, written)
