"""Judges each node of a model by itself: its framework runs it on the operands that TVM computed for it.

So no node inherits an error, and the rounding that a deep or a quantised network enlarges is no node's fault.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from ...protocol.numerics import Difference
from ..arrays import numbers_in
from ..backend import Unexecutable
from .computed import Call, Computed
from .model_values import (
    as_computed,
    has_nan,
    is_numeric,
    is_rounding_near_one,
    measured_difference,
    plain_difference,
    tensor_like,
)
from .references.reference import Doubt, ModelNode, ModelValues, NoReference, Reference
from .storage import Store

CLEARLY_WRONG = 2  # times the limit. Among so many values, one may pass the limit itself by chance


class WrongNode(NamedTuple):
    node: ModelNode
    value: Computed  # TVM's
    gap: Difference
    reaches_outputs: Callable[[], bool]  # which takes two runs of the rest of the model
    doubt: Doubt | None = None
    is_undefined: bool = False  # on these operands, frameworks may give what they like


def _is_undefined(node: ModelNode, operands: ModelValues, result: np.ndarray) -> bool:
    """NaN, or a cast of a float to an integer that cannot hold it."""
    if has_nan([*operands.values(), result]):
        return True
    source = next(iter(operands.values()), None)
    if not (node.is_cast and source is not None and source.dtype.kind == "f" and result.dtype.kind in "iu"):
        return False
    limits, whole = np.iinfo(result.dtype), np.trunc(source.astype(np.float64))
    return bool(((whole < limits.min) | (whole >= limits.max + 1)).any())


@dataclass
class ModelNodes:
    reference: Reference
    found: dict[str, Computed]  # TVM's, for the model's inputs and for its values that are tensors
    store: Store
    gaps: dict[Computed, Difference] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._forms: dict[str, tuple[tuple[int, ...], Any]] = {}  # the model's own shapes and dtypes
        self._others: ModelValues = {}  # what TVM does not show, such as a sequence
        self._reshaped: dict[
            str, tuple[ModelNode, Computed, Difference]
        ] = {}  # TVM has the right elements in another shape

    def value(self, name: str) -> Any:
        """TVM's value, in the form that the model has for it."""
        return self._in_form(name, self.found[name].numbers) if name in self.found else self._others[name]

    def _in_form(self, name: str, numbers: np.ndarray) -> np.ndarray:
        shape, dtype = self._forms[name]
        return np.array(numbers.reshape(shape) if numbers.size == np.prod(shape) else numbers, dtype, order="C")

    def wrong_nodes(self, inputs: ModelValues, outputs: Sequence[str]) -> Iterator[WrongNode]:
        """Of those that the outputs need, in the model's order."""
        for name, array in inputs.items():
            self._note(name, array)
        nodes = self.reference.upstream_of(outputs)
        for position, node in enumerate(nodes):
            operands = {name: self.value(name) for name in node.inputs}
            results, doubt = self.reference.evaluate(node, operands)
            for name in node.outputs:
                self._note(name, results[name])
            for name in (name for name in node.outputs if name in self.found):
                if doubt and not doubt.is_repeatable:  # its noise would cover any difference
                    gap = plain_difference(as_computed(results[name], self.found[name]), self.found[name], self.store)
                else:
                    gap = self._gap(node, name, results[name], name in outputs)
                if not gap.beyond:
                    continue
                reshaped = (self._reshaped[operand] for operand in node.inputs if operand in self._reshaped)
                yield WrongNode(
                    *next(reshaped, (node, self.found[name], gap)),
                    functools.partial(self._reaches, name, results[name], nodes[position + 1 :], outputs),
                    doubt or self._dissent(node, name, operands),
                    _is_undefined(node, operands, results[name]),
                )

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
            self._reshaped[name] = node, found, gap
            gap = self._difference(node, name, result.reshape(found.shape))
        self.gaps[found] = gap
        return gap

    def _difference(self, node: ModelNode, name: str, result: np.ndarray) -> Difference:
        found = self.found[name]
        expected = as_computed(result, found)
        gap = plain_difference(expected, found, self.store)
        if not gap.beyond or gap.is_of_forms or not (expected.is_float or node.is_quantised):
            return gap
        if is_rounding_near_one(expected, found, gap):
            return Difference(gap.error, size=gap.size, excess=1)
        names = [operand for operand in node.inputs if operand in self.found]
        operands = [self.found[operand] for operand in names]
        call = Call(self._kernel(node, names, name, expected), operands)
        op = "quantize" if node.is_quantised and not expected.is_float else ""  # which is judged in steps
        gap = measured_difference(replace(expected, op=op, operands=(*operands,), call=call), found, self.store)
        is_chance = expected.is_float and 1 < gap.excess <= CLEARLY_WRONG
        return Difference(gap.error, size=gap.size, excess=1) if is_chance else gap

    def _kernel(self, node: ModelNode, names: list[str], name: str, like: Computed) -> Callable[[Sequence[Any]], Any]:
        def kernel(tensors: Sequence[Any]) -> Any:
            operands = {operand: self._others[operand] for operand in node.inputs if operand not in names}
            operands.update((own, self._in_form(own, numbers_in(tensor))) for own, tensor in zip(names, tensors))
            try:
                return tensor_like(self.reference.evaluate(node, operands).results[name], like)
            except NoReference as error:
                raise Unexecutable(str(error)) from error

        return kernel

    def _dissent(self, node: ModelNode, name: str, operands: ModelValues) -> Doubt | None:
        other: Any = self.reference.second_opinion(node, operands).get(name)
        if is_numeric(other) and not self._difference(node, name, other).beyond:
            return Doubt(f"the format's reference evaluator agrees with TVM, and {self.reference.name} does not")
        return None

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
