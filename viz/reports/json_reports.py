"""The JSON of `info`, `explain` and `diff`. Programs depend on it: add fields freely, rename or remove none."""

from __future__ import annotations

import functools
from dataclasses import asdict
from typing import Any

from passlens.passes.analysis.patterns.explanations import Explanation, ListedMiss
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph import op_counts
from passlens.passes.graph.diff.change import Change
from passlens.passes.graph.diff.modules import ModuleDiff, changed_functions
from passlens.passes.graph.flatten import flatten
from passlens.passes.graph.graph import GroupKind
from passlens.passes.graph.names import NodeName
from passlens.passes.trace import Fix, SnapshotKey, Step, StepPath, Trace, numbers_of
from passlens.viz.reports import changes, misses
from passlens.viz.reports.suggestions import what_is_in_its_place

Json = dict[str, Any]


def header(analysis: TraceAnalysis) -> Json:
    trace = analysis.trace
    return {
        "dialect": trace.dialect,
        "engine": trace.engine,
        "source": trace.source,
        "notes": trace.notes,
        "failed": [
            {"step": n, "name": step.name, "error": step.error, **_culprit(analysis, step)}
            for n, step in enumerate(trace.steps)
            if step.error
        ],
    }


def node_json(node: NodeName | None) -> Json | None:
    if node is None:
        return None
    return {
        "op": node.title,
        "name": node.printed or None,
        "layer": node.layer or None,
        "function": node.function,
    }


def _culprit(analysis: TraceAnalysis, step: Step) -> Json:
    return {
        "function": step.culprit and step.culprit.function,
        "node": node_json(changes.culprit_name(analysis.naming, step)),
    }


def _findings(analysis: TraceAnalysis, step: Step) -> list[Json]:
    return [
        {
            "code": finding.code,
            "message": str(finding.message),
            "function": finding.function or None,
            "nodes": [node_json(node) for node in changes.finding_names(analysis.naming, holder, finding)],
        }
        for holder, finding in step.findings_with_steps()
    ]


def _step(analysis: TraceAnalysis, path: StepPath, step: Step) -> Json:
    functions = changed_functions(analysis.trace, step)
    return {
        "step": numbers_of(path)[-1],
        "path": path,
        "name": step.name,
        "status": step.status,
        "seconds": step.seconds,
        "error": step.error or None,
        "note": step.note or None,
        "functions": {"added": functions.added, "removed": functions.removed, "rewritten": functions.rewritten},
        "findings": _findings(analysis, step),
        "unrecorded": step.unrecorded,
        "children": [_step(analysis, *child) for child in step.nested(path)],
    }


def module_json(trace: Trace, snapshot: SnapshotKey, function: str | None = None) -> Json:
    graphs = [flatten(trace, snapshot, function)] if function else op_counts.own_graphs(trace, snapshot)
    return {
        "functions": list(trace.snapshots[snapshot].functions),
        "operators": dict(sorted(op_counts.operator_counts(trace, snapshot, function).items())),
        "composites": dict(op_counts.group_counts(graphs, GroupKind.COMPOSITE)),
        "regions": dict(op_counts.group_counts(graphs, GroupKind.REGION)),
        "placeholders": trace.has_placeholders(snapshot),
    }


def info_json(analysis: TraceAnalysis, chosen: Step, function: str | None = None) -> Json:
    trace = analysis.trace
    return {
        **header(analysis),
        "input": {"findings": _findings(analysis, trace.steps[0])},
        "steps": [_step(analysis, path, step) for path, step in trace.top_level()[1:]],
        "module": module_json(trace, chosen.shown, function),
    }


def _fix(explanation: Explanation, listed: ListedMiss, fix: Fix) -> Json:
    return {
        "text": str(misses.fix_words(explanation, listed, fix)),
        "verified": fix.verified,
        "status": fix.status,
        "kind": fix.kind,
        "python": fix.python or None,
        "passes": fix.passes,
        "parameters": fix.parameters,
        "position": fix.position,
        "matches": fix.counts or None,
        "sites": fix.sites if fix.counts else None,
    }


def miss_json(explanation: Explanation, listed: ListedMiss) -> Json:
    miss, words = listed.miss, functools.partial(misses.named, explanation, listed)
    failed_at = miss.failed[0][1] if miss.failed else miss.sites[0][0]
    return {
        "cause": miss.cause,
        "count": miss.count,
        "function": miss.function,
        "at": miss.at,
        "expected": miss.expected,
        "found": miss.found,
        "message": str(words(miss.message)),
        "holds": miss.holds,
        "also": [str(words(text)) for text in miss.also],
        "other_branches": [str(words(text)) for text in miss.other_branches],
        "placeholder": miss.placeholder,
        "check": miss.check and asdict(miss.check),
        "fix": _fix(explanation, listed, miss.fix) if miss.fix else None,
        "other_fixes": [_fix(explanation, listed, fix) for fix in miss.fixes if fix is not miss.fix],
        "near": not miss.is_far,
        "matters": explanation.matters(listed),
        "node": node_json(explanation.name_of(listed.position, miss.function, failed_at)),
        "sites": [node_json(node) for node in misses.site_names(explanation, listed)],
    }


def _entry(explanation: Explanation, position: int, wanted: set[ListedMiss] | None) -> Json:
    entry, result = explanation.step.table[position], explanation.step.explanation[position]
    constants = dict.fromkeys((each.embedded, each.why) for site in result.sites for each in site.constants)
    listed = [each for each in explanation.misses_of(position) if wanted is None or each in wanted]
    return {
        "position": position,
        "name": entry.name,
        "matches": result.matches,
        "misses": [miss_json(explanation, each) for each in listed],
        "pattern": entry.source,
        "in_its_place": None if result.matches else str(what_is_in_its_place(explanation, position)) or None,
        "constants": [{"embedded": embedded, "why": why} for embedded, why in constants],
    }


def nothing_explained_json(analysis: TraceAnalysis) -> Json:
    return {**header(analysis), "step": None, "patterns": []}


def explain_json(
    analysis: TraceAnalysis,
    explanation: Explanation,
    positions: list[int] | None,
    wanted: set[ListedMiss] | None = None,
) -> Json:
    """With `wanted`, each entry keeps only those of its misses."""
    shown = range(len(explanation.step.explanation)) if positions is None else positions
    entries = [_entry(explanation, position, wanted) for position in shown]
    return {**header(analysis), "step": explanation.path, "patterns": entries}


def _change(analysis: TraceAnalysis, diff: ModuleDiff, change: Change) -> Json:
    fields = ("kind", "count", "function", "op", "name", "before", "after", "message", "consequence", "placeholder")
    sites = changes.site_names(analysis.naming, diff, change)
    return {
        **{name: getattr(change, name) for name in fields},
        "text_diff": change.text_diff,
        "sites": [
            {"before": node_json(before), "after": node_json(after)} for before, after in sites if before or after
        ],
    }


def diff_json(analysis: TraceAnalysis, diff: ModuleDiff) -> Json:
    return {
        **header(analysis),
        "equal": diff.equal,
        "judged_by_tvm": diff.judged_by_tvm,
        "placeholders": diff.placeholders,
        "functions": asdict(diff.functions),
        "changes": [_change(analysis, diff, change) for change in diff.changes],
    }
