"""Chooses the fixes that the engine tries on TVM's own passes, and writes their outcomes into the trace."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from passlens.passes.analysis.boundaries import fixes
from passlens.passes.analysis.boundaries.answers import PassReports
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
    for pass_report, boundaries in _asked(TraceAnalysis(recording.trace).pass_reports, scope):
        for fix in fixes.proposals(pass_report, boundaries):
            pass_report.step.fixes.append(fix)
            paths = fixes.steps_to_run(pass_report, fix.experiment)
            if allowance <= 0 or not all(path in numbers for path in paths):
                continue
            allowance -= _cost(pass_report, fix, len(paths))
            result = ask(TryExperiment([numbers[path] for path in paths], fix.experiment))
            if result.snapshot:
                fixes.settle(pass_report, fix, result.snapshot)
            elif result.error:
                fix.status, fix.error = FixStatus.FAILED, result.error
            else:
                fix.error = result.why_untried


def _asked(pass_reports: PassReports, scope: FixScope) -> list[tuple[PassReport, list[Boundary]]]:
    with suppress(BadInput):  # the command says so, once the trace is whole
        if scope.operator:
            asked = pass_reports.about(scope.operator, scope.step, scope.function)
            answers = asked.answers if asked else []
            return [(each.pass_report, [site for alike in each.alike for site in alike.sites]) for each in answers]
        chosen = (
            [pass_reports.chosen(scope.step)]
            if scope.only_boundaries
            else map(pass_reports.of, pass_reports.latest(None)[::-1])
        )
        return [(pass_report, pass_report.boundaries) for pass_report in chosen]
    return []


def _cost(pass_report: PassReport, fix: Fix, passes: int) -> float:
    nodes, experiment = sum(len(graph.nodes) for graph in pass_report.graphs), fix.experiment
    folded = len(fix.meant_for) if experiment.parameters else 0
    return nodes * COST_OF_A_NODE * (passes + len(experiment.earlier) + 1) + folded * COST_OF_FOLDING
