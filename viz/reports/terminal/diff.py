"""The changes between two modules."""

from __future__ import annotations

from passlens.passes.analysis.runs.partings import RunComparison
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.names import Naming
from passlens.passes.trace import plural
from passlens.viz.reports import changes, partings
from passlens.viz.reports.terminal.console import Terminal
from passlens.viz.reports.titles import change_title

LISTED_FUNCTIONS = 6
SHOWN_TEXTS = 3


def print_diff(terminal: Terminal, naming: Naming, heading: str, diff: ModuleDiff, shows_all: bool) -> None:
    say = terminal.say
    judge = changes.judge_of(diff)
    say()
    say((f"{heading}: ", "bold"), ("equal", "green") if diff.equal else ("different", "red"), (f", {judge}", "dim"))
    for key in ("rewritten", "added", "removed", "unchanged"):
        if names := getattr(diff.functions, key):
            rest = f" and {len(names) - LISTED_FUNCTIONS} more" if len(names) > LISTED_FUNCTIONS else ""
            say((f"{key:10}", "dim"), ", ".join(names[:LISTED_FUNCTIONS]) + rest, indent=2)
    if diff.changes:
        say()
    texts = [change for change in diff.causes if change.text_diff]
    listed = diff.changes if shows_all else diff.causes
    width = max((len(change_title(change.kind)) for change in listed), default=0)
    for change in listed:
        place = changes.change_place(naming, diff, change)
        say(
            (f"{change_title(change.kind):{width}}  ", "dim" if change.consequence else "bold yellow"),
            (changes.change_line(change), "dim" if change.consequence else ""),
            ("  " + place if place else "", "dim"),
            indent=2,
        )
        if shows_all or change in texts[:SHOWN_TEXTS]:
            for line in change.text_diff:
                say((line, {"+": "green", "-": "red"}.get(line[:1], "dim")), indent=4, wraps=False)
    if len(texts) > SHOWN_TEXTS and not shows_all:
        say(
            (f"--all gives the text diffs of {plural(len(texts) - SHOWN_TEXTS, 'more TIR function')}.", "dim"), indent=2
        )
    following = sum(change.count for change in diff.changes if change.consequence)
    if following and not shows_all:
        say((f"{plural(following, 'consequence')} of these, such as later types; --all lists them.", "dim"), indent=2)
    if diff.placeholders:
        say(("Omitted constants are placeholders, so their values were not compared.", "yellow"))


def print_partings(
    terminal: Terminal, analysis: TraceAnalysis, runs: RunComparison, function: str | None, shows_all: bool
) -> None:
    """Leaves out a diff that is the diff of the runs' ends, which follows."""
    terminal.say()
    for line in partings.lines(runs):
        terminal.say((line, "bold"))
    ends = tuple(step.shown for step in analysis.trace.steps)
    for parting in partings.worth_a_diff(runs):
        if parting.modules != ends:
            diff = analysis.parting_diff(parting, function)
            print_diff(terminal, analysis.naming, f"The two modules {partings.when(parting)}", diff, shows_all)
