"""Turns what Relay would render on the terminal into the text of the error."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator

import tvm

from ...names import original_name


class Diagnosed(RuntimeError):
    """Replaces TVM's bare DiagnosticError, and has the message that TVM would have rendered on the terminal."""

    stands_for = "DiagnosticError"

    def __init__(self, message: str, line: int) -> None:
        super().__init__(f"DiagnosticError: {message}")
        self.message = message
        self.line = line


_collectors: list[list[tuple[str, int]]] = []


def _render(context: Any) -> None:
    found = context.diagnostics
    for index in range(len(found)):
        message, span = found[index].message, found[index].span
        _collectors[-1].append((" ".join(str(message).split()), span.line if span else 0))


@contextmanager
def diagnostics() -> Iterator[None]:
    if not _collectors:
        tvm.ir.diagnostics.override_renderer(_render)
    _collectors.append([])
    try:
        yield
    except tvm.error.DiagnosticError:
        if not _collectors[-1]:
            raise
        message, line = _collectors[-1][0]
        raise Diagnosed(original_name(message), line) from None
    finally:
        _collectors.pop()
        if not _collectors:
            tvm.ir.diagnostics.override_renderer(None)
