"""From the arguments of the interface's functions to one recording."""

from __future__ import annotations

import dataclasses
import numbers
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar

from passlens.commands.streams import tell
from passlens.passes.analysis.patterns.unseen_tables import unseen_tables
from passlens.passes.engine.listener import Listener
from passlens.passes.inputs.objects import source_of_objects
from passlens.passes.inputs.options import Options, parse_passes
from passlens.passes.inputs.sources import Source, open_source
from passlens.passes.protocol.job import PassChoice
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput, DialectName
from passlens.passes.workflows.recording import Recording
from passlens.passes.workflows.runner import Runner

Number = TypeVar("Number", int, float)


class Settings(TypedDict, total=False):
    """The commands' shared options, under their own names."""

    opt_level: int
    timeout: float
    fix_seconds: float
    dialect: str
    shapes: dict[str, list[int]]


def require_type(name: str, value: object, allowed: Any, words: str) -> None:
    if not isinstance(value, allowed):
        raise BadInput(f"`{name}` must be {words}, and is {reprlib.repr(value)}.")


def checked_number(name: str, value: Any, kind: type[Number]) -> Number:
    """numpy's numbers count too."""
    allowed: Any = numbers.Integral if kind is int else numbers.Real
    if not (isinstance(value, allowed) and value >= 0):
        words = "a whole number" if kind is int else "a number"
        raise BadInput(f"`{name}` must be {words} that is not negative, and is {reprlib.repr(value)}.")
    return kind(value)


def options_of(settings: Settings) -> Options:
    if unknown := settings.keys() - Settings.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    dialect, timeout, shapes = settings.get("dialect"), settings.get("timeout"), settings.get("shapes") or {}
    if dialect and dialect not in [*DialectName]:
        raise BadInput(f"the dialect is relay or relax, not {dialect}.")
    require_type("shapes", shapes, Mapping, 'a dict such as {"x": [1, 128]}')
    for name, shape in shapes.items():
        require_type(f"shapes[{name!r}]", shape, Iterable, "a list of sizes")
    return Options(
        opt_level=checked_number("opt_level", settings.get("opt_level", Options.opt_level), int),
        takes_callers_level="opt_level" not in settings,
        timeout=None if timeout is None else checked_number("timeout", timeout, float),
        fix_seconds=checked_number("fix_seconds", settings.get("fix_seconds", Options.fix_seconds), float),
        dialect=DialectName(dialect) if dialect else None,
        shapes={
            str(name): [checked_number(f"a size of {name}", size, int) for size in shape]
            for name, shape in shapes.items()
        },
    )


class Given:
    """Stands in for a command's way of recording. It records once, however many reports are made."""

    def __init__(self, modules: dict[str, Any], passes: Any, patterns: Any, settings: Settings) -> None:
        self.options, self.names = options_of(settings), [*modules]
        self._recording: Recording | None = None
        if isinstance(patterns, str | os.PathLike):
            self.options = dataclasses.replace(self.options, patterns=os.fspath(patterns))
        else:
            self.options = dataclasses.replace(self.options, table_object=patterns)
        choices, own = _split(passes)
        self.options = dataclasses.replace(self.options, passes=choices)
        if len(modules) == 1 and isinstance(recording := modules[self.names[0]], Recording):
            if passes is not None or patterns is not None:
                raise BadInput("a result holds no module, so passes and patterns cannot run on it.")
            self._recording = recording
        else:
            self._sources = [_source(name, module, own, self.options) for name, module in modules.items()]

    def __call__(self, _: list[str], options: Options, plan: Plan, step: str | None) -> Recording:
        if self._recording is None:
            self._recording = Runner(options, plan, Listener(announce=tell)).record(self._sources, step)
            if self._recording.interrupted:
                raise KeyboardInterrupt
            unseen = unseen_tables(self._recording.trace)
            if unseen and (options.patterns or options.table_object is not None):  # they were matched a second time
                raise BadInput(unseen[0])
            self._recording.trace.notes += unseen
        return self._recording

    @property
    def recording(self) -> Recording:
        return self(self.names, self.options, Plan(), None)


def _split(passes: Any) -> tuple[list[PassChoice] | None, Any]:
    """The pipeline, if names are in it, and the passes that are objects."""
    if not (passes is None or callable(passes)):  # a pass is callable too
        require_type("passes", passes, Sequence, "a pass, a list of passes and names, or a function that returns them")
    listed = [passes] if isinstance(passes, str) else passes
    if not isinstance(listed, Sequence) or not any(isinstance(each, str) for each in listed):
        return None, passes
    choices: list[PassChoice] = []
    own: list[object] = []
    for each in listed:
        choices += parse_passes(each) if isinstance(each, str) else [len(own)]
        own += [] if isinstance(each, str) else [each]
    return choices, own


def _source(name: str, module: Any, own_passes: Any, options: Options) -> Source:
    if isinstance(module, str | os.PathLike):
        if own_passes:
            raise BadInput(f'{module} is a file, so give its passes by name, as in "FoldConstant".')
        return open_source(os.fspath(module))
    source = source_of_objects(name, mod=module, passes=own_passes)
    if not (source.dialect or options.dialect):
        raise BadInput(f"`{name}` is a {type(module).__name__} with no Relay or Relax function in it.")
    return dataclasses.replace(source, dialect=source.dialect or options.dialect)
