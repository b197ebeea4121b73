"""TVM's objects in the caller's own process, as a source. They are only looked at here, never called."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from passlens.passes.inputs.sources import Source
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.trace import DialectName


def source_of_objects(shown: str, **objects: object) -> Source:
    """The keywords are the names that a Python file would define. The first tells the dialect."""
    dialect = next(_dialects_in(next(iter(objects.values()))), None)
    return Source(Path(shown), shown, SourceFormat.PYTHON, dialect, objects=objects, is_code=True)


def _dialects_in(value: object) -> Iterator[DialectName]:
    yield from (each for each in DialectName if f"{type(value).__module__}.".startswith(f"tvm.{each}."))
    is_module = type(value).__name__ == "IRModule"
    parts = [*value.functions.values()] if is_module else value  # type: ignore[attr-defined]
    for part in parts if isinstance(parts, list | tuple) else ():
        yield from _dialects_in(part)
