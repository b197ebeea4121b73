"""What the search for near misses costs on quantised graphs, where almost every operator resembles some entry."""

from __future__ import annotations

import functools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import WORKLOADS, Row, metered, seconds
from benchmarks.record import ROOT, engine_python, run_quietly
from tests.support import minilm

WORKLOAD = WORKLOADS / "quantised.py"


def _in_turns(source: list[object], rounds: int, **settings: object) -> tuple[float, float]:
    """The shortest times of `coverage` and of the bare script."""
    commands = (
        (sys.executable, ROOT / "app.py", "coverage", *source, "--patterns", "dnnl"),
        (engine_python("relay"), "-B", WORKLOAD),
    )
    with metered(**settings):
        turns = [[seconds(functools.partial(run_quietly, *command), 1) for command in commands] for _ in range(rounds)]
    ours, theirs = map(min, zip(*turns))
    return ours, theirs


def quantised() -> Iterator[Row]:
    what = "`coverage --patterns dnnl` of {}, against the bare script"
    ours, theirs = _in_turns([WORKLOAD], 5, layers=6)
    yield Row(what.format("six quantised layers"), ours / theirs, 2, f"{ours:.2f} s; {theirs:.2f} s")
    more, more_bare = _in_turns([WORKLOAD], 2, layers=60)
    figures = f"{more - more_bare:.2f} s; {ours - theirs:.2f} s"
    yield Row("what passlens adds to that: 60 layers against 6", (more - more_bare) / (ours - theirs), 13, figures)
    model, *inputs = minilm("model_quantized.onnx")
    with tempfile.TemporaryDirectory() as folder:
        stored = str(Path(folder, "model.json"))
        with metered(model=model, stored=stored):
            run_quietly(engine_python("relay"), "-B", WORKLOAD)
        ours, theirs = _in_turns([model, *inputs], 3, stored=stored)
    yield Row(what.format("int8 MiniLM"), ours / theirs, 2, f"{ours:.1f} s; {theirs:.1f} s")
