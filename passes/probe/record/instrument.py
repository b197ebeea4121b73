"""The instrument through which recorders hear of TVM's passes."""

from __future__ import annotations

from types import FrameType
from typing import Any, Protocol, Sequence

import tvm

from .callers import calling_frame


class PassListener(Protocol):
    def is_listening(self) -> bool: ...

    def before_pass(self, mod: Any, info: Any, caller: FrameType | None) -> None: ...

    def after_pass(self, mod: Any, info: Any) -> None: ...


def instrument_for(listeners: Sequence[PassListener]) -> Any:
    """The list may change later. `is_listening` takes no lock, which in a forked child may have no owner left."""

    @tvm.ir.instrument.pass_instrument
    class PasslensRecorder:
        def run_before_pass(self, mod: Any, info: Any) -> None:
            for listener in tuple(listeners):
                if listener.is_listening():
                    listener.before_pass(mod, info, calling_frame())

        def run_after_pass(self, mod: Any, info: Any) -> None:
            for listener in tuple(listeners):
                if listener.is_listening():
                    listener.after_pass(mod, info)

    return PasslensRecorder()
