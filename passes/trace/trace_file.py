"""The `.passlens` file, its versions and the migrations between them. Reading a file never runs code.

A file is gzip around `{"format": "passlens", "version": 3, "trace": {...}}`.

Version 1: a message was a string with code between backticks. A fix was a sentence, whose first words told its kind.
Version 2: a message is a list of pieces, and a fix has fields. Types hold more of what TVM compares.
Version 3: a type is a structure, where it was a pair of texts. A step's `remedies` are its `fixes`.

A migration works on plain JSON, and never changes once it is released.
"""

from __future__ import annotations

import gzip
import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from passlens.passes.protocol.encoding import to_json
from passlens.passes.protocol.errors import BadInput
from passlens.passes.protocol.ir import FURTHER, WHOLE, WITHOUT_ATTRS, Counted
from passlens.passes.trace.trace import Trace
from passlens.passes.trace.type_texts import parse_type
from passlens.passes.trace.validation import validate

VERSION = 3
MAX_UNPACKED = 1 << 30
GZIP_MAGIC = b"\x1f\x8b"
Json = dict[str, Any]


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
            unpacked = bytearray()
            while chunk := file.read(1 << 24):
                unpacked += chunk
                if len(unpacked) > MAX_UNPACKED:
                    raise BadInput(f"{shown}: it unpacks to more than {MAX_UNPACKED >> 30} GB, which is the limit.")
        envelope = msgspec.json.decode(unpacked, type=_Envelope)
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
        trace = msgspec.json.decode(envelope.trace)
        trace.setdefault("first_version", envelope.version)
        for migrate in (_to_version_2, _to_version_3)[envelope.version - 1 :]:
            migrate(trace)
        return msgspec.convert(trace, Trace)
    except (KeyError, TypeError, AttributeError) as error:  # a migration meets the data before anything checks it
        raise ValueError(f"it does not have the form of version {envelope.version}") from error


def _steps(trace: Json) -> list[Json]:
    steps = [step for run in (trace.get("steps", ()), *trace.get("runs", ())) for step in run]
    for step in steps:  # grows by the children
        steps += step.get("children", ())
    return steps


def _to_version_2(trace: Json) -> None:
    for step in _steps(trace):
        for finding in step.get("findings", ()):
            finding["message"] = _prose(finding["message"])
        for miss in (miss for result in step.get("explanation", ()) for miss in result.get("misses", ())):
            miss["message"] = _prose(miss["message"])
            for key in {"also", "other_branches"} & miss.keys():
                miss[key] = [_prose(text) for text in miss[key]]
            if fix := miss.pop("fix", None):
                miss["fixes"] = [_fix(fix["text"], fix["verified"])]
            miss["is_far"] = miss["holds"] < 0.5


def _prose(text: str) -> Json:
    parts = text.split("`") if text.count("`") % 2 == 0 else [text]
    return {"pieces": [{"text": part, "kind": "code" if at % 2 else "text"} for at, part in enumerate(parts)]}


def _fix(text: str, verified: bool) -> Json:
    proposal = text.removeprefix("Untested hint: ").removeprefix("Tried, and it gives no more matches: ")
    kinds = {
        "run": "pipeline",
        "bind": "pipeline",
        "move": "order",
        "allow": "pattern",
        "make": "pattern",
        "drop": "pattern",
    }
    return {
        "kind": kinds.get(proposal.partition(" ")[0].lower(), "advice"),
        "status": "verified" if verified else "failed" if text.startswith("Tried") else "untried",
        "proposal": _prose(proposal),
        "released_text": text,
    }


def _to_version_3(trace: Json) -> None:
    """Keys stay as they are, because a type's key is still the digest of its two texts."""
    for step in _steps(trace):
        step["fixes"] = step.pop("remedies", [])
    for snapshot in trace.get("snapshots", {}).values():
        definitions = snapshot.get("definitions", {}).items()
        snapshot["definitions"] = {name: [exact.split(FURTHER, 1)[-1], exact] for name, exact in definitions}
    types, words = msgspec.convert(trace.get("types", {}), dict[str, tuple[str, str]]), set()
    if any("symbol" in exact for _, exact in types.values()):
        for function in trace.get("functions", {}).values():
            words.update(re.findall(r"\w+", function.get("text", "")))
    is_relay = trace["dialect"] == "relay"
    trace["types"] = {key: msgspec.to_builtins(parse_type(*pair, is_relay, words)) for key, pair in types.items()}


def limit_to_version_1(trace: Trace) -> None:
    """Drops what version 1 did not record. Beside a trace of that version, the rest would read as differences."""
    counted_later = set(Counted)
    for key, ty in trace.types.items():
        trace.types[key] = replace(ty, exact=ty.exact.partition(FURTHER)[0])
    for attrs_key, attrs in trace.attrs.items():
        kept = [WHOLE] if WITHOUT_ATTRS in attrs else [name for name in attrs if name not in counted_later]
        trace.attrs[attrs_key] = {name: attrs[name] for name in kept}
    for snapshot in trace.snapshots.values():
        for name, (_, exact) in snapshot.definitions.items():
            outline = exact.partition(FURTHER)[0]
            snapshot.definitions[name] = outline, outline
