"""The part of a comment that says what a change did to offloading."""

from __future__ import annotations

from passlens.passes.analysis.offload.comparison import OffloadChange
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import plain, plural
from passlens.viz.diagram.diagram import group_id
from passlens.viz.diagram.view import Extent, ViewRequest
from passlens.viz.reports import offload
from passlens.viz.reports.amounts import size_notes
from passlens.viz.reports.markdown import code, table, words
from passlens.viz.reports.titles import host_title

MAX_NEW_COMPOSITES = 8
LISTED_GROUPS = 8


def table_change(after: TraceAnalysis, change: OffloadChange) -> tuple[list[str], dict[str, ViewRequest]]:
    """The Markdown lines, and a picture of each new composite by its title."""
    entries = [entry for entry in change.entries if entry.before or entry.after or entry.before != entry.after]
    matches = [
        [code(entry.name) + (" (edited)" if entry.is_edited else ""), *map(offload.count_text, entry[1:3])]
        for entry in entries
    ]
    lines = [f"### {offload.change_line(change)}", *table(["", "before", "after"], offload.change_rows(change))]
    for note in size_notes([change.before.total.work, change.after.total.work]):
        lines += ["", words(plain(note))]
    lines += table(["matches", "before", "after"], matches)
    lines += table(["on the host", "before", "after"], [[code(op), str(had), str(has)] for op, had, has in change.host])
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
    lines += table(["still on the host", "count", "cause", "why"], left, LISTED_GROUPS)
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
    return lines, pictures
