"""Differences in how the same operators are wrapped: composites, regions, fused and outlined functions."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator

from passlens.passes.graph.diff.change import (
    Change,
    ChangeKind,
    GroupEvent,
    Regrouping,
    attribute_differences,
    attribute_sentence,
)
from passlens.passes.graph.diff.patches import Patches
from passlens.passes.graph.graph import Group, GroupKind
from passlens.passes.graph.regions import TARGET_SEPARATOR
from passlens.passes.trace import LEAVES, NodeKind

# TVM derives these from a function's body or its place in the module.
_DERIVED = ("PartitionedFromPattern", "hash")


def describe(group: Group) -> str:
    if group.is_mismatched:
        return f"region annotated as both {group.title.replace(TARGET_SEPARATOR, ' and ')}"
    if group.kind is GroupKind.REGION:
        return f"{'partitioned' if group.is_function else 'annotated'} region {group.title}"
    nouns = {
        GroupKind.COMPOSITE: f"composite {group.title}",
        GroupKind.FUSED: "fused function",
        GroupKind.DATAFLOW: "dataflow block",
        GroupKind.CLOSURE: "closure",
    }
    return nouns.get(group.kind) or (f"function @{group.function}" if group.function else "local function")


class GroupChanges:
    def __init__(self, patches: Patches) -> None:
        self.patches = patches
        self.left, self.right = patches.graphs
        self.members = (self.left.members, self.right.members)
        self.unpaired: tuple[list[int], list[int]] = ([], [])

    def _content(self, side: int, group: int) -> Hashable:
        """A key for a group: the paired nodes in it, or if there are none, the patches in it."""
        graph, paired, inside = self.patches.graphs[side], self.patches.paired[side], self.members[side][group]
        kept = [
            index for index in inside if index in paired and graph.nodes[index].kind not in (*LEAVES, NodeKind.PARAM)
        ]
        if kept:
            return frozenset(kept if side else (paired[index] for index in kept))
        return "patches", frozenset(
            self.patches.number_of[side, index] for index in inside if (side, index) in self.patches.number_of
        )

    def all(self) -> Iterator[Change]:
        by_content: dict[Hashable, tuple[list[int], list[int]]] = {}
        for side, graph in enumerate(self.patches.graphs):
            for number in range(len(graph.groups)):
                by_content.setdefault(self._content(side, number), ([], []))[side].append(number)
        for old, new in by_content.values():
            for fits in (
                lambda a, b: (a.kind, a.title) == (b.kind, b.title),
                lambda a, b: a.kind == b.kind,
                _are_both_functions,
            ):
                for left in list(old):
                    right = next((at for at in new[:20] if fits(self.left.groups[left], self.right.groups[at])), None)
                    if right is not None:
                        old.remove(left)
                        new.remove(right)
                        yield from self._compare(left, right)
            self.unpaired[0].extend(old)
            self.unpaired[1].extend(new)
        for side in (1, 0):
            yield from (self._one_sided(side, number) for number in self.unpaired[side])

    def _one_sided(self, side: int, number: int) -> Change:
        group, inside = self.patches.graphs[side].groups[number], self.members[side][number]
        paired = self.patches.paired[side]
        across = [paired[index] for index in inside if index in paired]
        verb = (("inlined", "outlined") if group.kind is GroupKind.FUNCTION else ("dissolved", "formed"))[side]
        formed = GroupEvent.PARTITIONED if _is_partitioned(group) else GroupEvent.FORMED
        event = formed if side else GroupEvent.DISSOLVED
        passed_on = [] if group.passes_on is None else [group.passes_on]
        came_with_its_nodes = bool(inside) and not across and bool(self.patches.found)
        is_compiled = all((side, index) in self.patches.pairing.compiled for index in inside)
        return Change(
            ChangeKind.REGROUPED,
            self.right.function,
            f"{describe(group)} {'compiled' if inside and is_compiled else verb}",
            name=group.title or None,
            regrouping=Regrouping(group.kind, event),
            left=across if side else inside,
            right=inside if side else across,
            groups=(None, number) if side else (number, None),
            beside=([], passed_on) if side else (passed_on, []),
            consequence=came_with_its_nodes and (is_compiled or group.kind in (GroupKind.DATAFLOW, GroupKind.CLOSURE)),
        )

    def _compare(self, left: int, right: int) -> Iterator[Change]:
        old, new = self.left.groups[left], self.right.groups[right]
        inside = self.members[0][left], self.members[1][right]
        is_edited = any((side, index) in self.patches.number_of for side in (0, 1) for index in inside[side])
        for change in self._differences(old, new, is_edited, inside):
            (change.left, change.right), change.groups = inside, (left, right)
            yield change

    def _differences(
        self, old: Group, new: Group, is_edited: bool, inside: tuple[list[int], list[int]]
    ) -> Iterator[Change]:
        trace, caller = self.left.trace, self.right.function
        if old.is_function != new.is_function or (not old.is_function and old.title != new.title):
            regrouping = Regrouping(new.kind, GroupEvent.PARTITIONED) if _is_partitioned(new) else None
            message = f"{describe(old)} became {describe(new)}"
            yield Change(ChangeKind.REGROUPED, caller, message, name=new.title, regrouping=regrouping)
            return
        changed = functools.partial(Change, origin=(old.origin, new.origin))
        has_moved = bool(old.function) != bool(new.function)
        if has_moved:
            message = f"{describe(new)} is now a {'global' if new.function else 'local'} function"
            yield Change(ChangeKind.REGROUPED, caller, message)
        elif old.function != new.function:
            message = f"{describe(new)}: @{old.function} is now called @{new.function}"
            yield changed(
                ChangeKind.REGROUPED, caller, message, before=old.function, after=new.function, consequence=is_edited
            )
        function = new.origin.function
        for name, before, after in attribute_differences(trace.attrs_of(old.attrs), trace.attrs_of(new.attrs)):
            follows = (
                (name in _DERIVED and is_edited)
                or (name == "global_symbol" and old.function != new.function)
                or (name == "Primitive" and has_moved)
            )
            message = attribute_sentence(describe(old), name, before, after)
            yield changed(
                ChangeKind.FUNCTION_ATTR, function, message, name=name, before=before, after=after, consequence=follows
            )
        if old.parameters != new.parameters:
            had, has = (
                sum(graph.nodes[index].kind is NodeKind.CONST for index in side)
                for graph, side in zip(self.patches.graphs, inside)
            )
            message = f"{describe(new)} takes {new.parameters} arguments, not {old.parameters}"
            if had != has:
                message += f": a constant is now {'embedded in' if has > had else 'passed to'} it"
            before, after = str(old.parameters), str(new.parameters)
            yield changed(
                ChangeKind.SIGNATURE,
                function,
                message,
                name=new.title,
                before=before,
                after=after,
                consequence=is_edited,
            )


def _is_partitioned(group: Group) -> bool:
    return group.kind is GroupKind.REGION and group.is_function


def _are_both_functions(old: Group, new: Group) -> bool:
    return old.is_function and new.is_function
