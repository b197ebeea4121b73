"""What the probe tells the app. On the channel a record is one line: its class's name, then its fields as JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .boundaries import PassFacts
from .candidate import ModuleText, PassOrigin
from .failures import FailedImport
from .ir import (
    NO_SNAPSHOT,
    Attrs,
    AttrsKey,
    Function,
    FunctionKey,
    NodeId,
    SharedNodes,
    Snapshot,
    SnapshotKey,
    TypeKey,
)
from .ir_types import Type
from .job import PassChoice
from .kinds import Phase
from .patterns import EntryResult, Fix, RuleAnswer, TableEntry
from .table_edits import Mistake, OriginalTable, Vocabulary


class Record:
    pass


@dataclass
class Activity(Record):
    phase: Phase
    subject: str = ""

    def __str__(self) -> str:
        return f"{self.phase} {self.subject}".rstrip()


@dataclass
class EngineStarted(Record):
    name: str
    catalogue: list[str]


@dataclass
class TypeStored(Record):
    key: TypeKey
    value: Type


@dataclass
class AttrsStored(Record):
    key: AttrsKey
    value: Attrs


@dataclass
class FunctionStored(Record):
    key: FunctionKey
    value: Function


@dataclass
class SnapshotStored(Record):
    key: SnapshotKey
    value: Snapshot


@dataclass
class InputLoaded(Record):
    snapshot: SnapshotKey
    own_passes: list[str]


@dataclass
class PipelineChosen(Record):
    passes: list[PassChoice]
    partition: str = ""  # the name among them that stands for a partitioning function
    are_added: bool = False  # passlens chose the passes that follow, and the user did not
    last_may_fail: bool = False  # passlens added the last pass, and leaves it out if it fails


@dataclass
class Equality(Record):
    """TVM's structural_equal of two modules. As a record of its own, it is about two sources."""

    equal: bool | None = None  # None if TVM could not be asked
    mismatch: str = ""
    shared: list[SharedNodes] = field(default_factory=list)


@dataclass
class StepBegan(Record):
    number: int
    name: str
    before: SnapshotKey
    checked: bool
    comparison: bool
    table: list[TableEntry]
    rewrites: bool
    targets: list[str]


@dataclass
class StepEnded(Record):
    seconds: float
    unrecorded: int = 0
    after: SnapshotKey = NO_SNAPSHOT
    error: str = ""
    equality: Equality = field(default_factory=Equality)


@dataclass
class StepSkipped(Record):
    number: int
    name: str
    note: str


@dataclass
class ErrorDescribed(Record):
    """A fuller text for the error of the step that failed last."""

    text: str
    origin: str  # equal for two errors of one kind from one line of code


@dataclass
class StepExplained(Record):
    number: int
    entries: list[EntryResult]


@dataclass
class TableRead(Record):
    """Comes before the `StepBegan` of a pattern pass whose table can be edited."""

    number: int
    table: OriginalTable


@dataclass
class VocabularyListed(Record):
    vocabulary: Vocabulary


@dataclass
class RulesAsked(Record):
    number: int
    answers: list[RuleAnswer]


@dataclass
class FileRead(Record):
    """One of the user's files has been opened or imported."""

    path: str
    stamp: str  # as `stamp_of` gave it then


@dataclass
class FileWritten(Record):
    """The user's code has made or changed this file itself, so a change to it is no reason to run again."""

    path: str


@dataclass
class FixTried(Record):
    number: int
    position: int
    rank: int
    choice: int  # among the miss's fixes
    fix: Fix
    result: SnapshotKey  # what the pass makes with the fix, if the entry then has more matches
    sites: list[list[NodeId]]  # at each, the operators that must then be one composite


@dataclass
class BuildFailed(Record):
    """A call such as `relay.build` has raised, perhaps in no pass that has a step."""

    name: str
    error: str


@dataclass
class ImportFailed(Record):
    """The model file's own graph is then the input, and the importer is the step that failed."""

    name: str
    snapshot: SnapshotKey
    error: str
    facts: FailedImport


@dataclass
class StandingBy(Record):
    """A fork waits while a pass or a build runs, and will answer `ExplainFailure` if the engine dies."""

    pid: int | None  # None once it has been dismissed
    name: str = ""


@dataclass
class PassRead(Record):
    number: int
    facts: PassFacts


@dataclass
class PipelineOpened(Record):
    passes: list[PassOrigin]
    shipped_table: str  # Python that defines `patterns`


@dataclass
class CandidateBuilt(Record):
    entry: str  # the function that is cut
    calls: list[int]  # the positions in it that can be cut out
    written: ModuleText | None
    stored: str  # as TVM's JSON
    outside_call: str  # a call to outside code that the written module still makes, if the source was data


@dataclass
class Note(Record):
    text: str


@dataclass
class ScriptExited(Record):
    status: int


@dataclass
class Refusal(Record):
    """The user's input cannot be used."""

    text: str
    open_shapes: dict[str, list[int | str]] = field(default_factory=dict)  # as in `OpenShapes`
    mistake: Mistake | None = None  # as in `UnreadableEntry`
    option: str = ""  # as in `BadOption`


@dataclass
class ProbeFault(Record):
    """An error in the probe's own code. The work named in `doing` is lost, and the rest goes on where it can."""

    doing: str
    traceback: str


@dataclass
class Forked(Record):
    pid: int


@dataclass
class Answer(Record):
    """The last record for a request. The request's class gives the type of `value`."""

    value: Any = None


RECORDS = {record.__name__: record for record in Record.__subclasses__()}
