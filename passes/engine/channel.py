"""The app's end of the transport that protocol/transport.py describes."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from passlens.passes.protocol.records import RECORDS, Record
from passlens.passes.protocol.requests import Request
from passlens.passes.protocol.transport import PICKLE_PROTOCOL, request_file


class Channel:
    def __init__(self, path: str) -> None:
        self.path = path
        self._offset = 0
        Path(path).touch()

    def send(self, request: Request[Any] | None) -> None:
        """None tells the probe that no more requests will come."""
        part = Path(f"{self.path}.part")
        part.write_bytes(pickle.dumps(request, PICKLE_PROTOCOL))
        part.replace(request_file(self.path))

    def new_records(self) -> Iterator[Record]:
        with open(self.path, "rb") as file:
            file.seek(self._offset)
            while (line := file.readline()).endswith(b"\n"):
                self._offset += len(line)
                name, _, fields = line.partition(b" ")
                yield msgspec.json.decode(fields, type=RECORDS[name.decode()])

    def require_room(self) -> None:
        """A probe cannot report a full disk. This raises the OSError that the probe met, if it met one."""
        with open(self.path, "ab") as file:
            size = file.tell()
            file.write(bytes(1 << 16))
            file.truncate(size)
