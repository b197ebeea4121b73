"""Starts passlens and a browser for the tests and benchmarks that drive the page."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from shutil import which
from urllib.parse import urlsplit

APP = Path(__file__).resolve().parent.parent / "app.py"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
LOCAL = ("http://127.0.0.1", "data:", "blob:", "file:")
_servers = {}  # the newest process on each port


def find_chromium():
    return next(filter(None, map(which, ("chromium", "chromium-browser", "google-chrome"))), None)


def find_firefox():
    return next(filter(None, map(which, ("firefox-esr", "firefox"))), None)


@contextmanager
def chromium(*flags):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=[*QUIET, *flags])
        yield browser
        browser.close()


@contextmanager
def firefox():
    """The system's own, which Playwright drives over WebDriver BiDi."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.firefox.launch(channel="moz-firefox", executable_path=find_firefox())
        yield browser
        browser.close()


@contextmanager
def serving(*arguments, app=(APP,), tours=None, env=os.environ, **options):
    """Yields the page's address and the server's process. Tours are kept in `tours`, or else forgotten at the end."""
    command = [sys.executable, *map(str, (*app, *arguments)), "--no-browser"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env={**env, "XDG_DATA_HOME": str(tours or folder)}, **options
        ) as process,
    ):
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            _servers[urlsplit(url).port] = process
            yield url, process
        finally:
            process.send_signal(signal.SIGTERM)


def faults_of(page):
    """A list that collects what goes wrong in the page, other than for want of a server that has ended."""
    faults = []

    def while_served(fault):
        server = _servers.get(urlsplit(page.url).port)
        if not server or server.poll() is None:
            faults.append(fault)

    page.on("pageerror", while_served)
    page.on("console", lambda said: said.type == "error" and while_served(said.text))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda sent: sent.url.startswith(LOCAL) or faults.append(sent.url))
    return faults


def shown(page, what):
    """Waits until the page has drawn a view of a step, such as "diff 2"."""
    page.wait_for_selector(f'body[data-shown="{what}"][aria-busy="false"]', timeout=120_000)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def settled(page):
    """Waits until the page has drawn its state, whatever that is."""
    frames = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
    page.evaluate(frames)
    page.wait_for_selector('body[data-shown][aria-busy="false"]', timeout=120_000)
    page.evaluate(frames)


def opened(page, server, step="0", view="graph", level=None):
    page.goto(f"{server[0]}#step={step}&view={view}" + (f"&level={level}" if level else ""))
    shown(page, f"{view} {step}")


def viewer(page, body, argument=None):
    """Runs a function body that has the page's `viewer` and `argument` in scope."""
    script = f'async (argument) => {{ const {{ viewer }} = await import("passlens/main"); {body} }}'
    return page.evaluate(script, argument)


def place_of(page, title, side=-1, nth=0):
    """The id of a node with this title, and its middle in the window."""
    return viewer(
        page,
        """const [title, side, nth] = argument, pane = viewer.stage.shown.at(side);
        const box = pane.layout.nodes.shapes.filter((shape) => shape.labels[0][2] === title).at(nth);
        const { x, y } = pane.screenPlace(box), corner = pane.canvas.getBoundingClientRect();
        return { id: box.id, x: corner.x + x, y: corner.y + y + 12 };""",
        [title, side, nth],
    )


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def select(page, words, nth=1):
    """Through the search box, which it leaves empty."""
    press(page, "/")
    page.keyboard.type(words)
    settled(page)
    press(page, *["Enter"] * nth, "Escape")


def screen(page):
    """What is drawn: the selection, whether it is in view, the boxes, those in view, and how many colours."""
    return viewer(
        page,
        """const { stage, selection, state } = viewer, { canvas, context } = stage.main;
        const pane = stage.payload.panes[selection.side], row = pane.nodes[selection.id];
        const pixels = canvas.clientWidth ? context.getImageData(0, 0, canvas.width, canvas.height).data : null;
        const inView = ({ layout, area }) => layout.nodes.shapes.filter(({ x, y, w, h }) =>
          x >= area.left - .75 && x + w <= area.right + .75 && y >= area.top - .75 && y + h <= area.bottom + .75
        ).map((box) => box.id);
        return {
          title: row?.[1] ?? null, stable_id: row?.[0] ?? null, name: row?.[3] ?? null,
          has_box: Boolean(stage.panes[selection.side].layout.box(selection.id)),
          is_in_view: stage.isInView(selection.id, selection.side),
          in_view: stage.shown.map(inView),
          function: stage.payload.function, step: stage.payload.path, view: state.view,
          boxes: stage.shown.map(({ layout }) => layout.nodes.shapes.map((box) => box.id)),
          colours: new Set(pixels && new Uint32Array(pixels.buffer).filter((_, at) => at % 7 === 0)).size,
        };""",
    )


def titles(page, kind="nodes", side=-1):
    """Of the boxes, or with `kind` "clusters" of the frames."""
    script = "return viewer.stage.shown.at(argument[1]).layout[argument[0]].shapes.map((box) => box.labels[0][2])"
    return viewer(page, script, [kind, side])


def open_box(page, title, nth=0):
    place = place_of(page, title, nth=nth)
    double_click(page, place["x"] - 30, place["y"])
    settled(page)


def counts_in_view(page):
    """The text of each count that can be clicked, and its middle in the window."""
    return viewer(
        page,
        """return viewer.stage.shown.flatMap((pane) => {
          const corner = pane.canvas.getBoundingClientRect(), { left, top, scale } = pane.area;
          return pane.layout.within(pane.area).nodes.flatMap((box) => box.patches
            .filter((patch) => patch[4].startsWith("count."))
            .map(([x, y, w, h]) => ({
              text: box.labels.find((label) => label[0] === x + w / 2 && label[1] === y + 12)[2],
              x: (box.x + x + w / 2 - left) * scale, y: (box.y + y + h / 2 - top) * scale }))
            .filter(({ x, y }) => x > 0 && x < pane.width - 40 && y > 0 && y < pane.height)
            .map(({ text, x, y }) => ({ text, x: corner.x + x, y: corner.y + y })));
        });""",
    )


def choose_export(page, subject, suffix):
    settled(page)
    page.click("#share")
    page.select_option("#export-format", suffix)
    if subject:
        page.select_option("#export-what", label=subject)
    page.wait_for_selector('#preview[aria-busy="false"]', timeout=300_000)


def exported(page, subject, suffix):
    """The bytes are taken from the page: Firefox, driven this way, hands over no download."""
    choose_export(page, subject, suffix)
    page.evaluate("""() => {
      HTMLAnchorElement.prototype.click = function () { window.saved = fetch(this.href).then((file) => file.bytes()); };
    }""")
    page.click("#save")
    said = page.wait_for_selector('#export-status:text-matches("[^…]$")', timeout=300_000)
    assert (status := said.text_content()) == "Saved.", status
    text = page.evaluate("async () => (await saved).toHex()")
    page.get_by_role("button", name="Close").click()
    return bytes.fromhex(text)


def until(page, condition):
    """Playwright's own wait runs a string through eval, which the page's policy forbids in Firefox."""
    for _ in range(600):
        if condition():
            return settled(page)
        page.wait_for_timeout(100)
    raise TimeoutError


def double_click(page, x, y):
    if page.context.browser.browser_type.name != "firefox":
        page.mouse.dblclick(x, y)
        return
    page.mouse.click(x, y)  # driven this way, Firefox takes two clicks for two single ones
    send = """([clientX, clientY]) =>
        document.elementFromPoint(clientX, clientY).dispatchEvent(new MouseEvent("dblclick", { clientX, clientY }))"""
    page.evaluate(send, [x, y])


def click_point(page, point):
    """Plotly takes a click for the point that it has last seen hovered, and it looks only now and then."""
    until(page, lambda: point.hover(force=True) or page.locator(".hovertext").count())
    point.click(force=True)
