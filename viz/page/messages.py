"""The page's requests and the server's replies. `assets/messages.d.ts` is generated from these types.

A stable id names the same node at every step of a trace. A state is the dictionary in the page's URL.
"""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta, Struct

from passlens.passes.graph.diff.change import ChangeKind
from passlens.passes.graph.diff.modules import FunctionChanges
from passlens.passes.graph.graph import GroupKind
from passlens.passes.protocol.patterns import FunnelStage
from passlens.passes.trace import (
    Agreement,
    Attrs,
    Bookmark,
    DialectName,
    Kind,
    NodeId,
    NodeKind,
    Pair,
    Prose,
    StepStatus,
)
from passlens.viz.diagram.view import Level, Mark, ViewRequest
from passlens.viz.layout.layout import Layout
from passlens.viz.page.editor_messages import EditStatus
from passlens.viz.reports.misses import MissReport


class Topic(Kind):
    SUMMARY = "summary"
    VIEW = "view"
    TEXT = "text"
    HISTORY = "history"
    CHARTS = "charts"
    COVERAGE = "coverage"
    PASS_REPORT = "pass_report"
    TABLE = "table"
    EXPORT = "export"
    COMMENT = "comment"  # for the preview of an export
    STATES = "states"
    TOUR = "tour"


class EarlierStates(Struct):
    """States of the page in an earlier run, whose steps and nodes must be found again in a new one."""

    document: str
    revision: int
    states: Annotated[list[dict[str, str]], Meta(max_length=1000)]


class Question(Struct, frozen=True, omit_defaults=True):
    topic: Topic
    view: ViewRequest = ViewRequest()
    stable_id: str = ""  # the node whose history is asked for
    theme: Literal["light", "dark"] = "light"
    format: Literal["png", "svg", "gif", "html", "md", "passlens"] = "png"
    start: dict[str, str] | None = None  # the state that an exported offline page opens on
    tour: list[Bookmark] = []
    earlier: EarlierStates | None = None


class CommentPreview(Struct):
    text: str
    text_alone: str  # without the links to pictures, which cannot go through the clipboard with it
    pictures: dict[str, str]  # in base64, by file name


class TourRequest(Struct):
    stops: Annotated[list[Bookmark], Meta(max_length=1000)] | None = None  # None to read the tour


class PipelineRequest(Struct):
    passes: list[str | int]
    opt_level: str  # as it was typed
    verifies: bool = False


class ShapesRequest(Struct):
    upload: str  # the id of the document that needs the shapes
    shapes: dict[str, list[Annotated[int, Meta(ge=1, lt=10**12)]]]  # empty to leave the shapes open


class EditablePipeline(Struct):
    passes: list[str | int]
    own: list[str]
    catalogue: list[str]
    partition: str  # the name among `passes` that stands for a partitioning function
    opt_level: int
    dialect: DialectName
    first_step: int  # the number of the first pass's step
    table_steps: list[str]  # the steps whose table can be edited


class DocumentStatus(Struct):
    id: str
    revision: int
    is_partial: bool  # the trace has only the steps that have ended so far
    runs: int  # how many have ended, failed ones included
    error: str
    failed_run: str | None  # the document with the failed run's trace, if it left one
    progress: str
    counts: str  # of the run that is under way
    pipeline: EditablePipeline | None
    editing: EditStatus | None
    is_watched: bool
    step: str | None
    opening: dict[str, str] | None  # the state that shows the requested operator
    bad_step: str  # why the requested step or operator does not exist
    function: str | None
    open_shapes: dict[str, list[int | str]]  # an uploaded model's input shapes; an unknown size is a name
    table: str  # says which table an upload has, if one was on offer
    offered_table: str  # the name of the command line's table or partitioning function


class FindingCard(Struct):
    title: str
    message: Prose
    step: str  # the step that has the finding
    function: str
    stable_id: str  # of its first node, if it has any


class NumbersCard(Struct):
    verdict: Agreement
    mark: str
    line: str
    details: list[tuple[str, Prose]]
    is_executed: bool
    in_graph: dict[str, str]  # the state that selects the first node to differ
    in_diff: dict[str, str]


class FailureCard(Struct):
    title: str
    line: str  # of TVM's message
    whole: str  # the message, if it has more
    sections: list[tuple[str, list[Prose]]]
    script: str
    state: dict[str, str]  # that shows the node


class StepRow(Struct):
    path: str
    name: str
    status: StepStatus
    summary: str
    error: str
    failure: FailureCard | None
    findings: list[FindingCard]
    explained: bool
    explained_by: str | None  # the pattern pass that Explain shows from here
    placed_by: str | None  # the step that shows where its operators end up
    pass_report: str | None  # the step with this one's pass report: itself, or an outer pass of the same name
    pass_reports: list[str]  # the latest step with a pass report, for each kind of pass
    module: str  # a heading, if a script worked on several modules and this is a top-level step
    comparison: bool
    unrecorded: int
    is_pipeline: bool
    numbers: NumbersCard | None
    children: list[StepRow]


class Summary(Struct):
    source: str
    engine: str
    model: str  # a digest of the input's operators, by which a tour file knows its model
    is_model_file: bool  # it is the file's own graph, and TVM has not imported it yet
    notes: list[str]
    steps: list[StepRow]
    changing: list[str]  # the steps that change something
    initial_state: dict[str, str]
    first_fault: dict[str, str] | None  # the state that shows the first node to differ
    tour: list[Bookmark]


class Site(Struct, array_like=True, gc=False):
    """A node that the page can go to."""

    function: str
    stable_id: str
    is_left: bool = False  # of a diff
    position: int = 0  # in the function, to put sites in the order of the graph


class NodeRow(Struct, array_like=True, gc=False):
    stable_id: str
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
    full_layer: str  # "" unless `layer` is shortened
    holder: str  # the id of its layer, among the pane's `blocks`


class BlockKind(Kind):
    SECTION = "section"
    BLOCK = "block"
    LAYER = "layer"


class BlockRow(Struct, array_like=True, gc=False):
    stable_id: str
    kind: BlockKind
    title: str
    holder: str  # "" at the top
    node: str  # stands for it where it is not drawn


class GroupRow(Struct):
    id: str
    stable_id: str
    kind: GroupKind
    title: str
    parent: int
    attrs: str
    function: str
    node: str  # stands for it where it is not drawn


class PanePayload(Struct):
    title: str
    layout: Layout
    nodes: dict[NodeId, NodeRow] = {}
    groups: list[GroupRow] = []
    blocks: dict[str, BlockRow] = {}
    marks: list[Mark] = []


class ChangeCard(Struct):
    kind: ChangeKind
    title: str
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
    sites: list[Site]


class DiffPayload(Struct):
    changes: list[ChangeCard]
    functions: FunctionChanges
    why_none: str  # shown when there are no changes


class EntryRow(Struct):
    name: str
    matches: int


class ExplanationPayload(Struct):
    entry: int
    miss: int | None
    match: int | None
    site: int
    entries: list[EntryRow]
    headline: list[MissReport]
    misses: list[MissReport]
    drawn_matches: int
    is_whole: bool  # the whole function is drawn, with the entry's matches
    is_pending: bool  # the entry has not been explained yet
    source: str
    spans: list[tuple[int, int, int]]  # in the source: start, end and part
    funnel: list[FunnelStage]


class KernelCard(Struct):
    name: str
    kind: str
    text: str


class ViewPayload(Struct):
    path: str
    function: str
    functions: list[str]
    entries: list[str]  # those of the functions that hold the model's operators
    prelude: list[str]
    heading: str
    caption: list[Prose]
    legend: list[tuple[str, str]]
    warning: str
    panes: list[PanePayload]
    pairs: dict[str, str]
    attrs: dict[str, Attrs]
    kernels: dict[str, KernelCard]  # the TIR functions that the view shows or calls
    diff: DiffPayload | None
    explanation: ExplanationPayload | None
    focus: str | None  # the node of the last pane that an explanation is about, or that differs first
    level: Level
    opened: list[str]  # what the view has opened by itself
    coverage: str  # what is offloaded at this step, once a pass has decided that
    misses: list[tuple[str, MissReport]]  # those that a graph marks, each with the step of its pattern pass


class TextLine(Struct, array_like=True, gc=False):
    text: str
    nodes: list[str] = []  # the stable id of the node that the line defines, for each call of its function
    is_own: bool = False  # the line has the node's operator, and does not merely pass its value on
    is_heading: bool = False


class TextBlock(Struct):
    is_equal: bool
    before: list[TextLine]
    after: list[TextLine]


class TextPayload(Struct):
    lines: list[TextLine] | None = None
    blocks: list[TextBlock] | None = None


class NodeAtStep(Struct):
    """Where a node is at one step. With a `loss`, the node is gone and this one stands in for it."""

    function: str | None
    node: str | None
    loss: Prose | None


class HistoryEntry(Struct):
    step: str
    name: str
    changes: list[str]


class ReasonCard(Struct):
    """Why an operator is on the host."""

    title: str
    text: Prose
    step: str | None
    miss: MissReport | None


class HostCard(Struct):
    title: str
    extent: str
    share: float | None  # of the work of the host's costliest group. None if that depends on a size with no value
    reason: ReasonCard
    places: Prose  # of the costliest operator
    sites: list[Site]


class CoveragePayload(Struct):
    step: str
    line: str
    notes: list[str]
    targets: list[list[str]]
    host: list[HostCard]


class BoundarySite(Struct, array_like=True, gc=False):
    edge_path: list[str]  # stable ids
    named: list[str]
    text: Prose


class BoundaryCard(Struct):
    title: str
    why: str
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
    otherwise: Prose  # the reason for every operator that is at no boundary


class SuggestRequest(Struct):
    step: str
    nodes: Annotated[list[str], Meta(max_length=500)]  # stable ids; empty for the host's main operators


class SuggestedEntry(Struct):
    name: str
    text: str
    goes_first: bool


class SuggestReply(Struct):
    python: str
    step: str | None  # the pattern pass that the entries were made for
    entries: list[SuggestedEntry]


class PlacementCard(Struct):
    text: Prose
    reason: ReasonCard | None


class KernelPassRow(Struct):
    step: str
    name: str
    action: str


class OriginCard(Struct):
    """A kernel that a node is, or becomes part of."""

    name: str
    text: str
    calls: list[Prose]  # the model's operators in each call
    passes: list[KernelPassRow]


class NodeHistory(Struct):
    title: str = ""
    steps: dict[str, NodeAtStep] = {}  # by step path
    entries: list[HistoryEntry] = []
    placements: dict[str, PlacementCard] = {}  # by `StepRow.placed_by`
    kernels: list[OriginCard] = []
