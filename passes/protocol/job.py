"""What a probe is told when it starts: what to record, and with which options."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, Union

from .kinds import DialectName, SourceFormat
from .plan import Plan
from .table_edits import TableEdit

PassChoice = Union[str, int]  # a pass as text, or a position in the source's own `passes`
MODEL_SUFFIX = ".module"
DEFAULT_LEVEL = 3
FAILURE_SHARE = 4  # times the allowance for fixes


@dataclass
class ModelCache:
    folder: str = ""
    limit: int = 0  # bytes


@dataclass
class SourceFile:
    path: str
    folder: str  # the folder of the user's file; `path` may be a cleaned copy
    shown: str
    format: SourceFormat
    name: str = ""  # the NAME of FILE.py:NAME
    title: str = ""  # of one dump among several
    lines_before: int = 0  # of one dump, in the user's file
    is_cut_short: bool = False  # guessed from the text
    is_excerpt: bool = False
    passed_over: int | None = None  # the first line inside the dump that is other output, and was left out
    objects: dict[str, Any] | None = None  # what a Python file would define; only a fork of their process has them
    dialect: DialectName | None = None  # guessed from the text
    is_code: bool = False  # the user named it .py or .pt2; anything else is data

    def at(self, line: int | None) -> str:
        """Turns a line number of the probe's copy into FILE:LINE of the user's file."""
        return f"{self.shown}:{self.lines_before + line}" if line and line > 0 else self.shown


@dataclass(frozen=True)
class PartitionFunction:
    """A function from a module to the partitioned module. In a pipeline, its name stands for it."""

    name: str
    home: SourceFile | str  # a file, or the name of a Python module


@dataclass(frozen=True)
class SourcesTask:
    """One source through a pipeline, or two that are then compared. A log is one source of several files."""

    sources: list[list[SourceFile]] = field(default_factory=list)
    passes: list[PassChoice] | None = None
    own_passes: list[str] | None = None  # the names that the source's `passes` had when `passes` was chosen
    table: SourceFile | str | None = None  # a file, or the name of a table that TVM ships
    partition: PartitionFunction | None = None
    edits: list[TableEdit] = field(default_factory=list)
    has_rival_table: bool = False  # of the user's. Both then get the usual partitioning, so that they can be compared
    target: str = ""
    opt_level: int | None = None
    callers_context: dict[str, Any] = field(default_factory=dict)  # the PassContext that is open around a Python call
    shapes: dict[str, list[int]] = field(default_factory=dict)
    asks_for_shapes: bool = False  # refuse a model that has open ones, with `OpenShapes`
    cache: ModelCache = field(default_factory=ModelCache)

    @property
    def callers_own_context(self) -> dict[str, Any]:
        """Only the settings that the user chose. A partitioning function runs with these, as it would without us."""
        return {**self.callers_context, **({} if self.opt_level is None else {"opt_level": self.opt_level})}

    @property
    def context(self) -> dict[str, Any]:
        """The arguments of the PassContext in which passes run."""
        return {"opt_level": DEFAULT_LEVEL, **self.callers_own_context}

    @property
    def holds_objects(self) -> bool:
        files = [
            self.table,
            self.partition and self.partition.home,
            *(file for source in self.sources for file in source),
        ]
        return any(isinstance(file, SourceFile) and file.objects for file in files)


@dataclass
class ScriptTask:
    command: list[str]
    edits: list[TableEdit] = field(default_factory=list)
    holds_objects = False


@dataclass(frozen=True)
class Job:
    task: SourcesTask | ScriptTask
    dialect: DialectName
    plan: Plan
    fix_seconds: float  # the user's allowance; 0 forbids running the user's code again
    timeout: float | None
    scratch: str
    own_folders: list[str] = field(default_factory=list)  # passlens's, whose files are not the user's
    parent: int = field(default_factory=os.getpid)  # the process that the probe must not outlive

    @property
    def channel(self) -> str:
        return os.path.join(self.scratch, "records")

    @property
    def is_script(self) -> bool:
        return isinstance(self.task, ScriptTask)

    @property
    def sources_task(self) -> SourcesTask:
        assert isinstance(self.task, SourcesTask)
        return self.task

    @property
    def fix_allowance(self) -> float:
        return self.fix_seconds if self.plan.tries_fixes else 0

    @property
    def failure_seconds(self) -> float:
        """For finding out why a pass raises. Someone who is editing a table waits for each run, and so gets less."""
        return self.fix_seconds * (0.2 if self.task.edits else FAILURE_SHARE)

    @property
    def adds_partitioning(self) -> bool:
        """Whether a table that no pass takes gets the usual partitioning. An edited pipeline is run as it stands."""
        task = self.sources_task
        is_new_table = any(not edit.original_names for edit in task.edits)
        return (
            task.passes is None
            or is_new_table
            or (task.own_passes is None and (self.plan.partitions or bool(task.table)))
        )
