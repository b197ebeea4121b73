"""Faults that one snapshot shows by itself."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Iterator

from passlens.passes.graph.functions import role_of
from passlens.passes.graph.graph import GroupKind
from passlens.passes.graph.regions import annotated_regions
from passlens.passes.trace import (
    CALLS,
    Finding,
    FindingCode,
    Function,
    NodeKind,
    Problem,
    Prose,
    SnapshotKey,
    Trace,
    plain,
)

Keyed = tuple[object, Finding]  # two snapshots show the same fault if the keys are equal


def only_new(before: Iterable[Keyed], after: Iterable[Keyed]) -> list[Finding]:
    known = Counter(key for key, _ in before)
    new: dict[Prose, Finding] = {}
    for key, finding in after:
        known[key] -= 1
        if known[key] < 0:
            new.setdefault(finding.message, finding)
    return list(new.values())


class SnapshotFindings:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._in_function = functools.cache(lambda name, key: list(_in_function(trace, name, trace.functions[key])))

    def of(self, snapshot: SnapshotKey) -> list[Keyed]:
        module = self.trace.snapshots[snapshot]
        found = [keyed for name, key in module.functions.items() for keyed in self._in_function(name, key)]
        return found + [(FindingCode.ILL_FORMED, _ill_formed(problem)) for problem in module.problems]


def _ill_formed(problem: Problem) -> Finding:
    what = f"@{problem.function}" if problem.function else "the module"
    advice = "Mend that first: later passes take a well-formed module for granted."
    message = f"TVM finds {what} ill-formed: {problem.message.rstrip('.')}. {advice}"
    return Finding(
        FindingCode.ILL_FORMED, plain(message), problem.function, [] if problem.node is None else [problem.node]
    )


def _in_function(trace: Trace, name: str, function: Function) -> Iterator[Keyed]:
    nodes = function.nodes
    mismatched: dict[tuple[str, str], list[int]] = {}
    for region in annotated_regions(trace, function):
        if len(region.targets) > 1:
            targets = " and ".join(region.begins), " and ".join(region.ends)
            mismatched.setdefault(targets, []).extend(region.members)
    for (begins, ends), members in mismatched.items():
        what = ", ".join(dict.fromkeys(nodes[at].op or nodes[at].kind for at in members[:4])) or "a value"
        message = (
            f"In @{name}, the region around {what} begins as {begins} and ends as {ends}; a later pass will fail "
            "on it. Give AnnotateTarget all targets in one call, or pass include_non_call_ops=False each time."
        )
        yield (
            (FindingCode.REGION_MISMATCH, begins, ends),
            Finding(FindingCode.REGION_MISMATCH, plain(message), name, members),
        )
    for index, node in enumerate(nodes):
        if node.kind is NodeKind.FREE:
            message = f"@{name} uses {node.name}, which nothing binds. Make it a parameter, or replace its uses."
            yield (
                (FindingCode.FREE_VARIABLE, node.name),
                Finding(FindingCode.FREE_VARIABLE, plain(message), name, [index]),
            )
    kind, target = role_of(trace, nodes[-1])
    if kind is GroupKind.REGION and not any(node.kind in CALLS for node in nodes):
        message = (
            f"@{name} goes to {target} and holds no operator. "
            "AnnotateTarget gave it a tuple or a field, which include_non_call_ops=False prevents."
        )
        yield (
            (FindingCode.EMPTY_REGION, target),
            Finding(FindingCode.EMPTY_REGION, plain(message), name, [len(nodes) - 1]),
        )
