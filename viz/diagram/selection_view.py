"""Cuts a view down to the selection and its neighbours."""

from __future__ import annotations

import dataclasses

from passlens.passes.trace import BadInput, plain
from passlens.viz.diagram import folding
from passlens.viz.diagram.diagram import group_id
from passlens.viz.diagram.diff_view import with_partners
from passlens.viz.diagram.view import View, ViewRequest

MAX_NODES = 40


def around_selection(view: View, request: ViewRequest) -> View:
    diagrams = [pane.diagram for pane in view.panes]
    side = 0 if request.is_around_left else len(diagrams) - 1
    if not (chosen := diagrams[side].members_of(request.around or "")):
        raise BadInput("The selection is not in this picture.")
    if len(chosen) == 1:  # several nodes need no chip: their group's box sets them apart
        node = diagrams[side].nodes[min(chosen)]
        node.chips = [*node.chips, ("selected", "chip.note")]
    keep = [folding.surroundings(diagram, chosen) if at == side else set() for at, diagram in enumerate(diagrams)]
    if len(diagrams) > 1:
        keep = with_partners(diagrams, keep, (view.pairs, {right: left for left, right in view.pairs.items()}))
    excerpts = [folding.with_ends_only(folding.excerpt(*pair), MAX_NODES) for pair in zip(diagrams, keep)]
    panes = [dataclasses.replace(pane, diagram=excerpt) for pane, excerpt in zip(view.panes, excerpts)]
    left_out = ["Only the selection and its neighbours are drawn.", *view.left_out]
    view = dataclasses.replace(view, panes=panes, left_out=left_out)
    groups = drawn.graph.groups if (drawn := panes[side].drawn) and not view.diff else []
    if group := next((group for group in groups if group_id(group) == request.around), None):
        count = sum(other.title == group.title and other.kind is group.kind for other in groups)
        view.heading = group.title or view.heading
        view.caption = [plain(f"{'The only one' if count == 1 else f'One of {count}'} in @{view.function}.")]
    return view
