"""A pass that changes an entry function's parameters or result, and is not meant to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from passlens.passes.analysis.lints.functions import parameters_of, rewritten_names
from passlens.passes.graph.functions import is_outlined
from passlens.passes.protocol.ir_types import Dim, DimKind, Size, evaluate
from passlens.passes.protocol.operators import short_name
from passlens.passes.trace import (
    DialectName,
    Finding,
    FindingCode,
    Node,
    NodeKind,
    SnapshotKey,
    Step,
    StepStatus,
    Trace,
    Type,
    TypeKind,
    code,
    say,
)

# TVM's passes whose job includes changing an entry function's parameters or result, and the passes inside those.
_CHANGES_SIGNATURES = frozenset(
    """BindParams BindSymbolicVars BundleModelParams LiftTransformParams PartitionTransformParams
    LiftTransformParamsPostProc LazyTransformParams LazyGetInput LazySetOutput SplitLayoutRewritePreproc
    RemoveUnusedParameters RemoveUnusedOutputs RemoveUnusedOutputsInner ExpandTupleArguments ExpandTupleArgumentsInner
    AllocateWorkspace UpdateParamType ToMixedPrecision QuantizeAnnotate QuantizeCalibrate RewriteAnnotatedOps
    UpdateVDevice RealizeVDevice AnnotateCustomMemoryScope FoldVDeviceScopeChange PropagateSharding LowerDistIR
    FirstOrderGradient Gradient LazyGradientInit AppendLoss MutateOpsForTraining ToCPS UnCPS Defunctionalization
    DenseToSparse Conv2dToSparse Conv2dToSparse2 SimplifyFCTranspose AddPreprocessNode AOTLowerMain
    VMShapeLower""".split()  # noqa: SIM905
)


def changed_signatures(trace: Trace, step: Step) -> Iterator[Finding]:
    for name in () if _is_meant(step) else rewritten_names(trace, step):
        old, new = (trace.function(side, name).nodes for side in (step.before, step.after))
        change = _signature_change(trace, old, new)
        if change and _is_entry(trace, step.before, name) and not _binds_then_folds(trace, step, name):
            template = "@{} {}. Its callers still use the old signature. Keep its own {} and its result type."
            yield Finding(
                FindingCode.SIGNATURE_CHANGED, say(template, name, change, code("params")), name, [len(new) - 1]
            )


def _is_meant(step: Step) -> bool:
    """Also true of a pass that has one of TVM's do the work."""
    inner = (child for child in step.children if child.status is StepStatus.CHANGED)
    return short_name(step.name) in _CHANGES_SIGNATURES or any(map(_is_meant, inner))


def _binds_then_folds(trace: Trace, step: Step, name: str) -> bool:
    """The constants that took the parameters' places may be gone from the result. An inner pass still saw them."""
    seen = [child.before for child in step.children if name in trace.snapshots[child.before].functions]
    versions = [trace.function(side, name).nodes for side in (step.before, *seen[:1], step.after)]
    has_bound = len(versions[1][-1].inputs) < len(versions[0][-1].inputs)
    return has_bound and not any(_signature_change(trace, *pair) for pair in zip(versions, versions[1:]))


def _is_entry(trace: Trace, snapshot: SnapshotKey, name: str) -> bool:
    module, root = trace.snapshots[snapshot], trace.function(snapshot, name).nodes[-1]
    if name == "main" or name in module.prelude or is_outlined(trace, root):
        return name == "main"
    if trace.dialect is DialectName.RELAX:
        return "global_symbol" in trace.attrs_of(root.attrs)
    others = (trace.functions[key].nodes for other, key in module.functions.items() if other != name)
    return not any(node.kind is NodeKind.GLOBAL and node.op == name for nodes in others for node in nodes)


def _signature_change(trace: Trace, old: list[Node], new: list[Node]) -> str:
    before, after = parameters_of(trace, old), parameters_of(trace, new)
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
    types = [(trace.type_of(old[a].type), trace.type_of(new[b].type)) for a, b in zip(old[-1].inputs, new[-1].inputs)]
    sizes = _Sizes(types[:-1])
    for (name, _), (old_type, new_type) in zip(before, types):
        if sizes.differ(old_type, new_type):
            return f"took {name} as {old_type.text} and now takes {new_type.text}"
    results = [trace.type_of(nodes[-1].declared or nodes[nodes[-1].inputs[-1]].type) for nodes in (old, new)]
    return f"returned {results[0].text} and now returns {results[1].text}" if sizes.differ(*results) else ""


class _Sizes:
    """Compares types, given what became of each symbolic size of the parameters: it may be bound, or renamed."""

    def __init__(self, parameters: list[tuple[Type, Type]]) -> None:
        self._became: dict[str, Size] = {}
        self._values: dict[str, int] = {}
        for before, after in parameters:
            for old, new in zip(before.walk(), after.walk()):
                for size, new_size in zip(old.shape or (), new.shape or ()):
                    if isinstance(size, Dim) and size.kind is DimKind.SYMBOL:
                        self._became.setdefault(size.name, new_size)

    def _new_value(self, symbol: str) -> int:
        """Two expressions are taken for equal if they agree on values that have nothing in common."""
        return self._values.setdefault(symbol, 1009 + 102 * len(self._values))

    def _old_value(self, symbol: str) -> int | None:
        return evaluate(self._became[symbol], self._new_value) if symbol in self._became else None

    def differ(self, before: Type, after: Type) -> bool:
        """A type that only became more or less precise does not count as different."""
        is_vague = any(
            ty.kind is TypeKind.UNKNOWN or ty.any_sizes or (ty.kind is TypeKind.TENSOR and ty.shape is None)
            for ty in (*before.walk(), *after.walk())
        )
        if is_vague or before.text == after.text:
            return False
        old, new = _outline(before, self._old_value), _outline(after, self._new_value)
        return len(old) != len(new) or any(a is not None and b is not None and a != b for a, b in zip(old, new))


def _outline(whole: Type, value_of: Callable[[str], int | None]) -> list[object]:
    """What must stay of a type. A size is None if it has no value."""
    parts: list[object] = []
    for ty in whole.walk():
        own_text = ty.text if ty.kind in (TypeKind.OTHER, TypeKind.DATA) else ""
        parts += [(ty.kind, ty.dtype, len(ty.fields), own_text), *(evaluate(size, value_of) for size in ty.shape or ())]
    return parts
