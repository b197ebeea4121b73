"""The part of a comment that says what a change did to offloading."""

from __future__ import annotations

from passlens.passes.analysis.offload.comparison import OffloadChange
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import plural
from passlens.viz.diagram.diagram import group_id
from passlens.viz.diagram.view import ViewRequest
from passlens.viz.reports import offload
from passlens.viz.reports.markdown import code, table, words

MAX_NEW_COMPOSITES = 8
LISTED_GROUPS = 8


def table_change(after: TraceAnalysis, change: OffloadChange) -> tuple[list[str], dict[str, ViewRequest]]:
    """Lines of Markdown, and by their titles the pictures of the new composites."""
    entries = [each for each in change.entries if each.before or each.after or each.before != each.after]
    matches = [
        [code(each.name) + " (edited)" * each.is_edited, *map(offload.count_text, each[1:3])] for each in entries
    ]
    lines = [f"### {offload.change_line(change)}", *table(["", "before", "after"], offload.change_rows(change))]
    lines += table(["matches", "before", "after"], matches)
    lines += table(["on the host", "before", "after"], [[code(op), str(had), str(has)] for op, had, has in change.host])
    placements = change.after.placements
    left = [
        [
            code(each.op),
            str(len(each.names)),
            each.decision.cause,
            words(offload.decision_words(after, placements, each.op, each.decision)),
        ]
        for each in change.after.host
    ]
    lines += table(["still on the host", "count", "cause", "why"], left, LISTED_GROUPS)
    if (rest := len(change.new_composites) - MAX_NEW_COMPOSITES) > 0:
        lines += ["", f"Not drawn: {plural(rest, 'more new composite')}."]
    pictures = {
        f"{group.title}, new composite {number}": ViewRequest(
            step=placements.path, function=graph.function, around=group_id(group), weights=True
        )
        for number, (graph, group) in enumerate(change.new_composites[:MAX_NEW_COMPOSITES], 1)
    }
    return lines, pictures
