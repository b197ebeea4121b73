"""Layout and export run in processes of their own: they hold the GIL, and native code can abort."""

from __future__ import annotations

import importlib
import multiprocessing.util
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any

from passlens.passes.probe.collector import collect_rarely
from passlens.passes.probe.lifeline import die_with
from passlens.passes.trace import BadInput
from passlens.viz.page.messages import Question, Topic

# A pool is named after one of the topics that it serves. The topics that are not listed share HISTORY's.
_POOL_OF = {
    **dict.fromkeys((Topic.SUMMARY, Topic.VIEW, Topic.STATES), Topic.VIEW),
    **dict.fromkeys((Topic.EXPORT, Topic.COMMENT), Topic.EXPORT),
}


def _answer(path: Path, question: Question, earlier: Path | None) -> bytes:
    from passlens.viz.server.answers import answer  # it is slow to import, and only a worker needs it

    return answer(path, question, earlier)


def _import_ahead() -> None:
    importlib.import_module("..answers", __name__)


def _keep_current_folder_off_the_path() -> None:
    """multiprocessing starts Python with `-c`, which would import a stranger's select.py from the current folder.

    It has no public way to add a flag. A worker is given our own import path once it has started.
    """
    util: Any = multiprocessing.util
    flags = [*util._args_from_interpreter_flags(), "-P" if sys.version_info >= (3, 11) else "-I"]
    util._args_from_interpreter_flags = flags.copy


def _start_worker(parent: int) -> None:
    die_with(parent)
    collect_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class Workers:
    """One process for each kind of work, so that a slow export does not delay the next step's picture."""

    def __init__(self) -> None:
        _keep_current_folder_off_the_path()
        self._pools: dict[Topic, ProcessPoolExecutor] = {}
        self._lock = threading.Lock()
        self._starter = ThreadPoolExecutor(1)  # a worker dies with the thread that started it

    def warm_up(self) -> None:
        self._submit(Topic.VIEW, _import_ahead)

    def ask(self, path: Path, question: Question, earlier: Path | None = None) -> bytes:
        try:
            return self._submit(_POOL_OF.get(question.topic, Topic.HISTORY), _answer, path, question, earlier).result()
        except CancelledError:
            raise BadInput("passlens is stopping.") from None
        except BrokenProcessPool:
            raise BadInput(
                "The process that was drawing this crashed. Try again, or show less: go up to the model level."
            ) from None

    def _submit(self, pool: Topic, work: Callable[..., Any], *arguments: object) -> Future[Any]:
        """Replaces a worker that has died, so that a crash costs only the answer that it was working on."""
        with self._lock:
            if pool in self._pools:
                with suppress(BrokenProcessPool):
                    return self._pools[pool].submit(work, *arguments)
            context = multiprocessing.get_context("spawn")
            self._pools[pool] = ProcessPoolExecutor(1, context, _start_worker, (os.getpid(),))
            return self._starter.submit(self._pools[pool].submit, work, *arguments).result()

    def close(self) -> None:
        self._lock.acquire()  # never released: a request that is still under way must start no new process
        for process in multiprocessing.active_children():
            process.kill()
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)
        self._starter.shutdown()
