"""The one way to run work in a forked child, so that a crash or a hang costs one answer and the user's state is safe.

`in_child` runs one function. A `Worker` answers many requests, and is replaced when it dies. Both rest on `Child`.
"""

from __future__ import annotations

import os
import signal
import threading
import traceback
import warnings
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from typing import Callable, Generic, Iterator, TypeVar

from .lifeline import die_with

Request = TypeVar("Request")
Answer = TypeVar("Answer")
CAN_FORK = hasattr(os, "fork")
LONGEST_WAIT = 1e6  # seconds; the system takes no more
STACK_BYTES = (1 << 30, 255 << 20)  # TVM recurses on graph depth. On Windows, Python allows less than 256 MB


@contextmanager
def deep_stacks() -> Iterator[None]:
    """For the threads that start inside."""
    for size in STACK_BYTES:
        with suppress(ValueError):
            threading.stack_size(size)
            break
    try:
        yield
    finally:
        threading.stack_size(0)


def on_own_thread(work: Callable[[], object]) -> None:
    """Runs `work` on a new thread with a deep stack, and waits for it."""
    worker = threading.Thread(target=work)
    with deep_stacks():
        worker.start()
    worker.join()


def silence() -> None:
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


class Child:
    """A fork that runs `work` and exits. It has the methods of a `subprocess.Popen`.

    TVM keeps a pool of workers for each thread, and the workers do not survive a fork: a parallel kernel would wait
    for them for ever. So `work` runs on a new thread, under the same PassContext settings and Target.
    `prepare` runs before that, on the thread that forked.
    """

    def __init__(
        self, work: Callable[[], object], prepare: Callable[[], object] = silence, outlives_parent: bool = False
    ) -> None:
        self.returncode: int | None = None
        parent = os.getpid()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of forking while other threads run
            self.pid = os.fork()
        if self.pid == 0:
            try:
                if not outlives_parent:
                    die_with(parent)
                _work_as_child(work, prepare)
            except BaseException:  # noqa: BLE001 - a child must never return into its parent's code
                traceback.print_exc()
            finally:
                os._exit(1)

    def poll(self) -> int | None:
        return self._status(os.WNOHANG)

    def wait(self) -> int:
        return self._status(0) or 0

    def kill(self) -> None:
        if self.returncode is None:
            os.kill(self.pid, signal.SIGKILL)

    def _status(self, flags: int) -> int | None:
        if self.returncode is None:
            ended, status = os.waitpid(self.pid, flags)
            if ended:
                self.returncode = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        return self.returncode


def _work_as_child(work: Callable[[], object], prepare: Callable[[], object]) -> None:
    import resource

    from .scopes import Scopes

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    scopes = Scopes.current()
    prepare()

    def run() -> None:
        with scopes.entered():
            work()
            os._exit(0)  # tearing a deep graph down can overflow the stack, and takes long

    on_own_thread(run)


@dataclass(frozen=True)
class Death:
    """Why a child gave no answer. As text it is a predicate: "crashes (Aborted)"."""

    status: int  # negative for a signal
    timeout: float | None = None  # the seconds after which it was stopped

    def __str__(self) -> str:
        if self.timeout is not None:
            return f"took more than {self.timeout:.3g} s"
        return f"crashes ({signal.strsignal(-self.status)})" if self.status < 0 else f"exits with status {self.status}"


class Worker(Generic[Request, Answer]):
    """Answers requests in one child, which keeps its state between them. After a death the next request gets a new one.

    Where there is no fork, as on Windows, it answers in this process and without a time limit.
    """

    def __init__(self, answer: Callable[[Request], Answer]) -> None:
        self._answer = answer
        self._running: tuple[Child, Connection] | None = None

    def __enter__(self) -> Worker[Request, Answer]:
        return self

    def __exit__(self, *error: object) -> None:
        self._stop()

    def ask(self, request: Request, seconds: float | None) -> Answer | Death:
        if not CAN_FORK:
            return self._answer(request)
        _, connection = self._running = self._running or self._start()
        try:
            connection.send(request)
            return (
                connection.recv()
                if connection.poll(seconds and min(seconds, LONGEST_WAIT))
                else Death(self._stop(), seconds)
            )
        except (EOFError, ConnectionError):
            return Death(self._stop())

    def _start(self) -> tuple[Child, Connection]:
        ours, theirs = Pipe()

        def serve() -> None:
            while True:
                theirs.send(self._answer(theirs.recv()))

        with theirs:
            return Child(serve), ours

    def _stop(self) -> int:
        """Returns the child's exit status."""
        if self._running is None:
            return 0
        (child, connection), self._running = self._running, None
        child.kill()
        connection.close()
        return child.wait()


def in_child(work: Callable[[], Answer], seconds: float) -> Answer | Death:
    with Worker[None, Answer](lambda _: work()) as worker:
        return worker.ask(None, seconds)
