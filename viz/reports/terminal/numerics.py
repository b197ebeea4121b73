"""Each step's verdict, and where the numbers first go wrong."""

from __future__ import annotations

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import Agreement, depth_of, plural
from passlens.viz.reports import numerics
from passlens.viz.reports.terminal.console import Terminal

MANY_STEPS = 20
_STYLES = {Agreement.SAME: "green", Agreement.DIFFERS: "bold red", Agreement.UNCHECKED: "yellow"}


def print_verdicts(terminal: Terminal, analysis: TraceAnalysis, shows_all: bool) -> None:
    verdicts, say = analysis.verdicts, terminal.say
    steps = [
        checked
        for checked in verdicts.steps.values()
        if shows_all
        or checked.step.checked
        or not depth_of(checked.path)
        or checked in (*verdicts.faulty, *verdicts.skipped)
    ]
    is_long = len(steps) > MANY_STEPS and not shows_all
    listed = [
        checked
        for checked in steps
        if not is_long
        or checked.numbers.error
        or checked is verdicts.imported
        or checked in verdicts.skipped
        or verdicts.shown_verdict(checked.path) is not Agreement.SAME
    ]
    width = min(
        40, max((len(numerics.title_of(checked)) + 2 * depth_of(checked.path) for checked in listed), default=0)
    )
    say()
    for checked in listed:
        verdict, title = (
            verdicts.shown_verdict(checked.path),
            "  " * depth_of(checked.path) + numerics.title_of(checked),
        )
        line = numerics.verdict_line(analysis, checked)
        word, style = ("skipped", "yellow") if checked in verdicts.skipped else (verdict, _STYLES[verdict])
        say(f"{checked.path:>7}  ", (f"{title:{width}}  ", "bold"), (f"{word:11}", style), line)
    if len(listed) < len(steps):
        say(
            (f"{plural(len(steps) - len(listed), 'more step')} with identical results; --all lists them.", "dim"),
            indent=9,
        )
    if steps:
        say()
    say((numerics.headline(analysis), _STYLES[verdicts.verdict]))
    for position, checked in enumerate(
        verdicts.faulty if shows_all else verdicts.faulty[: 1 + (verdicts.first is verdicts.imported)]
    ):
        if position:
            say(
                (
                    f"{checked.step.name} (step {checked.path}) also {numerics.what_it_does(checked.numbers)}.",
                    "bold red",
                )
            )
        for label, words in numerics.details(analysis, checked):
            say((f"{label:12}", "dim"), words, indent=2)
    for label, text in () if verdicts.faulty else numerics.how_checked(analysis):
        say((f"{label:12}", "dim"), text, indent=2)
