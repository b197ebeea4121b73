from __future__ import annotations

from pathlib import Path

from passes.engine import interpreters
from passes.engine.live import LiveEngine
from passes.engine.reducing.case_file import CaseFile
from passes.engine.reducing.faults import FaultKind
from passes.engine.reducing.reduction import Reduction
from passes.engine.reducing.search import FaultyCase
from passes.inputs.options import Options
from passes.inputs.sources import open_source
from passes.inputs.tasks import named_files
from passes.model import BadInput
from passes.model.files import refuse_to_replace
from passes.probe.protocol.kinds import Phase
from passes.probe.protocol.records import Activity
from viz.commands.common import listening, print_json
from viz.commands.streams import tell
from viz.reports import reduced as words


def _check_output(output: Path, inputs: set[Path]) -> None:
    if output.suffix != ".py":
        raise BadInput(f"the reduced case is Python. Name it {output.stem}.py.")
    if not output.parent.is_dir():
        raise BadInput(f"cannot write {output}: there is no folder {output.parent}.")
    refuse_to_replace(output, inputs)


def reduce(
    source: str,
    options: Options,
    output: Path,
    keep: str | None,
    pattern: str | None,
    step: str | None,
    function: str | None,
    budget: float,
    as_json_alone: bool,
) -> int:
    opened = open_source(source)
    _check_output(output, named_files([opened], options))
    if function:
        raise BadInput("reduce finds the function by itself. Leave out --function.")
    if pattern and keep not in (None, FaultKind.MISS):
        raise BadInput("--pattern chooses a miss, so it goes with --keep miss only.")
    kinds = [FaultKind.MISS] if pattern else [FaultKind(keep)] if keep else [*FaultKind]
    sizes: set[tuple[int, int]] = set()
    with listening() as listener, LiveEngine() as engine:

        def progress(case: FaultyCase, tried: int) -> None:
            if case.size not in sizes:
                tell(f"Down to {words.size_line(case)}." if sizes else f"Reducing {words.whole_size_line(case)}.")
                sizes.add(case.size)
            listener.progress(Activity(Phase.REDUCING, f"candidate {tried}. Ctrl-C writes the best so far."))

        reduction = Reduction(opened, options, listener, engine, progress)
        original = reduction.original(kinds, pattern, step)
        refuse_to_replace(output, reduction.files_read)
        tell(f"Keeping: {words.fault_line(original)}")
        result = reduction.reduced(original, budget)
        refuse_to_replace(output, reduction.files_read)  # a candidate may have taken a pass to further imports
        listener.progress(Activity(Phase.CHECKING, str(output)))
        python = interpreters.interpreter(original.recording.trace.dialect, options.python, listener)
        written = CaseFile(result.case, opened, options, output).write(python, words.summary(result, options.opt_level))
    if as_json_alone:
        print_json(words.reduced_json(result, written, output))
    else:
        print("\n".join(words.closing_lines(result, written, output)))
    return int(not written.is_confirmed)
