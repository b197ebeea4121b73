"""`coverage`: what is offloaded, and why the rest is on the host."""

from __future__ import annotations

from typing import TYPE_CHECKING

from passlens.commands.common import Inputs, Outcome, ReportFlags, exit_status
from passlens.commands.sections import Section, asked_about, outcome_of
from passlens.passes.analysis.offload.comparison import OffloadChange
from passlens.passes.analysis.offload.coverage import Coverage
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.functions import require_function
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput
from passlens.viz.reports.amounts import percent

if TYPE_CHECKING:
    from passlens.viz.reports.json.offload import CoverageReport
    from passlens.viz.reports.terminal.console import Terminal


def coverage(
    inputs: Inputs, flags: ReportFlags, step: str | None, function: str | None, at_least: float | None
) -> Outcome[CoverageReport]:
    plan = Plan(
        partitions=True,
        records_inner_steps=bool(step) or flags.strict,
        explains=True,
        only_for_host=True,
        counts_funnels=False,
        tries_fixes=False,
    )
    recording = inputs.record(plan)
    whole = inputs.analysis_of(recording)
    runs = whole.sides or [whole]
    *bases, modules = (asked_about(run, step, lambda module: module.offloads) for run in runs)
    if bases and len(bases[0]) != len(modules):
        counts = f"{len(bases[0])} and {len(modules)}"
        raise BadInput(f"the two sources offload {counts} modules, which cannot be paired. Give --module.")

    def section(*sides: TraceAnalysis) -> Section[CoverageReport]:
        counted = [side.coverage(side.find(step)[0] if step else None, function) for side in sides]
        analysis, result = sides[-1], counted[-1]
        require_function(analysis.trace, function, result.placements.end.snapshot)
        change = OffloadChange(*counted) if len(counted) == 2 else None

        def report() -> CoverageReport:
            from passlens.viz.reports.json.offload import coverage_report

            return coverage_report(analysis, result, change, whole.trace.notes)

        def print_text(terminal: Terminal) -> None:
            from passlens.viz.reports.terminal.offload import print_change, print_coverage

            if change:
                print_change(terminal, change, flags.shows_all)
            if analysis.offloads or not analysis.trace.steps[-1].error:  # or else the failure is the whole answer
                print_coverage(terminal, analysis, result, flags.shows_all)

        return Section(analysis, report, print_text, _unmet(result, at_least))

    has_findings = flags.strict and any(run.trace.has_findings() for run in runs)
    sections = [section(*sides) for sides in zip(*bases, modules)]
    return outcome_of(recording, whole, sections, int(has_findings) or exit_status(recording))


def _unmet(result: Coverage, at_least: float | None) -> list[str]:
    offloaded, total = result.offloaded.operators, result.total.operators
    if not at_least or (total and 100 * offloaded >= at_least * total):
        return []
    return [f"--at-least {at_least:g}: {percent(offloaded, total)} of the operators are offloaded."]
