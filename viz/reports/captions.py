"""One-line summaries of steps and modules, shared by the terminal, the page and the pictures."""

from __future__ import annotations

import re
import textwrap
from collections import Counter

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph import op_counts
from passlens.passes.graph.diff.change import Change, ChangeKind, GroupEvent, Regrouping
from passlens.passes.graph.diff.modules import changed_functions
from passlens.passes.graph.functions import own_entry_names
from passlens.passes.graph.graph import GroupKind
from passlens.passes.graph.timeline import is_within
from passlens.passes.trace import Cause, SnapshotKey, Step, StepPath, StepStatus, Trace, plural
from passlens.passes.trace.local_paths import shortest_names
from passlens.viz.reports.titles import finding_title

PLACEHOLDER_NOTE = (
    "Constants marked ? are placeholders for omitted metadata: results that rest on their values prove nothing."
)
MAX_ERROR_LINE = 300
_NAMES_AN_ERROR = re.compile(r"([\w.]*(Error|Exception|Implemented|Invalid)|Check failed): +(?!Traceback)\S")
_OPERATOR_RECORD = re.compile(r'ir\.Op\(span=.*?name="([\w.]+)".*?support_level=\d+\)')  # how newer TVM prints one
_GROUP_NOUNS = {GroupKind.COMPOSITE: "composite", GroupKind.REGION: "region", GroupKind.FUSED: "fused function"}
# The noun that is counted, and what follows it.
_CHANGE_NOUNS = {
    ChangeKind.FUNCTION_ATTR: ("function attribute change", ""),
    ChangeKind.SIGNATURE: ("signature change", ""),
    ChangeKind.ATTR: ("attribute change", ""),
    ChangeKind.CONSTANT: ("changed constant", ""),
    ChangeKind.REPLACED: ("replacement", ""),
    ChangeKind.ADDED: ("addition", ""),
    ChangeKind.REMOVED: ("removal", ""),
    ChangeKind.REWIRED: ("changed connection", ""),
    ChangeKind.SHARING: ("change", " in what is shared"),
    ChangeKind.TYPE: ("type change", ""),
    ChangeKind.REGROUPED: ("change", " of grouping or form"),
}
_OF_FUNCTIONS = {ChangeKind.ADDED: ("function", " added"), ChangeKind.REMOVED: ("function", " removed")}


def source_names(sources: list[str]) -> list[str]:
    """The shortest paths that tell the sources apart. Full paths would differ between machines."""
    short = shortest_names(word for source in sources for word in source.split(" "))
    return [" ".join(short[word] for word in source.split(" ")) for source in sources]


def source_name(source: str) -> str:
    return source_names([source])[0]


def credit_line(trace: Trace) -> str:
    """What follows the source's name under a picture or a comment, which have no room for the notes."""
    added = [step.name for step in (trace.runs[-1] if trace.runs else trace.steps) if step.is_added]
    return f"{trace.engine_line} · passlens" + (f" added passes to the pipeline: {', '.join(added)}" if added else "")


def whose(step: Step) -> str:
    """Goes after the name of a pass that failed."""
    return ", which passlens added" if step.is_added else ""


def times(count: int) -> str:
    return f" ×{count:,}" if count > 1 else ""


def step_heading(path: StepPath, step: Step) -> str:
    return step.name if step.comparison or step.status is StepStatus.INPUT else f"Step {path}: {step.name}"


def functions_line(trace: Trace, step: Step) -> str:
    functions, parts = changed_functions(trace, step), []
    for names, verb in ((functions.rewritten, "rewritten"), (functions.added, "added"), (functions.removed, "removed")):
        is_short = len(names) < 3 and len("".join(names)) < 30
        if names:
            parts.append(f"{', '.join(names) if is_short else plural(len(names), 'function')} {verb}")
    return ", ".join(parts)


def module_line(analysis: TraceAnalysis, snapshot: SnapshotKey) -> str:
    graphs = [analysis.graph(snapshot, name) for name in own_entry_names(analysis.trace, snapshot)]
    counts = [plural(sum(op_counts.operators_by_target(graphs).values()), "operator")]
    for kind in (GroupKind.COMPOSITE, GroupKind.REGION):
        if total := sum(op_counts.group_counts(graphs, kind).values()):
            counts.append(plural(total, kind))
    return ", ".join(counts)


def module_heading(module: TraceAnalysis) -> str:
    (first, step), (last, _) = module.top_level[0], module.top_level[-1]
    steps = f"step {first}" if first == last else f"steps {first} to {last}"
    return f"Module {module.module} ({steps}): {module_line(module, step.before)}"


def counts_line(step: Step, made: Counter[str]) -> str:
    listed = ", ".join(name + times(count) for name, count in made.items())
    return f"{step.name}: {plural(made.total(), 'match')}" + (f" ({listed})" if listed else "")


def error_line(error: str) -> str:
    """The line of TVM's message that says most. An error that came through other calls has its cause last."""
    text = _OPERATOR_RECORD.sub(r"\1", error).replace('#[version = "0.0.5"]\n', "")
    lines = [line.strip() for line in text.splitlines()] or [""]
    at = max((at for at, line in enumerate(lines) if _NAMES_AN_ERROR.match(line)), default=0)
    line = re.sub(r"(\w+: )\1+", r"\1", " ".join(lines[at : at + 1 + lines[at].endswith(":")])).rstrip(" :")
    return line if len(line) <= MAX_ERROR_LINE else f"{line[: MAX_ERROR_LINE - 1]}…"


def failure_line(analysis: TraceAnalysis) -> str:
    """The first failed pass and its error. If a check function raised, the miss's message names the line."""
    path, step = next((path, step) for path, step in analysis.trace.top_level() if step.error)
    inside = (inner for at, inner in analysis.steps.items() if is_within(at, path))
    misses = (miss for inner in inside for result in inner.explanation for miss in result.misses)
    error = next(
        (str(miss.message) for miss in misses if miss.cause is Cause.ERROR and miss.check), error_line(step.error)
    )
    return f"{step.name} (step {path}{whose(step)}) failed. {error}"


def _regroupings(changes: list[Change]) -> list[str]:
    counts: Counter[Regrouping] = Counter()
    for change in changes:
        if change.regrouping and change.regrouping.kind in _GROUP_NOUNS:
            counts[change.regrouping] += change.count
    formed, dissolved, partitioned = (Regrouping(GroupKind.REGION, event) for event in GroupEvent)
    merges = []
    if counts[partitioned]:
        del counts[dissolved]
    elif 0 < counts[formed] < counts[dissolved]:
        merges = [f"{plural(counts.pop(dissolved), 'region')} merged into {counts.pop(formed)}"]
    return [f"{plural(n, _GROUP_NOUNS[kind])} {event.name.lower()}" for (kind, event), n in counts.items()] + merges


def _change_counts(changes: list[Change]) -> list[str]:
    if len(changes) == 1:
        return [changes[0].message + times(changes[0].count)]
    kinds: Counter[tuple[str, str]] = Counter()
    for change in changes:
        is_of_function = (
            change.kind in _OF_FUNCTIONS and change.name == change.function and not change.left + change.right
        )
        nouns = _OF_FUNCTIONS if is_of_function else _CHANGE_NOUNS
        kinds[("function", " renamed") if change.is_rename else nouns[change.kind]] += change.count
    parts = [plural(count, noun) + rest for (noun, rest), count in kinds.most_common(3)]
    rest = sum(count for _, count in kinds.most_common()[3:])
    return [*parts, plural(rest, "other change")] if rest else parts


def what_happened(analysis: TraceAnalysis, path: StepPath) -> str:
    step = analysis.steps[path]
    if step.status is StepStatus.INPUT:
        return module_line(analysis, step.after)
    if not step.after:
        return f"failed. {textwrap.shorten(error_line(step.error), 160, placeholder=' …')}"
    if step.status is StepStatus.SKIPPED:
        return f"skipped. {step.note}"
    changes = analysis.diff(path).causes
    parts = _regroupings(changes)
    parts += _change_counts([change for change in changes if not (parts and change.kind is ChangeKind.REGROUPED)])
    if near := analysis.explanation(path).near_misses if step.explanation else 0:
        parts.append(plural(near, "near miss"))
    if findings := step.all_findings():
        titles = "; ".join(dict.fromkeys(finding_title(finding.code).lower() for finding in findings))
        parts.append(f"{plural(len(findings), 'finding')} ({titles})")
    return ", ".join(parts) or "no change"
