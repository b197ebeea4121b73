"""A request for a view, and the view that answers it: diagrams, a heading and a caption."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from passlens.passes.analysis.patterns.explanations import Explanation, ListedMiss
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.functions import entry_names, require_function
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.names import NodeName
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import Kind, Prose, SnapshotKey, Step, StepPath, Trace
from passlens.viz.diagram.diagram import Diagram


class ViewKind(Kind):
    GRAPH = "graph"
    DIFF = "diff"
    EXPLAIN = "explain"
    NUMBERS = "numbers"
    BOUNDARIES = "boundaries"  # only in exported files; the page shows boundaries on the graph


class Level(Kind):
    MODEL = "model"
    BLOCK = "block"
    OPERATOR = "operator"


class Extent(Kind):
    """How much of a view a picture holds."""

    WHOLE = "whole"
    CHANGES = "changes"  # of a diff: each distinct change once
    SELECTION = "selection"
    IN_VIEW = "in_view"


class MarkKind(Kind):
    MATCH = "match"
    MISS = "miss"
    FINDING = "finding"
    ERROR = "error"
    DIFFERS = "differs"
    CHANGE = "change"


class Mark(NamedTuple):
    """A place that is worth a look. Whichever box holds the node counts it."""

    kind: MarkKind
    node: str
    title: str = ""
    miss: tuple[str, int, int, int] | None = None  # the pattern pass's step, the entry, the miss's rank, and the site
    match: int | None = None  # among the entry's matches


class ChosenBoundary(NamedTuple):
    step: str
    rank: int
    site: int


class ViewRequest(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: ViewKind = ViewKind.GRAPH
    step: str | None = None
    against: str | None = None  # for a diff: another step, in place of the one before
    function: str | None = None
    weights: bool = False
    level: Level | None = None  # by default, a small graph shows its operators, and a large one is at the model level
    open: tuple[str, ...] = ()  # at the model level: the ids of sections and blocks, or `operators:` before a block's
    opens_marks: bool = True  # at the model level: whether a diff or an error also opens the blocks that it is in
    misses: bool | None = None  # mark where the misses that matter fail; by default, once the pattern pass has run
    entry: int | None = None
    miss: int | None = None
    match: int | None = None
    site: int = 0  # of the miss
    all_matches: bool = False  # in place of one site, the whole function with the entry's matches, if it has any
    boundary: ChosenBoundary | None = None  # the boundary to mark and explain
    # The rest is for pictures only. The page has its own camera, and paints its own highlights.
    extent: Extent | None = None  # by default, the changes of a long diff, and the whole of anything else
    selected: tuple[tuple[str, ...], ...] = ()  # for each pane, the ids of nodes, groups, layers, blocks or sections
    in_view: tuple[tuple[str, ...], ...] = ()  # likewise
    is_loss: bool = False  # what is selected has gone back to the host
    search: str = ""
    found: tuple[str, ...] = ()  # the nodes of the last pane that `search` has found


class DrawnGraph(NamedTuple):
    graph: Graph
    version: ModuleVersion
    names: list[NodeName]


@dataclass
class Pane:
    title: str
    diagram: Diagram
    drawn: DrawnGraph | None = None  # none for a pattern
    marks: list[Mark] = field(default_factory=list)


class ChosenSite(NamedTuple):
    entry: int
    miss: int | None = None
    match: int | None = None
    site: int = 0
    is_whole: bool = False


@dataclass
class View:
    path: StepPath
    step: Step
    function: str
    heading: str
    caption: list[Prose]
    panes: list[Pane] = field(default_factory=list)
    pairs: dict[str, str] = field(default_factory=dict)  # from the left pane's ids to the right's
    replacements: dict[str, str] = field(default_factory=dict)  # likewise, for nodes that are not the same
    left_out: list[str] = field(default_factory=list)
    diff: ModuleDiff | None = None
    against: StepPath | None = None
    chosen: ChosenSite | None = None
    focus: str | None = None  # the node of the last pane that an explanation is about, or that differs first
    misses: list[tuple[Explanation, ListedMiss]] = field(default_factory=list)  # those that a graph marks
    level: Level = Level.OPERATOR
    opened: list[str] = field(default_factory=list)  # what the view has opened by itself, as `ViewRequest.open` says it


def function_to_show(trace: Trace, snapshots: list[SnapshotKey], wanted: str | None, likeliest: list[str]) -> str:
    require_function(trace, wanted, *snapshots)
    present = (name for name in likeliest if any(name in trace.snapshots[key].functions for key in snapshots))
    return wanted or next(present, None) or entry_names(trace, snapshots[0])[0]
