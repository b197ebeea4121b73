"""The JSON of `suggest`."""

from __future__ import annotations

from dataclasses import dataclass

from passlens.passes.analysis.offload.amounts import Amount
from passlens.passes.analysis.suggest import suggestions
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.reports.json.common import JsonObject, optional
from passlens.viz.reports.json.costs import SymbolicSize, sizes_of
from passlens.viz.reports.json.report import Report, header


@dataclass
class Suggestion(JsonObject):
    """A new entry for the table. Its counts come from TVM, and are null for a saved trace."""

    name: str  # The entry's name, without the target.
    python: str  # Python that defines `pattern`.
    matches: int | None  # The entry's matches, when it alone is added to the table. Null too if it then raises.
    operators: int | None  # How many operator calls those matches take.
    matches_after_the_others: int | None  # The matches that remain after the earlier suggestions have taken theirs.
    goes_first: bool  # Whether the entry must go first, because the table already takes some of its nodes.
    costs: dict[str, int]  # How many matches each existing entry loses.
    takes_its_nodes: bool | None  # Whether the entry matches the nodes that it was made for.
    error: str | None  # Why the entry could not be counted.
    work: int  # The estimated work that it takes off the host, with the earlier suggestions added too.
    work_formula: str | None = optional("work_formula", type(None))  # If a size has no value; `work` counts it as 1.


@dataclass
class SuggestReport(Report):
    """`suggest --json`, and the result of `passlens.suggest`."""

    target: str  # What the entries' names begin with.
    suggestions: list[Suggestion]  # The entries, in the order in which to add them.
    work: int  # The estimated work of the whole module, of which each entry's `work` is a share.
    sizes: list[SymbolicSize] = optional("sizes")  # The symbolic sizes that the work depends on.


def suggest_report(
    analysis: TraceAnalysis, made: list[suggestions.Suggestion], target: str, whole: Amount
) -> SuggestReport:
    listed = [
        Suggestion(
            name=suggestion.name,
            python=suggestion.python,
            matches=suggestion.matches,
            operators=None if suggestion.matches is None else suggestion.matches * len(suggestion.ops),
            matches_after_the_others=suggestion.matches_after_the_others,
            goes_first=suggestion.goes_first,
            costs=dict(suggestion.costs),
            takes_its_nodes=suggestion.takes_its_site,
            error=suggestion.error or None,
            work=suggestion.work.estimate,
            work_formula=suggestion.work.formula,
        )
        for suggestion in made
    ]
    return SuggestReport(*header(analysis), target, listed, whole.estimate, sizes=sizes_of([whole]))
