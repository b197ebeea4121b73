"""A pattern table's matches and misses."""

from __future__ import annotations

from collections import Counter

from passlens.passes.analysis.offload.coverage import Coverage
from passlens.passes.analysis.patterns.explanations import Explanation, ListedMiss
from passlens.passes.analysis.patterns.several_tables import by_importance, joint_headline
from passlens.passes.protocol.patterns import FunnelStage
from passlens.passes.trace import plural
from passlens.viz.reports import captions, misses, offload
from passlens.viz.reports.misses import LineRole
from passlens.viz.reports.suggestions import what_is_in_its_place
from passlens.viz.reports.terminal.console import Terminal

SMALL_TABLE = 10
HEADLINE_MISSES = 5
LISTED_MISSES = 3
_PLAIN_ROLES = (LineRole.REASON, LineRole.FIX)


def print_miss(
    terminal: Terminal, explanation: Explanation, listed: ListedMiss, stands_alone: bool, place: str = ""
) -> None:
    """A miss that is not printed under its entry names the entry, and leaves the details out."""
    say, report = terminal.say, misses.miss_report(explanation, listed)
    name = f"{report.name}  " if stands_alone else ""
    say(("✗ ", "red"), (name, "bold"), (report.title, "bold red"), (f"  {place}{report.extent}", "dim"), indent=2)
    print_lines(terminal, [line for line in report.lines if line.role is not LineRole.DETAIL or not stands_alone])


def print_lines(terminal: Terminal, lines: list[misses.Line]) -> None:
    for line in lines:
        if line.role is LineRole.VERIFIED_FIX:
            terminal.say((f"{line.label}: ", "bold green"), line.text, indent=4)
        elif line.role is LineRole.PYTHON:
            terminal.say((str(line.text), "cyan"), indent=8, wraps=False)
        else:
            terminal.say((line.labelled, "" if line.role in _PLAIN_ROLES else "dim"), indent=4)


def _scope(explanation: Explanation) -> str:
    return ", in all functions" if explanation.is_narrowed else ""


def print_several_tables(
    terminal: Terminal, explanations: list[Explanation], coverage: Coverage | None, shows_all: bool
) -> None:
    """One answer for all the pattern passes of a pipeline."""
    say, headline = terminal.say, joint_headline(explanations)
    counts: Counter[str] = Counter()
    for step in (explanation.step for explanation in explanations):
        for entry, result in zip(step.table, step.explanation):
            counts[entry.name] += result.matches
    say()
    paths = f"steps {explanations[0].path} to {explanations[-1].path}"
    say(
        (f"{len(explanations)} pattern passes, {paths}: ", "bold"),
        plural(counts.total(), "match"),
        _scope(explanations[0]),
    )
    if coverage:
        say(offload.coverage_line(coverage, counts_regions=False))
    for name, count in (+counts).items():
        say(("✓ ", "green"), name + captions.times(count), indent=2)
    for explanation, listed in [] if shows_all else headline[:HEADLINE_MISSES]:
        say()
        print_miss(terminal, explanation, listed, stands_alone=True, place=f"step {explanation.path}, ")
    for explanation in by_importance(explanations) if shows_all else ():
        TablePrinter(terminal, explanation, shows_all).print(None, None)
    shown = {listed.name for _, listed in headline[:HEADLINE_MISSES]}
    if not shows_all:
        say()
        if unmatched := [name for name, count in counts.items() if not count and name not in shown]:
            more = f" and {len(unmatched) - SMALL_TABLE} more" if len(unmatched) > SMALL_TABLE else ""
            say((f"No match for {', '.join(unmatched[:SMALL_TABLE])}{more}.", "dim"))
        say(("--all lists every pass with its misses, and --step chooses one.", "dim"))


class TablePrinter:
    def __init__(self, terminal: Terminal, explanation: Explanation, shows_all: bool) -> None:
        self.terminal = terminal
        self.say = terminal.say
        self.explanation = explanation
        self.step = explanation.step
        self.shows_all = shows_all

    def print(self, positions: list[int] | None, coverage: Coverage | None) -> None:
        step, total = self.step, sum(result.matches for result in self.step.explanation)
        if not step.explanation:
            self.say(f"Step {self.explanation.path}, {step.name}, has no explanation in this trace.")
            return
        is_whole = positions is None and not self.shows_all
        is_done = is_whole and coverage and not coverage.on_host.operators and not self.explanation.headline
        if not is_done:
            self.say()
        self.say(
            (f"Step {self.explanation.path}, {step.name}: ", "bold"),
            f"{plural(total, 'match')} from a table of {len(step.table)}",
            _scope(self.explanation),
            "" if step.after else ", leaving out the entries that make the pass raise",
        )
        if coverage and positions is None:
            # The passes that merge regions may have been left out.
            self.say((offload.coverage_line(coverage, counts_regions=False), "green" if is_done else ""))
        if is_done:
            return
        if is_whole and len(step.table) > SMALL_TABLE:
            self._summary()
            return
        for position in range(len(step.explanation)) if positions is None else positions:
            self._entry(position, is_asked_for=positions is not None)

    def _summary(self) -> None:
        for entry, result in zip(self.step.table, self.step.explanation):
            if result.matches:
                self.say(("✓ ", "green"), entry.name + captions.times(result.matches), indent=2)
        headline = self.explanation.headline[:HEADLINE_MISSES]
        for listed in headline:
            self.say()
            print_miss(self.terminal, self.explanation, listed, stands_alone=True)
        shown = {listed.position for listed in headline}
        unmatched = (at for at, result in enumerate(self.step.explanation) if not result.matches and at not in shown)
        in_place = {
            what_is_in_its_place(self.explanation, at): self.step.table[at].name for at in reversed([*unmatched])
        }
        for words, name in [item for item in in_place.items() if item[0]][:LISTED_MISSES]:
            self.say()
            self.say((f"{name}  ", "bold"), words, indent=2)
        if rest := len(self.explanation.listed) - len(headline):
            self.say()
            self.say(
                (f"--all lists {plural(rest, 'other miss')}. `coverage` says why each operator is on the host.", "dim")
            )

    def _entry(self, position: int, is_asked_for: bool) -> None:
        entry, result, explanation = self.step.table[position], self.step.explanation[position], self.explanation
        listed = explanation.misses_of(position)
        wanted = (miss for miss in listed if miss in explanation.headline or (is_asked_for and not miss.miss.is_far))
        shown = listed if self.shows_all else [*wanted][:LISTED_MISSES]
        matches = (plural(result.matches, "match"), "green" if result.matches else "red")
        self.say()
        self.say((f"{position}  ", "dim"), (entry.name, "bold"), "  ", matches)
        if shown or is_asked_for or self.shows_all or not result.matches or len(self.step.table) <= LISTED_MISSES:
            self.say((entry.source, "cyan"), indent=4, wraps=False)
            self._funnel(result.funnel)
            for embedded, why in dict.fromkeys(
                (use.embedded, use.why) for site in result.sites for use in site.constants
            ):
                placement = "is embedded" if embedded else "becomes an argument"
                self.say(("✓ ", "green"), f"A constant {placement}: {why}.", indent=2)
        for miss in shown:
            print_miss(self.terminal, explanation, miss, stands_alone=False)
        if not result.matches and all(miss.miss.is_far for miss in listed):
            self._nothing_is_near(position, listed)
        if (rest := len(listed) - len(shown)) and (shown or is_asked_for):
            self.say((f"--all lists {plural(rest, 'other miss')}.", "dim"), indent=2)

    def _funnel(self, stages: list[FunnelStage]) -> None:
        if not stages or stages[0].sites in (0, stages[-1].sites):  # no site is lost
            return
        width = len(f"{stages[0].sites:,}")
        for before, stage in zip([stages[0], *stages], stages):
            lost = (f"  −{before.sites - stage.sites:,}" if before.sites > stage.sites else "", "red")
            self.say((f"{stage.sites:>{width},} ", "bold"), stage.text, lost, indent=2)

    def _nothing_is_near(self, position: int, listed: list[ListedMiss]) -> None:
        if in_place := what_is_in_its_place(self.explanation, position):
            self.say(in_place, indent=2)
        elif not listed:
            self.say((misses.NOTHING_RESEMBLES, "dim"), indent=2)
        elif not self.shows_all:
            nearest = misses.named(self.explanation, listed[0], listed[0].miss.message)
            self.say(("Nothing is near it. Nearest: " + nearest, "dim"), indent=2)
