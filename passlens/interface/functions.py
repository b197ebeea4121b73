"""The interface. Each function runs its command's own code, on TVM's objects or on a file."""

from __future__ import annotations

import dataclasses
import functools
import numbers
import os
import sys
from types import TracebackType
from typing import TYPE_CHECKING, Any

from passlens.commands.diff import diff as diff_command
from passlens.commands.explain import explain as explain_command
from passlens.commands.info import info as info_command
from passlens.commands.streams import tell
from passlens.commands.verify import verify as verify_command
from passlens.interface.arguments import Given, Settings, checked_number, options_of, require_type
from passlens.interface.results import Command, Result
from passlens.passes.analysis.patterns.unseen_tables import unseen_tables
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.inputs.data import verify_options_of
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput
from passlens.passes.workflows.in_place import InPlace
from passlens.passes.workflows.recording import Recording
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.page import browser

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["BadInput", "RecordedBlock", "Result", "diff", "explain", "record", "show", "trace", "verify"]
EVERYTHING = Plan(explains=True, pass_fixes=FixScope())  # a trace may be saved and asked later, with no engine


def explain(
    mod: Any,
    patterns: Any = None,
    passes: Any = None,
    *,
    op: str | None = None,
    boundaries: bool = False,
    step: str | int | None = None,
    function: str | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Why patterns missed; with `op`, why that is not offloaded, fused or folded; with `boundaries`, why groups end."""
    _require_names(op=op, function=function)
    require_type("boundaries", boundaries, int, "True or False")
    given, at = Given({"mod": _opened(mod)}, passes, patterns, settings), _text(step)
    asked: dict[str, Any] = {
        "step": at,
        "function": function,
        "pattern": None,
        "op": op,
        "require": (),
        "boundaries": boundaries,
    }

    def request(analysis: TraceAnalysis) -> ViewRequest:
        is_of_table = analysis.pattern_steps and not boundaries
        kind = (
            ViewKind.EXPLAIN if is_of_table else ViewKind.BOUNDARIES if analysis.pass_reports.goals else ViewKind.GRAPH
        )
        return ViewRequest(kind, at, function=function)

    return Result(functools.partial(explain_command, "", given.options, record=given, **asked), given, request)


def trace(mod: Any, passes: Any = None, patterns: Any = None, **settings: Unpack[Settings]) -> Result:
    """Runs the passes one at a time. The fields are those of `passlens info`."""
    given = Given({"mod": _opened(mod)}, passes, patterns, settings)
    given(given.names, given.options, EVERYTHING, None)
    return _steps(given)


def diff(
    a: Any, b: Any = None, *, step: str | int | None = None, function: str | None = None, **settings: Unpack[Settings]
) -> Result:
    """Compares two modules, or one `step` of a trace with the step before."""
    _require_names(function=function)
    given, at = Given({"a": _opened(a)} if b is None else {"a": a, "b": b}, None, None, settings), _text(step)
    asked: dict[str, Any] = {"step": at, "function": function, "against": None}
    request = ViewRequest(ViewKind.DIFF, at if b is None else None, function=function)
    return Result(
        functools.partial(diff_command, given.names, given.options, record=given, **asked), given, lambda _: request
    )


def verify(
    mod: Any,
    passes: Any = None,
    patterns: Any = None,
    *,
    seed: int = 0,
    data: str | os.PathLike[str] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Finds the first pass and node that change the results. `data` is an .npz file of inputs."""
    if isinstance(mod, Result):
        raise BadInput("a result holds no weights, so it cannot be executed. Give the module and its passes.")
    given = Given({"mod": mod}, passes, patterns, settings)
    require_type("data", data, str | os.PathLike | None, "the path of an .npz file")
    rtol, atol = (
        None if limit is None else checked_number(name, limit, float)
        for name, limit in [("rtol", rtol), ("atol", atol)]
    )
    verify_options = verify_options_of(checked_number("seed", seed, int), os.fspath(data) if data else None, rtol, atol)
    given.options = dataclasses.replace(given.options, verify_options=verify_options)
    asked: dict[str, Any] = {"step": None, "function": None, "output": None}
    command = functools.partial(verify_command, given.names, given.options, record=given, **asked)
    return Result(command, given, lambda _: ViewRequest(ViewKind.NUMBERS))


def show(mod: Any, **settings: Unpack[Settings]) -> Result:
    """Draws a module, or a result. A notebook shows what this returns; elsewhere the page opens in a browser."""
    result = mod if isinstance(mod, Result) else trace(mod, **settings)
    if "ipykernel" not in sys.modules:
        page = result.save(browser.readable_folder() / "page.html")
        if not browser.open_file(page):
            tell(f"passlens: no browser opened. The page is {page}")
    return result


def record(**settings: Unpack[Settings]) -> RecordedBlock:
    """`with record() as recording:` records every pass that runs inside, on any thread, into `recording.trace`."""
    return RecordedBlock(options_of(settings))


class RecordedBlock:
    """What `record` returns."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._trace: Result | None = None
        self._lack = "the trace is there once the `with` block has ended."

    def __enter__(self) -> RecordedBlock:
        self._listening = InPlace(self._options, EVERYTHING)
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        try:
            self._trace = trace_of(self._listening.recording("record()"))
            self._lack = "no pass ran on a Relay or Relax module inside `record()`, so there is no trace."
        finally:
            self._listening.close()

    @property
    def trace(self) -> Result:
        """As `trace` returns it. It is also there after the block has raised."""
        if self._trace is None:
            raise BadInput(self._lack)
        return self._trace


def trace_of(recording: Recording | None) -> Result | None:
    if recording is None:
        return None
    recording.trace.notes += unseen_tables(recording.trace)
    return _steps(Given({"trace": recording}, None, None, {}))


def _steps(given: Given) -> Result:
    command: Command = functools.partial(info_command, "", given.options, step=None, function=None, record=given)
    return Result(command, given, lambda each: ViewRequest(ViewKind.DIFF) if each.first_comparison() else ViewRequest())


def _require_names(**names: str | None) -> None:
    for argument, name in names.items():
        require_type(argument, name, str | None, "a name")


def _text(step: str | int | None) -> str | None:
    require_type("step", step, str | numbers.Integral | None, 'a number, a path such as "4.3" or a pass\'s name')
    return None if step is None else str(step)


def _opened(mod: Any) -> Any:
    return mod._recording if isinstance(mod, Result) else mod
