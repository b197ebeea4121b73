"""Writes styled lines. Users' text is never read as markup."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import TextIO

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from passlens.passes.analysis.failures.failure import Failure
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.trace import PieceKind, Prose, Trace
from passlens.viz.reports.captions import error_line, whose
from passlens.viz.reports.failures import TITLE_WIDTH, sections

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
Phrase = str | Prose | tuple[str | Prose, str]  # alone, or with its style


class Lines:
    def __init__(self, file: TextIO) -> None:
        self.console = Console(file=file, highlight=False, force_jupyter=False)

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

    def columns(self, header: list[str], rows: list[list[str]], names: int = 1, styles: Sequence[str] = ()) -> None:
        """The first `names` columns are flush left, and the figures after them flush right."""
        widths = [max(map(len, column)) for column in zip(header, *rows)]
        is_too_wide = self.console.is_terminal and sum(widths) + 3 * len(widths) > self.console.width
        for row, style in zip_longest([header, *rows], ["dim", *styles], fillvalue="") if rows else ():
            cells = [
                cell.ljust(width) if at < names else cell.rjust(width)
                for at, (cell, width) in enumerate(zip(row, widths))
            ]
            if is_too_wide:  # the first column then gets a line of its own
                self.say((cells.pop(0).rstrip(), style), indent=2)
            self.say(("   ".join(cells).rstrip(), style), indent=4 if is_too_wide else 2, wraps=False)


class Terminal(Lines):
    """Prints one report, whose first lines are the source, the engine and the trace's notes."""

    def __init__(self, trace: Trace, file: TextIO) -> None:
        super().__init__(file)
        self.trace = trace
        self.say((trace.source, "bold"), (f"  {trace.engine_line}", "dim"))
        for note in trace.notes:
            self.say((note, "italic"))

    def failures(self, analysis: TraceAnalysis) -> None:
        for path, failure in analysis.failures.items():
            inner_path, inner = failure.the_pass
            inside = f" in {inner.name} (step {inner_path})" if inner_path != path else ""
            heading = f"Step {path}, {failure.step.name}{whose(failure.step)}, failed{inside}: "
            self.say((heading, "bold red"), error_line(failure.message))
            self.diagnosis(failure, indent=2)

    def diagnosis(self, failure: Failure, indent: int) -> None:
        for section in sections(failure):
            for number, line in enumerate(section.lines):
                self._labelled("" if number else section.title, line, indent)

    def _labelled(self, label: str, words: Prose, indent: int) -> None:
        """On a terminal, a long line wraps within its own column."""
        if not self.console.is_terminal:
            self.say(f"{label:{TITLE_WIDTH}}", words, indent=indent)
            return
        grid = Table.grid(Column(width=TITLE_WIDTH, style="bold"), Column(overflow="fold"))
        grid.add_row(label, self._styled(words))
        self.console.print(Padding(grid, (0, 0, 0, indent), expand=False))
