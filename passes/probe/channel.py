"""The probe's end of the transport. Each record is flushed at once, so a crash loses nothing already reported."""

from __future__ import annotations

import hashlib
import os
import pickle
import time
import traceback
from contextlib import contextmanager, suppress
from typing import Any, Iterator

from .. import protocol
from ..protocol.encoding import to_json
from ..protocol.errors import BadInput, BadOption, OpenShapes
from ..protocol.ir import Attrs, AttrsKey, Snapshot, SnapshotKey, TypeKey
from ..protocol.ir_types import Type
from ..protocol.records import Activity, AttrsStored, ProbeFault, Record, Refusal, SnapshotStored, TypeStored
from ..protocol.requests import Request
from ..protocol.transport import pause, request_file

IDLE_POLL_SECONDS = 0.02  # a live engine may wait for hours
PROGRESS_SECONDS = 1.0


class _Unpickler(pickle.Unpickler):
    """The app names the protocol's modules as it imports them, and the probe may have them under another name."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(f"{protocol.__name__}.{module.rpartition('.')[2]}", name)


def unpickle(path: str) -> Any:
    with open(path, "rb") as file:
        return _Unpickler(file).load()


class Channel:
    def __init__(self, path: str) -> None:
        self.switch_to(path)
        self._stored: set[str] = set()
        self.attrs: dict[AttrsKey, Attrs] = {}

    def switch_to(self, path: str) -> None:
        self._file = open(path, "a", encoding="utf-8", errors="replace")  # noqa: SIM115 - open until the process ends
        self._request_file = request_file(path)
        self.is_broken = False
        self._active_since = time.monotonic()

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()

    def send(self, record: Record) -> None:
        """On a full disk nothing more is sent. The app misses the last record, and finds out why."""
        if isinstance(record, Activity):
            self._active_since = time.monotonic()
        if self.is_broken:
            return
        try:
            self._file.write(f"{type(record).__name__} {to_json(record)}\n")
            self._file.flush()
        except OSError:
            self.is_broken = True

    @contextmanager
    def muted(self) -> Iterator[None]:
        """For a child whose modules must leave nothing in the trace."""
        was_broken, self.is_broken = self.is_broken, True
        try:
            yield
        finally:
            self.is_broken = was_broken

    def show(self, progress: Activity) -> None:
        """Says how far a long piece of work has come. Work that ends quickly says nothing."""
        if time.monotonic() - self._active_since > PROGRESS_SECONDS:
            self.send(progress)

    @property
    def has_request(self) -> bool:
        return os.path.exists(self._request_file)

    def receive(self) -> Request[Any] | None:
        """Waits for the next request. None if there are no more, or if no answer could be sent."""
        if self.is_broken:
            return None
        since = time.monotonic()
        while not self.has_request:
            pause(since, IDLE_POLL_SECONDS)
        request = unpickle(self._request_file)
        os.remove(self._request_file)
        return request

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Around work after which the probe ends: reports bad input as well as our own faults."""
        try:
            with self.reporting_faults("recording"):
                yield
        except BadInput as error:
            shapes = error.inputs if isinstance(error, OpenShapes) else {}
            self.send(Refusal(str(error), shapes, option=error.option if isinstance(error, BadOption) else ""))

    @contextmanager
    def reporting_faults(self, doing: str) -> Iterator[None]:
        """An error that nothing expected costs only the work inside, and the user is told of it."""
        try:
            yield
        except BadInput:
            raise
        except Exception:  # noqa: BLE001 - reported
            self.send(ProbeFault(doing, traceback.format_exc()))

    def is_new(self, key: str) -> bool:
        new = key not in self._stored
        self._stored.add(key)
        return new

    def store_type(self, value: Type) -> TypeKey:
        """The key is of the texts alone, so that a type has the same key in traces of every version."""
        key = TypeKey(content_key(["TypeStored", value.pair]))
        if self.is_new(key):
            self.send(TypeStored(key, value))
        return key

    def store_attrs(self, value: Attrs) -> AttrsKey:
        key = AttrsKey(self._store(AttrsStored, value))
        self.attrs[key] = value
        return key

    def store_snapshot(self, value: Snapshot) -> SnapshotKey:
        return SnapshotKey(self._store(SnapshotStored, value))

    def _store(self, record: Any, value: Any) -> str:
        """Sends a value once, and returns the key that refers to it."""
        key = content_key([record.__name__, value])
        if self.is_new(key):
            self.send(record(key, value))
        return key


def content_key(value: Any) -> str:
    return hashlib.sha256(to_json(value).encode(errors="replace")).hexdigest()[:14]
