"""Where one of TVM's own passes stopped, and what those passes say about an operator."""

from __future__ import annotations

from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries
from passlens.passes.analysis.boundaries.queries import OperatorAnswers
from passlens.passes.trace import FixStatus, plural
from passlens.viz.reports import boundaries, boundary_reasons, captions
from passlens.viz.reports.terminal.console import Terminal
from passlens.viz.reports.titles import boundary_title

LISTED, LISTED_FOR_AN_OPERATOR = 10, 5


def _print_boundaries(
    terminal: Terminal, report: PassReport, listed: list[SimilarBoundaries], limit: int | None
) -> None:
    say = terminal.say
    for similar in listed[:limit]:
        say()
        title = boundaries.edge_title(report, similar)
        say(
            ("✗ ", "red"),
            (f"{title}  ", "bold"),
            (boundary_title(similar.rule), "bold red"),
            (f"  {boundaries.extent(similar)}", "dim"),
            indent=2,
        )
        say(boundary_reasons.reason(report, similar.sites[0]), indent=4)
        if places := boundaries.places(report, similar):
            say(("at " + places, "dim"), indent=4)
        if fix := boundaries.own_fix(report, similar):
            style = "green" if boundaries.fix_status(similar) is FixStatus.VERIFIED else ""
            say((fix, style), indent=4)
    if rest := listed[len(listed[:limit]) :]:
        say()
        sites = plural(sum(len(similar.sites) for similar in rest), "place")
        say((f"--all lists {plural(len(rest), 'other kind')}, at {sites}.", "dim"), indent=2)


def print_pass_report(
    terminal: Terminal, report: PassReport, listed: list[SimilarBoundaries], is_narrowed: bool, shows_all: bool
) -> None:
    say = terminal.say
    say()
    say(
        (f"{captions.step_heading(report.path, report.step)}. ", "bold"),
        "In all functions: " * is_narrowed,
        boundaries.headline(report),
    )
    for line in boundaries.caveats(report):
        say((line, "dim"))
    for line in boundaries.splitters(report):
        say(line)
    _print_boundaries(terminal, report, listed, None if shows_all else LISTED)


def print_answers(terminal: Terminal, asked: OperatorAnswers, shows_all: bool) -> None:
    if asked.other:
        terminal.say()
        terminal.say(boundaries.other_pass_words(dict(terminal.trace.walk()), asked))
    for answer in asked.answers:
        is_renamed = bool(answer.similar) and answer.pass_report.result.snapshot != asked.version.snapshot
        report = answer.pass_report
        heading = captions.step_heading(report.path, report.step)
        terminal.say()
        terminal.say(
            (f"{heading}. ", "bold"),
            boundaries.QUESTIONS[report.goal] if answer.similar else "",
            (" Nodes are named as after this step." if is_renamed else "", "dim"),
        )
        for outcome, count in answer.outcomes.items():
            terminal.say(boundaries.outcome_words(report, outcome, count, len(asked.found)), indent=2)
        if not answer.similar and not answer.outcomes:
            terminal.say("It is neither in this pass's input nor in its result.", indent=2)
        _print_boundaries(terminal, report, answer.similar, None if shows_all else LISTED_FOR_AN_OPERATOR)
