"""Keeps the tensors of executions. Past a budget the least recently used go to disk, so depth costs no memory."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
import tempfile
import weakref
from collections import OrderedDict
from typing import Any

import numpy as np
import tvm

from ..arrays import digest_of, empty_tensor, raw_view

BUDGET = 128 << 20  # bytes
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def return_large_blocks() -> None:
    """glibc takes blocks of up to 32 MB from its heap, where freed tensors leave hundreds of MB of holes."""
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 8 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 32 << 20)


class Stored:
    """A tensor that is not to be changed. Without a store, it stays in memory."""

    def __init__(self, tensor: Any, digest: str | None = None, store: Store | None = None) -> None:
        self.digest = digest_of(tensor) if digest is None else digest
        self.dtype, self.shape = str(tensor.dtype), tuple(int(size) for size in tensor.shape)
        self._tensor, self._store, self._path = tensor, store, ""
        if store:
            view = raw_view(tensor)
            self.bytes, self._raw_dtype = view.nbytes, view.dtype
            store.note_use(self)

    @property
    def tensor(self) -> Any:
        if self._tensor is None:
            raw = np.fromfile(self._path, self._raw_dtype).reshape(self.shape)
            self._tensor = empty_tensor(self.shape, self.dtype, tvm.cpu()).copyfrom(raw)
        if self._store:
            self._store.note_use(self)
        return self._tensor

    def move_to_disk(self, folder: str) -> None:
        if not self._path:
            descriptor, path = tempfile.mkstemp(dir=folder)
            weakref.finalize(self, _remove, path)
            with open(descriptor, "wb") as file:
                raw_view(self._tensor).tofile(file)
            self._path = path
        self._tensor = None


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


class Store:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._in_memory: OrderedDict[weakref.ref[Stored], int] = OrderedDict()  # with bytes; the oldest first
        self._bytes = 0

    def keep(self, tensor: Any, digest: str | None = None) -> Stored:
        return Stored(tensor, digest, self)

    def _forget(self, key: weakref.ref[Stored]) -> None:
        self._bytes -= self._in_memory.pop(key, 0)

    def note_use(self, stored: Stored) -> None:
        key = weakref.ref(stored, self._forget)
        if key not in self._in_memory:
            self._in_memory[key] = stored.bytes
            self._bytes += stored.bytes
        self._in_memory.move_to_end(key)
        while self._bytes > BUDGET and len(self._in_memory) > 1:
            oldest, size = self._in_memory.popitem(last=False)
            self._bytes -= size
            if alive := oldest():
                alive.move_to_disk(self._folder)
