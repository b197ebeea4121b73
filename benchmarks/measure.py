"""Timing, memory, and running the workloads."""

from __future__ import annotations

import functools
import gc
import json
import os
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from passlens.passes.engine.listener import Listener
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import open_source
from passlens.passes.protocol.plan import Plan
from passlens.passes.trace.trace import Trace
from passlens.passes.workflows.runner import Runner
from passlens.viz.layout import cluster, coordinates

WORKLOADS = Path(__file__).with_name("workloads")


@dataclass
class Row:
    """One row of the table: a measured ratio and its target."""

    what: str
    ratio: float
    target: float
    figures: str
    at_least: bool = False

    @property
    def holds(self) -> bool:
        return self.ratio >= self.target if self.at_least else self.ratio <= self.target


def print_table(rows: Iterable[Row]) -> bool:
    """Prints each row as soon as it is measured, and returns whether all of them hold."""
    print("| what | ratio | target | figures | |\n|---|---|---|---|---|")
    all_hold = True
    for row in rows:
        target = f"{'at least' if row.at_least else 'at most'} {row.target:g}"
        outcome = "holds" if row.holds else "**missed**"
        print(f"| {row.what} | {row.ratio:.3g} | {target} | {row.figures} | {outcome} |", flush=True)
        all_hold &= row.holds
    return all_hold


def forget_layouts() -> None:
    coordinates.run_dot.cache_clear()
    cluster.lay_out_small.cache_clear()


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest time of a few runs, each with cold layout caches."""
    times = []
    for _ in range(repeats):
        forget_layouts()
        gc.collect()
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def peak_bytes(work: Callable[[], object]) -> int:
    forget_layouts()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@contextmanager
def metered(**settings: Any) -> Iterator[dict[str, Any]]:
    """Passes settings to the workloads that run in the block. On exit, the yielded dict has their figures."""
    figures: dict[str, Any] = {}
    with tempfile.NamedTemporaryFile("r") as report:
        os.environ["BENCHMARK_SETTINGS"] = json.dumps({**settings, "report": report.name})
        yield figures
        for line in report:
            figures.update(json.loads(line))


@functools.cache
def recorded(workload: str, explain: bool = False, **settings: Any) -> tuple[Trace, dict[str, Any]]:
    """A workload's trace and its figures. `seconds` runs from the built module to the checked trace."""
    phases: dict[str, float] = {}
    runner = Runner(
        Options(fix_seconds=0),
        Plan(explains=explain),
        Listener(lambda activity: phases.update({str(activity): time.time()})),
    )
    with metered(**settings) as figures:
        trace = runner.record([open_source(str(WORKLOADS / f"{workload}.py"))]).trace
        ended = time.time()
    assert not any(step.error for step in trace.steps), [step.error for step in trace.steps]
    return trace, {**figures, "seconds": ended - figures["started"], "phases": phases}
