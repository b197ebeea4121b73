"""Records each test with its fixtures, and keeps the trace of one that fails."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from passlens.interface.functions import diff, trace_of
from passlens.passes.inputs.options import Options
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace import BadInput
from passlens.passes.workflows.in_place import InPlace, hold_hooks, imported_dialects

LONGEST_NAME = 120


class FailingTests:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._recorder: InPlace | None = None
        self._hooks: ExitStack | None = None

    def pytest_sessionfinish(self) -> None:
        if self._hooks:
            self._hooks.close()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, None]:
        """Records without trying fixes, which would add seconds to each failure."""
        self._recorder = InPlace(Options(fix_seconds=0), Plan(explains=True)) if imported_dialects() else None
        if self._recorder and not self._hooks:
            self._hooks = ExitStack()
            hold_hooks(self._hooks)
        yield
        if self._recorder:
            self._recorder.close()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not (report.failed and self._recorder):
            return
        recorder, self._recorder = self._recorder, None
        frames = call.excinfo.traceback if call.excinfo else ()
        try:
            ended_in_comparison = any(frame.name == "assert_structural_equal" for frame in frames)
            section = self._keep_trace(recorder, item.nodeid, ended_in_comparison)
        except (BadInput, OSError) as error:
            section = f"No trace was kept: {error}"
        finally:
            recorder.close()
        if section:
            report.sections.append(("passlens", section))

    def _keep_trace(self, recorder: InPlace, test: str, ended_in_comparison: bool) -> str:
        recording = recorder.recording(test)
        if not (recording and (trace := trace_of(recording))):
            return ""
        self._folder.mkdir(parents=True, exist_ok=True)
        path = trace.save(self._folder / _file_name(test))
        failed = [(at, step.name) for at, step in recording.trace.walk() if step.comparison]
        # The test caught the earlier ones. A plain `structural_equal` is a step only if the test failed on it.
        diffs = [
            repr(diff(trace, step=at)) for at, name in failed[-1:] if ended_in_comparison or name == "structural_equal"
        ]
        return "\n\n".join([*diffs, f"passlens view {path}"])


def _file_name(test: str) -> str:
    """The digest keeps apart tests whose names differ only in punctuation, in case, or in the part that is cut off."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", test).strip("-")[-LONGEST_NAME:]
    return f"{readable}-{hashlib.sha256(test.encode(errors='replace')).hexdigest()[:6]}.passlens"
