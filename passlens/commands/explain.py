"""`explain`: why the entries of a table did not match, or where the operator that `--op` names ended up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING

from passlens.commands.common import Inputs, Outcome, ReportFlags, exit_status, open_terminal
from passlens.commands.sections import Section, answered, asked_about, outcome_of
from passlens.passes.analysis.boundaries.queries import OperatorAnswers
from passlens.passes.analysis.offload.operators import OperatorReport, is_operator
from passlens.passes.analysis.patterns.explanations import Explanation
from passlens.passes.analysis.trace_analysis import TraceAnalysis, entry_positions
from passlens.passes.graph.functions import require_function
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput, StepPath, near_name

if TYPE_CHECKING:
    from passlens.viz.reports.json.explain import ExplainReport
    from passlens.viz.reports.terminal.console import Terminal

    ReportAndText = tuple[Callable[[], ExplainReport], Callable[[Terminal], None]]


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
        asks_targets=bool(op),
        fixes_for_entry=pattern,
        fixes_for_operator=op,
        fixes_for_success=flags.as_json or flags.shows_all or bool(pattern),
        pass_fixes=FixScope(step, function, op) if op else None,
    )
    recording = inputs.record(plan)
    whole = inputs.analysis_of(recording)

    def has_answer(analysis: TraceAnalysis) -> object:
        return analysis.pattern_steps or (
            op and (analysis.offloads or analysis.pass_reports.goals or _kernel_names(analysis, None))
        )

    if exit_status(recording) and not has_answer(whole):  # the pipeline failed before there was anything to explain
        return Outcome(1, lambda: _table_report(whole), lambda file: open_terminal(whole, file), recording=recording)

    def section(analysis: TraceAnalysis) -> Section[ExplainReport]:
        if op:
            report, print_text = _operator(analysis, flags, step, function, pattern, op)
        else:
            report, print_text = _table(analysis, flags, step, function, pattern)
        return Section(analysis, report, print_text)

    sections = answered(asked_about(whole, step, has_answer), section)
    outcome = outcome_of(recording, whole, sections, exit_status(recording, flags.strict))
    unmet = [f"passlens: --require: {reason}" for name in require for reason in _unmet(whole, name)]
    return replace(outcome, exit_status=int(bool(unmet)) or outcome.exit_status, messages=unmet)


def _table_report(
    analysis: TraceAnalysis,
    explanation: Explanation | None = None,
    positions: list[int] | None = None,
    together: Sequence[Explanation] = (),
) -> ExplainReport:
    from passlens.viz.reports.json.explain import passes_of, table_report

    return replace(table_report(analysis, explanation, positions), passes=passes_of(together))


def _positions(explanation: Explanation, pattern: str | None) -> list[int] | None:
    return entry_positions(explanation, pattern) if pattern and explanation.step.explanation else None


def _table(
    analysis: TraceAnalysis, flags: ReportFlags, step: str | None, function: str | None, pattern: str | None
) -> ReportAndText:
    explanation = analysis.chosen_explanation(step, pattern)
    require_function(analysis.trace, function, explanation.step.before)
    together = [explanation] if step or pattern else analysis.explanations()
    for explained in together if function else ():
        explained.keep_function(function or "")
    positions = _positions(explanation, pattern)

    def print_text(terminal: Terminal) -> None:
        from passlens.viz.reports.terminal.patterns import TablePrinter, print_several_tables

        has_coverage = explanation.step.after and not explanation.step.rewrites
        coverage = analysis.coverage(explanation.placements.path, function) if has_coverage else None
        if len(together) > 1:
            print_several_tables(terminal, together, coverage, flags.shows_all)
        else:
            TablePrinter(terminal, explanation, flags.shows_all).print(positions, coverage)
        if others := [path for path in analysis.pattern_steps if all(path != shown.path for shown in together)]:
            listed = ", ".join(others[:10])
            terminal.say((f"Patterns were also matched at step {listed}; choose one with --step.", "dim"))

    return lambda: _table_report(analysis, explanation, positions, together), print_text


def _operator(
    analysis: TraceAnalysis, flags: ReportFlags, step: str | None, function: str | None, pattern: str | None, op: str
) -> ReportAndText:
    near = analysis.find(step)[0] if step else None
    path = analysis.pattern_step(near, pattern)
    explanation = analysis.explanation(path) if path else None
    offloads = bool(explanation) or analysis.offloads
    placements, end = analysis.placements(near), analysis.correspondence.timeline.after[analysis.find(step)[0]]
    asked, reports, error = None, [], None
    try:
        named_in = analysis.versions_for_names(near, explanation) if offloads and not step else []
        asked = _asked(analysis, op, step, function, not offloads, named_in)
        reports = _reports(analysis, explanation, near, function, op) if offloads else []
    except BadInput as unknown:  # it may still be a kernel or a layer
        error = unknown
    named_in = [found.version for found in (*reports, asked) if found]
    kernels = analysis.origins.about(op, function, end, named_in[:1])
    if error and not kernels:
        near_kernel = near_name(op, _kernel_names(analysis, step))
        raise BadInput(f"there is no kernel, operator or call named {op}.{near_kernel}") if near_kernel else error

    def report() -> ExplainReport:
        from passlens.viz.reports.json.costs import kernels_of
        from passlens.viz.reports.json.explain import operator_report

        positions = _positions(explanation, pattern) if explanation else None
        found = operator_report(analysis, explanation, positions, placements, reports, asked)
        return replace(found, kernels=kernels_of(analysis, kernels) if kernels else [])

    def print_text(terminal: Terminal) -> None:
        from passlens.viz.reports.terminal.boundaries import print_answers
        from passlens.viz.reports.terminal.costs import print_kernels
        from passlens.viz.reports.terminal.offload import print_operators, print_place

        if kernels and kernels.is_by_name:
            print_kernels(terminal, analysis, kernels, flags.shows_all)
        print_operators(terminal, analysis, placements, explanation, reports, flags.shows_all)
        if asked and not reports:
            print_place(terminal, analysis, asked)
        if asked:
            print_answers(terminal, asked, flags.shows_all)
        if kernels and not kernels.is_by_name:
            print_kernels(terminal, analysis, kernels, flags.shows_all)

    return report, print_text


def _kernel_names(analysis: TraceAnalysis, step: str | None) -> set[str]:
    return analysis.origins.names(analysis.correspondence.timeline.after[analysis.find(step)[0]])


def _asked(
    analysis: TraceAnalysis,
    op: str,
    step: str | None,
    function: str | None,
    is_whole_answer: bool,
    named_in: list[ModuleVersion],
) -> OperatorAnswers | None:
    """What TVM's own passes did with the operator. After an answer about offloading, only what adds to that answer."""
    if not is_whole_answer:
        with suppress(BadInput):  # the answer about offloading may still know the name
            return analysis.pass_reports.about(op, step, function, skip_obvious=True, named_in=named_in)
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
    timeline, versions = analysis.correspondence.timeline, analysis.versions_for_names(near, explanation)
    if near and not is_operator(analysis.trace, op):
        versions.insert(0, timeline.after[near])
    require_function(analysis.trace, function, *(version.snapshot for version in versions))
    return analysis.operator_reports(near, explanation).reports(op, function, versions)


def _unmet(whole: TraceAnalysis, name: str) -> list[str]:
    """A sentence if no table has the entry, or for each module in which it has no match."""

    def matches(analysis: TraceAnalysis) -> list[int]:
        steps = (analysis.steps[path] for path in analysis.pattern_steps)
        counted = (pair for step in steps for pair in zip_longest(step.table, step.explanation))
        return [result.matches if result else 0 for entry, result in counted if entry.name == name]

    if not matches(whole):
        known = [entry.name for path in whole.pattern_steps for entry in whole.steps[path].table]
        return [f"the table has no entry named {name}.{near_name(name, known)}"]
    return [
        f"{name} has no match" + (f" in module {analysis.module}." if analysis.module else ".")
        for analysis in [*filter(matches, whole.modules)] or [whole]
        if not any(matches(analysis))
    ]
