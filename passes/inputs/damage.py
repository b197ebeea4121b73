"""Detects dumps that were damaged beyond repair, so that the error names the cause and not a parser's symptom."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from passlens.passes.inputs.line_prefix import LinePrefix

_TVM_MESSAGE = re.compile(r"\[\d\d:\d\d[:\d]*\] \S+\.(?:cc|h):\d+:")
_NARROWEST_WRAP = 40


class Damage(NamedTuple):
    line: int
    words: str


def message_in_a_line(lines: list[str], lines_before: int) -> Damage | None:
    words = "a message of TVM's was printed into the middle of this line. Remove it, or keep standard error apart."
    found = (number for number, line in enumerate(lines, lines_before + 1) if _TVM_MESSAGE.search(line))
    return next((Damage(number, words) for number in found), None)


def wrapped_line(lines: list[str], lines_before: int) -> Damage | None:
    """Detects wrapping: two or more unindented lines that close a bracket opened by a long line above."""

    def is_continuation(line: str) -> bool:
        return line[:1] not in " )]" and sum(map(line.count, ")]")) > sum(map(line.count, "(["))

    pairs = enumerate(zip(lines, lines[1:]), lines_before + 1)
    wrapped = [number for number, (above, line) in pairs if len(above) >= _NARROWEST_WRAP and is_continuation(line)]
    words = "the dump's long lines were wrapped, as by a mail program. Attach it as a file, or join them again."
    return Damage(wrapped[0], words) if len(wrapped) > 1 else None


class _MarkedLine(NamedTuple):
    line: int
    mark: str
    begins_function: bool

    @property
    def may_follow_a_dump(self) -> bool:
        """Whether the line may be a list item or the next dump, rather than part of a diff."""
        return self.mark == (" " if self.begins_function else "-")


def marked_line(lines: list[str], lines_before: int, column: int, is_code: Callable[[str], bool]) -> Damage | None:
    """Detects a diff of two dumps: a column left of the text (which starts at `column`) mixes `-`, `+` and blanks."""
    words = "this is a diff of two dumps, with `-` and `+` before their lines. Give each dump whole, to `diff A B`."
    for at in range(max(0, len(lines[0][:column].rstrip()) - 1), column):
        first, rests = lines[0][at], map(LinePrefix(lines[0][:at]).without, lines[1:])
        marked = [
            _MarkedLine(number, rest[0], rest[1:].lstrip().startswith(("def ", "@R.function")))
            for number, rest in enumerate(rests, lines_before + 2)
            if rest and rest[0] in " -+" and is_code(rest[1:])
        ]
        while first == " " and marked and marked[-1].may_follow_a_dump:
            marked.pop()
        is_list_item = bool(marked) and marked[0].mark == " "
        usual = {first, " "} if is_list_item else {first}
        if first in " -+" and (odd := [line.line for line in marked if line.mark not in usual]):
            return Damage(odd[0], words)
    return None
