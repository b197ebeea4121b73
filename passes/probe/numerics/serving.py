"""Answers the app's questions about numbers, in a child that is replaced if a kernel crashes it."""

from __future__ import annotations

import mmap
import os
import sys
from typing import Callable

from ...protocol.errors import BadInput
from ...protocol.numerics import Agreement, Numbers, NumbersQuestion, VerifyOptions
from ...protocol.records import NumbersCompared, QuestionAwaited
from ..asking import next_question
from ..children import Death, Worker
from ..dialects import load_backend
from ..snapshots import Snapshots
from .comparison import Comparer, cannot_execute
from .inputs import Inputs, parameters_of
from .kernels import Kernels

MAX_CALL_DEPTH = 20_000  # Python frames


def serve_numbers(snapshots: Snapshots, verify_options: VerifyOptions, timeout: float | None, scratch: str) -> None:
    channel, path = snapshots.channel, os.path.join(scratch, "question")
    side = mmap.mmap(-1, 1)  # shared with the child, to tell which module it was executing when it died

    def note_side(number: int) -> None:
        side[0] = number

    def answer(question: NumbersQuestion) -> Numbers | BadInput:
        sys.setrecursionlimit(MAX_CALL_DEPTH)
        try:
            with channel.reporting_faults("comparing numbers"):
                return bench.answer(question)
        except BadInput as error:  # --data does not fit
            return error
        return Numbers(Agreement.UNCHECKED, note="passlens failed while it compared these modules.")

    with channel.reporting_faults("executing"), Worker(answer) as worker:
        bench = _bench(snapshots, verify_options, note_side)
        while question := next_question(channel, path, QuestionAwaited):
            numbers = worker.ask(question, timeout)
            if isinstance(numbers, BadInput):
                raise numbers
            if isinstance(numbers, Death):
                numbers = cannot_execute(question, side[0], f"it {numbers}")
            channel.send(NumbersCompared(numbers))


def _bench(snapshots: Snapshots, verify_options: VerifyOptions, note_side: Callable[[int], None]) -> Comparer:
    modules, backend = snapshots.held, load_backend(snapshots.dialect.name)
    inputs = Inputs(verify_options, backend)
    if inputs.given and not verify_options.is_for_a_part:
        functions = ((module, name) for module in modules.values() for name in module.functions)
        inputs.refuse_unknown_names({each.name for pair in functions for each in parameters_of(*pair, backend)})
    return Comparer(modules, backend, inputs, Kernels(), verify_options, note_side)
