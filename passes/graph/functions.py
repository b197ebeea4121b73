"""The role of each function in a module, and which functions are drawn inside their callers."""

from __future__ import annotations

from passlens.passes.graph.graph import GroupKind
from passlens.passes.protocol.inlining import is_outlined_by
from passlens.passes.trace import (
    BadOption,
    DialectName,
    Node,
    NodeKind,
    SnapshotKey,
    Trace,
    near_name,
    unquoted,
)

_NAMED_ROLES = {"Composite": GroupKind.COMPOSITE, "Compiler": GroupKind.REGION, "Codegen": GroupKind.REGION}


def role_of(trace: Trace, function: Node) -> tuple[GroupKind, str]:
    """The kind of group that a call to this function becomes, and its title."""
    attrs = trace.attrs_of(function.attrs)
    for key, kind in _NAMED_ROLES.items():
        if key in attrs:
            return kind, unquoted(attrs[key])
    return GroupKind.FUSED if is_outlined_by(attrs) else GroupKind.FUNCTION, ""


def is_outlined(trace: Trace, node: Node) -> bool:
    return node.kind is NodeKind.FUNCTION and is_outlined_by(trace.attrs_of(node.attrs))


def is_opaque(trace: Trace, snapshot: SnapshotKey, name: str) -> bool:
    return trace.function(snapshot, name).nodes[-1].kind is NodeKind.OPAQUE


def called_names(trace: Trace, snapshot: SnapshotKey, name: str) -> set[str]:
    nodes = trace.function(snapshot, name).nodes
    callees = (nodes[node.inputs[0]] for node in nodes if node.kind is NodeKind.APPLY)
    return {callee.op for callee in callees if callee.kind is NodeKind.GLOBAL}


def mentioned_names(trace: Trace, snapshot: SnapshotKey, name: str) -> set[str]:
    """The global functions that a function calls, or passes as an argument as `call_tir` does."""
    return {node.op for node in trace.function(snapshot, name).nodes if node.kind is NodeKind.GLOBAL}


def reached_from(trace: Trace, snapshot: SnapshotKey, *names: str) -> set[str]:
    found, pending = {*names}, [*names]
    while pending:
        fresh = (mentioned_names(trace, snapshot, pending.pop()) & trace.snapshots[snapshot].functions.keys()) - found
        found |= fresh
        pending += fresh
    return found


def outlined_names(trace: Trace, snapshot: SnapshotKey) -> set[str]:
    """The global functions that are drawn inside their callers."""
    names = trace.snapshots[snapshot].functions
    outlined = {name for name in names if is_outlined(trace, trace.function(snapshot, name).nodes[-1])}
    if not outlined:
        return outlined
    return outlined & {callee for name in names for callee in called_names(trace, snapshot, name) - {name}}


def entry_names(trace: Trace, snapshot: SnapshotKey) -> list[str]:
    """The functions that are drawn by themselves: main first, Prelude and TIR last."""
    module = trace.snapshots[snapshot]
    names = set(module.functions) - outlined_names(trace, snapshot) or set(module.functions)
    prelude = set(module.prelude)
    return sorted(names, key=lambda name: (name != "main", name in prelude, is_opaque(trace, snapshot, name), name))


def own_entry_names(trace: Trace, snapshot: SnapshotKey) -> list[str]:
    """The functions that count: without the Prelude, and without those that nothing can call."""
    left_out = {*trace.snapshots[snapshot].prelude, *dead_names(trace, snapshot)}
    return [name for name in entry_names(trace, snapshot) if name not in left_out]


def _is_public(trace: Trace, name: str, function: Node) -> bool:
    """Relay has no private functions, except those that a pass has outlined."""
    is_visible = trace.dialect is DialectName.RELAY or "global_symbol" in trace.attrs_of(function.attrs)
    return name == "main" or (is_visible and function.kind is NodeKind.FUNCTION and not is_outlined(trace, function))


def dead_names(trace: Trace, snapshot: SnapshotKey) -> set[str]:
    """The functions that no public one reaches. A module with no public function, such as an excerpt, has none."""
    names = trace.snapshots[snapshot].functions.keys()
    public = [name for name in names if _is_public(trace, name, trace.function(snapshot, name).nodes[-1])]
    if len(public) in (0, len(names)):
        return set()
    return names - reached_from(trace, snapshot, *public)


def drawn_with(trace: Trace, snapshot: SnapshotKey, name: str, outlined: set[str]) -> set[str]:
    """A function, and those of `outlined` that are drawn inside it."""
    found, stack = {name}, [name]
    present = outlined & trace.snapshots[snapshot].functions.keys()
    while stack and present:
        fresh = (called_names(trace, snapshot, stack.pop()) & present) - found
        found |= fresh
        stack += fresh
    return found


def require_function(trace: Trace, name: str | None, *snapshots: SnapshotKey) -> None:
    names = [known for snapshot in snapshots if snapshot for known in trace.snapshots[snapshot].functions]
    if name is not None and name not in names:
        raise BadOption("function", f"there is no function {name} at this step.{near_name(name, names)}")
