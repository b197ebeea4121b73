"""The part of a comment that says what a change did to offloading."""

from __future__ import annotations

import itertools

from passlens.passes.analysis.offload.comparison import EntryChange, OffloadChange
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.change import GroupEvent, Regrouping
from passlens.passes.graph.graph import GroupKind
from passlens.passes.trace import plain, plural
from passlens.viz.diagram.diagram import group_id
from passlens.viz.diagram.view import Extent, ViewRequest
from passlens.viz.export.section import Section
from passlens.viz.reports import offload
from passlens.viz.reports.amounts import size_notes
from passlens.viz.reports.markdown import code, details, table, top_of_table, words
from passlens.viz.reports.titles import host_title

MAX_NEW_COMPOSITES = 8
MAX_IDLE_ENTRIES = 3  # new entries with no match; more are a whole new table, and are folded
NAMED_OPERATORS = 3
_OF_COMPOSITES = {Regrouping(GroupKind.COMPOSITE, event) for event in GroupEvent}


def table_change(compared: TraceAnalysis, change: OffloadChange) -> Section:
    """Its pictures are of the second run: each new composite, or else a site that an entry has gained or lost."""
    after, totals = compared.sides[1], offload.change_rows(change)
    lines = table(["", "before", "after"], [row for row in totals if row[1] != row[2]])
    for note in size_notes([change.before.total.work, change.after.total.work]):
        lines += ["", words(plain(note))]
    moved = [entry for entry in change.entries if (entry.before or 0) != (entry.after or 0) or entry.is_edited]
    idle = [entry for entry in change.entries if entry.before is None and entry.after == 0]
    shown = moved + idle if len(idle) <= MAX_IDLE_ENTRIES else moved
    lines += top_of_table(["matches", "before", "after"], _match_rows(shown))
    host = [[code(op), str(had), str(has)] for op, had, has in change.host]
    lines += top_of_table(["on the host", "before", "after"], host)
    same = table(["", "before", "after"], [row for row in totals if row[1] == row[2]])
    same += table(
        ["matches", "before", "after"], _match_rows([e for e in change.entries if e.after and e not in shown])
    )
    if unmatched := {code(entry.name): None for entry in change.entries if not entry.after and entry not in shown}:
        same += ["", f"No match before or after: {', '.join(unmatched)}."]
    placements = change.after.placements
    left = [
        [
            ", ".join(code(group.op) for group in row.groups),
            str(row.count),
            words(host_title(row.decision)),
            words(offload.decision_words(after, placements, row.first.op, row.decision)),
        ]
        for row in change.after.host_rows
    ]
    still = f"What is still on the host, and why ({plural(change.after.on_host.operators, 'operator')})"
    folded = details(still, table(["on the host", "count", "cause", "why"], left))
    if (rest := len(change.new_composites) - MAX_NEW_COMPOSITES) > 0:
        lines += ["", f"Not drawn: {plural(rest, 'more new composite')}."]
    pictures = {
        f"{group.title}, new composite {number}": ViewRequest(
            step=placements.path,
            function=graph.function,
            extent=Extent.SELECTION,
            selected=((group_id(group),),),
            weights=True,
        )
        for number, (graph, group) in enumerate(change.new_composites[:MAX_NEW_COMPOSITES], 1)
    }
    return Section(
        _opening(change), lines, [*folded, *details("What did not change", same)], pictures or _moved(compared)
    )


def _moved(compared: TraceAnalysis) -> dict[str, ViewRequest]:
    diff = compared.diff(compared.find(compared.first_comparison())[0])
    steps = [path for path, step in compared.sides[1].top_level if step.after == diff.right]
    pictures = {}
    for change in diff.causes:
        if steps and change.drawn_in and change.right and change.regrouping in _OF_COMPOSITES:
            graph, group = diff.graph_diff(change.drawn_in).graphs[1], change.groups[1]
            keys = [graph.nodes[at].id for at in change.right] if group is None else [group_id(graph.groups[group])]
            pictures[f"{change.name}, a {'lost' if group is None else 'new'} site"] = ViewRequest(
                step=steps[-1], function=change.drawn_in, extent=Extent.SELECTION, selected=(tuple(keys),)
            )
    return dict(itertools.islice(pictures.items(), MAX_NEW_COMPOSITES))


def _match_rows(entries: list[EntryChange]) -> list[list[str]]:
    return [
        [code(entry.name) + (" (edited)" if entry.is_edited else ""), *map(offload.count_text, entry[1:3])]
        for entry in entries
    ]


def _opening(change: OffloadChange) -> str:
    """Operators that come onto the host are named first, since they are what a reviewer must accept."""
    before, after = (side.on_host.operators for side in (change.before, change.after))
    had, has = (side.regions.total() for side in (change.before, change.after))
    difference = f"{abs(after - before):,} {'more' if after > before else 'fewer'} operator"
    difference += "" if abs(after - before) == 1 else "s"
    host = f"{difference} on the host" if before != after else f"as many operators on the host as before, {after:,}"
    moves = sorted(change.host, key=lambda row: row[2] < row[1])
    named = [f"{code(op)} {new - old:+,}" for op, old, new in moves[:NAMED_OPERATORS]]
    kinds = f" ({', '.join(named + ['…'] * (len(moves) > NAMED_OPERATORS))})" if moves else ""
    regions = f", and regions go from {had:,} to {has:,}" if had != has else ""
    return f"This change leaves {host}{kinds}{regions}."
