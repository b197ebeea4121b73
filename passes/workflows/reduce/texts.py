"""Edits to a module's text for `reduce`: made-up weights, and smaller sizes."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from passlens.passes.graph.functions import is_opaque
from passlens.passes.protocol.candidate import ModuleText
from passlens.passes.trace import DialectName, NodeKind, SnapshotKey, Trace

SMALL = 4  # sizes up to this stay, because the same numbers are axes, strides and paddings
SMALLER_SIZES = (2, 3, 4, 8, 16, 32)
# A scalar constant is written into the text: R.const(0.73, ...), T.float32(0.73) in a kernel, or 0.73f in Relay.
_NUMBER = r"\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_SCALARS = {
    DialectName.RELAX: re.compile(rf"(?:R\.const|T\.b?float\w+)\(-?({_NUMBER})"),
    DialectName.RELAY: re.compile(
        rf'"(?:[^"\\]|\\.)*"|Tensor\[.*?\]|\w+=(?:\[[^=]*\]|[^,)]*)|meta\[.*?\]\[\d+\]|(?<![\w.%@])({_NUMBER})'
    ),
}
_MADE_UP_DIGITS = "357"


def with_made_up_weights(written: ModuleText, only: int | None = None) -> Iterator[ModuleText]:
    """First with weights of the originals' signs, and then with positive ones, under which sums do not cancel."""
    positive = [
        replace(constant, is_positive=True) if "float" in constant.dtype else constant for constant in written.constants
    ]
    for constants in [written.constants, positive][: 1 + (positive != written.constants)] if positive else ():
        made_up = (
            replace(own, draw=like.made_up(number)) if only in (None, number) else own
            for number, (own, like) in enumerate(zip(written.constants, constants))
        )
        yield ModuleText(written.text, [*made_up])


def learnt_scalars(text: str, dialect: DialectName) -> list[str]:
    """The scalar constants that may be weights. A number of one digit, such as 0.5, 6 or 1e-5, is not a weight."""
    numbers = filter(None, dict.fromkeys(_SCALARS[dialect].findall(text)))
    return [
        number for number in numbers if not math.isclose(float(number), float(f"{float(number):.0e}"), rel_tol=1e-6)
    ]


def with_made_up_scalars(written: ModuleText, dialect: DialectName, scalars: list[str]) -> ModuleText:
    """Each scalar becomes a one-digit number of similar magnitude. An integer shrinks, so that it fits its dtype."""

    def made_up(found: re.Match[str]) -> str:
        if (number := found[1]) not in scalars:
            return found[0]
        digit = _MADE_UP_DIGITS[scalars.index(number) % len(_MADE_UP_DIGITS)]
        exponent = min(math.floor(math.log10(float(number))), 37)
        new = digit + "0" * (exponent - 1) if number.isdecimal() else repr(float(f"{digit}e{exponent}"))
        return found[0].removesuffix(number) + new

    return ModuleText(_SCALARS[dialect].sub(made_up, written.text), written.constants)


def sizes_in(trace: Trace, snapshot: SnapshotKey) -> list[int]:
    """The sizes of inputs and constants, largest first. Empty if there is TIR, whose indices depend on the sizes."""
    names = trace.snapshots[snapshot].functions
    if any(is_opaque(trace, snapshot, name) for name in names):
        return []
    nodes = (node for name in names for node in trace.function(snapshot, name).nodes)
    types = (trace.type_of(node.type) for node in nodes if node.kind in (NodeKind.PARAM, NodeKind.CONST))
    sizes = {size for ty in types for inner in ty.walk() for size in inner.shape or () if isinstance(size, int)}
    return sorted((size for size in sizes if size > SMALL), reverse=True)


def with_smaller(written: ModuleText, size: int) -> Iterator[ModuleText]:
    """Replaces `size` wherever it occurs, as in a type and in `channels`. TVM refuses a result that does not fit."""
    for smaller in (candidate for candidate in SMALLER_SIZES if candidate < size):
        constants = []
        for constant in written.constants:
            shape = [smaller if dim == size else dim for dim in constant.shape]
            constants.append(replace(constant, shape=shape, draw=constant.draw and replace(constant.draw, shape=shape)))
        text = re.sub(
            rf"(?<![\w.%])(?<!Constant\]\[)(?<!constants\[){size}(?=i64\b|[^\w.])", str(smaller), written.text
        )
        yield ModuleText(text, constants)
