"""Removes what logs, terminals and mail add to a dump: colour codes, and a line prefix such as `12:01:07 > `."""

from __future__ import annotations

import re

# Terminal control sequences, also as a log file spells them out, and characters of no width.
_INVISIBLE = re.compile(r"(?:\x1b|\^\[)\[[0-?]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B|[\u200b\ufeff]")
_TOKEN = re.compile(r" *\d+|[^\W\d]+|.")


def plain_text(text: str) -> str:
    """The text without control codes, and with plain newlines and spaces."""
    return (
        _INVISIBLE.sub("", text).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").replace("\u202f", " ")
    )


class LinePrefix:
    """The text before every line of a dump. It is the same on each line, except that its numbers may differ."""

    def __init__(self, before_first: str) -> None:
        self._tokens = [r" *\d+" if token[-1].isdigit() else re.escape(token) for token in _TOKEN.findall(before_first)]
        self._compile()

    def _compile(self) -> None:
        trimmed = list(self._tokens)
        while trimmed and trimmed[-1] in (r"\ ", "\\\t"):
            trimmed.pop()
        self._whole = re.compile("".join(self._tokens))
        self._blank_line = re.compile("".join(trimmed) + r"\s*$")

    def shared_with(self, line: str) -> tuple[int, str]:
        """How many of the prefix's tokens the line starts with, and the rest of the line."""
        position = count = 0
        for token in self._tokens:
            word_end = r"(?![^\W\d])" if token.isalpha() else ""
            found = re.compile(token + word_end).match(line, position)
            if not found:
                break
            position, count = found.end(), count + 1
        return count, line[position:]

    def keep(self, count: int) -> None:
        """Keeps the first `count` tokens. The rest came from a logger, which prefixes only a message's first line."""
        del self._tokens[count:]
        self._compile()

    def widen(self, blanks: int) -> None:
        self._tokens += [r"\ "] * blanks
        self._compile()

    def without(self, line: str) -> str | None:
        """The line without the prefix, or None if the line does not have it."""
        if found := self._whole.match(line):
            return line[found.end() :]
        return "" if not line.strip() or self._blank_line.match(line) else None
