"""The words for an operator's kind in fusion, and for where that kind came from."""

from __future__ import annotations

from passlens.passes.analysis.boundaries.forward_graph import kernel_kind
from passlens.passes.analysis.boundaries.pass_report import PassReport
from passlens.passes.analysis.boundaries.reasons import KindSource, NodeWithKind, OpPatternKind
from passlens.passes.trace import Prose, StepPath, joined, name, plain, say

# An anchor is TVM's kOutEWiseFusable: the operator that a kernel is built around.
KIND_NAMES = {
    OpPatternKind.ELEMENTWISE: "elementwise",
    OpPatternKind.BROADCAST: "broadcast",
    OpPatternKind.INJECTIVE: "injective",
    OpPatternKind.REDUCTION: "reduction",
    OpPatternKind.ANCHOR: "anchor",
    OpPatternKind.TUPLE: "tuple",
    OpPatternKind.OPAQUE: "opaque",
}
_ARTICLES = {OpPatternKind.REDUCTION: "a ", OpPatternKind.ANCHOR: "an ", OpPatternKind.TUPLE: "a "}
_SOURCES = {
    KindSource.DYNAMIC: ", because its shape depends on its data",
    KindSource.FUNCTION: " to FuseOps, which sees only the call of its function",
    KindSource.NOT_TIR: ", like everything but a call_tir",
    KindSource.NOT_LOWERED: ", like everything but a call_tir",
}


def kind_words(node: NodeWithKind) -> Prose:
    """The words that follow "nn.relu is", as in "elementwise (TOpPattern 0)"."""
    kind = _ARTICLES.get(node.kind, "") + KIND_NAMES[node.kind]
    if node.source is KindSource.OPERATOR:
        return plain(f"{kind} (TOpPattern {node.kind.value})")
    if node.source is KindSource.NOT_ANNOTATED:
        return say("{}, because {} has no op_pattern", kind, name(f"@{node.kernel}"))
    if node.source is not KindSource.KERNEL:
        return plain(kind + _SOURCES.get(node.source, ""))
    return say("{} (op_pattern {} of {})", kind, node.kind.value, name(f"@{node.kernel}"))


def setters(report: PassReport, nodes: tuple[NodeWithKind, ...]) -> Prose:
    """Names the passes that set op_pattern on these nodes' TIR functions. Empty if the input had it already."""
    kernels = (node.kernel for node in nodes if node.source is KindSource.KERNEL)
    paths = dict.fromkeys(filter(None, (_annotating_step(report, kernel) for kernel in kernels)))
    passes = joined(" and ", (name(report.steps[path].name) for path in paths))
    return say(" {} set op_pattern.", passes) if passes else passes


def _annotating_step(report: PassReport, kernel: str) -> StepPath | None:
    version = report.correspondence.timeline.before[report.path]
    kind = kernel_kind(report.trace, version.snapshot, kernel)
    while version.parent and kernel_kind(report.trace, version.parent.snapshot, kernel) is kind:
        version = version.parent
    return version.step
