"""Faults that show only between a function before a pass and after it."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from passlens.passes.graph.equality import same_function
from passlens.passes.graph.flatten import flatten
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import (
    Finding,
    FindingCode,
    FunctionKey,
    Node,
    NodeKind,
    SnapshotKey,
    Step,
    Trace,
    plain,
    unquoted,
)

_OVERWRITTEN_MAIN = (
    "MergeComposite type-checks each function under the name main, and never restores a main that it skips. "
    "Take Compiler or SkipOptimization off main, or use pattern.partition on each function."
)
_WRONG_RETURN = "A function pass must return the function that it was given: look for a loop that reuses its variable."


def _graph_functions(trace: Trace, snapshot: SnapshotKey) -> dict[str, FunctionKey]:
    keys = trace.snapshots[snapshot].functions
    return {name: key for name, key in keys.items() if trace.functions[key].nodes[-1].kind is NodeKind.FUNCTION}


def rewritten_names(trace: Trace, step: Step) -> list[str]:
    before, after = _graph_functions(trace, step.before), _graph_functions(trace, step.after)
    return [name for name in after if name in before and not same_function(trace, before[name], after[name])]


def parameters_of(trace: Trace, nodes: list[Node]) -> list[tuple[str, str]]:
    return [(nodes[at].name, trace.type_text(nodes[at].type)) for at in nodes[-1].inputs[:-1]]


def swapped_functions(trace: Trace, step: Step) -> Iterator[Finding]:
    before, after = _graph_functions(trace, step.before), _graph_functions(trace, step.after)
    prelude = trace.snapshots[step.before].prelude
    graph = functools.cache(lambda snapshot, name: flatten(trace, snapshot, name))
    names = functools.cache(lambda key: [name for name, _ in parameters_of(trace, trace.functions[key].nodes)])
    for name in rewritten_names(trace, step) if len(before) > 1 else ():
        others = [other for other in before if other != name and names(before[other]) == names(after[name])]
        if not others or graph(step.before, name).result_hash == graph(step.after, name).result_hash:
            continue
        nodes, new = trace.functions[after[name]].nodes, graph(step.after, name)
        for other in others:
            had_it = graph(step.before, other).result_hash == new.result_hash
            if not had_it and not (other in after and graph(step.after, other).result_hash == new.result_hash):
                continue
            # Inlining or simplifying can also make two functions equal, so look for a sign of a real swap.
            old = flatten(trace, step.before, name, also_inline=before.keys() - set(prelude))
            symbol = trace.attrs_of(nodes[-1].attrs).get("global_symbol", ("", ""))
            signs = (
                names(before[name]) != names(after[name]),
                unquoted(symbol) == other,
                had_it and not {node.op for node in new.nodes} <= {node.op for node in old.nodes},
                _spans(new) & _spans(graph(step.before, other)) - _spans(old),
                step.name == "MergeComposite",
            )
            if any(signs):
                advice = _OVERWRITTEN_MAIN if step.name == "MergeComposite" else _WRONG_RETURN
                message = f"@{name} now has the body of @{other}. {advice}"
                yield Finding(FindingCode.FUNCTION_SWAPPED, plain(message), name, [len(nodes) - 1])
                break


def _spans(graph: Graph) -> set[str]:
    return {node.raw.span for node in graph.nodes if node.kind is NodeKind.CALL} - {""}
