"""Answers `CompareNumbers` in a child, which is replaced if a kernel crashes it."""

from __future__ import annotations

import mmap
import sys

from ...protocol.errors import BadInput
from ...protocol.numerics import Agreement, Numbers, VerifyOptions
from ...protocol.requests import CompareNumbers
from ..children import Death, Worker
from ..dialects import load_backend
from ..snapshots import Snapshots
from .comparison import Comparer, cannot_execute
from .inputs import Inputs, parameters_of
from .kernels import Kernels

MAX_CALL_DEPTH = 20_000  # Python frames


class Executor:
    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots
        self._comparer: Comparer | None = None
        self._worker = Worker(self._compare_in_child)

    def start(self, options: VerifyOptions) -> None:
        self._side = mmap.mmap(-1, 1)  # shared with the child, to tell which module it was executing when it died
        with self._snapshots.channel.reporting_faults("executing"):
            modules, backend = self._snapshots.held, load_backend(self._snapshots.dialect.name)
            inputs = Inputs(options, backend)
            if inputs.given and not options.is_for_a_part:
                functions = ((module, name) for module in modules.values() for name in module.functions)
                parameters = (parameter for pair in functions for parameter in parameters_of(*pair, backend))
                inputs.refuse_unknown_names({parameter.name for parameter in parameters})
            self._comparer = Comparer(modules, backend, inputs, Kernels(), options, self._note_side)

    def compare(self, request: CompareNumbers, timeout: float | None) -> Numbers:
        numbers = self._worker.ask(request, timeout)
        if isinstance(numbers, BadInput):
            raise numbers
        return cannot_execute(request, self._side[0], f"it {numbers}") if isinstance(numbers, Death) else numbers

    def _note_side(self, side: int) -> None:
        self._side[0] = side

    def _compare_in_child(self, request: CompareNumbers) -> Numbers | BadInput:
        sys.setrecursionlimit(MAX_CALL_DEPTH)
        try:
            with self._snapshots.channel.reporting_faults("comparing numbers"):
                if self._comparer:
                    return self._comparer.answer(request)
        except BadInput as error:  # --data does not fit
            return error
        return Numbers(Agreement.UNCHECKED, note="passlens failed while it compared these modules.")
