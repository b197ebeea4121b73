"""Lets a workload, running in the engine, take its settings from the benchmark and report back."""

import json
import os
import re
import time
from pathlib import Path
from typing import Any

SETTINGS = json.loads(os.environ["BENCHMARK_SETTINGS"])


def memory(field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else 0


def report(**figures: Any) -> None:
    with open(SETTINGS["report"], "a") as file:
        print(json.dumps(figures), file=file)


def start() -> None:
    """Starts the measurement. Importing TVM and building the module come before it, and are not measured."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    report(started=time.time(), memory_at_start=memory("VmRSS"))


def note_peak(module: Any, context: Any = None) -> Any:
    report(peak=memory("VmHWM"))
    return module
