"""Lists what can be varied about an excerpt, one thing at a time. TVM's type checker weeds out what is not valid."""

from __future__ import annotations

import itertools
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from ...protocol.failures import Property
from ...protocol.ir import TINY_CONSTANT, NodeId
from ...protocol.kinds import NodeKind
from ...protocol.prose import Prose, Words, code, joined, mention, name, say
from .. import compat
from ..arrays import numbers_in
from ..dialect import Dialect
from ..shrinking.parts import Part
from ..values import Values, data_of, plain_value
from .attribute_values import other_dtypes, other_layouts, other_values
from .edits import Attribute, Edit, Tensor, tensor_at, uses_of
from .matters import Variation

MAX_CALLS, MAX_TENSORS = 4, 8
_SIZE_ATTRIBUTES = ("channels", "units", "groups", "kernel_size", "newshape", "shape")
_LAYOUTS = {"data_layout": 0, "layout": 0, "kernel_layout": 1}  # with the operand that each describes


class _Size(NamedTuple):
    tensor: Tensor
    axis: int


class Variations:
    def __init__(
        self, part: Part, culprit: int, dialect: Dialect, values: Values, may_bind: bool, may_mention: bool
    ) -> None:
        """`may_bind`: whether the pipeline may turn the weights into constants itself.

        `may_mention`: whether the part is from the function whose nodes the report names.
        """
        self.may_bind, self.may_mention = may_bind, may_mention
        self.part, self.nodes, self.dialect, self.values = part, part.walked.nodes, dialect, values
        nearest_first = sorted(part.kept, key=lambda position: abs(position - culprit))
        self.calls = [position for position in nearest_first if self.nodes[position].kind is NodeKind.CALL][:MAX_CALLS]
        self.operands = [*dict.fromkeys(operand for user in nearest_first for operand in self.nodes[user].inputs)]
        outside = (tensor_at(part.walked, at, dialect) for at in self.operands if at not in part.kept)
        self.tensors = [*filter(None, outside)][:MAX_TENSORS]
        self.attributes = [
            Attribute(call, key, plain_value(value))
            for call in self.calls
            for key, value in compat.attr_items(part.walked.exprs[call].attrs)
        ]

    def all(self) -> Iterator[Variation[Edit]]:
        for tensor in self.tensors:
            yield self._constness(tensor)
        yield from map(self._sharing, (at for at in self.operands if len(uses_of(self.part, at)) > 1))
        if not self.part.is_plain:  # TVM does not check the operands of a kernel against it
            return
        for tensor in self.tensors:
            yield from (self._rank(tensor), self._dtype(tensor), *self._value(tensor))
            yield from (self._size(tensor, axis) for axis in range(len(tensor.shape)))
        for attribute in self.attributes:
            yield self._layout(attribute) if attribute.name in _LAYOUTS else self._attribute(attribute)

    def _users(self, position: int) -> list[int]:
        return [*dict.fromkeys(user for user, _ in uses_of(self.part, position))]

    def _operand(self, position: int) -> Prose:
        (user, index), *others = uses_of(self.part, position)
        if others:
            return say("the shared operand of {}", joined(" and ", self._titles(self._users(position))))
        is_call = self.nodes[user].kind is NodeKind.APPLY
        return say("operand {} of {}", index - is_call, *self._titles([user]))

    def _titles(self, calls: list[int]) -> list[Prose]:
        """A call goes by its operator, unless the excerpt has another of those, which is not meant."""
        others = {self._title(other) for other in self.part.kept if other not in calls and self.may_mention}
        titles = ((self._title(call), mention(NodeId(str(call)))) for call in calls)
        return [*dict.fromkeys(title + node if title in others else title for title, node in titles)]

    def _title(self, position: int) -> Prose:
        node = self.nodes[position]
        return (
            name(node.op)
            if node.kind is NodeKind.CALL
            else say("the {}", "call" if node.kind is NodeKind.APPLY else node.kind)
        )

    def _of_operand(
        self, kind: Property, tensor: Tensor, what: Words, changes: Iterable[tuple[Words, Edit]]
    ) -> Variation[Edit]:
        return Variation(
            kind, say("{} {}", self._operand(tensor.position), what), changes, self._users(tensor.position)
        )

    def _of_attribute(
        self, kind: Property, attribute: Attribute, changes: Iterable[tuple[Words, Edit]]
    ) -> Variation[Edit]:
        fact = say("{} has {}", *self._titles([attribute.call]), _assignment(attribute))
        return Variation(kind, fact, changes, [attribute.call])

    def _shape(self, tensor: Tensor) -> str:
        return "x".join(self.values.pair(size)[0] for size in tensor.shape) or "a scalar"

    def _alike(self, tensor: Tensor, key: Callable[[Tensor], object]) -> list[Tensor]:
        """The tensors that may have to change with this one, itself included. Empty if there is no other."""
        alike = [other for other in self.tensors if key(other) == key(tensor)]
        return alike if len(alike) > 1 else []

    def _constness(self, tensor: Tensor) -> Variation[Edit]:
        other = Edit((tensor._replace(is_constant=not tensor.is_constant),))
        if tensor.is_constant:
            return self._of_operand(Property.CONSTANT, tensor, "is a constant", [("with a parameter there", other)])
        # With only constants, a pass may compute the result and never look at the node.
        has_other_inputs = sum(not own.is_constant for own in self.tensors) > 1
        is_data = any(index == 0 for _, index in uses_of(self.part, tensor.position))
        would_fold = not has_other_inputs or (self.may_bind and is_data)
        changes = [("with a constant there", other)] if tensor.is_static and not would_fold else []
        return self._of_operand(Property.PARAMETER, tensor, "is not a constant", changes)

    def _sharing(self, position: int) -> Variation[Edit]:
        users = self._users(position)
        titles = self._titles(users)
        if len(users) == 1:
            fact = say("{} has a shared operand, which it takes twice", *titles)
        else:
            fact = say(
                "{} have a shared operand", joined(" and ", titles) if titles[1:] else "the calls to " + titles[0]
            )
        is_tensor = tensor_at(self.part.walked, position, self.dialect)
        changes = [("with a separate value for each use", Edit(unshared=position))] if is_tensor else []
        return Variation(Property.SHARED_OPERAND, fact, changes, users)

    def _rank(self, tensor: Tensor) -> Variation[Edit]:
        """An axis that is dropped has an ordinary size if possible, so that a symbolic or unit size stays."""
        rank = len(tensor.shape)
        ordinary = [axis for axis, size in enumerate(tensor.shape) if isinstance(size, int) and size > 1]
        reshapes: list[Callable[[tuple[Any, ...]], tuple[Any, ...]]] = [
            lambda shape: (1, *shape),
            *(_without(axis) for axis in dict.fromkeys([*ordinary[:1], *ordinary[-1:]] or range(rank)[:1])),
            lambda shape: (*shape, 1),
        ]
        changes: list[tuple[Words, Edit]] = []
        for group in filter(None, ([tensor], self._alike(tensor, lambda other: len(other.shape)))):
            for reshape in reshapes:
                new = tensor._replace(shape=reshape(tensor.shape))
                words = f"with rank {len(new.shape)} ({self._shape(new)}){_others(group)}"
                changes.append((words, Edit((*(operand._replace(shape=reshape(operand.shape)) for operand in group),))))
        return self._of_operand(Property.RANK, tensor, f"has rank {rank}", changes)

    def _dtype(self, tensor: Tensor) -> Variation[Edit]:
        changes: list[tuple[Words, Edit]] = []
        for dtype in other_dtypes(tensor.dtype):
            named = (*(own._replace(value=dtype) for own in self.attributes if own.value == tensor.dtype),)
            for group in filter(None, ([tensor], self._alike(tensor, lambda other: other.dtype))):
                tensors = (*(operand._replace(dtype=dtype) for operand in group),)
                changes += [
                    (f"with {dtype}{_others(group, own)}", Edit(tensors, own)) for own in dict.fromkeys([(), named])
                ]
        return self._of_operand(Property.DTYPE, tensor, f"has dtype {tensor.dtype}", changes)

    def _value(self, tensor: Tensor) -> Iterator[Variation[Edit]]:
        if tensor.is_constant and 0 < np.prod(tensor.shape) <= TINY_CONSTANT:
            array = data_of(self.part.walked.exprs[tensor.position])
            is_weight = tensor.shape and "float" in tensor.dtype
            value = "the model's own values" if is_weight else f"the value {self.values.tensor_text(array)}"
            fills = (fill for fill in (1, 2, 0) if not (numbers_in(array) == fill).all())
            every = " in every element" if tensor.shape else ""
            changes = [(f"with {fill}{every}", Edit((tensor._replace(fill=fill),))) for fill in fills]
            yield self._of_operand(Property.VALUE, tensor, f"has {value}", changes[:2])

    def _size(self, tensor: Tensor, axis: int) -> Variation[Edit]:
        size = tensor.shape[axis]
        if is_symbolic := not isinstance(size, int):
            known = (own for other in self.tensors for own in other.shape if isinstance(own, int) and own > 1)
            kind, sizes = Property.SYMBOLIC_SIZE, [*dict.fromkeys([4, *known])][:4]
            what = f"has a symbolic size at axis {axis} ({self._shape(tensor)})"
        elif size == 1:
            kind, sizes = Property.UNIT_SIZE, [2]
            what = f"has a unit size at axis {axis} ({self._shape(tensor)})"
        else:
            # Not 2: a result that is one too small would then broadcast.
            kind, sizes = Property.SIZE, [8 if size == 16 else 16, 5 if size == 7 else 7]
            what = f"has size {size} at axis {axis}"
        changes = (
            (f"with size {new} ({self._shape(edit.tensors[0])}){_others(edit.tensors, edit.attributes)}", edit)
            for new in sizes
            for edit in self._resized(_Size(tensor, axis), new)
        )
        return self._of_operand(kind, tensor, what, [*changes, self._all_fixed()] if is_symbolic else changes)

    def _all_fixed(self) -> tuple[str, Edit]:
        symbolic = [tensor for tensor in self.tensors if not tensor.is_static]
        fixed = (
            own._replace(shape=(*(size if isinstance(size, int) else 4 for size in own.shape),)) for own in symbolic
        )
        return "with size 4 for every symbolic size of the excerpt", Edit((*fixed,))

    def _resized(self, own: _Size, new: int) -> Iterator[Edit]:
        """The size alone, and then with others and with attributes that may have to equal it."""
        old = str(own.tensor.shape[own.axis])
        others = [
            _Size(tensor, axis)
            for tensor in self.tensors
            for axis, size in enumerate(tensor.shape)
            if str(size) == old and (tensor.position, axis) != (own.tensor.position, own.axis)
        ]
        aligned = [other for other in others if _from_end(other) == _from_end(own)]
        sized = (own for own in self.attributes if own.name in _SIZE_ATTRIBUTES)
        attributes = [resized for own in sized if (resized := _with_size(own, old, new)) != own]
        groups = [
            [],
            aligned,
            *([other] for other in others if other.tensor is not own.tensor),
            [other for other in others if old != "1" or other.tensor is own.tensor],
        ]
        for group in (group for at, group in enumerate(groups) if not any(group == earlier for earlier in groups[:at])):
            tensors: dict[int, Tensor] = {}
            for tensor, axis in (own, *group):
                tensors[tensor.position] = tensors.get(tensor.position, tensor).with_size(axis, new)
            for changed in [[], *([attribute] for attribute in attributes), *([attributes] * (len(attributes) > 1))]:
                yield Edit((*tensors.values(),), (*changed,))

    def _attribute(self, attribute: Attribute) -> Variation[Edit]:
        inputs = self.nodes[attribute.call].inputs
        operands = [tensor_at(self.part.walked, position, self.dialect) for position in inputs]
        rank = len(operands[0].shape) if operands and operands[0] else 0
        changes = []
        values = other_values(attribute.name, attribute.value, rank)
        if attribute.value is None and attribute.name in _SIZE_ATTRIBUTES and operands[1:] and operands[1]:
            shape = [size for size in operands[1].shape if isinstance(size, int)]  # TVM takes these from the weight
            values += [*dict.fromkeys(shape), shape[2:], shape[:2]]
        for value in values:
            new = attribute._replace(value=value)
            changes.append(("with " + _assignment(new), Edit(attributes=(new,))))
            if attribute.name == "groups" and value == 1 and (weight := self._tensor(inputs[1:2])):
                axis = str(self._of_call(attribute.call).get("kernel_layout")).find("I")
                if axis >= 0 and weight.is_static:
                    wider = weight.with_size(axis, weight.shape[axis] * attribute.value)
                    changes.append(
                        (say("with {}, and the weight's shape to match", _assignment(new)), Edit((wider,), (new,)))
                    )
        return self._of_attribute(Property.ATTRIBUTE, attribute, changes)

    def _tensor(self, positions: Iterable[int]) -> Tensor | None:
        return next((tensor for position in positions for tensor in self.tensors if tensor.position == position), None)

    def _of_call(self, call: int) -> dict[str, Any]:
        return {own.name: own.value for own in self.attributes if own.call == call}

    def _layout(self, attribute: Attribute) -> Variation[Edit]:
        """The operand is transposed to suit. A back end may know the data's layout only with one of the kernel's."""
        changes = [*self._relaid(attribute)]
        for kernel in (own for own in self.attributes if own.call == attribute.call and own.name == "kernel_layout"):
            for (words, edit), (_, other) in itertools.product([*changes], self._relaid(kernel)):
                if kernel != attribute:
                    both = Edit(edit.tensors + other.tensors, edit.attributes + other.attributes)
                    changes.append((say("{} and {}", words, _assignment(other.attributes[0])), both))
        worded = (
            (say("{}, and the {} transposed to match", words, "operands" if edit.tensors[1:] else "operand"), edit)
            for words, edit in changes
        )
        return self._of_attribute(Property.LAYOUT, attribute, worded)

    def _relaid(self, attribute: Attribute) -> Iterator[tuple[Prose, Edit]]:
        old, index = str(attribute.value), _LAYOUTS[attribute.name]
        inputs = self.nodes[attribute.call].inputs
        weights = {self.nodes[own.call].inputs[1] for own in self.attributes if own.name == "kernel_layout"}
        others = [
            own for own in self.tensors if len(own.shape) == len(old) and (own.position in weights) == bool(index)
        ]
        own = self._tensor(inputs[index : index + 1])
        for new in other_layouts(old):
            same = [other._replace(value=new) for other in self.attributes if other.value == old and other != attribute]
            changed = attribute._replace(value=new)
            for group in dict.fromkeys([(own,) if own else (), (*others,)]):
                tensors = (
                    *(operand._replace(shape=(*(operand.shape[old.index(at)] for at in new),)) for operand in group),
                )
                if tensors and all(len(operand.shape) == len(old) for operand in group):
                    yield "with " + _assignment(changed), Edit(tensors, (changed, *same))


def _without(axis: int) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    return lambda shape: shape[:axis] + shape[axis + 1 :]


def _from_end(size: _Size) -> int:
    return len(size.tensor.shape) - size.axis


def _others(tensors: Sequence[Tensor], attributes: Sequence[Attribute] = ()) -> str:
    """What else a change holds, besides its first tensor."""
    operands = ["the other operands" if tensors[2:] else "the other operand"] if tensors[1:] else []
    others = [*operands, *dict.fromkeys(attribute.name for attribute in attributes)]
    return f", and {' and '.join(others)} to match" if others else ""


def _with_size(attribute: Attribute, old: str, new: int) -> Attribute:
    if isinstance(attribute.value, list):
        return attribute._replace(value=[new if str(item) == old else item for item in attribute.value])
    return attribute._replace(value=new) if str(attribute.value) == old else attribute


def assignment(key: str, value: Any) -> Prose:
    return code(
        f"{key}="
        + (f'"{value}"' if isinstance(value, str) else f"{value:.7g}" if isinstance(value, float) else str(value))
    )


def _assignment(attribute: Attribute) -> Prose:
    return assignment(attribute.name, attribute.value)
