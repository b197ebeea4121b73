"""Traces a check function with `sys.settrace` as it runs, without changing what it does."""

from __future__ import annotations

import dataclasses
import sys
import traceback
from types import FrameType
from typing import Any, Callable

from ...protocol.patterns import CheckReason
from ..error_text import error_text
from ..table import CheckAnswer, Entry, Table
from .check_reason import TracedCall, deciding_condition
from .check_values import is_library_code, is_weight

MAX_CALLS = 2000
_READING_VALUES = ("numpy", "asnumpy")  # methods of TVM's tensors


class _Tracer:
    def __init__(self) -> None:
        self.top = TracedCall(None)
        self._stack = [self.top]
        self._count = 0
        self._reads_weights = False

    def on_call(self, frame: FrameType, event: str, arg: Any) -> Any:
        self._count += 1
        if frame.f_code.co_name in _READING_VALUES:
            self._reads_weights |= is_weight(frame.f_locals.get("self"))
        self._reads_weights |= "from_dlpack" in frame.f_code.co_names  # from_dlpack is native: no event
        if self._count > MAX_CALLS or is_library_code(frame.f_code.co_filename):
            return None
        traced = TracedCall(frame.f_code, frame.f_globals)
        caller = self._stack[-1]
        caller.calls.append((len(caller.lines) - 1, traced))
        self._stack.append(traced)
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, arg: Any) -> Any:
        traced = self._stack[-1]
        if event == "line" or (event == "return" and not traced.lines):
            traced.lines.append((frame.f_lineno, dict(frame.f_locals)))
        if event == "return":
            traced.result, traced.last_locals = arg, dict(frame.f_locals)
            self._stack.pop()
        return self._on_event

    def finish(self, outer: Any) -> None:
        """Marks the calls if weights were read, and passes them to an outer tracer, which got no events meanwhile."""
        traced_calls = [self.top]
        for traced in traced_calls:
            traced_calls += (called for _, called in traced.calls)
            self._reads_weights |= any(map(is_weight, traced.last_locals.values()))
        for traced in traced_calls:
            traced.read_weights |= self._reads_weights
        if isinstance(tracer := getattr(outer, "__self__", None), _Tracer):
            tracer.top.calls[:0] = self.top.calls


def call_traced(
    check: Callable[[Any], Any],
    argument: Any,
    report: Callable[[CheckAnswer], None],
    accepts: Callable[[Any], bool] = bool,
) -> Any:
    """Calls the check once, reports its answer, and returns or raises as it does. `accepts` judges the result."""
    tracer, previous = _Tracer(), sys.gettrace()
    sys.settrace(tracer.on_call)
    try:
        result = check(argument)
    except Exception as error:
        sys.settrace(previous)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(".py")]
        place = [frame for frame in frames if not is_library_code(frame.filename)][-1:]
        reason = CheckReason(place[0].filename, place[0].lineno or 0, place[0].line or "") if place else None
        report(CheckAnswer(False, reason, error_text(error), False))
        raise
    finally:
        sys.settrace(previous)
    tracer.finish(previous)
    accepted = accepts(result)
    reason = deciding_condition(tracer.top.calls[0][1], accepts is bool) if tracer.top.calls and not accepted else None
    report(CheckAnswer(accepted, reason, returned=result))
    return result


def observed(table: Table) -> list[Entry]:
    """The table's entries, with each check wrapped so that its answers are kept in `table.answers`."""
    table.answers = [[] for _ in table.entries]

    def observe(entry: Entry, answers: list[CheckAnswer]) -> Entry:
        check = entry.check
        if check is None:
            return entry
        return dataclasses.replace(entry, check=lambda argument: call_traced(check, argument, answers.append))

    return [observe(entry, answers) for entry, answers in zip(table.entries, table.answers)]
