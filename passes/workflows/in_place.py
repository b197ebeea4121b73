"""Records the passes that this very process runs."""

from __future__ import annotations

import dataclasses
import importlib
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from passlens.passes.engine.fork import fork_probe, require_fork
from passlens.passes.engine.interpreters import is_installed_here
from passlens.passes.engine.listener import Listener
from passlens.passes.engine.process import ProbeWatch
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.job import Job, ScriptTask
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput, DialectName, Trace
from passlens.passes.trace.files import naming_a_full_disk, temporary_folder
from passlens.passes.workflows.assembly import Assembler
from passlens.passes.workflows.recording import Recording, StepListener


def imported_dialects() -> list[DialectName]:
    return [dialect for dialect in DialectName if f"tvm.{dialect}" in sys.modules]


def hold_hooks(stack: ExitStack) -> None:
    """Held around many recordings, it keeps a PassContext that stays open between them from noticing each."""
    from passlens.passes.probe.record import listening

    listening.hold_hooks(stack)


class InPlace:
    """Listens from its creation until `close`. Which dialect the passes are of shows only when they run."""

    def __init__(self, options: Options, plan: Plan) -> None:
        require_fork()
        known = imported_dialects() or DialectName
        dialects = [each for each in ([options.dialect] if options.dialect else known) if is_installed_here(each)]
        if not dialects:
            raise BadInput(f"{sys.executable} has no TVM with {str(options.dialect or 'Relay or Relax').title()}.")
        for dialect in dialects:
            importlib.import_module(f"tvm.{dialect}")
        from passlens.passes.probe.record import in_place

        self._options, plan = options, dataclasses.replace(plan, explains_at_once=False)
        with ExitStack() as stack:
            self._recorders = []
            for dialect in dialects:
                scratch = stack.enter_context(temporary_folder())
                job = Job(
                    ScriptTask([]),
                    dialect,
                    plan,
                    options.fix_seconds,
                    options.timeout,
                    os.getpid(),
                    str(Path(scratch, "records")),
                    scratch,
                )
                self._recorders.append(in_place.start(job, stack))
            self.close = stack.pop_all().close

    def recording(self, shown: str) -> Recording | None:
        """Ends the listening. None if no pass ran."""
        from passlens.passes.probe.record import in_place

        for each in self._recorders:
            each.stop_listening()
        recorder, *others = sorted(self._recorders, key=lambda each: -each.step_count)
        if not recorder.step_count:
            return None
        notes = [
            f"Passes also ran on {each.job.dialect.title()}; they are left out." for each in others if each.step_count
        ]
        job, log = recorder.job, Path(recorder.job.scratch, "log")
        assembler = Assembler(Trace(job.dialect, "", shown, notes=notes), Listener(), StepListener(), job)
        watch = ProbeWatch(sys.executable, assembler, self._options, [], is_script=False)
        with naming_a_full_disk():
            watch.follow(fork_probe(lambda: in_place.finish(recorder), job, log), job.channel, log)
        return assembler.finished()
