"""What a function of the interface returns: its command's JSON and text, and its pictures."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from passlens.commands.common import Reporting
from passlens.interface import notebook
from passlens.interface.arguments import Given, require_type
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.viz.diagram.view import ViewRequest
from passlens.viz.export.files import Export, render, write
from passlens.viz.reports import sink

Command = Callable[[Reporting], int]


class Fields(dict[str, Any]):
    """An object of the JSON. `each["matches"]` and `each.matches` are the same."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"no field {name!r}; there are {', '.join(self)}")
        return self[name]


class Result:
    """Has the fields of its command's JSON. It prints as the command does, and in a notebook shows as the page."""

    exit_status: int
    """What the command would exit with."""

    def __init__(self, command: Command, given: Given, request: Callable[[TraceAnalysis], ViewRequest]) -> None:
        self._command, self._request = command, request
        with sink.taken() as text:
            self.exit_status = command(Reporting(as_json=True))
        self._json, self._recording = text.getvalue(), given.recording
        self._fields: Fields = json.loads(self._json, object_hook=Fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._fields.__getattr__(name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        with sink.taken() as text:
            self._command(Reporting())
        return text.getvalue().rstrip()

    def to_json(self) -> str:
        """The text that the command prints with `--json`."""
        return self._json

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes a trace (.passlens), a picture (.png, .svg), a comment (.md) or the offline page (.html)."""
        require_type("path", path, str | os.PathLike, "a path")
        *_, written = write(self._analysis, Export(self._request(self._analysis)), Path(path), self._recording.files)
        return written

    @functools.cached_property
    def _analysis(self) -> TraceAnalysis:
        return TraceAnalysis(self._recording.trace)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        export = Export(self._request(self._analysis))
        picture, page = (render(self._analysis, export, name)[name] for name in ("picture.png", "page.html"))
        return notebook.bundle(repr(self), picture, page.decode())
