"""Computes a convolution whose layouts have no CPU schedule, such as NCHW4c or OHWI, in TVM's default layouts."""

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


def in_default_layouts(call: Any, operands: list[Any]) -> Any:
    """The call on these operands, between `layout_transform`s."""
    op = tvm.ir.Op.get("nn.conv2d") if call.op.name in _BLOCKED else call.op
    attrs, (data, kernel) = call.attrs, _DEFAULTS[op.name]
    changes = [(attrs.data_layout, data), (attrs.kernel_layout, kernel)]
    if op.name == "nn.deformable_conv2d":  # its offsets are laid out like its data
        changes.insert(0, changes[0])
    operands = [
        *(_transformed(operand, *change) for operand, change in zip(operands, changes)),
        *operands[len(changes) :],
    ]
    fields = {**dict(compat.attr_items(attrs)), "data_layout": data, "kernel_layout": kernel, "out_layout": ""}
    result = relay.Call(op, operands, tvm.ir.make_node(op.attrs_type_key, **fields))
    return _transformed(result, data, attrs.out_layout or attrs.data_layout)


def _transformed(expr: Any, source: str, wanted: str) -> Any:
    return expr if source == wanted else relay.layout_transform(expr, source, wanted)
