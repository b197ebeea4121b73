"""Classifies what a pairing leaves over, and what differs between paired nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from passes.diff.change import Change, attribute_differences, attribute_sentence, plural, told_apart
from passes.diff.pairing import Pairing, increasing_run
from passes.graph import LEAVES, OPERATORS, GraphNode
from passes.identity import exact_type


class NodeChanges:
    def __init__(self, pairing: Pairing) -> None:
        self.pairing = pairing
        self.left, self.right = self.graphs = pairing.left, pairing.right
        self.trace = self.left.trace
        self.paired = (pairing.forward, pairing.backward)
        self.twins = (self._twins(0), self._twins(1))
        self._parameter_sets = (set(self.left.parameters), set(self.right.parameters))
        self.patch_of: dict[tuple[int, int], int] = {}  # by side and node
        self.patches: list[tuple[list[int], list[int]]] = []

    def _twins(self, side: int) -> dict[int, int]:
        """Unpaired nodes that repeat the computation of a paired one on their own side."""
        graph, paired, values = self.graphs[side], self.paired[side], self.pairing.values[side]
        originals = {values[each]: each for each in paired if graph.nodes[each].inputs}
        return {i: originals[value] for i, value in enumerate(values) if i not in paired and value in originals}

    def all(self) -> Iterator[Change]:
        yield from self._parameters()
        yield from self._sharing()
        yield from self._leftovers()
        yield from self._paired_nodes()

    def _parameters(self) -> Iterator[Change]:
        name, forward = self.right.function, self.pairing.forward
        for side, verb in ((0, "loses"), (1, "gains")):
            graph = self.graphs[side]
            for index in (each for each in graph.parameters if each not in self.paired[side]):
                node, stand_in = graph.nodes[index], self._constant_in_place_of(side, index)
                change = Change("signature", name, f"@{name} {verb} the parameter {node.name}", name=node.name)
                if stand_in:
                    change.name = None
                    change.message = (
                        f"@{name}: a parameter became a constant"
                        if side == 0
                        else f"@{name}: a constant became a parameter"
                    )
                change.left, change.right = ([index], stand_in) if side == 0 else (stand_in, [index])
                yield change
        kept = [forward[each] for each in self.left.parameters if each in forward]
        if kept != sorted(kept):
            yield Change("signature", name, f"@{name} takes its parameters in another order", right=kept)

    def _constant_in_place_of(self, side: int, index: int) -> list[int]:
        graph, other, found = self.graphs[side], self.graphs[1 - side], []
        for user in (each for each in graph.users[index] if each in self.paired[side]):
            for own, theirs in zip(graph.nodes[user].inputs, other.nodes[self.paired[side][user]].inputs):
                found += [theirs] * (own == index and other.nodes[theirs].kind == "const")
        return found

    def _sharing(self) -> Iterator[Change]:
        for side, twins in enumerate(self.twins):
            graph = self.graphs[side]
            for index, original in twins.items():
                node = graph.nodes[index]
                sentence = (
                    "is computed again instead of being shared"
                    if side
                    else "is now shared instead of being computed again"
                )
                # A repeated chain is one change, reported at its end.
                is_inner = all(user in twins for user in graph.users[index]) and bool(graph.users[index])
                change = Change("sharing", node.origin[0], f"{node.title} {sentence}", node.title, consequence=is_inner)
                nodes = [[index, original], [self.paired[side][original]]]
                change.left, change.right = nodes[::-1] if side else nodes
                yield change

    def _is_left_over(self, side: int, index: int) -> bool:
        node = self.graphs[side].nodes[index]
        if index in self.paired[side] or index in self.twins[side] or index in self._parameter_sets[side]:
            return False
        return node.kind not in LEAVES or not any(user in self.twins[side] for user in self.graphs[side].users[index])

    def _leftovers(self) -> Iterator[Change]:
        """Connected leftovers form a patch. Patches of the two sides that feed the same operand replace each other."""
        loose = {
            (side, i) for side in (0, 1) for i in range(len(self.graphs[side].nodes)) if self._is_left_over(side, i)
        }
        if not loose:
            return
        from networkx.utils import UnionFind  # slow to import, and most commands never get here

        patches = UnionFind(loose)
        for side, index in loose:
            for each in self.graphs[side].nodes[index].inputs:
                if (side, each) in loose:
                    patches.union((side, index), (side, each))
        bound = set()
        for left, right in self.pairing.forward.items():
            old, new = self.left.nodes[left].inputs, self.right.nodes[right].inputs
            for pair in zip(((0, each) for each in old), ((1, each) for each in new)) if len(old) == len(new) else ():
                if loose.issuperset(pair):
                    patches.union(*pair)
                for (side, own), (_, theirs) in (pair, pair[::-1]):
                    if (
                        self.graphs[side].nodes[own].kind == "const"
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
        for patch in sorted(sorted(each) for each in patches.to_sets()):
            if not bound.issuperset(patch):
                self.patch_of.update(dict.fromkeys(patch, len(self.patches)))
                self.patches.append(([i for side, i in patch if side == 0], [i for side, i in patch if side == 1]))
                yield self._patch(*self.patches[-1])

    def _border(self, patch: list[tuple[int, int]]) -> object:
        """The paired nodes that feed a one-sided patch and that it feeds, as the right side numbers them."""
        side = patch[0][0]
        graph, paired = self.graphs[side], self.paired[side]
        inputs, users = (
            frozenset(each if side else paired[each] for _, index in patch for each in around(index) if each in paired)
            for around in (lambda index: graph.nodes[index].inputs, graph.users.__getitem__)
        )
        return (inputs, users) if inputs and users else None

    def _patch(self, left: list[int], right: list[int]) -> Change:
        old, new = [self.left.nodes[i] for i in left], [self.right.nodes[i] for i in right]
        before, after = _listed(old), _listed(new)
        main = _principal(old or new)
        change = Change(
            "replaced",
            _principal(new or old)[0].origin[0],
            f"{before} became {after}",
            main[-1].title,
            left=left,
            right=right,
        )
        change.before, change.after = before or None, after or None
        change.origin = tuple(node.origin for node in old), tuple(node.origin for node in new)
        if not (old and new):
            change.kind = "added" if new else "removed"
            change.message = f"{before or after} {change.kind}"
            # A constant that takes the place of a computed operand is that operand's rewiring.
            change.consequence = all(node.kind in LEAVES for node in old + new)
        return change

    def _paired_nodes(self) -> Iterator[Change]:
        unsettled: set[int] = set()  # right nodes whose type has a reason to differ
        for right, left in sorted(self.pairing.backward.items()):
            old, new = self.left.nodes[left], self.right.nodes[right]
            changes = [*self._content(old, new), *self._wiring(old, new)]
            has_reason = bool(changes) or any(each in unsettled for each in new.inputs) or bool(new.callee)
            changes += self._typing(old, new, has_reason)
            if changes or (has_reason and (not old.raw.type or not new.raw.type or new.kind == "tuple")):
                unsettled.add(right)
            for change in changes:
                change.left, change.right, change.origin = [left], [right], (old.origin, new.origin)
                yield change

    def _content(self, old: GraphNode, new: GraphNode) -> Iterator[Change]:
        function, trace = new.origin[0], self.trace
        if new.kind == "const":
            yield from self._constant(old, new)
        elif old.op != new.op and new.kind == "field":
            yield Change(
                "attr",
                function,
                f"tuple field: index {old.op[1:]} → {new.op[1:]}",
                "field",
                "index",
                old.op[1:],
                new.op[1:],
            )
        elif old.op != new.op:
            yield Change(
                "rewired", function, f"a reference to {old.op} is now one to {new.op}", before=old.op, after=new.op
            )
        elif old.raw.attrs != new.raw.attrs and new.kind != "function":  # a closure's are compared with its group
            kind, owner = ("function_attr", f"@{function}") if new.kind == "output" else ("attr", new.title)
            if new.kind == "value":
                owner = self._user_of(new)
            for name, before, after in attribute_differences(
                trace.attrs_of(old.raw.attrs), trace.attrs_of(new.raw.attrs)
            ):
                op = None if new.kind == "output" else owner
                yield Change(kind, function, attribute_sentence(owner, name, before, after), op, name, before, after)

    def _user_of(self, node: GraphNode) -> str:
        users = self.right.users[self.right.position[node.id]]
        return self.right.nodes[users[0]].title if users else node.title

    def _constant(self, old: GraphNode, new: GraphNode) -> Iterator[Change]:
        trace = self.trace
        attrs = [trace.attrs_of(node.raw.attrs) for node in (old, new)]
        if attrs[0].get("digest") == attrs[1].get("digest") and old.raw.type == new.raw.type:
            return
        placeholder = old.raw.placeholder or new.raw.placeholder
        before, after = (
            "a placeholder"
            if node.raw.placeholder
            else each["value"][0]
            if "value" in each and old.raw.type == new.raw.type
            else trace.type_text(node.raw.type)
            for node, each in zip((old, new), attrs)
        )
        if old.raw.type != new.raw.type:
            before, after = (trace.type_text(node.raw.type) for node in (old, new))
        user = self._user_of(new)
        message = (
            f"a constant of {user}: {before} → {after}" if before != after else f"a constant of {user} has other values"
        )
        if placeholder and old.raw.type == new.raw.type:
            message = f"a constant of {user} is a placeholder, so its values cannot be compared"
        is_numbering = old.raw.placeholder and new.raw.placeholder and old.raw.type == new.raw.type
        yield Change("constant", new.origin[0], message, user, None, before, after, is_numbering, placeholder)

    def _wiring(self, old: GraphNode, new: GraphNode) -> Iterator[Change]:
        forward = self.pairing.forward
        expected = [forward.get(self.twins[0].get(each, each)) for each in old.inputs]
        actual = [self.twins[1].get(each, each) for each in new.inputs]
        if expected == actual:
            if any(
                forward.get(a) != b and a not in self.twins[0] and b not in self.twins[1]
                for a, b in zip(old.inputs, new.inputs)
            ):
                yield Change("sharing", new.origin[0], f"{new.title} takes another copy of its operand", new.title)
            return
        differing = [(a, b) for a, b, want, got in zip(old.inputs, new.inputs, expected, actual) if want != got]
        if len(expected) == len(actual):
            follows = all(self._follows_from_patch(a, b) for a, b in differing)
        else:
            kept = [each for each in actual if each in self.pairing.backward]
            follows = [each for each in expected if each is not None] == kept and all(
                graph.nodes[each].kind not in LEAVES
                for graph, node, paired in zip(self.graphs, (old, new), self.paired)
                for each in node.inputs
                if each not in paired
            )
        before = ", ".join(self.left.nodes[each].title for each in old.inputs[:6])
        after = ", ".join(self.right.nodes[each].title for each in new.inputs[:6])
        title = "the result" if new.kind == "output" else new.title
        places = [
            Counter(
                ("patch", self.patch_of[side, each]) if (side, each) in self.patch_of else known
                for each, known in zip(node.inputs, side_nodes)
            )
            for side, node, side_nodes in ((0, old, expected), (1, new, actual))
        ]
        if places[0] == places[1] and not follows:
            was = f"({before}) → " * (Counter(expected) == Counter(actual) and before != after)
            message = f"{title} takes its operands in another order: {was}({after})"
        else:
            message = (
                f"{title} takes other operands: ({before}) → ({after})"
                if before != after
                else f"{title} takes another {after}"
            )
        yield Change("rewired", new.origin[0], message, new.title, None, before, after, consequence=follows)

    def _follows_from_patch(self, old: int, new: int) -> bool:
        """An operand differs only because nodes came or went there, and not because it now comes from elsewhere."""
        gone, came = old not in self.pairing.forward, new not in self.pairing.backward
        if gone == came:
            return gone
        side, start, other = (0, old, self.pairing.backward[new]) if gone else (1, new, self.pairing.forward[old])
        graph, seen, stack = self.graphs[side], {start}, [start]
        while stack and len(seen) < 1000:
            for each in graph.nodes[stack.pop()].inputs:
                if self.twins[side].get(each, each) == other:
                    return True
                if each not in seen and each not in self.paired[side]:
                    seen.add(each)
                    stack.append(each)
        return bool(stack)

    def _typing(self, old: GraphNode, new: GraphNode, has_reason: bool) -> Iterator[Change]:
        trace, function = self.trace, new.origin[0]
        is_signature = new.kind in ("output", "param", "function")
        keys = (old.raw.declared, new.raw.declared) if is_signature else (old.raw.type, new.raw.type)
        if (
            new.kind == "const"
            or exact_type(trace, keys[0]) == exact_type(trace, keys[1])
            or not (is_signature or all(keys))
        ):
            return
        before, after = told_apart(*(trace.types[key] if key else ("not declared", "not declared") for key in keys))
        if not is_signature:
            yield Change(
                "type", function, f"{new.title}: type {before} → {after}", new.title, None, before, after, has_reason
            )
        elif not all(keys):
            what = "a parameter's type" if new.kind == "param" else "the result type"
            message = f"@{function}: {what} is {'now' if keys[1] else 'no longer'} declared, which TVM counts"
            yield Change("signature", function, message, None, None, before, after)
        elif new.kind == "param":
            yield Change(
                "signature", function, f"parameter {new.name}: {before} → {after}", None, new.name, before, after
            )
        else:
            yield Change(
                "type" if has_reason else "signature",
                function,
                f"the result: type {before} → {after}",
                None,
                None,
                before,
                after,
                has_reason,
            )

    def form(self, is_regrouped: bool) -> Iterator[Change]:
        """What TVM counts beyond the dataflow: lets, aliases, the kind of variable, and the order of bindings."""
        function = self.right.function
        bound = []
        for left, right in sorted(self.pairing.forward.items()):
            old, new = self.left.nodes[left], self.right.nodes[right]
            if old.bound != new.bound and new.kind not in LEAVES:
                words = {
                    "": "in graph form" if self.trace.dialect == "relay" else "unbound",
                    "let": "let-bound",
                    "dataflow": "a dataflow variable",
                    "plain": "a plain variable",
                }
                message = f"a value that was {words.get(old.bound)} is now {words.get(new.bound)}"
                follows = is_regrouped or (self.trace.dialect == "relax" and bool(self.patches))
                yield Change("regrouped", function, message, consequence=follows, left=[left], right=[right])
            elif old.bound:
                bound.append((left, right))
        in_order = set(increasing_run([right for _, right in bound]))
        for left, right in (pair for position, pair in enumerate(bound) if position not in in_order):
            title = self.right.nodes[right].title
            yield Change(
                "regrouped",
                function,
                f"the binding order differs: {title} moved",
                title,
                consequence=is_regrouped,
                left=[left],
                right=[right],
            )
        for kind, noun in (
            ("alias", "alias"),
            ("let", "let of a constant or a variable"),
            ("annotation", "compiler annotation"),
        ):
            before, after = (graph.dissolved.get(kind, 0) for graph in self.graphs)
            if before != after:
                message = f"{noun}: {before} → {after}" if kind == "let" else f"{plural(before, noun)} became {after}"
                yield Change(
                    "regrouped",
                    function,
                    message,
                    before=str(before),
                    after=str(after),
                    consequence=is_regrouped or bool(self.patches),
                )


def _principal(nodes: list[GraphNode]) -> list[GraphNode]:
    """The nodes by which a patch is known."""
    return [n for n in nodes if n.kind in OPERATORS] or [n for n in nodes if n.kind not in LEAVES] or nodes


def _listed(nodes: list[GraphNode]) -> str:
    titles = [
        f"tuple field {node.op[1:]}" if node.kind == "field" else "a constant" if node.kind == "const" else node.title
        for node in _principal(nodes)
    ]
    counts = Counter(titles)
    names = ", ".join(f"{count} × {title}" if count > 1 else title for title, count in list(counts.items())[:7])
    return f"{plural(len(titles), 'operator')} ({names}{', …' * (len(counts) > 7)})" if len(titles) > 2 else names
