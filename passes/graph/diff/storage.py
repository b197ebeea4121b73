"""Tensors that a memory planner has put into one storage, or has taken apart."""

from __future__ import annotations

from collections.abc import Iterator

from passlens.passes.graph.diff.change import Change, ChangeKind
from passlens.passes.graph.diff.pairing import Pairing
from passlens.passes.graph.graph import Graph
from passlens.passes.protocol.operators import ALLOCATE_TENSOR, short_name
from passlens.passes.trace import LEAVES, plural


def _storages(graph: Graph) -> dict[int, int]:
    """The storage of each allocated tensor. A tensor that is allocated from a shape alone is its own storage."""
    return {
        index: index if graph.nodes[node.inputs[0]].kind in LEAVES or "relax.builtin." in node.op else node.inputs[0]
        for index, node in enumerate(graph.nodes)
        if node.inputs and short_name(node.title) == ALLOCATE_TENSOR
    }


def _same_tensors(pairing: Pairing, old: dict[int, int], new: dict[int, int]) -> dict[int, int]:
    """Allocations look alike, so a tensor is known by the first call that takes it."""
    same: dict[int, int] = {}
    for left, right in sorted(pairing.forward.items()):
        for a, b in zip(pairing.left.nodes[left].inputs, pairing.right.nodes[right].inputs):
            if a in old and b in new:
                same.setdefault(a, b)
    return same


def storage_changes(pairing: Pairing) -> Iterator[Change]:
    storages = _storages(pairing.left), _storages(pairing.right)
    pairs = _same_tensors(pairing, *storages).items() if all(storages) else ()
    for side, graph in enumerate((pairing.left, pairing.right)):
        sharers: dict[int, list[tuple[int, int]]] = {}
        for pair in pairs:
            sharers.setdefault(storages[side][pair[side]], []).append(pair)
        for storage, tensors in sharers.items():
            apart = len({storages[1 - side][pair[1 - side]] for pair in tensors})
            if apart == 1:
                continue
            count, node = plural(len(tensors), "tensor"), graph.nodes[storage]
            message = (
                f"{count} now share one storage, where they had {apart}"
                if side
                else f"{count} that shared one storage now have {apart}"
            )
            left, right = map(list, zip(*tensors))
            yield Change(ChangeKind.SHARING, node.origin.function, message, op=node.title, left=left, right=right)
