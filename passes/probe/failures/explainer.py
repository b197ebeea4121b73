"""Answers the app's question of why the last pass, build or importer failed."""

from __future__ import annotations

import platform
import sys
from contextlib import suppress
from typing import Callable

from ...protocol.failures import Diagnosis, Explained, Unfinished
from ...protocol.job import SourceFile
from ...protocol.kinds import Phase
from ...protocol.records import Activity
from ..children import CAN_FORK, Death, in_child
from ..models import NotImported
from ..record.recorder import Recorder
from ..shrinking.stages import FailedPipeline
from ..shrinking.trials import Budget, OutOfBudget
from .diagnosis import explain_pipeline
from .importers.unimported import UnimportedModel, unimported_model
from .standby import Standby

HUNG_AFTER = 10  # times the longest trial


class FailureExplainer:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.snapshots, self.channel = recorder, recorder.snapshots, recorder.channel
        self._unimported: UnimportedModel | None = None

    def report_import(self, error: NotImported, source: SourceFile) -> bool:
        """Makes the importer a step that failed. False if the file's own graph cannot be read."""
        self._unimported = unimported_model(error, source, self.recorder.job.sources_task.shapes, self.snapshots)
        return self._unimported is not None

    def stand_by(self, serve_one: Callable[[], object]) -> None:
        """From now on, if a script's pass crashes the engine, a fork from before that pass calls `serve_one`."""
        script, standby = self.recorder.script, Standby(self.channel)

        def take_over(pipeline: Callable[..., FailedPipeline]) -> None:
            script.failed = pipeline(has_crashed=True)
            self.recorder.threads.move_home()
            serve_one()

        if CAN_FORK and self.recorder.job.fix_seconds:
            script.around_call = lambda name, pipeline: standby.during(name, lambda: take_over(pipeline))

    def explain(self, pipeline: FailedPipeline | None) -> Explained | None:
        """The search runs in a child, so that the user's state stays as it is."""
        job, unimported = self.recorder.job, self._unimported

        def search() -> Explained | None:
            explained = Explained(Diagnosis(environment=_environment(), unfinished=Unfinished.PLACE))
            budget = Budget(job.failure_seconds)
            with self.channel.reporting_faults("looking for the cause of an error"):
                # A variation may cut a weight down to a constant that is tiny enough to be stored.
                with suppress(OutOfBudget), self.channel.muted():
                    if pipeline:
                        explain_pipeline(pipeline, explained, self.snapshots, job, budget)
                    elif unimported:
                        unimported.explain(explained, budget)
                    explained.diagnosis.unfinished = None
                explained.diagnosis.trials = budget.trials
                return explained
            return None

        if not (pipeline or unimported):
            return None
        self.channel.send(Activity(Phase.LOCATING))
        explained = in_child(search, HUNG_AFTER * Budget(job.failure_seconds).trial_seconds)
        return None if isinstance(explained, Death) else explained


def _environment() -> str:
    loaded = (name for name in ("tvm_ffi", "numpy", "onnx") if hasattr(sys.modules.get(name), "__version__"))
    libraries = (f"{name} {sys.modules[name].__version__}" for name in loaded)
    return ", ".join([f"Python {platform.python_version()}", *libraries, f"{platform.system()} {platform.machine()}"])
