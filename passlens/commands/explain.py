from __future__ import annotations

from contextlib import suppress

from passlens.commands.boundaries import explain_boundaries
from passlens.commands.common import RecordSources, Reporting, exit_status, print_json, record
from passlens.commands.streams import tell
from passlens.passes.analysis.boundaries.answers import Asked
from passlens.passes.analysis.offload.operators import OperatorReport
from passlens.passes.analysis.patterns.explanations import Explanation
from passlens.passes.analysis.trace_analysis import TraceAnalysis, entry_positions
from passlens.passes.graph.functions import require_function
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput, StepPath, near_name
from passlens.viz.reports.boundaries_json import answers_json, operator_alone_json
from passlens.viz.reports.json_reports import explain_json, nothing_explained_json
from passlens.viz.reports.offload_json import operator_json


def explain(
    source: str,
    options: Options,
    reporting: Reporting,
    step: str | None,
    function: str | None,
    pattern: str | None,
    op: str | None,
    require: tuple[str, ...],
    boundaries: bool,
    record: RecordSources = record,
) -> int:
    if boundaries and (pattern or require):
        raise BadInput(
            "--boundaries asks about fusion and regions, and --pattern and --require about a table. Give one."
        )
    if boundaries:
        return explain_boundaries(source, options, reporting, step, function, op, record)
    plan = Plan(
        partitions=True,
        only_matching=not (op or reporting.strict or step),
        explains=True,
        only_last_table=not (op or step or pattern or require),
        asks_targets=bool(op),
        fixes_for_entry=pattern,
        fixes_for_operator=op,
        fixes_for_success=reporting.as_json or reporting.shows_all or bool(pattern),
        pass_fixes=FixScope(step, function, op) if op else None,
    )
    recording = record([source], options, plan, None)
    analysis = TraceAnalysis(recording.trace)
    from passlens.viz.reports.terminal.console import Terminal

    if (
        exit_status(recording)
        and not analysis.pattern_steps
        and not (op and (analysis.offloads or analysis.pass_reports.goals))
    ):
        if reporting.as_json:  # it failed before there was anything to explain
            print_json(nothing_explained_json(analysis))
        else:
            Terminal(analysis.trace).failures(analysis.naming)
        return 1
    (_operator if op else _table)(analysis, reporting, step, function, pattern, op or "")
    unmet = _unmet(analysis, require)
    for reason in unmet:
        tell(f"passlens: --require: {reason}")
    return int(bool(unmet)) or exit_status(recording, reporting.strict)


def _table(
    analysis: TraceAnalysis, reporting: Reporting, step: str | None, function: str | None, pattern: str | None, _: str
) -> None:
    explanation = analysis.chosen_explanation(step, pattern)
    require_function(analysis.trace, function, explanation.step.before)
    if function:
        explanation.keep_function(function)
    positions = entry_positions(explanation, pattern) if pattern and explanation.step.explanation else None
    if reporting.as_json:
        print_json(explain_json(analysis, explanation, positions))
        return
    from passlens.viz.reports.terminal.console import Terminal
    from passlens.viz.reports.terminal.explain import TablePrinter

    terminal = Terminal(analysis.trace)
    terminal.failures(analysis.naming)
    has_coverage = explanation.step.after and not explanation.step.rewrites
    coverage = analysis.coverage(explanation.placements.path, function) if has_coverage else None
    TablePrinter(terminal, explanation, reporting.shows_all).print(positions, coverage)
    if others := [path for path in analysis.pattern_steps if path != explanation.path]:
        terminal.say((f"Patterns were also matched at step {', '.join(others[:10])}; choose one with --step.", "dim"))


def _operator(
    analysis: TraceAnalysis, reporting: Reporting, step: str | None, function: str | None, pattern: str | None, op: str
) -> None:
    near = analysis.trace.find(step)[0] if step else None
    path = analysis.pattern_step(near, pattern)
    explanation = analysis.explanation(path) if path else None
    asked = _asked(analysis, op, step, function, is_all=not explanation and not analysis.offloads)
    placements, reports = analysis.placements(near), []
    if explanation or analysis.offloads:
        reports = _reports(analysis, explanation, near, function, op)
    if reporting.as_json:
        report = nothing_explained_json(analysis)
        if explanation:
            positions = entry_positions(explanation, pattern) if pattern and explanation.step.explanation else None
            report = explain_json(analysis, explanation, positions, {miss for each in reports for miss in each.misses})
        operators = [operator_json(analysis, placements, explanation, each) for each in reports]
        alone = [operator_alone_json(analysis, asked)] if asked and not reports else []
        print_json({**report, "operators": operators or alone, "answers": answers_json(asked)})
        return
    from passlens.viz.reports.terminal.boundaries import print_answers
    from passlens.viz.reports.terminal.console import Terminal
    from passlens.viz.reports.terminal.explain import print_operators, print_place

    terminal = Terminal(analysis.trace)
    terminal.failures(analysis.naming)
    print_operators(terminal, analysis, placements, explanation, reports, reporting.shows_all)
    if asked and not reports:
        print_place(terminal, analysis, asked)
    if asked:
        print_answers(terminal, asked, reporting.shows_all)


def _asked(analysis: TraceAnalysis, op: str, step: str | None, function: str | None, is_all: bool) -> Asked | None:
    """What TVM's own passes say. Beside the answer about offloading, only what adds to it."""
    if not is_all:
        with suppress(BadInput):  # that answer may still know the name
            return analysis.pass_reports.about(op, step, function, only_telling=True)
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
    """A node's name is as `--step` prints it, or else as the messages have it."""
    timeline, placements = analysis.correspondence.timeline, analysis.placements(near)
    versions = [timeline.before[path] for path in reversed(placements.deciding)]
    versions = [*([explanation.input] if explanation else []), *versions, placements.end]
    operators = (node.op for each in analysis.trace.functions.values() for node in each.nodes)
    if near and not any(f".{each}".endswith(f".{op}") for each in operators):
        versions.insert(0, timeline.after[near])
    require_function(analysis.trace, function, *(version.snapshot for version in versions))
    return analysis.operator_reports(near, explanation).reports(op, function, versions)


def _unmet(analysis: TraceAnalysis, required: tuple[str, ...]) -> list[str]:
    """A name that is in no table has no match either."""
    steps = [analysis.steps[path] for path in analysis.pattern_steps]
    known = [entry.name for step in steps for entry in step.table]
    matched = {entry.name for step in steps for entry, result in zip(step.table, step.explanation) if result.matches}
    return [
        f"{name} has no match." if name in known else f"the table has no entry named {name}.{near_name(name, known)}"
        for name in required
        if name not in matched
    ]
