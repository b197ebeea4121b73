"""From the command to the first picture of a model file, against Netron."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import Row
from benchmarks.record import ROOT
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


def _until_drawn(browser: Any, command: list[object], drawn: str) -> float:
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
            env=os.environ | {"PASSLENS_MODEL_CACHE_GB": "0"},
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


def opening() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, chromium(*ONLY_LOOPBACK) as browser:
        for nodes, target, repeats in ((500, 1, 7), (5000, 3, 2)):
            model = write_transformer(Path(folder, f"{nodes}.onnx"), nodes)
            ours = [sys.executable, ROOT / "app.py", "view", model, "--no-browser"]
            netron = [sys.executable, "-c", NETRON, model]
            turns = [
                (
                    _until_drawn(browser, ours, "body[data-early]"),
                    _until_drawn(browser, netron, "body.default .graph-node"),
                )
                for _ in range(repeats)
            ]
            own, theirs = map(min, zip(*turns))
            what = f"first picture of a new ONNX file of {nodes:,} nodes, against Netron"
            yield Row(what, theirs / own, target, f"{own:.2f} s; {theirs:.2f} s", at_least=True)
