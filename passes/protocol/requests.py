"""What the app may ask of a probe. A `Request[T]` is answered with a `T`; probe/server.py has its handler.

run.ask(RecordSources())  # the steps arrive meanwhile, as records
numbers = run.ask(CompareNumbers(before, after, functions, pairs))
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Generic, List, Optional, TypeVar

from .boundaries import Experiment
from .candidate import Candidate
from .failures import Explained
from .ir import NO_SNAPSHOT, Place, SnapshotKey
from .job import Job, PassChoice, SourceFile
from .numerics import Numbers, VerifyOptions

T = TypeVar("T")


@dataclass(frozen=True)
class Request(Generic[T]):
    pass


class Ping(Request[None]):
    """Answered once TVM is imported."""


@dataclass(frozen=True)
class Fork(Request[int]):
    """Forks the engine as it stands. The fork serves the new job's channel, and the answer is its exit status."""

    job: Job


class RecordSources(Request[None]):
    """Runs the job's sources through their passes, or goes on from `RunUntilTable`."""


class RunUntilTable(Request[None]):
    """Loads the source, and runs the passes that come before the first use of the table."""


class LoadTable(Request[bool]):
    """Follows `RunUntilTable`. False if the table's file registers something that those passes might have used."""


@dataclass(frozen=True)
class RunToStep(Request[bool]):
    """Like `RecordSources`, but stops for good at the input of a step. False if that step was never reached."""

    step: int | None  # as `StepBegan` numbers it; None for the last module


class RunScript(Request[None]):
    pass


@dataclass(frozen=True)
class OpenPipeline(Request[None]):
    """Loads the source for `TryCandidate`, so that forks can share that work."""

    prepared: int  # so many passes run unrecorded, to make the module that candidates start from


@dataclass(frozen=True)
class TryCandidate(Request[None]):
    prepared: int
    candidate: Candidate


class Question(Request[T]):
    """A request about what has been recorded. The passes that its handler runs do not become steps."""


class Explain(Question[bool]):
    """Sends the explanations that are still due. True if fixes are left for `TryPatternFixes`."""


class TryPatternFixes(Question[None]):
    pass


class ExplainFailure(Question[Optional[Explained]]):
    """Looks for the cause of the last failure of a pass, a build or an importer."""


@dataclass(frozen=True)
class ExplainCrash(Question[Optional[Explained]]):
    """For a new engine, after these passes have crashed the last one on the job's source."""

    passes: list[PassChoice]


@dataclass(frozen=True)
class StartExecuting(Question[None]):
    """Comes before `CompareNumbers`, and refuses a file of inputs that fits no module."""

    options: VerifyOptions


@dataclass(frozen=True)
class CompareNumbers(Question[Numbers]):
    before: SnapshotKey
    after: SnapshotKey
    functions: list[tuple[str, str]]
    pairs: list[tuple[Place, Place]]  # the nodes that the diff pairs
    builds: bool = False  # also if the modules agree when they run call by call
    unlifted: list[tuple[SnapshotKey, str]] = field(default_factory=list)  # these take their weights directly


@dataclass(frozen=True)
class CompareWithModel(Question[Numbers]):
    """Compares what TVM imported from a model file with that file, as its own framework runs it."""

    snapshot: SnapshotKey
    source: SourceFile
    shapes: dict[str, list[int]]


@dataclass
class ExperimentResult:
    snapshot: SnapshotKey = NO_SNAPSHOT
    error: str = ""
    why_untried: str = ""


@dataclass(frozen=True)
class TryExperiment(Question[ExperimentResult]):
    steps: list[int]  # to run again, as `StepBegan` numbers them, from the input of the first
    experiment: Experiment


@dataclass
class NewEntry:
    name: str
    python: str  # defines `pattern`
    goes_first: bool


@dataclass
class EntryMatches:
    matches: int | None = None  # none if it raises unless the request's earlier entries come first
    matches_after_the_others: int = 0  # with the request's earlier entries added too
    gains: list[int] = field(default_factory=list)  # in matches, of each entry of the table
    left_out: list[str] = field(default_factory=list)  # the table's entries that raise, with nothing added
    snapshot: SnapshotKey = NO_SNAPSHOT  # in the last answer: the module with all the entries added that do not raise
    error: str = ""


@dataclass(frozen=True)
class TryEntries(Question[List[EntryMatches]]):
    """Follows `RunToStep`. What would each entry match, if it were added to that step's table?"""

    entries: list[NewEntry]
