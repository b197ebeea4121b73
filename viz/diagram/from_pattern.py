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
    """A callee that is just operators, as text, with the parts that it is made of."""
    part = parts[number]
    if part.kind in (PartKind.OP, PartKind.WILDCARD, PartKind.LEAF):
        return (part.text.removeprefix("relax.") or "any operator"), [number]
    inner = [_callee_text(parts, each) for each in part.children]
    texts = [each for each in inner if each]
    if part.kind not in (PartKind.ALT, *CONSTRAINTS) or len(texts) < len(inner):
        return None
    text = " | ".join(each[0] for each in texts)
    return (text if part.kind is PartKind.ALT else f"{text} {part.text}"), [
        number,
        *(n for each in texts for n in each[1]),
    ]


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
            item = diagram.nodes[numbers[number]]
            item.chips.append(
                (
                    shortened(f"{part.kind} {part.text}".removeprefix("attr "), 44),
                    "chip.note" if style == "unreached" else style,
                )
            )
            item.style = "failed" if style == "failed" else item.style
            diagram.shown_as[f"part:{number}"] = item.id
            continue
        titles = {
            PartKind.VAR: f"is_var({part.text})",
            PartKind.FIELD: "any field" if part.text == "-1" else f".{part.text}",
        }
        titles.update({PartKind.WILDCARD: f"wildcard(), {part.text}"} if part.text else {})
        title = callee[0] if callee else titles.get(part.kind) or _TITLES.get(part.kind) or part.text or part.kind
        item = DiagramNode(f"part:{number}", shortened(title, 44), style=style)
        item.inputs = [numbers[each] for each in part.children[bool(callee) :]]
        item.names_operands = part.kind in _OPERANDS
        if part.kind not in (PartKind.ALT, PartKind.AND):
            item.operands = _OPERANDS.get(part.kind, [str(each) for each in range(len(item.inputs))])
        if (
            part.kind in (PartKind.ALT, PartKind.AND)
            and style == "unreached"
            and any(diagram.nodes[each].style != style for each in item.inputs)
        ):
            item.style = "plumbing"
        numbers[number] = len(diagram.nodes)
        diagram.nodes.append(item)
    for item in diagram.nodes:
        item.badge = {"held": ("√", "held"), "failed": ("✕", "failed")}.get(item.style)
    return diagram
