"""The nodes that a pairing leaves over: parameters, duplicates of paired nodes, moved nodes, and patches.

A patch is a connected set of removed nodes, of added nodes, or of both if the one replaced the other.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from passlens.passes.graph.diff.change import (
    Change,
    ChangeKind,
    attribute_differences,
    attribute_sentence,
    values_compared,
)
from passlens.passes.graph.diff.moves import Moves
from passlens.passes.graph.diff.pairing import Pairing, unique
from passlens.passes.graph.graph import GraphNode
from passlens.passes.protocol.operators import moves_data
from passlens.passes.trace import CALLS, LEAVES, NodeKind, Trace, plural

_ACCUMULATOR = "out_dtype"


class Patches:
    """Side 0 is the left graph and side 1 the right."""

    def __init__(self, pairing: Pairing) -> None:
        self.pairing = pairing
        self.left, self.right = self.graphs = pairing.left, pairing.right
        self.paired = (pairing.forward, pairing.backward)
        self.duplicates = (self._duplicates(0), self._duplicates(1))
        self._parameter_sets = (set(self.left.parameters), set(self.right.parameters))
        self.found: list[tuple[list[int], list[int]]] = []
        self.number_of: dict[tuple[int, int], int] = {}  # the patch that holds a node, by side and node
        old, new = ({i for i in range(len(self.graphs[side].nodes)) if self._is_left_over(side, i)} for side in (0, 1))
        self.moves = Moves(pairing, (old, new))
        self._find({(side, i) for side in (0, 1) for i in (old, new)[side] - self.moves.involved[side]})

    def _duplicates(self, side: int) -> dict[int, int]:
        """Unpaired nodes that repeat the computation of a paired one on their own side."""
        graph, paired = self.graphs[side], self.paired[side]
        if len(paired) == len(graph.nodes):
            return {}
        impure = filter(graph.is_impure, range(len(graph.nodes)))
        values = graph.value_hashes({index: index for index in (*graph.parameters, *impure)})
        originals = {values[index]: index for index in paired if graph.nodes[index].inputs}
        return {i: originals[value] for i, value in enumerate(values) if i not in paired and value in originals}

    def changes(self) -> Iterator[Change]:
        yield from self._parameters()
        yield from self._sharing()
        yield from self.moves.changes()
        for left, right in self.found:
            yield self._patch(left, right)
            yield from self._inherited_attributes(left, right)

    def _parameters(self) -> Iterator[Change]:
        name, forward = self.right.function, self.pairing.forward
        for side, verb in ((0, "loses"), (1, "gains")):
            graph = self.graphs[side]
            for index in (param for param in graph.parameters if param not in self.paired[side]):
                node, stand_in = graph.nodes[index], self._constant_in_place_of(side, index)
                change = Change(ChangeKind.SIGNATURE, name, f"@{name} {verb} the parameter {node.name}", name=node.name)
                if stand_in:
                    became = "a constant became a parameter" if side else "a parameter became a constant"
                    change.name, change.message = None, f"@{name}: {became}"
                change.left, change.right = ([index], stand_in) if side == 0 else (stand_in, [index])
                yield change
        kept = [forward[param] for param in self.left.parameters if param in forward]
        if kept != sorted(kept):
            yield Change(ChangeKind.SIGNATURE, name, f"@{name} takes its parameters in another order", right=kept)

    def _constant_in_place_of(self, side: int, index: int) -> list[int]:
        graph, other, found = self.graphs[side], self.graphs[1 - side], []
        for user in (at for at in graph.users[index] if at in self.paired[side]):
            for own, theirs in zip(graph.nodes[user].inputs, other.nodes[self.paired[side][user]].inputs):
                if own == index and other.nodes[theirs].kind is NodeKind.CONST:
                    found.append(theirs)
        return found

    def _sharing(self) -> Iterator[Change]:
        for side, duplicates in enumerate(self.duplicates):
            graph = self.graphs[side]
            for index, original in duplicates.items():
                node = graph.nodes[index]
                sentence = (
                    "is computed again instead of being shared"
                    if side
                    else "is now shared instead of being computed again"
                )
                # A repeated chain is one change, reported at its end.
                is_inner = all(user in duplicates for user in graph.users[index]) and bool(graph.users[index])
                message = f"{node.title} {sentence}"
                change = Change(ChangeKind.SHARING, node.origin.function, message, op=node.title, consequence=is_inner)
                nodes = [[index, original], [self.paired[side][original]]]
                change.left, change.right = nodes[::-1] if side else nodes
                yield change

    def _is_left_over(self, side: int, index: int) -> bool:
        node = self.graphs[side].nodes[index]
        if index in self.paired[side] or index in self.duplicates[side] or index in self._parameter_sets[side]:
            return False
        return node.kind not in LEAVES or not any(
            user in self.duplicates[side] for user in self.graphs[side].users[index]
        )

    def _find(self, unpaired: set[tuple[int, int]]) -> None:
        """Connected leftovers form a patch. Patches of the two sides that feed the same operand replace each other."""
        if not unpaired:
            return
        from networkx.utils import UnionFind  # slow to import, and most commands never get here

        patches, compiled = UnionFind(unpaired), self.pairing.compiled
        first_of: dict[int, tuple[int, int]] = {}
        for node in unpaired & compiled.keys():
            patches.union(node, first_of.setdefault(compiled[node], node))
        for side, index in unpaired:
            for operand in self.graphs[side].nodes[index].inputs:
                if (side, operand) in unpaired and not ((side, index) in compiled and (side, operand) in compiled):
                    patches.union((side, index), (side, operand))
        bound = set()
        for left, right in self.pairing.forward.items():
            old, new = self.left.nodes[left].inputs, self.right.nodes[right].inputs
            for pair in zip(((0, at) for at in old), ((1, at) for at in new)) if len(old) == len(new) else ():
                if unpaired.issuperset(pair):
                    patches.union(*pair)
                for (side, own), (_, theirs) in (pair, pair[::-1]):
                    if (
                        self.graphs[side].nodes[own].kind is NodeKind.CONST
                        and theirs in self._parameter_sets[1 - side]
                        and theirs not in self.paired[1 - side]
                    ):
                        bound.add((side, own))  # reported with the signature
        # A patch that took another's place may also have moved to another operand of their user.
        by_border: dict[object, list[tuple[int, int]]] = {}
        for patch in map(sorted, patches.to_sets()):
            if len({side for side, _ in patch}) == 1:
                by_border.setdefault(self._border(patch), []).append(patch[0])
        for border, firsts in by_border.items():
            if border and sorted(side for side, _ in firsts) == [0, 1]:
                patches.union(*firsts)
        for patch in sorted(sorted(members) for members in patches.to_sets()):
            if not bound.issuperset(patch):
                self.number_of.update(dict.fromkeys(patch, len(self.found)))
                self.found.append(([i for side, i in patch if side == 0], [i for side, i in patch if side == 1]))

    def _border(self, patch: list[tuple[int, int]]) -> object:
        """The paired nodes that feed a one-sided patch, and those that it feeds, as indices in the right graph."""
        side = patch[0][0]
        graph, paired = self.graphs[side], self.paired[side]
        inputs, users = (
            frozenset(at if side else paired[at] for _, index in patch for at in around(index) if at in paired)
            for around in (lambda index: graph.nodes[index].inputs, graph.users.__getitem__)
        )
        return (inputs, users) if inputs and users else None

    def _patch(self, left: list[int], right: list[int]) -> Change:
        old, new = [self.left.nodes[i] for i in left], [self.right.nodes[i] for i in right]
        before, after = _listed(old), _listed(new)
        main = _principal(old or new)
        change = Change(
            ChangeKind.REPLACED,
            _principal(new or old)[0].origin.function,
            f"{before} became {after}",
            op=main[-1].title,
            left=left,
            right=right,
        )
        change.before, change.after = before or None, after or None
        change.origin = tuple(node.origin for node in old), tuple(node.origin for node in new)
        if not (old and new):
            change.kind = ChangeKind.ADDED if new else ChangeKind.REMOVED
            change.message = f"{before or after} {change.kind}"
            # A constant that takes the place of a computed operand is that operand's rewiring.
            change.consequence = all(node.kind in LEAVES for node in old + new)
        had, has = ([node.raw for node in nodes if node.kind is NodeKind.CONST] for nodes in (old, new))
        # Other values are what folding makes, and saying so would suggest a fault.
        is_folded = len(new) == 1 and len(had) == len(has) == 1 and had[0].elements != has[0].elements
        if len(had) == len(has) == 1 and not is_folded and (compared := values_compared(self.left.trace, *had, *has)):
            change.message += f"; the constant has {compared}"
        return change

    def _inherited_attributes(self, left: list[int], right: list[int]) -> Iterator[Change]:
        """The attributes that a new operator did not keep from the old operator that it clearly replaces."""
        trace, calls = self.left.trace, [index for index in left if self.left.nodes[index].kind is NodeKind.CALL]
        by_computation = unique((_computation(trace, self.left.nodes[index]), index) for index in calls)
        for successor in right:
            new = self.right.nodes[successor]
            work = _computation(trace, new)
            if new.kind is not NodeKind.CALL or not work or work not in by_computation:
                continue
            old = self.left.nodes[by_computation[work]]
            had, has = (trace.attrs_of(node.raw.attrs) for node in (old, new))
            for name, before, after in attribute_differences(had, has):
                if old.op == new.op or name == _ACCUMULATOR:
                    message = attribute_sentence(f"the new {new.op}", name, before, after)
                    change = Change(ChangeKind.ATTR, new.origin.function, message, op=new.op, name=name)
                    change.before, change.after, change.origin = before, after, (old.origin, new.origin)
                    change.left, change.right = [by_computation[work]], [successor]
                    yield change


def _computation(trace: Trace, node: GraphNode) -> str:
    """Equal for two calls of one computing operator, and for any two that accumulate, such as conv2d and dense."""
    if _ACCUMULATOR in trace.attrs_of(node.raw.attrs):
        return _ACCUMULATOR
    return "" if moves_data(node.op) else node.op


def _principal(nodes: list[GraphNode]) -> list[GraphNode]:
    """The nodes that a patch is named after: its calls, if it has any."""
    return [n for n in nodes if n.kind in CALLS] or [n for n in nodes if n.kind not in LEAVES] or nodes


def _title(node: GraphNode) -> str:
    if node.kind is NodeKind.FIELD:
        return f"tuple field {node.op[1:]}"
    return "a constant" if node.kind is NodeKind.CONST else node.title


def _listed(nodes: list[GraphNode]) -> str:
    if nodes and all(node.kind is NodeKind.CONST for node in nodes):  # the graph has one for each use
        count = len({(node.raw.attrs, node.raw.type) for node in nodes})
        return "a constant" if count == 1 else f"{count:,} constants"
    titles = [_title(node) for node in _principal(nodes)]
    counts = Counter(titles)
    names = ", ".join(f"{count} × {title}" if count > 1 else title for title, count in list(counts.items())[:7])
    return (
        f"{plural(len(titles), 'operator')} ({names}{', …' if len(counts) > 7 else ''})" if len(titles) > 2 else names
    )
