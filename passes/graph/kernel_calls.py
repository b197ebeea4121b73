"""The calls that launch a kernel, at every stage of lowering."""

from __future__ import annotations

import re
from typing import NamedTuple

from passlens.passes.graph.graph import Graph, GroupKind
from passlens.passes.trace import CALLS, DialectName, NodeKind, Trace, TypeKey

BUILTIN = "vm.builtin."  # begins the name of a function of Relax's VM
# Operators that launch no kernel.
NO_KERNEL = re.compile(
    r"(relax\.)?(memory|vm|builtin|inspect)\..*|relax\.(shape_of|null_value|print|assert_op|call_builtin_with_ctx"
    r"|tensor_to_shape|make_closure)"
)
# Operators whose first operand names the function that they call.
CALLS_BY_NAME = frozenset(
    {
        "relax.call_tir",
        "relax.call_tir_inplace",
        "relax.call_tir_with_grad",
        "relax.call_dps_packed",
        "relax.call_pure_packed",
        "relax.call_inplace_packed",
        "relax.vm.call_tir_dyn",
        "call_lowered",
        "vm.invoke_tvm_op",
    }
)
_WRITE_TO_ARGUMENTS = ("relax.vm.call_tir_dyn", "vm.invoke_tvm_op")


def runs_as_one(trace: Trace, kind: GroupKind) -> bool:
    """Relay fuses inside a composite that is in no region, and Relax does not."""
    is_relax_composite = kind is GroupKind.COMPOSITE and trace.dialect is DialectName.RELAX
    return is_relax_composite or kind in (GroupKind.REGION, GroupKind.FUSED)


class KernelCall(NamedTuple):
    name: str  # "" for a function that is written in place, as Relay's fused functions are
    members: list[int]  # the call, or the calls in a function that has not been compiled yet
    kind: GroupKind | None = None  # of such a function
    type: TypeKey | None = None  # of its result. None if it writes to its arguments


def kernel_calls(graph: Graph) -> list[KernelCall]:
    """In the order in which they run. An operator that is in no function is not yet a kernel."""
    trace, found, taken = graph.trace, [], set()
    for group, members in zip(graph.groups, graph.members):  # parents come first
        calls = [index for index in members if graph.nodes[index].kind in CALLS]
        if calls and calls[0] not in taken and group.is_function and runs_as_one(trace, group.kind):
            found.append(KernelCall(group.function, calls, group.kind, graph.nodes[members[-1]].raw.type))
            taken.update(calls)
    functions = trace.snapshots[graph.snapshot].functions
    for index, node in enumerate(graph.nodes):
        name = node.callee.removeprefix("@")
        if not name or index in taken or name.startswith(BUILTIN):
            continue
        is_compiled = name in functions and trace.functions[functions[name]].nodes[-1].kind is NodeKind.OPAQUE
        if node.op in CALLS_BY_NAME or node.op == "call_packed" or is_compiled:
            has_result = node.op not in _WRITE_TO_ARGUMENTS and trace.type_of(node.raw.type).tensors()
            found.append(KernelCall(name, [index], None, node.raw.type if has_result else None))
    return sorted(found, key=lambda call: call.members[-1])
