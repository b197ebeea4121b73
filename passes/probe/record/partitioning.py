"""A partitioning function, such as `partition_for_cmsisnn`, as one pass whose inner passes are the steps."""

from __future__ import annotations

import functools
import inspect
from collections import Counter
from contextlib import ExitStack
from types import FrameType
from typing import Any, Callable

import tvm

from ...protocol.job import PartitionFunction, SourcesTask
from .. import compat
from ..dialect import Dialect
from ..patterns.replay import Enclosing
from ..scopes import Scopes
from .instrument import PassListener
from .listening import hear_passes
from .recorder import Recorder


def partition_of(task: SourcesTask, dialect: Dialect) -> PartitionFunction | None:
    """The user's function, or else that of the back end whose table was named."""
    if task.partition or task.has_rival_table or not isinstance(task.table, str):
        return task.partition
    return dialect.shipped_partition(task.table)


def arguments_for(function: Callable[..., Any]) -> dict[str, Any]:
    """Many such functions require the weights, which are bound already."""
    params = inspect.signature(function).parameters.get("params")
    return {"params": {}} if params and params.default is params.empty else {}


class _Catcher:
    """Keeps the input of one run of a pass."""

    def __init__(self, name: str, earlier_runs: int) -> None:
        self.name, self.earlier_runs = name, earlier_runs
        self.mod: Any = None

    def is_listening(self) -> bool:
        return self.mod is None

    def before_pass(self, mod: Any, info: Any, caller: FrameType | None) -> None:
        if str(info.name) == self.name:
            self.mod = None if self.earlier_runs else compat.copy_module(mod)
            self.earlier_runs -= 1

    def after_pass(self, mod: Any, info: Any) -> None:
        pass


def as_pass(recorder: Recorder, name: str, function: Callable[..., Any]) -> Any:
    def call(mod: Any, listener: PassListener) -> Any:
        with ExitStack() as stack:
            hear_passes(listener, stack)  # the function may open contexts of its own
            with tvm.transform.PassContext(**recorder.job.sources_task.callers_own_context):
                return function(compat.copy_module(mod), **arguments_for(function))

    def input_of(pass_name: str, earlier_runs: int, mod: Any) -> Any:
        call(mod, catcher := _Catcher(pass_name, earlier_runs))
        return catcher.mod

    def run(mod: Any, _: Any) -> Any:
        scopes = Scopes.current()
        runs: Counter[str] = Counter()

        def enclosing(pass_name: str) -> Enclosing:
            runs[pass_name] += 1
            return Enclosing(name, mod, scopes, functools.partial(input_of, pass_name, runs[pass_name] - 1))

        recorder.enclosing = enclosing
        try:
            result = call(mod, recorder)
        finally:
            recorder.enclosing = None
        result = result[0] if isinstance(result, tuple) and result else result  # with the back end's configuration
        if not isinstance(result, tvm.IRModule):
            raise TypeError(f"{name} must return a module, and returned a {compat.class_name(result)}")
        return result

    the_pass = tvm.transform.module_pass(run, opt_level=0, name=name)
    recorder.known.treat_as_pipeline(the_pass)
    return the_pass
