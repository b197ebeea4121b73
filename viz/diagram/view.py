"""A request for a view, and the view that answers it: diagrams, a heading and a caption."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.passes.graph.functions import entry_names, require_function
from passlens.passes.graph.graph import Graph
from passlens.passes.graph.names import NodeName
from passlens.passes.graph.timeline import ModuleVersion
from passlens.passes.trace import BadInput, Kind, Prose, SnapshotKey, Step, StepPath, Trace
from passlens.viz.diagram import folding
from passlens.viz.diagram.diagram import Diagram, group_id


class ViewKind(Kind):
    GRAPH = "graph"
    DIFF = "diff"
    EXPLAIN = "explain"
    NUMBERS = "numbers"
    BOUNDARIES = "boundaries"  # only in exported files; the page shows boundaries on the graph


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
    repeats: bool = False  # fold repeated blocks
    glance: bool = False  # wrap the graph into columns, so that it fits a screen
    misses: bool = False  # mark where the misses that matter fail
    whole: bool = False  # for a diff: leave unchanged runs unfolded
    collapsed: tuple[str, ...] = ()  # ids of groups, or a kind of group
    opened: tuple[str, ...] = ()  # ids of folds
    entry: int | None = None
    miss: int | None = None
    match: int | None = None
    site: int = 0  # of the miss
    boundary: ChosenBoundary | None = None  # the boundary to mark and explain
    around: str | None = None  # show only this node or group, and its neighbours
    is_around_left: bool = False  # in a diff: `around` is an id of the left pane
    budget: int | None = None  # about how many nodes a pane may hold


class DrawnGraph(NamedTuple):
    graph: Graph
    version: ModuleVersion
    names: list[NodeName]


@dataclass
class Pane:
    title: str
    diagram: Diagram
    drawn: DrawnGraph | None = None  # none for a pattern


class ChosenSite(NamedTuple):
    entry: int
    miss: int | None = None
    match: int | None = None
    site: int = 0


@dataclass
class View:
    path: StepPath
    step: Step
    function: str
    heading: str
    caption: list[Prose]
    panes: list[Pane] = field(default_factory=list)
    pairs: dict[str, str] = field(default_factory=dict)  # from the left pane's ids to the right's
    left_out: list[str] = field(default_factory=list)
    diff: ModuleDiff | None = None
    against: StepPath | None = None
    chosen: ChosenSite | None = None
    focus: str | None = None  # the node of the last pane that an explanation is about, or that differs first


def function_to_show(trace: Trace, snapshots: list[SnapshotKey], wanted: str | None, likeliest: list[str]) -> str:
    require_function(trace, wanted, *snapshots)
    present = (name for name in likeliest if any(name in trace.snapshots[key].functions for key in snapshots))
    return wanted or next(present, None) or entry_names(trace, snapshots[0])[0]


def chosen_nodes(diagram: Diagram, key: str) -> set[int]:
    if not (chosen := diagram.members_of(key)):
        raise BadInput("The selection is not in this picture.")
    if len(chosen) == 1:  # several nodes need no chip: their group's box sets them apart
        diagram.nodes[min(chosen)].chips.append(("selected", "chip.note"))
    return chosen


def collapsed(diagram: Diagram, request: ViewRequest, graph: Graph) -> Diagram:
    """Collapses the requested groups. A group that is named both by id and by kind stays open."""
    by_kind = {group_id(group) for group in graph.groups if group.kind in request.collapsed}
    return folding.collapse(diagram, by_kind ^ set(request.collapsed))
