"""Makes a function of a few lines of TVMScript that were quoted without one."""

from __future__ import annotations

import ast
import re
import textwrap
from typing import NamedTuple

from ....protocol.errors import BadInput

_OWN_NAMES = {"R", "T", "I", "metadata"}


class Completed(NamedTuple):
    text: str
    added_lines: int = 0  # in front
    parameters: tuple[str, ...] = ()


def completed(text: str, shown: str) -> Completed:
    """An undefined name becomes a parameter of unknown shape, and the unused bindings become the result."""
    if re.search(r"^\s*(@|class )", text, re.M):
        return Completed(text)
    if text.startswith("def "):
        return Completed(f"@R.function\n{text}", 1)
    lines = _in_one_block(text.rstrip().splitlines())
    tree = ast.parse("def main():\n" + textwrap.indent("\n".join(lines), "    "))
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id not in _OWN_NAMES]
    names.sort(key=lambda node: (node.lineno, node.col_offset))
    defined = [node.id for node in names if isinstance(node.ctx, ast.Store)]
    used = [node.id for node in names if isinstance(node.ctx, ast.Load)]
    free = tuple(dict.fromkeys(name for name in used if name not in defined))
    if {"cls", "Module"}.intersection(free):
        raise BadInput(f"{shown}: these lines call functions that they do not hold. Copy the whole module.")
    if not any(isinstance(node, ast.Return) for node in ast.walk(tree)):
        outputs = re.findall(r"R\.output\((.*)\)", text)
        results = ", ".join(outputs[-1:] or [name for name in defined if name not in used])
        if lines[-1].startswith(" ") and not outputs:
            lines.append(f"    R.output({results})")
        lines.append(f"return {results}")
    dtype = next(iter(re.findall(r'dtype="(\w+)"', text)), "float32")
    signature = ", ".join(f'{name}: R.Tensor(dtype="{dtype}")' for name in free)
    return Completed(
        f"@R.function\ndef main({signature}):\n" + textwrap.indent("\n".join(lines), "    ") + "\n", 2, free
    )


def _in_one_block(lines: list[str]) -> list[str]:
    """Lines that begin inside a dataflow block lack its `with`, so they become plain bindings with no R.output."""
    if any(line.lstrip().startswith(("with ", "if ")) for line in lines):
        return lines
    return [re.sub(r"^R\.output\(.*", "", line.strip()) for line in lines]
