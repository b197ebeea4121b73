"""What the page asks and is told. `assets/messages.d.ts` is written from these types, for the scripts."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta, Struct

from passlens.passes.analysis.boundaries.rules import BoundaryCause
from passlens.passes.graph.diff.change import ChangeKind
from passlens.passes.graph.diff.modules import FunctionChanges
from passlens.passes.graph.graph import GroupKind
from passlens.passes.trace import (
    Agreement,
    Attrs,
    Cause,
    DialectName,
    FindingCode,
    Kind,
    NodeId,
    NodeKind,
    Pair,
    Prose,
    StepStatus,
)
from passlens.viz.diagram.view import ViewRequest
from passlens.viz.layout.layout import Layout
from passlens.viz.render.svg import Window
from passlens.viz.reports.misses import MissReport


class Topic(Kind):
    SUMMARY = "summary"
    VIEW = "view"
    TEXT = "text"
    TRAIL = "trail"
    CHARTS = "charts"
    COVERAGE = "coverage"
    PASS_REPORT = "pass_report"
    EXPORT = "export"
    POSITION = "position"


class Bookmark(Struct):
    state: dict[str, str]  # as in the page's URL
    view: ViewRequest  # that it needs
    text: str = ""


class ViewPosition(Struct):
    """What of the page's state has to be looked for again after a new run."""

    step: str
    against: str | None
    nodes: Annotated[list[str], Meta(max_length=1000)]  # lasting ids; an empty one is gone
    entry: int | None


class EarlierPlace(Struct):
    document: str
    revision: int
    position: ViewPosition


class Question(Struct, frozen=True, omit_defaults=True):
    topic: Topic
    view: ViewRequest = ViewRequest()
    lasting: str = ""  # the node whose trail is asked for
    theme: Literal["light", "dark"] = "light"
    format: Literal["png", "svg", "html", "md", "passlens"] = "png"
    windows: list[Window] | None = None
    opening: Bookmark | None = None  # of an offline page
    tour: list[Bookmark] = []
    earlier: EarlierPlace | None = None


class PipelineRequest(Struct):
    passes: list[str | int]
    opt_level: str  # as it was typed
    verifies: bool = False


class ShapesRequest(Struct):
    upload: str  # the document that asked
    shapes: dict[str, list[Annotated[int, Meta(ge=1, lt=10**12)]]]  # none, to leave them open


class EditablePipeline(Struct):
    passes: list[str | int]
    own: list[str]
    catalogue: list[str]
    opt_level: int
    dialect: DialectName
    first_step: int  # which step the first of the passes is


class DocumentStatus(Struct):
    id: str
    revision: int
    is_partial: bool  # the trace has only the steps that have ended so far
    runs: int  # that have ended, well or not
    error: str
    failed_run: str | None  # the document of a run that `error` tells of, if it left a trace
    progress: str
    counts: str  # of the run that is under way
    pipeline: EditablePipeline | None
    is_watched: bool
    step: str | None
    bad_step: str  # why the one that was asked for is not there
    function: str | None
    open_shapes: dict[str, list[int | str]]  # of an uploaded model's inputs, to ask for. An open size goes by its name


class FindingCard(Struct):
    code: FindingCode
    message: Prose
    step: str  # that has it
    function: str
    lasting: str  # of its first node, if it has any


class NumbersCard(Struct):
    verdict: Agreement
    mark: str
    line: str
    details: list[tuple[str, Prose]]
    is_executed: bool
    in_graph: dict[str, str]  # the state that selects the first node to differ
    in_diff: dict[str, str]


class StepRow(Struct):
    path: str
    name: str
    status: StepStatus
    summary: str
    error: str
    culprit: Prose
    findings: list[FindingCard]
    explained: bool
    explained_by: str | None  # the pattern pass that Explain shows from here
    placed_by: str | None  # the step that shows where its operators end up
    pass_report: str | None  # the run of one of TVM's own passes that it is, or is the inner half of
    pass_reports: list[str]  # the last such run of each kind
    comparison: bool
    unrecorded: int
    is_pipeline: bool
    numbers: NumbersCard | None
    children: list[StepRow]


class Summary(Struct):
    source: str
    engine: str
    notes: list[str]
    steps: list[StepRow]
    opening: dict[str, str]  # a state, as in the page's URL
    first_fault: dict[str, str] | None  # the state that shows the first node to differ
    tour: list[Bookmark] = []


class NodeRow(Struct, array_like=True, gc=False):
    lasting: str
    title: str
    kind: NodeKind
    printed: str
    printed_in: str
    layer: str
    type: Pair
    attrs: str
    span: str
    inputs: list[str]
    group: int
    target: str
    is_placeholder: bool
    kernel: str


class GroupRow(Struct):
    id: str
    lasting: str
    kind: GroupKind
    title: str
    parent: int
    attrs: str
    function: str


class PanePayload(Struct):
    title: str
    layout: Layout
    nodes: dict[NodeId, NodeRow] = {}
    groups: list[GroupRow] = []


class ChangeCard(Struct):
    kind: ChangeKind
    count: int
    drawn_in: str | None
    op: str | None
    name: str | None
    before: str | None
    after: str | None
    message: str
    place: Prose
    consequence: bool
    text_diff: list[str]
    sites: list[tuple[str | None, str | None]]


class DiffPayload(Struct):
    changes: list[ChangeCard]
    functions: FunctionChanges
    why_none: str  # for when there are no changes


class EntryRow(Struct):
    name: str
    matches: int
    misses: int


class ExplanationPayload(Struct):
    entry: int
    miss: int | None
    match: int | None
    site: int
    entries: list[EntryRow]
    headline: list[MissReport]
    misses: list[MissReport]
    drawn_matches: int
    source: str


class KernelCard(Struct):
    name: str
    kind: str
    text: str


class ViewPayload(Struct):
    path: str
    function: str
    functions: list[str]
    prelude: list[str]
    heading: str
    caption: list[Prose]
    legend: list[tuple[str, str]]
    warning: str
    panes: list[PanePayload]
    pairs: dict[str, str]
    attrs: dict[str, Attrs]
    kernels: dict[str, KernelCard]  # the TIR functions that its nodes call, or that it shows
    diff: DiffPayload | None
    explanation: ExplanationPayload | None
    focus: str | None  # the node of the last pane that an explanation is about, or that differs first


class TextLine(Struct, array_like=True, gc=False):
    text: str
    lasting: str  # of the node that it defines, if any


class TextBlock(Struct):
    is_equal: bool
    before: list[TextLine]
    after: list[TextLine]


class TextPayload(Struct):
    lines: list[TextLine] | None = None
    blocks: list[TextBlock] | None = None


class Stop(Struct):
    """A node at one step. With a `loss`, the node here only stands in for it."""

    function: str | None
    node: str | None
    loss: Prose | None


class Event(Struct):
    step: str
    name: str
    changes: list[str]


class ReasonCard(Struct):
    """Why an operator is on the host."""

    cause: Cause
    text: Prose
    step: str | None
    miss: MissReport | None


class HostCard(Struct):
    op: str
    count: int
    extent: str
    share: float  # of the host's costliest group
    reason: ReasonCard
    places: Prose
    function: str
    lasting: str  # of the first


class CoveragePayload(Struct):
    step: str
    line: str
    notes: list[str]
    targets: list[list[str]]
    host: list[HostCard]


class BoundarySite(Struct, array_like=True, gc=False):
    edge_path: list[str]  # lasting ids
    named: list[str]
    text: Prose


class BoundaryCard(Struct):
    title: str
    cause: BoundaryCause
    extent: str
    function: str
    fix: Prose
    is_verified: bool
    sites: list[BoundarySite]


class PassReportPayload(Struct):
    step: str
    name: str
    question: str
    headline: str
    notes: list[Prose]
    cards: list[BoundaryCard]
    otherwise: Prose  # true of every operator that is at no site


class SuggestRequest(Struct):
    step: str
    nodes: Annotated[list[str], Meta(max_length=500)]  # lasting ids; with none, for what the host runs most


class SuggestReply(Struct):
    python: str


class PlacementCard(Struct):
    text: Prose
    reason: ReasonCard | None


class Trail(Struct):
    title: str = ""
    stops: dict[str, Stop] = {}  # by step
    history: list[Event] = []
    placements: dict[str, PlacementCard] = {}  # by `placed_by`
