"""Measures frame times in headless Chromium, while panning, zooming and stepping."""

from __future__ import annotations

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.measure import Row, recorded
from passlens.passes.trace import trace_file
from passlens.passes.trace.trace import Trace
from tests.chromium import chromium, serving, shown, viewer

FRAME_MS = """
const frame = () => new Promise(requestAnimationFrame), count = 60, began = await frame();
for (let n = 1; n < count; n++) await frame();
return ((await frame()) - began) / count;
"""
# What each frame costs, with one wheel event before it. Zooming sweeps out to the whole graph and back.
# Reading a pixel makes the browser rasterise at once, where the clock sees it.
WORK_MS = """
const { stage } = viewer, works = [], count = 500;
for (let n = 0; n < count; n++) {
  await new Promise(requestAnimationFrame);
  const zoom = { ctrlKey: true, deltaY: n < count / 2 ? 3 : -3, clientX: 700, clientY: 400 }, began = performance.now();
  stage.main.canvas.dispatchEvent(new WheelEvent("wheel", argument === "zoom" ? zoom : { deltaY: 90 }));
  cancelAnimationFrame(stage.frame);
  stage.frame = null;
  for (const pane of stage.panes) pane.paint();
  for (const pane of stage.shown) pane.context.getImageData(0, 0, 1, 1);
  works.push(performance.now() - began);
}
return works;
"""
# From the key to the first frame after the one that painted the step.
KEY = """
const frame = () => new Promise(requestAnimationFrame), before = document.body.dataset.shown, began = performance.now();
document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
do await frame(); while (document.body.dataset.shown === before || document.body.ariaBusy === "true");
await frame();
return performance.now() - began;
"""
# What each frame of a transition costs, the first of them with the pairing of the boxes.
TRANSITION_MS = """
const { stage, actions } = viewer, works = [], { settle } = Object.getPrototypeOf(stage);
let pairing = 0;
stage.repaint = () => {};
stage.settle = (before) => {
  const began = performance.now();
  settle.call(stage, before);
  pairing = performance.now() - began;
};
await actions.stepBy(1);
for (; stage.main.transition; pairing = 0) {
  await new Promise(requestAnimationFrame);
  const began = performance.now();
  stage.main.paint();
  stage.main.context.getImageData(0, 0, 1, 1);
  works.push(pairing + performance.now() - began);
}
return works;
"""


@contextmanager
def _page(trace: Trace, view: str, step: str, extra: str = "") -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        Path(folder, "trace").write_bytes(trace_file.encode(trace))
        with serving("view", Path(folder, "trace")) as (url, _):
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.goto(f"{url}#view={view}&step={step}{extra}")
            shown(page, f"{view} {step}")
            yield page


def frames() -> Iterator[Row]:
    with _page(recorded("transformer", operators=20_000)[0], "diff", "1", "&level=operator") as page:
        page.wait_for_timeout(20_000)  # until the neighbouring steps are fetched
        frame = viewer(page, FRAME_MS)
        for action in ("pan", "zoom"):
            works = viewer(page, WORK_MS, action)
            ours = statistics.quantiles(works, n=100)[-1]
            what = f"work for a {action} frame at 20,000 operators in two panes: the 99th percentile, in frames"
            yield Row(what, ours / frame, 1, f"{ours:.1f} ms; median {statistics.median(works):.1f} ms")


def stepping() -> Iterator[Row]:
    with _page(recorded("resnet", True, layers=50)[0], "graph", "0", "&level=operator") as page:
        empty, times = viewer(page, FRAME_MS), []
        for _ in range(7):
            page.wait_for_timeout(1000)
            times.append(viewer(page, KEY))
    what = "key press to the next step drawn, ResNet-50, one key a second: the slowest, in frames"
    yield Row(what, max(times) / empty, 6, f"{max(times):.0f} ms; median {statistics.median(times):.0f} ms")


def transitions() -> Iterator[Row]:
    for level in ("model", "block", "operator"):
        with _page(recorded("resnet", True, layers=50)[0], "graph", "0", f"&level={level}") as page:
            frame, works = viewer(page, FRAME_MS), []
            for _ in range(7):
                page.wait_for_timeout(1000)
                works += viewer(page, TRANSITION_MS)
        what = f"work for a frame of a transition, ResNet-50 at the {level} level: the slowest, in frames"
        yield Row(what, max(works) / frame, 1, f"{max(works):.1f} ms; median {statistics.median(works):.1f} ms")
