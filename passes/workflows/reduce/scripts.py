"""Reduces the failure of a script or of an importer, where no list of passes can be run on a candidate.

The engine's own search for the cause leaves an excerpt, and that is written out.
"""

from __future__ import annotations

import ast
import subprocess
import textwrap
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from passlens.passes.analysis.failures.failure import Failure
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.engine.listener import Listener
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import Source
from passlens.passes.protocol.failures import Reproducer
from passlens.passes.protocol.job import FAILURE_SHARE
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput, DialectName
from passlens.passes.trace.files import write_atomically
from passlens.passes.trace.module_python import script_of
from passlens.passes.trace.sharing import Redactor
from passlens.passes.workflows.recording import Recording
from passlens.passes.workflows.reduce import texts
from passlens.passes.workflows.reduce.case_file import HAS_FAULT, WrittenCase, docstring, run_case, weights_line
from passlens.passes.workflows.reduce.user_code import UserCode
from passlens.passes.workflows.runner import Runner

_BUILDS = ("tvm.compile", "relax.build", "relay.build", "relay.vm.compile")
_RAISES = (
    "import runpy, sys\ntry: runpy.run_path(sys.argv.pop())\n"
    f"except Exception as error: sys.exit({HAS_FAULT} * (type(error).__name__ == {{!r}}))"
)


@dataclass
class ReducedFailure:
    recording: Recording
    failure: Failure
    reproducer: Reproducer


def is_script(source: Source, options: Options) -> bool:
    """A Python file that builds a module itself, or for which neither it nor the command line has a pipeline."""
    has_pipeline = options.passes is not None or options.patterns or options.partition or options.table_object
    if source.format is not SourceFormat.PYTHON or source.objects or source.name or has_pipeline:
        return False
    with suppress(SyntaxError, ValueError):
        code = UserCode(source)
        own = [statement for statement in code.statements if not _imports_from_tvm(statement)]
        return not code.binds(own) & ({"passes"} if any(map(_builds, own)) else {"passes", "patterns", "*"})
    return False


def _builds(statement: ast.stmt) -> bool:
    """Whether it does so as the file loads."""
    is_run = isinstance(statement, ast.Expr | ast.Assign | ast.With)
    return is_run and any(
        isinstance(node, ast.Call) and ast.unparse(node.func) in _BUILDS for node in ast.walk(statement)
    )


def _imports_from_tvm(statement: ast.stmt) -> bool:
    """Such as `from tvm.relax.dpl import *`, which brings no pipeline."""
    if not isinstance(statement, ast.ImportFrom):
        return False
    return statement.names[0].name == "*" and (statement.module or "").partition(".")[0] == "tvm"


def reduce_failure(
    source: Source, arguments: list[str], options: Options, seconds: float, listener: Listener
) -> ReducedFailure | None:
    """None if the script has no pass that fails, or if the model is imported."""
    runner = Runner(replace(options, fix_seconds=max(seconds, 1) / FAILURE_SHARE), Plan(only_excerpt=True), listener)
    is_model = source.format is not SourceFormat.PYTHON
    recording = runner.record([source]) if is_model else runner.record_script([str(source.path), *arguments])
    if recording.interrupted:
        raise KeyboardInterrupt
    failures = TraceAnalysis(recording.trace).failures.values()
    failure = next((own for own in failures if (own.step.failed_import if is_model else own.step.diagnosis)), None)
    if failure is None:
        return None
    if not (reproducer := failure.diagnosis.reproducer):
        why = (
            "only an ONNX file can be cut"
            if is_model and source.format is not SourceFormat.ONNX
            else "no small part of its module fails alike"
        )
        raise BadInput(f"{failure.the_pass[1].name} fails on {source.shown}, but {why}. `passlens info` says more.")
    return ReducedFailure(recording, failure, reproducer)


def write_case(reduced: ReducedFailure, source: Source, summary: str, python: str, output: Path) -> WrittenCase:
    """Writes the file, and runs it to confirm that it fails."""
    reproducer, dialect = reduced.reproducer, reduced.recording.trace.dialect
    redactor, own_code = Redactor([str(source.path.absolute())]), _own_code(source, reproducer)
    script = redactor.from_module(script_of(dialect, reproducer, own_code))
    own_constants = _own_constants(reproducer, dialect)

    def save(is_confirmed: bool) -> None:
        promise = "fails while the fault is there" if is_confirmed else "DID NOT SHOW THE FAULT on TVM alone"
        lines = [*redactor.from_message(summary).splitlines(), "", f"This file {promise}."]
        head = docstring([*lines, weights_line(own_constants, bool(reproducer.stored), has_copied_code=bool(own_code))])
        write_atomically(output, f"{head}\n\n{script}".encode(errors="replace"))

    save(is_confirmed=True)
    is_confirmed = False
    with suppress(subprocess.TimeoutExpired):
        status = run_case(python, _RAISES.format(reduced.failure.diagnosis.error_type), output).returncode
        is_confirmed = (
            status == reduced.recording.death if reduced.failure.diagnosis.has_crashed else status == HAS_FAULT
        )
    if not is_confirmed:
        save(is_confirmed=False)
    return WrittenCase(
        is_confirmed,
        own_constants,
        is_json=bool(reproducer.stored),
        needs=[],
        data=None,
        unwritten=(*reproducer.unwritten,),
    )


def _own_code(source: Source, reproducer: Reproducer) -> list[str]:
    if not reproducer.own_names:
        return []
    code = UserCode(source)
    statements = code.needed_by(reproducer.own_names)
    imports = [code.text_of(own) for own in statements if isinstance(own, ast.Import | ast.ImportFrom)]
    rest = [
        textwrap.dedent(code.text_of(own)) for own in statements if not isinstance(own, ast.Import | ast.ImportFrom)
    ]
    return ["\n".join(imports), *rest] if imports else rest


def _own_constants(reproducer: Reproducer, dialect: DialectName) -> int:
    scalars = [] if reproducer.is_onnx else texts.learnt_scalars(reproducer.module.text, dialect)
    return reproducer.own_constants + len(scalars)
