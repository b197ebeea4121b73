"""Relay's text for a function, and which node each `%12` in it is."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor

from ....protocol.ir import Function
from ...children import deep_stacks
from ...compat import handle
from ...dialect import Walked
from ...names import original_name

WORTH_A_THREAD = 20_000  # nodes
# A statement that spans lines, as a function or an `if` does, ends at the indent at which it began.
_LINE = re.compile(r"^( *)(?:(%\d+) = )?.*?(?:\x01(\d+);)?$", re.M)


def printed(walked: Walked) -> Function:
    if len(walked.nodes) < WORTH_A_THREAD:
        return Function(walked.nodes, _text(walked), _temporaries(walked))
    with ThreadPoolExecutor(1) as pool:  # TVM lets go of the GIL while it prints
        with deep_stacks():
            text = pool.submit(_text, walked)
        names = _temporaries(walked)
        return Function(walked.nodes, text.result(), names)


def _text(walked: Walked) -> str:
    text = walked.exprs[-1].astext(show_meta_data=False).partition("\n")[2]
    return original_name(text.partition("\n/* For debugging purposes")[0].rstrip())


def _temporaries(walked: Walked) -> list[str]:
    """The printer numbers values in an order of its own, so we have it mark each value with its position."""
    marks = {handle(expr): f"\x01{position}" for position, expr in enumerate(walked.exprs)}
    marked = walked.exprs[-1].astext(show_meta_data=False, annotate=lambda expr: marks.get(handle(expr), ""))
    names = [""] * len(walked.nodes)
    begun: dict[str, str] = {}
    for indent, name, position in _LINE.findall(marked):
        if name:
            begun[indent] = name
        if position and indent in begun:
            names[int(position)] = begun.pop(indent)
    return names
