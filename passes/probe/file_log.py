"""Tells the app of each file that the user's code reads or writes, as Python's audit events report them.

The app watches the files that were read, starts a waiting engine afresh when one changes, and never writes over one.
A file that native code opens by itself raises no event.
"""

from __future__ import annotations

import importlib.util
import os
import site
import sys
import sysconfig
import time
from contextlib import suppress
from typing import Any

from ..protocol.job import Job
from ..protocol.records import FileRead, FileWritten
from ..protocol.stamps import stamp_of
from .channel import Channel

_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev")
BYTECODE_RESOLUTION = 2  # seconds; Python tells stale bytecode by the source's size and time, in whole seconds


class FileLog:
    def __init__(self, channel: Channel, job: Job) -> None:
        self._channel = channel
        self._reported: set[tuple[str, bool]] = set()
        libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
        self._ignored: tuple[str, ...] = ()
        self._ignore(
            *_SYSTEM_FOLDERS, *libraries, *sys.modules["tvm"].__path__, os.path.dirname(os.path.dirname(__file__))
        )
        self.resume(job)
        sys.addaudithook(self._hear)

    def resume(self, job: Job) -> None:
        self._started = time.time()
        self._ignore(job.scratch, *job.own_folders)

    def _ignore(self, *folders: str) -> None:
        self._ignored += tuple(os.path.join(os.path.abspath(folder), "") for folder in folders)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note(arguments[0], is_written=bool(arguments[2] & (os.O_WRONLY | os.O_CREAT)))
        elif event == "os.rename":
            self._note(arguments[1], is_written=True)
        elif event == "exec" and os.path.isabs(path := getattr(arguments[0], "co_filename", "")):
            self._note(path, is_written=False)  # an import that finds bytecode never opens the source
            _drop_doubtful_bytecode(path)

    def _note(self, name: Any, is_written: bool) -> None:
        if isinstance(name, int):
            return
        with suppress(OSError, ValueError):  # an error in an audit hook would reach the user's code
            path = os.path.abspath(os.fsdecode(name))
            if (path, is_written) in self._reported or path.startswith(self._ignored) or os.path.isdir(path):
                return
            self._reported.add((path, is_written))
            self._channel.send(FileWritten(path) if is_written else FileRead(path, stamp_of(path)))
            if not path.endswith(".py") and os.path.getmtime(path) > self._started:  # native code has written it
                self._note(path, is_written=True)


def _drop_doubtful_bytecode(path: str) -> None:
    """The file may be saved again within the same second and with the same size, which Python would not notice."""
    with suppress(OSError):
        if time.time() - os.path.getmtime(path) < BYTECODE_RESOLUTION:
            os.remove(importlib.util.cache_from_source(path))
