"""A pull-request comment: one sentence to act on, what has changed, its pictures, and the rest folded."""

from __future__ import annotations

from urllib.parse import quote

from msgspec.structs import replace

from passlens.passes.analysis.failures.failure import Failure
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.functions import entry_names
from passlens.passes.graph.timeline import is_reached, is_within
from passlens.passes.trace import Agreement, Cause, StepPath, StepStatus, plain, plural
from passlens.viz.diagram.diff_view import sites_of
from passlens.viz.diagram.view import Extent, View, ViewKind, ViewRequest
from passlens.viz.diagram.views import detailed_view, step_of
from passlens.viz.export.boundaries_comment import boundary_section
from passlens.viz.export.bug_report import bug_report
from passlens.viz.export.figure import figure_png
from passlens.viz.export.misses_comment import misses_section
from passlens.viz.export.offload_comment import table_change
from passlens.viz.export.section import Section
from passlens.viz.reports import captions, changes, numerics, offload, partings
from passlens.viz.reports.markdown import MAX_ROWS, code, details, document, folded_code, table, top_of_table, words
from passlens.viz.reports.titles import change_title, finding_title, host_title

MAX_FUNCTIONS = 3  # that get a picture


def comment(
    analysis: TraceAnalysis, request: ViewRequest, stem: str | None, theme: str
) -> tuple[str, dict[str, bytes]]:
    """The Markdown, and its pictures by file name. Without a `stem` for those names there are no pictures."""
    trace, change, compared = analysis.trace, analysis.offload_change, analysis
    is_explain = request.kind is ViewKind.EXPLAIN
    findings_at = None  # of all steps
    reported = _failure_to_report(analysis, request)
    if change and (is_explain or (request.kind is ViewKind.DIFF and change.differs)):
        analysis = analysis.sides[1]
        section = table_change(compared, change)
        if is_explain and analysis.pattern_steps and analysis.chosen_explanation(None).headline:
            section = section.followed_by(_section(analysis, replace(request, step=None)))
    elif reported:
        section = bug_report(reported)
    else:
        section = _section(analysis, request)
        findings_at = None if request.kind is ViewKind.GRAPH else step_of(analysis, request)
    failed = next((path for path, step in analysis.top_level if step.error), None)
    if failed and not (is_explain or reported) and (findings_at is None or is_reached(failed, findings_at)):
        section = _after_failure(analysis, failed, section, is_of_tables=analysis is not compared)
    lines = [f"### {section.opening}", *section.lines]
    if request.kind is ViewKind.DIFF and not request.against and request.step in (None, compared.first_comparison()):
        lines += _partings(compared)
    own, others = ([], []) if reported else _findings(analysis, findings_at)
    lines += own
    if trace.has_placeholders(trace.steps[-1].shown):
        lines += ["", words(captions.PLACEHOLDER_NOTE)]
    pictures = {}
    for number, (title, picture) in enumerate(section.pictures.items() if stem else (), 1):
        pictures[f"{stem}-{number}.png"] = figure_png(analysis, picture, theme)
        lines += ["", f"![{words(title)}]({quote(f'{stem}-{number}.png')})"]
    credit = f"{code(captions.source_name(trace.source))} · {words(captions.credit_line(trace))}"
    return document([*lines, *section.folded, *others, "", f"<sub>{credit}</sub>"]), pictures


def _failure_to_report(analysis: TraceAnalysis, request: ViewRequest) -> Failure | None:
    """A graph of a step that failed, or of the whole run, is for TVM's tracker. Any other view is for a review."""
    if request.kind is not ViewKind.GRAPH or request.boundary:
        return None
    explained = (own for own in analysis.failures.values() if own.step.diagnosis or own.step.failed_import)
    asked = request.step and analysis.find(request.step)[0]
    return next(
        (own for own in explained if not asked or is_within(asked, own.path) and analysis.steps[asked].error), None
    )


def _after_failure(analysis: TraceAnalysis, top: StepPath, section: Section, is_of_tables: bool) -> Section:
    """Opens with the innermost pass that failed, and the entries on which it raises. All else follows from that."""
    path = max((path for path, step in analysis.steps.items() if step.error and is_within(path, top)), key=len)
    step = analysis.steps[path]
    results = zip(step.table, step.explanation)
    entries = [code(entry.name) for entry, own in results if any(miss.cause is Cause.ERROR for miss in own.misses)]
    opening = f"{code(step.name)} (step {path}) fails{' on ' + ' and '.join(entries[:3]) if entries else ''}"
    rest = details("What follows from that", ["", section.opening, *section.lines])
    lines = ["", words(captions.failure_line(analysis))]
    return Section(
        f"{opening}; mend that first.", lines, rest + section.folded, {} if is_of_tables else section.pictures
    )


def _findings(analysis: TraceAnalysis, path: StepPath | None) -> tuple[list[str], list[str]]:
    """Those of the step at `path` or around it, and the others folded."""
    own: list[list[str]] = []
    others: list[list[str]] = []
    for top, step in analysis.top_level:
        for kind, advice in changes.findings_by_code(analysis.naming, step):
            row = [words(finding_title(kind)), code(step.name), words(advice)]
            (own if path is None or is_within(path, top) else others).append(row)
    header = ["finding", "pass", "what to do"]
    return table(header, own), details("Findings at other steps", table(header, others))


def _section(analysis: TraceAnalysis, request: ViewRequest) -> Section:
    view = detailed_view(analysis, request)
    if request.kind is ViewKind.EXPLAIN:
        return misses_section(analysis, request, view)
    if request.kind is ViewKind.BOUNDARIES or request.boundary:
        return boundary_section(analysis, request, view)
    if request.kind is ViewKind.NUMBERS:
        return _numbers(analysis, request, view)
    return _changes(analysis, request, view, view.diff) if view.diff else _graph(analysis, request, view)


def _change_table(analysis: TraceAnalysis, diff: ModuleDiff) -> list[str]:
    rows = [
        [
            words(change_title(change.kind)),
            str(change.count),
            words(change.message),
            words(changes.change_place(analysis.naming, diff, change)),
        ]
        for change in changes.with_renames_as_one(diff.causes)
    ]
    lines = top_of_table(["kind", "count", "change", "where"], rows)
    for change in (cause for cause in diff.causes[:MAX_ROWS] if cause.text_diff):
        lines += folded_code(f"@{change.function}", "\n".join(change.text_diff), "diff")
    return lines


def _partings(analysis: TraceAnalysis) -> list[str]:
    """Only for runs that part, and that were compared at their ends."""
    runs = analysis.run_comparison
    if not (runs and analysis.trace.steps[1].children):
        return []
    lines = ["", "#### Where the runs part", "", *(f"- {words(line)}" for line in partings.lines(runs))]
    for parting in partings.worth_a_diff(runs):
        changed = _change_table(analysis, analysis.parting_diff(parting))
        lines += details(f"The differences {partings.when(parting)}", changed)
    return lines


def _what_happened(view: View) -> str:
    is_pass = view.step.before and not (view.step.comparison or view.against)
    subject = f"{code(view.step.name)} (step {view.path})" if is_pass else words(view.heading)
    return f"{subject}: {words(view.caption[0]).removesuffix('.')}."


def _changes(analysis: TraceAnalysis, request: ViewRequest, view: View, diff: ModuleDiff) -> Section:
    drawn = (change.drawn_in for change in diff.causes if sites_of(change))
    functions = [*dict.fromkeys(filter(None, drawn))][:MAX_FUNCTIONS]
    pictures = {f"The changes in {name}": replace(request, function=name) for name in functions}
    if request.function or request.extent not in (None, Extent.CHANGES) or len(functions) == 1:
        pictures = {"Before and after": request}
    return Section(_what_happened(view), _change_table(analysis, diff), pictures=pictures)


def _numbers(analysis: TraceAnalysis, request: ViewRequest, view: View) -> Section:
    verdicts, header = analysis.verdicts, ["step", "pass", "results", "measured"]
    same: list[list[str]] = []
    others: list[list[str]] = []
    for checked in verdicts.main_line:
        verdict = checked.numbers.verdict
        row = [checked.path, code(numerics.title_of(checked)), verdict, words(numerics.step_line(checked))]
        (same if verdict is Agreement.SAME else others).append(row)
    section = Section(words(numerics.headline(analysis)), top_of_table(header, others), pictures={"Errors": request})
    section.folded = details(f"{plural(len(same), 'step')} with the same results", table(header, same))
    if (shown := verdicts.steps.get(view.path)) and shown.numbers.verdict is Agreement.DIFFERS:
        section.lines[:0] = ["", *(f"- {words(line)}" for line in numerics.sentences(analysis, shown))]
        section.pictures |= {"Before and after": ViewRequest(ViewKind.DIFF, view.path)} if view.step.before else {}
    return section


def _graph(analysis: TraceAnalysis, request: ViewRequest, view: View) -> Section:
    rows = [
        [path, code(step.name), words(captions.what_happened(analysis, path))]
        for path, step in analysis.trace.top_level()
        if step.status not in (StepStatus.UNCHANGED, StepStatus.INPUT)
    ]
    steps = details("What each pass did", table(["step", "pass", "what happened"], rows))
    now = [] if view.step.status is StepStatus.INPUT else [f"Now: {captions.module_line(analysis, view.step.shown)}."]
    offloaded = offload.offloaded_at(analysis, view.path)
    if view.function not in entry_names(analysis.trace, view.step.shown):
        operators = plural(view.panes[0].diagram.operators, "operator")
        opening = f"{code('@' + view.function)} has {operators} after step {view.path}."
        lines = ["", " ".join([_what_happened(view), *now, offloaded]).strip()]
    elif offloaded and not (view.step.error or view.step.all_findings()):
        opening, *why = _left_on_the_host(analysis, view)
        lines = [*why, "", " ".join([_what_happened(view), *now, offloaded])]
    else:
        opening, lines = _what_happened(view), ["", " ".join([*now, offloaded]).strip()]
    return Section(opening, lines, steps, {"The graph": request})


def _left_on_the_host(analysis: TraceAnalysis, view: View) -> list[str]:
    """The opening, and then the reason."""
    coverage = analysis.coverage_by(view.path)
    if not coverage.host_rows:
        return ["No operator is left on the host."]
    row, left = coverage.host_rows[0], coverage.on_host.operators
    count = f"{left:,} of {plural(coverage.total.operators, 'operator')} {'is' if left == 1 else 'are'} on the host"
    first = ", ".join(code(group.op) + captions.times(len(group.names)) for group in row.groups[:3])
    if row.decision.cause is Cause.UNEXPLAINED:
        return [f"{count}; look first at {first}."]
    cause = words(plain(host_title(row.decision)).lowered())
    why = offload.decision_words(analysis, coverage.placements, row.first.op, row.decision)
    return [f"{count}; look first at {first} ({cause}).", "", words(why)]
