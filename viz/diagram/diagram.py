"""What is drawn and how it reads, before anything has a place."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from passlens.passes.graph.graph import Group
from passlens.viz.theme import PALETTE, distinct_colours

MAX_LABEL = 40
_MEANINGS = {
    "chip.constant": "bound constant",
    "constant": "bound constant",
    "chip.parameter": "free parameter",
    "parameter": "free parameter",
    "opaque": "TIR or packed call",
    "added": "+ added",
    "removed": "− removed",
    "changed": "~ changed",
    "regrouped": "regrouped",
    "consequence": "follows from a change",
    "held": "√ holds",
    "failed": "✕ fails",
    "unreached": "not reached",
    "neighbour": "next to the change",
    "first": "✕ first to differ",
    "far": "≠ error of 0.1 or more",
    "off": "≠ error over the limit",
    "apart": "other values",
    "drift": "drift within the limit",
    "uncompared": "no counterpart",
    "parted": "left apart",
    "kept": "not folded",
    "named": "named in the reason",
}
_SIGNS = {
    "added": "+",
    "removed": "−",
    "changed": "~",
    "held": "√",
    "failed": "✕",
    "first": "✕",
    "far": "≠",
    "off": "≠",
}


@dataclass(slots=True)
class DiagramNode:
    id: str
    title: str
    detail: str = ""
    style: str = "node"
    inputs: list[int] = field(default_factory=list)
    cluster: int = -1
    chips: list[tuple[str, str]] = field(default_factory=list)
    badge: tuple[str, str] | None = None
    operands: list[str] = field(default_factory=list)  # what to call each input, where their order matters
    names_operands: bool = False
    name: str = ""  # as TVM prints it
    layer: str = ""
    operators: int = 0
    is_tuple: bool = False
    likeness: object = None  # equal for nodes that differ only in names and in their constants' values


class Hue(NamedTuple):
    family: str  # of styles, one for each colour
    name: str  # whose colour it is


@dataclass(slots=True)
class Cluster:
    id: str
    title: str
    style: str
    parent: int
    meaning: str = ""
    hue: Hue | None = None
    badge: tuple[str, str] | None = None


class LegendEntry(NamedTuple):
    style: str
    meaning: str
    times: int = 1


@dataclass
class Diagram:
    nodes: list[DiagramNode] = field(default_factory=list)  # each after its inputs
    clusters: list[Cluster] = field(default_factory=list)
    shown_as: dict[str, str] = field(default_factory=dict)
    cut: list[str] = field(default_factory=list)  # the nodes along an edge that is to stand out

    def enclosing(self, cluster: int) -> list[int]:
        chain = []
        while cluster >= 0:
            chain.append(cluster)
            cluster = self.clusters[cluster].parent
        return chain

    def drawn_clusters(self) -> list[Cluster]:
        around = {each for cluster in {node.cluster for node in self.nodes} for each in self.enclosing(cluster)}
        return [self.clusters[number] for number in sorted(around)]

    def index_of(self) -> dict[str, int]:
        """By the id of each node, also of those that are folded into another."""
        index = {item.id: number for number, item in enumerate(self.nodes)}
        return {**{key: index[host] for key, host in self.shown_as.items() if host in index}, **index}

    def members_of(self, key: str) -> set[int]:
        """A node, or the nodes of a cluster."""
        if (index := self.index_of().get(key.removeprefix("fold:"))) is not None:
            return {index}
        inside = {
            number
            for number in range(len(self.clusters))
            if any(self.clusters[each].id == key for each in self.enclosing(number))
        }
        return {index for index, node in enumerate(self.nodes) if node.cluster in inside}

    def legend(self) -> list[LegendEntry]:
        counts = Counter((cluster.style, cluster.meaning) for cluster in self.clusters if cluster.meaning)
        by_name = sorted(counts, key=lambda each: each[1][2:])  # after its mark
        used = {node.style for node in self.nodes} | {style for node in self.nodes for _, style in node.chips}
        meanings = {meaning: style for style, meaning in _MEANINGS.items() if style in used}
        clusters = [LegendEntry(style, meaning, counts[style, meaning]) for style, meaning in by_name]
        return clusters + [LegendEntry(style, meaning) for meaning, style in meanings.items()]


def joint_legend(diagrams: list[Diagram]) -> list[tuple[str, str]]:
    """Styles and their meanings. Counts would differ between diagrams, so only a lone one gives them."""
    entries = {entry.meaning: entry for diagram in diagrams for entry in diagram.legend()}
    return [
        (style, f"{meaning} ×{count}" if count > 1 and len(diagrams) == 1 else meaning)
        for style, meaning, count in sorted(entries.values(), key=lambda each: each.style in _MEANINGS)
    ]


def shortened(text: str, limit: int = MAX_LABEL) -> str:
    text = text if text.isprintable() else "".join(each if each.isprintable() else "?" for each in text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[limit // 2 - limit + 1 :]}"


def group_id(group: Group) -> str:
    return f"group:{group.id}"


def mark(diagram: Diagram, styles: dict[str, str]) -> None:
    """Gives nodes a style and its sign. A node that is folded into another marks that one, unless it has its own."""
    index = diagram.index_of()
    for key, style in sorted(styles.items(), key=lambda each: (each[1] in _SIGNS, each[0] not in diagram.shown_as)):
        if key in index:
            item = diagram.nodes[index[key]]
            item.style = "changed" if item.id != key and style in ("added", "removed") else style
            item.badge = (_SIGNS[item.style], item.style) if item.style in _SIGNS else None


def mark_clusters(diagram: Diagram, styles: dict[int, str]) -> None:
    for number, style in styles.items():
        diagram.clusters[number].badge = _SIGNS[style], style


def colour(diagrams: list[Diagram]) -> None:
    """For one picture. What is folded away keeps its claim to a colour, as long as there are enough."""
    hues = [cluster.hue for diagram in diagrams for cluster in diagram.clusters if cluster.hue]
    collapsed = [
        (node, cluster)
        for diagram in diagrams
        for by_id in [{cluster.id: cluster for cluster in diagram.clusters}]
        for node in diagram.nodes
        if (cluster := by_id.get(node.id.partition("#")[0]))
    ]
    unmarked = [(node, cluster) for node, cluster in collapsed if node.style == cluster.style]
    if len({hue.name for hue in hues}) > len(PALETTE):
        drawn = [cluster for diagram in diagrams for cluster in diagram.drawn_clusters()]
        hues = [cluster.hue for cluster in (*drawn, *(cluster for _, cluster in collapsed)) if cluster.hue]
    # Composites first: they come at an earlier step than regions, and so keep their colours.
    colours = distinct_colours(
        [*dict.fromkeys(hue.name for hue in sorted(hues, key=lambda hue: hue.family != "composite"))]
    )
    for cluster in (cluster for diagram in diagrams for cluster in diagram.clusters):
        if cluster.hue and cluster.hue.name in colours:
            cluster.style = f"{cluster.hue.family}{colours[cluster.hue.name]}"
    for node, cluster in unmarked:
        node.style = cluster.style
