"""Writes an excerpt as text with made-up weights, and sees whether that text still raises."""

from __future__ import annotations

import itertools
import math
import os
import tempfile
from dataclasses import replace
from typing import Any, Sequence

from ...protocol.candidate import ModuleText
from ...protocol.failures import Reproducer
from ...protocol.ir import TINY_CONSTANT
from ...protocol.job import Job
from ..children import Death
from ..error_text import TVM_ERRORS
from ..module_text import arrays_of, as_text, with_values
from ..outside_calls import guard
from ..record.python_text import literal
from ..scopes import Scopes
from ..shrinking.parts import Shrinker
from ..shrinking.stages import Stage

MAX_OPERATORS = 40
MAX_TEXT = 40_000


def reproducer_of(shrunk: Shrinker, job: Job) -> Reproducer | None:
    """None if the module cannot be printed, or if it came as data and its text would run code."""
    dialect, trials = shrunk.dialect, shrunk.trials

    def printed() -> tuple[ModuleText, list[Any]]:
        text, arrays = as_text(shrunk.module(), dialect)
        constants = [
            constant if math.prod(constant.shape) <= TINY_CONSTANT else replace(constant, draw=constant.made_up(number))
            for number, constant in enumerate(text.constants)
        ]
        return ModuleText(text.text, constants), arrays

    def written() -> ModuleText | None:
        try:
            mod = shrunk.module()
            is_safe = not guard.is_on or (dialect.prints_safely(mod) and not guard.first_in(mod))
            return with_values(*printed()) if is_safe else None
        except TVM_ERRORS:  # TVM cannot print every broken module
            return None

    def read_back() -> Any:
        text, arrays = printed()
        path = os.path.join(tempfile.mkdtemp(dir=job.scratch), "excerpt.py")
        return dialect.read_back(text.text, arrays_of(text, arrays), path)

    text = trials.budget.in_child(written)
    if text is None or isinstance(text, Death) or len(text.text) > MAX_TEXT:
        return None
    reproducer = Reproducer(text, shrunk.operators, trials.raises_at_any_cost(read_back))
    _add_statements(reproducer, trials.stages)
    return reproducer


def _add_statements(reproducer: Reproducer, stages: Sequence[Stage]) -> None:
    for heading, group in itertools.groupby(stages, lambda stage: _with_statement(stage.scopes)):
        reproducer.statements.append(heading)
        for stage in group:
            if (code := stage.statement()) is None:
                reproducer.unwritten.append(stage.name)
                reproducer.statements.append("    ...  # a pass that passlens cannot write as Python")
                continue
            reproducer.statements.append(f"    {code.text}")
            reproducer.imports += [line for line in code.imports if line not in reproducer.imports]
            reproducer.own_names.update(code.own_names)


def _with_statement(scopes: Scopes) -> str:
    given = ((key, literal(value)) for key, value in scopes.settings.items() if key == "opt_level" or len(value))
    context = f"tvm.transform.PassContext({', '.join(f'{key}={text}' for key, text in given if text)})"
    target = "" if scopes.target is None else f", tvm.target.Target({literal(scopes.target)})"
    return f"with {context}{target}:"
