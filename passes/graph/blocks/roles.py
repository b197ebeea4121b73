"""The two facts about a node by which blocks and layers are cut."""

from __future__ import annotations

import re

from passlens.passes.graph.graph import Graph, GraphNode
from passlens.passes.trace import CALLS

MAX_SIDE_DEPTH = 6
# By its title, so that it also holds for a `call_tir` of such a kernel, and for ONNX's own operators.
ANCHOR = re.compile(r"conv(?!ert)|dense|matmul|linear|gemm|attention", re.I)


def is_anchor(node: GraphNode) -> bool:
    """A convolution or a matrix product, around which a layer is built."""
    return node.kind in CALLS and bool(ANCHOR.search(node.title))


def side_nodes(graph: Graph) -> list[bool]:
    """Which nodes only prepare a weight or a mask: they are a few steps from leaves, and not from the first input."""
    depths: list[int] = []
    for index, node in enumerate(graph.nodes):
        is_main = is_anchor(node) or index in graph.parameters[:1] or index == len(graph.nodes) - 1
        depth = max((depths[operand] for operand in node.inputs), default=0) + (node.kind in CALLS)
        depths.append(MAX_SIDE_DEPTH + 1 if is_main else depth)
    return [depth <= MAX_SIDE_DEPTH for depth in depths]
