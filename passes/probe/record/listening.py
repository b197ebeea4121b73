"""Lets recorders hear code that knows nothing of passlens: its passes, and its comparisons that fail.

A PassContext hides the instruments of outer ones, so one instrument of ours joins every context. That code does not see
it in `PassContext.instruments`, and its own instruments get the events that they would get without us.
"""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import tvm

from .. import compat, hooks
from ..hooks import wrap
from ..scopes import context_settings
from .comparisons import Comparisons
from .instrument import PassListener, instrument_for
from .recorder import Recorder

Context = tvm.transform.PassContext
_recorders: list[Recorder] = []
_listeners: list[PassListener] = []
_instrument = instrument_for(_listeners)
_field = vars(Context).get("instruments")  # before tvm-ffi there is none, and __getattr__ reads the field
_hooks = ExitStack()
_holders: list[ExitStack] = []
comparisons = Comparisons(_recorders, _hooks)


def hold_hooks(stack: ExitStack) -> None:
    """Keeps the hooks installed until the stack closes. Holders may overlap; the last to leave restores TVM."""
    with hooks.lock:
        if not _holders:
            with hooks.undone_by(_hooks):
                _join_every_context()
                comparisons.watch()
        _holders.append(stack)
    stack.callback(_release_hooks, stack)


def _release_hooks(holder: ExitStack) -> None:
    with hooks.lock:
        _holders.remove(holder)
        if not _holders:
            _hooks.close()


def hear_passes(listener: PassListener, stack: ExitStack) -> None:
    """The listener hears every pass in the process until the stack closes."""
    hold_hooks(stack)
    _listeners.append(listener)
    stack.callback(_listeners.remove, listener)


def listen_everywhere(recorder: Recorder, stack: ExitStack) -> None:
    """For the comparisons that fail, too."""
    hear_passes(recorder, stack)
    _recorders.append(recorder)
    stack.callback(_recorders.remove, recorder)


def _all_instruments(context: Any) -> list[Any]:
    return list(_field.__get__(context) if _field else compat.Object.__getattr__(context, "instruments"))


def _users_own(instruments: Any) -> list[Any]:
    return [instrument for instrument in instruments or () if not _instrument.same_as(instrument)]


def _has_joined(context: Any) -> bool:
    return any(map(_instrument.same_as, _all_instruments(context)))


def _join_every_context() -> None:
    open_twins: dict[int, list[Any]] = {}  # by the handle of the context that they were entered for

    def joined(instruments: Any) -> Any:
        is_list = isinstance(instruments, (list, tuple, type(None)))  # TVM refuses anything else, in its own words
        return [*_users_own(instruments), _instrument] if is_list else instruments

    def create(original: Any, *args: Any, **kwargs: Any) -> None:
        if len(args) > 4:
            return original(*args[:4], joined(args[4]), *args[5:], **kwargs)
        return original(*args, **{**kwargs, "instruments": joined(kwargs.get("instruments"))})

    def enter(original: Any, context: Any) -> Any:
        """A context from before the hooks cannot be joined without events for its instruments, so a twin is entered."""
        if not _has_joined(context) and (own := _all_instruments(context)):
            twin = Context(instruments=own, **context_settings(context))
            original(twin)
            open_twins.setdefault(compat.handle(context), []).append(twin)
            return twin
        return original(context)

    def leave(original: Any, context: Any, *error: Any) -> Any:
        twins = open_twins.get(compat.handle(context))
        return original(twins.pop() if twins else context, *error)

    def run_pass(original: Any, the_pass: Any, mod: Any) -> Any:
        """Each thread has a default context of its own, which no constructor makes."""
        current = Context.current()
        if _has_joined(current) or not any(listener.is_listening() for listener in _listeners):
            return original(the_pass, mod)
        with Context(instruments=_all_instruments(current), **context_settings()):
            return original(the_pass, mod)

    # A context that is open now is joined where it stands, since native code starts passes too.
    override = Context.override_instruments
    override(Context.current(), joined(_all_instruments(Context.current())))
    _hooks.callback(lambda: override(Context.current(), _users_own(_all_instruments(Context.current()))))
    Context.instruments = property(lambda context: tvm.runtime.convert(_users_own(_all_instruments(context))))
    _hooks.callback(lambda: setattr(Context, "instruments", _field) if _field else delattr(Context, "instruments"))
    wrap(Context, "__init__", create)
    wrap(Context, "__enter__", enter)
    wrap(Context, "__exit__", leave)
    wrap(Context, "override_instruments", lambda original, context, new: original(context, joined(new)))
    wrap(tvm.transform.Pass, "__call__", run_pass)
