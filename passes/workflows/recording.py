"""The result of one run of an engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from passlens.passes.protocol import records
from passlens.passes.protocol.candidate import PassOrigin
from passlens.passes.protocol.job import PassChoice
from passlens.passes.protocol.records import Equality
from passlens.passes.protocol.table_edits import OriginalTable, Vocabulary
from passlens.passes.trace import Numbers, Step, StepPath, Trace


@dataclass
class Recording:
    """A trace, and what is known only while its source is at hand."""

    trace: Trace
    earlier: list[Step] = field(default_factory=list)  # of two sources, the first one's steps
    equality: Equality = field(default_factory=Equality)  # of two sources
    numbers: Numbers | None = None  # of two sources
    catalogue: list[str] = field(default_factory=list)
    pipeline: list[PassChoice] = field(default_factory=list)
    partition: str = ""  # the name in `pipeline` that stands for a partitioning function
    first_pass_step: int = 1  # the steps before this one are the dumps of a log
    own_passes: list[str] = field(default_factory=list)
    script_status: int | None = None
    interrupted: bool = False
    ended_by: str = ""  # the signal that asked passlens itself to end
    stopped_in: Step | None = None  # the pass that was running when the engine ended
    is_incomplete: bool = False
    numbered: dict[int, Step] = field(default_factory=dict)  # as the probe numbers them
    tables: dict[int, OriginalTable] = field(default_factory=dict)  # that can be edited, by the same numbers
    vocabulary: Vocabulary | None = None
    files: set[Path] = field(default_factory=set)  # the user's files that the run has read
    raised_at: str | None = None  # where the last pass's error comes from
    death: int | None = None  # the exit status of an engine that ended by itself, too early
    timed_out: bool = False
    origins: list[PassOrigin] = field(default_factory=list)  # these three are for `reduce`
    shipped_table: str = ""
    built: records.CandidateBuilt | None = None

    @property
    def step_numbers(self) -> dict[StepPath, int]:
        numbers = {id(step): number for number, step in self.numbered.items()}
        return {path: numbers[id(step)] for path, step in self.trace.walk() if id(step) in numbers}

    @property
    def ended_badly(self) -> bool:
        return bool(self.script_status) or self.interrupted or self.is_incomplete


@dataclass
class StepListener:
    """Hears of the results so far, while the run goes on. A result is built only if the listener calls for it."""

    matched: Callable[[Trace, Step], object] = lambda trace, step: None  # a pattern pass has just ended
    # More is known of what is matched or offloaded. With True, no further step will come.
    explained: Callable[[Callable[[], Recording], bool], object] = lambda recording, has_all_steps: None
    so_far: Callable[[Callable[[], Recording]], object] = lambda recording: None  # only some fixes are missing
    steps_ended: Callable[[int, Callable[[], Trace]], object] = lambda count, trace: None  # called again and again
