"""Keeps what it takes to run a script's latest passes again, in case the next one fails."""

from __future__ import annotations

import functools
import inspect
import sys
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Callable, ContextManager, Iterator

from .. import compat
from ..dialect import Dialect
from ..error_text import origin_of
from ..scopes import Scopes
from ..shrinking.stages import FailedPipeline, Made, Stage, pass_stage
from ..values import Values
from .known_passes import KnownPasses
from .python_text import PythonText

MAX_STAGES = 100


class ScriptPipeline:
    """A pipeline is a run of calls, each of which takes the result of the one before."""

    def __init__(self, dialect: Dialect, known: KnownPasses, values: Values) -> None:
        self.dialect, self.known, self.values = dialect, known, values
        self.failed: FailedPipeline | None = None
        self.is_busy = False  # a call is under way, and what it calls belongs to it
        self.around_call: Callable[[str, Callable[[], FailedPipeline]], ContextManager[object]] | None = None
        self._first: Any = None
        self._last: dict[str, Any] = {}  # the functions of the last result
        self._stages: list[Stage] = []

    def _text(self) -> PythonText:
        script = vars(sys.modules["__main__"])
        return PythonText([script] if "__file__" in script else [], self.known.made, self.dialect, self.values)

    def run_pass(self, the_pass: Any, mod: Any, call: Callable[[], Any]) -> Any:
        scopes, text = Scopes.current(), self._text()
        flat = [*self.known.flattened(the_pass, scopes.settings["opt_level"])]
        stages = [
            pass_stage(
                self.known.label_of(own.info),
                own,
                scopes,
                functools.partial(text.of_pass, own),
                self.known.made(own),
                not path,
            )
            for path, own in flat
        ]
        with self._running(stages[0].name, mod, stages, goes_on=not flat[0][0]):
            result = call()
        self._last = compat.functions_of(result)
        return result

    def run_build(self, name: str, build: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        try:
            arguments = dict(inspect.signature(build).bind(*args, **kwargs).arguments)
            mod = self.dialect.build_input(arguments.pop(next(iter(arguments))))
            bind = self.dialect.binding_of(arguments)
            bound = bind(mod) if bind else mod
        except Exception:  # noqa: BLE001 - the build will refuse these arguments in its own words
            mod = None
        if mod is None:
            return build(*args, **kwargs)
        statement = functools.partial(self._text().of_call, Made(name, build, arguments), first="mod")
        stage = Stage(name, functools.partial(build, **arguments), Scopes.current(), statement, is_build=True)
        if other := self.dialect.other_build(name, arguments):
            stage = replace(stage, other_build=Stage(*other, stage.scopes, is_build=True))
        # The passes before the build have seen parameters.
        stages = [Stage("binding params", bind, stage.scopes, is_binding=True)] if bind and self._follows(mod) else []
        with self._running(name, mod if stages else bound, [*stages, stage], goes_on=False):
            return build(*args, **kwargs)

    def _follows(self, mod: Any) -> bool:
        functions, last = compat.functions_of(mod), self._last
        is_last = functions.keys() == last.keys() and all(functions[name].same_as(last[name]) for name in last)
        return is_last and len(self._stages) <= MAX_STAGES

    @contextmanager
    def _running(self, name: str, mod: Any, stages: list[Stage], goes_on: bool) -> Iterator[None]:
        if not self._follows(mod):
            self._first, self._stages = compat.copy_module(mod), []
        self._stages, self._last = [*self._stages, *stages], {}
        pipeline = functools.partial(FailedPipeline, self._first, self._stages, goes_on=goes_on)
        self.is_busy = True
        try:
            with self.around_call(name, pipeline) if self.around_call else nullcontext():
                yield
        except Exception as error:
            self.failed = pipeline(origin=None if self.dialect.lacks_message(error) else origin_of(error))
            raise
        finally:
            self.is_busy = False
