"""Faults that show only between a function before a pass and after it."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator

from passlens.passes.graph.equality import same_function
from passlens.passes.graph.flatten import flatten
from passlens.passes.graph.functions import is_outlined
from passlens.passes.graph.graph import Graph
from passlens.passes.trace import (
    DialectName,
    Finding,
    FindingCode,
    FunctionKey,
    Node,
    NodeKind,
    SnapshotKey,
    Step,
    Trace,
    Type,
    TypeKind,
    code,
    plain,
    say,
    unquoted,
)

# TVM's passes whose job includes changing an entry function's parameters or result.
_CHANGES_SIGNATURES = frozenset(
    """BindParams BindSymbolicVars BundleModelParams LiftTransformParams LazyTransformParams LazyGetInput LazySetOutput
    UpdateParamType UpdateVDevice RealizeVDevice ToMixedPrecision FirstOrderGradient Gradient ToCPS LazyGradientInit
    DenseToSparse Conv2dToSparse Conv2dToSparse2 SimplifyFCTranspose ExpandTupleArguments SplitLayoutRewritePreproc
    RewriteAnnotatedOps AddPreprocessNode Defunctionalization VMShapeLower""".split()  # noqa: SIM905
)
_OVERWRITTEN_MAIN = (
    "MergeComposite type-checks each function under the name main, and never restores a main that it skips. "
    "Take Compiler or SkipOptimization off main, or use pattern.partition on each function."
)
_WRONG_RETURN = "A function pass must return the function that it was given: look for a loop that reuses its variable."


def _graph_functions(trace: Trace, snapshot: SnapshotKey) -> dict[str, FunctionKey]:
    keys = trace.snapshots[snapshot].functions
    return {name: key for name, key in keys.items() if trace.functions[key].nodes[-1].kind is NodeKind.FUNCTION}


def _rewritten(trace: Trace, step: Step) -> list[str]:
    before, after = _graph_functions(trace, step.before), _graph_functions(trace, step.after)
    return [name for name in after if name in before and not same_function(trace, before[name], after[name])]


def _parameters(trace: Trace, nodes: list[Node]) -> list[tuple[str, str]]:
    return [(nodes[at].name, trace.type_text(nodes[at].type)) for at in nodes[-1].inputs[:-1]]


def swapped_functions(trace: Trace, step: Step) -> Iterator[Finding]:
    before, after = _graph_functions(trace, step.before), _graph_functions(trace, step.after)
    prelude = trace.snapshots[step.before].prelude
    graph = functools.cache(lambda snapshot, name: flatten(trace, snapshot, name))
    names = functools.cache(lambda key: [name for name, _ in _parameters(trace, trace.functions[key].nodes)])
    for name in _rewritten(trace, step) if len(before) > 1 else ():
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


def _is_entry(trace: Trace, snapshot: SnapshotKey, name: str) -> bool:
    module, root = trace.snapshots[snapshot], trace.function(snapshot, name).nodes[-1]
    if name == "main" or name in module.prelude or is_outlined(trace, root):
        return name == "main"
    if trace.dialect is DialectName.RELAX:
        return "global_symbol" in trace.attrs_of(root.attrs)
    others = (trace.functions[key].nodes for other, key in module.functions.items() if other != name)
    return not any(node.kind is NodeKind.GLOBAL and node.op == name for nodes in others for node in nodes)


def changed_signatures(trace: Trace, step: Step) -> Iterator[Finding]:
    for name in _rewritten(trace, step) if step.name not in _CHANGES_SIGNATURES else ():
        old, new = (trace.function(side, name).nodes for side in (step.before, step.after))
        change = _signature_change(trace, old, new)
        if change and _is_entry(trace, step.before, name):
            template = "@{} {}. Its callers still use the old signature. Keep its own {} and its result type."
            yield Finding(
                FindingCode.SIGNATURE_CHANGED, say(template, name, change, code("params")), name, [len(new) - 1]
            )


def _signature_change(trace: Trace, old: list[Node], new: list[Node]) -> str:
    before, after = _parameters(trace, old), _parameters(trace, new)
    if len(before) != len(after):
        old_types, new_types = dict(before), dict(after)
        lost = [(name, ty) for name, ty in before if name not in new_types]
        gained = [(name, ty) for name, ty in after if name not in old_types]
        constants = [
            Counter(trace.type_text(node.type) for node in nodes if node.kind is NodeKind.CONST) for nodes in (old, new)
        ]
        if not gained and Counter(ty for _, ty in lost) <= constants[1] - constants[0]:
            return ""  # the lost parameters were bound to constants
        sides = (("lost", lost), ("gained", gained))
        which = " and ".join(f"{verb} {', '.join(name for name, _ in params[:5])}" for verb, params in sides if params)
        return f"went from {len(before)} to {len(after)} parameters" + (f": it {which}" if which else "")
    if before != after and sorted(before) == sorted(after):
        return f"takes its parameters in another order: {', '.join(name for name, _ in after[:8])}"
    for (name, _), old_at, new_at in zip(before, old[-1].inputs, new[-1].inputs):
        old_type, new_type = trace.type_of(old[old_at].type), trace.type_of(new[new_at].type)
        if _differ(old_type, new_type):
            return f"took {name} as {old_type.text} and now takes {new_type.text}"
    results = [trace.type_of(nodes[-1].declared or nodes[nodes[-1].inputs[-1]].type) for nodes in (old, new)]
    return f"returned {results[0].text} and now returns {results[1].text}" if _differ(*results) else ""


def _differ(before: Type, after: Type) -> bool:
    """A type that only became more or less precise does not count as different."""
    vague = any(
        ty.kind is TypeKind.UNKNOWN or ty.any_sizes or (ty.kind is TypeKind.TENSOR and ty.shape is None)
        for ty in (*before.walk(), *after.walk())
    )
    return before.text != after.text and not vague
