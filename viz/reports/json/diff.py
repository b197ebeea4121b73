"""The JSON of `diff`."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from passlens.passes.analysis.runs.alignment import Row
from passlens.passes.analysis.runs.partings import Parting as Found
from passlens.passes.analysis.runs.partings import PartingCause, RunComparison, name_of
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.change import ChangeKind
from passlens.passes.graph.diff.modules import ModuleDiff
from passlens.viz.reports import changes, partings
from passlens.viz.reports.json.common import JsonObject, Node, optional_node
from passlens.viz.reports.json.report import Report, header


@dataclass
class ComparedFunctions(JsonObject):
    """The global functions of two modules, by name."""

    added: list[str]  # The functions that only the second module has.
    removed: list[str]  # The functions that only the first module has.
    rewritten: list[str]  # The functions that both have, and that differ.
    unchanged: list[str]  # The functions that both have, and that are equal.
    renamed: dict[str, str]  # Each renamed function's new name, by its old name.


@dataclass
class ChangeSite(JsonObject):
    """One place at which a change was made."""

    before: Node | None  # The node in the first module.
    after: Node | None  # The node in the second module.


@dataclass
class Change(JsonObject):
    """One difference between two modules. Equal differences are merged and counted."""

    kind: ChangeKind  # The kind of difference. [Changes](changes.md) has an example of each.
    count: int  # How many times the change was made.
    function: str | None  # The function that changed.
    op: str | None  # The operator that changed.
    name: str | None  # The name of what changed, such as the attribute `strides`.
    before: str | None  # The value in the first module.
    after: str | None  # The value in the second module.
    message: str  # The change, in words.
    consequence: bool  # Whether the change only follows from another, as a later node's type does.
    placeholder: bool  # Whether the change rests on a made-up constant.
    text_diff: list[str]  # For a TIR function, the lines of a text diff.
    sites: list[ChangeSite]  # Where the change was made, at most 100 places.


@dataclass
class StepOfRuns(JsonObject):
    """One pass, as each of two runs has it."""

    name: str  # The pass's name, or `input`.
    first: str | None  # Its step in the first run, such as `3` or `3.1`. Null if that run lacks it.
    second: str | None  # Its step in the second run.


@dataclass
class Parting(JsonObject):
    """A place at which two runs begin to differ."""

    at: StepOfRuns  # The innermost pass at which they do.
    cause: PartingCause  # Why. `input` means that the modules differed before the pass.
    meets_at: StepOfRuns | None  # The pass after which the modules are equal again.
    message: str  # The parting, in words.
    functions: ComparedFunctions  # What became of each global function, from the first run to the second.
    changes: list[Change]  # How the runs' modules differ there.


@dataclass
class DiffReport(Report):
    """`diff --json`, and the result of `passlens.diff`."""

    equal: bool  # Whether the two modules are structurally equal.
    judged_by_tvm: bool  # Whether TVM's `structural_equal` decided that. If not, passlens compared the stored modules.
    placeholders: bool  # Whether made-up constants stand in for omitted metadata, so that values were not compared.
    functions: ComparedFunctions  # What became of each global function.
    changes: list[Change]  # The differences, with consequences last.
    partings: list[Parting]  # For two sources with passes, and no `--step`: where their runs part, in order.


def diff_report(
    analysis: TraceAnalysis, diff: ModuleDiff, runs: RunComparison | None = None, function: str | None = None
) -> DiffReport:
    found = [_parting(analysis, runs, parting, function) for parting in runs.partings] if runs else []
    verdicts = diff.equal, diff.judged_by_tvm, diff.placeholders
    return DiffReport(*header(analysis), *verdicts, _functions(diff), _changes(analysis, diff), found)


def _parting(analysis: TraceAnalysis, runs: RunComparison, parting: Found, function: str | None) -> Parting:
    def step(row: Row) -> StepOfRuns:
        return StepOfRuns(name_of(row), *(own.path if own else None for own in row))

    diff, message = analysis.parting_diff(parting, function), partings.parting_line(runs, parting)
    meeting = step(parting.meets_at) if parting.meets_at else None
    return Parting(step(parting.at), parting.cause, meeting, message, _functions(diff), _changes(analysis, diff))


def _functions(diff: ModuleDiff) -> ComparedFunctions:
    return ComparedFunctions(**asdict(diff.functions))


def _changes(analysis: TraceAnalysis, diff: ModuleDiff) -> list[Change]:
    return [
        Change(
            kind=change.kind,
            count=change.count,
            function=change.function,
            op=change.op,
            name=change.name,
            before=change.before,
            after=change.after,
            message=change.message,
            consequence=change.consequence,
            placeholder=change.placeholder,
            text_diff=[*change.text_diff],
            sites=[
                ChangeSite(optional_node(before), optional_node(after))
                for before, after in changes.site_names(analysis.naming, diff, change)
                if before or after
            ],
        )
        for change in diff.changes
    ]
