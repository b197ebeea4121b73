"""A diagram says what is drawn: nodes, clusters, labels and styles. `viz.layout` gives them their positions."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from passlens.passes.graph.graph import Group

MAX_LABEL = 40
CLOSED = ("section:", "block:", "layer:", "group:")  # how the id begins of a box that stands for several nodes
STUB = "stub"  # the style of the label in which a wire ends that leaves an excerpt
IN_PART = ", in part"  # after the title of a frame that does not hold all of its members
_MEANINGS = {  # in the order of the legend
    "selected": "selected",
    "lost": "back on the host",
    "found": "found by the search",
    "enlarged": "partly drawn on the right",
    "bar": "host",
    "count.match": "√ match",
    "count.miss": "✕ miss",
    "raises": "✕ error",
    "count.error": "✕ error",
    "faulty": "✕ finding",
    "count.finding": "✕ finding",
    "count.change": "~ changes inside",
    "count.differs": "≠ values inside differ",
    "mismatched": "! annotations disagree",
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
    "edge.cut": "where the pass stopped",
    "parted": "left apart",
    "kept": "not folded",
    "named": "named in the reason",
    "fused": "fused function",
    "opaque": "TIR or packed call",
    "chip.constant": "constant",
    "constant": "constant",
    "chip.parameter": "parameter",
    "parameter": "parameter",
}
_SIGNS = {
    "added": "+",
    "removed": "−",
    "changed": "~",
    "held": "√",
    "failed": "✕",
    "faulty": "✕",
    "raises": "✕",
    "first": "✕",
    "far": "≠",
    "off": "≠",
}


class Room(Enum):
    """How much of it the box of a closed block has."""

    NARROW = "narrow"  # the diagram stands beside another
    WIDE = "wide"
    AMPLE = "ample"  # the model has so few sections that each target gets a row


class Target(NamedTuple):
    name: str
    hue: int  # the theme has a style of each family in each hue


class Segment(NamedTuple):
    """One target's part of a block's bar."""

    target: Target | None  # None for the host
    work: int
    text: str
    operators: int
    kinds: dict[str, int]  # how many there are of each operator, the most frequent first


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
    name: str = ""  # as TVM prints it; for a closed block, the shape of its result
    layer: str = ""
    lines: list[str] = field(default_factory=list)  # its attributes, or the operators that it stands for
    operators: int = 0
    target: Target | None = None  # whose hue its style has
    ports: list[str] = field(default_factory=list)  # the fields of its result that are used
    reads: dict[str, list[str]] = field(default_factory=dict)  # the ports that it uses, by their node's id
    bar: list[Segment] = field(default_factory=list)  # only a closed block or section has one


@dataclass(slots=True)
class Cluster:
    id: str
    title: str
    style: str
    parent: int
    target: Target | None = None
    badge: tuple[str, str] | None = None


@dataclass
class Diagram:
    nodes: list[DiagramNode] = field(default_factory=list)  # in topological order
    clusters: list[Cluster] = field(default_factory=list)
    shown_as: dict[str, str] = field(default_factory=dict)  # from an undrawn node's id to its box's
    marked_path: list[str] = field(default_factory=list)  # the nodes along a highlighted edge path
    stacked: list[tuple[str, str]] = field(default_factory=list)  # the second goes below the first, linked or not
    room: Room = Room.WIDE
    highlights: dict[str, str] = field(default_factory=dict)  # the style of the outline around a box, by the box's id

    @property
    def operators(self) -> int:
        return sum(node.operators for node in self.nodes)

    def users(self) -> list[list[int]]:
        users: list[list[int]] = [[] for _ in self.nodes]
        for index, node in enumerate(self.nodes):
            for source in dict.fromkeys(node.inputs):
                users[source].append(index)
        return users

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


def legend_of(diagrams: list[Diagram]) -> list[tuple[str, str]]:
    """The style and the meaning of what is drawn. A composite needs no entry, since it bears its name."""
    nodes = [node for diagram in diagrams for node in diagram.nodes]
    clusters = [cluster for diagram in diagrams for cluster in diagram.drawn_clusters()]
    segments = [segment for node in nodes for segment in node.bar]
    boxes: list[DiagramNode | Cluster] = [*nodes, *clusters]
    parts: list[DiagramNode | Cluster | Segment] = [*boxes, *segments]
    targets = sorted({part.target for part in parts if part.target})
    used = {box.style for box in boxes}
    used |= {style for node in nodes for _, style in node.chips} | {"bar" for part in segments if not part.target}
    used |= {box.badge[1] for box in boxes if box.badge}
    for diagram in diagrams:
        index = diagram.index_of()
        drawn = {box.id for box in diagram.nodes} | {cluster.id for cluster in diagram.drawn_clusters()}
        used |= {style for key, style in diagram.highlights.items() if key in drawn}
        path = [index.get(key) for key in diagram.marked_path]
        used |= {"edge.cut" for a, b in itertools.pairwise(path) if b is not None and a in diagram.nodes[b].inputs}
    used -= {"failed"} if "count.miss" in used else set()
    meanings = {meaning: style for style, meaning in _MEANINGS.items() if style in used}
    return [(f"bar{hue}", shortened(name)) for name, hue in targets] + [pair[::-1] for pair in meanings.items()]


def shortened(text: str, limit: int = MAX_LABEL) -> str:
    text = text if text.isprintable() else "".join(char if char.isprintable() else "?" for char in text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[limit // 2 - limit + 1 :]}"


def listed(items: list[str], separator: str, rows: int, width: int = 30, counts: list[int] | None = None) -> list[str]:
    """The items in at most `rows` lines, which break only between items.

    The last line counts what is left out. An item counts as one, unless `counts` says otherwise.
    """
    lines: list[list[str]] = []
    for number, item in enumerate(shortened(item, width + 4) for item in items):
        if lines and len(separator.join([*lines[-1], item])) <= width:
            lines[-1].append(item)
        elif len(lines) < rows:
            lines.append([item])
        else:
            lines[-1].append(f"+{sum(counts[number:]) if counts else len(items) - number} more")
            break
    return [separator.join(line) for line in lines]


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
