"""How the models stand against their baseline, each loss with its reason, and what to support next."""

from __future__ import annotations

from passlens.passes.analysis.baselines.outcomes import ModelLoss, ModelStatus, Outcomes
from passlens.passes.inputs.check_file import CheckFile
from passlens.passes.trace import Prose
from passlens.viz.reports import check, losses
from passlens.viz.reports.demand import HOST_HEADER, host_cells, host_title, unmatched_line
from passlens.viz.reports.terminal.console import Lines

LISTED = 5
_STYLES = {ModelStatus.WORSE: "red", ModelStatus.NOT_RUN: "red", ModelStatus.BETTER: "green", ModelStatus.SAME: ""}


def print_check(lines: Lines, file: CheckFile, outcomes: Outcomes, closing: Prose, shows_all: bool) -> None:
    """The verdict comes last, where a log is read first."""
    say = lines.say
    say((file.shown, "bold"), (f"  {check.engines(outcomes)}".rstrip(), "dim"))
    for note in check.notes(outcomes):
        say((note, "italic"))
    _print_demand(lines, outcomes, None if shows_all else LISTED)
    say()
    rows = [[model.name, check.status_word(model), *check.figures(model)] for model in outcomes.models]
    lines.columns(check.HEADER, rows, 2, [_STYLES.get(model.status, "yellow") for model in outcomes.models])
    if remarks := check.change_lines(outcomes) + check.remarks(outcomes):
        say()
    for line in remarks:
        say(line, indent=2)
    for group in outcomes.distinct_losses:
        _print_loss(lines, file, group, shows_all)
    say()
    say((check.verdict(outcomes), "bold red" if outcomes.distinct_losses else "bold green"))
    if closing:
        say(closing)


def _print_loss(lines: Lines, file: CheckFile, group: list[ModelLoss], shows_all: bool) -> None:
    lines.say()
    lines.say(("✗ ", "red"), (losses.group_report(group).title, "bold red"))
    lines.say(losses.extent(group), indent=2)
    for own in group if shows_all else group[:1]:
        report = losses.loss_report(*own)
        if group[1:] and own.model.measured:
            lines.say((f"For {own.model.name}:", "dim"), indent=2)
        for reason in report.reasons:
            lines.say(reason, indent=4)
        lines.say((losses.page_command(file, *own, report), "cyan"), indent=4, wraps=False)


def _print_demand(lines: Lines, outcomes: Outcomes, limit: int | None) -> None:
    demand = outcomes.demand
    if demand.on_host:
        lines.say()
        lines.say(("What to support next:", "bold"))
    shown = None if limit and len(demand.operators) == limit + 1 else limit
    listed = [*demand.operators[:shown], *demand.chains[:limit]]
    rows = [[str(host_title(own)), *host_cells(outcomes, own)] for own in listed]
    lines.columns(["on the host", *HOST_HEADER], rows)
    if rest := len(demand.on_host) - len(listed):
        lines.say((f"And {rest:,} more; --all lists them.", "dim"), indent=2)
    if unmatched := unmatched_line(outcomes, 2 * limit if limit else len(demand.matches)):
        lines.say(unmatched)
