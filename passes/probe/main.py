"""Carries out one job and reports it on the channel."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import traceback
from contextlib import contextmanager
from typing import Any, Iterator

from ..protocol.errors import BadInput, OpenShapes
from ..protocol.job import Job, ScriptTask
from ..protocol.kinds import DialectName
from ..protocol.records import Done, EngineStarted, Refusal
from .channel import Channel
from .checkpoint import serve_jobs
from .children import on_own_thread
from .collector import collect_rarely
from .error_text import error_text
from .file_log import FileLog
from .lifeline import die_with


def main(job: Job) -> None:
    """In an interpreter that was started for this job."""
    die_with(job.parent)
    if isinstance(job.task, ScriptTask):  # a script runs on the main thread, as it would without us
        carry_out(job)
        return

    def carry_out_and_exit() -> None:
        try:
            carry_out(job)
        except BaseException:  # noqa: BLE001 - the app reads the log
            traceback.print_exc()
        finally:
            os._exit(0)  # tearing a deep graph down can overflow the stack, and takes long

    on_own_thread(carry_out_and_exit)


def carry_out(job: Job) -> None:
    channel = Channel(job.channel)
    if not isinstance(job.task, ScriptTask):
        collect_rarely()
    with _reporting_errors(channel):
        _import_tvm(job.dialect, job.scratch)
        _record(job, channel)


@contextmanager
def _reporting_errors(channel: Channel) -> Iterator[None]:
    try:
        with channel.reporting_faults("recording"):
            yield
    except BadInput as error:
        channel.send(Refusal(str(error), error.inputs if isinstance(error, OpenShapes) else {}))


def _record(job: Job, channel: Channel) -> None:
    # These import tvm, which must happen in `_import_tvm` first.
    import tvm

    from .catalogue import pass_catalogue
    from .dialects import load_rules
    from .record.recorder import Recorder
    from .record.script import run_script
    from .record.sources import record_sources
    from .reduce.trial import try_candidate

    rules = load_rules(job.dialect)
    channel.send(EngineStarted(f"TVM {tvm.__version__}", sorted(pass_catalogue(rules.dialect))))
    recorder, files = Recorder(rules, channel, job), FileLog(channel, job)
    if isinstance(job.task, ScriptTask):
        run_script(recorder, job.task)
        return
    checkpoints = (try_candidate if job.candidate else record_sources)(recorder)

    def resume(request: Job) -> None:
        recorder.resume(request)
        files.resume(request)
        with _reporting_errors(channel):
            go_on()

    def go_on() -> None:
        for _ in checkpoints:
            serve_jobs(job, channel, resume)
        sys.stdout.flush()
        channel.send(Done())

    go_on()


def _import_tvm(name: DialectName, scratch: str) -> None:
    spec = importlib.util.find_spec("tvm")
    if spec is None or spec.origin is None:
        raise BadInput(f"{sys.executable} has no TVM. Give --python an interpreter in which `import tvm` works.")
    home, cache = os.getcwd(), sys.pycache_prefix
    sys.pycache_prefix = None
    if os.path.exists(importlib.util.cache_from_source(spec.origin)):
        sys.dont_write_bytecode = True
    else:
        sys.pycache_prefix = cache
    os.chdir(scratch)  # importing Relay makes a folder wherever it is imported
    try:
        tvm = importlib.import_module("tvm")
        if importlib.util.find_spec(f"tvm.{name}") is None:
            advice = "Relay needs TVM 0.19 or older" if name is DialectName.RELAY else "Relax needs TVM 0.16 or newer"
            raise BadInput(f"TVM {tvm.__version__} in {sys.executable} has no {name.title()}. {advice}.")
        importlib.import_module(f"tvm.{name}")
        _keep_memo_files_in(scratch)
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"cannot import TVM in {sys.executable}. {error_text(error)}") from error
    finally:
        os.chdir(home)
        sys.pycache_prefix, sys.dont_write_bytecode = cache, False


def _keep_memo_files_in(scratch: str) -> None:
    memoize = sys.modules.get("tvm.contrib.pickle_memoize")
    if memoize is None or not os.path.isdir(".pkl_memoize_py3"):
        return
    create = memoize.Cache.__init__

    def create_in_scratch(cache: Any, *args: Any, **kwargs: Any) -> None:
        home = os.getcwd()
        os.chdir(scratch)
        try:
            create(cache, *args, **kwargs)
        finally:
            os.chdir(home)
        cache.save_at_exit = False

    memoize.Cache.__init__ = create_in_scratch
    for cache in memoize.Cache.cache_by_key.values():
        cache.save_at_exit = False
