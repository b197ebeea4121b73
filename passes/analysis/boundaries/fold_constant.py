"""Why FoldConstant did not fold an operator."""

from __future__ import annotations

from dataclasses import replace

from passlens.passes.analysis.boundaries.reasons import Boundary, FunctionReport, NodeRef, Reason
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.analysis.offload.sizes import Sizes
from passlens.passes.analysis.offload.work import tensors_in, tensors_of
from passlens.passes.graph.graph import Graph, GraphNode, GroupKind
from passlens.passes.protocol.boundaries import PassFacts, Trait
from passlens.passes.trace import CALLS, LEAVES, VARIABLES, DialectName, NodeKind

MAX_CREATED = 1024  # Relax folds a call that has no tensor operand only up to this many elements
_SHAPE_OPS = ("shape_of", "vm.shape_of", "ndarray_size")
_INDEX_DTYPES = ("int64", "uint64", "bool")  # indices and masks, which are never weights
_RANKS = {Rule.INPUT: 0, Rule.FREE_PARAMETER: 2}  # the lowest is reported: binding parameters would not help it


def explain_folding(graph: Graph, facts: PassFacts | None) -> FunctionReport:
    calls = [index for index, node in enumerate(graph.nodes) if node.kind is NodeKind.CALL]
    if facts is None:
        return FunctionReport([Boundary(graph, (index,), Reason(Rule.NOT_RECORDED)) for index in calls])
    reasons = _Explainer(graph, facts).reasons
    return FunctionReport([Boundary(graph, (index,), reasons[index]) for index in calls])


class _Explainer:
    def __init__(self, graph: Graph, facts: PassFacts) -> None:
        self.graph, self.facts, self.trace = graph, facts, graph.trace
        self.is_relax = self.trace.dialect is DialectName.RELAX
        self.inputs = self._inputs()
        self.reasons: dict[int, Reason] = {}  # for every node that is not a constant
        for index in range(len(graph.nodes)):
            if reason := self._reason(index):
                self.reasons[index] = reason

    def _inputs(self) -> set[int]:
        """The parameters that cannot be weights."""
        graph = self.graph
        declared = self.trace.attrs_of(graph.nodes[-1].raw.attrs).get("num_input", ("1",))[0]
        count = int(declared) if declared.isdecimal() else 1
        if self.facts.weights_are_bound:
            count = len(graph.parameters)
        return {index for at, index in enumerate(graph.parameters) if at < count or not self._may_be_a_weight(index)}

    def _may_be_a_weight(self, index: int) -> bool:
        ty = self.trace.type_of(self.graph.nodes[index].raw.type)
        return ty.is_static and ty.dtype not in _INDEX_DTYPES

    def _reason(self, index: int) -> Reason | None:
        node = self.graph.nodes[index]
        here = NodeRef(index, node.title)
        if node.kind in VARIABLES:
            is_weight = index not in self.inputs and node.kind is NodeKind.PARAM and node.group < 0
            return Reason(Rule.FREE_PARAMETER if is_weight else Rule.INPUT, at=here, names=(node.name,))
        if node.kind in LEAVES:
            return None
        if node.op in _SHAPE_OPS and not self.is_relax and not self._is_in_closed_function(node):
            is_known = tensors_of(self.graph, node.inputs[0])[0].is_static
            is_foldable = is_known and node.inputs[0] not in self.reasons
            return Reason(Rule.DISAGREES if is_foldable else Rule.UNKNOWN_SHAPE, at=here)
        inherited = [self.reasons[operand] for operand in node.inputs if operand in self.reasons]
        own = self._own_rule(index)
        found = [*inherited, Reason(own, at=here)] if own else inherited
        if not found:
            return Reason(Rule.DISAGREES, at=here) if node.kind in CALLS else None
        first = min(found, key=lambda reason: _RANKS.get(reason.rule, 1))
        if first.rule is Rule.INPUT:
            return first
        # The names are the free parameters that the node depends on.
        return replace(first, names=tuple(dict.fromkeys(name for reason in found for name in reason.names)))

    def _is_in_closed_function(self, node: GraphNode) -> bool:
        """Relay folds nothing in a fused function or a region."""
        around = (self.graph.groups[number] for number in self.graph.enclosing(node.group))
        return any(group.is_function and group.kind in (GroupKind.FUSED, GroupKind.REGION) for group in around)

    def _uses_inner_parameter(self, node: GraphNode) -> bool:
        """The pass sees an inner function's parameter as a variable, even if the caller passes a constant."""
        nodes = self.trace.function(self.graph.snapshot, node.origin.function).nodes
        return "/" in node.id and any(nodes[operand].kind is NodeKind.PARAM for operand in node.raw.inputs)

    def _own_rule(self, index: int) -> Rule | None:
        node = self.graph.nodes[index]
        if not self.is_relax and self._is_in_closed_function(node):
            return Rule.CLOSED_FUNCTION
        if node.kind is NodeKind.APPLY or self._uses_inner_parameter(node):
            return Rule.IN_FUNCTION
        if node.kind is not NodeKind.CALL:
            is_folded = node.kind is NodeKind.TUPLE and not (self.is_relax and node.bound)
            return None if is_folded or (node.kind is NodeKind.FIELD and not self.is_relax) else Rule.NOT_A_TENSOR
        return self._relax_rule(node) if self.is_relax else self._relay_rule(node)

    def _relay_rule(self, node: GraphNode) -> Rule | None:
        facts = self.facts
        if not node.inputs:
            return Rule.NO_ARGUMENTS
        if facts.has(node.op, Trait.STATEFUL):
            return Rule.STATEFUL
        if facts.has(node.op, Trait.NOT_COMPUTED) and facts.has(node.op, Trait.QUANTISED):
            return None if facts.folds_qnn else Rule.QUANTISED
        return Rule.NOT_COMPUTED if facts.has(node.op, Trait.NOT_COMPUTED) or node.op == "device_copy" else None

    def _relax_rule(self, node: GraphNode) -> Rule | None:
        graph, results = self.graph, tensors_in(Sizes(self.trace, {}), node.raw.type)
        operands = graph.nodes[node.inputs[0]].inputs if node.kernel and node.inputs else node.inputs
        if results[0].elements.estimate > MAX_CREATED and all(
            graph.nodes[operand].kind is NodeKind.VALUE for operand in operands
        ):
            return Rule.TOO_LARGE
        if not node.kernel and not self.facts.has(node.op, Trait.LEGALISED):
            return Rule.NOT_LEGALISED
        is_in_dataflow = any(graph.groups[group].kind is GroupKind.DATAFLOW for group in graph.enclosing(node.group))
        if not node.kernel and not is_in_dataflow and "/" not in node.id:
            return Rule.NO_DATAFLOW
        is_of_constants = not any(operand in self.reasons for operand in node.inputs)
        return Rule.UNKNOWN_SHAPE if is_of_constants and not all(result.is_static for result in results) else None
