"""Records a script that knows nothing of passlens."""

from __future__ import annotations

import os
import runpy
import sys
import traceback
from contextlib import ExitStack

from ...protocol.job import ScriptTask
from ...protocol.records import ScriptExited
from ..error_text import error_text
from .listening import comparisons, listen_everywhere
from .recorder import Recorder


def run_script(recorder: Recorder) -> None:
    assert isinstance(recorder.job.task, ScriptTask)
    listen_everywhere(recorder, ExitStack())  # for as long as the process lives
    process = os.getpid()
    status = _run_as_main(recorder.job.task.command, recorder)
    if os.getpid() != process:  # the script has forked, and its child must not serve requests
        sys.exit(status)
    recorder.stop_listening()
    recorder.channel.send(ScriptExited(status))


def _run_as_main(command: list[str], recorder: Recorder) -> int:
    try:
        if command[0] == "-m":
            sys.argv = command[1:]
            sys.path.insert(0, os.getcwd())
            runpy.run_module(command[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = command
            sys.path.insert(0, os.path.dirname(os.path.realpath(command[0])))
            runpy.run_path(command[0], run_name="__main__")
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return int(stop.code or 0)
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException as error:  # noqa: BLE001 - printed, as Python would
        recorder.fail_open_steps(error_text(error))
        comparisons.note_error(error)
        frames = error.__traceback__
        while frames and (frames.tb_frame.f_globals is globals() or frames.tb_frame.f_globals is vars(runpy)):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 1
    return 0
