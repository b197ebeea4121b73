"""A pattern as a graph. Operators and constraints are written on the node that they describe."""

from __future__ import annotations

from passlens.passes.trace import CONSTRAINTS, PartKind, PatternPart, TableEntry
from passlens.viz.diagram.diagram import Diagram, DiagramNode, shortened

_TITLES = {
    PartKind.WILDCARD: "wildcard()",
    PartKind.CONST: "is_constant()",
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


def draw_pattern(entry: TableEntry, held: set[int], failed: set[int]) -> Diagram:
    parts, diagram = entry.parts, Diagram()
    callees = {
        number: _callee_text(parts, part.children[0]) for number, part in enumerate(parts) if part.kind is PartKind.CALL
    }
    drawn = {len(parts) - 1}
    for number in reversed(range(len(parts))):
        if number in drawn:
            drawn.update(parts[number].children[bool(callees.get(number)) :])
    numbers: dict[int, int] = {}
    for number in sorted(drawn):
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
        titles = {
            PartKind.VAR: f"is_var({part.text})",
            PartKind.FIELD: "any field" if part.text == "-1" else f"field {part.text}",
        }
        if part.text:
            titles[PartKind.WILDCARD] = f"wildcard(), {part.text}"
        title = callee[0] if callee else titles.get(part.kind) or _TITLES.get(part.kind) or part.text or part.kind
        node = DiagramNode(f"part:{number}", shortened(title, 44), style=style)
        node.inputs = [numbers[child] for child in part.children[bool(callee) :]]
        node.names_operands = part.kind in _OPERANDS
        if part.kind not in (PartKind.ALT, PartKind.AND):
            node.operands = _OPERANDS.get(part.kind, [str(position) for position in range(len(node.inputs))])
        elif style == "unreached" and any(diagram.nodes[child].style != style for child in node.inputs):
            node.style = "plumbing"
        numbers[number] = len(diagram.nodes)
        diagram.nodes.append(node)
    for node in diagram.nodes:
        node.badge = {"held": ("√", "held"), "failed": ("✕", "failed")}.get(node.style)
    return diagram
