"""Counts, with real TVM, the matches that a new entry would have in a table."""

from __future__ import annotations

import functools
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
    """Tries each entry after the request's earlier ones, and by itself. It goes ahead of the table or after it."""
    order = list(compat.functions_of(mod))
    raising: list[Entry] = []  # the table's entries that raise with nothing added. They are left out

    def apply(current: EntryInput, entries: list[Entry]) -> tuple[EntryInput, list[int]]:
        counts = []
        for entry in entries:
            count = 0
            if not any(entry is other for other in raising):
                current, count = current.after(entry, own_check(entry), table.options, order)
            counts.append(count)
        return current, counts

    def with_table_alone() -> tuple[EntryInput, list[int]]:
        current, counts = first, []
        for entry in table.entries:
            try:
                current, [count] = apply(current, [entry])
            except Exception:  # noqa: BLE001 - the user's checks run inside
                raising.append(entry)
                count = 0
            counts.append(count)
        return current, counts

    @functools.lru_cache(4)  # enough to keep the table's result and the latest one with new entries
    def with_entries(numbers: tuple[int, ...]) -> tuple[EntryInput, list[int]]:
        """The result, and the matches of the table's entries and then of these."""
        if not numbers:
            return with_table_alone()
        *earlier, number = numbers
        entry = _entry_of(request.entries[number])
        if request.entries[number].goes_first:
            result, [matches, *counts] = apply(first, [entry, *table.entries])
        else:
            before, counts = with_entries(tuple(earlier))
            result, [matches] = apply(before, [entry])
        return result, [*counts, matches]

    def attempt(numbers: tuple[int, ...]) -> EntryMatches:
        try:
            counts = with_entries(numbers)[1]
        except Exception as error:  # noqa: BLE001 - the user's checks run inside
            return EntryMatches(error=error_text(error))
        gains = [after - before for before, after in zip(usual, counts)]
        return EntryMatches(None, counts[-1], gains, [entry.name for entry in raising])

    def answer(question: tuple[tuple[int, ...], bool]) -> EntryMatches:
        numbers, wants_module = question
        if wants_module:
            return EntryMatches(snapshot=snapshots.take_aside(with_entries(numbers)[0].mod))
        return attempt(numbers)

    def ask(numbers: tuple[int, ...], wants_module: bool = False) -> EntryMatches:
        tried = worker.ask((numbers, wants_module), MAX_SECONDS)
        return EntryMatches(error=f"The trial {tried}.") if isinstance(tried, Death) else tried

    snapshots.channel.send(Activity(Phase.SUGGESTING))
    answers: list[EntryMatches] = []
    added: tuple[int, ...] = ()  # a worker that replaces a crashed one applies these again
    with Scopes.current().entered(), rules.dialect.diagnostics():
        first = EntryInput(rules.dialect.typed(compat.copy_module(mod)), rules, snapshots.values)
        usual = with_entries(())[1]
        with Worker(answer) as worker:
            for number in range(len(request.entries)):
                answers.append(ask((*added, number)))
                if not answers[-1].error:
                    added, alone = (*added, number), ask((number,))
                    answers[-1].matches = None if alone.error else alone.matches_after_the_others
            answers[-1].snapshot = ask(added, wants_module=True).snapshot
    return answers


def _entry_of(new: NewEntry) -> Entry:
    names: dict[str, Any] = {}
    exec(new.python, names)
    return Entry(new.name, names["pattern"])
