"""Records the passes that the calling process runs, for `passlens.record()` and the pytest plug-in."""

from __future__ import annotations

import dataclasses
import importlib
import sys
from contextlib import ExitStack

from passlens.passes.engine.interpreters import is_installed_here
from passlens.passes.engine.listener import Listener
from passlens.passes.engine.process import fork_probe, require_fork
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.job import Job, ScriptTask
from passlens.passes.protocol.plan import Plan
from passlens.passes.protocol.requests import Ping
from passlens.passes.trace import BadInput, DialectName, Trace
from passlens.passes.trace.files import naming_a_full_disk, temporary_folder
from passlens.passes.workflows.engine_run import EngineRun
from passlens.passes.workflows.recording import Recording, StepListener


def imported_dialects() -> list[DialectName]:
    return [dialect for dialect in DialectName if f"tvm.{dialect}" in sys.modules]


def hold_hooks(stack: ExitStack) -> None:
    """Keeps the hooks installed across many recordings, so that a PassContext that stays open is not disturbed."""
    from passlens.passes.probe.record import listening

    listening.hold_hooks(stack)


class InPlace:
    """Listens from its creation until `close`, with a recorder for each dialect that the passes may turn out to use."""

    def __init__(self, options: Options, plan: Plan) -> None:
        require_fork()
        known = imported_dialects() or DialectName
        dialects = [*filter(is_installed_here, [options.dialect] if options.dialect else known)]
        if not dialects:
            raise BadInput(f"{sys.executable} has no TVM with {str(options.dialect or 'Relay or Relax').title()}.")
        for dialect in dialects:
            importlib.import_module(f"tvm.{dialect}")
        from passlens.passes.probe import in_place

        plan = dataclasses.replace(plan, explains_at_once=False)
        with ExitStack() as stack:
            self._recorders = []
            for dialect in dialects:
                scratch = stack.enter_context(temporary_folder())
                job = Job(ScriptTask([]), dialect, plan, options.fix_seconds, options.timeout, scratch)
                self._recorders.append(in_place.start(job, stack))
            self.close = stack.pop_all().close

    def recording(self, shown: str) -> Recording | None:
        """Stops listening. Returns None if no pass ran."""
        from passlens.passes.probe import in_place

        for recorder in self._recorders:
            recorder.stop_listening()
        busiest, *others = sorted(self._recorders, key=lambda recorder: -recorder.step_count)
        if not busiest.step_count:
            return None
        job, left_out = busiest.job, [other.job.dialect for other in others if other.step_count]
        notes = [f"Passes also ran on {dialect.title()}; they are left out." for dialect in left_out]

        def requests(run: EngineRun) -> None:
            run.session.connect(fork_probe(job, lambda _: in_place.serve(busiest)))
            run.ask(Ping())  # the steps arrive with its answer
            run.follow_up()

        trace = Trace(job.dialect, "", shown, notes=notes)
        run = EngineRun(job, sys.executable, trace, Listener(), StepListener(), interrupts=[], is_script=False)
        with naming_a_full_disk():
            run.carry_out(requests)
        return run.assembler.finished()
