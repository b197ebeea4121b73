"""A diagram says what is drawn: nodes, clusters, labels and styles. `viz.layout` gives them their positions."""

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
    cluster: int = -1  # an index into `Diagram.clusters`; -1 at the top level
    chips: list[tuple[str, str]] = field(default_factory=list)  # small tags in the box, as (text, style)
    badge: tuple[str, str] | None = None  # a sign on the corner, as (text, style)
    operands: list[str] = field(default_factory=list)  # what to call each input, where their order matters
    names_operands: bool = False  # label the inputs even when they arrive in order
    name: str = ""  # as TVM prints it
    layer: str = ""
    operators: int = 0
    is_tuple: bool = False
    signature: object = None  # equal for nodes that differ only in names and in their constants' values


class ColourKey(NamedTuple):
    family: str  # "composite", "region" or "annotated"; the theme has a style of each in every colour
    name: str  # the pattern or target that chooses the colour


@dataclass(slots=True)
class Cluster:
    id: str
    title: str
    style: str
    parent: int
    meaning: str = ""  # its entry in the legend
    colour_key: ColourKey | None = None
    badge: tuple[str, str] | None = None


class LegendEntry(NamedTuple):
    style: str
    meaning: str
    times: int = 1


@dataclass
class Diagram:
    nodes: list[DiagramNode] = field(default_factory=list)  # in topological order
    clusters: list[Cluster] = field(default_factory=list)
    shown_as: dict[str, str] = field(default_factory=dict)  # from an undrawn node's id to its box's
    marked_path: list[str] = field(default_factory=list)  # the nodes along a highlighted edge path

    def enclosing(self, cluster: int) -> list[int]:
        """The cluster and its ancestors, innermost first."""
        chain = []
        while cluster >= 0:
            chain.append(cluster)
            cluster = self.clusters[cluster].parent
        return chain

    def drawn_clusters(self) -> list[Cluster]:
        around = {number for cluster in {node.cluster for node in self.nodes} for number in self.enclosing(cluster)}
        return [self.clusters[number] for number in sorted(around)]

    def index_of(self) -> dict[str, int]:
        """The index of each node's box, by node id. A folded node has the index of the box that stands for it."""
        index = {node.id: number for number, node in enumerate(self.nodes)}
        return {**{key: index[box] for key, box in self.shown_as.items() if box in index}, **index}

    def members_of(self, key: str) -> set[int]:
        """The index of the node with this id, or the indices of the nodes in the cluster with this id."""
        if (index := self.index_of().get(key.removeprefix("fold:"))) is not None:
            return {index}
        inside = {
            number
            for number in range(len(self.clusters))
            if any(self.clusters[outer].id == key for outer in self.enclosing(number))
        }
        return {index for index, node in enumerate(self.nodes) if node.cluster in inside}

    def legend(self) -> list[LegendEntry]:
        counts = Counter((cluster.style, cluster.meaning) for cluster in self.clusters if cluster.meaning)
        by_name = sorted(counts, key=lambda key: key[1][2:])  # skips the symbol before the name
        used = {node.style for node in self.nodes} | {style for node in self.nodes for _, style in node.chips}
        meanings = {meaning: style for style, meaning in _MEANINGS.items() if style in used}
        clusters = [LegendEntry(style, meaning, counts[style, meaning]) for style, meaning in by_name]
        return clusters + [LegendEntry(style, meaning) for meaning, style in meanings.items()]


def joint_legend(diagrams: list[Diagram]) -> list[tuple[str, str]]:
    """The (style, meaning) of each legend entry. Counts differ between diagrams, so they are given only for one."""
    entries = {entry.meaning: entry for diagram in diagrams for entry in diagram.legend()}
    return [
        (style, f"{meaning} ×{count}" if count > 1 and len(diagrams) == 1 else meaning)
        for style, meaning, count in sorted(entries.values(), key=lambda entry: entry.style in _MEANINGS)
    ]


def shortened(text: str, limit: int = MAX_LABEL) -> str:
    text = text if text.isprintable() else "".join(char if char.isprintable() else "?" for char in text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[limit // 2 - limit + 1 :]}"


def group_id(group: Group) -> str:
    return f"group:{group.id}"


def mark(diagram: Diagram, styles: dict[str, str]) -> None:
    """Gives nodes a style and its sign. A folded node marks its box, unless that box has a mark of its own."""
    index = diagram.index_of()
    for key, style in sorted(styles.items(), key=lambda pair: (pair[1] in _SIGNS, pair[0] not in diagram.shown_as)):
        if key in index:
            node = diagram.nodes[index[key]]
            node.style = "changed" if node.id != key and style in ("added", "removed") else style
            node.badge = (_SIGNS[node.style], node.style) if node.style in _SIGNS else None


def mark_clusters(diagram: Diagram, styles: dict[int, str]) -> None:
    for number, style in styles.items():
        diagram.clusters[number].badge = _SIGNS[style], style


def assign_colours(diagrams: list[Diagram]) -> None:
    """Gives the clusters of one picture distinct colours. Hidden clusters keep theirs while the palette lasts."""
    keys = [cluster.colour_key for diagram in diagrams for cluster in diagram.clusters if cluster.colour_key]
    collapsed = [
        (node, cluster)
        for diagram in diagrams
        for by_id in [{cluster.id: cluster for cluster in diagram.clusters}]
        for node in diagram.nodes
        if (cluster := by_id.get(node.id.partition("#")[0]))
    ]
    unmarked = [(node, cluster) for node, cluster in collapsed if node.style == cluster.style]
    if len({key.name for key in keys}) > len(PALETTE):
        visible = [cluster for diagram in diagrams for cluster in diagram.drawn_clusters()]
        visible += [cluster for _, cluster in collapsed]
        keys = [cluster.colour_key for cluster in visible if cluster.colour_key]
    # Composites first: they come at an earlier step than regions, and so keep their colours.
    keys.sort(key=lambda key: key.family != "composite")
    colours = distinct_colours([*dict.fromkeys(key.name for key in keys)])
    for cluster in (cluster for diagram in diagrams for cluster in diagram.clusters):
        if cluster.colour_key and cluster.colour_key.name in colours:
            cluster.style = f"{cluster.colour_key.family}{colours[cluster.colour_key.name]}"
    for node, cluster in unmarked:
        node.style = cluster.style
