"""Caches the first picture of a model file, so that the page can show it before an engine has started."""

from __future__ import annotations

import gzip
import hashlib
import os
import zlib
from pathlib import Path

import msgspec

from passlens.passes.engine.model_cache import PREVIEW_SUFFIX, kept_previews, model_cache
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


class Preview(msgspec.Struct):
    trace: bytes  # of the input alone
    answers: dict[bytes, bytes]


def cache_path(sources: list[Source], options: Options) -> Path | None:
    """The cache file for a model, keyed by file stamps. If a stamp misses a change, the engine's run corrects it."""
    cache = model_cache()
    if len(sources) != 1 or sources[0].format not in _MODELS or not cache.limit:
        return None
    ours = sorted(path for package in ("passes", "viz") for path in (_ROOT / package).rglob("*.py"))
    stamps = [stamp_of(path) for path in (sources[0].path, *ours)]
    key = sources[0].path.resolve(), sources[0].shown, sorted(options.shapes.items()), options.dialect, options.python
    return Path(cache.folder, hashlib.sha256(repr((key, stamps)).encode()).hexdigest()[:32] + PREVIEW_SUFFIX)


def read(path: Path) -> Preview | None:
    try:
        os.utime(path)  # the least recently used is deleted first
        return msgspec.msgpack.decode(gzip.decompress(path.read_bytes()), type=Preview)
    except (OSError, EOFError, zlib.error, msgspec.DecodeError):
        return None


def write(path: Path, preview: Preview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, gzip.compress(msgspec.msgpack.encode(preview), 0))  # gzip adds a checksum
    for old in sorted(kept_previews(), key=os.path.getmtime)[:-MAX_KEPT]:
        old.unlink()
