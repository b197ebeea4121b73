"""The JSON of `reduce`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from passlens.passes.workflows.reduce.case_file import WrittenCase
from passlens.passes.workflows.reduce.faults import FaultKind
from passlens.passes.workflows.reduce.reduction import Reduced
from passlens.viz.reports import reduce
from passlens.viz.reports.json.common import JsonObject


@dataclass
class ReducedCount(JsonObject):
    """A count before and after reducing."""

    before: int  # In the source.
    after: int  # In the reduced case.


@dataclass
class ReduceReport(JsonObject):
    """`reduce --json`, and the result of `passlens.reduce`. It has only these fields."""

    kept: FaultKind  # The kind of fault that the case keeps.
    name: str  # The name of the faulty pass.
    message: str  # The fault, in words.
    operators: ReducedCount  # The operator calls.
    passes: ReducedCount  # The passes.
    file: str  # The file that was written.
    confirmed: bool  # Whether the file was seen to fail on TVM alone.
    holds_weights: bool  # Whether the file holds weights of the original model.
    stopped: bool  # Whether `--budget` or Ctrl-C ended the search early.
    tried: int  # How many candidates were tried.
    notes: list[str]  # What to know before you share the file, such as which other files it needs.


def reduce_report(reduced: Reduced, written: WrittenCase, output: Path) -> ReduceReport:
    return ReduceReport(
        kept=reduced.case.fault.kind,
        name=reduced.case.fault.step.name,
        message=reduce.fault_line(reduced.case),
        operators=ReducedCount(reduced.original.operators, reduced.case.operators),
        passes=ReducedCount(reduce.passes_before(reduced), len(reduced.case.passes)),
        file=str(output),
        confirmed=written.is_confirmed,
        holds_weights=written.own_constants != 0,
        stopped=reduced.is_stopped,
        tried=reduced.tried,
        notes=reduce.notes(reduced, written),
    )
