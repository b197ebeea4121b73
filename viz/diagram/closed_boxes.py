"""The box that stands for a section, a block, a layer or a function, while that is closed."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterable

from passlens.passes.analysis.offload.amounts import Amount, total
from passlens.passes.protocol.operators import short_name
from passlens.passes.trace import plural
from passlens.viz.diagram.colours import Colours
from passlens.viz.diagram.diagram import Diagram, DiagramNode, Segment, Target, listed, shortened
from passlens.viz.diagram.view import Mark, MarkKind
from passlens.viz.reports.amounts import share
from passlens.viz.reports.captions import times
from passlens.viz.reports.targets import target_label

# A closed box takes the first of these that any of its nodes has.
_STRONGEST = ("raises", "first", "far", "off", "apart", "faulty", "failed", "parted", "kept", "named", "drift", "held")
_SIGNS = {MarkKind.CHANGE: "~", MarkKind.MATCH: "√"}
_CHANGES = {"added", "removed", "changed"}
Operator = tuple[str, str, Amount]  # its title, its target or "" for the host, and its work


def _operator_counts(titles: Iterable[str]) -> Counter[str]:
    return Counter(map(short_name, titles))


def _operator_lines(diagram: Diagram, members: list[int], width: int) -> list[str]:
    """Its counts add up to the number of operators."""
    counts = _operator_counts(_titles(diagram, members))
    return listed([title + times(count) for title, count in counts.items()], ", ", 2, width, [*counts.values()])


def _titles(diagram: Diagram, members: list[int]) -> list[str]:
    nodes = [diagram.nodes[member] for member in members]
    return [node.title for node in nodes if node.operators] or [node.title for node in nodes]


def _strongest(styles: Collection[str]) -> str:
    return next((style for style in _STRONGEST if style in styles), "")


def function_box(diagram: Diagram, cluster: int, members: list[int], layer: str = "") -> DiagramNode:
    """For a composite or a fused function."""
    own = diagram.clusters[cluster]
    styles = {diagram.nodes[member].style for member in members} - {"failed"}  # a miss has its chip
    style = _strongest(styles) or own.style
    box = DiagramNode(own.id, own.title, diagram.nodes[members[-1]].detail, style, cluster=own.parent, layer=layer)
    box.lines, box.target, box.badge = _operator_lines(diagram, members, 30), own.target, own.badge
    return box


def layer_box(diagram: Diagram, key: str, title: str, members: list[int], target: Target | None) -> DiagramNode:
    """A layer with no name goes by its operators, and a single operator stays itself, without its details."""
    last = diagram.nodes[members[-1]]
    if len(members) == 1:
        box = dataclasses.replace(last, layer=title, lines=[], chips=[], ports=[], operands=[], cluster=-1)
    else:
        lines = _operator_lines(diagram, members, 30 if title else 34)
        box = DiagramNode(key, shortened(title) or lines[0], last.detail, lines=lines if title else lines[1:])
    styles = [diagram.nodes[member].style for member in members]
    changes = _CHANGES.intersection(styles)
    change = (styles[0] if len(set(styles)) == 1 else "changed") if changes else ""
    plain = f"layer{target.hue}" if target else last.style if len(members) == 1 else "node"
    box.style, box.target = _strongest(styles) or change or plain, target
    return box


def block_box(key: str, title: str, extent: str, operators: list[Operator], colours: Colours) -> DiagramNode:
    """Its bar says who takes its work. The host comes last."""
    by_target: dict[str, list[Operator]] = {}
    for operator in operators:
        by_target.setdefault(operator[1], []).append(operator)
    whole, bar = total(work for _, _, work in operators), []
    for target, own in sorted(by_target.items() or [("", [])], key=lambda pair: (not pair[0], pair[0])):
        work, counts = total(work for _, _, work in own), _operator_counts(name for name, _, _ in own)
        kinds = dict(counts.most_common())
        text = f"{shortened(target_label(target))} {share(work, whole) if len(by_target) > 1 else ''}".strip()
        bar.append(Segment(colours.of_target(target) if target else None, work.estimate or 1, text, len(own), kinds))
    return DiagramNode(key, shortened(title, 30), extent, "block", bar=bar)


def count_chips(marks: list[Mark], names_one: bool) -> list[tuple[str, str]]:
    """A chip for each kind of mark, with as many as a click on it leads through."""
    chips = []
    for kind in MarkKind:
        own = [mark for mark in marks if mark.kind is kind]
        if kind is MarkKind.DIFFERS:
            text = f"≠ {len(own):,} {'differs' if len(own) == 1 else 'differ'}"
        elif names_one and len(own) == 1 and own[0].title:
            text = shortened(own[0].title)
        else:
            text = f"{_SIGNS.get(kind, '✕')} {plural(len(own), kind)}"
        if own:
            chips.append((text, f"count.{kind}"))
    return chips
