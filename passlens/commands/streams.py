"""Standard output and error that cope with a closed pipe and a full disk."""

from __future__ import annotations

import errno
import io
import sys
from typing import Any, TextIO

from passlens.passes.trace import BadInput


class _Output(io.FileIO):
    """Discards output once the reader has gone, as `head` does, so that the command keeps its exit status."""

    is_lost = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.is_lost else super().write(data)
        except OSError as error:
            self.is_lost = True
            if self.fileno() == 1 and error.errno not in (errno.EPIPE, errno.EIO):
                raise BadInput(f"cannot write to standard output: {error.strerror}.") from None
            return len(data)


def _guarded(stream: TextIO) -> TextIO:
    """A character that the locale lacks is written as an escape."""
    raw = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(raw, stream.encoding, "backslashreplace", line_buffering=bool(stream.line_buffering))


def guard_streams() -> None:
    if sys.platform != "win32":  # whose console is no plain file
        sys.stdout, sys.stderr = (stream and _guarded(stream) for stream in (sys.stdout, sys.stderr))


def tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
