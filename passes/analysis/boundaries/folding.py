"""Why FoldConstant left an operator."""

from __future__ import annotations

from dataclasses import replace

from passlens.passes.analysis.boundaries.reasons import Boundary, NodeRef, Reading, Reason
from passlens.passes.analysis.boundaries.rules import Rule
from passlens.passes.analysis.offload.work import tensors_of
from passlens.passes.graph.graph import Graph, GraphNode, GroupKind
from passlens.passes.protocol.boundaries import PassFacts, Trait
from passlens.passes.trace import CALLS, LEAVES, VARIABLES, DialectName, NodeKind

MAX_CREATED = 1024  # elements that Relax folds out of nothing
_OF_SHAPES = ("shape_of", "vm.shape_of", "ndarray_size")
_NO_WEIGHT_HAS = ("int64", "bool")  # these are indices and masks
_RANKS = {Rule.INPUT: 0, Rule.FREE_PARAMETER: 2}  # what binding cannot mend goes first


def read_folding(graph: Graph, facts: PassFacts | None) -> Reading:
    calls = [index for index, node in enumerate(graph.nodes) if node.kind is NodeKind.CALL]
    if facts is None:
        return Reading([Boundary(graph, (index,), Reason(Rule.NOT_RECORDED)) for index in calls])
    reasons = _FoldingReader(graph, facts).reasons
    return Reading([Boundary(graph, (index,), reasons[index]) for index in calls])


class _FoldingReader:
    def __init__(self, graph: Graph, facts: PassFacts) -> None:
        self.graph, self.facts, self.trace = graph, facts, graph.trace
        self.is_relax = self.trace.dialect is DialectName.RELAX
        self.inputs = self._inputs()
        self.reasons: dict[int, Reason] = {}  # of all that is no constant
        for index in range(len(graph.nodes)):
            if reason := self._reason(index):
                self.reasons[index] = reason

    def _inputs(self) -> set[int]:
        """The parameters that cannot be weights."""
        graph = self.graph
        declared = self.trace.attrs_of(graph.nodes[-1].raw.attrs).get("num_input", ("1",))[0]
        count = len(graph.parameters) if self.facts.weights_are_bound else int(declared) if declared.isdecimal() else 1
        return {each for at, each in enumerate(graph.parameters) if at < count or not self._may_be_a_weight(each)}

    def _may_be_a_weight(self, index: int) -> bool:
        key = self.graph.nodes[index].raw.type
        text = self.trace.type_text(key)
        return tensors_of(self.trace, key)[0].is_static and not text.endswith((")", *_NO_WEIGHT_HAS))

    def _reason(self, index: int) -> Reason | None:
        node = self.graph.nodes[index]
        here = NodeRef(index, node.title)
        if node.kind in VARIABLES:
            is_weight = index not in self.inputs and node.kind is NodeKind.PARAM and node.group < 0
            return Reason(Rule.FREE_PARAMETER if is_weight else Rule.INPUT, at=here, names=(node.name,))
        if node.kind in LEAVES:
            return None
        if node.op in _OF_SHAPES and not self.is_relax and not self._closed_function(node):
            is_known = tensors_of(self.trace, self.graph.nodes[node.inputs[0]].raw.type)[0].is_static
            return Reason(
                Rule.DISAGREES if is_known and self.reasons.get(node.inputs[0]) is None else Rule.UNKNOWN_SHAPE, at=here
            )
        inherited = [self.reasons[each] for each in node.inputs if each in self.reasons]
        own = self._own_rule(index)
        found = [*inherited, Reason(own, at=here)] if own else inherited  # their names are the free parameters
        if not found:
            return Reason(Rule.DISAGREES, at=here) if node.kind in CALLS else None
        first = min(found, key=lambda each: _RANKS.get(each.rule, 1))
        if first.rule is Rule.INPUT:
            return first
        return replace(first, names=tuple(dict.fromkeys(name for each in found for name in each.names)))

    def _closed_function(self, node: GraphNode) -> bool:
        """Relay folds nothing in a fused function or a region."""
        around = (self.graph.groups[number] for number in self.graph.enclosing(node.group))
        return any(group.is_function and group.kind in (GroupKind.FUSED, GroupKind.REGION) for group in around)

    def _is_given_an_argument(self, node: GraphNode) -> bool:
        """To the pass, a function's parameter is a variable, whatever the caller passes."""
        written = self.trace.function(self.graph.snapshot, node.origin.function).nodes
        return "/" in node.id and any(written[each].kind is NodeKind.PARAM for each in node.raw.inputs)

    def _own_rule(self, index: int) -> Rule | None:
        node = self.graph.nodes[index]
        if not self.is_relax and self._closed_function(node):
            return Rule.CLOSED_FUNCTION
        if node.kind is NodeKind.APPLY or self._is_given_an_argument(node):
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
        graph, results = self.graph, tensors_of(self.trace, node.raw.type)
        operands = graph.nodes[node.inputs[0]].inputs if node.kernel and node.inputs else node.inputs
        if results[0].elements > MAX_CREATED and all(graph.nodes[each].kind is NodeKind.VALUE for each in operands):
            return Rule.TOO_LARGE
        if not node.kernel and not self.facts.has(node.op, Trait.LEGALISED):
            return Rule.NOT_LEGALISED
        is_in_dataflow = any(graph.groups[each].kind is GroupKind.DATAFLOW for each in graph.enclosing(node.group))
        if not node.kernel and not is_in_dataflow and "/" not in node.id:
            return Rule.NO_DATAFLOW
        is_of_constants = not any(each in self.reasons for each in node.inputs)
        return Rule.UNKNOWN_SHAPE if is_of_constants and not all(each.is_static for each in results) else None
