"""Counts, with real TVM, the matches that a new entry would have in a table."""

from __future__ import annotations

from typing import Any

import tvm

from ...protocol.job import EntryTrial, NewEntry
from ...protocol.kinds import Phase
from ...protocol.records import Activity, EntryTried
from .. import compat
from ..children import Death, Worker
from ..error_text import error_text
from ..patterns.pass_rules import PassRules
from ..patterns.replay import EntryInput, own_check
from ..snapshots import Snapshots
from ..table import Entry, Table

MAX_SECONDS = 300  # for one entry


def try_entries(trial: EntryTrial, mod: Any, table: Table, rules: PassRules, snapshots: Snapshots) -> None:
    """Each by itself, ahead of the table or after it."""
    order = list(compat.functions_of(mod))

    def apply(given: EntryInput, entries: list[Entry]) -> tuple[EntryInput, list[int]]:
        counts = []
        for entry in entries:
            given, count = given.after(entry, own_check(entry), table.options, order)
            counts.append(count)
        return given, counts

    together: EntryInput

    def attempt(number: int, new: NewEntry) -> EntryTried:
        nonlocal together
        names: dict[str, Any] = {}
        exec(new.python, names)
        entry = Entry(new.name, names["pattern"])
        result, [matches] = apply(first if new.goes_first else last, [entry])
        result, counts = apply(result, table.entries) if new.goes_first else (result, usual)
        tried = EntryTried(number, matches, matches, [after - before for before, after in zip(usual, counts)])
        together, [tried.matches_after_the_others] = apply(together, [entry]) if number else (result, [matches])
        if trial.keeps_results:
            tried.result = snapshots.take_aside(result.mod)
        return tried

    def answer(number: int) -> EntryTried:
        try:
            return attempt(number, trial.entries[number])
        except Exception as error:  # noqa: BLE001 - the user's checks run inside
            return EntryTried(number, error=error_text(error))

    snapshots.channel.send(Activity(Phase.SUGGESTING))
    with tvm.transform.PassContext(**compat.context_settings()), rules.dialect.diagnostics():
        first = EntryInput(rules.dialect.typed(compat.copy_module(mod)), rules, snapshots.values)
        last, usual = apply(first, table.entries)
        together = last
        with Worker(answer) as worker:
            for number in range(len(trial.entries)):
                tried = worker.ask(number, MAX_SECONDS)
                snapshots.channel.send(
                    EntryTried(number, error=f"The trial {tried}.") if isinstance(tried, Death) else tried
                )
