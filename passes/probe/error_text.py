"""Turns exceptions from TVM and from the user's code into short messages."""

from __future__ import annotations

import os
import re
import traceback

from ..protocol.errors import BadInput
from ..protocol.job import SourceFile

# A failed check in TVM's native code reaches Python as one of these.
TVM_ERRORS = (RuntimeError, ValueError, TypeError, IndexError)

_NOISE = re.compile(
    r"^\s*(Traceback \(most|Stack trace|File \"|\d+: |at \S+:\d+$|\[bt\]|-{20,}|\^+$|An error occurred during the exec"
    r"|For more information, please see|note: run with)"
)
_NATIVE_LINE = re.compile(r'^\s*File "(?:.*/)?([^/"]+\.(?:cc|h))", line (\d+)', re.MULTILINE)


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


def located_error_text(error: BaseException, source: SourceFile) -> str:
    """`file:line: cause`, at the last line of the user's file that was running."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == source.path]
    if isinstance(error, SyntaxError) and error.filename == source.path:
        return f"{source.at(error.lineno)}: SyntaxError: {error.msg}"
    return f"{source.at(lines[-1] if lines else None)}: {error_text(error)}"


def last_line(error: BaseException) -> str:
    """The message's last line, which is where TVM puts the text of a failed check."""
    return error_text(error).splitlines()[-1].strip().rstrip(".")[:200]


def _native_line(error: BaseException) -> str:
    """Older TVM has the C++ file and line only in the message. Newer TVM makes them a frame of the traceback."""
    return ":".join(next(reversed(_NATIVE_LINE.findall(str(error))), ()))


def origin_of(error: BaseException) -> str:
    """A key for "the same error". Many of TVM's errors share one line, so theirs includes the message's start."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    is_users = frame.filename.endswith(".py") and not re.search(r"[/\\](tvm|tvm_ffi|probe)[/\\]", frame.filename)
    beginning = "" if is_users else re.sub(r"0x\w+|\d+|%\S+", "", error_text(error).splitlines()[0])[:60]
    return f"{type(error).__name__} {os.path.basename(frame.filename)}:{frame.lineno} {_native_line(error)} {beginning}"


def source_of(error: BaseException) -> tuple[str, str]:
    """The file and line that raised, and that line's Python. Each is empty if it is not known."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = frames[-2] if frames[1:] and frames[-1].name == "__getattr__" else frames[-1]  # the line that asks for it
    if re.search(r"[/\\](_ffi|tvm_ffi|probe)[/\\]|^<", frame.filename):
        return _native_line(error), ""
    line = frame.line or ""
    is_statement = frame.filename.endswith(".py") and line.count("(") == line.count(")")
    return f"{os.path.basename(frame.filename)}:{frame.lineno}", line[:200] if is_statement else ""
