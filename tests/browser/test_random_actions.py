"""Whatever is done in whatever order, the page holds its invariants, keeps its selection, and its URL restores it."""

import os
import random
import re

import pytest
from chromium import counts_in_view, opened, press, screen, select, settled, until, viewer
from support import RESNET, TRANSFORMER, counts, slow

OPERATORS = {TRANSFORMER: ["nn.dense", "relu", "sqrt", "softmax", "split"], RESNET: ["conv2d", "relu", "add", "pool"]}
WATCH_TEXT = """const { fillText } = CanvasRenderingContext2D.prototype;
window.leastText = Infinity;
CanvasRenderingContext2D.prototype.fillText = function (...parts) {
  const size = /([\\d.]+)px/.exec(this.font)[1] * this.getTransform().a / devicePixelRatio;
  window.leastText = Math.min(window.leastText, size);
  return fillText.apply(this, parts);
};"""
# A sign and an operand's number stand on the box's edge, and so are left out.
OVERFLOWING = """const { look } = await import("passlens/canvas/look");
const ruler = new OffscreenCanvas(1, 1).getContext("2d");
const boxes = viewer.stage.shown.flatMap(({ layout }) => [...layout.byId.values()]);
return boxes.flatMap((box) => box.labels.filter(([x, y, text, name]) => {
  ruler.font = look.styles[name].font;
  const width = ruler.measureText(text).width, left = look.styles[name].anchor === "middle" ? x - width / 2 : x;
  return y > 8 && (left < 0 || left + width > box.w + 0.5 || y > box.h);
}));"""


def place(page):
    now = screen(page)
    return {name: now[name] for name in ("step", "view", "function", "boxes", "in_view", "stable_id")}


def back(page):
    before = page.evaluate("location.href")
    page.evaluate("history.back()")
    until(page, lambda: page.evaluate("location.href") != before)


class Walker:
    def __init__(self, page, rng, operators, selects):
        self.page, self.rng, self.operators, self.selects = page, rng, operators, selects

    @property
    def has_graph(self):
        return self.page.is_visible("#levels")

    def choose(self, selector):
        found = self.page.locator(f"{selector}:visible")
        if count := found.count():
            found.nth(self.rng.randrange(count)).click()
            settled(self.page)
        return count

    def step(self):
        press(self.page, self.rng.choice(["ArrowLeft", "ArrowRight"]))

    def any_step(self):
        self.choose(".step b")

    def nest(self):
        self.choose(".step button")

    def level(self):
        self.choose(self.rng.choice(["#levels button", "#crumbs button"]))

    def weights(self):
        self.choose("#weights")

    def view(self):
        press(self.page, self.rng.choice("gggddetxo" if self.selects else "gggddtxo"))

    def function(self):
        if self.page.is_visible("#function") and self.rng.random() < 0.3:
            self.page.select_option("#function", index=self.rng.choice([0, 0, 1]))

    def reload(self):
        self.page.reload()

    def pan(self):
        self.page.mouse.move(600, 250)
        self.page.mouse.wheel(0, self.rng.choice([-300, 150, 400]) if self.has_graph else 0)
        self.page.wait_for_timeout(250)

    def pinch(self):
        script = "viewer.stage.main.zoom(argument); await new Promise((done) => setTimeout(done, 250))"
        if self.has_graph:
            viewer(self.page, script, self.rng.choice([0.55, 0.8, 1.2]))

    def open_or_close(self):
        if self.has_graph:
            press(self.page, self.rng.choice("++-"))

    def select(self):
        if self.selects:
            select(self.page, self.rng.choice(self.operators), self.rng.randint(1, 3))

    def there_and_back(self):
        if not self.has_graph:
            return
        before = place(self.page)
        there, inverse = self.rng.choice(["+-", "-+", "ff", ("ArrowRight", "ArrowLeft"), ("ArrowLeft", "ArrowRight")])
        press(self.page, there)
        has_left_a_nest = before["step"] not in viewer(
            self.page, "return viewer.steps.visible(viewer.state.step).map((s) => s.path)"
        )
        if there.startswith("Arrow") and (screen(self.page)["step"] == before["step"] or has_left_a_nest):
            return
        press(self.page, inverse)
        assert place(self.page) == before, there

    def there_and_browser_back(self):
        if not self.has_graph:
            return
        before, entries = place(self.page), self.page.evaluate("navigation.currentEntry.index")
        self.rng.choice([self.step, self.level, self.any_step])()
        if self.page.evaluate("navigation.currentEntry.index") > entries and self.has_graph:
            back(self.page)
            assert place(self.page) == before

    def follow_a_name(self):
        links = self.page.locator("a.node[title*=' in @']:visible")
        if self.selects and self.has_graph and (count := links.count()):
            link = links.nth(self.rng.randrange(count))
            name, title = link.inner_text(), link.get_attribute("title")
            link.click()
            settled(self.page)
            now = screen(self.page)
            assert now["is_in_view"] and title.startswith(now["title"]) and (now["name"] or now["title"]) in name

    def go_through_a_count(self):
        chips = (
            [chip for chip in counts_in_view(self.page) if re.match(r"\W+\d+ ", chip["text"])] if self.has_graph else []
        )
        if self.selects and chips:
            chip = self.rng.choice(chips)
            self.page.mouse.click(chip["x"], chip["y"])
            settled(self.page)
            if self.has_graph:  # a single miss opens in Explain
                self.go_through(int(chip["text"].split()[1]))

    def go_through_a_search(self):
        if self.selects and self.has_graph:
            self.page.fill("#search", self.rng.choice(self.operators))
            settled(self.page)
            viewer(self.page, "await viewer.go({ node: null }); viewer.stage.focus()")
            if count := int(self.page.inner_text("#found").split()[0]):
                press(self.page, "n")
                self.go_through(count)
            viewer(self.page, "await viewer.go({ find: null })")

    def go_through(self, count):
        for number in range(1, min(count, 4) + 1):
            assert self.page.inner_text("#found").startswith(f"{number} of {count}")
            assert screen(self.page)["is_in_view"]
            press(self.page, "n")


KEEP_THE_SELECTION = ["step", "any_step", "nest", "level", "weights", "reload", "pan", "pinch", "open_or_close"]
KEEP_THE_SELECTION += ["function", "there_and_back", "there_and_back", "there_and_browser_back"]
ACTIONS = [*KEEP_THE_SELECTION, "view", "view", "select", "follow_a_name", "go_through_a_count", "go_through_a_search"]


@pytest.mark.parametrize("actions", counts("PASSLENS_ACTIONS", 8, 80))
@pytest.mark.parametrize("selects", [True, slow(False)], ids=["selecting", "not selecting"])
@pytest.mark.parametrize("model", [TRANSFORMER, slow(RESNET)], ids=["transformer", "resnet"])
def test_random_actions(page, address_of, model, selects, actions):
    address, done = address_of(model), []
    walker = Walker(page, random.Random(int(os.environ.get("PASSLENS_SEED", "0"))), OPERATORS[model], selects)
    page.add_init_script(WATCH_TEXT)
    opened(page, address, "4")
    walker.select()
    # A window of its own: a tab in the background gets a frame a second.
    other = page.context.browser.new_page(viewport=page.viewport_size)
    other.goto(address[0])  # for the server's token
    for _ in range(actions):
        selected = viewer(page, "return viewer.state.node")
        done.append(walker.rng.choice(ACTIONS))
        print(done[-1], "from", page.evaluate("location.hash"))
        getattr(walker, done[-1])()
        settled(page)
        alert = page.inner_text("#alert span") if page.is_visible("#alert") else ""
        assert not alert or (address[0].startswith("file:") and "This file holds no more" in alert)
        if alert:  # its banner takes room from the graph
            page.click("#alert button:visible")
            settled(page)
            viewer(page, "viewer.saveFrame()")
        if done[-1] in KEEP_THE_SELECTION and selected:
            assert viewer(page, "return viewer.state.node") == selected
        if not page.is_visible("#stage"):
            continue
        now = screen(page)
        assert page.evaluate("leastText") >= 9.99 and viewer(page, OVERFLOWING) == []
        assert page.locator("#legend").bounding_box()["height"] < 30
        assert now["has_box"] or not now["title"]
        if len(done) % 10 == 1:  # otherwise the other tab goes there from wherever it was
            other.goto("about:blank")
        other.goto(page.evaluate("location.href"))
        settled(other)
        restored, own = place(other), place(page)
        assert {**restored, "in_view": 0} == {**own, "in_view": 0}
        is_framed = walker.has_graph and "fit=" not in page.evaluate("location.hash")
        assert not is_framed or set(restored["in_view"][-1]) >= set(own["in_view"][-1])
    other.close()
