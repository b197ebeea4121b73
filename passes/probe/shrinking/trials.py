"""Runs stages in a child, says how that ended, and keeps the search within its budget."""

from __future__ import annotations

import functools
import mmap
import os
from collections import Counter
from dataclasses import dataclass
from types import FrameType
from typing import Any, Callable, NamedTuple, Sequence

from .. import compat
from ..children import Death, in_child
from ..dialect import Dialect
from ..error_text import error_text, origin_of, source_of
from ..outside_calls import OutsideCallStopped
from .stages import Stage

_NOTE_BYTES = 4096


class OutOfBudget(Exception):
    pass


class Budget:
    """It counts processor time, so that a busy machine makes the same trials."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.trial_seconds = seconds + 10  # after which one trial counts as hung
        self._start = self._clock()
        self._waited = 0.0
        self.trials = 0

    def _clock(self) -> float:
        return sum(os.times()[:4])

    @property
    def spent(self) -> float:
        return self._clock() - self._start + self._waited

    def check(self) -> None:
        if self.spent > self.seconds:
            raise OutOfBudget

    def in_child(self, work: Callable[[], Any]) -> Any:
        self.trials += 1
        result = in_child(work, self.trial_seconds)
        if isinstance(result, Death) and result.timeout:
            self._waited += result.timeout
        return result


class Raised(NamedTuple):
    origin: str
    message: str
    error_type: str = ""  # empty for a crash
    source: tuple[str, str] = ("", "")  # as `source_of` gives it
    stage: int = 0  # its position. -1 if TVM did not take the module
    passes: tuple[str, ...] = ()  # that were running, the outermost first
    outermost: tuple[str, int] | None = None  # that pass's name and which of its runs it was, if it is on graphs

    @property
    def is_death(self) -> bool:
        return not self.error_type

    @property
    def innermost(self) -> str:
        return self.passes[-1] if self.passes else ""


def raised_by(error: BaseException | Death) -> Raised:
    if isinstance(error, Death):
        return Raised(f"death {error.status} {error.timeout}", f"it {error}")
    is_stopped = isinstance(error, OutsideCallStopped)
    return Raised(
        "stopped" if is_stopped else origin_of(error),
        error_text(error),
        getattr(error, "stands_for", type(error).__name__),
        source_of(error),
    )


class _GotThrough(Exception):
    pass


class _Position:
    """Where a child is. It is written to shared memory, which the parent can still read after a crash."""

    def __init__(self, dialect: Dialect, stop_after: tuple[int, tuple[str, int]] | None) -> None:
        self.dialect, self.stop_after = dialect, stop_after
        self.has_got_through = False
        self._memory = mmap.mmap(-1, _NOTE_BYTES)
        self.enter_stage(-1)

    def enter_stage(self, stage: int) -> None:
        self._stage = stage
        self._runs: Counter[str] = Counter()
        self._passes: list[str] = []
        self._outermost = 0  # which run of its pass it is; 0 if it is on TIR, where that depends on the kernels
        self._write()

    def is_listening(self) -> bool:
        return True

    def before_pass(self, mod: Any, info: Any, caller: FrameType | None) -> None:
        name = str(info.name)
        if not self._passes:
            is_on_graphs = any(isinstance(function, self.dialect.function_class) for function in mod.functions.values())
            self._runs[name] += is_on_graphs
            self._outermost = self._runs[name] if is_on_graphs else 0
        self._passes.append(name)
        self._write()

    def after_pass(self, mod: Any, info: Any) -> None:
        name = str(info.name)
        while self._passes and self._passes.pop() != name:  # a pass whose error was caught has no after event
            pass
        self._write()
        if not self._passes and self.stop_after == (self._stage, (name, self._outermost)):
            self.has_got_through = True
            raise _GotThrough

    def _write(self) -> None:
        text = "\n".join([str(self._stage), str(self._outermost), *self._passes])
        self._memory[:] = text.encode(errors="replace")[:_NOTE_BYTES].ljust(_NOTE_BYTES, b"\0")

    def of(self, raised: Raised) -> Raised:
        stage, run, *passes = self._memory[:].rstrip(b"\0").decode(errors="replace").split("\n")
        outermost = (passes[0], int(run)) if passes and int(run) else None
        return raised._replace(stage=int(stage), passes=(*passes,), outermost=outermost)


@dataclass
class Rerunner:
    dialect: Dialect
    budget: Budget
    listen: Callable[[Any], object] = lambda listener: None  # makes a listener hear every pass of this process

    def outcome(
        self, make: Callable[[], Any], stages: Sequence[Stage], stop_after: tuple[int, tuple[str, int]] | None = None
    ) -> Raised | None:
        """None if the stages run on the module that `make` gives."""
        position = _Position(self.dialect, stop_after)

        def work() -> Raised | None:
            try:
                with self.dialect.diagnostics():
                    mod = make()
                    self.listen(position)
                    for number, stage in enumerate(stages):
                        position.enter_stage(number)
                        mod = stage.run(mod)
            except BaseException as error:  # noqa: BLE001 - a user's pass may raise anything
                return None if position.has_got_through else raised_by(error)
            return None

        result = self.budget.in_child(work)
        return result and position.of(raised_by(result) if isinstance(result, Death) else result)


class Trials:
    """Tries modules on some stages, of which the last one has raised `original`."""

    def __init__(self, rerunner: Rerunner, stages: Sequence[Stage], original: Raised) -> None:
        self.rerunner, self.stages, self.original = rerunner, stages, original
        self.dialect, self.budget = rerunner.dialect, rerunner.budget

    def on(self, stages: Sequence[Stage]) -> Trials:
        return Trials(self.rerunner, stages, self.original)

    def _outcome(self, make: Callable[[], Any]) -> Raised | None:
        """A build is stopped once it is past the pass that raised, because the rest of it takes much longer."""
        outermost = self.original.outermost if self.stages[-1].is_build else None
        return self.rerunner.outcome(make, self.stages, outermost and (len(self.stages) - 1, outermost))

    def outcome(self, make: Callable[[], Any]) -> Raised | None:
        self.budget.check()
        return self._outcome(make)

    def is_same(self, raised: Raised | None) -> bool:
        original, is_last = self.original, raised is not None and raised.stage == len(self.stages) - 1
        return (
            is_last
            and raised is not None
            and (raised.origin, raised.innermost) == (original.origin, original.innermost)
        )

    def still_raises(self, make: Callable[[], Any]) -> bool:
        return self.is_same(self.outcome(make))

    def raises_at_any_cost(self, make: Callable[[], Any]) -> bool:
        return self.is_same(self._outcome(make))

    def gets_through(self, make: Callable[[], Any]) -> bool:
        return self.outcome(make) is None

    def leaves_idle(self, make: Callable[[], Any]) -> bool:
        """Whether the last stage runs, and gives back the module that it gets. A build is never idle."""

        def is_idle() -> bool:
            *first, last = self.stages
            try:
                given = functools.reduce(lambda mod, stage: stage.run(mod), first, make())
                return bool(compat.structural_equal(*map(self.dialect.typed, (given, last.run(given)))))
            except Exception:  # noqa: BLE001 - a user's pass may raise anything
                return False

        self.budget.check()
        return not self.stages[-1].is_build and self.budget.in_child(is_idle) is True
