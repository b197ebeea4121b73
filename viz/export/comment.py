"""A pull-request comment: a summary, a table, and pictures."""

from __future__ import annotations

from urllib.parse import quote

from msgspec.structs import replace

from passlens.passes.analysis.patterns.explanations import Explanation, SiteOfMiss
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.trace import Agreement, StepStatus, joined, plural
from passlens.viz.diagram.view import View, ViewKind, ViewRequest
from passlens.viz.diagram.views import detailed_view
from passlens.viz.export.boundaries_comment import boundary_section
from passlens.viz.export.figure import figure_png
from passlens.viz.export.offload_comment import table_change
from passlens.viz.reports import captions, changes, misses, numerics, offload, partings
from passlens.viz.reports.markdown import MAX_ROWS, code, document, folded, table, words
from passlens.viz.reports.misses import LineRole
from passlens.viz.reports.titles import change_title, finding_title

MAX_PICTURES = 3
Section = tuple[list[str], list[ViewRequest]]  # lines of Markdown, and the pictures that go with them


def comment(
    analysis: TraceAnalysis, request: ViewRequest, stem: str | None, theme: str
) -> tuple[str, dict[str, bytes]]:
    """The Markdown, and its pictures by file name. Without a `stem` for those names there are no pictures."""
    trace, change, compared = analysis.trace, analysis.offload_change, analysis
    is_explain = request.kind is ViewKind.EXPLAIN
    if change and (is_explain or (request.kind is ViewKind.DIFF and change.differs)):
        analysis = analysis.sides[1]
        lines, wanted = table_change(analysis, change)
        explain = replace(request, kind=ViewKind.EXPLAIN, step=None)
        if is_explain and analysis.pattern_steps and analysis.chosen_explanation(None).headline:
            more, requests = _misses(analysis, explain, detailed_view(analysis, explain))
            lines, wanted = [*lines, "", *more], wanted | _titled(requests)
    else:
        lines, requests = _section(analysis, request, detailed_view(analysis, request))
        wanted = _titled([request] if request.extent or not requests else requests)
    if request.kind is ViewKind.DIFF and not request.against and request.step in (None, compared.first_comparison()):
        lines += _partings(compared)
    findings = [
        [words(finding_title(kind)), code(step.name), words(advice)]
        for step in analysis.trace.steps
        for kind, advice in changes.findings_by_code(analysis.naming, step)
    ]
    lines += table(["finding", "pass", "what to do"], findings)
    if trace.has_placeholders(trace.steps[-1].shown):
        lines += ["", words(captions.PLACEHOLDER_NOTE)]
    pictures = {}
    for number, (title, picture) in enumerate(wanted.items() if stem else (), 1):
        pictures[f"{stem}-{number}.png"] = figure_png(analysis, picture, theme)
        lines += ["", f"![{words(title)}]({quote(f'{stem}-{number}.png')})"]
    credit = f"{code(captions.source_name(trace.source))} · {words(captions.credit_line(trace))}"
    return document([*lines, "", f"<sub>{credit}</sub>"]), pictures


def _titled(requests: list[ViewRequest]) -> dict[str, ViewRequest]:
    return {f"{request.kind} {number}": request for number, request in enumerate(requests[:MAX_PICTURES], 1)}


def _section(analysis: TraceAnalysis, request: ViewRequest, view: View) -> Section:
    if request.kind is ViewKind.EXPLAIN:
        return _misses(analysis, request, view)
    if request.kind is ViewKind.BOUNDARIES or request.boundary:
        return boundary_section(analysis, request, view), []
    if request.kind is ViewKind.NUMBERS:
        return _numbers(analysis, request, view)
    return _changes(analysis, request, view, view.diff) if view.diff else (_steps(analysis, view), [])


def _misses(analysis: TraceAnalysis, request: ViewRequest, view: View) -> Section:
    """The misses of the whole table, or of the requested entry, or the one requested miss or match."""
    explanation, step, chosen = analysis.explanation(view.path), view.step, view.chosen
    subject, matches = words(step.name), sum(result.matches for result in step.explanation)
    near = explanation.headline
    listed = [SiteOfMiss(miss, 0) for miss in near]
    if chosen and request.entry is not None:
        subject, matches = f"{subject}, {code(step.table[chosen.entry].name)}", step.explanation[chosen.entry].matches
        own = explanation.misses_of(chosen.entry)
        near = [*filter(explanation.matters, own)]
        drawn = [] if chosen.miss is None else [SiteOfMiss(own[chosen.miss], chosen.site)]
        is_one = request.miss is not None or request.match is not None
        listed = drawn if is_one or not near else [SiteOfMiss(miss, 0) for miss in near]
    sites = sum(listed_miss.miss.count for listed_miss in near)
    heading = f"### {subject}: {plural(matches, 'match')}, {plural(sites, 'near miss')}"
    coverage = [] if step.rewrites else ["", offload.coverage_line(analysis.coverage(explanation.placements.path))]
    requests = [replace(request, entry=miss.position, miss=miss.rank, site=site) for miss, site in listed]
    return [heading, *coverage, *_miss_table(explanation, listed)], requests


def _miss_table(explanation: Explanation, listed: list[SiteOfMiss]) -> list[str]:
    """A table of the misses, followed by the patterns that fix them."""
    rows, patterns = [], []
    for listed_miss, site in listed:
        report = misses.miss_report(explanation, listed_miss, site)
        for line in report.with_role(LineRole.PYTHON):
            patterns += folded(f"{listed_miss.name}, with the fix for: {report.title}", str(line.text))
        why, where, fix = (
            words(joined(" ", (getattr(line, part) for line in report.with_role(*roles))))
            for part, roles in (
                ("text", [LineRole.REASON]),
                ("text", [LineRole.SITES]),
                ("labelled", [LineRole.FIX, LineRole.VERIFIED_FIX]),
            )
        )
        sites = f"{listed_miss.miss.count}: {where}" if where else str(listed_miss.miss.count)
        rows.append([code(listed_miss.name), words(report.title), sites, why, fix])
    return [*table(["pattern", "cause", "sites", "why", "fix"], rows), *patterns]


def _change_table(analysis: TraceAnalysis, diff: ModuleDiff) -> list[str]:
    rows = [
        [
            words(change_title(change.kind)),
            str(change.count),
            words(change.message),
            words(changes.change_place(analysis.naming, diff, change)),
        ]
        for change in diff.causes
    ]
    lines = table(["kind", "count", "change", "where"], rows)
    for change in (cause for cause in diff.causes[:MAX_ROWS] if cause.text_diff):
        lines += folded(f"@{change.function}", "\n".join(change.text_diff), "diff")
    return lines


def _partings(analysis: TraceAnalysis) -> list[str]:
    """Only for runs that part, and that were compared at their ends."""
    runs = analysis.run_comparison
    if not (runs and analysis.trace.steps[1].children):
        return []
    lines = ["", "### Where the runs part", "", *(f"- {words(line)}" for line in partings.lines(runs))]
    for parting in partings.worth_a_diff(runs):
        changed = _change_table(analysis, analysis.parting_diff(parting))
        lines += ["", f"The differences {words(partings.when(parting))}:", *changed]
    return lines


def _changes(analysis: TraceAnalysis, request: ViewRequest, view: View, diff: ModuleDiff) -> Section:
    lines = [f"### {words(view.heading)}", "", words(view.caption[0]), *_change_table(analysis, diff)]
    functions = dict.fromkeys(change.drawn_in for change in diff.causes if change.drawn_in)
    is_one_picture = request.function or request.extent or len(functions) < 2
    return lines, [] if is_one_picture else [replace(request, function=function) for function in functions]


def _numbers(analysis: TraceAnalysis, request: ViewRequest, view: View) -> Section:
    verdicts = analysis.verdicts
    shown = verdicts.steps.get(view.path)
    differs = shown is not None and shown.numbers.verdict is Agreement.DIFFERS
    steps = sorted(verdicts.main_line, key=lambda checked: checked.numbers.verdict is Agreement.SAME)[:MAX_ROWS]
    rows = [
        [checked.path, code(numerics.title_of(checked)), checked.numbers.verdict, words(numerics.step_line(checked))]
        for checked in verdicts.main_line
        if checked in steps
    ]
    found = [f"- {words(line)}" for line in numerics.sentences(analysis, shown)] if shown and differs else []
    lines = [f"### {words(numerics.headline(analysis))}", *([""] if found else []), *found]
    lines += table(["step", "pass", "results", "measured"], rows)
    if len(rows) < len(verdicts.main_line):
        lines += ["", f"And {len(verdicts.main_line) - len(rows)} more."]
    diffs = [ViewRequest(ViewKind.DIFF, view.path)] if view.step.before else []
    return lines, [request, *diffs] if differs else []


def _steps(analysis: TraceAnalysis, view: View) -> list[str]:
    rows = [
        [path, code(step.name), words(captions.what_happened(analysis, path))]
        for path, step in analysis.trace.top_level()
        if step.status not in (StepStatus.UNCHANGED, StepStatus.INPUT)
    ]
    module = words(captions.module_line(analysis, view.step.shown))
    return [f"### {words(view.heading)}", "", module, *table(["step", "pass", "what happened"], rows)]
