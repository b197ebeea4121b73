"""Writes an excerpt as text with made-up weights, and sees whether that text still raises."""

from __future__ import annotations

import functools
import itertools
import json
import math
import os
import tempfile
from dataclasses import replace
from typing import Any, Callable, Sequence

import tvm

from ...protocol.candidate import Constant, ModuleText
from ...protocol.failures import Reproducer
from ...protocol.ir import TINY_CONSTANT
from ...protocol.job import Job
from ...protocol.kinds import SourceFormat
from ..children import Death
from ..error_text import TVM_ERRORS
from ..module_text import arrays_of, as_text, with_values
from ..outside_calls import guard
from ..record.python_text import literal
from ..scopes import Scopes
from ..shrinking.parts import Shrinker
from ..shrinking.stages import Stage

MAX_OPERATORS = 40
MAX_TEXT, MAX_JSON = 40_000, 100_000


def reproducer_of(shrunk: Shrinker, job: Job) -> Reproducer | None:
    """None if the module cannot be printed, or if it came as data and its text would run code."""
    dialect, trials = shrunk.dialect, shrunk.trials

    def printed(is_kept: Callable[[Constant], bool]) -> tuple[ModuleText, list[Any]]:
        text, arrays = as_text(shrunk.module(), dialect)
        constants = [
            own if is_kept(own) else replace(own, draw=own.made_up(at)) for at, own in enumerate(text.constants)
        ]
        return ModuleText(text.text, constants), arrays

    def written(is_kept: Callable[[Constant], bool]) -> ModuleText | None:
        try:
            mod = shrunk.module()
            is_safe = not guard.is_on or (dialect.prints_safely(mod) and not guard.first_in(mod))
            return with_values(*printed(is_kept)) if is_safe else None
        except TVM_ERRORS:  # TVM cannot print every broken module
            return None

    def read_back(is_kept: Callable[[Constant], bool]) -> Any:
        text, arrays = printed(is_kept)
        path = os.path.join(tempfile.mkdtemp(dir=job.scratch), "excerpt.py")
        return dialect.read_back(text.text, arrays_of(text, arrays), path)

    reproducer = None
    for is_kept in (_is_tiny_integer, _is_tiny):
        text = trials.budget.in_child(functools.partial(written, is_kept))
        if (
            text is None
            or isinstance(text, Death)
            or len(text.text) > MAX_TEXT
            or (reproducer and text == reproducer.module)
        ):
            break
        raises = trials.raises_at_any_cost(functools.partial(read_back, is_kept))
        reproducer = (
            Reproducer(text, shrunk.operators, raises, passes=len(trials.stages))
            if raises or not reproducer
            else reproducer
        )
        if raises:
            break
    if reproducer and not reproducer.still_raises and all(map(_is_tiny, reproducer.module.constants)):
        stored = trials.budget.in_child(lambda: tvm.ir.save_json(shrunk.module()))
        if (
            isinstance(stored, str)
            and len(stored) <= MAX_JSON
            and trials.raises_at_any_cost(lambda: tvm.ir.load_json(stored))
        ):
            reproducer.stored, reproducer.still_raises = ModuleText(json.dumps(json.loads(stored)), []), True
    if reproducer:
        floats = (own for own in reproducer.module.constants if "float" in own.dtype)
        reproducer.own_constants = sum(bool(reproducer.stored) or not own.draw for own in floats)
        reproducer.has_run_user_code = job.is_script or _has_python_source(job)
        _add_statements(reproducer, trials.stages)
    return reproducer


def _has_python_source(job: Job) -> bool:
    return any(file.format is SourceFormat.PYTHON for files in job.sources_task.sources for file in files)


def _is_tiny(constant: Constant) -> bool:
    return math.prod(constant.shape) <= TINY_CONSTANT


def _is_tiny_integer(constant: Constant) -> bool:
    """Such as a shape or a list of axes."""
    return _is_tiny(constant) and "float" not in constant.dtype


def _add_statements(reproducer: Reproducer, stages: Sequence[Stage]) -> None:
    for heading, group in itertools.groupby(stages, lambda stage: _with_statement(stage.scopes)):
        reproducer.statements.append(heading)
        for stage in group:
            if (code := stage.statement()) is None:
                reproducer.unwritten.append(stage.name)
                reproducer.statements.append("    ...  # a pass that passlens cannot write as Python")
                continue
            reproducer.statements.append(f"    {code.text}")
            reproducer.unwritten += [] if code.is_complete else [stage.name]
            reproducer.imports += [line for line in code.imports if line not in reproducer.imports]
            reproducer.own_names.update(code.own_names)


def _with_statement(scopes: Scopes) -> str:
    given = ((key, literal(value)) for key, value in scopes.settings.items() if key == "opt_level" or len(value))
    context = f"tvm.transform.PassContext({', '.join(f'{key}={text}' for key, text in given if text)})"
    target = "" if scopes.target is None else f", tvm.target.Target({literal(scopes.target)})"
    return f"with {context}{target}:"
