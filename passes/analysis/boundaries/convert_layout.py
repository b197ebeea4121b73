"""Why ConvertLayout transformed a value back to its old layout."""

from __future__ import annotations

from collections.abc import Iterator

from passlens.passes.analysis.boundaries.before_after import BeforeAfter
from passlens.passes.analysis.boundaries.reasons import Boundary, FunctionReport, NodeRef, Reason
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.graph.edge_paths import EdgePath, paths_into
from passlens.passes.graph.graph import GroupKind
from passlens.passes.protocol.boundaries import PassFacts, Trait
from passlens.passes.trace import CALLS, Binding, DialectName, NodeKind, unquoted

TRANSFORMS = ("layout_transform", "relax.layout_transform", "relax.permute_dims")


def explain_layouts(sides: BeforeAfter, facts: PassFacts | None) -> FunctionReport:
    """Each boundary runs from a converted operator, through the transform, to the user that needs the old layout."""
    boundaries = []
    for incoming in _paths_into_back_transforms(sides):
        for outgoing in _paths_to_users(sides, incoming[-1]):
            path = (*incoming, *outgoing[1:])
            boundaries.append(Boundary(sides.after, path, _reason(sides, facts, path, incoming[-1])))
    return FunctionReport(boundaries)


def _paths_into_back_transforms(sides: BeforeAfter) -> list[EdgePath]:
    """The edge into each transform that the pass added to restore an old layout."""
    converted, back = set[int](), []
    for index, node in enumerate(sides.after.nodes):
        is_added = node.op in TRANSFORMS and index not in sides.to_before
        into = next(paths_into(sides.after, index), None) if is_added else None
        if into and into[0] in converted and _has_old_shape(sides, into):
            back.append(into)
        elif is_added or any(operand in converted for operand in node.inputs):
            converted.add(index)
    return back


def _has_old_shape(sides: BeforeAfter, edge_path: EdgePath) -> bool:
    """Between two converted operators, a transform may lead to a third layout."""
    if len(edge_path) > 2 or edge_path[0] not in sides.to_before:
        return True
    old, new = sides.before.nodes[sides.to_before[edge_path[0]]].raw.type, sides.after.nodes[edge_path[-1]].raw.type
    return not old or sides.trace.type_text(old) == sides.trace.type_text(new)


def _paths_to_users(sides: BeforeAfter, transform: int) -> Iterator[EdgePath]:
    graph, pending = sides.after, list[EdgePath]([(transform,)])
    for edge_path in pending:  # grows
        for user in graph.users[edge_path[-1]]:
            if graph.nodes[user].kind in (NodeKind.TUPLE, NodeKind.FIELD):
                pending.append((*edge_path, user))
            else:
                yield *edge_path, user


def _reason(sides: BeforeAfter, facts: PassFacts | None, edge_path: EdgePath, transform: int) -> Reason:
    graph, user = sides.after, sides.after.nodes[edge_path[-1]]
    attrs = sides.trace.attrs_of(graph.nodes[transform].raw.attrs)
    layouts = tuple(unquoted(attrs[key]) for key in ("src_layout", "dst_layout") if key in attrs)
    return Reason(
        _rule(sides, facts, edge_path), at=NodeRef(transform, graph.nodes[transform].op), names=(user.op, *layouts)
    )


def _rule(sides: BeforeAfter, facts: PassFacts | None, edge_path: EdgePath) -> Rule:
    graph, user = sides.after, sides.after.nodes[edge_path[-1]]
    if user.kind not in CALLS or any(graph.nodes[index].bound is Binding.PLAIN for index in edge_path[1:-1]):
        return Rule.KEEPS_RESULT
    entered = set(graph.enclosing(user.group)) - set(graph.enclosing(graph.nodes[edge_path[-2]].group))
    if user.kind is NodeKind.APPLY or any(graph.groups[group].kind is not GroupKind.DATAFLOW for group in entered):
        return Rule.IS_FUNCTION
    if facts is None:
        return Rule.NOT_RECORDED
    if not facts.has(user.op, Trait.INFERS_LAYOUT):
        return Rule.NO_LAYOUT_RULE
    return Rule.NOT_DESIRED if is_left_out(sides, facts, edge_path[-1]) else Rule.WANTS_OLD_LAYOUT


def is_left_out(sides: BeforeAfter, facts: PassFacts, index: int) -> bool:
    """Whether `desired_layouts` lacks the entry that this operator needs in order to be converted."""
    node = sides.after.nodes[index]
    has_own = "data_layout" in sides.trace.attrs_of(node.raw.attrs)
    can_convert = sides.trace.dialect is DialectName.RELAX or facts.has(node.op, Trait.CONVERTS_LAYOUT)
    return has_own and can_convert and facts.layouts is not None and node.op not in facts.layouts
