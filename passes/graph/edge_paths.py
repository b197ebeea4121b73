"""Edges between operators, seen through the tuples, fields and branches that only hand a value on."""

from __future__ import annotations

from collections.abc import Iterator

from passlens.passes.graph.graph import Graph
from passlens.passes.trace import CALLS, NodeKind

EdgePath = tuple[int, ...]  # a call, what hands its value on, and the node that takes it
_HANDS_ON = {NodeKind.TUPLE, NodeKind.FIELD, NodeKind.IF, NodeKind.MATCH, NodeKind.MATCH_CAST, NodeKind.IDENTITY}


def paths_into(graph: Graph, user: int) -> Iterator[EdgePath]:
    """One for each value that it takes from a call."""
    nodes, seen = graph.nodes, set()
    pending: list[EdgePath] = [(each, user) for each in reversed(nodes[user].inputs)]
    while pending:
        edge_path = pending.pop()
        node, taker = nodes[edge_path[0]], nodes[edge_path[1]]
        field = taker.raw.index if taker.kind is NodeKind.FIELD else None
        if (edge_path[0], field) in seen:
            continue
        seen.add((edge_path[0], field))
        if node.kind in CALLS:
            yield edge_path
        elif node.kind in _HANDS_ON:
            taken = node.inputs[field : field + 1] if node.kind is NodeKind.TUPLE and field is not None else node.inputs
            pending += [(each, *edge_path) for each in reversed(taken)]


def all_edge_paths(graph: Graph) -> Iterator[EdgePath]:
    return (
        edge_path
        for user, node in enumerate(graph.nodes)
        if node.kind in CALLS
        for edge_path in paths_into(graph, user)
    )


def value_on(graph: Graph, edge_path: EdgePath) -> int:
    """The call's result, or the field of it that is taken."""
    return edge_path[1] if graph.nodes[edge_path[1]].kind is NodeKind.FIELD else edge_path[0]
