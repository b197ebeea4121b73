"""The first picture of a model file, kept so that the page can show it before an engine has started."""

from __future__ import annotations

import gzip
import hashlib
import os
import zlib
from pathlib import Path

import msgspec

from passlens.passes.engine.model_cache import OPENING_SUFFIX, kept_openings, model_cache
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import Source
from passlens.passes.protocol.kinds import SourceFormat
from passlens.passes.protocol.stamps import stamp_of
from passlens.passes.trace.files import write_atomically
from passlens.viz.diagram.view import ViewRequest
from passlens.viz.page.messages import Question, Topic

MAX_KEPT = 32
FIRST_QUESTIONS = [
    msgspec.json.encode(question) for question in (Question(Topic.SUMMARY), Question(Topic.VIEW, ViewRequest(step="0")))
]
_MODELS = (SourceFormat.ONNX, SourceFormat.TFLITE, SourceFormat.PYTORCH)
_ROOT = Path(__file__).resolve().parents[2]


class Opening(msgspec.Struct):
    trace: bytes  # of the input alone
    answers: dict[bytes, bytes]


def place_for(sources: list[Source], options: Options) -> Path | None:
    """By the stamp of the file, which is quick to read. Whatever that misses, the engine then puts right."""
    cache = model_cache()
    if len(sources) != 1 or sources[0].format not in _MODELS or not cache.limit:
        return None
    ours = sorted(path for package in ("passes", "viz") for path in (_ROOT / package).rglob("*.py"))
    stamps = [stamp_of(path) for path in (sources[0].path, *ours)]
    key = sources[0].path.resolve(), sources[0].shown, sorted(options.shapes.items()), options.dialect, options.python
    return Path(cache.folder, hashlib.sha256(repr((key, stamps)).encode()).hexdigest()[:32] + OPENING_SUFFIX)


def read(path: Path) -> Opening | None:
    try:
        os.utime(path)  # the longest unused goes first
        return msgspec.msgpack.decode(gzip.decompress(path.read_bytes()), type=Opening)
    except (OSError, EOFError, zlib.error, msgspec.DecodeError):
        return None


def write(path: Path, opening: Opening) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, gzip.compress(msgspec.msgpack.encode(opening), 0))  # for its checksum
    for each in sorted(kept_openings(), key=os.path.getmtime)[:-MAX_KEPT]:
        each.unlink()
