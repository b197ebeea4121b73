"""The list of steps, and what else the page needs to know of a whole trace."""

from __future__ import annotations

import hashlib

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import Step, StepPath, StepStatus, Trace
from passlens.passes.trace.module_python import script_of
from passlens.viz.page import messages
from passlens.viz.page.states import failure_state, first_fault, initial_state, selection_state
from passlens.viz.reports import captions, changes, failures, numerics, titles


def summary_of(analysis: TraceAnalysis) -> messages.Summary:
    trace = analysis.trace
    return messages.Summary(
        source=trace.source,
        engine="The file's own graph" if trace.is_model_file else trace.engine_line,
        model=_model_digest(trace),
        is_model_file=trace.is_model_file,
        notes=trace.notes,
        steps=[_step(analysis, path, step) for path, step in trace.top_level()],
        changing=[*changing_steps(analysis)],
        initial_state=initial_state(analysis),
        first_fault=first_fault(analysis),
        tour=trace.tour,
    )


def changing_steps(analysis: TraceAnalysis) -> list[StepPath]:
    """The tour that a trace has by itself. A pipeline stands for its passes."""

    def within(path: StepPath, step: Step) -> list[StepPath]:
        if _is_pipeline(step):
            return [found for inner in step.nested(path) for found in within(*inner)]
        return [] if step.status in (StepStatus.UNCHANGED, StepStatus.SKIPPED) else [path]

    return [found for step in analysis.trace.top_level() for found in within(*step)]


def _is_pipeline(step: Step) -> bool:
    return any(child.checked for child in step.children)


def _model_digest(trace: Trace) -> str:
    """Without the weights, which a script may draw anew in every run."""
    functions = sorted(trace.snapshots[trace.steps[0].after].functions.items())
    nodes = [
        (name, [(node.kind.value, node.op, node.inputs) for node in trace.functions[key].nodes])
        for name, key in functions
    ]
    return hashlib.sha256(repr(nodes).encode()).hexdigest()[:16]


def _findings(analysis: TraceAnalysis, path: StepPath, step: Step) -> list[messages.FindingCard]:
    """The findings of a step and of the passes inside it."""
    cards = [card for inner in step.nested(path) for card in _findings(analysis, *inner)]
    for finding in step.findings:
        stable_id = ""
        if marked := changes.finding_nodes(analysis.naming, step, finding):
            graph, index = marked[0]
            stable_id = analysis.correspondence.stable_ids(graph, analysis.correspondence.timeline.after[path])[index]
        words = changes.finding_words(analysis.naming, step, finding)
        cards.append(messages.FindingCard(titles.finding_title(finding.code), words, path, finding.function, stable_id))
    return cards


def _numbers(analysis: TraceAnalysis, path: StepPath) -> messages.NumbersCard | None:
    checked = analysis.verdicts.steps.get(path)
    if checked is None:
        return None
    return messages.NumbersCard(
        verdict=analysis.verdicts.shown_verdict(path),
        mark=numerics.mark_text(analysis, checked),
        line=numerics.verdict_line(analysis, checked),
        details=numerics.details(analysis, checked),
        is_executed=checked.numbers.limit is not None,
        in_graph=selection_state(analysis, checked, 1),
        in_diff=selection_state(analysis, checked, checked.blamed_side),
    )


def _failure(analysis: TraceAnalysis, path: StepPath) -> messages.FailureCard | None:
    """Also for the step whose input shows the node, if that is an earlier one."""
    if not (failure := next(iter(analysis.failures_shown_at(path)), None)):
        return None
    reproducer = failure.diagnosis.reproducer
    return messages.FailureCard(
        title=f"Why step {failure.the_pass[0]} failed",
        line=captions.error_line(failure.message),
        whole=failure.message if failures.has_more_text(failure.message) else "",
        sections=[(section.title, section.lines) for section in failures.sections(failure, is_drawn=True)],
        script=script_of(analysis.trace.dialect, reproducer) if reproducer and reproducer.still_raises else "",
        state=failure_state(analysis, failure),
    )


def _step(analysis: TraceAnalysis, path: StepPath, step: Step) -> messages.StepRow:
    is_cheap = step.comparison or step.status is not StepStatus.CHANGED
    is_worth_a_diff = is_cheap or (step.checked and len(analysis.trace.functions) < 2000)
    module = analysis.module_at(path)
    return messages.StepRow(
        path=path,
        name=step.name,
        status=step.status,
        summary=captions.what_happened(analysis, path)
        if is_worth_a_diff
        else captions.functions_line(analysis.trace, step),
        error=step.error,
        failure=_failure(analysis, path),
        findings=_findings(analysis, path, step),
        explained=bool(step.explanation),
        explained_by=analysis.pattern_step(path),
        placed_by=analysis.end_of_offloading(path) if analysis.offloads else None,
        pass_report=analysis.pass_reports.around(path),
        pass_reports=[*analysis.pass_reports.latest(path)],
        module=captions.module_heading(module) if module and "." not in path else "",
        comparison=step.comparison,
        unrecorded=step.unrecorded,
        is_pipeline=_is_pipeline(step),
        numbers=_numbers(analysis, path),
        children=[_step(analysis, *child) for child in step.nested(path)],
    )
