"""Where one of TVM's own passes stopped, and what those passes say of an operator."""

from __future__ import annotations

from passlens.passes.analysis.boundaries.answers import Asked
from passlens.passes.analysis.boundaries.pass_report import PassReport, SimilarBoundaries
from passlens.passes.trace import FixStatus, plural
from passlens.viz.reports import boundaries, boundary_reasons, captions
from passlens.viz.reports.terminal.console import Terminal

LISTED, LISTED_FOR_AN_OPERATOR = 10, 5


def _print_alike(
    terminal: Terminal, pass_report: PassReport, listed: list[SimilarBoundaries], most: int | None
) -> None:
    say = terminal.say
    for alike in listed[:most]:
        say()
        title = boundaries.edge_title(pass_report, alike)
        say(
            ("✗ ", "red"),
            (f"{title}  ", "bold"),
            (alike.rule.cause, "bold red"),
            (f"  {boundaries.extent(alike)}", "dim"),
            indent=2,
        )
        say(boundary_reasons.reason(pass_report, alike.sites[0]), indent=4)
        if places := boundaries.places(pass_report, alike):
            say(("at " + places, "dim"), indent=4)
        if fix := boundaries.own_fix(pass_report, alike):
            style = "green" if boundaries.fix_status(alike) is FixStatus.VERIFIED else ""
            say((fix, style), indent=4)
    if rest := listed[len(listed[:most]) :]:
        say()
        sites = plural(sum(len(each.sites) for each in rest), "place")
        say((f"--all lists {plural(len(rest), 'other kind')}, at {sites}.", "dim"), indent=2)


def print_pass_report(
    terminal: Terminal, pass_report: PassReport, listed: list[SimilarBoundaries], shows_all: bool
) -> None:
    say = terminal.say
    say()
    say((f"{captions.step_heading(pass_report.path, pass_report.step)}. ", "bold"), boundaries.headline(pass_report))
    for line in boundaries.caveats(pass_report):
        say((line, "dim"))
    for line in boundaries.splitters(pass_report):
        say(line)
    _print_alike(terminal, pass_report, listed, None if shows_all else LISTED)


def print_answers(terminal: Terminal, asked: Asked, shows_all: bool) -> None:
    if asked.other:
        terminal.say()
        terminal.say(boundaries.other_pass_words(dict(terminal.trace.walk()), asked))
    for answer in asked.answers:
        is_renamed = bool(answer.alike) and answer.pass_report.result.snapshot != asked.version.snapshot
        pass_report, heading = (
            answer.pass_report,
            captions.step_heading(answer.pass_report.path, answer.pass_report.step),
        )
        terminal.say()
        terminal.say(
            (f"{heading}. ", "bold"),
            boundaries.QUESTIONS[pass_report.goal] if answer.alike else "",
            (" Nodes are named as after this step." * is_renamed, "dim"),
        )
        for aside, count in answer.asides.items():
            terminal.say(boundaries.aside_words(pass_report, aside, count, len(asked.found)), indent=2)
        if not answer.alike and not answer.asides:
            terminal.say("It is neither in this pass's input nor in its result.", indent=2)
        _print_alike(terminal, pass_report, answer.alike, None if shows_all else LISTED_FOR_AN_OPERATOR)
