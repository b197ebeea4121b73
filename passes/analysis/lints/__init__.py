"""Faults that TVM lets through in silence, each laid at the first step that shows it."""

from __future__ import annotations

from passlens.passes.analysis.lints.composites import bad_composites
from passlens.passes.analysis.lints.functions import changed_signatures, swapped_functions
from passlens.passes.analysis.lints.snapshot import SnapshotFindings, only_new
from passlens.passes.trace import FindingCode, Step, Trace


def lay_findings(trace: Trace) -> None:
    standing = SnapshotFindings(trace)
    for step in trace.steps:
        _check(trace, step, standing)


def _check(trace: Trace, step: Step, standing: SnapshotFindings) -> None:
    if not step.checked or step.comparison:
        return
    for child in step.children:
        _check(trace, child, standing)
    if not step.after or step.before == step.after:
        return
    findings = list(swapped_functions(trace, step)) if step.before else []
    swapped = {each.function for each in findings}
    if step.before and not any(child.checked for child in step.children):
        findings += (each for each in changed_signatures(trace, step) if each.function not in swapped)
    findings += only_new(standing.of(step.before) if step.before else [], standing.of(step.after))
    if step.table and not step.rewrites:
        findings += only_new(bad_composites(trace, step, step.before), bad_composites(trace, step, step.after))
    # A child has already been given its own, and being ill-formed is only a symptom of these two.
    dropped = {each.code for child in step.children for each in child.all_findings()}
    if {FindingCode.FUNCTION_SWAPPED, FindingCode.FREE_VARIABLE} & {each.code for each in findings}:
        dropped.add(FindingCode.ILL_FORMED)
    step.findings = [each for each in findings if each.code not in dropped]
