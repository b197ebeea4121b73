"""The diff of two snapshots. The list of changes is empty exactly when TVM finds them equal."""

from __future__ import annotations

import dataclasses
import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from passlens.passes.graph.diff.change import (
    ABSENT,
    Change,
    ChangeKind,
    attribute_differences,
    attribute_sentence,
    merged,
)
from passlens.passes.graph.diff.graphs import GraphDiff, diff_graphs
from passlens.passes.graph.equality import function_hash, node_label, same_function, same_module
from passlens.passes.graph.functions import drawn_with, entry_names, is_opaque, outlined_names
from passlens.passes.protocol.ir import WHOLE, WITHOUT_ATTRS, SharedNodes
from passlens.passes.trace import NodeKind, SnapshotKey, Step, Trace, plural

MAX_TEXT_DIFF = 200  # lines
MAX_TITLES = 4


@dataclass
class FunctionChanges:
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    rewritten: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)


@dataclass(eq=False)
class ModuleDiff:
    trace: Trace
    left: SnapshotKey
    right: SnapshotKey
    equal: bool
    judged_by_tvm: bool
    functions: FunctionChanges
    changes: list[Change] = field(default_factory=list)
    _graphs: dict[str, GraphDiff] = field(default_factory=dict)

    @property
    def placeholders(self) -> bool:
        return self.trace.has_placeholders(self.left) or self.trace.has_placeholders(self.right)

    @property
    def causes(self) -> list[Change]:
        """The changes that do not merely follow from others."""
        return [change for change in self.changes if not change.consequence]

    @cached_property
    def outlined(self) -> set[str]:
        return outlined_names(self.trace, self.left) | outlined_names(self.trace, self.right)

    def old_name(self, function: str) -> str:
        return next((old for old, new in self.functions.renamed.items() if new == function), function)

    def is_on_both_sides(self, function: str) -> bool:
        """`function` is the name on the right side, here and in `graph_diff`."""
        snapshots = self.trace.snapshots
        return self.old_name(function) in snapshots[self.left].functions and function in snapshots[self.right].functions

    def graph_diff(self, function: str) -> GraphDiff:
        if function not in self._graphs:
            names = self.old_name(function), function
            self._graphs[function] = diff_graphs(self.trace, self.left, self.right, *names, self.functions.renamed)
        return self._graphs[function]

    def within(self, function: str) -> ModuleDiff:
        """The part of this diff that is in one function, or in the functions drawn inside it."""
        changes = [change for change in self.changes if function in (change.function, change.drawn_in)]
        lists = (self.functions.added, self.functions.removed, self.functions.rewritten, self.functions.unchanged)
        added, removed, rewritten, unchanged = ([name for name in names if name == function] for names in lists)
        return dataclasses.replace(
            self,
            equal=not changes,
            judged_by_tvm=self.equal and self.judged_by_tvm,
            functions=FunctionChanges(added, removed, rewritten, unchanged),
            changes=changes,
        )


def function_changes(trace: Trace, left: SnapshotKey, right: SnapshotKey, equal: bool | None = None) -> FunctionChanges:
    before, after = trace.snapshots[left].functions, trace.snapshots[right].functions
    changes = FunctionChanges([n for n in after if n not in before], [n for n in before if n not in after])
    for name in (name for name in after if name in before):
        is_same = equal or same_function(trace, before[name], after[name])
        (changes.unchanged if is_same else changes.rewritten).append(name)
    if changes.added and changes.removed:
        gone = {function_hash(trace, before[name], name): name for name in reversed(changes.removed)}
        for name in changes.added:
            if old := gone.pop(function_hash(trace, after[name], name), None):
                changes.renamed[old] = name
    return changes


def changed_functions(trace: Trace, step: Step) -> FunctionChanges:
    if not step.before or not step.after:
        return FunctionChanges()
    return function_changes(trace, step.before, step.after, step.equal)


def diff_step(trace: Trace, step: Step) -> ModuleDiff:
    return diff_snapshots(trace, step.before or step.after, step.shown, step.equal, step.mismatch, step.shared)


def diff_snapshots(
    trace: Trace,
    left: SnapshotKey,
    right: SnapshotKey,
    verdict: bool | None = None,
    mismatch: str = "",
    shared: list[SharedNodes] | None = None,
) -> ModuleDiff:
    """Without `shared`, that is taken from the step at which TVM compared these two snapshots."""
    equal = same_module(trace, left, right) if verdict is None else verdict
    judged_by_tvm = verdict is not None
    diff = ModuleDiff(trace, left, right, equal, judged_by_tvm, function_changes(trace, left, right, equal))
    if equal:
        return diff
    changes = [*_module_changes(diff), *_function_changes(diff)]
    if not changes:
        changes = [*map(_sharing_change, _recorded_sharing(diff) if shared is None else shared)]
    if all(change.consequence for change in changes):
        for change in changes:
            change.consequence = False
    diff.changes = merged(changes or [_disagreement(diff, mismatch)])
    return diff


def _module_changes(diff: ModuleDiff) -> Iterator[Change]:
    trace = diff.trace
    before, after = trace.snapshots[diff.left], trace.snapshots[diff.right]
    for name, old, new in attribute_differences(trace.attrs_of(before.attrs), trace.attrs_of(after.attrs)):
        message = attribute_sentence("the module", name, old, new)
        yield Change(ChangeKind.FUNCTION_ATTR, None, message, name=name, before=old, after=new)
    for name in {**before.definitions, **after.definitions}:
        (old, old_exact), (new, new_exact) = (side.definitions.get(name, (ABSENT, ABSENT)) for side in (before, after))
        if old_exact != new_exact:
            kind = ChangeKind.ADDED if old == ABSENT else ChangeKind.REMOVED if new == ABSENT else ChangeKind.TYPE
            yield Change(kind, None, f"the definition of type {name}: {old} → {new}", name=name, before=old, after=new)


def _function_changes(diff: ModuleDiff) -> Iterator[Change]:
    trace, left, right, functions = diff.trace, diff.left, diff.right, diff.functions
    touched = {*functions.rewritten, *functions.added, *functions.removed}
    explained: set[str] = set()
    for old, new in functions.renamed.items():
        explained |= {old, new}
        if new not in diff.outlined:
            yield Change(ChangeKind.SIGNATURE, new, f"@{old} is renamed to @{new}", name="name", before=old, after=new)
    entries = [name for name in entry_names(trace, right) if name in trace.snapshots[left].functions]
    for name in [*entries, *(name for name in functions.rewritten if name not in entries)]:
        if name in explained or not drawn_with(trace, right, name, diff.outlined) & touched:
            continue
        if is_opaque(trace, left, name) or is_opaque(trace, right, name):
            yield from _opaque_changes(diff, name)
            continue
        graph_diff = diff.graph_diff(name)
        inside = {group.function for graph in graph_diff.graphs for group in graph.groups}
        explained |= inside
        if not graph_diff.changes:
            rewritten = (other for other in functions.rewritten if other == name or other in inside)
            graph_diff.changes += [
                change for other in rewritten for change in _changes_hidden_by_flattening(diff, other)
            ]
        for change in graph_diff.changes:
            change.drawn_in = name
            yield change
    prelude = {*trace.snapshots[left].prelude, *trace.snapshots[right].prelude}
    sides = (ChangeKind.ADDED, right, functions.added), (ChangeKind.REMOVED, left, functions.removed)
    for kind, snapshot, names in sides:
        for name in (name for name in names if name not in explained):
            if name in prelude or is_opaque(trace, snapshot, name):
                yield Change(kind, None, f"{'Prelude' if name in prelude else 'TIR'} function {kind}")
            else:
                yield Change(kind, name, f"function @{name} {kind}", name=name, drawn_in=name)


def _opaque_changes(diff: ModuleDiff, name: str) -> Iterator[Change]:
    trace = diff.trace
    old, new = (trace.attrs_of(trace.function(side, name).nodes[-1].attrs) for side in (diff.left, diff.right))
    if WITHOUT_ATTRS not in old or WITHOUT_ATTRS not in new:
        yield Change(ChangeKind.REPLACED, name, f"@{name}, which is not a graph, differs", drawn_in=name)
        return
    for key, before, after in attribute_differences(old, new):
        if key == WITHOUT_ATTRS:
            message = f"the body or the signature of @{name}, which is not a graph, differs"
            yield Change(ChangeKind.REPLACED, name, message, drawn_in=name, text_diff=_text_diff(diff, name))
        elif key != WHOLE:
            message = attribute_sentence(f"@{name}", key, before, after)
            yield Change(ChangeKind.FUNCTION_ATTR, name, message, name=key, before=before, after=after, drawn_in=name)


def _text_diff(diff: ModuleDiff, name: str) -> list[str]:
    old, new = (diff.trace.function(side, name).text.splitlines() for side in (diff.left, diff.right))
    lines = list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:]
    return (
        lines if len(lines) <= MAX_TEXT_DIFF else [*lines[:MAX_TEXT_DIFF], f"… {len(lines) - MAX_TEXT_DIFF} more lines"]
    )


def _changes_hidden_by_flattening(diff: ModuleDiff, name: str) -> Iterator[Change]:
    """Describes a function that differs only in what flattening leaves out."""
    trace = diff.trace
    old, new = (trace.function(snapshot, name).nodes for snapshot in (diff.left, diff.right))
    had, has = (sum(node.kind is NodeKind.FUNCTION for node in nodes) for nodes in (old, new))
    first = next((pair for pair in zip(old, new) if node_label(trace, pair[0]) != node_label(trace, pair[1])), None)
    if any(node.kind is NodeKind.GLOBAL and node.op in diff.functions.renamed for node in old):
        yield Change(ChangeKind.REWIRED, name, f"@{name} calls a renamed function", consequence=True)
    elif had != has:
        message = f"equal inner functions are {'shared' if has < had else 'no longer shared'}"
        yield Change(ChangeKind.SHARING, name, message)
    elif first and first[0].kind is first[1].kind and first[0].declared != first[1].declared:
        before, after = (trace.types[node.declared].exact if node.declared else "not declared" for node in first)
        what = "an inner function's result" if first[1].kind is NodeKind.FUNCTION else f"variable {first[1].name}"
        kind = ChangeKind.SIGNATURE if first[1].kind in (NodeKind.PARAM, NodeKind.FUNCTION) else ChangeKind.TYPE
        yield Change(kind, name, f"the declared type of {what}: {before} → {after}", before=before, after=after)
    elif first and first[0].op == first[1].op and first[0].attrs != first[1].attrs:
        for key, before, after in attribute_differences(*(trace.attrs_of(node.attrs) for node in first)):
            message = attribute_sentence(first[1].op or first[1].kind, key, before, after)
            yield Change(ChangeKind.ATTR, name, message, op=first[1].op, name=key, before=before, after=after)
    else:
        message = f"@{name} has the same dataflow, with other bindings, blocks or inner parameters"
        yield Change(ChangeKind.REGROUPED, name, message)


def _recorded_sharing(diff: ModuleDiff) -> list[SharedNodes]:
    steps = (step for _, step in diff.trace.walk() if (step.before, step.after) == (diff.left, diff.right))
    return next((step.shared for step in steps if step.shared), [])


def _sharing_change(shared: SharedNodes) -> Change:
    first, second = shared.functions
    titles = ", ".join(shared.titles[:MAX_TITLES]) + (", …" if len(shared.titles) > MAX_TITLES else "")
    nodes = f"{plural(shared.count, 'node')} ({titles})"
    change = f"shared {nodes}, and now each has its own" if shared.is_before else f"now share {nodes}"
    return Change(ChangeKind.SHARING, None, f"@{first} and @{second} {change}, which TVM counts")


def _disagreement(diff: ModuleDiff, mismatch: str) -> Change:
    """`mismatch` is TVM's path to the first difference, such as `<root>.functions["main"].body.attrs.axis`."""
    named = [name for name in re.findall(r'"([^"]+)"', mismatch) if name in diff.functions.unchanged][:1]
    for name in named:
        diff.functions.unchanged.remove(name)
        diff.functions.rewritten.append(name)
    message = f"TVM finds a difference that passlens cannot see{f', at {mismatch}' if mismatch else ''}"
    kind = ChangeKind.ATTR if "attrs" in mismatch.split(".") else ChangeKind.TYPE
    return Change(kind, named[0] if named else None, message)
