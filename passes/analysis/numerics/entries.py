"""Which functions of two modules `verify` compares, and which public ones a pass has lost."""

from __future__ import annotations

from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.functions import is_opaque, is_outlined, mentioned_names, own_entry_names, reached_from
from passlens.passes.protocol.numerics import SHARED_TRANSFORM, parameter_transform
from passlens.passes.trace import DialectName, SnapshotKey, Trace, unquoted


def _is_exported(trace: Trace, snapshot: SnapshotKey, name: str) -> bool:
    root = trace.function(snapshot, name).nodes[-1]
    return "global_symbol" in trace.attrs_of(root.attrs) and not is_outlined(trace, root)


def roots(trace: Trace, snapshot: SnapshotKey) -> list[str]:
    """The entry points. Helpers are left out, because a pass may change a helper's result along with its callers.

    So is the function that transforms an entry's weights, which runs as a part of that entry.
    """
    names = trace.snapshots[snapshot].functions
    called = {callee for name in names for callee in mentioned_names(trace, snapshot, name) - {name}}
    graphs = [name for name in own_entry_names(trace, snapshot) if not is_opaque(trace, snapshot, name)]
    entries = [name for name in graphs if name == "main" or name not in called or _is_exported(trace, snapshot, name)]
    transforms = {_transform(trace, snapshot, name) for name in entries}
    return [name for name in entries if name not in transforms]


def _transform(trace: Trace, snapshot: SnapshotKey, name: str) -> str | None:
    has_weights = "num_input" in trace.attrs_of(trace.function(snapshot, name).nodes[-1].attrs)
    if not has_weights or is_left_unlifted(trace, snapshot, name):
        return None
    return parameter_transform(name, trace.snapshots[snapshot].functions)


def is_left_unlifted(trace: Trace, snapshot: SnapshotKey, name: str) -> bool:
    """Whether LiftTransformParams left this function unchanged when it made a shared `transform_params` for others."""
    if parameter_transform(name, trace.snapshots[snapshot].functions) != SHARED_TRANSFORM:
        return False
    for _, step in reversed([*trace.walk()]):
        if step.before and step.after == snapshot:
            before, after = (trace.snapshots[key].functions for key in (step.before, snapshot))
            if SHARED_TRANSFORM not in before:
                return before.get(name) == after.get(name)
            snapshot = step.before
    return False


def _public_names(trace: Trace, snapshot: SnapshotKey) -> dict[str, str]:
    """The exported entries, by their global symbols. NormalizeGlobalVar renames a function to its symbol."""
    exported = (name for name in roots(trace, snapshot) if _is_exported(trace, snapshot, name))
    attrs = {name: trace.attrs_of(trace.function(snapshot, name).nodes[-1].attrs) for name in exported}
    return {unquoted(own["global_symbol"]): name for name, own in attrs.items()}


def _with_same_symbol(diff: ModuleDiff) -> dict[str, str]:
    """The earlier name of each exported entry that is still exported under its symbol, by its later name."""
    before, after = (_public_names(diff.trace, snapshot) for snapshot in (diff.left, diff.right))
    return {name: before[symbol] for symbol, name in after.items() if symbol in before}


def paired_entries(diff: ModuleDiff) -> list[tuple[str, str]]:
    before, after = roots(diff.trace, diff.left), roots(diff.trace, diff.right)
    kept = _with_same_symbol(diff)
    pairs = ((kept.get(name) or diff.old_name(name), name) for name in after)
    common = [(old, new) for old, new in pairs if old in before]
    return common or ([(before[0], after[0])] if len(before) == len(after) == 1 else [])


def lost_entries(diff: ModuleDiff) -> list[str]:
    """The functions that a caller could run before, and cannot now. Relay builds only `main`, if there is one."""
    trace, before = diff.trace, roots(diff.trace, diff.left)
    remaining = trace.snapshots[diff.right].functions
    if trace.dialect is DialectName.RELAY:
        lost = [name for name in (["main"] if "main" in before else before) if name not in remaining]
    else:
        kept = _with_same_symbol(diff).values()
        exported = (name for name in before if _is_exported(trace, diff.left, name) and name not in kept)
        lost = [name for name in exported if name not in remaining or _is_private(trace, diff.right, name)]
    is_renamed = len(before) == len(roots(trace, diff.right)) == 1 and before[0] not in remaining
    return [] if is_renamed else lost


def _is_private(trace: Trace, snapshot: SnapshotKey, name: str) -> bool:
    return name != "main" and "global_symbol" not in trace.attrs_of(trace.function(snapshot, name).nodes[-1].attrs)


def is_untouched(diff: ModuleDiff, names: tuple[str, str]) -> bool:
    def reached(snapshot: SnapshotKey, name: str) -> dict[str, object]:
        starts = filter(None, [name, _transform(diff.trace, snapshot, name)])
        functions = diff.trace.snapshots[snapshot].functions
        return {found: functions[found] for start in starts for found in reached_from(diff.trace, snapshot, start)}

    return reached(diff.left, names[0]) == reached(diff.right, names[1])
