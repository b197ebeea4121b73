"""Chooses the fixes that the engine tries on TVM's own passes, and writes their outcomes into the trace."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from passlens.passes.analysis.boundaries import fixes
from passlens.passes.analysis.boundaries.pass_report import PassReport
from passlens.passes.analysis.boundaries.reasons import Boundary
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.protocol.boundaries import Fix, FixScope
from passlens.passes.protocol.requests import ExperimentResult, TryExperiment
from passlens.passes.trace import BadInput, FixStatus
from passlens.passes.workflows.recording import Recording

# The work allowed is counted, not timed, so that a busy machine tries the same fixes. In seconds:
COST_OF_A_NODE, COST_OF_FOLDING = 0.0004, 0.05


def try_pass_fixes(
    recording: Recording, scope: FixScope, allowance: float, ask: Callable[[TryExperiment], ExperimentResult]
) -> None:
    numbers = recording.step_numbers
    for report, boundaries in _in_scope(TraceAnalysis(recording.trace), scope):
        for fix in fixes.proposals(report, boundaries, bool(scope.operator)):
            report.step.fixes.append(fix)
            paths = fixes.steps_to_run(report, fix.experiment)
            if allowance <= 0 or not all(path in numbers for path in paths):
                continue
            allowance -= _cost(report, fix, len(paths))
            result = ask(TryExperiment([numbers[path] for path in paths], fix.experiment))
            if result.snapshot:
                fixes.settle(report, fix, result.snapshot)
            elif result.error:
                fix.status, fix.error = FixStatus.FAILED, result.error
            else:
                fix.error = result.why_untried


def _in_scope(analysis: TraceAnalysis, scope: FixScope) -> list[tuple[PassReport, list[Boundary]]]:
    reports = analysis.pass_reports
    with suppress(BadInput):  # the command says so, once the trace is whole
        if scope.operator:
            path = analysis.pattern_step()
            explanation = analysis.explanation(path) if path else None
            named_in = analysis.versions_for_names(None, explanation) if analysis.offloads and not scope.step else []
            asked = reports.about(scope.operator, scope.step, scope.function, keeps_all=True, named_in=named_in)
            answers = asked.answers if asked else []
            return [
                (answer.pass_report, [site for alike in answer.similar for site in alike.sites]) for answer in answers
            ]
        chosen = [reports.chosen(scope.step)] if scope.only_boundaries else map(reports.of, reports.latest(None)[::-1])
        return [(report, report.boundaries) for report in chosen]
    return []


def _cost(report: PassReport, fix: Fix, passes: int) -> float:
    nodes, experiment = sum(len(graph.nodes) for graph in report.graphs), fix.experiment
    folded = len(fix.meant_for) if experiment.parameters else 0
    return nodes * COST_OF_A_NODE * (passes + len(experiment.earlier) + 1) + folded * COST_OF_FOLDING
