"""`reduce`: shrinks the module and the pipeline to a short file that shows the same fault on TVM alone."""

from __future__ import annotations

from pathlib import Path
from typing import TextIO

from passlens.commands.common import Inputs, Outcome, ReportFlags
from passlens.commands.streams import tell
from passlens.passes.engine import interpreters
from passlens.passes.engine.live import LiveEngine
from passlens.passes.inputs.tasks import named_files
from passlens.passes.protocol.kinds import Phase
from passlens.passes.protocol.records import Activity
from passlens.passes.trace import BadInput
from passlens.passes.trace.files import refuse_to_replace
from passlens.passes.workflows.reduce.case_file import CaseFile
from passlens.passes.workflows.reduce.faults import FaultKind
from passlens.passes.workflows.reduce.reduction import Reduction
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
) -> Outcome[ReduceReport]:
    [source], options = inputs.sources, inputs.options
    _check_output(output, named_files([source], options))
    if function:
        raise BadInput("reduce finds the function by itself. Leave out --function.")
    if pattern and keep not in (None, FaultKind.MISS):
        raise BadInput("--pattern chooses a miss, so it goes with --keep miss only.")
    kinds = [FaultKind.MISS] if pattern else [FaultKind(keep)] if keep else [*FaultKind]
    sizes: set[tuple[int, int]] = set()
    with inputs.listening() as listener, LiveEngine() as engine:

        def progress(case: FaultyCase, tried: int) -> None:
            if case.size not in sizes:
                tell(f"Down to {words.size_line(case)}." if sizes else f"Reducing {words.whole_size_line(case)}.")
                sizes.add(case.size)
            listener.progress(Activity(Phase.REDUCING, f"candidate {tried}. Ctrl-C writes the best so far."))

        reduction = Reduction(source, options, listener, engine, progress)
        original = reduction.original(kinds, pattern, step)
        refuse_to_replace(output, reduction.files_read)
        tell(f"Keeping: {words.fault_line(original)}")
        result = reduction.reduced(original, budget)
        refuse_to_replace(output, reduction.files_read)  # a candidate may have taken a pass to further imports
        listener.progress(Activity(Phase.CHECKING, str(output)))
        python = interpreters.interpreter(original.recording.trace.dialect, options.python, listener)
        written = CaseFile(result.case, source, options, output).write(python, words.summary(result, options.opt_level))

    def print_text(file: TextIO) -> None:
        print(*words.closing_lines(result, written, output), sep="\n", file=file)

    status = int(not written.is_confirmed)
    return Outcome(result.case.recording, status, lambda: reduce_report(result, written, output), print_text)
