"""Times a PNG against relay_viz's, and measures how time and memory grow with the model."""

from __future__ import annotations

import functools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import graphviz

from benchmarks.measure import Row, peak_bytes, recorded, seconds
from passlens.passes.analysis.trace_analysis import TraceAnalysis
from passlens.passes.graph.diff.modules import diff_step
from passlens.passes.trace import Trace
from passlens.viz.diagram.diagram import Diagram
from passlens.viz.diagram.from_graph import draw
from passlens.viz.diagram.view import ViewRequest
from passlens.viz.export.files import Export, render
from passlens.viz.layout.layout import lay_out


def _diagram(trace: Trace, step: str) -> Diagram:
    analysis = TraceAnalysis(trace)
    graph = analysis.graph(trace.find(step)[1].after, "main")
    return draw(graph, analysis.naming.names(graph))


def picture() -> Iterator[Row]:
    if not shutil.which("dot"):
        raise SystemExit("The picture benchmark needs Graphviz's dot on PATH, for relay_viz.")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graphviz").symlink_to(Path(graphviz.__file__).parent)  # so that the engine can import it
        trace, figures = recorded("resnet", layers=18, graphviz=folder)
        assert list(Path(folder).glob("peer*.png")), "relay_viz wrote no PNG"
    ours = figures["seconds"] + seconds(lambda: render(TraceAnalysis(trace), Export(ViewRequest()), "a.png"), 1)
    theirs = figures["relay_viz"]
    what = "PNG of partitioned ResNet-18 from the module, against relay_viz"
    yield Row(what, theirs / ours, 4, f"{ours:.2f} s; {theirs:.2f} s", at_least=True)


def _whole_picture(trace: Trace) -> None:
    svg = render(TraceAnalysis(trace), Export(ViewRequest(step="1")), "a.svg")["a.svg"]
    assert b" operators" in svg


def scaling() -> Iterator[Row]:
    runs = [recorded("transformer", operators=count) for count in (2000, 20_000)]
    works: dict[str, Callable[[Trace], object]] = {
        "diff": lambda trace: diff_step(trace, trace.steps[1]),
        "layout": lambda trace: lay_out(_diagram(trace, "1")),
        "a picture of the whole graph": _whole_picture,
    }
    measured = {"record": [(figures["seconds"], figures["peak"] - figures["memory_at_start"]) for _, figures in runs]}
    for name, work in works.items():
        measured[name] = [
            (seconds(functools.partial(work, trace)), peak_bytes(functools.partial(work, trace))) for trace, _ in runs
        ]
    for name, (small, large) in measured.items():
        what = f"{name} of 20,000 operators, against 2,000"
        yield Row(f"{what}: time", large[0] / small[0], 13, f"{large[0]:.2f} s; {small[0]:.2f} s")
        yield Row(f"{what}: memory", large[1] / small[1], 13, f"{large[1] / 1e6:.0f} MB; {small[1] / 1e6:.1f} MB")
