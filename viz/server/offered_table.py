"""The table of the command line, which a source that is opened in the page can have too."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import NamedTuple

from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import Source
from passlens.passes.inputs.tasks import dialect_of_run
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.trace import BadInput, DialectName


class OfferedTable(NamedTuple):
    """It rests on the command line alone, so what an upload gets does not depend on what is open or running."""

    name: str
    dialect: DialectName
    options: Options

    @classmethod
    def of(cls, sources: list[Source], options: Options) -> OfferedTable | None:
        given = options.patterns or options.partition
        try:
            return cls(Path(given).name, dialect_of_run(sources, options), options) if isinstance(given, str) else None
        except BadInput:  # the first run will report it
            return None

    def given_to(self, source: Source, plain: Options, is_wanted: bool) -> tuple[Options, str]:
        """The options for an upload, and the words that say which table it has."""
        dialect = DialectName.RELAY if source.format is SourceFormat.TFLITE else source.dialect
        if source.format is SourceFormat.TRACE:
            return plain, ""
        if not is_wanted:
            return plain, "with no table"
        if dialect not in (None, self.dialect):
            return plain, f"with no table: {self.name} is for {self.dialect.title()}"
        own = {name: getattr(self.options, name) for name in ("patterns", "partition", "tvm_target")}
        return dataclasses.replace(plain, dialect=self.dialect, **own), f"with {self.name}"
