"""What differs between paired nodes: their attributes, their operands and their types."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from passlens.passes.graph.diff.change import (
    Change,
    ChangeKind,
    attribute_differences,
    attribute_sentence,
    distinct_texts,
    values_compared,
)
from passlens.passes.graph.diff.patches import Patches
from passlens.passes.graph.equality import exact_type
from passlens.passes.graph.graph import GraphNode
from passlens.passes.protocol.ir import Counted
from passlens.passes.trace import LEAVES, NodeKind

_SYMBOL_NUMBER = re.compile(r"(?<=symbol)\d+")


class NodeChanges:
    def __init__(self, patches: Patches) -> None:
        self.patches = patches
        self.pairing, self.paired, self.duplicates = patches.pairing, patches.paired, patches.duplicates
        self.left, self.right = self.graphs = patches.graphs
        self.trace = self.left.trace

    def all(self) -> Iterator[Change]:
        affected: set[int] = set()  # right nodes whose type may differ as a consequence of another change
        for right, left in sorted(self.pairing.backward.items()):
            old, new = self.left.nodes[left], self.right.nodes[right]
            changes = [*self._content(old, new), *self._operands(old, new)]
            has_reason = bool(changes) or any(operand in affected for operand in new.inputs) or bool(new.callee)
            changes += self._types(old, new, has_reason)
            if changes or (has_reason and (not old.raw.type or not new.raw.type or new.kind is NodeKind.TUPLE)):
                affected.add(right)
            for change in changes:
                change.left, change.right, change.origin = [left], [right], (old.origin, new.origin)
                yield change

    def _content(self, old: GraphNode, new: GraphNode) -> Iterator[Change]:
        function, trace = new.origin.function, self.trace
        if new.kind is NodeKind.CONST:
            yield from self._constant(old, new)
            yield from self._own_type(old, new)
        elif old.op != new.op and new.kind is NodeKind.FIELD:
            before, after = str(old.raw.index), str(new.raw.index)
            message = f"tuple field: index {before} → {after}"
            yield Change(ChangeKind.ATTR, function, message, op="field", name="index", before=before, after=after)
        elif old.op != new.op:
            message = f"a reference to {old.op} is now one to {new.op}"
            yield Change(ChangeKind.REWIRED, function, message, before=old.op, after=new.op)
        elif (
            old.raw.attrs != new.raw.attrs and new.kind is not NodeKind.FUNCTION
        ):  # a closure's are compared with its group
            owner = self._user_of(new) if new.kind is NodeKind.VALUE else new.title
            kind, op = (ChangeKind.FUNCTION_ATTR, None) if new.kind is NodeKind.OUTPUT else (ChangeKind.ATTR, owner)
            for name, before, after in attribute_differences(*(trace.attrs_of(node.raw.attrs) for node in (old, new))):
                message = attribute_sentence(op or f"@{function}", name, before, after)
                yield Change(kind, function, message, op=op, name=name, before=before, after=after)

    def _user_of(self, node: GraphNode) -> str:
        users = self.right.users[self.right.position[node.id]]
        return self.right.nodes[users[0]].title if users else node.title

    def _own_type(self, old: GraphNode, new: GraphNode) -> Iterator[Change]:
        for name, before, after in attribute_differences(*(self.trace.attrs_of(node.raw.attrs) for node in (old, new))):
            if name == Counted.OWN_TYPE:
                message = attribute_sentence(f"a constant of {self._user_of(new)}", name, before, after)
                yield Change(ChangeKind.TYPE, new.origin.function, message, before=before, after=after)

    def _constant(self, old: GraphNode, new: GraphNode) -> Iterator[Change]:
        trace = self.trace
        attrs = [trace.attrs_of(node.raw.attrs) for node in (old, new)]
        if attrs[0].get("digest") == attrs[1].get("digest") and old.raw.type == new.raw.type:
            return
        placeholder = old.raw.placeholder or new.raw.placeholder
        user, is_retyped = self._user_of(new), old.raw.type != new.raw.type
        before, after = (
            own["value"][0] if "value" in own and not is_retyped else trace.type_text(node.raw.type)
            for node, own in zip((old, new), attrs)
        )
        if placeholder and not is_retyped:
            message = f"a constant of {user} is a placeholder, so its values cannot be compared"
        elif before == after:
            message = f"a constant of {user} has {values_compared(trace, old.raw, new.raw) or 'other values'}"
        else:
            compared = (
                values_compared(trace, old.raw, new.raw) if is_retyped or old.raw.elements == new.raw.elements else ""
            )
            message = f"a constant of {user}: {before} → {after}" + (f", with {compared}" if compared else "")
        # Two placeholders differ only because an earlier edit shifted their numbers.
        follows = old.raw.placeholder and new.raw.placeholder and not is_retyped
        yield Change(
            ChangeKind.CONSTANT,
            new.origin.function,
            message,
            op=user,
            before=before,
            after=after,
            consequence=follows,
            placeholder=placeholder,
        )

    def _operands(self, old: GraphNode, new: GraphNode) -> Iterator[Change]:
        forward = self.pairing.forward
        expected = [forward.get(self.duplicates[0].get(at, at)) for at in old.inputs]
        actual = [self.duplicates[1].get(at, at) for at in new.inputs]
        if expected == actual:
            if any(
                forward.get(a) != b and a not in self.duplicates[0] and b not in self.duplicates[1]
                for a, b in zip(old.inputs, new.inputs)
            ):
                message = f"{new.title} takes another copy of its operand"
                yield Change(ChangeKind.SHARING, new.origin.function, message, op=new.title)
            return
        differing = [(a, b) for a, b, want, got in zip(old.inputs, new.inputs, expected, actual) if want != got]
        if len(expected) == len(actual):
            follows = all(self._follows_from_patch(a, b) for a, b in differing)
        else:
            kept = [at for at in actual if at in self.pairing.backward]
            follows = [at for at in expected if at is not None] == kept and all(
                graph.nodes[at].kind not in LEAVES
                for graph, node, paired in zip(self.graphs, (old, new), self.paired)
                for at in node.inputs
                if at not in paired
            )
        before = ", ".join(self.left.nodes[at].title for at in old.inputs[:6])
        after = ", ".join(self.right.nodes[at].title for at in new.inputs[:6])
        title = "the result" if new.kind is NodeKind.OUTPUT else new.title
        places = [
            Counter(
                ("patch", self.patches.number_of[side, at]) if (side, at) in self.patches.number_of else known
                for at, known in zip(node.inputs, side_nodes)
            )
            for side, node, side_nodes in ((0, old, expected), (1, new, actual))
        ]
        if places[0] == places[1] and not follows:
            was = f"({before}) → " if Counter(expected) == Counter(actual) and before != after else ""
            message = f"{title} takes its operands in another order: {was}({after})"
        elif before != after:
            message = f"{title} takes other operands: ({before}) → ({after})"
        else:
            message = f"{title} takes another {after}"
        function = new.origin.function
        yield Change(
            ChangeKind.REWIRED, function, message, op=new.title, before=before, after=after, consequence=follows
        )

    def _follows_from_patch(self, old: int, new: int) -> bool:
        """Whether an operand differs only because nodes were added, removed or moved, rather than by rewiring."""
        if old in self.patches.moves.involved[0] or new in self.patches.moves.involved[1]:
            return True
        gone, came = old not in self.pairing.forward, new not in self.pairing.backward
        if gone == came:
            return gone
        side, start, other = (0, old, self.pairing.backward[new]) if gone else (1, new, self.pairing.forward[old])
        graph, seen, stack = self.graphs[side], {start}, [start]
        while stack and len(seen) < 1000:
            for operand in graph.nodes[stack.pop()].inputs:
                if self.duplicates[side].get(operand, operand) == other:
                    return True
                if operand not in seen and operand not in self.paired[side]:
                    seen.add(operand)
                    stack.append(operand)
        return bool(stack)

    def _types(self, old: GraphNode, new: GraphNode, has_reason: bool) -> Iterator[Change]:
        trace, function = self.trace, new.origin.function
        is_signature = new.kind in (NodeKind.OUTPUT, NodeKind.PARAM, NodeKind.FUNCTION)
        keys = (old.raw.declared, new.raw.declared) if is_signature else (old.raw.type, new.raw.type)
        if (
            new.kind is NodeKind.CONST
            or exact_type(trace, keys[0]) == exact_type(trace, keys[1])
            or not (is_signature or all(keys))
        ):
            return
        has_moved = old.origin.function != function and all(keys)
        if (
            has_moved
            and len({_SYMBOL_NUMBER.sub("", exact_type(trace, key)) + trace.type_text(key) for key in keys}) == 1
        ):
            return  # each function numbers its symbols by itself
        texts = (trace.types[key].pair if key else ("not declared", "not declared") for key in keys)
        before, after = distinct_texts(*texts)
        change = Change(ChangeKind.SIGNATURE, function, "", before=before, after=after)
        if not is_signature:
            change.kind, change.op, change.consequence = ChangeKind.TYPE, new.title, has_reason
            change.message = f"{new.title}: type {before} → {after}"
        elif not all(keys):
            what = "a parameter's type" if new.kind is NodeKind.PARAM else "the result type"
            change.message = f"@{function}: {what} is {'now' if keys[1] else 'no longer'} declared, which TVM counts"
        elif new.kind is NodeKind.PARAM:
            change.name, change.message = new.name, f"parameter {new.name}: {before} → {after}"
        else:
            change.kind, change.consequence = ChangeKind.TYPE if has_reason else ChangeKind.SIGNATURE, has_reason
            change.message = f"the result: type {before} → {after}"
        yield change
