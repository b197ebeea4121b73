"""The PassContext and the Target under which a pass ran, so that later work on it can run under the same."""

from __future__ import annotations

from contextlib import contextmanager, nullcontext
from typing import Any, Iterator, NamedTuple

import tvm

from ..protocol.errors import BadOption
from .error_text import TVM_ERRORS, last_line


def context_settings(context: Any = None) -> dict[str, Any]:
    """The arguments that make a PassContext like this one, or the current one, less its instruments."""
    context = tvm.transform.PassContext.current() if context is None else context
    return {
        "opt_level": context.opt_level,
        "required_pass": [str(name) for name in context.required_pass],
        "disabled_pass": [str(name) for name in context.disabled_pass],
        "config": context.config,
    }


def leave_open_context() -> dict[str, Any]:
    """Exits the open PassContext and returns its settings, or {} if none is open. Call it only in a fork.

    Trying to exit is the only way to tell an open context from TVM's default.
    """
    settings = context_settings()
    try:
        tvm.transform.PassContext.current().__exit__(None, None, None)
    except RuntimeError:
        return {}
    return settings


def open_target() -> Any:
    return tvm.target.Target.current(allow_none=True)


def target_from(text: str) -> Any:
    try:
        return tvm.target.Target(text)
    except TVM_ERRORS as error:
        raise BadOption(
            "tvm_target", f"TVM {tvm.__version__} does not take the target {text}. {last_line(error)}"
        ) from error


class Scopes(NamedTuple):
    settings: dict[str, Any]  # the arguments of the PassContext
    target: Any = None

    @classmethod
    def current(cls) -> Scopes:
        return cls(context_settings(), open_target())

    def is_like(self, other: Scopes) -> bool:
        return all(self.settings.get(key) == other.settings.get(key) for key in ("opt_level", "disabled_pass"))

    @contextmanager
    def entered(self, **more_settings: Any) -> Iterator[None]:
        context = tvm.transform.PassContext(**self.settings, **more_settings)
        with context, nullcontext() if self.target is None else self.target:
            yield
