"""Rewrites the calls that TVM has no sound CPU schedule for: other layouts, such as NCHW4c or OHWI, and bfloat16."""

from __future__ import annotations

from typing import Any

import tvm
from tvm import relay

from ... import compat

_DEFAULTS = {  # of the data and of the kernel
    "nn.conv1d": ("NCW", "OIW"),
    "nn.conv2d": ("NCHW", "OIHW"),
    "nn.conv3d": ("NCDHW", "OIDHW"),
    "nn.conv1d_transpose": ("NCW", "IOW"),
    "nn.conv2d_transpose": ("NCHW", "IOHW"),
    "nn.conv3d_transpose": ("NCDHW", "IODHW"),
    "nn.deformable_conv2d": ("NCHW", "OIHW"),
    "qnn.conv2d": ("NCHW", "OIHW"),
    "qnn.conv2d_transpose": ("NCHW", "IOHW"),
}
# ConvertLayout makes these for any blocked layout, but their schedule needs both axes of the kernel blocked.
_BLOCKED = ("nn.contrib_conv2d_NCHWc", "nn.contrib_depthwise_conv2d_NCHWc")


def lacks_schedule(call: Any) -> bool:
    """`call` is a typed call of an operator."""
    return _has_other_layouts(call) or _needs_float32(call)


def with_schedule(call: Any, operands: list[Any]) -> Any:
    """An expression that computes the same as the call on these operands."""
    attrs, is_widened = call.attrs, _needs_float32(call)
    if is_widened:
        operands = [relay.cast(new, "float32") if _is_bfloat16(old) else new for old, new in zip(call.args, operands)]
        attrs = _with_fields(call.op, attrs, out_dtype="float32") if hasattr(attrs, "out_dtype") else attrs
    result = relay.Call(call.op, operands, attrs)
    result = _in_default_layouts(result) if _has_other_layouts(call) else result
    return relay.cast(result, call.checked_type.dtype) if is_widened else result


def _is_bfloat16(expr: Any) -> bool:
    return getattr(expr.checked_type, "dtype", "") == "bfloat16"


def _needs_float32(call: Any) -> bool:
    """Unless AlterOpLayout has run, the schedules of dense, conv2d and their like give garbage for bfloat16."""
    if not (any(map(_is_bfloat16, call.args)) and isinstance(call.checked_type, relay.TensorType)):
        return False
    return int(call.op.get_attr("TOpPattern") or 0) == relay.op.OpPattern.OUT_ELEMWISE_FUSABLE


def _with_fields(op: Any, attrs: Any, **fields: str) -> Any:
    return tvm.ir.make_node(op.attrs_type_key, **{**dict(compat.attr_items(attrs)), **fields})


def _has_other_layouts(call: Any) -> bool:
    name, attrs = call.op.name, call.attrs
    if name in _BLOCKED:
        return not {"i", "o"} <= set(attrs.kernel_layout)
    if name not in _DEFAULTS:
        return False
    scheduled = [_DEFAULTS[name]]
    if name in ("nn.conv2d", "qnn.conv2d") and attrs.data_layout == "NHWC":
        channels = call.args[0].checked_type.shape[3]
        is_depthwise = isinstance(channels, tvm.tir.IntImm) and int(channels) == attrs.groups > 1
        scheduled.append(("NHWC", "HWOI" if is_depthwise else "HWIO"))
    return (attrs.data_layout, attrs.kernel_layout) not in scheduled or attrs.out_layout not in ("", attrs.data_layout)


def _in_default_layouts(call: Any) -> Any:
    operands = list(call.args)
    op = tvm.ir.Op.get("nn.conv2d") if call.op.name in _BLOCKED else call.op
    attrs, (data, kernel) = call.attrs, _DEFAULTS[op.name]
    changes = [(attrs.data_layout, data), (attrs.kernel_layout, kernel)]
    if op.name == "nn.deformable_conv2d":  # its offsets are laid out like its data
        changes.insert(0, changes[0])
    operands = [
        *(_transformed(operand, *change) for operand, change in zip(operands, changes)),
        *operands[len(changes) :],
    ]
    result = relay.Call(op, operands, _with_fields(op, attrs, data_layout=data, kernel_layout=kernel, out_layout=""))
    return _transformed(result, data, attrs.out_layout or attrs.data_layout)


def _transformed(expr: Any, source: str, wanted: str) -> Any:
    return expr if source == wanted else relay.layout_transform(expr, source, wanted)
