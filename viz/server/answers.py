"""Answers one of the page's questions, in a worker process."""

from __future__ import annotations

import functools
import io
import zipfile
from base64 import b64encode
from dataclasses import replace
from pathlib import Path

import msgspec

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import trace_file
from passlens.viz.export.files import Export, render
from passlens.viz.page.messages import CommentPreview, Question, Topic
from passlens.viz.page.payloads import Payloads
from passlens.viz.server.view_position import carried_states, carried_tour


@functools.lru_cache(maxsize=3)
def _payloads(path: Path) -> Payloads:
    return Payloads(TraceAnalysis(trace_file.load(path)))


def answer(path: Path, question: Question, earlier: Path | None) -> bytes:
    payloads = _payloads(path)
    analysis, before = payloads.analysis, _payloads(earlier or path).analysis
    match question.topic:
        case Topic.EXPORT:
            export = Export(question.view, question.theme, start=question.start, tour=question.tour)
            files = render(analysis, export, name := f"passlens.{question.format}")
            return _zipped(files) if question.format == "md" else files[name]
        case Topic.COMMENT:
            return msgspec.json.encode(_comment(analysis, Export(question.view, question.theme)))
        case Topic.STATES:
            return msgspec.json.encode(
                carried_states(before, analysis, question.earlier.states if question.earlier else [])
            )
        case Topic.TOUR:
            return msgspec.json.encode(carried_tour(before, analysis, question.tour))
    return msgspec.json.encode(payloads.answer(question))


def _comment(analysis: TraceAnalysis, export: Export) -> CommentPreview:
    files, name = render(analysis, export, "passlens.md"), "passlens.md"
    text, alone = files.pop(name), render(analysis, replace(export, has_pictures=False), name)[name]
    return CommentPreview(text.decode(), alone.decode(), {own: b64encode(png).decode() for own, png in files.items()})


def _zipped(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return packed.getvalue()
