"""The probe's own channel: one record a line, flushed at once, so a crash loses nothing already reported."""

from __future__ import annotations

import hashlib
import traceback
from contextlib import contextmanager, suppress
from typing import Any, Iterator

from ..protocol.encoding import to_json
from ..protocol.errors import BadInput
from ..protocol.ir import Attrs, AttrsKey, Snapshot, SnapshotKey, TypeKey
from ..protocol.ir_types import Type
from ..protocol.records import AttrsStored, ProbeFault, Record, SnapshotStored, TypeStored


class Channel:
    def __init__(self, path: str) -> None:
        self.switch_to(path)
        self._stored: set[str] = set()
        self.attrs: dict[AttrsKey, Attrs] = {}

    def switch_to(self, path: str) -> None:
        self._file = open(path, "a", encoding="utf-8", errors="replace")  # noqa: SIM115 - open until the process ends
        self.is_broken = False

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()

    def send(self, record: Record) -> None:
        """On a full disk nothing more is sent. The app misses the last record, and finds out why."""
        if self.is_broken:
            return
        try:
            self._file.write(f"{type(record).__name__} {to_json(record)}\n")
            self._file.flush()
        except OSError:
            self.is_broken = True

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
