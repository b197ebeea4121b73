"""A pattern table, and each entry's matches and misses. These fields are part of the trace format."""

from __future__ import annotations

from dataclasses import dataclass, field

from .ir import NodeId, SnapshotKey
from .kinds import Cause, FixKind, FixStatus, PartKind
from .prose import Prose

NO_PART = -1


@dataclass
class PatternPart:
    kind: PartKind
    text: str = ""
    children: list[int] = field(default_factory=list)


@dataclass
class TableEntry:
    name: str
    parts: list[PatternPart]  # each after its children; the root is last
    source: str = ""
    spans: list[tuple[int, int, int]] = field(default_factory=list)  # in the source: start, end and part


@dataclass
class Fix:
    kind: FixKind
    status: FixStatus
    proposal: Prose  # what to do
    python: str = ""  # the whole new pattern
    passes: list[str] = field(default_factory=list)  # to run before the pattern pass, or the function that runs it
    parameters: list[str] = field(default_factory=list)  # to bind before those
    position: int | None = None  # in the table, to move the entry to
    counts: list[int] = field(default_factory=list)  # each entry's matches with the fix
    without: list[int] = field(default_factory=list)  # the entries that were left out, as they raise in any case
    sites: int = 0  # how many of the miss's sites it makes match
    still_missed: list[int] = field(default_factory=list)  # the others, by their index
    obstacle: str = ""  # why it failed, or could not be tried
    released_text: str = ""  # version 1 kept only the sentence

    @property
    def verified(self) -> bool:
        return self.status is FixStatus.VERIFIED


@dataclass
class CheckReason:
    """The condition that made a check function say no."""

    file: str
    line: int
    condition: str = ""
    outcome: bool | None = None
    function: str = ""
    values: dict[str, str] = field(default_factory=dict)
    via: list[str] = field(default_factory=list)  # the calls that led to it


@dataclass
class Variant:
    """Sites of a miss whose message or matching parts differ from the first site's. It describes its own first."""

    sites: list[int]  # indices into the miss's sites
    message: Prose
    also: list[Prose] = field(default_factory=list)
    check: CheckReason | None = None
    held: list[tuple[int, NodeId]] = field(default_factory=list)
    failed: list[tuple[int, NodeId]] = field(default_factory=list)


@dataclass
class Miss:
    """Sites at which an entry fails for the same reasons. The message describes the first site."""

    cause: Cause
    count: int
    function: str
    at: str | None
    expected: str
    found: str
    message: Prose
    holds: float  # the fraction of the pattern that matches
    size: int  # operators in common with the pattern
    sites: list[list[NodeId]]  # the nodes of each, root first
    taken: list[int] = field(default_factory=list)  # how many of each site's first nodes a match would take
    held: list[tuple[int, NodeId]] = field(default_factory=list)  # at the first site: pattern part, node
    failed: list[tuple[int, NodeId]] = field(default_factory=list)  # likewise for each reason; the part may be NO_PART
    covered: bool = False  # all of its matching nodes are inside other composites
    also: list[Prose] = field(default_factory=list)
    other_branches: list[Prose] = field(default_factory=list)
    check: CheckReason | None = None
    placeholder: bool = False
    fixes: list[Fix] = field(default_factory=list)  # likeliest first
    is_obstructed: bool = False  # an extra node stands between two that match
    is_far: bool = False  # no small change to the pattern, the table or the pipeline would make it match
    variants: list[Variant] = field(default_factory=list)
    only_in_funnel: bool = False  # it tells why sites are lost, and is not worth listing. These misses come last

    @property
    def fix(self) -> Fix | None:
        """The best fix: a verified one, else an untried one, else a failed one."""
        order = (FixStatus.VERIFIED, FixStatus.UNTRIED, FixStatus.FAILED)
        return min(self.fixes, key=lambda fix: order.index(fix.status), default=None)


@dataclass
class RuleAnswer:
    """What a target's own rule for an operator says of one call."""

    function: str
    node: NodeId
    target: str
    accepted: bool
    message: Prose = Prose()
    check: CheckReason | None = None


@dataclass
class MatchedConstant:
    node: NodeId
    part: int
    embedded: bool
    why: str


@dataclass
class Match:
    function: str
    nodes: list[NodeId]  # root first
    held: list[tuple[int, NodeId]] = field(default_factory=list)
    constants: list[MatchedConstant] = field(default_factory=list)


@dataclass
class FunnelStage:
    text: Prose  # follows the count, as in "12 followed by nn.bias_add"
    sites: int  # that survive this stage and all before it
    parts: list[int] = field(default_factory=list)  # that the stage is about
    lost: list[tuple[int, int]] = field(default_factory=list)  # here: the rank of a miss, and one of its sites


@dataclass
class EntryResult:
    snapshot: SnapshotKey  # the module that this entry saw, which its node ids refer to
    matches: int
    sites: list[Match] = field(default_factory=list)
    misses: list[Miss] = field(default_factory=list)
    funnel: list[FunnelStage] = field(default_factory=list)  # empty where the sites cannot be counted
    is_pending: bool = False  # only the matches have been counted so far

    @property
    def listed_misses(self) -> list[Miss]:
        return [miss for miss in self.misses if not miss.only_in_funnel]
