"""The words for an operator's kind in fusion, and for where that kind came from."""

from __future__ import annotations

from passlens.passes.analysis.boundaries.fusion_graph import kernel_kind
from passlens.passes.analysis.boundaries.pass_report import PassReport
from passlens.passes.analysis.boundaries.reasons import KindSource, NodeWithKind, OpKind
from passlens.passes.trace import Prose, StepPath, joined, name, plain, say

KIND_NAMES = {
    OpKind.ELEMENTWISE: "elementwise",
    OpKind.BROADCAST: "broadcast",
    OpKind.INJECTIVE: "injective",
    OpKind.REDUCTION: "a reduction",
    OpKind.ANCHOR: "out-elementwise-fusable",
    OpKind.TUPLE: "a tuple",
    OpKind.OPAQUE: "opaque",
}
_SOURCES = {
    KindSource.DYNAMIC: ", because its shape depends on its data",
    KindSource.FUNCTION: " to FuseOps, which sees only the call of its function",
    KindSource.NOT_TIR: ", as is all that is no call_tir",
    KindSource.NOT_LOWERED: ", as is all that is no call_tir",
}


def kind_words(kinded: NodeWithKind) -> Prose:
    """To follow "is"."""
    kind = KIND_NAMES[kinded.kind]
    if kinded.source is KindSource.OPERATOR:
        return plain(f"{kind} (TOpPattern {kinded.kind.value})")
    if kinded.source is KindSource.NOT_ANNOTATED:
        return say("{}, because {} has no op_pattern", kind, name(f"@{kinded.kernel}"))
    if kinded.source is not KindSource.KERNEL:
        return plain(kind + _SOURCES.get(kinded.source, ""))
    return say("{} (op_pattern {} of {})", kind, kinded.kind.value, name(f"@{kinded.kernel}"))


def setters(pass_report: PassReport, told: tuple[NodeWithKind, ...]) -> Prose:
    """The passes that gave TIR functions these kinds. Nothing for kinds that came with the input."""
    kernels = (each.kernel for each in told if each.source is KindSource.KERNEL)
    paths = dict.fromkeys(filter(None, (_annotating_step(pass_report, kernel) for kernel in kernels)))
    passes = joined(" and ", (name(pass_report.steps[path].name) for path in paths))
    return say(" {} set op_pattern.", passes) if passes else passes


def _annotating_step(pass_report: PassReport, kernel: str) -> StepPath | None:
    version = pass_report.correspondence.timeline.before[pass_report.path]
    kind = kernel_kind(pass_report.trace, version.snapshot, kernel)
    while version.parent and kernel_kind(pass_report.trace, version.parent.snapshot, kernel) is kind:
        version = version.parent
    return version.step
