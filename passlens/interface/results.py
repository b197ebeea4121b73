"""What the interface's functions return: the fields of a command's JSON, with its text and its pictures."""

from __future__ import annotations

import functools
import io
import os
from collections.abc import Callable
from pathlib import Path

from passlens.commands.check import CheckAnswer, CommentFile
from passlens.commands.common import Answer, Outcome
from passlens.interface import notebook
from passlens.interface.arguments import require_type
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.diagram.view import ViewRequest
from passlens.viz.export.files import Export, render, write
from passlens.viz.reports.json.boundaries import BoundariesReport
from passlens.viz.reports.json.check import CheckReport
from passlens.viz.reports.json.common import JsonObject, to_json
from passlens.viz.reports.json.diff import DiffReport
from passlens.viz.reports.json.explain import ExplainReport
from passlens.viz.reports.json.numerics import VerifyReport
from passlens.viz.reports.json.offload import CoverageReport
from passlens.viz.reports.json.reduce import ReduceReport
from passlens.viz.reports.json.report import Report
from passlens.viz.reports.json.steps import TraceReport
from passlens.viz.reports.json.suggest import SuggestReport


class _CommandResult:
    """Takes over the fields of a command's report, and prints as the command does."""

    exit_status: int
    """The status that the command would exit with."""

    def __init__(self, outcome: Answer[JsonObject]) -> None:
        vars(self).update(vars(outcome.report()))
        self.exit_status = outcome.exit_status
        self._outcome = outcome

    def __repr__(self) -> str:
        text = io.StringIO()
        self._outcome.print_text(text)
        return text.getvalue().rstrip()

    def to_json(self) -> str:
        """The text that the command prints with `--json`."""
        return to_json(self._outcome.report())  # made anew: the caller may have sorted or edited the fields


class Result(_CommandResult, Report):
    """A result that holds a trace. It can be saved, shown in a notebook, and passed to another function."""

    def __init__(self, outcome: Outcome[Report], view: Callable[[TraceAnalysis], ViewRequest]) -> None:
        super().__init__(outcome)
        self._recording, self._view = outcome.recording, view

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes a trace (.passlens), a picture (.png, .svg), a comment (.md) or the offline page (.html)."""
        require_type("path", path, str | os.PathLike, "a path")
        inputs = self._recording.files
        *_, written = write(self._analysis, Export(self._view(self._analysis)), Path(path), inputs)
        return written

    @functools.cached_property
    def _analysis(self) -> TraceAnalysis:
        return TraceAnalysis(self._recording.trace)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        export = Export(self._view(self._analysis))
        picture, page = (render(self._analysis, export, name)[name] for name in ("picture.png", "page.html"))
        return notebook.bundle(repr(self), picture, page.decode())


class TraceResult(Result, TraceReport):
    """What `trace` returns, and what `record` leaves: the steps, and the module after the last."""


class ExplainResult(Result, ExplainReport):
    """What `explain` returns: each entry's matches and misses, and with `op` where that operator ended up."""


class BoundariesResult(Result, BoundariesReport):
    """What `explain` returns with `boundaries=True`: why fused functions and regions end where they do."""


class CoverageResult(Result, CoverageReport):
    """What `coverage` returns: what is offloaded, and why the rest is on the host."""


class SuggestResult(Result, SuggestReport):
    """What `suggest` returns: new entries for the table."""


class DiffResult(Result, DiffReport):
    """What `diff` returns: the changes between two modules."""


class VerifyResult(Result, VerifyReport):
    """What `verify` returns: each step's verdict, and the first pass and node that change the results."""


class ReduceResult(_CommandResult, ReduceReport):
    """What `reduce` returns: the fault that was kept, and the file that shows it."""


class CheckResult(_CommandResult, CheckReport):
    """What `check` returns: how each model stands against the baseline."""

    def __init__(self, answer: CheckAnswer) -> None:
        super().__init__(answer)
        self._write_comment = answer.write_comment

    def save(self, path: str | os.PathLike[str], *, pictures: bool = True, pictures_url: str = "") -> Path:
        """Writes the comment (.md), and its pictures beside it."""
        require_type("path", path, str | os.PathLike, "a path")
        require_type("pictures_url", pictures_url, str, "a text")
        return self._write_comment(CommentFile(Path(path), pictures, pictures_url))[-1]
