"""Wraps TVM's Python functions so that passlens sees their calls, and unwraps them again."""

from __future__ import annotations

import functools
import inspect
import threading
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator

lock = threading.RLock()  # recordings may begin and end on several threads at once
_undoing: list[ExitStack] = []


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace `owner.name` by a function that calls `wrapper(original, ...)`."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return wrapper(wrapped.passlens_original, *args, **kwargs)

    with lock:
        original = getattr(owner, name)
        wrapped: Any = functools.wraps(original, updated=())(call) if inspect.isfunction(original) else call
        wrapped.passlens_original = original
        setattr(owner, name, wrapped)
        if _undoing:
            _undoing[-1].callback(_unwrap, owner, name, wrapped)


def _unwrap(owner: Any, name: str, wrapped: Any) -> None:
    """Removes one wrapper, even if a later recording has wrapped the same function on top of it."""
    with lock:
        while (current := getattr(owner, name, None)) is not None and current is not wrapped:
            owner, name = current, "passlens_original"
        if current is not None:
            setattr(owner, name, wrapped.passlens_original)


@contextmanager
def undone_by(stack: ExitStack) -> Iterator[None]:
    """Every `wrap` inside this block is undone when `stack` closes."""
    with lock:
        _undoing.append(stack)
        try:
            yield
        finally:
            _undoing.pop()
