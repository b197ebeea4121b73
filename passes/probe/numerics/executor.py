"""Answers `CompareNumbers` and `CompareWithModel` in a child, which is replaced if a kernel crashes it."""

from __future__ import annotations

import mmap
import pickle
import signal
import sys
from dataclasses import replace

from ...protocol.errors import BadInput
from ...protocol.numerics import Agreement, ModelCheck, Numbers, VerifyOptions
from ...protocol.requests import CompareNumbers, CompareWithModel
from ..children import Death, Worker
from ..dialects import load_backend
from ..snapshots import Snapshots
from .comparison import Comparison, FunctionCheck, Progress, cannot_execute, now_fails
from .inputs import Inputs
from .model_comparison import ImportCheck, ModelComparison, module_fails
from .model_copy import Copies
from .model_trials import not_checked
from .runner import Machine, Stage
from .signatures import Signature
from .storage import Store, return_large_blocks

MAX_CALL_DEPTH = 20_000  # Python frames
MAX_CRASHES = 3  # in one comparison
_PROGRESS_BYTES = 1 << 22
_SEVERITY = (Agreement.SAME, Agreement.UNCHECKED, Agreement.DIFFERS)


def _is_stopped(death: Death) -> bool:
    """By us, or for lack of memory."""
    return death.timeout is not None or death.status == -signal.SIGKILL


class Executor:
    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots
        self._machine: Machine | None = None
        self._worker = Worker(self._compare_in_child)
        self._modules_in_use: object = None

    def start(self, options: VerifyOptions, scratch: str) -> None:
        self._progress = mmap.mmap(-1, _PROGRESS_BYTES)  # shared with the child, to tell what it was doing if it dies
        with self._snapshots.channel.reporting_faults("executing"):
            modules, backend, store = self._snapshots.held, load_backend(self._snapshots.dialect.name), Store(scratch)
            self._inputs = Inputs(options, backend, store)
            if self._inputs.given and not options.is_for_a_part:
                signatures = (
                    Signature(module, name, backend) for module in modules.values() for name in module.functions
                )
                self._inputs.refuse_unknown_names({param.name for found in signatures for param in found.parameters})
            self._machine, self._copies = Machine(modules, backend, store), Copies(self._snapshots.dialect, scratch)

    def compare(self, request: CompareNumbers, timeout: float | None) -> Numbers:
        found = [
            replace(self._surviving_crashes(Comparison(request, names), timeout), function=names[1])
            for names in request.functions
        ]
        worst = max(found, key=lambda numbers: (_SEVERITY.index(numbers.verdict), numbers.error or 0))
        return replace(
            worst,
            errors={name: by_node for numbers in found for name, by_node in numbers.errors.items()},
            limits={name: by_node for numbers in found for name, by_node in numbers.limits.items()},
            is_built=all(numbers.is_built for numbers in found),
        )

    def _surviving_crashes(self, comparison: Comparison, timeout: float | None) -> Numbers:
        """After a crash in the interpreter, only builds. After one in the earlier module, tries other inputs."""
        for _ in range(MAX_CRASHES):
            self._note(Progress())
            answer = self._worker.ask(comparison, timeout)
            if isinstance(answer, BadInput):
                raise answer
            if not isinstance(answer, Death):
                return answer
            progress: Progress = pickle.loads(self._progress)
            if _is_stopped(answer) or progress.stage is Stage.BUILDING:
                break
            if progress.stage is Stage.INTERPRETING:
                comparison = comparison._replace(interprets=False)
            elif progress.side:
                return now_fails(f"it {answer}", progress)
            else:
                comparison = comparison._replace(avoided=comparison.avoided | {progress.trial})
        subject = "building it" if progress.stage is Stage.BUILDING else "it"
        return cannot_execute(comparison.request, progress.side, f"{subject} {answer}")

    def compare_with_model(self, request: CompareWithModel, timeout: float | None) -> Numbers:
        """After a crash among the nodes, judges only the outputs. After one in the framework, tries other inputs."""
        comparison = ModelComparison(request)
        for _ in range(MAX_CRASHES):
            self._note(Progress())
            answer = self._worker.ask(comparison, timeout)
            if isinstance(answer, BadInput):
                raise answer
            if not isinstance(answer, Death):
                return replace(answer, function="main", model=answer.model or ModelCheck())
            progress: Progress = pickle.loads(self._progress)
            if _is_stopped(answer) or progress.stage is Stage.BUILDING:
                break
            if progress.stage is Stage.INTERPRETING:
                comparison = comparison._replace(interprets=False)
            elif progress.side and not progress.trial.sizing.long:
                return replace(module_fails(str(answer), progress, ModelCheck()), function="main")
            else:
                comparison = comparison._replace(avoided=comparison.avoided | {progress.trial})
        doing = "building the module" if progress.stage is Stage.BUILDING else "running the module"
        return not_checked(f"{doing if progress.side else 'running the model in its framework'} {answer}")

    def _note(self, progress: Progress) -> None:
        data = pickle.dumps(progress)
        self._progress[: len(data)] = data

    def _compare_in_child(self, comparison: Comparison | ModelComparison) -> Numbers | BadInput:
        sys.setrecursionlimit(MAX_CALL_DEPTH)
        return_large_blocks()
        try:
            with self._snapshots.channel.reporting_faults("comparing numbers"):
                if self._machine and isinstance(comparison, ModelComparison):
                    return ImportCheck(comparison, self._machine, self._inputs, self._copies, self._note).numbers()
                if self._machine and isinstance(comparison, Comparison):
                    if self._modules_in_use != (modules := (comparison.request.before, comparison.request.after)):
                        self._modules_in_use = modules
                        self._machine.kernels.forget_unused_results()
                    return FunctionCheck(comparison, self._machine, self._inputs, self._note).numbers()
        except BadInput as error:  # --data does not fit
            return error
        return Numbers(Agreement.UNCHECKED, note="passlens failed while it compared these modules.")
