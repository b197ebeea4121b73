"""The part of a comment that says what a change did to offloading."""

from __future__ import annotations

import itertools

from msgspec.structs import replace

from passlens.passes.analysis.offload.comparison import EntryChange, OffloadChange
from passlens.passes.analysis.offload.coverage import Coverage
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
MAX_UNMATCHED_NEW_ENTRIES = 3  # more are a whole new table, and are folded
NAMED_OPERATORS = 3
_OF_COMPOSITES = {Regrouping(GroupKind.COMPOSITE, event) for event in GroupEvent}


def table_change(compared: TraceAnalysis, change: OffloadChange) -> Section:
    """Its pictures are of the second run: each new composite, or else a site that an entry has gained or lost."""
    totals, entries = offload.change_rows(change), _changed_entries(change)
    lines = table(["", "before", "after"], [row for row in totals if row[1] != row[2]])
    for note in size_notes([change.before.total.work, change.after.total.work]):
        lines += ["", words(plain(note))]
    lines += top_of_table(["matches", "before", "after"], _match_rows(entries))
    host = [[code(op), str(had), str(has)] for op, had, has in change.host]
    lines += top_of_table(["on the host", "before", "after"], host)
    if (rest := len(change.new_composites) - MAX_NEW_COMPOSITES) > 0:
        lines += ["", f"Not drawn: {plural(rest, 'more new composite')}."]
    unchanged = _unchanged(totals, [entry for entry in change.entries if entry not in entries])
    folded = [*_still_on_the_host(compared.sides[1], change.after), *unchanged]
    return Section(_opening(change), lines, folded, _new_composites(change) or _gained_or_lost_sites(compared))


def _changed_entries(change: OffloadChange) -> list[EntryChange]:
    changed = [entry for entry in change.entries if (entry.before or 0) != (entry.after or 0) or entry.is_edited]
    unmatched = [entry for entry in change.entries if entry.before is None and entry.after == 0]
    return changed + unmatched if len(unmatched) <= MAX_UNMATCHED_NEW_ENTRIES else changed


def _unchanged(totals: list[list[str]], entries: list[EntryChange]) -> list[str]:
    lines = table(["", "before", "after"], [row for row in totals if row[1] == row[2]])
    lines += table(["matches", "before", "after"], _match_rows([entry for entry in entries if entry.after]))
    if unmatched := [code(entry.name) for entry in entries if not entry.after]:
        lines += ["", f"No match before or after: {', '.join(unmatched)}."]
    return details("What did not change", lines)


def _still_on_the_host(analysis: TraceAnalysis, coverage: Coverage) -> list[str]:
    rows = [
        [
            ", ".join(code(group.op) for group in row.groups),
            str(row.count),
            words(host_title(row.decision)),
            words(offload.decision_words(analysis, coverage.placements, row.first.op, row.decision)),
        ]
        for row in coverage.host_rows
    ]
    summary = f"What is still on the host, and why ({plural(coverage.on_host.operators, 'operator')})"
    return details(summary, table(["on the host", "count", "cause", "why"], rows))


def _new_composites(change: OffloadChange) -> dict[str, ViewRequest]:
    at_the_end = ViewRequest(step=change.after.placements.path, extent=Extent.SELECTION, weights=True)
    return {
        f"{group.title}, new composite {number}": replace(
            at_the_end, function=graph.function, selected=((group_id(group),),)
        )
        for number, (graph, group) in enumerate(change.new_composites[:MAX_NEW_COMPOSITES], 1)
    }


def _gained_or_lost_sites(compared: TraceAnalysis) -> dict[str, ViewRequest]:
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
    difference = plural(abs(after - before), "more operator" if after > before else "fewer operator")
    host = f"{difference} on the host" if before != after else f"as many operators on the host as before, {after:,}"
    moves = sorted(change.host, key=lambda row: row[2] < row[1])
    named = [f"{code(op)} {new - old:+,}" for op, old, new in moves[:NAMED_OPERATORS]]
    kinds = f" ({', '.join(named + ['…'] * (len(moves) > NAMED_OPERATORS))})" if moves else ""
    regions = f", and regions go from {had:,} to {has:,}" if had != has else ""
    return f"This change leaves {host}{kinds}{regions}."
