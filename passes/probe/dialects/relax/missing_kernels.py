"""Legalises the operators for which TVM has no kernel, by writing them with operators for which it has one."""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any, Callable

import tvm
from tvm import relax

from ... import compat
from ...values import dimensions_of
from .walk import type_of

Legalise = Callable[[Any, Any], Any]  # from a BlockBuilder and a call
_WITH_LAYOUTS = re.compile(r"relax\.nn\.(conv\dd(_transpose)?|(max|avg|adaptive_avg)_pool\dd)|relax\.image\.resize\dd")
_LAYOUT_ATTRS: tuple[str, ...] = ("data_layout", "layout", "kernel_layout")  # in the order of the operands
_op = relax.op


def _axes(layout: str) -> list[str]:
    """NCHW4c has the axes N, C, H, W and 4c."""
    return re.findall(r"[A-Z]|\d+[a-z]", layout)


def _grouped(layout: str, plain: str) -> list[list[str]]:
    """For each axis of the plain layout, those of `layout` that it is split into, the outermost first."""
    return [[name, *(axis for axis in _axes(layout) if axis.endswith(name.lower()))] for name in plain]


def _to_plain(builder: Any, tensor: Any, layout: str, plain: str) -> Any:
    groups, sizes = _grouped(layout, plain), dict(zip(_axes(layout), dimensions_of(type_of(tensor))))
    ordered = _op.permute_dims(tensor, [_axes(layout).index(axis) for group in groups for axis in group])
    merged = [
        functools.reduce(lambda size, axis: size * int(axis[:-1]), group[1:], sizes[group[0]]) for group in groups
    ]
    return builder.emit(_op.reshape(ordered, merged))


def _from_plain(tensor: Any, layout: str, plain: str, result_type: Any) -> Any:
    order = [axis for group in _grouped(layout, plain) for axis in group]
    sizes = dict(zip(_axes(layout), dimensions_of(result_type)))
    return _op.permute_dims(_op.reshape(tensor, [sizes[axis] for axis in order]), [*map(order.index, _axes(layout))])


def _in_any_layout(builder: Any, call: Any) -> Any:
    """Where TVM has no kernel for a layout, such as NCHW4c, computes in the operator's default layout."""
    make = compat.first_of(f"tvm.relax.op.{call.op.name.partition('.')[2]}")
    attrs, parameters = dict(compat.attr_items(call.attrs)), inspect.signature(make).parameters
    layouts = {name: str(attrs[name]) for name in _LAYOUT_ATTRS if name in attrs}
    plain = {name: parameters[name].default for name in layouts}
    is_blocked = any(len(layouts[name]) != len(plain[name]) for name in layouts)
    own = call if is_blocked else call.op.get_attr("FLegalize")(builder, call)
    if not own.same_as(call):
        return own
    data = next(iter(layouts))
    result_layout = str(attrs.pop("out_layout", layouts[data]))
    if (layouts, result_layout) == (plain, plain[data]):
        return call
    operands = [_to_plain(builder, operand, layouts[name], plain[name]) for operand, name in zip(call.args, layouts)]
    result = builder.emit(make(*operands, *[*call.args][len(operands) :], **{**attrs, **plain}))
    return _from_plain(result, result_layout, plain[data], type_of(call))


def _operand(_: Any, call: Any) -> Any:
    return call.args[0]


@functools.lru_cache(None)
def legalisations() -> dict[str, Legalise]:
    """For LegalizeOps's `customize_legalize_map`."""
    return {
        **{name: _in_any_layout for name in tvm.ir.Op.list_op_names() if _WITH_LAYOUTS.fullmatch(name)},
        "relax.ewise_fma": lambda _, call: _op.add(_op.multiply(call.args[0], call.args[1]), call.args[2]),
        "relax.wrap_param": lambda _, call: _op.astype(call.args[0], call.attrs.dtype),
        "relax.hint_on_device": _operand,
        "relax.builtin.stop_lift_params": _operand,
    }
