"""What a command uses, with all the processes that it starts. They are sampled, since some are never waited for."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

INTERVAL = 0.1  # seconds


@dataclass
class Usage:
    status: int
    output: str
    errors: str
    cpu_seconds: float
    peak_bytes: int  # of all the processes together, or the kernel's exact peak for one of them if that is more


def _bytes(pid: int, file: str, field: str) -> int:
    found = re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    return int(found[1]) * 1024 if found else 0


def _tree(pid: int) -> list[int]:
    """psutil would read every process of the machine for each sample."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(member for file in lists for child in file.read_text().split() for member in _tree(int(child)))]


def usage_of(*command: object, variables: Mapping[str, str] | None = None, weighs: bool = False) -> Usage:
    """Runs the command on one thread, in an empty folder. Memory is measured only if it `weighs`, which takes time."""
    environment = {**os.environ, "TVM_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", **(variables or {})}
    seconds: dict[psutil.Process, float] = {}
    peak = 0
    with tempfile.TemporaryDirectory() as folder:
        output, errors = Path(folder, "stdout"), Path(folder, "stderr")
        with output.open("w") as stdout, errors.open("w") as stderr:
            process = psutil.Popen([*map(str, command)], cwd=folder, env=environment, stdout=stdout, stderr=stderr)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):  # a process ended while it was being read
                members = [*map(psutil.Process, _tree(process.pid))]
                seconds.update((member, sum(member.cpu_times()[:2])) for member in members)
                if weighs:
                    together = sum(_bytes(member.pid, "smaps_rollup", "Pss") for member in members)
                    peak = max(peak, together, *(_bytes(member.pid, "status", "VmHWM") for member in members))
            time.sleep(INTERVAL)
        return Usage(process.returncode, output.read_text(), errors.read_text(), sum(seconds.values()), peak)
