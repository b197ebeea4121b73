"""Edges between operators, followed through the tuples, fields and branches that only pass a value on."""

from __future__ import annotations

from collections.abc import Iterator

from passlens.passes.graph.graph import Graph
from passlens.passes.trace import CALLS, NodeKind

EdgePath = tuple[int, ...]  # the producing call, the nodes that pass its value on, and the user
_PASS_THROUGH = {NodeKind.TUPLE, NodeKind.FIELD, NodeKind.IF, NodeKind.MATCH, NodeKind.MATCH_CAST, NodeKind.IDENTITY}


def paths_into(graph: Graph, user: int) -> Iterator[EdgePath]:
    """One path for each value that `user` takes from a call."""
    nodes, seen = graph.nodes, set()
    pending: list[EdgePath] = [(operand, user) for operand in reversed(nodes[user].inputs)]
    while pending:
        path = pending.pop()
        node, consumer = nodes[path[0]], nodes[path[1]]
        field = consumer.raw.index if consumer.kind is NodeKind.FIELD else None
        if (path[0], field) in seen:
            continue
        seen.add((path[0], field))
        if node.kind in CALLS:
            yield path
        elif node.kind in _PASS_THROUGH:
            operands = (
                node.inputs[field : field + 1] if node.kind is NodeKind.TUPLE and field is not None else node.inputs
            )
            pending += [(operand, *path) for operand in reversed(operands)]


def all_edge_paths(graph: Graph) -> Iterator[EdgePath]:
    return (path for user, node in enumerate(graph.nodes) if node.kind in CALLS for path in paths_into(graph, user))


def value_on(graph: Graph, path: EdgePath) -> int:
    """The call's result, or the field of it that is taken."""
    return path[1] if graph.nodes[path[1]].kind is NodeKind.FIELD else path[0]
