"""Maps each line of a function's printed text to the node that the line defines."""

from __future__ import annotations

import re

from passlens.passes.trace import DialectName, Function, NodeKind

_RELAY_NAME = re.compile(r"\s*(?:(%\d+) = |let %([^\s:]+)[ :])")
_RELAX_NAME = re.compile(r"\s*(?:def (\w+)\(|(\w+)(?::.*?)? = |return (\w+)$)")


def line_positions(function: Function, dialect: DialectName) -> list[int | None]:
    """For each line, the position of the node that it defines, if it defines one."""
    named = {name: position for position, name in enumerate(function.printed_names) if name}
    lines = function.text.splitlines()
    if dialect is DialectName.RELAY:
        return _relay_positions(function, lines, named)
    names = (_RELAX_NAME.match(line) for line in lines)
    return [named.get(found[found.lastindex or 0]) if found else None for found in names]


def _relay_positions(function: Function, lines: list[str], named: dict[str, int]) -> list[int | None]:
    """The last expression of a body has no name, so the braces are followed to see whose body it is."""
    nodes = function.nodes
    bound = {node.name: node.inputs[0] for node in nodes if node.kind is NodeKind.LET}
    positions: list[int | None] = []
    opened: list[tuple[int | None, int]] = []  # a function or an `if`, and which of its inputs is being printed
    for line in map(str.strip, lines):
        position = None
        if line.startswith("}") and opened:
            owner, _ = opened.pop()
            if line.endswith("{"):  # "} else {"
                opened.append((owner, -1))
        elif line:
            if found := _RELAY_NAME.match(line):
                position = named.get(found[1]) if found[1] else bound.get(found[2])
            else:
                position = _result(function, *opened[-1]) if opened else len(nodes) - 1
            if line.endswith("{"):
                opened.append((position, 1 if position is not None and nodes[position].kind is NodeKind.IF else -1))
        positions.append(position)
    return positions


def _result(function: Function, owner: int | None, which: int) -> int | None:
    nodes = function.nodes
    if owner is None or nodes[owner].kind not in (NodeKind.FUNCTION, NodeKind.IF):
        return None
    position = nodes[owner].inputs[which]
    while nodes[position].kind is NodeKind.SCOPE:
        position = nodes[position].inputs[-1]
    return position
