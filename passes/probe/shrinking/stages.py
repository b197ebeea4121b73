"""A pipeline in a form that can be run again: on another module, in part, or with other settings."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any, Callable, NamedTuple

import tvm

from .. import compat
from ..scopes import Scopes


class Code(NamedTuple):
    """Python, and what it needs."""

    text: str
    imports: tuple[str, ...] = ()
    own_names: tuple[tuple[str, str], ...] = ()  # each with the user's file that defines it
    is_complete: bool = True


class Made(NamedTuple):
    """A call to one of TVM's functions."""

    name: str  # as a script would write it
    function: Callable[..., Any]
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Stage:
    """One pass, or one call such as `relay.build` that runs passes of its own."""

    name: str
    call: Callable[[Any], Any]
    scopes: Scopes
    statement: Callable[[], Code | None] = lambda: None  # that does the same to `mod`
    is_build: bool = False
    is_binding: bool = False  # of the weights, which the build after it does itself
    is_pipeline: bool = False  # a partitioning function: without it, nothing is left to do
    other_build: Stage | None = None  # that takes more kinds of module
    least_level: int = 0  # below which it is skipped
    made: Made | None = None  # the call that made the pass
    is_direct: bool = False  # it then ignores the level, and the passes that it requires

    def run(self, mod: Any) -> Any:
        with self.scopes.entered():
            result = self.call(compat.copy_module(mod))
        return mod if self.is_build else result

    def with_settings(self, **settings: Any) -> Stage:
        return replace(self, scopes=Scopes({**self.scopes.settings, **settings}, self.scopes.target))

    def with_option(self, key: str, value: Any) -> Stage:
        """The pass is made only when it runs, because TVM may refuse the value."""
        assert self.made
        make = functools.partial(self.made.function, **{**self.made.arguments, key: value})
        return replace(self, call=lambda mod: (make() if self.is_direct else tvm.transform.Sequential([make()]))(mod))


def pass_stage(
    name: str, the_pass: Any, scopes: Scopes, code: Callable[[], Code | None], made: Made | None, is_direct: bool
) -> Stage:
    info = compat.info_of(the_pass)
    is_plain = is_direct or (not len(info.required) and info.opt_level <= scopes.settings["opt_level"])

    def statement() -> Code | None:
        found, frame = code(), "mod = {}(mod)" if is_plain else "mod = tvm.transform.Sequential([{}])(mod)"
        return found and found._replace(text=frame.format(found.text))

    call, level = (the_pass, 0) if is_direct else (tvm.transform.Sequential([the_pass]), int(info.opt_level))
    return Stage(name, call, scopes, statement, least_level=level, made=made, is_direct=is_direct)


@dataclass
class FailedPipeline:
    mod: Any
    stages: list[Stage]  # the one that fails, and all before and after it
    origin: str | None = None  # of the error, as `origin_of` gives it. None for a crash, or if it is not known
    has_crashed: bool = False
    goes_on: bool = False  # in a script, with passes that are not known

    def is_failure(self, origin: str, is_death: bool) -> bool:
        """Whether what another run ended with is this failure."""
        return is_death == self.has_crashed and self.origin in (None, origin)
