"""A model of TVM's structural equality: two functions have the same hash exactly when TVM finds them equal."""

from __future__ import annotations

from passlens.passes.trace import LEAVES, AttrsKey, FunctionKey, Node, NodeKind, SnapshotKey, Trace, TypeKey

# TVM compares these by content, so it does not matter whether one is shared or repeated.
_BY_VALUE = LEAVES | {NodeKind.FIELD}


def exact_attrs(trace: Trace, key: AttrsKey, without: str = "") -> tuple[tuple[str, str], ...]:
    return tuple((name, pair[1]) for name, pair in trace.attrs_of(key).items() if name != without)


def exact_type(trace: Trace, key: TypeKey) -> str:
    return trace.type_of(key).exact


def node_label(trace: Trace, node: Node) -> tuple[object, ...]:
    shape = exact_type(trace, node.type) if node.kind is NodeKind.CONST else ""
    uncounted = "virtual_device" if node.kind is NodeKind.FUNCTION else ""  # TVM counts only a variable's
    return (
        node.kind,
        node.op,
        exact_attrs(trace, node.attrs, uncounted),
        exact_type(trace, node.declared),
        shape,
        node.bound,
    )


def function_hash(trace: Trace, key: FunctionKey, own_name: str = "") -> int:
    """With `own_name`, the function's name does not count: a renamed function has the same hash."""
    references: list[object] = []
    counted: list[object] = []
    nodes = trace.functions[key].nodes
    for node in nodes:
        label = node_label(trace, node)
        if own_name and (node is nodes[-1] or (node.kind is NodeKind.GLOBAL and node.op == own_name)):
            label = (
                node.kind,
                exact_attrs(trace, node.attrs, without="global_symbol"),
                exact_type(trace, node.declared),
            )
        content = hash((label, tuple(references[operand] for operand in node.inputs)))
        if not node.bound and (node.kind in _BY_VALUE or (node.kind is NodeKind.TUPLE and not node.inputs)):
            references.append(content)
        else:
            references.append(len(counted))
            counted.append(content)
    return hash(tuple(counted))


def same_function(trace: Trace, left: FunctionKey, right: FunctionKey) -> bool:
    return left == right or function_hash(trace, left) == function_hash(trace, right)


def same_module(trace: Trace, left: SnapshotKey, right: SnapshotKey) -> bool:
    before, after = trace.snapshots[left], trace.snapshots[right]
    return (
        before.functions.keys() == after.functions.keys()
        and exact_attrs(trace, before.attrs) == exact_attrs(trace, after.attrs)
        and before.definitions == after.definitions
        and all(same_function(trace, key, after.functions[name]) for name, key in before.functions.items())
    )
