"""Checks the arguments of the interface's functions, and turns them into a command's inputs."""

from __future__ import annotations

import dataclasses
import numbers
import os
import reprlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar

from passlens.commands.common import Inputs
from passlens.passes.inputs.data import verify_options_of
from passlens.passes.inputs.objects import source_of_objects
from passlens.passes.inputs.options import Options, parse_passes
from passlens.passes.inputs.sources import Source, open_source
from passlens.passes.protocol.ir_types import MAX_SIZE
from passlens.passes.protocol.job import PassChoice
from passlens.passes.protocol.numerics import VerifyOptions
from passlens.passes.trace import BadInput, DialectName
from passlens.passes.workflows.recording import Recording

FilePath = str | os.PathLike[str]
Number = TypeVar("Number", int, float)


class Settings(TypedDict, total=False):
    """The commands' shared options, as keyword arguments."""

    partition: str | Callable[..., Any]
    tvm_target: Any
    module: int
    opt_level: int
    timeout: float
    fix_seconds: float
    dialect: str
    shapes: dict[str, list[int]]
    sizes: dict[str, int]


def require_type(name: str, value: object, allowed: Any, words: str) -> None:
    if not isinstance(value, allowed):
        raise BadInput(f"`{name}` must be {words}, and is {reprlib.repr(value)}.")


def checked_number(name: str, value: Any, kind: type[Number]) -> Number:
    """Accepts numpy's numbers too."""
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
    sizes = settings.get("sizes") or {}
    require_type("sizes", sizes, Mapping, 'a dict such as {"seq_len": 128}')
    partition, target, level = settings.get("partition"), settings.get("tvm_target"), settings.get("opt_level")
    if (module := settings.get("module")) == 0:
        raise BadInput("`module` counts from 1.")
    if not callable(partition):
        require_type("partition", partition, str | None, 'a function, or a text such as "backend.py:partition"')
    return Options(
        module=None if module is None else checked_number("module", module, int),
        partition=partition,
        tvm_target=None if target is None else str(target),
        opt_level=None if level is None else checked_number("opt_level", level, int),
        timeout=None if timeout is None else checked_number("timeout", timeout, float),
        fix_seconds=checked_number("fix_seconds", settings.get("fix_seconds", Options.fix_seconds), float),
        dialect=DialectName(dialect) if dialect else None,
        sizes={str(name): min(checked_number(f"sizes[{name!r}]", size, int), MAX_SIZE) for name, size in sizes.items()},
        shapes={
            str(name): [checked_number(f"a size of {name}", size, int) for size in shape]
            for name, shape in shapes.items()
        },
    )


def require_names(**names: str | None) -> None:
    for argument, name in names.items():
        require_type(argument, name, str | None, "a name")


def step_text(step: str | int | None) -> str | None:
    require_type("step", step, str | numbers.Integral | None, 'a number, a path such as "4.3" or a pass\'s name')
    return None if step is None else str(step)


def checked_verify_options(seed: int, data: FilePath | None, rtol: float | None, atol: float | None) -> VerifyOptions:
    require_type("data", data, str | os.PathLike | None, "the path of an .npz file")
    rtol = None if rtol is None else checked_number("rtol", rtol, float)
    atol = None if atol is None else checked_number("atol", atol, float)
    return verify_options_of(checked_number("seed", seed, int), os.fspath(data) if data else None, rtol, atol)


def inputs_of(modules: dict[str, Any], passes: Any, patterns: Any, settings: Settings, **more: Any) -> Inputs:
    """`modules` has one or two arguments by name, or an earlier result's recording. `more` has fields of `Options`."""
    options = dataclasses.replace(options_of(settings), **more)
    if isinstance(patterns, str | os.PathLike):
        options = dataclasses.replace(options, patterns=os.fspath(patterns))
    else:
        options = dataclasses.replace(options, table_object=patterns)
    choices, own_passes = _split(passes)
    options = dataclasses.replace(options, passes=choices)
    match [*modules.values()]:
        case [Recording() as earlier]:
            if passes is not None or patterns is not None or options.base_patterns or options.partition:
                raise BadInput("a result holds no module, so passes and patterns cannot run on it.")
            return Inputs([], options, earlier, is_from_python=True)
    sources = [_source(name, module, own_passes, options) for name, module in modules.items()]
    if "tvm" in sys.modules and not (options.tvm_target or any(source.objects for source in sources)):
        from passlens.passes.probe.scopes import open_target

        options = dataclasses.replace(options, tvm_target=str(open_target() or ""))  # a fork would inherit it
    return Inputs(sources, options, is_from_python=True)


def _split(passes: Any) -> tuple[list[PassChoice] | None, Any]:
    """The pipeline and the passes that are objects, which it lists by number. With no name, there is no pipeline."""
    if not (passes is None or callable(passes)):  # a pass is callable too
        require_type("passes", passes, Sequence, "a pass, a list of passes and names, or a function that returns them")
    listed = [passes] if isinstance(passes, str) else passes
    if not isinstance(listed, Sequence) or not any(isinstance(item, str) for item in listed):
        return None, passes
    choices: list[PassChoice] = []
    own: list[object] = []
    for item in listed:
        if isinstance(item, str):
            choices += parse_passes(item)
        else:
            choices.append(len(own))
            own.append(item)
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
