"""Turns TVM's before and after events into a tree of steps."""

from __future__ import annotations

import functools
import os
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from types import FrameType
from typing import Any, Callable, Iterator, TypeVar

import tvm

from ...protocol.boundaries import EXPLAINED_PASSES
from ...protocol.errors import BadInput
from ...protocol.ir import SnapshotKey
from ...protocol.job import Job
from ...protocol.records import BuildFailed, ErrorDescribed, Note, Record, StepBegan, StepEnded, StepSkipped, TableRead
from .. import compat
from ..boundaries.experiments import PassRun
from ..channel import Channel
from ..error_text import error_text
from ..hooks import wrap
from ..outside_calls import guard
from ..patterns.check_trace import observed
from ..patterns.pass_rules import PassRules
from ..patterns.pattern_source import describe_table
from ..patterns.replay import Enclosing, PatternRun
from ..scopes import Scopes
from ..snapshots import Snapshots
from ..table import Entry, Table
from .callers import live_frames
from .edits import TableEditor
from .equality import compare_modules, same_functions
from .follow_ups import FollowUps
from .instrument import instrument_for
from .known_passes import KnownPasses, is_info_of
from .script_pipeline import ScriptPipeline
from .threads import OpenStep, ThreadState, ThreadStates

Returned = TypeVar("Returned")
MAX_INNER_STEPS = 12  # recorded inside one pass that is not a Sequential
_own_work = threading.local()


@contextmanager
def _pause_all_recorders() -> Iterator[None]:
    """Recordings can overlap. No recorder may record the passes that another recorder runs for its own work."""
    outer, _own_work.is_under_way = getattr(_own_work, "is_under_way", False), True
    try:
        yield
    finally:
        _own_work.is_under_way = outer


def _locked(method: Callable[..., Returned]) -> Callable[..., Returned]:
    def locked(recorder: Recorder, *args: Any, **kwargs: Any) -> Returned:
        with recorder.threads.lock:
            return method(recorder, *args, **kwargs)

    return locked


class Recorder:
    def __init__(self, rules: PassRules, channel: Channel, job: Job) -> None:
        self.rules = rules
        self.dialect = rules.dialect
        self.channel = channel
        self.job = job
        self.snapshots = Snapshots(self.dialect, channel, holds_modules=bool(job.plan.verify))
        self.known = KnownPasses()
        self.editor = TableEditor(self.dialect, self.snapshots.values, self.known)
        self.follow_ups = FollowUps(rules, self.snapshots, job)
        self.script = ScriptPipeline(self.dialect, self.known, self.snapshots.values)
        self.saw_pattern_pass = False
        self.next_label = ""  # what the user called the next top-level pass
        self.enclosing: Callable[[str], Enclosing] | None = None  # while a partitioning function runs
        self.threads = ThreadStates(channel)
        self.step_count = 0
        self.last_error: ErrorDescribed | None = None  # of a source's pass
        # Hears each step's number, input and table; and at the end None, with the last module.
        self.before_step: Callable[[int | None, Any, Table | None], None] = lambda number, mod, table: None
        self._process: int | None = os.getpid()
        self._last: tuple[Any, SnapshotKey] | None = None
        self.instrument = instrument_for([self])
        self._install_hooks()

    def resume(self, job: Job) -> None:
        """Takes over a new job, in a fork of a live engine."""
        self.job = self.follow_ups.job = job
        self._process = os.getpid()
        self.threads.move_home()

    @_locked
    def stop_listening(self) -> None:
        self._process = None
        self.fail_open_steps("The pass raised an error, which the script caught.")
        for thread in self.threads.others:
            self.fail_open_steps("The pass had not returned when the recording ended.", thread=thread)

    @property
    def _open(self) -> list[OpenStep]:
        return self.threads.own.open

    @property
    def _unrecorded_callers(self) -> list[FrameType | None]:
        return self.threads.own.unrecorded_callers

    def _send(self, record: Record) -> None:
        self.threads.send(record, self.threads.own)

    def _install_hooks(self) -> None:
        def run_pass(original: Any, the_pass: Any, mod: Any) -> Any:
            if not self.is_listening():
                return original(the_pass, mod)
            the_pass = self.editor.edited(the_pass, self.job.task.edits)
            self.known.learn(the_pass)
            with self._failing_inner_steps():
                if self._is_scripts_own_call() and isinstance(mod, tvm.IRModule) and self.snapshots.holds_graphs(mod):
                    return self.script.run_pass(the_pass, mod, lambda: original(the_pass, mod))
                return original(the_pass, mod)

        def run_build(name: str, original: Any, *args: Any, **kwargs: Any) -> Any:
            if not (self.is_listening() and self._is_scripts_own_call()):
                return original(*args, **kwargs)
            try:
                with self._failing_inner_steps():
                    return self.script.run_build(name, original, args, kwargs)
            except Exception as error:
                self._send(BuildFailed(name, error_text(error)))
                raise

        wrap(tvm.transform.Pass, "__call__", run_pass)
        for name in self.dialect.builds if self.job.is_script else ():
            package, _, function = f"tvm.{name}".rpartition(".")
            if hasattr(owner := compat.first_of(package), function):
                wrap(owner, function, functools.partial(run_build, name if "." in name else f"tvm.{name}"))
        self.known.watch_constructors(self.dialect.transform)
        self.known.watch_functions(
            [self.dialect.name, *(f"{self.dialect.name}.{own}" for own in ("transform", "qnn.transform"))]
        )
        self.dialect.install_hooks(self)

    @contextmanager
    def _failing_inner_steps(self) -> Iterator[None]:
        depth, callers = len(self._open), len(self._unrecorded_callers)
        try:
            yield
        except BaseException as error:
            del self._unrecorded_callers[callers:]
            self.fail_open_steps(error_text(error), depth)
            raise

    def _is_scripts_own_call(self) -> bool:
        is_outermost = not (self._open or self._unrecorded_callers or self.script.is_busy)
        return self.job.is_script and self.threads.own is self.threads.home and is_outermost

    def is_listening(self) -> bool:
        """Passes on other threads count only in a script, where the user starts those threads."""
        thread, is_script = self.threads.own, self.job.is_script
        is_paused = thread.is_paused or getattr(_own_work, "is_under_way", False)
        return self._process == os.getpid() and not is_paused and (is_script or thread is self.threads.home)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Around the probe's own use of TVM, which is neither recorded nor counted in any pass's time."""
        started, was_paused = time.perf_counter(), self.threads.own.is_paused
        with self.threads.lock, self._pause_thread(), _pause_all_recorders():
            yield
        if not was_paused:
            for step in self._open:
                step.overhead += time.perf_counter() - started

    def records_rewrites(self) -> bool:
        """A rewrite that a source makes while it loads is not a step."""
        return self.is_listening() and (self.job.is_script or bool(self._open))

    def note_targets(self, the_pass: Any, targets: list[str]) -> None:
        self.known.note_targets(the_pass, targets)

    def watch_table(self, table: Table, build: Callable[[list[Entry]], Any]) -> Any:
        """Builds a pattern pass whose checks are observed, and remembers its table."""
        if not self.is_listening():
            return build(table.entries)
        built = build(self.observed_entries(table))
        self.known.note_table(built, table)
        return built

    def observed_entries(self, table: Table) -> list[Entry]:
        return observed(table) if self.job.plan.explains else table.entries

    @_locked
    def before_pass(self, mod: Any, info: Any, caller: FrameType | None) -> None:
        if not self.is_listening():  # asked under the lock, which the end of a recording takes too
            return
        self._drop_dead_passes()
        if self._is_scratch_work() or not self.snapshots.holds_graphs(mod):  # lowering runs a thousand passes on TIR
            self._unrecorded_callers.append(caller)
            if self._open:
                self._open[-1].unrecorded += 1
            return
        running = self._report_skips(self._open[-1], mod, until=info) if self._open else None
        table = self.known.table_of(info) or self.dialect.table_inside(running)
        label, self.next_label = self.next_label, ""
        step = None
        with self._containing_errors(str(info.name)):
            step = self.begin(label or self.known.label_of(info), mod, info, caller, table)
        if step is None:
            self._unrecorded_callers.append(caller)
        elif not self._hides_inner_steps(info):
            step.pending = self.known.inner_passes(info)

    @contextmanager
    def _containing_errors(self, name: str) -> Iterator[None]:
        """Reports an error instead of raising it, because an error in an instrument would abort the user's pass."""
        try:
            with self.channel.reporting_faults(f"reading a module of {name}"):
                yield
        except BadInput as error:
            self.channel.send(Note(f"{name} is not recorded: {error}."))

    def _is_scratch_work(self) -> bool:
        """Whether a nested pass gets no step. Many passes run InferType on scratch modules, or once per function."""
        if self._unrecorded_callers or not self._open:
            return bool(self._unrecorded_callers)
        parent = self._open[-1]
        is_busy = parent.inner_steps >= MAX_INNER_STEPS and not parent.pending and not self._is_main_line()
        return parent.table is not None or is_busy or self._hides_inner_steps(parent.info)

    def _hides_inner_steps(self, info: Any) -> bool:
        return not self.job.plan.records_inner_steps and self.known.is_of_library(info)

    @_locked
    def after_pass(self, mod: Any, info: Any) -> None:
        if not self.is_listening():
            return
        guard.raise_if_stopped()
        self._drop_dead_passes()
        if self._unrecorded_callers:
            self._unrecorded_callers.pop()
        elif self._open:
            self._report_skips(self._open[-1], mod, until=None)
            self.end(mod)
            if self._open or self.job.is_script:  # what runs next may crash
                self._explain_meanwhile()

    def _explain_meanwhile(self) -> None:
        with self.paused():
            if self.threads.own is self.threads.home and self.threads.is_all_sent:
                self.follow_ups.explain_meanwhile(self._open[0].name if self._open else "")

    def _drop_dead_passes(self) -> None:
        """A pass that threw gets no after event. It is dead once the Python call that ran it has left the stack."""
        alive = live_frames()
        while self._unrecorded_callers and self._unrecorded_callers[-1] not in alive:
            self._unrecorded_callers.pop()
        for depth, step in enumerate(self._open):
            if step.caller and step.caller not in alive:
                self.fail_open_steps("The pass raised an error, which the script caught.", depth)
                break

    def _report_skips(self, parent: OpenStep, mod: Any, until: Any) -> Any:
        """TVM gives no event for a pass that a Sequential leaves out. Returns the pass whose info is `until`."""
        matches = (at for at, the_pass in enumerate(parent.pending) if is_info_of(the_pass, until))
        position = len(parent.pending) if until is None else next(matches, None)
        if position is None:
            return None
        for skipped in parent.pending[:position]:
            self.skip(skipped, mod)
        running, parent.pending = parent.pending[position : position + 1], parent.pending[position + 1 :]
        return next(iter(running), None)

    def skip(self, the_pass: Any, mod: Any) -> None:
        info, level = compat.info_of(the_pass), tvm.transform.PassContext.current().opt_level
        if info.opt_level > level:
            note = f"{info.name} needs opt_level {info.opt_level}, and the level is {level}."
        else:
            note = f"{info.name} is disabled in the PassContext, or an instrument refused it."
        self.step_count += 1
        self._send(StepSkipped(self.step_count, self.known.label_of(info), note))
        self._note_explained_pass(self.known.label_of(info), info, mod)

    def _note_explained_pass(self, name: str, info: Any, mod: Any) -> None:
        if name in EXPLAINED_PASSES and all(name != outer.name for outer in self._open):
            with self.paused():
                run = PassRun(name, self.known.pass_of(info), compat.copy_module(mod), Scopes.current())
                self._send(self.follow_ups.before_explained_pass(self.step_count, run, self.known.arguments_of(info)))

    def _is_main_line(self) -> bool:
        return not self._open or (self._open[-1].checked and self.known.is_pipeline(self._open[-1].info))

    def snapshot(self, mod: Any, thorough: bool, is_input: bool = False) -> SnapshotKey:
        with self.paused():
            last = self._last
            if last and not is_input and same_functions(last[0], mod):
                return last[1]
            key = self.snapshots.take(mod, thorough, is_input)
            if thorough:
                self._last = (compat.copy_module(mod), key)
            return key

    def record_rewrite(self, name: str, expr: Any, rewrite: Callable[[], Any], table: Table | None = None) -> Any:
        """Records a step for a call that rewrites an expression without being a pass."""
        with self.paused():
            before = self._as_module(expr)
        if before is None or self._is_scratch_work():
            return rewrite()
        depth = len(self._open)
        # A bare expression gets a wrapper function from us, and no finding may be about that wrapper.
        self.begin(
            name, before, table=table, is_wrapped=not isinstance(expr, (self.dialect.function_class, tvm.IRModule))
        )
        try:
            with self._pause_thread():
                result = rewrite()
        except BaseException as error:
            self.fail_open_steps(error_text(error), depth)
            raise
        with self.paused():
            after = self._as_module(result)
        self.end(after)
        if not self._open:
            self._explain_meanwhile()
        return result

    def _as_module(self, value: Any) -> Any:
        return value if isinstance(value, tvm.IRModule) else self.dialect.as_module(value)

    @contextmanager
    def _pause_thread(self) -> Iterator[None]:
        was_paused, self.threads.own.is_paused = self.threads.own.is_paused, True
        try:
            yield
        finally:
            self.threads.own.is_paused = was_paused

    @_locked
    def begin(
        self,
        name: str,
        mod: Any,
        info: Any = None,
        caller: FrameType | None = None,
        table: Table | None = None,
        comparison: bool = False,
        is_wrapped: bool = False,
    ) -> OpenStep:
        checked = self._is_main_line() and not is_wrapped
        order = list(compat.functions_of(mod))
        before = self.snapshot(mod, thorough=not self._open)
        self.step_count += 1
        self.before_step(self.step_count, mod, table)
        step = OpenStep(self.step_count, name, info, before, compat.copy_module(mod), order, checked, caller, table)
        patterns = []
        if table:
            self.saw_pattern_pass |= not table.rewriting and not table.options.is_partition_call
            for other in (other for thread in self.threads.others for other in thread.open):
                if other.table is table:
                    step.shares_table = other.shares_table = True
            for answers in table.answers:
                answers.clear()
            with self.paused():
                patterns = describe_table(table, self.dialect, self.snapshots.values, self.job.plan)
                if self.job.plan.is_editable and not table.rewriting and not table.options.is_partition_call:
                    self._send(TableRead(step.number, self.editor.original_of(table)))
        rewrites, targets = bool(table and table.rewriting), self.known.targets_of(info)
        self._send(StepBegan(step.number, name, before, checked, comparison, patterns, rewrites, targets))
        self._note_explained_pass(name, info, mod)
        if self._open:
            self._open[-1].inner_steps += 1
        self._open.append(step)
        step.started = time.perf_counter()
        return step

    @_locked
    def end(self, mod: Any, failure: str = "") -> None:
        step = self._open[-1]
        seconds = step.seconds()
        if step.checked:
            self._last = None  # the pass may have edited the very objects that were read last
        after = None
        with self._containing_errors(step.name):
            after = self.snapshot(mod, thorough=step.checked)
        if after is None:
            self.fail_open_steps("passlens cannot read this pass's result.", len(self._open) - 1)
            return
        with self.paused():
            equality = compare_modules(self.snapshots, step.input, step.before, mod, after, step.checked)
        self._close(self.threads.own, mod, StepEnded(seconds, step.unrecorded, after, failure, equality))

    @_locked
    def fail_open_steps(self, message: str, depth: int = 0, thread: ThreadState | None = None) -> None:
        thread = thread or self.threads.own
        while len(thread.open) > depth:
            step = thread.open[-1]
            self._close(thread, None, StepEnded(step.seconds(), step.unrecorded, error=message))

    def _close(self, thread: ThreadState, mod: Any, ended: StepEnded) -> None:
        step = thread.open.pop()
        self.threads.send(ended, thread)
        self.threads.after_step(thread)
        if step.shares_table:
            self.channel.send(Note(f"One {step.name} ran on two threads at once, so those runs are not explained."))
        elif step.table:
            run = PatternRun(
                number=step.number,
                name=step.name,
                table=replace(step.table, answers=[list(answers) for answers in step.table.answers]),
                snapshot=step.before,
                before=step.input,
                order=step.order,
                after=None if mod is None else compat.copy_module(mod),
                error=ended.error,
                scopes=Scopes.current(),
                weights_are_bound=self.follow_ups.weights_are_bound,
                enclosing=self.enclosing(str(step.info.name)) if self.enclosing and step.info is not None else None,
            )
            self.follow_ups.after_pattern_run(run)
        if targets := self.known.targets_of(step.info):
            self.follow_ups.after_annotation(step.number, step.name, step.input, targets)
