"""The JSON of `suggest`."""

from __future__ import annotations

from dataclasses import dataclass

from passlens.passes.analysis.offload import suggestions
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.reports.json.common import JsonObject, Report, header


@dataclass
class Suggestion(JsonObject):
    """A new entry for the table. Its counts come from TVM, and are null for a saved trace."""

    name: str  # The entry's name, without the target.
    python: str  # Python that defines `pattern`.
    matches: int | None  # The entry's matches, when it alone is added to the table.
    operators: int | None  # How many operator calls those matches take.
    matches_after_the_others: int | None  # The matches that remain after the earlier suggestions have taken theirs.
    goes_first: bool  # Whether the entry must go first, because the table already takes some of its nodes.
    costs: dict[str, int]  # How many matches each existing entry loses.
    takes_its_nodes: bool | None  # Whether the entry matches the nodes that it was made for.
    error: str | None  # Why the entry could not be counted.


@dataclass
class SuggestReport(Report):
    """`suggest --json`, and the result of `passlens.suggest`."""

    target: str  # What the entries' names begin with.
    suggestions: list[Suggestion]  # The entries, in the order in which to add them.


def suggest_report(analysis: TraceAnalysis, made: list[suggestions.Suggestion], target: str) -> SuggestReport:
    listed = [
        Suggestion(
            name=suggestion.name,
            python=suggestion.python,
            matches=suggestion.matches,
            operators=None if suggestion.matches is None else suggestion.matches * suggestion.size,
            matches_after_the_others=suggestion.matches_after_the_others,
            goes_first=suggestion.goes_first,
            costs=dict(suggestion.costs),
            takes_its_nodes=suggestion.takes_its_site,
            error=suggestion.error or None,
        )
        for suggestion in made
    ]
    return SuggestReport(*header(analysis), target, listed)
