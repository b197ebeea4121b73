"""Other values that an attribute, a dtype or a layout might have."""

from __future__ import annotations

import re
from typing import Any

_CHOICES = (
    ("nearest_neighbor", "linear", "cubic"),
    ("nearest", "linear", "bilinear", "cubic", "bicubic"),
    ("constant", "edge", "reflect", "replicate", "wrap", "circular"),
    ("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
    ("clip", "fast", "wrap"),
    ("UPWARD", "TONEAREST"),
    ("round", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
    ("both", "values", "indices"),
    ("update", "add", "mul", "min", "max", "mean"),
    ("none", "sum", "mean"),
    ("zeros", "border", "reflection"),
    ("end", "size"),
    ("DCR", "CRD"),
    ("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"),
)
_DTYPE = re.compile(r"(u?int|b?float)\d+\w*|bool")


def other_dtypes(dtype: str) -> list[str]:
    usual = ("float32", "float64", "float16") if "float" in dtype else ("int32", "float32", "int64", "int8", "uint8")
    return [other for other in usual if other != dtype][: 2 if "float" in dtype else 4]


def other_layouts(layout: str) -> list[str]:
    """The usual ones of data, or of a kernel."""
    spatial = "".join(axis for axis in "DHW" if axis in layout)
    usual = (f"NC{spatial}", f"N{spatial}C", f"OI{spatial}", f"{spatial}IO", f"IO{spatial}", f"O{spatial}I")
    return [other for other in usual if other != layout and sorted(other) == sorted(layout)]


def other_values(name: str, value: Any, rank: int) -> list[Any]:
    """`rank` is that of the call's first operand."""
    is_axis = name in ("axis", "axes", "dim", "perm") or name.endswith("_axis")
    others: list[Any] = []
    if isinstance(value, bool):
        others = [not value]
    elif isinstance(value, int):
        others = [_twin(value, rank), 0, rank - 1, 1] if is_axis else [1, 0] if value in (0, 1) else [1, 0, value + 1]
        others += [2] if value == 1 and name in ("groups", "group") else []
    elif isinstance(value, float):
        others = [1.0, 0.5, 0.0]
    elif isinstance(value, str):
        choices = (other for listed in _CHOICES if value in listed for other in listed[:3])
        others = other_dtypes(value)[:2] if _DTYPE.fullmatch(value) else [*choices]
    elif isinstance(value, list) and all(isinstance(item, int) for item in value):
        if is_axis:
            others = [[_twin(axis, rank) for axis in value], sorted(value), value[::-1], [0], [rank - 1]]
        else:
            others = [[number] * len(value) for number in (1, 0, 2)]
    elif value is None and is_axis:
        others = [[0], [*range(rank)], 0]
    return [other for at, other in enumerate(others) if other != value and other not in others[:at]]


def _twin(axis: int, rank: int) -> int:
    """The same axis, counted from the other end."""
    return axis + rank if axis < 0 else axis - rank
