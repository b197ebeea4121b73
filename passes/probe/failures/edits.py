"""One change to the nodes of an excerpt, as data, and the excerpt that it gives."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...protocol.ir import Node
from ...protocol.kinds import NodeKind
from ..arrays import made_up_array, numbers_in, tensor_of
from ..compat import class_name
from ..dialect import Dialect, Walked
from ..shrinking.parts import Part
from ..values import data_of, dimensions_of, dtype_of


class Tensor(NamedTuple):
    """An operand that the excerpt takes from outside."""

    position: int
    shape: tuple[Any, ...]  # a size is an int, or TVM's expression
    dtype: str
    is_constant: bool
    fill: float | None = None  # for all elements of a constant, in place of its own values

    @property
    def is_static(self) -> bool:
        return all(isinstance(size, int) for size in self.shape)

    def with_size(self, axis: int, size: Any) -> Tensor:
        return self._replace(shape=(*self.shape[:axis], size, *self.shape[axis + 1 :]))


class Attribute(NamedTuple):
    call: int
    name: str
    value: Any


class Edit(NamedTuple):
    tensors: tuple[Tensor, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    unshared: int | None = None  # each further use of this value gets a parameter of its own
    neutral: tuple[int, int] | None = None  # a call, and the one operand of the plain operator that takes its place

    def parts(self) -> frozenset[str]:
        return frozenset(repr(part) for part in (*self.tensors, *self.attributes, self.unshared) if part is not None)


def tensor_at(walked: Walked, position: int, dialect: Dialect) -> Tensor | None:
    if walked.nodes[position].kind is NodeKind.CONST:
        array = data_of(walked.exprs[position])
        return Tensor(position, (*map(int, array.shape),), str(array.dtype), is_constant=True)
    ty = dialect.type_at(walked, position)
    if class_name(ty) not in ("TensorType", "TensorStructInfo") or class_name(dimensions_of(ty)) != "Array":
        return None
    shape = (int(size) if class_name(size) in ("int", "IntImm") else size for size in dimensions_of(ty))
    return Tensor(position, (*shape,), dtype_of(ty), is_constant=False)


def edited(part: Part, edit: Edit, dialect: Dialect) -> Part:
    original = part.walked
    walked = Walked([*original.nodes], [*original.exprs], [*original.typed_exprs])

    def put(position: int, node: Node, expr: Any) -> None:
        walked.nodes[position], walked.exprs[position] = node, expr
        if walked.typed_exprs:
            walked.typed_exprs[position] = expr

    for tensor in edit.tensors:
        put(tensor.position, *_leaf(original, tensor, dialect))
    for call, name, value in edit.attributes:
        walked.exprs[call] = dialect.with_attribute(walked.exprs[call], name, value)
    if edit.neutral:
        call, operand = edit.neutral
        neutral = dialect.neutral_call(walked.exprs[call])
        put(call, replace(walked.nodes[call], kind=NodeKind.CALL, inputs=(operand,)), neutral)
    if edit.unshared is not None and (shared := tensor_at(original, edit.unshared, dialect)):
        for user, index in uses_of(part, edit.unshared)[1:]:
            new = len(walked.nodes) - 1  # the function itself stays last
            for listed in filter(None, (walked.nodes, walked.exprs, walked.typed_exprs)):
                listed.insert(new, listed[-1])
            put(new, *_leaf(original, shared, dialect, f"copy{new}"))
            inputs = walked.nodes[user].inputs
            walked.nodes[user] = replace(walked.nodes[user], inputs=(*inputs[:index], new, *inputs[index + 1 :]))
    return replace(part, walked=walked)


def uses_of(part: Part, position: int) -> list[tuple[int, int]]:
    """Each user in the part, with the index of the operand."""
    nodes = part.walked.nodes
    return [(user, at) for user in part.kept for at, operand in enumerate(nodes[user].inputs) if operand == position]


def _resized(numbers: Any, tensor: Tensor) -> Any:
    """Fewer floats keep the least and the greatest, so that a change of size does not also remove an odd value."""
    count = int(np.prod(tensor.shape))
    if "float" in tensor.dtype and count < numbers.size:
        numbers = np.sort(numbers, axis=None)[np.linspace(0, numbers.size - 1, count).astype(int)]
    return np.resize(numbers, tensor.shape)


def _leaf(walked: Walked, tensor: Tensor, dialect: Dialect, name: str = "") -> tuple[Node, Any]:
    node = walked.nodes[tensor.position]
    if not tensor.is_constant:
        name = name or node.name or f"value{tensor.position}"
        return Node(NodeKind.PARAM, name=name), dialect.parameter(name, tensor.shape, tensor.dtype)
    if tensor.fill is not None:
        array = tensor_of(np.full(tensor.shape, tensor.fill), tensor.dtype)
    elif node.kind is NodeKind.CONST:  # its own values keep a scale positive, and an index in range
        array = tensor_of(_resized(numbers_in(data_of(walked.exprs[tensor.position])), tensor), tensor.dtype)
    elif "float" in tensor.dtype:
        array = made_up_array([*tensor.shape], tensor.dtype, tensor.position)
    else:
        array = tensor_of(np.ones(tensor.shape), tensor.dtype)
    return Node(NodeKind.CONST), dialect.constant(array)
