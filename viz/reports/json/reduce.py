"""The JSON of `reduce`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from passlens.passes.workflows.reduce.case_file import WrittenCase
from passlens.passes.workflows.reduce.faults import FaultKind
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


def reduce_report(summary: reduce.Summary, written: WrittenCase, output: Path) -> ReduceReport:
    return ReduceReport(
        kept=summary.kept,
        name=summary.name,
        message=summary.message,
        operators=ReducedCount(*summary.operators),
        passes=ReducedCount(*summary.passes),
        file=str(output),
        confirmed=written.is_confirmed,
        holds_weights=written.own_constants != 0,
        stopped=summary.is_stopped,
        tried=summary.tried,
        notes=reduce.notes(summary, written),
    )
