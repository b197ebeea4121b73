"""Judges each node of a model by itself: its framework runs it on the operands that TVM computed for it.

So no node inherits an error, and the rounding that a deep or a quantised network enlarges is no node's fault.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from ...protocol.numerics import Difference
from ..arrays import numbers_in
from ..backend import Unexecutable
from .computed import Call, Computed
from .model_values import as_computed, has_nan, is_numeric, measured_difference, plain_difference, tensor_like
from .references.reference import ModelNode, ModelValues, NoReference, Reference
from .storage import Store


class WrongNode(NamedTuple):
    node: ModelNode
    value: Computed  # TVM's
    gap: Difference
    doubt: str = ""  # a clause that says why the importer need not be at fault
    is_undefined: bool = False  # the model has NaN here, which frameworks pass on in different ways


@dataclass
class ModelNodes:
    reference: Reference
    found: dict[str, Computed]  # TVM's, for the model's inputs and for its values that are tensors
    store: Store
    gaps: dict[Computed, Difference] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._forms: dict[str, tuple[tuple[int, ...], Any]] = {}  # the model's own shapes and dtypes
        self._others: ModelValues = {}  # what TVM does not show, such as a sequence
        self._reshaped: dict[str, WrongNode] = {}  # TVM has the right elements in another shape

    def value(self, name: str) -> Any:
        """TVM's value, in the form that the model has for it."""
        return self._in_form(name, self.found[name].numbers) if name in self.found else self._others[name]

    def _in_form(self, name: str, numbers: np.ndarray) -> np.ndarray:
        shape, dtype = self._forms[name]
        return np.array(numbers.reshape(shape) if numbers.size == np.prod(shape) else numbers, dtype, order="C")

    def wrong_nodes(self, inputs: ModelValues, outputs: Sequence[str]) -> Iterator[tuple[WrongNode, bool]]:
        """In the model's order, each with whether its difference reaches one of the outputs."""
        for name, array in inputs.items():
            self._note(name, array)
        nodes = self.reference.upstream_of(outputs)
        for position, node in enumerate(nodes):
            operands = {name: self.value(name) for name in node.inputs}
            results, doubt = self.reference.evaluate(node, operands)
            for name in node.outputs:
                self._note(name, results[name])
            for name in (name for name in node.outputs if name in self.found):
                if not (gap := self._gap(node, name, results[name], name in outputs)).beyond:
                    continue
                wrong = WrongNode(node, self.found[name], gap, doubt or self._dissent(node, name, operands))
                wrong = wrong._replace(is_undefined=has_nan([*operands.values(), results[name]]))
                cause = next((self._reshaped[operand] for operand in node.inputs if operand in self._reshaped), wrong)
                yield cause, self._reaches(name, results[name], nodes[position + 1 :], outputs)

    def _note(self, name: str, value: Any) -> None:
        if name in self.found:
            self._forms[name] = value.shape, value.dtype
        else:
            self._others[name] = value

    def _gap(self, node: ModelNode, name: str, result: np.ndarray, is_output: bool) -> Difference:
        """Inside a model, an importer may keep a value in another shape. It is to blame only if a user goes wrong."""
        found = self.found[name]
        gap = self._difference(node, name, result)
        if gap.is_of_forms and not is_output and result.size == found.numbers.size:
            self._reshaped[name] = WrongNode(node, found, gap)
            gap = self._difference(node, name, result.reshape(found.shape))
        self.gaps[found] = gap
        return gap

    def _difference(self, node: ModelNode, name: str, result: np.ndarray) -> Difference:
        found = self.found[name]
        expected = as_computed(result, found)
        gap = plain_difference(expected, found, self.store)
        if not gap.beyond or gap.is_of_forms or not (expected.is_float or node.is_quantised):
            return gap
        names = [operand for operand in node.inputs if operand in self.found]
        operands = [self.found[operand] for operand in names]
        call = Call(self._kernel(node, names, name, expected), operands)
        op = "quantize" if node.is_quantised and not expected.is_float else ""  # which is judged in steps
        return measured_difference(replace(expected, op=op, operands=(*operands,), call=call), found, self.store)

    def _kernel(self, node: ModelNode, names: list[str], name: str, like: Computed) -> Callable[[Sequence[Any]], Any]:
        def kernel(tensors: Sequence[Any]) -> Any:
            operands = {operand: self._others[operand] for operand in node.inputs if operand not in names}
            operands.update((own, self._in_form(own, numbers_in(tensor))) for own, tensor in zip(names, tensors))
            try:
                return tensor_like(self.reference.evaluate(node, operands).results[name], like)
            except NoReference as error:
                raise Unexecutable(str(error)) from error

        return kernel

    def _dissent(self, node: ModelNode, name: str, operands: ModelValues) -> str:
        other: Any = self.reference.second_opinion(node, operands).get(name)
        if is_numeric(other) and not self._difference(node, name, other).beyond:
            return f"the format's reference evaluator agrees with TVM, and {self.reference.name} does not"
        return ""

    def _reaches(self, name: str, right: np.ndarray, later: list[ModelNode], outputs: Sequence[str]) -> bool:
        """Whether the outputs change if the model goes on from the right value, and not from TVM's."""
        if name in outputs:
            return True
        try:
            mended, unmended = (self._outputs_from(name, value, later, outputs) for value in (right, self.value(name)))
        except NoReference:  # the model cannot even go on from TVM's value
            return True
        return not all(np.array_equal(mended[own], unmended[own], equal_nan=True) for own in mended)

    def _outputs_from(self, name: str, value: Any, later: list[ModelNode], outputs: Sequence[str]) -> ModelValues:
        results = self.reference.each_result(later, lambda own: value if own == name else self.value(own))
        return {own: result.astype(np.float64) for own, result in results if own in outputs and is_numeric(result)}
