"""Sends requests to a probe, and waits for each answer. Any other end is an `EngineEnded` or a refusal.

with Session(on_record, while_waiting, interrupts=[], is_script=False) as session:
    session.connect(start_probe(python, job, verbose=False))
    session.ask(RecordSources())
"""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import TypeVar, get_args

import msgspec
import psutil

from passlens.passes.engine.process import Probe
from passlens.passes.engine.signals import endings
from passlens.passes.protocol.errors import BadInput, BadOption, OpenShapes
from passlens.passes.protocol.records import Answer, FileRead, FileWritten, Record, Refusal
from passlens.passes.protocol.requests import Request
from passlens.passes.protocol.table_edits import Mistake, UnreadableEntry
from passlens.passes.protocol.transport import pause

T = TypeVar("T")
GRACE_SECONDS = 5  # for an interrupted script to unwind


@dataclass
class EngineEnded(Exception):
    how: str  # a predicate, such as "was interrupted"
    status: int | None = None  # the exit status, if the engine ended by itself
    timed_out: bool = False


class Session:
    """`while_waiting` is called between polls, and may return an `EngineEnded` to have the probe stopped.

    Ctrl-C and SIGTERM add their time to `interrupts`, and so may another thread. That stops the probe too.
    """

    def __init__(
        self,
        on_record: Callable[[Record], None],
        while_waiting: Callable[[], EngineEnded | None],
        interrupts: list[float],
        is_script: bool,
    ) -> None:
        self.interrupts = interrupts
        self.ended_by = ""  # the name of the signal, other than SIGINT, that asked passlens to end
        self.files_read: dict[str, str] = {}  # with their stamps
        self.files_written: set[str] = set()
        self._on_record, self._while_waiting, self._is_script = on_record, while_waiting, is_script
        self._probe: Probe | None = None
        self._answer: Answer | None = None
        self._refusal: BadInput | None = None
        self._signalled: list[psutil.Process] = []  # a script and its children
        self._signal_handlers = ExitStack()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        with self._signal_handlers:
            self._stop()

    def connect(self, probe: Probe) -> None:
        """Requests now go to this probe, and leaving the session stops it. An earlier probe is left running."""
        self._probe = self.last_probe = probe
        with suppress(ValueError):  # only the main thread hears signals
            for number in (signal.SIGINT, *endings()):
                self._signal_handlers.callback(signal.signal, number, signal.signal(number, self._note_signal))

    def ask(self, request: Request[T]) -> T:
        probe = self._probe
        assert probe
        stopped = self._send_and_wait(probe, request)
        if self._answer:
            [answer_type] = get_args(type(request).__orig_bases__[0])  # type: ignore[attr-defined]
            return msgspec.convert(self._answer.value, answer_type, str_keys=True)
        self._stop()
        self.read(probe.channel.new_records())
        if not stopped:
            probe.channel.require_room()
        if self._refusal:
            raise KeyboardInterrupt if self.interrupts else self._refusal
        raise stopped or EngineEnded(probe.describe_exit(), probe.process.wait())

    def wait_for_exit(self) -> None:
        """Lets a script's interpreter end as it would without us: it joins its threads and runs its exit handlers."""
        assert self._probe
        self._send_and_wait(self._probe, None)

    def read(self, records: Iterable[Record]) -> None:
        for record in records:
            match record:
                case Answer():
                    self._answer = record
                case Refusal(mistake=Mistake() as mistake):
                    self._refusal = UnreadableEntry(mistake)
                case Refusal(text, option=option) if option:
                    self._refusal = BadOption(option, text)
                case Refusal(text, open_shapes):
                    self._refusal = OpenShapes(text, open_shapes) if open_shapes else BadInput(text)
                case FileRead():
                    self.files_read[record.path] = record.stamp
                case FileWritten():
                    self.files_written.add(record.path)
                case _:
                    self._on_record(record)

    def _send_and_wait(self, probe: Probe, request: Request[T] | None) -> EngineEnded | None:
        """Returns why the probe must be stopped, or None once it has answered or has ended by itself."""
        self._answer, since = None, time.monotonic()
        probe.channel.send(request)
        while probe.process.poll() is None and not self._must_stop():
            self.read(probe.channel.new_records())
            if self._answer:
                return None
            if ended := self._while_waiting():
                return ended
            pause(since)
        if not self.interrupts:
            self.read(probe.channel.new_records())  # it may have answered and ended within one pause
            return None
        return EngineEnded(f"was interrupted by {self.ended_by}" if self.ended_by else "was interrupted")

    def _must_stop(self) -> bool:
        if not self._is_script:
            return bool(self.interrupts)
        return len(self.interrupts) > 1 or any(time.monotonic() - asked > GRACE_SECONDS for asked in self.interrupts)

    def _note_signal(self, number: int, _: object) -> None:
        """Raising instead could leave a record half read."""
        if number != signal.SIGINT and self.ended_by:
            return  # `timeout` sends each signal twice
        self.interrupts.append(time.monotonic())
        if number == signal.SIGINT:  # the terminal gives Ctrl-C to a script too, but other signals reach only us
            return
        self.ended_by = signal.Signals(number).name
        if self._is_script and self._probe:
            with suppress(psutil.Error):
                script = psutil.Process(self._probe.process.pid)
                self._signalled = [script, *script.children(recursive=True)]
            _signal_all(self._signalled, signal.SIGINT)

    def _stop(self) -> None:
        probe, self._probe = self._probe, None
        if probe:
            probe.stop(with_children=not self._is_script)
            _signal_all(self._signalled, getattr(signal, "SIGKILL", signal.SIGTERM))


def _signal_all(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error, ValueError):  # it has ended; or this is Windows, which has no such signal
            process.send_signal(number)
