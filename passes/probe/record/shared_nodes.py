"""Why TVM finds two modules different although each of their functions is equal.

TVM pairs the nodes of two modules one to one, across all functions. So a node that two functions share does not equal
two copies of that node. A snapshot stores each function by itself, and cannot show this.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ...protocol.ir import Node, SharedNodes
from ...protocol.kinds import LEAVES, NodeKind
from .. import compat
from ..names import original_name
from ..snapshots import Snapshots

_TITLES = {NodeKind.APPLY: "call", NodeKind.PARAM: "parameter"}


class _Use(NamedTuple):
    function: str
    node: Node
    owner: str  # the first function that holds this very node


def shared_nodes(snapshots: Snapshots, before: Any, after: Any) -> list[SharedNodes]:
    """Empty if some function differs, which explains the difference already."""
    old, new = compat.functions_of(before), compat.functions_of(after)
    graphs = sorted(name for name in old if isinstance(old[name], snapshots.dialect.function_class))
    if len(graphs) < 2 or old.keys() != new.keys():
        return []
    if not all(old[name].same_as(new[name]) or compat.structural_equal(old[name], new[name], True) for name in old):
        return []
    titles: dict[tuple[str, str, bool], list[str]] = {}
    for earlier, later in zip(_uses(snapshots, graphs, old), _uses(snapshots, graphs, new)):
        for use, is_before in ((earlier, True), (later, False)):
            if earlier.owner != later.owner and use.owner != use.function:
                title = use.node.op or _TITLES.get(use.node.kind, use.node.kind.value)
                titles.setdefault((use.owner, use.function, is_before), []).append(title)
    return [
        SharedNodes((original_name(owner), original_name(function)), len(found), [*dict.fromkeys(found)], is_before)
        for (owner, function, is_before), found in titles.items()
    ]


def _uses(snapshots: Snapshots, names: list[str], functions: dict[str, Any]) -> list[_Use]:
    """Leaves out what TVM compares by content, so that the lists of equal functions line up."""
    walks = {name: snapshots.dialect.walk(functions[name], snapshots.values) for name in names}
    owners: dict[int, str] = {}
    return [
        _Use(name, node, owners.setdefault(compat.handle(expr), name))
        for name, walked in walks.items()
        for node, expr in zip(walked.nodes, walked.exprs)
        if node.kind not in (*LEAVES, NodeKind.FIELD) and (node.inputs or node.kind is not NodeKind.TUPLE)
    ]
