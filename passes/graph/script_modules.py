"""Tells apart the modules that a script worked on. Its passes come one after another, whichever module each is for."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from passlens.passes.graph.functions import is_outlined
from passlens.passes.trace import NodeKind, SnapshotKey, Step, Trace

ALIKE = 0.9  # the share of its operators that a module keeps when a script edits it between two passes
_RECENT = 4  # modules that a script may have edited
_IMPORTERS_PASSES = ("InferType", "FoldConstant", "sequential")


@dataclass(eq=False)
class _Module:
    numbers: list[int] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    @property
    def is_scratch(self) -> bool:
        """An importer types and folds hundreds of small expressions."""
        return all(map(_is_importers, self.steps))


def _is_importers(step: Step) -> bool:
    return step.name in _IMPORTERS_PASSES and (step.name != "sequential" or all(map(_is_importers, step.children)))


def _offloads(step: Step) -> bool:
    return bool(step.targets or (step.table and not step.rewrites)) or any(map(_offloads, step.children))


def _has_groups(trace: Trace, snapshot: SnapshotKey) -> bool:
    functions = (trace.functions[key] for key in trace.snapshots[snapshot].functions.values())
    return any(is_outlined(trace, node) for function in functions for node in function.nodes)


def _overlap(trace: Trace, *snapshots: SnapshotKey) -> float:
    calls = [
        [
            node
            for key in trace.snapshots[snapshot].functions.values()
            for node in trace.functions[key].nodes
            if node.kind is NodeKind.CALL
        ]
        for snapshot in snapshots
    ]
    are_typed = all(node.type for side in calls for node in side)
    left, right = (Counter((node.op, are_typed and trace.type_text(node.type)) for node in side) for side in calls)
    return (left & right).total() / max(left.total(), right.total(), 1)


def _is_edit_of(trace: Trace, module: _Module, snapshot: SnapshotKey) -> bool:
    """As when parameters are bound. A script that goes back to an earlier form of the module begins anew."""
    last = module.steps[-1].shown
    if any(step.before == snapshot for step in module.steps):
        return False
    is_far_along = any(map(_offloads, module.steps)) or _has_groups(trace, last)
    return (not is_far_along or _has_groups(trace, snapshot)) and _overlap(trace, last, snapshot) >= ALIKE


def _continued(trace: Trace, modules: list[_Module], snapshot: SnapshotKey) -> _Module | None:
    """The module that a pass on this snapshot goes on with. The one that the script had last is the likeliest."""
    for age, module in enumerate(reversed(modules)):
        if module.steps[-1].shown == snapshot or (age < _RECENT and _is_edit_of(trace, module, snapshot)):
            return module
    return None


def steps_by_module(trace: Trace) -> list[list[int]]:
    """The numbers of each module's top-level steps. Empty unless there are several modules."""
    modules: list[_Module] = []  # the one that was used last comes last
    for number, step in enumerate(trace.steps):
        if step.before and not step.comparison:
            if module := _continued(trace, modules, step.before):
                modules.remove(module)
            modules.append(module := module or _Module())
            module.numbers.append(number)
            module.steps.append(step)
    found = sorted(module.numbers for module in modules if not module.is_scratch)
    return found if len(found) > 1 else []
