"""Makes a source from TVM objects in the caller's own process. The objects are only inspected here, never run."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from passlens.passes.inputs.sources import Source
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.trace import DialectName


def source_of_objects(shown: str, **objects: object) -> Source:
    """The keywords are the names that a Python file would define. The first object decides the dialect."""
    dialect = next(_dialects_in(next(iter(objects.values()))), None)
    return Source(Path(shown), shown, SourceFormat.PYTHON, dialect, objects=objects, is_code=True)


def _dialects_in(value: object) -> Iterator[DialectName]:
    yield from (name for name in DialectName if f"{type(value).__module__}.".startswith(f"tvm.{name}."))
    is_module = type(value).__name__ == "IRModule"
    parts = [*value.functions.values()] if is_module else value  # type: ignore[attr-defined]
    for part in parts if isinstance(parts, list | tuple) else ():
        yield from _dialects_in(part)
