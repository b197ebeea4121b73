"""A partitioning function, such as `partition_for_cmsisnn`, as one pass whose inner passes are the steps."""

from __future__ import annotations

import inspect
from contextlib import ExitStack
from typing import Any, Callable

import tvm

from ...protocol.job import PartitionFunction, SourcesTask
from ..compat import class_name
from ..dialect import Dialect
from .listening import listen_everywhere
from .recorder import Recorder


def partition_of(task: SourcesTask, dialect: Dialect) -> PartitionFunction | None:
    """The user's function, or else that of the back end whose table was named."""
    return task.partition or (dialect.shipped_partition(task.table) if isinstance(task.table, str) else None)


def arguments_for(function: Callable[..., Any]) -> dict[str, Any]:
    """Many such functions require the weights, which are bound already."""
    params = inspect.signature(function).parameters.get("params")
    return {"params": {}} if params and params.default is params.empty else {}


def as_pass(recorder: Recorder, name: str, function: Callable[..., Any]) -> Any:
    def run(mod: Any, _: Any) -> Any:
        with ExitStack() as stack:
            listen_everywhere(recorder, stack)  # the function may open contexts of its own
            with tvm.transform.PassContext(**recorder.job.sources_task.callers_own_context):
                result = function(mod, **arguments_for(function))
        result = result[0] if isinstance(result, tuple) and result else result  # with the back end's configuration
        if not isinstance(result, tvm.IRModule):
            raise TypeError(f"{name} must return a module, and returned a {class_name(result)}")
        return result

    the_pass = tvm.transform.module_pass(run, opt_level=0, name=name)
    recorder.known.treat_as_pipeline(the_pass)
    return the_pass
