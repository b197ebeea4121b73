"""Records the comparisons that fail a test: `assert_structural_equal`, and an assertion on `structural_equal`.

The latter only returns False, which may be what the test wants. So it is kept until an error shows that it was not.
"""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack
from types import FrameType
from typing import Any, NamedTuple

import tvm

from .. import compat, hooks
from ..hooks import wrap
from .assertions import Stack, fails_on_result, stack_from
from .recorder import Recorder

MAX_KEPT = 8
_TVM_PACKAGES = ("tvm", "tvm_ffi")


class _Unequal(NamedTuple):
    stack: Stack
    left: Any
    right: Any


class Comparisons:
    def __init__(self, recorders: list[Recorder], undoing: ExitStack) -> None:
        self._recorders = recorders
        self._undoing = undoing
        self._kept: list[_Unequal] = []
        self._heard: set[str] = set()  # the test runners that are hooked

    def watch(self) -> None:
        def compare(original: Any, left: Any, right: Any, assert_mode: bool, *rest: Any) -> Any:
            try:
                is_equal = original(left, right, assert_mode, *rest)
            except Exception:
                if assert_mode:
                    self._record("assert_structural_equal", left, right)
                raise
            self._keep(left, right, is_equal, sys._getframe(2).f_back)
            return is_equal

        def compare_in_ffi(original: Any, left: Any, right: Any, *rest: Any) -> Any:
            is_equal = original(left, right, *rest)
            self._keep(left, right, is_equal, sys._getframe(2).f_back)
            return is_equal

        def find_mismatch(original: Any, left: Any, right: Any, *args: Any, **kwargs: Any) -> Any:
            mismatch = original(left, right, *args, **kwargs)
            if mismatch is not None and sys._getframe(2).f_code.co_name == "assert_structural_equal":
                self._record("assert_structural_equal", left, right)
            return mismatch

        if compat.COMPARES_IN_FFI:
            wrap(compat.first_of("tvm_ffi"), "get_first_structural_mismatch", find_mismatch)
            wrap(compat.first_of("tvm_ffi._ffi_api"), "StructuralEqual", compare_in_ffi)
        else:
            wrap(tvm.runtime._ffi_node_api, "StructuralEqual", compare)
        self._undoing.callback(self._kept.clear)
        self._undoing.callback(self._heard.clear)

    def _listening(self) -> list[Recorder]:
        return [recorder for recorder in tuple(self._recorders) if recorder.is_listening()]

    def _keep(self, left: Any, right: Any, is_equal: bool, caller: FrameType | None) -> None:
        if caller is None or not self._listening() or _is_in_tvm(caller):
            return
        stack = stack_from(caller)
        self._kept[:] = [kept for kept in self._kept if kept.stack != stack][-MAX_KEPT:]  # a loop's earlier round
        if not is_equal:
            sides = (compat.copy_module(side) if isinstance(side, tvm.IRModule) else side for side in (left, right))
            self._kept.append(_Unequal(stack, *sides))
            self._hear_test_runners()

    def _hear_test_runners(self) -> None:
        """A runner catches a test's error. Each of these methods gets that error before the test is torn down."""

        def report(original: Any, info: Any, *args: Any, **kwargs: Any) -> Any:
            self.note_error(info.value)
            return original(info, *args, **kwargs)

        def add_failure(original: Any, result: Any, test: Any, error: Any) -> Any:
            self.note_error(error[1])
            return original(result, test, error)

        runners: list[tuple[str, str, Any]] = [
            ("pytest.ExceptionInfo", "getrepr", report),
            ("unittest.TestResult", "addFailure", add_failure),
        ]
        with hooks.undone_by(self._undoing):
            for path, method, wrapper in runners:
                if path not in self._heard and (owner := compat.first_of(path)):
                    self._heard.add(path)
                    wrap(owner, method, wrapper)

    def note_error(self, error: BaseException) -> None:
        """Records the comparison that `error` is about, if there is one."""
        cause = next((kept for kept in reversed(self._kept) if fails_on_result(kept.stack, error)), None)
        self._kept.clear()
        if cause:
            self._record("structural_equal", cause.left, cause.right)

    def _record(self, name: str, *compared: Any) -> None:
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rsplit(" ", 1)[0]
        for recorder in self._listening():
            with recorder.paused():
                sides = [
                    side if isinstance(side, tvm.IRModule) else recorder.dialect.as_module(side) for side in compared
                ]
            if all(side is not None for side in sides):
                recorder.begin(name, sides[0], comparison=True)
                recorder.end(sides[1], failure=f"The two sides differ{f' in {test}' if test else ''}.")


def _is_in_tvm(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _TVM_PACKAGES
