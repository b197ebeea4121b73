"""What is offloaded, why the rest is not, and where an operator that `--op` names ends up."""

from __future__ import annotations

from passlens.passes.analysis.boundaries.queries import OperatorAnswers
from passlens.passes.analysis.offload.comparison import OffloadChange
from passlens.passes.analysis.offload.coverage import Coverage
from passlens.passes.analysis.offload.operators import OperatorReport
from passlens.passes.analysis.patterns.explanations import Explanation
from passlens.passes.analysis.placement import Placements
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.names import NodeName
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import plural
from passlens.viz.reports import captions, misses, nodes, offload
from passlens.viz.reports.misses import LineRole
from passlens.viz.reports.terminal.console import Terminal
from passlens.viz.reports.terminal.patterns import print_lines, print_miss
from passlens.viz.reports.titles import host_title

LISTED_GROUPS = 8
MAX_IR_LINE = 160


def print_change(terminal: Terminal, change: OffloadChange, shows_all: bool) -> None:
    terminal.say()
    terminal.say((offload.change_line(change) + ".", "bold"))
    terminal.columns(["", "before", "after"], offload.change_rows(change))
    entries = [entry for entry in change.entries if shows_all or entry.before != entry.after or entry.is_edited]
    rows = [
        [entry.name + (" (edited)" if entry.is_edited else ""), *map(offload.count_text, (entry.before, entry.after))]
        for entry in entries
    ]
    for header, listed in (("matches", rows), ("on the host", [list(map(str, row)) for row in change.host])):
        if listed:
            terminal.say()
            terminal.columns([header, "before", "after"], listed)


def print_coverage(terminal: Terminal, analysis: TraceAnalysis, coverage: Coverage, shows_all: bool) -> None:
    say = terminal.say
    say()
    say((offload.coverage_line(coverage, has_caveats=True), "bold" if coverage.on_host.operators else "bold green"))
    if len(coverage.shares) > 1:
        terminal.columns(["target", "operators", "work", "regions"], offload.target_rows(coverage))
    for line in filter(None, [offload.traffic_line(coverage), *offload.caveats(coverage)]):
        say((line, "dim"), indent=2)
    shown = coverage.host_rows if shows_all else coverage.host_rows[:LISTED_GROUPS]
    if shown:
        say()
        say(("On the host, the costliest first:", "bold"))
    for row in shown:
        extent = f"  {offload.row_extent(coverage, row)}"
        say((offload.row_title(row), "bold"), "  ", (host_title(row.decision), "red"), (extent, "dim"), indent=2)
        say(offload.decision_words(analysis, coverage.placements, row.first.op, row.decision), indent=4)
        if listed := nodes.listing(row.first.names, "main"):
            say(("at " + listed, "dim"), indent=4)
    if rest := coverage.host_rows[len(shown) :]:
        ops = ", ".join(dict.fromkeys(group.op for row in rest for group in row.groups))
        count = plural(sum(row.count for row in rest), "more operator")
        say((f"And {count} ({ops}); --all lists them.", "dim"), indent=2)
    if shown:
        say(("`explain --op NAME` tries fixes for one of these, and `suggest` prints patterns for them.", "dim"))


def _print_ir(terminal: Terminal, analysis: TraceAnalysis, version: ModuleVersion, node: NodeName) -> None:
    for line, is_own in analysis.naming.printed(version.snapshot).lines_around(node):
        text = line if len(line) <= MAX_IR_LINE else f"{line[: MAX_IR_LINE - 1]}…"
        terminal.say(("> " + text, "cyan") if is_own else ("  " + text, "dim"), indent=2, wraps=False)


def print_place(terminal: Terminal, analysis: TraceAnalysis, asked: OperatorAnswers) -> None:
    names = [analysis.naming.name(graph, index) for graph, index, _ in asked.found]
    function, *others = dict.fromkeys(graph.function for graph, _, _ in asked.found)
    listed, where = nodes.listing(names, None if others else function), "" if others else f" in @{function}"
    terminal.say()
    terminal.say(
        (names[0].title + captions.times(len(names)), "bold"),
        (where + (", at " + listed if listed else ""), "dim"),
    )
    _print_ir(terminal, analysis, asked.version, names[0])


def print_operators(
    terminal: Terminal,
    analysis: TraceAnalysis,
    placements: Placements,
    explanation: Explanation | None,
    reports: list[OperatorReport],
    shows_all: bool,
) -> None:
    say = terminal.say
    for report in reports:
        listed, decision = nodes.listing(report.names, report.function), report.decision
        say()
        say(
            (report.op + captions.times(len(report.names)), "bold"),
            (f" in @{report.function}" + (", at " + listed if listed else "") + ". ", "dim"),
            offload.placement_words(analysis, report.placement, explanation.step.name if explanation else ""),
        )
        if decision or len(report.names) == 1:
            _print_ir(terminal, analysis, report.version, report.names[0])
        if decision:
            where = f"  step {decision.step}, {analysis.steps[decision.step].name}" if decision.step else ""
            say(("✗ ", "red"), (host_title(decision), "bold red"), (where, "dim"), indent=2)
            say(offload.decision_words(analysis, placements, report.op, decision), indent=4)
        if decision and decision.site and decision.step and not decision.site.listed.miss.is_far:
            miss = misses.miss_report(analysis.explanation(decision.step), *decision.site)
            print_lines(terminal, miss.with_role(LineRole.ALSO, LineRole.FIX, LineRole.VERIFIED_FIX, LineRole.PYTHON))
        if shows_all and explanation:
            for other in report.misses:
                print_miss(terminal, explanation, other, stands_alone=True)
