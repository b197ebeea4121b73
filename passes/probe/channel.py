"""The probe's own channel: one JSON record a line, flushed at once, so a crash loses nothing already reported."""

from __future__ import annotations

import difflib
import hashlib
import json
import re
from typing import Any, Iterable


class BadInput(Exception):
    """The user's input cannot be used. The text is the whole message."""


class Channel:
    def __init__(self, path: str) -> None:
        self._file = open(path, "a", encoding="utf-8", errors="replace")  # noqa: SIM115 - open until the process ends
        self._stored: set[str] = set()

    def send(self, record: str, **fields: Any) -> None:
        self._file.write(json.dumps({"record": record, **fields}, ensure_ascii=False, separators=(",", ":")) + "\n")
        self._file.flush()

    def progress(self, text: str) -> None:
        self.send("progress", text=text)

    def is_new(self, key: str) -> bool:
        new = key not in self._stored
        self._stored.add(key)
        return new

    def store(self, record: str, value: Any) -> str:
        """Send a value once, and return the key that refers to it."""
        key = content_key([record, value])
        if self.is_new(key):
            self.send(record, key=key, value=value)
        return key


def content_key(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()[:14]


def near_name(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_lower = {each.lower(): each for each in known}
    near = difflib.get_close_matches(name.lower(), by_lower, 1)
    return f" Did you mean {by_lower[near[0]]}?" if near else ""


_NOISE = re.compile(
    r"^\s*(Traceback \(most|Stack trace|File \"|\d+: |at \S+:\d+$|\[bt\]|-{20,}|\^+$|An error occurred during the exec"
    r"|For more information, please see|note: run with)"
)


def error_text(error: BaseException) -> str:
    """TVM's own message, without the native stack trace around it."""
    if isinstance(error, BadInput):
        return str(error)
    lines, in_python_frame = [], False
    for line in str(error).splitlines():
        is_frame_source = in_python_frame and line.startswith("    ")
        in_python_frame = line.lstrip().startswith('File "')
        if line.strip() and not is_frame_source and not _NOISE.match(line):
            lines.append(line.rstrip())
    text = "\n".join(lines[:30]).strip()[:3000]
    named = re.match(r"\w*(Error|Exception)\b", text)
    return text if named else f"{type(error).__name__}: {text}".rstrip(": ")
