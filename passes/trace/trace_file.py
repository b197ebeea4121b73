"""The `.passlens` file: gzip around one JSON object. Reading one never runs code, and checks every reference."""

from __future__ import annotations

import gzip
import zlib
from pathlib import Path

import msgspec

from passlens.passes.protocol.encoding import to_json
from passlens.passes.protocol.errors import BadInput
from passlens.passes.trace.migrations import VERSION, migrated
from passlens.passes.trace.trace import Trace
from passlens.passes.trace.validation import validate

MAX_UNPACKED = 1 << 30
GZIP_MAGIC = b"\x1f\x8b"


class _Envelope(msgspec.Struct):
    format: str
    version: int
    trace: msgspec.Raw = msgspec.Raw()


def encode(trace: Trace, level: int = 6) -> bytes:
    envelope = _Envelope("passlens", VERSION, msgspec.Raw(to_json(trace).encode(errors="replace")))
    return gzip.compress(msgspec.json.encode(envelope), level, mtime=0)


def load(path: Path, shown: str | None = None) -> Trace:
    shown = shown or str(path)
    try:
        with gzip.open(path) as file:
            chunks = [chunk for _, chunk in zip(range((MAX_UNPACKED >> 24) + 1), iter(lambda: file.read(1 << 24), b""))]
        if sum(map(len, chunks)) > MAX_UNPACKED:
            raise BadInput(f"{shown}: it unpacks to more than {MAX_UNPACKED >> 30} GB, which is the limit.")
        envelope = msgspec.json.decode(b"".join(chunks), type=_Envelope)
        if envelope.format != "passlens" or envelope.version < 1:
            raise ValueError("it is some other compressed file")
        if envelope.version > VERSION:
            raise BadInput(
                f"{shown}: this trace has format version {envelope.version}, and this passlens reads up to {VERSION}. "
                "Upgrade passlens."
            )
        trace = _decoded(envelope)
        validate(trace)
    except (OSError, EOFError, zlib.error, ValueError, msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{shown}: not a passlens trace, or a damaged one ({error}).") from None
    return trace


def _decoded(envelope: _Envelope) -> Trace:
    if envelope.version == VERSION:
        return msgspec.json.decode(envelope.trace, type=Trace)
    try:
        return msgspec.convert(migrated(msgspec.json.decode(envelope.trace), envelope.version), Trace)
    except (KeyError, TypeError, AttributeError) as error:  # a migration meets the data before anything checks it
        raise ValueError(f"it does not have the form of version {envelope.version}") from error
