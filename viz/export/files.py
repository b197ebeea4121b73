"""Writes a view of a trace in the format that a file's name asks for."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import BadInput, Bookmark, Kind, trace_file
from passlens.passes.trace.files import refuse_to_replace, write_atomically
from passlens.passes.trace.sharing import for_sharing
from passlens.viz.diagram.view import ViewRequest
from passlens.viz.export import stops
from passlens.viz.export.comment import comment
from passlens.viz.export.figure import figure_png, figure_svg
from passlens.viz.export.offline import offline_page
from passlens.viz.page.states import state_of
from passlens.viz.render.png import is_own_png


class FileFormat(Kind):
    PNG = "png"
    SVG = "svg"
    GIF = "gif"
    HTML = "html"
    MARKDOWN = "md"
    TRACE = "passlens"


def format_of(path: Path, sources: Iterable[str] = ()) -> FileFormat:
    """The format that the suffix names. Checks the destination too, so that a command fails before its slow part."""
    refuse_to_replace(path, map(Path, sources))
    *others, last = suffixes = [f".{kind}" for kind in FileFormat]
    if path.suffix.lower() not in suffixes:
        raise BadInput(f"cannot tell a format from {path.name}. Name it {', '.join(others)} or {last}.")
    if not path.parent.is_dir():
        raise BadInput(f"cannot write {path}: there is no folder {path.parent}.")
    return FileFormat(path.suffix[1:].lower())


@dataclass
class Export:
    request: ViewRequest = field(default_factory=ViewRequest)
    theme: str = "light"
    has_pictures: bool = True  # of a comment
    start: dict[str, str] | None = None  # the state that an offline page opens on; by default the request's
    tour: list[Bookmark] | None = None  # by default the trace's own


def render(analysis: TraceAnalysis, export: Export, name: str) -> dict[str, bytes]:
    """The contents of the files to write, by name. The requested file comes last."""
    if (shared := for_sharing(analysis.trace)) is not analysis.trace:
        analysis = TraceAnalysis(shared)
    request, theme = export.request, export.theme
    tour = analysis.trace.tour if export.tour is None else export.tour
    match format_of(Path(name)):
        case FileFormat.TRACE:
            return {name: trace_file.encode(replace(analysis.trace, tour=tour))}
        case FileFormat.HTML:
            return {name: offline_page(analysis, export.start or state_of(analysis, request), tour).encode()}
        case FileFormat.MARKDOWN:
            stem = Path(name).stem if export.has_pictures else None
            text, pictures = comment(analysis, request, stem, theme)
            return {**pictures, name: text.encode()}
        case FileFormat.GIF:
            from passlens.viz.export.animation import gif  # Pillow is slow to import

            played = stops.of_tour(analysis, tour, theme) if tour else stops.of_steps(analysis, request, theme)
            return {name: gif(analysis, [*played])}
        case FileFormat.SVG:
            return {name: figure_svg(analysis, request, theme).encode()}
        case FileFormat.PNG:
            return {name: figure_png(analysis, request, theme)}


def write(analysis: TraceAnalysis, export: Export, output: Path, inputs: Collection[Path]) -> Iterator[Path]:
    yield from write_files(render(analysis, export, output.name), output, inputs)


def write_files(contents: dict[str, bytes], output: Path, inputs: Collection[Path]) -> Iterator[Path]:
    """Yields each file once it is written. If one of them would replace a file that must stay, none is written."""
    files = {output.with_name(name): data for name, data in contents.items()}
    for path in files:
        refuse_to_replace(path, inputs)
        if path != output and os.path.lexists(path) and not (path.is_file() and is_own_png(path.read_bytes())):
            raise BadInput(
                f"the comment's picture would replace {path}, which passlens did not write, or which was edited since. "
                "Move that file, or give the comment another name."
            )
    for path, data in files.items():
        write_atomically(path, data)
        yield path
