"""`reduce`: shrinks the module and the pipeline to a short file that shows the same fault on TVM alone."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from passlens.commands.common import Answer, Inputs, ReportFlags
from passlens.commands.streams import tell
from passlens.passes.engine import interpreters
from passlens.passes.engine.listener import Listener
from passlens.passes.engine.live import LiveEngine
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import Source
from passlens.passes.inputs.tasks import named_files
from passlens.passes.protocol.kinds import MODEL_FORMATS, Phase, SourceFormat
from passlens.passes.protocol.records import Activity
from passlens.passes.trace import BadInput
from passlens.passes.trace.files import refuse_to_replace
from passlens.passes.workflows.recording import Recording
from passlens.passes.workflows.reduce.case_file import CaseFile, WrittenCase
from passlens.passes.workflows.reduce.faults import FaultKind
from passlens.passes.workflows.reduce.reduction import Reduction
from passlens.passes.workflows.reduce.scripts import is_script, reduce_failure, write_case
from passlens.passes.workflows.reduce.search import FaultyCase
from passlens.viz.reports import reduce as words
from passlens.viz.reports.json.reduce import ReduceReport, reduce_report


def _check_output(output: Path, inputs: set[Path]) -> None:
    if output.suffix != ".py":
        raise BadInput(f"the reduced case is Python. Name it {output.stem}.py.")
    if not output.parent.is_dir():
        raise BadInput(f"cannot write {output}: there is no folder {output.parent}.")
    refuse_to_replace(output, inputs)


def reduce(
    inputs: Inputs,
    flags: ReportFlags,
    output: Path,
    keep: str | None,
    pattern: str | None,
    step: str | None,
    function: str | None,
    budget: float,
    arguments: tuple[str, ...] = (),
) -> Answer[ReduceReport]:
    [source], options = inputs.sources, inputs.options
    _check_output(output, named_files([source], options))
    if function:
        raise BadInput("reduce finds the function by itself. Leave out --function.")
    if pattern and keep not in (None, FaultKind.MISS):
        raise BadInput("--pattern chooses a miss, so it goes with --keep miss only.")
    kinds = [FaultKind.MISS] if pattern else [FaultKind(keep)] if keep else [*FaultKind]
    keeps_failure = FaultKind.FAILURE in kinds and step is None
    if arguments and not (keeps_failure and source.format is SourceFormat.PYTHON):
        raise BadInput("further arguments are for a script, of which only a failure can be kept.")
    with inputs.listening() as listener:
        work = _Work(source, options, output, budget, listener)
        done = work.on_failure([*arguments]) if keeps_failure and (arguments or is_script(source, options)) else None
        if arguments and not done:
            raise BadInput(f"{source.shown} shows no fault to keep: no pass fails.")
        try:
            done = done or work.on_source(kinds, pattern, step)
        except BadInput:
            if not (keeps_failure and source.format in MODEL_FORMATS and (done := work.on_failure([]))):
                raise
    summary, written = done

    def print_text(file: TextIO) -> None:
        print(*words.closing_lines(summary, written, output), sep="\n", file=file)

    return Answer(int(not written.is_confirmed), lambda: reduce_report(summary, written, output), print_text)


@dataclass
class _Work:
    source: Source
    options: Options
    output: Path
    budget: float
    listener: Listener

    def _checking(self, recording: Recording) -> str:
        """The interpreter in which the file is checked."""
        self.listener.progress(Activity(Phase.CHECKING, str(self.output)))
        return interpreters.interpreter(recording.trace.dialect, self.options.python, self.listener)

    def on_failure(self, arguments: list[str]) -> tuple[words.Summary, WrittenCase] | None:
        """Of a script, or of an importer."""
        if not (reduced := reduce_failure(self.source, arguments, self.options, self.budget, self.listener)):
            return None
        refuse_to_replace(self.output, reduced.recording.files)
        summary, python = words.summary_of_failure(reduced), self._checking(reduced.recording)
        tell(f"Keeping: {summary.message}")
        return (
            summary,
            write_case(reduced, self.source, words.file_heading(summary, None), python, self.output),
        )

    def on_source(
        self, kinds: list[FaultKind], pattern: str | None, step: str | None
    ) -> tuple[words.Summary, WrittenCase]:
        sizes: set[tuple[int, int]] = set()

        def progress(case: FaultyCase, tried: int) -> None:
            if case.size not in sizes:
                tell(f"Down to {words.size_line(case)}." if sizes else f"Reducing {words.whole_size_line(case)}.")
                sizes.add(case.size)
            self.listener.progress(Activity(Phase.REDUCING, f"candidate {tried}. Ctrl-C writes the best so far."))

        with LiveEngine() as engine:
            reduction = Reduction(self.source, self.options, self.listener, engine, progress)
            original = reduction.original(kinds, pattern, step)
            refuse_to_replace(self.output, reduction.files_read)
            tell(f"Keeping: {words.fault_line(original)}")
            result = reduction.reduced(original, self.budget)
        refuse_to_replace(self.output, reduction.files_read)  # a candidate may have taken a pass to further imports
        summary, python = words.summary_of(result), self._checking(original.recording)
        heading = words.file_heading(summary, self.options.opt_level)
        return (
            summary,
            CaseFile(result.case, self.source, self.options, self.output).write(python, heading),
        )
