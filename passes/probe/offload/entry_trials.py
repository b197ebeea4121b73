"""Counts, with real TVM, the matches that a new entry would have in a table."""

from __future__ import annotations

from typing import Any

from ...protocol.kinds import Phase
from ...protocol.records import Activity
from ...protocol.requests import EntryMatches, NewEntry, TryEntries
from .. import compat
from ..children import Death, Worker
from ..error_text import error_text
from ..patterns.pass_rules import PassRules
from ..patterns.replay import EntryInput, own_check
from ..scopes import Scopes
from ..snapshots import Snapshots
from ..table import Entry, Table

MAX_SECONDS = 300  # for one entry


def try_entries(
    request: TryEntries, mod: Any, table: Table, rules: PassRules, snapshots: Snapshots
) -> list[EntryMatches]:
    """Tries each entry by itself, ahead of the table or after it."""
    order = list(compat.functions_of(mod))

    def apply(current: EntryInput, entries: list[Entry]) -> tuple[EntryInput, list[int]]:
        counts = []
        for entry in entries:
            current, count = current.after(entry, own_check(entry), table.options, order)
            counts.append(count)
        return current, counts

    together: EntryInput

    def attempt(number: int, new: NewEntry) -> EntryMatches:
        nonlocal together
        names: dict[str, Any] = {}
        exec(new.python, names)
        entry = Entry(new.name, names["pattern"])
        result, [matches] = apply(first if new.goes_first else last, [entry])
        result, counts = apply(result, table.entries) if new.goes_first else (result, usual)
        tried = EntryMatches(matches, matches, [after - before for before, after in zip(usual, counts)])
        together, [tried.matches_after_the_others] = apply(together, [entry]) if number else (result, [matches])
        if request.keeps_results:
            tried.snapshot = snapshots.take_aside(result.mod)
        return tried

    def answer(number: int) -> EntryMatches:
        try:
            return attempt(number, request.entries[number])
        except Exception as error:  # noqa: BLE001 - the user's checks run inside
            return EntryMatches(error=error_text(error))

    snapshots.channel.send(Activity(Phase.SUGGESTING))
    with Scopes.current().entered(), rules.dialect.diagnostics():
        first = EntryInput(rules.dialect.typed(compat.copy_module(mod)), rules, snapshots.values)
        last, usual = apply(first, table.entries)
        together = last
        with Worker(answer) as worker:
            answers = [worker.ask(number, MAX_SECONDS) for number in range(len(request.entries))]
    return [EntryMatches(error=f"The trial {tried}.") if isinstance(tried, Death) else tried for tried in answers]
