"""Which attributes of a call are worth showing: those that differ from the defaults of the operator's Python function.

A trace stores no defaults, so they are listed here. Showing a default is only noise, but hiding any other value
misleads. An attribute that the tables do not cover is therefore shown, unless it is unset.
"""

from __future__ import annotations

from fnmatch import fnmatchcase
from functools import lru_cache

from passlens.passes.trace import Attrs, unquoted

Default = bool | int | float | str | None

_UNSET = ("None", '""', '"void"')
_LAYOUTS = ("data_layout", "layout")
_NORMS = "nn.batch_norm nn.layer_norm nn.instance_norm nn.group_norm nn.rms_norm"
_REDUCTIONS = "sum mean prod max min all any argmax argmin variance std median"

# These lists have one number for each axis, or each side of an axis, and their default repeats that number.
_PER_AXIS = frozenset({"strides", "dilation", "dilations", "padding", "pads", "output_padding", "pool_size"})

# What holds for any operator, also for an unknown one and for ONNX's own.
_BY_NAME: dict[str, Default] = {
    **dict.fromkeys(("strides", "dilation", "dilations", "groups", "group"), 1),
    **dict.fromkeys(("padding", "pads", "output_padding", "batch_dims"), 0),
    **dict.fromkeys(("ceil_mode", "count_include_pad", "allowzero", "assume_inbound"), False),
    "auto_pad": "NOTSET",
}

# Each key lists operators, as shell patterns. A pattern without "relax." covers both dialects. The first key that
# covers an operator decides, and None means that the attribute has no default there.
_BY_OPERATOR: dict[str, dict[str, Default]] = {
    "strides": {"sliding_window nn.dilate": None},
    "padding": {"nn.correlation": None},
    "count_include_pad": {"relax.nn.avg_pool1d relax.nn.avg_pool3d": True},
    "pool_size": {"nn.max_pool?d nn.avg_pool?d": 1},
    "data_layout": {"*conv1d *conv1d_transpose": "NCW", "*2d *conv2d_transpose": "NCHW", "*conv3d*": "NCDHW"},
    "layout": {"*1d": "NCW", "*2d *.upsampling vision.roi_* nn.*_to_* image.grid_sample": "NCHW", "*3d": "NCDHW"},
    "kernel_layout": {
        "*conv1d": "OIW",
        "*conv2d": "OIHW",
        "*conv3d": "OIDHW",
        "*conv1d_transpose": "IOW",
        "*conv2d_transpose": "IOHW",
        "*conv3d_transpose": "IODHW",
    },
    "axis": {
        "nn.*softmax nn.layer_norm sort argsort topk relax.one_hot": -1,
        "qnn.quantize qnn.dequantize qnn.requantize relax.quantize relax.dequantize": -1,
        "relax.nn.batch_norm": None,
        "nn.bias_add nn.batch_norm nn.prelu nn.lrn": 1,
        "split scatter_elements relax.concat relax.stack relax.gather_elements": 0,
    },
    "axes": {"relax.nn.rms_norm": -1},
    "lhs_axis": {"qnn.*": -1},
    "rhs_axis": {"qnn.*": -1},
    "out_dtype": {
        "qnn.conv2d* qnn.*dense* qnn.batch_matmul": "int32",
        "qnn.*dequantize relax.dequantize": "float32",
        "qnn.*quantize relax.quantize": "int8",
        "nn.bitserial_*": "int16",
    },
    "dtype": {"relax.arange": None, "shape_of ndarray_size argsort topk searchsorted": "int32", "arange": "float32"},
    "rounding": {"qnn.requantize": "None"},
    "compute_dtype": {"qnn.requantize": "None"},
    "epsilon": {_NORMS: 1e-5},
    "center": {_NORMS: True},
    "scale": {_NORMS: True},
    "momentum": {"relax.nn.batch_norm": 0.1},
    "training": {"relax.nn.batch_norm": True},
    "keepdims": {_REDUCTIONS: False},
    "exclude": {_REDUCTIONS: False},
    "unbiased": {"variance": False},
    "select_last_index": {"argmax argmin": False},
    "exclusive": {"relax.cumsum relax.cumprod": False},
    "transpose_a": {"nn.matmul nn.batch_matmul": False},
    "transpose_b": {"nn.matmul": False, "nn.batch_matmul": True},
    "num_newaxis": {"expand_dims": 1},
    "slice_mode": {"strided_slice": "end"},
    "mode": {"relax.take": "fast", "take": "clip"},
    "pad_mode": {"nn.pad": "constant"},
    "pad_value": {"nn.pad": 0},
    "rate": {"nn.dropout": 0.5},
    "alpha": {"nn.leaky_relu nn.leakyrelu": 0.01, "nn.lrn": 1e-5},
    "beta": {"nn.lrn": 0.75},
    "bias": {"nn.lrn": 2},
    "size": {"nn.lrn": 5},
    "norm_region": {"nn.lrn": "ACROSS_CHANNELS"},
    "method": {"image.resize?d": "linear", "nn.upsampling*": "nearest_neighbor"},
    "coordinate_transformation_mode": {"image.resize?d": "half_pixel"},
    "rounding_method": {"relax.image.resize2d": "round"},
    "cubic_alpha": {"relax.image.resize?d": -0.75, "image.resize?d": -0.5},
    "cubic_exclude": {"image.resize?d": 0},
    "extrapolation_value": {"image.resize?d": 0},
}

# TVM's own bookkeeping, which no Python function takes. Most of it is unset as a rule, and the rest is an empty list.
_INTERNAL = frozenset({"auto_scheduler_rewritten_layout", "meta_schedule_original_shape"})


def non_default_attrs(op: str, attrs: Attrs) -> dict[str, str]:
    """The attributes that differ from their defaults, each with a readable text."""
    shown = {}
    for name, pair in attrs.items():
        text, default = pair[0], _default(op, name)
        if _is_default(name, text, default) or (name == "out_layout" and _is_input_layout(op, text, attrs)):
            continue
        is_flag = isinstance(default, bool) and text in ("0", "1")  # Relay stores a bool as a number
        shown[name] = str(text == "1") if is_flag else unquoted(pair) or text
    return shown


@lru_cache(maxsize=4096)
def _default(op: str, name: str) -> Default:
    spellings = (op, op.removeprefix("relax."))
    for patterns, default in _BY_OPERATOR.get(name, {}).items():
        if any(fnmatchcase(spelling, pattern) for pattern in patterns.split() for spelling in spellings):
            return default
    return _BY_NAME.get(name)


def _is_default(name: str, text: str, default: Default) -> bool:
    if default is None:
        return text in _UNSET or (name in _INTERNAL and text == "[]")
    if isinstance(default, str):
        return text == f'"{default}"'
    items = text[1:-1].split(", ") if text.startswith("[") else [text]
    return (name in _PER_AXIS or len(items) == 1) and all(_number(item) == default for item in items)


def _is_input_layout(op: str, text: str, attrs: Attrs) -> bool:
    """Relax fills in an `out_layout` that was left out with the layout of the input."""
    return op.startswith("relax.") and any(attrs[name][0] == text for name in _LAYOUTS if name in attrs)


def _number(text: str) -> float | None:
    try:
        return float({"False": "0", "True": "1"}.get(text, text))
    except ValueError:
        return None
