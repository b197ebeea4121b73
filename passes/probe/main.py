"""Imports TVM, and then serves the app's requests for one job."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import threading
import traceback
from typing import Any

from ..protocol.errors import BadInput
from ..protocol.job import Job
from ..protocol.kinds import DialectName
from ..protocol.records import EngineStarted
from .channel import Channel
from .children import on_own_thread
from .collector import collect_rarely
from .error_text import error_text
from .file_log import FileLog
from .lifeline import die_with


def main(job: Job) -> None:
    """In an interpreter that was started for this job."""
    die_with(job.parent)
    if job.is_script:  # a script runs on the main thread, as it would without us
        serve(job)
        return

    def serve_and_exit() -> None:
        try:
            serve(job)
        except BaseException:  # noqa: BLE001 - the app reads the log
            traceback.print_exc()
        finally:
            os._exit(0)  # tearing a deep graph down can overflow the stack, and takes long

    # In older TVM, `sys.exit` in a callback ends Python from that thread, which would wait for this one for ever.
    threading._shutdown = lambda: os._exit(1)  # type: ignore[attr-defined]
    on_own_thread(serve_and_exit)


def serve(job: Job) -> None:
    channel = Channel(job.channel)
    if not job.is_script:
        collect_rarely()
    with channel.reporting_errors():
        _import_tvm(job.dialect, job.scratch)
        # These import tvm, which must happen in `_import_tvm` first.
        import tvm

        from .catalogue import pass_catalogue
        from .dialects import load_rules
        from .record.recorder import Recorder
        from .server import Server

        rules = load_rules(job.dialect)
        channel.send(EngineStarted(f"TVM {tvm.__version__}", sorted(pass_catalogue(rules.dialect))))
        Server(Recorder(rules, channel, job), FileLog(channel, job)).serve()


def _import_tvm(name: DialectName, scratch: str) -> None:
    spec = importlib.util.find_spec("tvm")
    if spec is None or spec.origin is None:
        raise BadInput(f"{sys.executable} has no TVM. Give --python an interpreter in which `import tvm` works.")
    home, cache, writes_no_bytecode = os.getcwd(), sys.pycache_prefix, sys.dont_write_bytecode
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
        sys.pycache_prefix, sys.dont_write_bytecode = cache, writes_no_bytecode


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
