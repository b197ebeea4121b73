"""TVM's AnnotatedRegionSet: the regions that `compiler_begin` and `compiler_end` mark in one function."""

from __future__ import annotations

from dataclasses import dataclass, field

from passlens.passes.protocol.inlining import BEGIN, END, is_annotation
from passlens.passes.trace import Function, NodeKind, Trace, unquoted

HOST = "default"
TARGET_SEPARATOR = " / "  # in the title of a region whose annotations name several targets


@dataclass
class Region:
    members: list[int] = field(default_factory=list)
    annotations: list[int] = field(default_factory=list)
    begins: list[str] = field(default_factory=list)  # the targets named, without repeats
    ends: list[str] = field(default_factory=list)

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(self.begins + self.ends))


def annotated_regions(trace: Trace, function: Function) -> list[Region]:
    """A region is what stays connected when the graph is cut above every begin and below every end."""
    nodes = function.nodes
    if not any(map(is_annotation, nodes)):
        return []
    from networkx.utils import UnionFind  # slow to import, and most functions never get here

    connected = UnionFind()
    annotated: dict[int, None] = {}
    for index, node in enumerate(nodes):
        inside = [at for at in node.inputs if at in annotated and nodes[at].op != END]
        if node.op == BEGIN or (node.op == END and not inside):
            annotated[index] = None
        elif inside and node.kind not in (NodeKind.FUNCTION, NodeKind.SCOPE, NodeKind.LET):
            annotated[index] = None
            connected.union(index, *inside)
    regions: dict[int, Region] = {}
    for index in annotated:
        region, node = regions.setdefault(connected[index], Region()), nodes[index]
        if is_annotation(node):
            target = unquoted(trace.attrs_of(node.attrs).get("compiler", ("?", "?")))
            region.annotations.append(index)
            named = region.begins if node.op == BEGIN else region.ends
            if target not in named:
                named.append(target)
        else:
            region.members.append(index)
    return list(regions.values())
