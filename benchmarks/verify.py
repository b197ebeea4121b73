"""What checking every step costs, against one build and run."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator

from benchmarks.measure import WORKLOADS, Row, metered
from benchmarks.record import ROOT, engine_python
from benchmarks.usage import usage_of

PASSLENS = (sys.executable, ROOT / "app.py")


def verify() -> Iterator[Row]:
    workload = WORKLOADS / "ten_passes.py"
    ours, theirs = usage_of(*PASSLENS, "verify", workload), usage_of(engine_python("relay"), "-B", workload)
    assert not (ours.status or theirs.status), (ours, theirs)
    what = "`verify` of ResNet-18 with ten passes, against one build and run: CPU time"
    yield Row(what, ours.cpu_seconds / theirs.cpu_seconds, 4, f"{ours.cpu_seconds:.0f} s; {theirs.cpu_seconds:.0f} s")


def verify_memory() -> Iterator[Row]:
    workload = WORKLOADS / "large_tensors.py"
    with metered(operators=41, wrong=0):
        theirs = usage_of(engine_python("relay"), "-B", workload, weighs=True)
    peaks = {}
    for operators, place, wrong in ((41, "last", 40), (41, "first", 0), (11, "first", 0)):
        with metered(operators=operators, wrong=wrong):
            ours = usage_of(*PASSLENS, "verify", workload, "--json", weighs=True)
        assert json.loads(ours.output)["first"]["after"]["op"] == "abs", ours
        peaks[operators] = ours.peak_bytes
        what = f"`verify` of {operators} operators of 40 MB, of which the {place} is wrong: peak memory in GB"
        figures = f"{ours.peak_bytes / 1e6:.0f} MB in {ours.cpu_seconds:.0f} s; {theirs.peak_bytes / 1e6:.0f} MB"
        yield Row(what, ours.peak_bytes / 1e9, 1, figures)
    figures = f"{peaks[41] / 1e6:.0f} MB; {peaks[11] / 1e6:.0f} MB"
    yield Row("`verify` of 41 such operators, against 11: peak memory", peaks[41] / peaks[11], 1.2, figures)
