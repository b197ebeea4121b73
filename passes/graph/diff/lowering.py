"""Pairs each call of a kernel with the operator, the function or the call that it was lowered from.

The diff reports such a pair as replaced, but a selection follows it as one node.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from passlens.passes.graph.diff.pairing import Pairing
from passlens.passes.graph.edge_paths import paths_into
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.kernel_calls import KernelCall, kernel_calls
from passlens.passes.trace import NodeKind


def lowered_pairs(pairing: Pairing) -> dict[int, int]:
    """LegalizeOps keeps each binding's variable and place. Passes reuse names, so the operands must agree too."""
    left, right = pairing.left, pairing.right
    kernels = [index for index, node in enumerate(right.nodes) if node.kernel and index not in pairing.backward]
    if not kernels:
        return {}
    calls = (index for index, node in enumerate(left.nodes) if node.kind is NodeKind.CALL and not node.kernel)
    old, new = _by_variable(left, (at for at in calls if at not in pairing.forward)), _by_variable(right, kernels)
    candidates = (pair for key in old if len(old[key]) == len(new.get(key, ())) for pair in zip(new[key], old[key]))
    origins: dict[int, int] = {}
    for kernel, call in sorted(candidates):
        known = {origins.get(path[0], pairing.backward.get(path[0])) for path in paths_into(right, kernel)} - {None}
        if known <= {edge_path[0] for edge_path in paths_into(left, call)}:
            origins[kernel] = call
    return {call: kernel for kernel, call in origins.items()}


def _by_variable(graph: Graph, indices: Iterable[int]) -> dict[Hashable, list[int]]:
    found: dict[Hashable, list[int]] = {}
    for index in indices:
        found.setdefault((graph.nodes[index].name, graph.nodes[index].raw.type), []).append(index)
    return found


def kernel_pairs(left: Graph, right: Graph) -> list[tuple[KernelCall, KernelCall]]:
    """The same launch on both sides. Lowering keeps the order of launches, and names those that had no name."""
    old, new = kernel_calls(left), kernel_calls(right)
    had, has = _by_name(old), _by_name(new)
    kept = [name for name in had if name and len(had[name]) == len(has.get(name, ()))]
    pairs = [pair for name in kept for pair in zip(had[name], has[name])]
    gone = [call for call in old if call.kind and (not call.name or call.name not in has)]
    made = [call for call in new if not call.kind and call.name not in had]
    if [call.type for call in gone] == [call.type for call in made]:
        pairs += zip(gone, made)
    return pairs


def compiled_functions(left: Graph, right: Graph) -> list[tuple[list[int], list[int]]]:
    """The nodes of each function that became a kernel of the same name, and the kernel's call with its arguments."""
    found = []
    for old, new in kernel_pairs(left, right):
        if old.kind and not new.kind and old.name == new.name:
            around = left.enclosing(left.nodes[old.members[0]].group)
            group = next(number for number in around if left.groups[number].function == old.name)
            [call] = new.members
            operands = (at for at in right.nodes[call].inputs if right.users[at] == [call])
            arguments = [at for at in operands if right.nodes[at].kind is NodeKind.TUPLE]
            found.append((left.members[group], [*arguments, call]))
    return found


def _by_name(calls: list[KernelCall]) -> dict[str, list[KernelCall]]:
    found: dict[str, list[KernelCall]] = {}
    for call in calls:
        found.setdefault(call.name, []).append(call)
    return found
