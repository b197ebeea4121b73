"""The fields with which every report begins."""

from __future__ import annotations

from dataclasses import dataclass

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import DialectName
from passlens.viz.reports.json.common import JsonObject
from passlens.viz.reports.json.failures import FailedStep, failed_step


@dataclass
class Report(JsonObject):
    """The fields with which every command's JSON begins, except those of `check` and `reduce`."""

    dialect: DialectName  # The IR that the modules are in.
    engine: str  # The TVM that ran the passes.
    source: str  # The file, example or argument that the module came from.
    notes: list[str]  # What passlens assumed, added or left out.
    failed: list[FailedStep]  # The steps that failed.


def header(analysis: TraceAnalysis) -> tuple[DialectName, str, str, list[str], list[FailedStep]]:
    """The fields of `Report`, in order."""
    trace = analysis.trace
    return trace.dialect, trace.engine, trace.source, [*trace.notes], [*map(failed_step, analysis.failures.values())]
