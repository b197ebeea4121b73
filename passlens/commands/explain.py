"""`explain`: why the entries of a table did not match, or where the operator that `--op` names ended up."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

from passlens.commands.common import Inputs, Outcome, ReportFlags, exit_status, open_terminal
from passlens.passes.analysis.boundaries.queries import OperatorAnswers
from passlens.passes.analysis.offload.operators import OperatorReport, is_operator
from passlens.passes.analysis.patterns.explanations import Explanation
from passlens.passes.analysis.trace_analysis import TraceAnalysis, entry_positions
from passlens.passes.graph.functions import require_function
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput, StepPath, near_name

if TYPE_CHECKING:
    from passlens.viz.reports.json.explain import ExplainReport

    ReportAndText = tuple[Callable[[], ExplainReport], Callable[[TextIO], None]]


def explain(
    inputs: Inputs,
    flags: ReportFlags,
    step: str | None,
    function: str | None,
    op: str | None,
    pattern: str | None = None,
    require: tuple[str, ...] = (),
) -> Outcome[ExplainReport]:
    plan = Plan(
        partitions=True,
        only_matching=not (op or flags.strict or step),
        explains=True,
        only_last_table=not (op or step or pattern or require),
        asks_targets=bool(op),
        fixes_for_entry=pattern,
        fixes_for_operator=op,
        fixes_for_success=flags.as_json or flags.shows_all or bool(pattern),
        pass_fixes=FixScope(step, function, op) if op else None,
    )
    recording = inputs.record(plan)
    analysis = TraceAnalysis(recording.trace)
    can_explain = analysis.pattern_steps or (op and (analysis.offloads or analysis.pass_reports.goals))
    if exit_status(recording) and not can_explain:  # the pipeline failed before there was anything to explain
        return Outcome(recording, 1, lambda: _table_report(analysis), lambda file: open_terminal(analysis, file))
    if op:
        report, print_text = _operator(analysis, flags, step, function, pattern, op)
    else:
        report, print_text = _table(analysis, flags, step, function, pattern)
    unmet = [f"passlens: --require: {reason}" for reason in _unmet(analysis, require)]
    return Outcome(recording, int(bool(unmet)) or exit_status(recording, flags.strict), report, print_text, unmet)


def _table_report(
    analysis: TraceAnalysis, explanation: Explanation | None = None, positions: list[int] | None = None
) -> ExplainReport:
    from passlens.viz.reports.json.explain import table_report

    return table_report(analysis, explanation, positions)


def _positions(explanation: Explanation, pattern: str | None) -> list[int] | None:
    return entry_positions(explanation, pattern) if pattern and explanation.step.explanation else None


def _table(
    analysis: TraceAnalysis, flags: ReportFlags, step: str | None, function: str | None, pattern: str | None
) -> ReportAndText:
    explanation = analysis.chosen_explanation(step, pattern)
    require_function(analysis.trace, function, explanation.step.before)
    if function:
        explanation.keep_function(function)
    positions = _positions(explanation, pattern)

    def print_text(file: TextIO) -> None:
        from passlens.viz.reports.terminal.patterns import TablePrinter

        terminal = open_terminal(analysis, file)
        has_coverage = explanation.step.after and not explanation.step.rewrites
        coverage = analysis.coverage(explanation.placements.path, function) if has_coverage else None
        TablePrinter(terminal, explanation, flags.shows_all).print(positions, coverage)
        if others := [path for path in analysis.pattern_steps if path != explanation.path]:
            listed = ", ".join(others[:10])
            terminal.say((f"Patterns were also matched at step {listed}; choose one with --step.", "dim"))

    return lambda: _table_report(analysis, explanation, positions), print_text


def _operator(
    analysis: TraceAnalysis, flags: ReportFlags, step: str | None, function: str | None, pattern: str | None, op: str
) -> ReportAndText:
    near = analysis.trace.find(step)[0] if step else None
    path = analysis.pattern_step(near, pattern)
    explanation = analysis.explanation(path) if path else None
    offloads = bool(explanation) or analysis.offloads
    asked = _asked(analysis, op, step, function, is_whole_answer=not offloads)
    placements = analysis.placements(near)
    reports = _reports(analysis, explanation, near, function, op) if offloads else []

    def report() -> ExplainReport:
        from passlens.viz.reports.json.explain import operator_report

        positions = _positions(explanation, pattern) if explanation else None
        return operator_report(analysis, explanation, positions, placements, reports, asked)

    def print_text(file: TextIO) -> None:
        from passlens.viz.reports.terminal.boundaries import print_answers
        from passlens.viz.reports.terminal.offload import print_operators, print_place

        terminal = open_terminal(analysis, file)
        print_operators(terminal, analysis, placements, explanation, reports, flags.shows_all)
        if asked and not reports:
            print_place(terminal, analysis, asked)
        if asked:
            print_answers(terminal, asked, flags.shows_all)

    return report, print_text


def _asked(
    analysis: TraceAnalysis, op: str, step: str | None, function: str | None, is_whole_answer: bool
) -> OperatorAnswers | None:
    """What TVM's own passes did with the operator. After an answer about offloading, only what adds to that answer."""
    if not is_whole_answer:
        with suppress(BadInput):  # the answer about offloading may still know the name
            return analysis.pass_reports.about(op, step, function, skip_obvious=True)
        return None
    asked = analysis.pass_reports.about(op, step, function)
    if asked is None:
        raise BadInput(
            "no pattern pass ran, and none that fuses, folds or converts layouts, so there is nothing to explain. "
            "Give --patterns or --passes, or define `patterns` or `passes` in the source."
        )
    return asked


def _reports(
    analysis: TraceAnalysis, explanation: Explanation | None, near: StepPath | None, function: str | None, op: str
) -> list[OperatorReport]:
    """A node's name is looked up in the module at `--step` first, and then in the modules that messages refer to."""
    timeline, placements = analysis.correspondence.timeline, analysis.placements(near)
    versions = [timeline.before[path] for path in reversed(placements.deciding)]
    versions = [*([explanation.input] if explanation else []), *versions, placements.end]
    if near and not is_operator(analysis.trace, op):
        versions.insert(0, timeline.after[near])
    require_function(analysis.trace, function, *(version.snapshot for version in versions))
    return analysis.operator_reports(near, explanation).reports(op, function, versions)


def _unmet(analysis: TraceAnalysis, required: tuple[str, ...]) -> list[str]:
    """A sentence for each required entry that has no match, or is in no table."""
    steps = [analysis.steps[path] for path in analysis.pattern_steps]
    known = [entry.name for step in steps for entry in step.table]
    matched = {entry.name for step in steps for entry, result in zip(step.table, step.explanation) if result.matches}
    return [
        f"{name} has no match." if name in known else f"the table has no entry named {name}.{near_name(name, known)}"
        for name in required
        if name not in matched
    ]
