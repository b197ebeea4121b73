"""Writes styled lines. Users' text is never read as markup."""

from __future__ import annotations

import re
from typing import TextIO

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from passlens.passes.graph.names import Naming
from passlens.passes.trace import PieceKind, Prose, Step, StepPath, StepStatus, Trace
from passlens.viz.reports.captions import engine_line, whose
from passlens.viz.reports.changes import culprit_words

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
Phrase = str | Prose | tuple[str | Prose, str]  # alone, or with its style


class Terminal:
    """Prints one report, whose first lines are the source, the engine and the trace's notes."""

    def __init__(self, trace: Trace, file: TextIO) -> None:
        self.trace = trace
        self.console = Console(file=file, highlight=False, force_jupyter=False)
        self.say((trace.source, "bold"), (f"  {engine_line(trace)}", "dim"))
        for note in trace.notes:
            self.say((note, "italic"))

    def say(self, *phrases: Phrase, indent: int = 0, wraps: bool = True) -> None:
        text = Text.assemble(
            *(self._styled(*phrase) if isinstance(phrase, tuple) else self._styled(phrase) for phrase in phrases)
        )
        if self.console.is_terminal and wraps:
            self.console.print(Padding(text, (0, 0, 0, indent), expand=False))
        else:  # unwrapped, so that a line can be searched for, and code be pasted
            lines = (Text(" " * indent) + line for line in text.split(allow_blank=True))
            self.console.print(Text("\n").join(lines), soft_wrap=True)

    def _styled(self, words: str | Prose, style: str = "") -> Text:
        has_colours = self.console.color_system is not None and not self.console.no_color
        if isinstance(words, str) or not has_colours:
            return Text(_CONTROL.sub("?", str(words)), style)
        pieces = (
            (_CONTROL.sub("?", piece.text), "" if piece.kind is PieceKind.TEXT else "cyan") for piece in words.pieces
        )
        return Text.assemble(*pieces, style=style)

    def failures(self, naming: Naming) -> None:
        for path, step in self.trace.top_level():
            if step.error:
                heading = f"Step {path}, {step.name}{whose(step)}, failed{_failed_inside(path, step)}: "
                self.say((heading, "bold red"), step.error)
            if step.culprit:
                self.say(culprit_words(naming, step), indent=2)


def _failed_inside(path: StepPath, step: Step) -> str:
    """Names the pass of a pipeline that failed, however deep it lies."""
    for inner_path, inner in step.nested(path):
        if inner.checked and inner.status is StepStatus.FAILED:
            return _failed_inside(inner_path, inner) or f" in {inner.name} (step {inner_path})"
    return ""
