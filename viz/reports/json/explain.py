"""The JSON of `explain`, which draws on three questions: patterns, offload and boundaries."""

from __future__ import annotations

from dataclasses import dataclass, field

from passlens.viz.reports.json.boundaries import Answer
from passlens.viz.reports.json.common import Report, only_with
from passlens.viz.reports.json.offload import Operator
from passlens.viz.reports.json.patterns import Pattern


@dataclass
class ExplainReport(Report):
    """`explain --json`, and the result of `passlens.explain`."""

    step: str | None  # The last pattern pass up to `--step`. Null if none ran.
    patterns: list[Pattern]  # That pass's table. With `--op`, each entry keeps only the misses at that operator.
    operators: list[Operator] = field(metadata=only_with("operators"))  # With `--op`: where the calls ended up.
    answers: list[Answer] = field(metadata=only_with("operators"))  # With `--op`: what TVM's own passes did.
