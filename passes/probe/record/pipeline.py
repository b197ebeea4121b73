"""Runs passes one at a time, each as a step."""

from __future__ import annotations

import difflib
from typing import Any, Tuple

import tvm

from ...protocol.job import PassChoice, SourcesTask
from ...protocol.records import ErrorDescribed
from .. import compat
from ..error_text import error_text, origin_of
from ..scopes import Scopes, target_from
from .recorder import Recorder

NamedPass = Tuple[str, Any]


def rebased(choices: list[PassChoice], old_names: list[str], new_names: list[str]) -> list[PassChoice]:
    """Adapts an edited pipeline to a change in the source's `passes`. A new pass follows its predecessor there."""
    blocks = difflib.SequenceMatcher(None, old_names, new_names, autojunk=False).get_matching_blocks()
    moved: dict[PassChoice, PassChoice] = {old + n: new + n for old, new, size in blocks for n in range(size)}
    kept = [moved.get(choice, choice) for choice in choices if isinstance(choice, str) or choice in moved]
    for new in range(len(new_names)):
        if new not in moved.values():
            kept.insert(next((kept.index(earlier) + 1 for earlier in reversed(range(new)) if earlier in kept), 0), new)
    return kept


def scopes_of(task: SourcesTask) -> Scopes:
    return Scopes(task.context, target_from(task.target) if task.target else None)


def run_passes(recorder: Recorder, mod: Any, passes: list[NamedPass]) -> Any:
    """Returns the last module, or None after a pass that failed."""
    follow_ups, scopes = recorder.follow_ups, scopes_of(recorder.job.sources_task)
    for name, the_pass in passes:
        with scopes.entered(instruments=[recorder.instrument]):
            if not _is_enabled(the_pass.info, scopes.settings):
                recorder.skip(the_pass, mod)
            else:
                mod = _run_one(recorder, mod, name, the_pass)
        with recorder.paused():
            follow_ups.explain()
        if mod is None:
            break
    return mod


def _is_enabled(info: Any, context: dict[str, Any]) -> bool:
    """Applies the rule by which a Sequential skips passes."""
    is_wanted = str(info.name) in context.get("required_pass", ()) or info.opt_level <= context["opt_level"]
    return is_wanted and str(info.name) not in context.get("disabled_pass", ())


def _run_one(recorder: Recorder, mod: Any, name: str, the_pass: Any) -> Any:
    recorder.next_label = name
    if len(the_pass.info.required) > 0:
        # Inside a Sequential, as in real pipelines: a direct call would ignore the passes that it requires.
        the_pass = tvm.transform.Sequential([the_pass])
        recorder.known.treat_as_one_pass(the_pass, name)
    steps = recorder.step_count
    try:
        with recorder.dialect.diagnostics():
            result = the_pass(compat.copy_module(mod))
    except Exception as error:  # noqa: BLE001 - a user's pass may raise anything, and the step says what
        if recorder.step_count == steps:
            recorder.begin(name, mod)
            recorder.fail_open_steps(error_text(error))
        recorder.last_error = ErrorDescribed(error_text(error), origin_of(error))
        recorder.channel.send(recorder.last_error)
        return None
    if recorder.step_count == steps:  # a module of TIR functions alone gives no event
        recorder.next_label = ""
        recorder.begin(name, mod)
        recorder.end(result)
    return result
