"""A pipeline in a form that can be run again: on another module, in part, or with other settings."""

from __future__ import annotations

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


@dataclass(frozen=True)
class Stage:
    """One pass, or one call such as `relay.build` that runs passes of its own."""

    name: str
    call: Callable[[Any], Any]
    scopes: Scopes
    statement: Callable[[], Code | None] = lambda: None  # that does the same to `mod`
    is_build: bool = False
    is_pipeline: bool = False  # a partitioning function: without it, nothing is left to do
    other_build: Stage | None = None  # that takes more kinds of module
    least_level: int = 0  # below which it is skipped

    def run(self, mod: Any) -> Any:
        with self.scopes.entered():
            result = self.call(compat.copy_module(mod))
        return mod if self.is_build else result

    def with_settings(self, **settings: Any) -> Stage:
        return replace(self, scopes=Scopes({**self.scopes.settings, **settings}, self.scopes.target))


def pass_stage(name: str, the_pass: Any, scopes: Scopes, code: Callable[[], Code | None], is_direct: bool) -> Stage:
    """A pass that is called directly ignores the level, and the passes that it requires."""
    info = compat.info_of(the_pass)
    is_plain = is_direct or (not len(info.required) and info.opt_level <= scopes.settings["opt_level"])

    def statement() -> Code | None:
        found, frame = code(), "mod = {}(mod)" if is_plain else "mod = tvm.transform.Sequential([{}])(mod)"
        return found and found._replace(text=frame.format(found.text))

    if is_direct:
        return Stage(name, the_pass, scopes, statement)
    return Stage(name, tvm.transform.Sequential([the_pass]), scopes, statement, least_level=int(info.opt_level))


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
