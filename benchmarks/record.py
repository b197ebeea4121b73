"""What recording and explaining cost, against TVM alone."""

from __future__ import annotations

import functools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import WORKLOADS, Row, metered, recorded, seconds
from passlens.passes.engine import interpreters
from passlens.passes.engine.listener import Listener
from passlens.passes.inputs.options import Options
from passlens.passes.inputs.sources import open_source
from passlens.passes.trace import DialectName, trace_file
from passlens.passes.workflows.recording import StepListener
from passlens.passes.workflows.runner import Runner
from passlens.viz.server.recorder import page_plan

ROOT = Path(__file__).resolve().parent.parent


def run_quietly(*command: object) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([str(part) for part in command], cwd=folder, check=True, capture_output=True)


def engine_python(dialect: str) -> str:
    return interpreters.interpreter(DialectName(dialect), None, Listener(announce=print))


def _recorded_as_by_view(**settings: Any) -> dict[str, Any]:
    options, shown_at = Options(), []
    runner = Runner(
        options, page_plan(options), step_listener=StepListener(so_far=lambda _: shown_at.append(time.time()))
    )
    with metered(**settings) as figures:
        runner.record([open_source(str(WORKLOADS / "resnet.py"))])
        ended = time.time()
    return {**figures, "reasons": shown_at[0] - figures["started"], "seconds": ended - figures["started"]}


def resnet50() -> Iterator[Row]:
    with metered(layers=50) as bare:
        run_quietly(engine_python("relay"), "-B", WORKLOADS / "resnet.py")
    ours, theirs = _recorded_as_by_view(layers=50), bare["ended"] - bare["started"]
    what = "recording ResNet-50's pipeline as `view` does, against the bare one"
    yield Row(f"{what}: until the reasons", ours["reasons"] / theirs, 1.5, f"{ours['reasons']:.1f} s; {theirs:.1f} s")
    yield Row(f"{what}: with all fixes", ours["seconds"] / theirs, 1.5, f"{ours['seconds']:.1f} s; {theirs:.1f} s")
    yield Row(
        f"{what}: peak memory",
        ours["peak"] / bare["peak"],
        1.3,
        f"{ours['peak'] / 1e6:.0f} MB; {bare['peak'] / 1e6:.0f} MB",
    )
    trace, figures = recorded("resnet", True, layers=50)
    # Timed from the start of the pass, so that the cost of watching its check functions counts too.
    explaining = (
        figures["phases"]["Running AnnotateTarget"]
        - figures["phases"]["Running MergeComposite"]
        - bare["MergeComposite"]
    )
    what = "explaining the dnnl table on ResNet-50 without fixes, against MergeComposite"
    yield Row(what, explaining / bare["MergeComposite"], 3, f"{explaining:.1f} s; {bare['MergeComposite']:.1f} s")
    size = len(trace_file.encode(trace)) / 1e6
    yield Row("that trace, in MB", size, 2, f"{size:.2f} MB")


def small_file() -> Iterator[Row]:
    for dialect, example in (("relay", "near-miss"), ("relax", "near-miss-relax")):
        commands = [
            (sys.executable, ROOT / "app.py", "explain", example),
            (engine_python(dialect), "-c", f"import tvm.{dialect}"),
        ]
        # The commands alternate, so that a slow spell of the machine affects both.
        turns = [[seconds(functools.partial(run_quietly, *command), 1) for command in commands] for _ in range(7)]
        ours, theirs = map(min, zip(*turns))
        yield Row(
            f"`explain {example}`, against `import tvm.{dialect}`", ours / theirs, 1.5, f"{ours:.2f} s; {theirs:.2f} s"
        )


def largest() -> Iterator[Row]:
    python = engine_python("relay")
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "model.txt")
        with metered(operators=100_000, text=str(text)):
            run_quietly(python, "-B", WORKLOADS / "printed.py", "write")
            theirs = seconds(functools.partial(run_quietly, python, "-B", WORKLOADS / "printed.py", "read"), 2)
        ours = seconds(
            functools.partial(run_quietly, sys.executable, ROOT / "app.py", "export", text, "-o", "a.png"), 2
        )
    what = "our share of a PNG of 100,000 operators, against TVM's parsing and type check"
    yield Row(what, (ours - theirs) / theirs, 2, f"{ours:.0f} s in all; {theirs:.0f} s")
