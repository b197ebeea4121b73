"""What happened, as plain data. These fields are the trace format: see docs/trace-format.md before changing one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NewType

from passlens.passes.protocol.boundaries import Fix, PassFacts
from passlens.passes.protocol.errors import BadOption, near_name
from passlens.passes.protocol.failures import Diagnosis, FailedImport
from passlens.passes.protocol.ir import (
    NO_SNAPSHOT,
    Attrs,
    AttrsKey,
    Culprit,
    Function,
    FunctionKey,
    Pair,
    SharedNodes,
    Snapshot,
    SnapshotKey,
    TypeKey,
)
from passlens.passes.protocol.ir_types import UNTYPED, Type
from passlens.passes.protocol.kinds import DialectName, Kind
from passlens.passes.protocol.numerics import Numbers
from passlens.passes.protocol.patterns import EntryResult, RuleAnswer, TableEntry
from passlens.passes.protocol.prose import Prose

StepPath = NewType("StepPath", str)  # "3", or "3.1" for the first pass inside it


class StepStatus(Kind):
    INPUT = "input"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"
    FAILED = "failed"


class FindingCode(Kind):
    REGION_MISMATCH = "region-mismatch"
    FUNCTION_SWAPPED = "function-swapped"
    SIGNATURE_CHANGED = "signature-changed"
    FREE_VARIABLE = "free-variable"
    ILL_FORMED = "ill-formed"
    EMPTY_REGION = "empty-region"
    BAD_COMPOSITE = "bad-composite"


@dataclass
class Finding:
    code: FindingCode
    message: Prose
    function: str = ""
    nodes: list[int] = field(default_factory=list)  # positions in that function


@dataclass
class Step:
    name: str
    before: SnapshotKey = NO_SNAPSHOT
    after: SnapshotKey = NO_SNAPSHOT  # none when the pass raised
    status: StepStatus = StepStatus.UNCHANGED
    seconds: float = 0.0
    error: str = ""
    culprit: Culprit | None = None  # the node at which the pass raised
    diagnosis: Diagnosis | None = None  # None if the cause of the error was not looked for
    failed_import: FailedImport | None = None  # the step is an importer, and its input is the model file's own graph
    note: str = ""
    equal: bool | None = None  # TVM's structural_equal of before and after
    mismatch: str = ""
    shared: list[SharedNodes] = field(default_factory=list)  # why the modules differ, although each function is equal
    checked: bool = False
    is_added: bool = False  # passlens chose this pass, and the user did not
    comparison: bool = False  # before and after are two sides, not a pass's input and output
    unrecorded: int = 0
    table: list[TableEntry] = field(default_factory=list)
    explanation: list[EntryResult] = field(default_factory=list)
    rewrites: bool = False  # callbacks replace the table's matches, so no composites are made
    targets: list[str] = field(default_factory=list)  # of AnnotateTarget
    rules: list[RuleAnswer] | None = None  # the targets' answer for each operator; None if they were not asked
    facts: PassFacts | None = None  # what the pass read, for the TVM passes that passlens can explain
    fixes: list[Fix] = field(default_factory=list)  # tried on such a pass
    findings: list[Finding] = field(default_factory=list)
    numbers: Numbers | None = None  # None unless verification was asked for
    children: list[Step] = field(default_factory=list)

    @property
    def shown(self) -> SnapshotKey:
        """The snapshot to draw: a failed pass shows what it was given."""
        return self.after or self.before

    @property
    def annotates(self) -> bool:
        """A version 1 trace does not list the targets."""
        return bool(self.targets) or self.name == "AnnotateTarget"

    @property
    def decides_targets(self) -> bool:
        return self.annotates or (bool(self.table) and not self.rewrites)

    def nested(self, path: StepPath) -> list[tuple[StepPath, Step]]:
        return [(StepPath(f"{path}.{number}"), child) for number, child in enumerate(self.children, 1)]

    def faulty_nodes(self, trace: Trace) -> set[tuple[str, int]]:
        """The function and position of each finding. A child's findings count if the function is still the same."""
        functions, found = trace.snapshots[self.shown].functions, set()
        for child in self.children:
            child_functions = trace.snapshots[child.shown].functions
            found |= {
                (name, node)
                for name, node in child.faulty_nodes(trace)
                if child_functions.get(name) == functions.get(name)
            }
        return found | {(finding.function, node) for finding in self.findings for node in finding.nodes}

    def all_findings(self) -> list[Finding]:
        return [finding for _, finding in self.findings_with_steps()]

    def findings_with_steps(self) -> list[tuple[Step, Finding]]:
        """The findings of the children and then of this step, each with its step."""
        inner = [pair for child in self.children for pair in child.findings_with_steps()]
        return inner + [(self, finding) for finding in self.findings]


@dataclass
class Bookmark:
    """One stop of a tour."""

    state: dict[str, str]  # as in the page's URL
    text: str = ""


@dataclass
class Trace:
    dialect: DialectName
    engine: str
    source: str
    steps: list[Step] = field(default_factory=list)  # step 0 is the input
    runs: list[list[Step]] = field(default_factory=list)  # if `steps` compare two sources: the steps of each
    first_version: int | None = None  # the format version that the trace was recorded in, if it was migrated
    # The model file's own graph, which the page shows until TVM has imported it. Such a trace is never saved.
    is_model_file: bool = False
    notes: list[str] = field(default_factory=list)
    tour: list[Bookmark] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)  # the values that --size gave to symbolic sizes
    types: dict[TypeKey, Type] = field(default_factory=dict)
    attrs: dict[AttrsKey, Attrs] = field(default_factory=dict)
    functions: dict[FunctionKey, Function] = field(default_factory=dict)
    snapshots: dict[SnapshotKey, Snapshot] = field(default_factory=dict)

    @property
    def engine_line(self) -> str:
        return f"{self.dialect.title()} on {self.engine}"

    def attrs_of(self, key: AttrsKey) -> Attrs:
        return self.attrs[key] if key else {}

    def type_of(self, key: TypeKey) -> Type:
        return self.types[key] if key else UNTYPED

    def type_text(self, key: TypeKey) -> str:
        return self.type_of(key).text

    def function(self, snapshot: SnapshotKey, name: str) -> Function:
        return self.functions[self.snapshots[snapshot].functions[name]]

    def top_level(self) -> list[tuple[StepPath, Step]]:
        return [(StepPath(str(number)), step) for number, step in enumerate(self.steps)]

    def walk(self, numbers: Iterable[int] | None = None) -> Iterator[tuple[StepPath, Step]]:
        """Every step, parents first; or the top-level steps with these numbers, and those inside them."""
        wanted = range(len(self.steps)) if numbers is None else numbers
        stack = [(StepPath(str(number)), self.steps[number]) for number in wanted][::-1]
        while stack:
            path, step = stack.pop()
            yield path, step
            stack += step.nested(path)[::-1]

    def find(self, choice: str | None) -> tuple[StepPath, Step]:
        return find_step(dict(self.walk()), choice)

    def has_placeholders(self, snapshot: SnapshotKey) -> bool:
        keys = self.snapshots[snapshot].functions.values()
        return any(node.placeholder for key in keys for node in self.functions[key].nodes)

    def with_only(self, steps: list[Step]) -> Trace:
        """A copy with only the snapshots and functions that `steps` refer to."""
        used: set[SnapshotKey] = set()
        for _, step in replace(self, steps=steps).walk():
            used.update([step.before, step.after], (result.snapshot for result in step.explanation))
        snapshots = {key: snapshot for key, snapshot in self.snapshots.items() if key in used}
        functions = {key: self.functions[key] for snapshot in snapshots.values() for key in snapshot.functions.values()}
        return replace(self, snapshots=snapshots, functions=functions)

    def with_tables_of(self, other: Trace) -> Trace:
        """Keys are digests of content, so two traces' tables can be joined."""
        return replace(
            self,
            types=self.types | other.types,
            attrs=self.attrs | other.attrs,
            functions=self.functions | other.functions,
            snapshots=self.snapshots | other.snapshots,
        )

    def run_of(self, side: int) -> Trace:
        """The trace of one of two compared sources."""
        return replace(self, source=self.steps[side].name, steps=self.runs[side], runs=[])

    @property
    def is_unimported(self) -> bool:
        return any(step.failed_import for step in self.steps)

    def has_findings(self) -> bool:
        return any(step.findings for _, step in self.walk())


def find_step(steps: dict[StepPath, Step], choice: str | None) -> tuple[StepPath, Step]:
    """By number or pass name. A repeated name means its last run; no choice means the last step."""
    top_level = [path for path in steps if not depth_of(path)]
    if choice is None:
        return top_level[-1], steps[top_level[-1]]
    named = [path for path, step in steps.items() if step.name.lower() == choice.lower()]
    found = [StepPath(choice)] if choice in steps else named
    if not found:
        near = near_name(choice, {step.name for step in steps.values()})
        raise BadOption(
            "step", f"there is no step {choice}. The steps run from {top_level[0]} to {top_level[-1]}.{near}"
        )
    path = min(reversed(found), key=depth_of)
    return path, steps[path]


def numbers_of(path: StepPath) -> list[int]:
    return [int(number) for number in path.split(".")]


def depth_of(path: StepPath) -> int:
    return path.count(".")


def unquoted(pair: Pair) -> str:
    return pair[0][1:-1].replace('\\"', '"').replace("\\\\", "\\") if pair[0].startswith('"') else pair[0]
