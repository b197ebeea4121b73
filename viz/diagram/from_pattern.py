"""A pattern as a graph. Operators and constraints are written on the node that they describe."""

from __future__ import annotations

import textwrap
from collections import Counter

from passlens.passes.trace import CONSTRAINTS, DialectName, PartKind, PatternPart, TableEntry
from passlens.viz.diagram.diagram import Diagram, DiagramNode, shortened

MAX_TITLE = 32  # characters on a line
FEW_OPERANDS, FEW_PARTS = 2, 8
_LEAVES = {PartKind.WILDCARD: "any", PartKind.CONST: "constant"}
_TITLES = {
    PartKind.WILDCARD: "wildcard()",
    PartKind.ALT: "either",
    PartKind.AND: "both",
    PartKind.UNORDERED: "tuple, any order",
}
_OPERANDS = {
    PartKind.DOMINATOR: ["parent", "path", "child"],
    PartKind.IF: ["if", "then", "else"],
    PartKind.LET: ["var", "value", "body"],
}


def _callee_text(parts: list[PatternPart], number: int) -> tuple[str, list[int]] | None:
    """The text of a callee that consists of operators only, and the numbers of its parts. None for any other."""
    part = parts[number]
    if part.kind in (PartKind.OP, PartKind.WILDCARD, PartKind.LEAF):
        return (part.text.removeprefix("relax.") or "any operator"), [number]
    children = [_callee_text(parts, child) for child in part.children]
    callees = [child for child in children if child]
    if part.kind not in (PartKind.ALT, *CONSTRAINTS) or len(callees) < len(children):
        return None
    text = " | ".join(text for text, _ in callees)
    numbers = [number, *(inner for _, inner_numbers in callees for inner in inner_numbers)]
    return (text if part.kind is PartKind.ALT else f"{text} {part.text}"), numbers


def _title(part: PatternPart, dialect: DialectName) -> str:
    if part.kind is PartKind.CONST:
        return "is_constant()" if dialect is DialectName.RELAY else "is_const()"
    if part.kind is PartKind.VAR:
        return f"is_var({part.text})"
    if part.kind is PartKind.FIELD:
        return "any field" if part.text == "-1" else f"field {part.text}"
    if part.kind is PartKind.WILDCARD and part.text:
        return f"wildcard(), {part.text}"
    return shortened(_TITLES.get(part.kind) or part.text or part.kind, 3 * MAX_TITLE)


def _leaves_to_fold(parts: list[PatternPart], drawn: set[int], failed: set[int]) -> set[int]:
    """A box for each operand would make these calls too wide. A leaf that is shared, or fails, keeps its box."""
    uses = Counter(child for number in drawn for child in parts[number].children)
    calls = (parts[number].children[1:] for number in drawn if parts[number].kind is PartKind.CALL)
    operands = (child for own in calls if len(own) > FEW_OPERANDS or len(drawn) > FEW_PARTS for child in own)
    plain = (child for child in operands if parts[child].kind in _LEAVES and not parts[child].text)
    return {child for child in plain if uses[child] == 1} - failed


def draw_pattern(entry: TableEntry, dialect: DialectName, held: set[int], failed: set[int]) -> Diagram:
    parts, diagram = entry.parts, Diagram()
    callees = {
        number: _callee_text(parts, part.children[0]) for number, part in enumerate(parts) if part.kind is PartKind.CALL
    }
    drawn = {len(parts) - 1}
    for number in reversed(range(len(parts))):
        if number in drawn:
            drawn.update(parts[number].children[bool(callees.get(number)) :])
    inside = _leaves_to_fold(parts, drawn, failed)
    numbers: dict[int, int] = {}
    for number in sorted(drawn - inside):
        part, callee = parts[number], callees.get(number)
        own = {number, *(callee[1] if callee else ())}
        style = "failed" if own & failed else "held" if number in held else "unreached"
        if part.kind in CONSTRAINTS:
            numbers[number] = numbers[part.children[0]]
            node = diagram.nodes[numbers[number]]
            text = shortened(f"{part.kind} {part.text}".removeprefix("attr "), 44)
            node.chips.append((text, "chip.note" if style == "unreached" else style))
            node.style = "failed" if style == "failed" else node.style
            diagram.shown_as[f"part:{number}"] = node.id
            continue
        title, *more = textwrap.wrap(callee[0] if callee else _title(part, dialect), MAX_TITLE) or [""]
        node = DiagramNode(f"part:{number}", title, style=style, lines=more)
        operands = dict(enumerate(part.children[bool(callee) :]))
        for position in [position for position, child in operands.items() if child in inside]:
            leaf = operands.pop(position)
            node.chips.append((f"{position}: {_LEAVES[parts[leaf].kind]}", "held" if leaf in held else "unreached"))
            own.add(leaf)
        diagram.shown_as.update({f"part:{inner}": node.id for inner in own - {number}})
        node.inputs = [numbers[child] for child in operands.values()]
        node.names_operands = part.kind in _OPERANDS
        if part.kind not in (PartKind.ALT, PartKind.AND):
            node.operands = _OPERANDS.get(part.kind, [*map(str, operands)])
        elif style == "unreached" and any(diagram.nodes[child].style != style for child in node.inputs):
            node.style = "plumbing"
        numbers[number] = len(diagram.nodes)
        diagram.nodes.append(node)
    for node in diagram.nodes:
        node.badge = {"held": ("√", "held"), "failed": ("✕", "failed")}.get(node.style)
    return diagram
