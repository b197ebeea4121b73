"""What each pass cost or saved, and where a kernel came from."""

from __future__ import annotations

from passlens.passes.analysis.costs.origins import KernelAnswer, KernelAnswers
from passlens.passes.analysis.costs.steps import CostRow
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import SnapshotKey, plural
from passlens.viz.reports import costs
from passlens.viz.reports.terminal.console import Terminal

LISTED_FUNCTIONS, LISTED_KERNELS, LISTED_CALLS, LISTED_OPERATORS = 6, 6, 4, 8


def print_costs(terminal: Terminal, analysis: TraceAnalysis, shown: SnapshotKey, function: str | None) -> None:
    """A table for each module whose cost a pass changed, and what the figures rest on."""
    printed = [*analysis.costs.by_function(shown, function).values()]
    for module in analysis.modules or [analysis]:
        rows = [*analysis.costs.rows(module.top_level, function)]
        if any(row.before for row in rows):
            terminal.say()
            _print_table(terminal, module, rows, function)
            printed += [row.cost for row in rows]
    for line in costs.caveats(printed):
        terminal.say((line, "dim"), indent=2)


def _print_table(terminal: Terminal, analysis: TraceAnalysis, rows: list[CostRow], function: str | None) -> None:
    names = [function] if function else analysis.costs.entries(analysis.steps[rows[-1].path].shown)
    listed = " and ".join(f"@{name}" for name in names) if len(names) < 4 else f"all {len(names)} entry functions"
    of_module = f" in module {analysis.module}" if analysis.module else ""
    calls = f", for one call of {listed}" if names not in ([], ["main"]) else ""
    terminal.say((f"What each pass cost or saved{of_module}", "bold"), (calls, "dim"))
    cells = [costs.cells(row) for row in rows]
    shown = [at for at, column in enumerate(zip(*cells)) if any(column)]
    table = [["", "", *(costs.COLUMNS[at] for at in shown)]]
    table += [[row.path, row.name, *(own[at] or "-" for at in shown)] for row, own in zip(rows, cells)]
    styles = ["dim", *("bold yellow" if costs.has_large_plan(row.cost) else "" for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table)]
    for (path, *line), style in zip(table, styles):
        text = "   ".join(cell.ljust(width) for cell, width in zip(line, widths[1:]))
        terminal.say((f"{path:>{max(widths[0], 7)}}  {text}".rstrip(), style), wraps=False)


def print_module_cost(
    terminal: Terminal, analysis: TraceAnalysis, snapshot: SnapshotKey, function: str | None, shows_all: bool
) -> None:
    by_function = analysis.costs.by_function(snapshot, function)
    known = [(name, cost) for name, cost in by_function.items() if costs.cost_line(cost)]
    shown = known if shows_all else known[:LISTED_FUNCTIONS]
    for number, (name, cost) in enumerate(shown):
        line = (f"@{name}: " if len(by_function) > 1 else "") + costs.cost_line(cost)
        style = "bold yellow" if costs.has_large_plan(cost) else ""
        terminal.say((f"{'' if number else 'cost':12}", "dim"), (line, style), indent=2)
    if len(shown) < len(known):
        terminal.say((f"and {plural(len(known) - len(shown), 'more function')}", "dim"), indent=14)


def _print_kernel(
    terminal: Terminal, analysis: TraceAnalysis, answer: KernelAnswer, is_in_full: bool, shows_all: bool
) -> None:
    say = terminal.say
    say((answer.name, "bold"), (f" is {costs.kernel_words(answer)}.", ""), indent=0 if is_in_full else 2)
    indent = 2 if is_in_full else 4
    if analysis.origins.is_gone(answer, analysis.correspondence.timeline.after[analysis.find(None)[0]]):
        say("It does not run in the end: a later pass has merged or renamed it, or removed its calls.", indent=indent)
    shown = answer.launches if shows_all else answer.launches[: LISTED_CALLS * (1 + is_in_full)]
    for launch in shown:
        say(costs.launch_words(launch, None if shows_all else LISTED_OPERATORS), indent=indent)
    if rest := len(answer.launches) - len(shown):
        say((f"And {plural(rest, 'more call')}; --all lists them.", "dim"), indent=indent)
    if not is_in_full or not answer.passes:
        say((costs.passes_words(analysis, answer), "dim"), indent=indent)
        return
    say("The passes that made it:", indent=indent)
    widths = [
        max(map(len, column)) for column in zip(*((path, analysis.steps[path].name) for path, _ in answer.passes))
    ]
    for path, action in answer.passes:
        heading = f"{path:>{widths[0]}}  {analysis.steps[path].name:{widths[1]}}  "
        say(heading, (costs.ACTIONS[action], "dim"), indent=4)


def print_kernels(terminal: Terminal, analysis: TraceAnalysis, asked: KernelAnswers, shows_all: bool) -> None:
    terminal.say()
    if asked.kernels and not asked.is_by_name:
        terminal.say(("Kernels that compute it, with their operators as the input names them:", "bold"))
    limit = None if shows_all else LISTED_KERNELS
    for answer in asked.kernels[:limit]:
        _print_kernel(terminal, analysis, answer, asked.is_by_name, shows_all)
    if rest := asked.kernels[limit:] if limit else []:
        terminal.say((f"And {plural(len(rest), 'more kernel')}; --all lists them.", "dim"), indent=2)
    lost = asked.without_kernel if shows_all else asked.without_kernel[:2]
    for operator, lost_at in lost:
        terminal.say(costs.no_kernel_words(analysis, operator, lost_at), indent=2)
    if more := len(asked.without_kernel) - len(lost):
        terminal.say((f"And {plural(more, 'more operator')} in none; --all lists them.", "dim"), indent=2)
