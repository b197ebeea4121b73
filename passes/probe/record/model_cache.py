"""Keeps what an importer made of a model file, by the file's content, the options and the engine.

An entry holds a digest of the rest, the module as JSON, and the weights that were taken out of it, as numpy saves them.
"""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Iterator

import numpy as np
import tvm

from ...protocol.job import MODEL_SUFFIX, ModelCache, SourceFile
from ...protocol.stamps import stamp_of
from .. import compat
from ..children import in_child
from ..dialect import Dialect
from ..error_text import TVM_ERRORS
from ..values import Values

_READERS = ("numpy", "onnx", "tflite", "torch", "tvm_ffi")
_NOT_RUN = {"__pycache__", "3rdparty", "include", "src"}
JSON_BYTES_A_SECOND = 80e6
MAX_SECONDS = 600
DIGEST_BYTES = 32
# How ONNX's protobuf spells the name of a file that holds weights.
_EXTERNAL_DATA = re.compile(rb"\x0a\x08location\x12([\x01-\x7f]|[\x80-\xff].)", re.S)


def imported(
    source: SourceFile, shapes: dict[str, list[int]], cache: ModelCache, dialect: Dialect, values: Values
) -> Any:
    if not cache.limit:
        return dialect.import_model(source, shapes)
    path = os.path.join(cache.folder, _key(source, shapes, dialect) + MODEL_SUFFIX)
    with suppress(OSError, EOFError, *TVM_ERRORS):  # it is not there, or is damaged
        return _read(path, dialect)
    started = time.process_time()
    mod = dialect.import_model(source, shapes)
    seconds = time.process_time() - started

    def keep() -> None:
        with suppress(OSError, *TVM_ERRORS):
            _write(path, mod, seconds, dialect, values)
            _evict(cache)

    in_child(keep, MAX_SECONDS)  # a full disk, or a TVM that crashes in save_json, costs only the next import
    return mod


def _engine_files() -> Iterator[str]:
    """All that an import runs: TVM's Python and its native code, wherever that was built, and the readers of models."""
    for folder, inner, names in os.walk(tvm.__path__[0]):
        inner[:] = sorted(set(inner) - _NOT_RUN)
        yield from (os.path.join(folder, name) for name in sorted(names) if name.endswith(".py"))
    yield from compat.native_libraries()
    yield from (spec.origin for spec in map(importlib.util.find_spec, _READERS) if spec and spec.origin)


def _key(source: SourceFile, shapes: dict[str, list[int]], dialect: Dialect) -> str:
    engine = (sys.executable, tvm.__version__, [stamp_of(path) for path in _engine_files()])
    digest = hashlib.sha256(repr((dialect.name.value, sorted(shapes.items()), engine)).encode())
    probe = Path(__file__).parents[1]
    for own in sorted([*probe.rglob("*.py"), *probe.with_name("protocol").glob("*.py")]):  # they take part in an import
        digest.update(own.read_bytes())
    with open(source.path, "rb") as file:
        content = file.read()
    digest.update(content)
    for name in sorted({_text_after(found) for found in _EXTERNAL_DATA.finditer(content)}):
        path = os.path.join(os.fsencode(os.path.dirname(source.path)), name)
        with suppress(OSError, ValueError), open(path if os.path.isfile(path) else os.devnull, "rb") as file:
            while chunk := file.read(1 << 24):
                digest.update(chunk)
    return digest.hexdigest()[:32]


def _text_after(found: re.Match[bytes]) -> bytes:
    size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(found[1]))
    return found.string[found.end() : found.end() + size]


def _digest_of_rest(file: IO[bytes]) -> bytes:
    """The digest of everything after the stored digest."""
    digest = hashlib.sha256()
    file.seek(DIGEST_BYTES)
    while chunk := file.read(1 << 24):
        digest.update(chunk)
    return digest.digest()


def _read(path: str, dialect: Dialect) -> Any:
    with open(path, "rb") as file:
        if file.read(DIGEST_BYTES) != _digest_of_rest(file):
            raise ValueError("the entry is damaged")
        file.seek(DIGEST_BYTES)
        text, weights = np.load(file).tobytes().decode(), []
        while file.peek(1):
            weights.append(compat.tensor(np.load(file)))
    os.utime(path)  # eviction takes the least recently used first
    return dialect.with_weights(tvm.ir.load_json(text), weights)


def _write(path: str, mod: Any, import_seconds: float, dialect: Dialect, values: Values) -> None:
    bare, weights = dialect.without_weights(mod, values)
    text = tvm.ir.save_json(bare)
    if len(text) / JSON_BYTES_A_SECOND > import_seconds:
        return
    if not compat.structural_equal(dialect.with_weights(tvm.ir.load_json(text), weights), mod):
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with tempfile.TemporaryDirectory(dir=os.path.dirname(path)) as folder:
        with open(os.path.join(folder, "model"), "w+b") as file:
            file.write(bytes(DIGEST_BYTES))
            np.save(file, np.frombuffer(text.encode(), np.uint8))
            for weight in weights:
                np.save(file, weight.numpy())
            digest = _digest_of_rest(file)
            file.seek(0)
            file.write(digest)
        os.replace(file.name, path)


def _evict(cache: ModelCache) -> None:
    kept = [entry for entry in os.scandir(cache.folder) if entry.name.endswith(MODEL_SUFFIX)]
    room = cache.limit
    for entry in sorted(kept, key=lambda entry: -entry.stat().st_mtime):
        if entry.stat().st_size > room:
            os.remove(entry.path)
        else:
            room -= entry.stat().st_size
