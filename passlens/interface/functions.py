"""The interface's functions. Each checks its arguments, runs its command's code, and returns a typed result.

`mod` is one of TVM's modules, functions or expressions, a `(mod, params)` pair, or the path of a source.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from passlens.commands.boundaries import boundaries as boundaries_command
from passlens.commands.check import check as check_command
from passlens.commands.common import Inputs, ReportFlags
from passlens.commands.coverage import coverage as coverage_command
from passlens.commands.diff import diff as diff_command
from passlens.commands.explain import explain as explain_command
from passlens.commands.info import info as info_command
from passlens.commands.reduce import reduce as reduce_command
from passlens.commands.streams import tell
from passlens.commands.suggest import suggest as suggest_command
from passlens.commands.verify import verify as verify_command
from passlens.interface.arguments import (
    FilePath,
    Settings,
    checked_number,
    checked_verify_options,
    inputs_of,
    options_of,
    require_names,
    require_type,
    step_text,
)
from passlens.interface.results import (
    BoundariesResult,
    CheckResult,
    CoverageResult,
    DiffResult,
    ExplainResult,
    ReduceResult,
    Result,
    SuggestResult,
    TraceResult,
    VerifyResult,
)
from passlens.passes.analysis.patterns.unseen_tables import unseen_tables
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.boundaries import FixScope
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput
from passlens.passes.workflows.in_place import InPlace
from passlens.passes.workflows.recording import Recording
from passlens.passes.workflows.reduce.faults import FaultKind
from passlens.viz.diagram.view import ViewKind, ViewRequest
from passlens.viz.page import browser

if TYPE_CHECKING:
    from typing_extensions import Unpack

ResultT = TypeVar("ResultT", bound=Result)
FLAGS = ReportFlags(as_json=True)  # a result has all that the JSON has
EVERYTHING = Plan(explains=True, pass_fixes=FixScope())  # a trace may be saved and asked later, with no engine


@overload
def explain(
    mod: Any, patterns: Any = None, passes: Any = None, *, op: str | None = None, boundaries: Literal[False] = False,
    step: str | int | None = None, function: str | None = None, **settings: Unpack[Settings],
) -> ExplainResult: ...  # fmt: skip
@overload
def explain(
    mod: Any, patterns: Any = None, passes: Any = None, *, op: str | None = None, boundaries: Literal[True],
    step: str | int | None = None, function: str | None = None, **settings: Unpack[Settings],
) -> BoundariesResult: ...  # fmt: skip
@overload
def explain(
    mod: Any, patterns: Any = None, passes: Any = None, *, op: str | None = None, boundaries: bool,
    step: str | int | None = None, function: str | None = None, **settings: Unpack[Settings],
) -> ExplainResult | BoundariesResult: ...  # fmt: skip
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
) -> ExplainResult | BoundariesResult:
    """Says why patterns did not match.

    With `op`, says why that operator is not offloaded, fused or folded. With `boundaries`, says why fused functions and
    regions end where they do.
    """
    require_names(op=op, function=function)
    require_type("boundaries", boundaries, int, "True or False")
    inputs, at = inputs_of({"mod": _unwrapped(mod)}, passes, patterns, settings), step_text(step)

    def view(analysis: TraceAnalysis) -> ViewRequest:
        if analysis.pattern_steps and not boundaries:
            return ViewRequest(ViewKind.EXPLAIN, at, function=function)
        return ViewRequest(
            ViewKind.BOUNDARIES if analysis.pass_reports.goals else ViewKind.GRAPH, at, function=function
        )

    if boundaries:
        return BoundariesResult(boundaries_command(inputs, FLAGS, at, function, op), view)
    return ExplainResult(explain_command(inputs, FLAGS, at, function, op), view)


def trace(mod: Any, passes: Any = None, patterns: Any = None, **settings: Unpack[Settings]) -> TraceResult:
    """Runs the passes one at a time, and lists the steps as `passlens info` does."""
    return _steps(inputs_of({"mod": _unwrapped(mod)}, passes, patterns, settings).record(EVERYTHING))


def coverage(
    mod: Any,
    patterns: Any = None,
    passes: Any = None,
    *,
    base: Any = None,
    base_patterns: FilePath | None = None,
    at_least: float | None = None,
    step: str | int | None = None,
    function: str | None = None,
    **settings: Unpack[Settings],
) -> CoverageResult:
    """Says what is offloaded, and why the rest is on the host.

    `base` is another module to compare with, and `base_patterns` the file or name of another table. If less than
    `at_least` percent of the operators are offloaded, `exit_status` is 1.
    """
    require_names(function=function)
    require_type("base_patterns", base_patterns, str | os.PathLike | None, "a file's path, or a table's name")
    if at_least is not None and (at_least := checked_number("at_least", at_least, float)) > 100:
        raise BadInput(f"`at_least` is a percentage, and is {at_least:g}.")
    modules = {"mod": _unwrapped(mod)} if base is None else {"base": base, "mod": mod}
    inputs = inputs_of(modules, passes, patterns, settings, base_patterns=base_patterns and os.fspath(base_patterns))
    return CoverageResult(coverage_command(inputs, FLAGS, step_text(step), function, at_least), _whole_trace)


def check(
    file: FilePath = "passlens.toml",
    *,
    update: bool = False,
    strict: bool = False,
    jobs: int | None = None,
    timeout: float | None = None,
) -> CheckResult:
    """Holds the models that the file lists against their baseline. With `update`, writes this run as the baseline."""
    require_type("file", file, str | os.PathLike, "the path of a passlens.toml")
    overrides = {
        "timeout": timeout and checked_number("timeout", timeout, float),
        "python": os.environ.get("PASSLENS_PYTHON"),
    }
    given = {name: value for name, value in overrides.items() if value}
    flags, jobs = ReportFlags(strict=strict), jobs and checked_number("jobs", jobs, int)
    return CheckResult(check_command(os.fspath(file), flags, given, update, jobs, shows_progress=False))


def suggest(
    mod: Any,
    patterns: Any = None,
    passes: Any = None,
    *,
    nodes: str | Sequence[str] | None = None,
    target: str | None = None,
    step: str | int | None = None,
    function: str | None = None,
    **settings: Unpack[Settings],
) -> SuggestResult:
    """Writes patterns for what the host runs most, or one pattern for `nodes`, and counts their matches on TVM."""
    require_names(target=target, function=function)
    if not (nodes is None or isinstance(nodes, str)):
        require_type("nodes", nodes, Sequence, 'a list of names such as ["%12", "%13"]')
        for name in nodes:
            require_type("nodes", name, str, "a list of names")
        nodes = ",".join(nodes)
    inputs = inputs_of({"mod": _unwrapped(mod)}, passes, patterns, settings)
    return SuggestResult(suggest_command(inputs, FLAGS, step_text(step), function, nodes, target), _whole_trace)


def diff(
    a: Any, b: Any = None, *, step: str | int | None = None, function: str | None = None, **settings: Unpack[Settings]
) -> DiffResult:
    """Compares two modules, or one `step` of a trace with the step before."""
    require_names(function=function)
    inputs = inputs_of({"a": _unwrapped(a)} if b is None else {"a": a, "b": b}, None, None, settings)
    at = step_text(step)
    view = ViewRequest(ViewKind.DIFF, at if b is None else None, function=function)
    return DiffResult(diff_command(inputs, FLAGS, at, function), lambda _: view)


def verify(
    mod: Any,
    passes: Any = None,
    patterns: Any = None,
    *,
    seed: int = 0,
    data: FilePath | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    **settings: Unpack[Settings],
) -> VerifyResult:
    """Finds the first pass and node that change the results. `data` is an .npz file of inputs."""
    if isinstance(mod, Result):
        raise BadInput("a result holds no weights, so it cannot be executed. Give the module and its passes.")
    numeric = checked_verify_options(seed, data, rtol, atol)
    inputs = inputs_of({"mod": mod}, passes, patterns, settings, verify_options=numeric)
    return VerifyResult(verify_command(inputs, FLAGS, None, None), lambda _: ViewRequest(ViewKind.NUMBERS))


def reduce(
    mod: Any,
    passes: Any = None,
    patterns: Any = None,
    *,
    output: FilePath,
    keep: Literal["failure", "numbers", "finding", "miss"] | None = None,
    pattern: str | None = None,
    step: str | int | None = None,
    budget: float = 600,
    seed: int = 0,
    data: FilePath | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    **settings: Unpack[Settings],
) -> ReduceResult:
    """Shrinks the module and the pipeline, and writes a Python file that shows the same fault on TVM alone.

    The file must hold the code of the passes and of the table. So give passes by name and the table as a file or a
    name, or give as `mod` a Python file that defines them.
    """
    if isinstance(mod, Result):
        raise BadInput("a result holds no weights and no passes, so it cannot be reduced. Give the module.")
    require_names(pattern=pattern)
    require_type("output", output, str | os.PathLike, "the path of a .py file")
    if keep is not None and keep not in [*FaultKind]:
        raise BadInput(f"`keep` must be one of {', '.join(FaultKind)}, and is {keep!r}.")
    numeric = checked_verify_options(seed, data, rtol, atol)
    inputs = inputs_of({"mod": mod}, passes, patterns, settings, verify_options=numeric)
    objects = inputs.sources[0].objects
    if inputs.options.table_object is not None or (objects and objects["passes"]):
        raise BadInput(
            "reduce writes a file that runs by itself, and cannot write out a pass or a table that is an object. "
            'Give passes by name, as in "FoldConstant", and the table as a file; or give a Python file as `mod`.'
        )
    seconds = checked_number("budget", budget, float)
    return ReduceResult(reduce_command(inputs, FLAGS, Path(output), keep, pattern, step_text(step), None, seconds))


@overload
def show(mod: ResultT, **settings: Unpack[Settings]) -> ResultT: ...
@overload
def show(mod: Any, **settings: Unpack[Settings]) -> TraceResult: ...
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
        self._trace: TraceResult | None = None
        self._why_no_trace = "the trace is there once the `with` block has ended."

    def __enter__(self) -> RecordedBlock:
        self._recorder = InPlace(self._options, EVERYTHING)
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        try:
            self._trace = trace_of(self._recorder.recording("record()"))
            self._why_no_trace = "no pass ran on a Relay or Relax module inside `record()`, so there is no trace."
        finally:
            self._recorder.close()

    @property
    def trace(self) -> TraceResult:
        """The recorded steps, once the block has ended. They are there also if the block raised."""
        if self._trace is None:
            raise BadInput(self._why_no_trace)
        return self._trace


def trace_of(recording: Recording | None) -> TraceResult | None:
    if recording is None:
        return None
    recording.trace.notes += unseen_tables(recording.trace)
    return _steps(recording)


def _steps(recording: Recording) -> TraceResult:
    return TraceResult(info_command(Inputs([], Options(), recording), FLAGS), _whole_trace)


def _whole_trace(analysis: TraceAnalysis) -> ViewRequest:
    return ViewRequest(ViewKind.DIFF) if analysis.first_comparison() else ViewRequest()


def _unwrapped(mod: Any) -> Any:
    return mod._recording if isinstance(mod, Result) else mod
