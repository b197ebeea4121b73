"""How long the page's editor keeps its user waiting, from the last keystroke, in a real browser."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from benchmarks.loop import TABLE, seconds_of_bare_passes
from benchmarks.measure import Row
from tests.chromium import chromium, serving, settled
from tests.support import minilm

ROUNDS = 5
# An edit to the first entry changes what every other entry sees, and one to the last has the most entries before it.
ENTRIES = {"first": ("layer_norm", 'is_op("mean")(wildcard())'), "last": ("moves", 'is_op("cast")(wildcard())')}
_TIMED_KEY = """async () => {
  const count = () => document.querySelector('#entry-list [aria-current="true"] b').textContent;
  const frame = () => new Promise(requestAnimationFrame);
  const { viewer } = await import("passlens/main");
  const [before, text] = [count(), document.getElementById("pattern-text")];
  await new Promise((typed) => text.addEventListener("input", typed, { once: true }));
  const began = performance.now();
  while (count() === before) await frame();
  const counted = performance.now();
  const drawn = () => viewer.stage.payload.explanation;
  while (drawn().source !== text.value || drawn().is_pending) await frame();
  await frame();
  return [counted - began, performance.now() - began];
}"""


def _timed_edit(page: Any, text: str) -> list[float]:
    page.wait_for_selector("#progress", state="hidden", timeout=300_000)
    settled(page)
    page.evaluate(f"() => {{ window.timed = ({_TIMED_KEY})(); }}")
    page.wait_for_timeout(1000)
    page.fill("#pattern-text", text)
    times = [milliseconds / 1000 for milliseconds in page.evaluate("timed")]
    page.wait_for_timeout(300)
    return times


def editor() -> Iterator[Row]:
    model, *inputs = minilm()
    passes = seconds_of_bare_passes(model)
    with chromium() as browser, serving("view", model, *inputs, "--patterns", TABLE) as (url, _):
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(f"{url}#view=explain&step=1")
        settled(page)
        for place, (name, other) in ENTRIES.items():
            page.click(f'#entry-list [title="npu.{name}"]')
            settled(page)
            texts = other, page.input_value("#pattern-text")
            counts, reasons = map(min, zip(*(_timed_edit(page, texts[turn % 2]) for turn in range(ROUNDS + 1))))
            what = f"from a keystroke in the {place} of 20 entries on MiniLM to {{}}, against the bare passes"
            yield Row(what.format("the counts"), counts / passes, 1.5, f"{counts:.2f} s; {passes:.2f} s")
            yield Row(what.format("its reasons"), reasons / passes, 3, f"{reasons:.2f} s; {passes:.2f} s")
