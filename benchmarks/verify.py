"""What checking every step costs, against one build and run."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator

from benchmarks.measure import WORKLOADS, Row, seconds
from benchmarks.record import ROOT, engine_python, run_quietly

WORKLOAD = WORKLOADS / "ten_passes.py"


def verify() -> Iterator[Row]:
    commands = ((sys.executable, ROOT / "app.py", "verify", WORKLOAD), (engine_python("relay"), "-B", WORKLOAD))
    turns = [[seconds(functools.partial(run_quietly, *command), 1) for command in commands] for _ in range(2)]
    ours, theirs = map(min, zip(*turns))
    what = "`verify` of ResNet-18 with ten passes, against one build and run"
    yield Row(what, ours / theirs, 3, f"{ours:.0f} s; {theirs:.0f} s")
