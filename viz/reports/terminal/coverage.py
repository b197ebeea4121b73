"""What is offloaded, why the rest is not, and what a change did to that."""

from __future__ import annotations

from passlens.passes.analysis.offload.comparison import OffloadChange
from passlens.passes.analysis.offload.coverage import Coverage
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import plural
from passlens.viz.reports import captions, nodes, offload
from passlens.viz.reports.terminal.console import Terminal

LISTED_GROUPS = 8


def _columns(terminal: Terminal, header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    for row in (header, *rows) if rows else ():
        cells = [row[0].ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(row[1:], widths[1:]))]
        terminal.say(("   ".join(cells).rstrip(), "dim" if row is header else ""), indent=2, wraps=False)


def print_change(terminal: Terminal, change: OffloadChange, shows_all: bool) -> None:
    terminal.say()
    terminal.say((offload.change_line(change) + ".", "bold"))
    _columns(terminal, ["", "before", "after"], offload.change_rows(change))
    entries = [entry for entry in change.entries if shows_all or entry.before != entry.after or entry.is_edited]
    rows = [
        [entry.name + (" (edited)" if entry.is_edited else ""), *map(offload.count_text, (entry.before, entry.after))]
        for entry in entries
    ]
    for header, listed in (("matches", rows), ("on the host", [list(map(str, row)) for row in change.host])):
        if listed:
            terminal.say()
            _columns(terminal, [header, "before", "after"], listed)


def print_coverage(terminal: Terminal, analysis: TraceAnalysis, coverage: Coverage, shows_all: bool) -> None:
    say = terminal.say
    say()
    say((offload.coverage_line(coverage), "bold" if coverage.on_host.operators else "bold green"))
    if len(coverage.shares) > 1:
        _columns(terminal, ["target", "operators", "work", "regions"], offload.target_rows(coverage))
    for line in filter(None, [offload.traffic_line(coverage), *offload.caveats(coverage)]):
        say((line, "dim"), indent=2)
    shown = coverage.host if shows_all else coverage.host[:LISTED_GROUPS]
    if shown:
        say()
        say(("On the host, the costliest first:", "bold"))
    for group in shown:
        heading = (group.op + captions.times(len(group.names)), "bold")
        say(
            heading,
            "  ",
            (group.decision.cause, "red"),
            (f"  {offload.group_extent(coverage, group)}", "dim"),
            indent=2,
        )
        say(offload.decision_words(analysis, coverage.placements, group.op, group.decision), indent=4)
        if listed := nodes.listing(group.names, "main"):
            say(("at " + listed, "dim"), indent=4)
    if rest := coverage.host[len(shown) :]:
        ops = ", ".join(dict.fromkeys(group.op for group in rest))
        count = plural(sum(len(group.names) for group in rest), "more operator")
        say((f"And {count} ({ops}); --all lists them.", "dim"), indent=2)
    if shown:
        say(("`explain --op NAME` tries fixes for one of these, and `suggest` prints patterns for them.", "dim"))
