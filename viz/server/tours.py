"""Keeps each source's tour on disk, with the trace that its stops refer to, so that it outlasts the server."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

import msgspec
import platformdirs

from passlens.passes.inputs.sources import Source
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.trace import BadInput, Bookmark
from passlens.passes.trace.files import write_atomically


class _Kept(msgspec.Struct):
    stops: list[Bookmark]
    trace: str  # the digest that names the trace's file


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _folder(key: str) -> Path:
    return Path(platformdirs.user_data_dir("passlens"), "tours", key)


def key_of(sources: list[Source], by_content: bool = False) -> str:
    """A file that is edited keeps its tour. A trace or an upload is another document once its content differs."""
    digest = hashlib.sha256()
    for source in sources:
        if by_content or source.format is SourceFormat.TRACE:
            with source.path.open("rb") as file:
                while chunk := file.read(1 << 24):
                    digest.update(chunk)
        else:
            digest.update(os.fsencode(f"{source.path.resolve()}:{source.name}\n"))
    return digest.hexdigest()[:32]


def key_of_script(command: str) -> str:
    return _digest(os.fsencode(f"{os.getcwd()}\n{command}"))


def kept(key: str) -> tuple[list[Bookmark], Path | None]:
    """The stops and their trace. Without a trace, nothing has been kept, and the document's own tour stands."""
    try:
        tour = msgspec.json.decode((_folder(key) / "tour.json").read_bytes(), type=_Kept)
    except (OSError, msgspec.DecodeError):
        return [], None
    return tour.stops, _folder(key) / f"{tour.trace}.passlens"


def keep(key: str, stops: list[Bookmark], trace: Path) -> None:
    folder, data = _folder(key), trace.read_bytes()
    copy = folder / f"{_digest(data)}.passlens"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot keep the tour in {folder}: {error.strerror}. Save it to a file.") from None
    if not copy.exists():
        write_atomically(copy, data)
    write_atomically(folder / "tour.json", msgspec.json.encode(_Kept(stops, copy.stem)))
    for earlier in set(folder.glob("*.passlens")) - {copy}:
        earlier.unlink(missing_ok=True)
