"""Finds faults that TVM does not report, and attaches each to the first step that shows it."""

from __future__ import annotations

from passlens.passes.analysis.lints.composites import bad_composites
from passlens.passes.analysis.lints.functions import swapped_functions
from passlens.passes.analysis.lints.signatures import changed_signatures
from passlens.passes.analysis.lints.snapshot import SnapshotFindings, only_new
from passlens.passes.trace import FindingCode, Step, Trace


def lay_findings(trace: Trace) -> None:
    by_snapshot = SnapshotFindings(trace)
    for step in trace.steps:
        _check(trace, step, by_snapshot)


def _check(trace: Trace, step: Step, by_snapshot: SnapshotFindings) -> None:
    if not step.checked or step.comparison:
        return
    for child in step.children:
        _check(trace, child, by_snapshot)
    if not step.after or step.before == step.after:
        return
    findings = list(swapped_functions(trace, step)) if step.before else []
    swapped = {finding.function for finding in findings}
    if step.before and not any(child.checked for child in step.children):
        findings += (finding for finding in changed_signatures(trace, step) if finding.function not in swapped)
    findings += only_new(by_snapshot.of(step.before) if step.before else [], by_snapshot.of(step.after))
    if step.table and not step.rewrites:
        findings += only_new(bad_composites(trace, step, step.before), bad_composites(trace, step, step.after))
    # Inner steps already have their findings. Ill-formedness is only a symptom of the two faults below.
    dropped = {finding.code for child in step.children for finding in child.all_findings()}
    if {FindingCode.FUNCTION_SWAPPED, FindingCode.FREE_VARIABLE} & {finding.code for finding in findings}:
        dropped.add(FindingCode.ILL_FORMED)
    step.findings = [finding for finding in findings if finding.code not in dropped]
