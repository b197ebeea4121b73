"""From the command to the first picture of a model file, against Netron and against TVM's own import."""

from __future__ import annotations

import functools
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import Row, seconds
from benchmarks.record import ROOT, engine_python, run_quietly
from benchmarks.workloads.onnx_transformer import write_transformer
from tests.chromium import chromium

TIMEOUT_MS = 120_000
# Netron's page would otherwise contact other sites, for its location and to report its use.
ONLY_LOOPBACK = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
NETRON = """
import netron, sys
print("http://%s:%d" % netron.start(sys.argv[1], ("127.0.0.1", 0), browse=False), flush=True)
netron.wait()
"""
TELL_WHEN_DRAWN = """(async () => {
  const frame = () => new Promise(requestAnimationFrame);
  while (!document.querySelector(SELECTOR)) await frame();
  await frame();
  await frame();
  console.log("drawn");
})();"""
IMPORTERS = {
    "relay": "from tvm.relay.frontend import from_onnx",
    "relax": "from tvm.relax.frontend.onnx import from_onnx",
}


def _until_drawn(browser: Any, command: list[object], drawn: str, **environment: str) -> float:
    """Seconds from starting `command` until `drawn` selects an element, in a running browser with a cold cache."""
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        context.add_cookies([{"name": "consent", "value": "1", "url": "http://127.0.0.1"}])
        context.add_init_script(TELL_WHEN_DRAWN.replace("SELECTOR", repr(drawn)))
        page = context.new_page()
        began = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=os.environ | environment,
        ) as process:
            try:
                assert process.stdout
                with page.expect_console_message(lambda message: message.text == "drawn", timeout=TIMEOUT_MS):
                    page.goto(re.findall(r"http://\S+", process.stdout.readline())[0], wait_until="commit")
                taken = time.perf_counter() - began
                page.wait_for_timeout(500)
                return taken
            finally:
                process.terminate()


def _ours(browser: Any, model: Path, dialect: str, **environment: str) -> float:
    command = [sys.executable, ROOT / "app.py", "view", model, "--dialect", dialect, "--no-browser"]
    return _until_drawn(browser, command, "body[data-early], body[data-shown]", **environment)


def reopening() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, chromium(*ONLY_LOOPBACK) as browser:
        for nodes, target in ((500, 1), (5000, 3)):
            model = write_transformer(Path(folder, f"{nodes}.onnx"), nodes)
            _ours(browser, model, "relay")
            netron = [sys.executable, "-c", NETRON, model]
            turns = [
                (_ours(browser, model, "relay"), _until_drawn(browser, netron, "body.default .graph-node"))
                for _ in range(5)
            ]
            ours, theirs = map(min, zip(*turns))
            what = f"first picture of an ONNX file of {nodes:,} nodes that was opened before, against Netron"
            yield Row(what, theirs / ours, target, f"{ours:.2f} s; {theirs:.2f} s", at_least=True)


def first_opening() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, chromium(*ONLY_LOOPBACK) as browser:
        for dialect, nodes, repeats in (("relay", 500, 1), ("relax", 500, 3), ("relax", 5000, 3)):
            model = write_transformer(Path(folder, f"{nodes}.onnx"), nodes)
            importing = f"import onnx\n{IMPORTERS[dialect]}\nfrom_onnx(onnx.load({str(model)!r}))"
            bare = functools.partial(run_quietly, engine_python(dialect), "-c", importing)
            turns = [
                (_ours(browser, model, dialect, PASSLENS_MODEL_CACHE_GB="0"), seconds(bare, 1)) for _ in range(repeats)
            ]
            ours, theirs = map(min, zip(*turns))
            what = f"first picture of a new ONNX file of {nodes:,} nodes, against {dialect.title()}'s own import"
            yield Row(what, ours / theirs, 1.3, f"{ours:.2f} s; {theirs:.2f} s")
