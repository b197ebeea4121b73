"""How long a back-end author waits after editing a table."""

from __future__ import annotations

import functools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import WORKLOADS, Row, metered, seconds
from benchmarks.record import ROOT, engine_python, run_quietly
from passlens.passes.inputs.options import Options, parse_shapes
from passlens.viz.server.workspace import Workspace
from tests.support import minilm

ROUNDS = 5
TABLE = WORKLOADS / "minilm_table.py"


def _edit(table: Path, number: int) -> None:
    """Changes the last entry's operator. Both choices leave 32 operators on the host, to be explained."""
    op = ("transpose", "cast")[number % 2]
    table.write_text(TABLE.read_text().replace('"moves": op("reshape"', f'"moves": op("{op}"'))


def _seconds_until(condition: Callable[[], object], since: float) -> float:
    while not condition():
        time.sleep(0.005)
    return time.perf_counter() - since


def _watched(model: str, inputs: list[str], table: Path) -> list[tuple[float, float]]:
    """For each save, the seconds until the new counts, and until the trace with its reasons."""
    shapes = parse_shapes(tuple(flag.removeprefix("--input=") for flag in inputs))
    options, times = Options(patterns=str(table), shapes=shapes), []
    with Workspace(options, print) as workspace:
        document = workspace.open([model], None, None, watch=True)
        for number in range(ROUNDS):
            _seconds_until(lambda: document.revision and not document.progress, 0)
            revision, began = document.revision, time.perf_counter()
            _edit(table, number)
            counts = _seconds_until(lambda: document.counts, began)
            has_new_trace = functools.partial(lambda old: document.revision > old, revision)
            times.append((counts, _seconds_until(has_new_trace, began)))
    return times


def seconds_of_bare_passes(model: str) -> float:
    with metered() as bare:
        run_quietly(engine_python("relay"), "-B", TABLE, model)
    return bare["passes"]


def table_loop() -> Iterator[Row]:
    model, *inputs = minilm()
    passes = seconds_of_bare_passes(model)
    with tempfile.TemporaryDirectory() as folder:
        table, turns = Path(folder, "table.py"), []
        coverage = (sys.executable, ROOT / "app.py", "coverage", model, *inputs, "--patterns", table)
        for number in range(ROUNDS + 1):
            _edit(table, number)
            commands = (coverage, (engine_python("relay"), "-c", "import tvm.relay"))
            turns.append([seconds(functools.partial(run_quietly, *command), 1) for command in commands])
        ours, importing = map(min, zip(*turns[1:]))
        counts, everything = map(min, zip(*_watched(model, inputs, table)))
    what = "a second `coverage` of MiniLM with 20 entries, against `import tvm.relay` and the bare passes"
    yield Row(what, ours / (importing + passes), 2, f"{ours:.2f} s; {importing:.2f} s and {passes:.2f} s")
    figures = f"{counts:.2f} s, and all reasons after {everything:.2f} s; {passes:.2f} s"
    yield Row("under `--watch`, from a save to the new counts, against the bare passes", counts / passes, 1.5, figures)
