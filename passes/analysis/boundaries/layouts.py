"""Which operator made ConvertLayout transform a value back."""

from __future__ import annotations

from collections.abc import Iterator

from passlens.passes.analysis.boundaries.reasons import Boundary, NodeRef, Reading, Reason
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.analysis.boundaries.sides import Sides
from passlens.passes.graph.edge_paths import EdgePath, paths_into
from passlens.passes.graph.graph import GroupKind
from passlens.passes.protocol.boundaries import PassFacts, Trait
from passlens.passes.trace import CALLS, Binding, DialectName, NodeKind, unquoted

TRANSFORMS = ("layout_transform", "relax.layout_transform", "relax.permute_dims")


def read_layouts(sides: Sides, facts: PassFacts | None) -> Reading:
    """A way goes from a converted operator, through the transform, to what wanted the old layout."""
    edge_paths = [
        (into[-1], (*into, *on[1:])) for into in _edge_paths_back(sides) for on in _edge_paths_on(sides, into[-1])
    ]
    return Reading(
        [
            Boundary(sides.result, edge_path, _reason(sides, facts, edge_path, transform))
            for transform, edge_path in edge_paths
        ]
    )


def _edge_paths_back(sides: Sides) -> list[EdgePath]:
    """Into the transforms that end a stretch in a new layout."""
    converted, back = set[int](), []
    for index, node in enumerate(sides.result.nodes):
        is_added = node.op in TRANSFORMS and index not in sides.earlier
        into = next(paths_into(sides.result, index), None) if is_added else None
        if into and into[0] in converted and _has_old_shape(sides, into):
            back.append(into)
        elif is_added or any(each in converted for each in node.inputs):
            converted.add(index)
    return back


def _has_old_shape(sides: Sides, edge_path: EdgePath) -> bool:
    """Between two converted operators, a transform may lead to a third layout."""
    if len(edge_path) > 2 or edge_path[0] not in sides.earlier:
        return True
    old, new = sides.given.nodes[sides.earlier[edge_path[0]]].raw.type, sides.result.nodes[edge_path[-1]].raw.type
    return not old or sides.trace.type_text(old) == sides.trace.type_text(new)


def _edge_paths_on(sides: Sides, transform: int) -> Iterator[EdgePath]:
    graph, pending = sides.result, list[EdgePath]([(transform,)])
    for edge_path in pending:  # grows
        for user in graph.users[edge_path[-1]]:
            if graph.nodes[user].kind in (NodeKind.TUPLE, NodeKind.FIELD):
                pending.append((*edge_path, user))
            else:
                yield *edge_path, user


def _reason(sides: Sides, facts: PassFacts | None, edge_path: EdgePath, transform: int) -> Reason:
    graph, user = sides.result, sides.result.nodes[edge_path[-1]]
    attrs = sides.trace.attrs_of(graph.nodes[transform].raw.attrs)
    layouts = tuple(unquoted(attrs[key]) for key in ("src_layout", "dst_layout") if key in attrs)
    return Reason(
        _rule(sides, facts, edge_path), at=NodeRef(transform, graph.nodes[transform].op), names=(user.op, *layouts)
    )


def _rule(sides: Sides, facts: PassFacts | None, edge_path: EdgePath) -> Rule:
    graph, user = sides.result, sides.result.nodes[edge_path[-1]]
    if user.kind not in CALLS or any(graph.nodes[each].bound is Binding.PLAIN for each in edge_path[1:-1]):
        return Rule.KEEPS_RESULT
    entered = set(graph.enclosing(user.group)) - set(graph.enclosing(graph.nodes[edge_path[-2]].group))
    if user.kind is NodeKind.APPLY or any(graph.groups[each].kind is not GroupKind.DATAFLOW for each in entered):
        return Rule.IS_FUNCTION
    if facts is None:
        return Rule.NOT_RECORDED
    if not facts.has(user.op, Trait.INFERS_LAYOUT):
        return Rule.NO_LAYOUT_RULE
    return Rule.NOT_DESIRED if is_left_out(sides, facts, edge_path[-1]) else Rule.WANTS_OLD_LAYOUT


def is_left_out(sides: Sides, facts: PassFacts, index: int) -> bool:
    """Whether it has a layout of its own, which only an entry in `desired_layouts` changes."""
    node = sides.result.nodes[index]
    has_own = "data_layout" in sides.trace.attrs_of(node.raw.attrs)
    can_convert = sides.trace.dialect is DialectName.RELAX or facts.has(node.op, Trait.CONVERTS_LAYOUT)
    return has_own and can_convert and facts.layouts is not None and node.op not in facts.layouts
