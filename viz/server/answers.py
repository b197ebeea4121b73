"""Answers one of the page's questions, in a worker process."""

from __future__ import annotations

import functools
import io
import zipfile
from pathlib import Path

import msgspec

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import trace_file
from passlens.viz.export.files import Export, render
from passlens.viz.page.messages import Question, Topic
from passlens.viz.page.payloads import Payloads
from passlens.viz.server.view_position import carry_over


@functools.lru_cache(maxsize=3)
def _analysis(path: Path) -> TraceAnalysis:
    return TraceAnalysis(trace_file.load(path))


def answer(path: Path, question: Question, earlier: Path | None) -> bytes:
    analysis = _analysis(path)
    if question.topic is Topic.EXPORT:
        export = Export(question.view, question.theme, question.windows, start=question.start, tour=question.tour)
        return _download(render(analysis, export, f"passlens.{question.format}"))
    if earlier and question.earlier:
        return msgspec.json.encode(carry_over(_analysis(earlier), analysis, question.earlier.position))
    return msgspec.json.encode(Payloads(analysis).answer(question))


def _download(files: dict[str, bytes]) -> bytes:
    if len(files) == 1:
        return next(iter(files.values()))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return packed.getvalue()
